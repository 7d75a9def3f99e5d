//! Each claim has a load balancer of its own, unless it names a group.

use berth_policy::{Answer, Context, DEFAULT_KEEP_EMPTY_SECONDS, GroupRequest, Grouping, Policy, Result};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PerIngress {
    #[serde(default)]
    ignore_groups: bool,
    keep_empty_seconds: Option<u64>,
}

impl Policy for PerIngress {
    const SETTINGS_SCHEMA: &'static str = include_str!("../settings.schema.json");

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let mut answer = Answer::new();
        for claim in &request.claims {
            if self.ignore_groups || answer.grant_request(claim).is_none() {
                answer.alone(claim);
            }
        }
        Ok(answer.finish())
    }

    fn keep_empty_seconds(&self) -> u64 {
        self.keep_empty_seconds.unwrap_or(DEFAULT_KEEP_EMPTY_SECONDS)
    }
}

berth_policy::export!(PerIngress);

#[cfg(test)]
mod tests {
    use berth_policy::testing::*;

    use super::*;

    fn cluster() -> Cluster {
        Cluster::new([
            ingress("a/one").with_host("x").with_certificate("shared"),
            ingress("a/two").with_host("x").with_certificate("shared"),
            ingress("a/three").in_group("g"),
            ingress("b/four").in_group("g"),
            service("a/one"),
        ])
    }

    #[test]
    fn only_a_named_group_shares() {
        let policy: PerIngress = policy("{}");
        let answer = cluster().ask(&policy);
        assert_eq!(answer.groups.len(), 4);
        assert_eq!(answer.key_of("a/two"), Some("Ingress/a/two"));
        assert_eq!(answer.group_of("b/four").unwrap().overflow, "refuse");
        cluster().assert_stable(&policy);
    }

    #[test]
    fn groups_can_be_ignored() {
        assert_eq!(cluster().ask(&policy::<PerIngress>(r#"{"ignoreGroups": true}"#)).groups.len(), 5);
        assert_schema_fits::<PerIngress>();
    }
}
