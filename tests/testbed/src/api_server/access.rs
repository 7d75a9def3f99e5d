//! What the controller's user may do. RBAC can only allow, so a denial is a role that lists everything else.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::server::CONTROLLER;
use super::{ApiServer, JSON};
use crate::process::lock;
use crate::wait::eventually;

const RBAC: &str = "rbac.authorization.k8s.io";
pub const ROLE: &str = "testbed-controller";
const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

#[derive(Clone)]
pub struct Denial {
    verb: String,
    kind: Kind,
}

impl ApiServer {
    /// Answers the controller's user with 403 for this verb on this kind and its status, as in
    /// `deny("list", "ingresses")`. A watch that is already open goes on. Install CRDs first.
    pub async fn deny(&self, verb: &str, kind: &str) {
        assert!(VERBS.contains(&verb), "{verb} is not one of {VERBS:?}");
        let kind = self.kind(kind, None).await.unwrap_or_else(|error| panic!("{error:#}"));
        let attributes = json!({"verb": verb, "group": kind.group(), "resource": kind.plural});
        lock(&self.denied).push(Denial { verb: verb.into(), kind });
        let kinds = self.discover().await.expect("cannot discover the API");
        let rules = all_but(&kinds, &lock(&self.denied));
        self.grant(rules, &attributes, false).await;
    }

    /// Lifts every denial.
    pub async fn allow_all(&self) {
        lock(&self.denied).clear();
        let rules = vec![json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]})];
        self.grant(rules, &json!({"verb": "*", "group": "*", "resource": "*"}), true).await;
    }

    /// Sets the role, and waits until the authorizer gives the expected answer about `attributes`.
    async fn grant(&self, rules: Vec<Value>, attributes: &Value, allowed: bool) {
        let (version, metadata) = (format!("{RBAC}/v1"), json!({"name": ROLE}));
        self.apply_json(&json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}))
            .await;
        self.apply_json(&json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": ROLE},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": CONTROLLER}],
        }))
        .await;
        let review = json!({"spec": {"user": CONTROLLER, "resourceAttributes": attributes}});
        eventually("the controller's role is in force", || async {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            let answer = self.send(Method::POST, path, JSON, Some(&review)).await;
            answer.is_ok_and(|answer| answer["status"]["allowed"] == allowed)
        })
        .await;
    }
}

fn all_but(kinds: &[Kind], denied: &[Denial]) -> Vec<Value> {
    let distinct: BTreeSet<_> = kinds.iter().map(|kind| (kind.group(), kind.plural.as_str())).collect();
    let rule = |(group, plural): (&str, &str)| {
        let here = |denial: &&Denial| denial.kind.group() == group && denial.kind.plural == plural;
        let verbs: Vec<_> =
            VERBS.iter().filter(|verb| denied.iter().filter(here).all(|it| it.verb != **verb)).collect();
        let resources = [plural.to_owned(), format!("{plural}/status"), format!("{plural}/finalizers")];
        (!verbs.is_empty()).then(|| json!({"apiGroups": [group], "resources": resources, "verbs": verbs}))
    };
    distinct.into_iter().filter_map(rule).collect()
}
