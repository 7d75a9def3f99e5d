//! Ingresses with one `team` label share a load balancer. Nothing may be public without a team.

use berth_policy::{Answer, Context, GroupRequest, Grouping, NameRequest, Overflow, Policy, Result, keys, naming};
use serde::Deserialize;

/// The settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ByTeam {
    label: Option<String>,
}

impl Policy for ByTeam {
    const SETTINGS_SCHEMA: &'static str =
        r#"{"type": "object", "additionalProperties": false, "properties": {"label": {"type": "string"}}}"#;

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let label = self.label.as_deref().unwrap_or("team");
        let mut answer = Answer::new();
        for claim in &request.claims {
            let team = claim.label(label).filter(|team| !team.is_empty());
            // A group that it names may be public.
            if team.is_none() && (claim.is_internet_facing() || claim.requested_group.is_some()) {
                answer.refuse(claim, format!("to be internet-facing or to join a group it needs the label {label}"));
            } else if answer.grant_request(claim).is_none() {
                let team = team.unwrap_or("shared");
                answer.join(claim, &format!("team/{team}"), Overflow::Split).tag("team", team);
            }
        }
        Ok(answer.finish())
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        Ok(naming::preferring(&format!("{}-{}", context.cluster_id, keys::subject(&request.group.key)), request))
    }
}

berth_policy::export!(ByTeam);

#[cfg(test)]
mod tests {
    use berth_policy::testing::*;

    use super::*;

    #[test]
    fn a_team_shares_across_namespaces() {
        let cluster = Cluster::new([
            ingress("shop/web").with_label("team", "red"),
            ingress("blog/web").with_label("team", "red"),
            ingress("blog/admin"),
        ]);
        let answer = cluster.ask(&policy::<ByTeam>("{}"));
        assert_eq!(answer.group_of("shop/web").unwrap().members, ["Ingress/shop/web", "Ingress/blog/web"]);
        assert_eq!(answer.key_of("blog/admin"), Some("team/shared"));
    }

    #[test]
    fn the_schema_lists_every_setting() {
        assert_schema_fits::<ByTeam>();
    }
}
