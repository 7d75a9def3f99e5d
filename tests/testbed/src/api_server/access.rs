//! What the controller's user may do: as `berth run`, what the chart allows, and as any other command, everything.
//!
//! RBAC can only allow, so a denial is a role that lists everything else.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use http::Method;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::server::{COMMANDS, CONTROLLER, RUNS};
use super::{ApiServer, JSON};
use crate::deploy;
use crate::json::{items, text};
use crate::process::lock;
use crate::wait::eventually;

const RBAC: &str = "rbac.authorization.k8s.io";
const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// The chart's rules with every feature on. Tests choose their own names and namespaces, so here they hold for all.
static CHART_RULES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let values = json!({"rbac": {"secrets": ["*/*"], "configMaps": ["*/*"]}});
    let objects = deploy::render(&values).unwrap_or_else(|error| panic!("cannot render the chart: {error:#}"));
    let unnamed =
        |rule: &Value| json!({"apiGroups": rule["apiGroups"], "resources": rule["resources"], "verbs": rule["verbs"]});
    objects.iter().flat_map(|object| items(&object["rules"])).map(unnamed).collect()
});

#[derive(Clone)]
pub struct Denial {
    verb: String,
    kind: Kind,
}

impl Denial {
    fn covers(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.verb == verb && self.kind.group() == group && resource.split('/').next() == Some(&self.kind.plural)
    }
}

impl ApiServer {
    /// Answers the controller's user with 403 for this verb on this kind and its status, as in
    /// `deny("list", "ingresses")`. A watch that is already open goes on. Install CRDs first.
    pub async fn deny(&self, verb: &str, kind: &str) {
        assert!(VERBS.contains(&verb), "{verb} is not one of {VERBS:?}");
        self.expects_denials.store(true, Ordering::Relaxed);
        let kind = self.kind(kind, None).await.unwrap_or_else(|error| panic!("{error:#}"));
        let attributes = json!({"verb": verb, "group": kind.group(), "resource": kind.plural});
        lock(&self.denied).push(Denial { verb: verb.into(), kind });
        let (kinds, denied) = (self.discover().await.expect("cannot discover the API"), lock(&self.denied).clone());
        self.grant(RUNS, without(&CHART_RULES, &denied)).await;
        self.grant(COMMANDS, without(&everything(&kinds), &denied)).await;
        self.until_answered(&attributes, false).await;
    }

    /// Lifts every denial.
    pub async fn allow_all(&self) {
        lock(&self.denied).clear();
        self.grant(RUNS, CHART_RULES.clone()).await;
        self.grant(COMMANDS, vec![json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]})]).await;
        self.until_answered(&json!({"verb": "*", "group": "*", "resource": "*"}), true).await;
    }

    /// What RBAC has refused `berth run` or a service account since this was last asked. Empty if the test has denied
    /// something itself or restarted the server, which refuses everything until it has read its roles.
    pub fn take_denials(&self) -> BTreeSet<String> {
        let denials = self.server.audit.take_denials();
        if self.expects_denials.load(Ordering::Relaxed) { BTreeSet::new() } else { denials }
    }

    async fn grant(&self, group: &str, rules: Vec<Value>) {
        let (version, metadata) = (format!("{RBAC}/v1"), json!({"name": group}));
        self.apply_json(&json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}))
            .await;
        self.apply_json(&json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": group},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}],
        }))
        .await;
    }

    /// The authorizer learns of roles in order, so the one that is granted last stands for both.
    async fn until_answered(&self, attributes: &Value, allowed: bool) {
        let review = json!({"spec": {"user": CONTROLLER, "groups": [COMMANDS], "resourceAttributes": attributes}});
        eventually("the controller's role is in force", || async {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            let answer = self.send(Method::POST, path, JSON, Some(&review)).await;
            answer.is_ok_and(|answer| answer["status"]["allowed"] == allowed)
        })
        .await;
    }
}

fn everything(kinds: &[Kind]) -> Vec<Value> {
    let distinct: BTreeSet<_> = kinds.iter().map(|kind| (kind.group(), kind.plural.as_str())).collect();
    let rule = |(group, plural): (&str, &str)| {
        let resources = [plural.to_owned(), format!("{plural}/status"), format!("{plural}/finalizers")];
        json!({"apiGroups": [group], "resources": resources, "verbs": VERBS})
    };
    distinct.into_iter().map(rule).collect()
}

fn without(rules: &[Value], denied: &[Denial]) -> Vec<Value> {
    let mut left = Vec::new();
    for rule in rules {
        for group in items(&rule["apiGroups"]) {
            for resource in items(&rule["resources"]) {
                let stays = |verb: &&Value| !denied.iter().any(|it| it.covers(text(verb), text(group), text(resource)));
                let verbs: Vec<_> = items(&rule["verbs"]).iter().filter(stays).collect();
                left.extend(
                    (!verbs.is_empty()).then(|| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})),
                );
            }
        }
    }
    left
}
