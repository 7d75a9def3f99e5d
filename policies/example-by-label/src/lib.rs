//! An example: claims with one `team` label share a load balancer called `<team>-lb`, which stays when it is empty.

use berth_policy::{
    Answer, Context, GroupRequest, Grouping, NameRequest, Overflow, Policy, Result, RetireRequest, Retirement, naming,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ByLabel {
    keep_empty_seconds: Option<u64>,
}

impl Policy for ByLabel {
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "additionalProperties": false,
        "properties": {"keepEmptySeconds": {"type": "integer", "minimum": 0}}}"#;

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let mut answer = Answer::new();
        for claim in &request.claims {
            if answer.grant_request(claim).is_none() {
                let team = claim.label("team").filter(|team| !team.is_empty()).unwrap_or("shared");
                answer.join(claim, team, Overflow::Split).tag("team", team);
            }
        }
        Ok(answer.finish())
    }

    fn name(&self, _: &Context, request: &NameRequest) -> Result<String> {
        Ok(naming::preferring(&format!("{}-lb", request.group.key), request))
    }

    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement> {
        Ok(match self.keep_empty_seconds {
            Some(seconds) => Retirement::delete_after(seconds, context, request),
            None => Retirement::keep("a team keeps its DNS name"),
        })
    }
}

berth_policy::export!(ByLabel);

#[cfg(test)]
mod tests {
    use berth_policy::testing::*;

    use super::*;

    #[test]
    fn a_team_shares_across_namespaces() {
        let policy: ByLabel = policy("{}");
        let cluster = Cluster::new([
            ingress("shop/web").with_label("team", "red"),
            ingress("blog/web").with_label("team", "red"),
            ingress("blog/admin"),
        ]);
        let answer = cluster.ask(&policy);
        assert_eq!(answer.group_of("shop/web").unwrap().members, ["Ingress/shop/web", "Ingress/blog/web"]);
        assert_eq!(answer.key_of("blog/admin"), Some("shared"));
        assert_eq!(policy.name(&context(), &name_request("red")).unwrap(), "red-lb");
        cluster.assert_stable(&policy);
    }

    #[test]
    fn an_empty_load_balancer_stays_unless_a_setting_says_otherwise() {
        let request = retire_request(load_balancer("red"), 1_000_000);
        let verdict = |settings| policy::<ByLabel>(settings).retire(&context(), &request).unwrap().verdict;
        assert_eq!(verdict("{}"), "keep");
        assert_eq!(verdict(r#"{"keepEmptySeconds": 60}"#), "delete");
        assert_schema_fits::<ByLabel>();
    }
}
