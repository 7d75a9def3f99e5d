//! The fewest load balancers: every Ingress that may share is in one group.
//!
//! The packing is the host's, which alone knows what two claims cost together. Under `split` it fills each load
//! balancer before it starts a sibling, and keeps apart what cannot share.

use berth_policy::{
    Answer, Context, DEFAULT_KEEP_EMPTY_SECONDS, GroupRequest, Grouping, NameRequest, Overflow, Policy, Result, naming,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pack {
    keep_empty_seconds: Option<u64>,
}

impl Policy for Pack {
    const SETTINGS_SCHEMA: &'static str = include_str!("../settings.schema.json");

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let mut answer = Answer::new();
        for claim in &request.claims {
            if answer.grant_request(claim).is_none() {
                answer.join(claim, "pack", Overflow::Split);
            }
        }
        Ok(answer.finish())
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        Ok(naming::requested(request).unwrap_or_else(|| naming::by_key(&context.cluster_id, request)))
    }

    fn keep_empty_seconds(&self) -> u64 {
        self.keep_empty_seconds.unwrap_or(DEFAULT_KEEP_EMPTY_SECONDS)
    }
}

berth_policy::export!(Pack);

#[cfg(test)]
mod tests {
    use berth_policy::testing::*;

    use super::*;

    #[test]
    fn all_that_may_share_are_one_group_for_the_host_to_split() {
        let cluster = Cluster::new([
            ingress("a/web").with_certificate("one"),
            ingress("b/web").with_certificate("two").internet_facing(),
            ingress("a/admin").unshared(),
            ingress("a/edge").in_group("edge"),
            service("a/db"),
        ]);
        let policy: Pack = policy("{}");
        let answer = cluster.ask(&policy);
        let packed = answer.group_of("a/web").unwrap();
        assert_eq!(packed.members, ["Ingress/a/web", "Ingress/b/web"]);
        assert_eq!((&*packed.overflow, answer.groups.len()), ("split", 4));
        cluster.assert_stable(&policy);
        assert_schema_fits::<Pack>();
    }

    #[test]
    fn a_name_depends_on_the_shard_and_not_on_who_came_first() {
        let name = |shard, certificate| {
            let request = NameRequest { shard, ..name_request("pack").with_certificate(certificate) };
            policy::<Pack>("{}").name(&context(), &request).unwrap()
        };
        assert_eq!(name(1, "one"), name(1, "two"));
        assert_ne!(name(0, "one"), name(1, "one"));
    }
}
