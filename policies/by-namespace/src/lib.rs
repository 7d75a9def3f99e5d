//! The Ingresses of a namespace share a load balancer, or those of all namespaces with one value of a label.

use berth_policy::{
    Answer, Context, DEFAULT_KEEP_EMPTY_SECONDS, GroupRequest, Grouping, NameRequest, Overflow, Policy, Result, keys,
    naming,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ByNamespace {
    label: Option<String>,
    keep_empty_seconds: Option<u64>,
}

impl Policy for ByNamespace {
    const SETTINGS_SCHEMA: &'static str = include_str!("../settings.schema.json");

    fn check(&self) -> Result<()> {
        match self.label.as_deref() {
            Some("") => Err("label: is empty; give the key of a namespace label, or leave it out".into()),
            _ => Ok(()),
        }
    }

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let mut answer = Answer::new();
        for claim in &request.claims {
            if answer.grant_request(claim).is_none() {
                answer.join(claim, &keys::tenant(request, claim, self.label.as_deref()), Overflow::Split);
            }
        }
        Ok(answer.finish())
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        let prefix = format!("{}-{}", context.cluster_id, keys::subject(&request.group.key));
        Ok(naming::requested(request).unwrap_or_else(|| naming::by_key(&prefix, request)))
    }

    fn keep_empty_seconds(&self) -> u64 {
        self.keep_empty_seconds.unwrap_or(DEFAULT_KEEP_EMPTY_SECONDS)
    }
}

berth_policy::export!(ByNamespace);

#[cfg(test)]
mod tests {
    use berth_policy::testing::*;

    use super::*;

    fn keys(settings: &str) -> Vec<String> {
        let cluster = Cluster::new([
            ingress("shop/web").with_certificate("one"),
            ingress("shop/api").with_certificate("two"),
            ingress("blog/web").with_certificate("one"),
            ingress("red/web"),
            ingress("shop/admin").unshared(),
            ingress("shop/edge").in_group("edge"),
            service("shop/db"),
        ])
        .with_namespace(namespace("shop").with_label("team", "red"))
        .with_namespace(namespace("blog").with_label("team", "red"));
        let policy: ByNamespace = policy(settings);
        cluster.assert_stable(&policy);
        cluster.ask(&policy).groups.into_iter().map(|group| group.key).collect()
    }

    #[test]
    fn a_namespace_shares_unless_a_claim_asks_otherwise() {
        let keys = keys("{}");
        assert_eq!(keys[..3], ["namespace/shop", "namespace/blog", "namespace/red"]);
        assert_eq!(keys[3..], ["Ingress/shop/admin", "group/edge", "Service/shop/db"]);
    }

    #[test]
    fn a_label_joins_namespaces_but_not_one_that_is_merely_called_so() {
        assert_eq!(keys(r#"{"label": "team"}"#)[..3], ["tenant/red", "namespace/red", "Ingress/shop/admin"]);
    }

    #[test]
    fn a_name_shows_the_namespace() {
        let name = policy::<ByNamespace>("{}").name(&context(), &name_request("namespace/shop")).unwrap();
        assert!(name.starts_with("playground-shop-"), "{name}");
    }

    #[test]
    fn bad_settings_are_rejected() {
        assert_schema_fits::<ByNamespace>();
        assert!(rejection::<ByNamespace>(r#"{"label": ""}"#).starts_with("label: "));
    }
}
