//! Reading and writing objects as JSON.

use anyhow::{Context, ensure};
use http::Method;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::{ApiServer, JSON, if_present};
use crate::json::{condition, id_of, items, split_id, text};
use crate::process::lock;
use crate::wait::{LIMIT, eventually, eventually_within};

pub const MERGE: &str = "application/merge-patch+json";
const CRD: &str = "CustomResourceDefinition";

/// The objects in YAML or JSON text, with each `List` taken apart.
pub fn documents(yaml: &str) -> anyhow::Result<Vec<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml.trim_start_matches('\u{feff}'))?;
    let objects = documents.into_iter().flat_map(|document| match &document["items"] {
        Value::Array(objects) if text(&document["kind"]).ends_with("List") => objects.clone(),
        _ => vec![document],
    });
    Ok(objects.filter(|object| !object.is_null()).collect())
}

fn must<T>(verb: &str, kind: &str, id: &str, outcome: Result<T, impl Into<anyhow::Error>>) -> T {
    outcome.unwrap_or_else(|error| panic!("cannot {verb} {kind} {id}: {:#}", error.into()))
}

impl ApiServer {
    /// Applies each object in the text, as [`Self::try_apply`] does.
    pub async fn apply(&self, yaml: &str) {
        for object in documents(yaml).unwrap_or_else(|error| panic!("{error:#}\nin:\n{yaml}")) {
            self.apply_json(&object).await;
        }
    }

    pub async fn apply_json(&self, object: &Value) -> Value {
        must("apply", text(&object["kind"]), &id_of(object), self.try_apply(object).await)
    }

    /// Applies an object on the server's side, so a field that an earlier apply set and this one lacks is removed.
    /// Makes its namespace if need be, and waits until a CRD is served. Returns the object as stored.
    pub async fn try_apply(&self, object: &Value) -> anyhow::Result<Value> {
        let kind = self.kind(text(&object["kind"]), Some(text(&object["apiVersion"]))).await?;
        let id = id_of(object);
        ensure!(!text(&object["metadata"]["name"]).is_empty(), "metadata.name is missing");
        if kind.namespaced {
            self.ensure_namespace(split_id(&id).0).await?;
        }
        let path = format!("{}?fieldManager=testbed&force=true", kind.path(&id));
        let stored = self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await?;
        if object["kind"] == CRD {
            eventually_within(LIMIT, "the CRD is served", || self.serves(&kind, &id)).await?;
        }
        Ok(stored)
    }

    async fn serves(&self, crds: &Kind, name: &str) -> anyhow::Result<()> {
        let crd = self.read(&crds.path(name)).await?.context("it is gone")?;
        ensure!(condition(&crd, "Established").is_some_and(|it| it["status"] == "True"), "{}", crd["status"]);
        self.kind(text(&crd["spec"]["names"]["kind"]), None).await.map(drop)
    }

    async fn ensure_namespace(&self, name: &str) -> kube::Result<()> {
        if self.read(&format!("/api/v1/namespaces/{name}")).await?.is_some() {
            return Ok(());
        }
        match self.send(Method::POST, "/api/v1/namespaces", JSON, Some(&json!({"metadata": {"name": name}}))).await {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
            other => other.map(drop),
        }
    }

    async fn known(&self, kind: &str) -> Kind {
        must("find", "the kind", kind, self.kind(kind, None).await)
    }

    pub async fn get(&self, kind: &str, id: &str) -> Option<Value> {
        must("get", kind, id, self.read(&self.known(kind).await.path(id)).await)
    }

    /// Across all namespaces.
    pub async fn list(&self, kind: &str) -> Vec<Value> {
        let list = must("list", "every", kind, self.read(&self.known(kind).await.collection()).await);
        items(&list.unwrap_or_default()["items"]).to_vec()
    }

    /// Sends a JSON merge patch, in which `null` removes a key.
    pub async fn patch(&self, kind: &str, id: &str, patch: Value) -> Value {
        let path = self.known(kind).await.path(id);
        must("patch", kind, id, self.send(Method::PATCH, &path, MERGE, Some(&patch)).await)
    }

    /// Merges `status` into the object's status.
    pub async fn patch_status(&self, kind: &str, id: &str, status: Value) -> Value {
        let (path, patch) = (self.known(kind).await.path(id) + "/status", json!({"status": status}));
        must("patch the status of", kind, id, self.send(Method::PATCH, &path, MERGE, Some(&patch)).await)
    }

    /// Asks for deletion, with no grace period. Finalizers still hold the object, and a Namespace stays terminating.
    pub async fn delete(&self, kind: &str, id: &str) {
        must("delete", kind, id, self.delete_path(&self.known(kind).await.path(id)).await);
    }

    /// Deletes an object, if it is there, whatever its finalizers. A Namespace's content stays.
    pub async fn force_delete(&self, kind: &str, id: &str) {
        must("force-delete", kind, id, self.remove(&self.known(kind).await, id).await);
    }

    pub async fn expect_gone(&self, kind: &str, id: &str) {
        let is_gone = || async { self.get(kind, id).await.map_or(Ok(()), Err) };
        crate::eventually(&format!("{kind} {id} is gone"), is_gone).await;
    }

    /// Of the installation in this cluster that has the default controller id.
    pub async fn installation_id(&self) -> String {
        let system = self.get("Namespace", "kube-system").await.expect("every cluster has kube-system");
        format!("{}/berth", crate::json::text(&system["metadata"]["uid"]))
    }

    async fn delete_path(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::DELETE, &format!("{path}?gracePeriodSeconds=0"), JSON, None).await
    }

    /// Deletes before it strips finalizers, since none can be added to an object that is being deleted.
    pub(super) async fn remove(&self, kind: &Kind, id: &str) -> kube::Result<()> {
        let path = kind.path(id);
        let left = if_present(self.delete_path(&path).await)?.unwrap_or_default();
        if !items(&left["metadata"]["finalizers"]).is_empty() {
            let patch = json!({"metadata": {"finalizers": null}});
            if_present(self.send(Method::PATCH, &path, MERGE, Some(&patch)).await)?;
        }
        if kind.plural == "namespaces"
            && let Some(mut namespace) = self.read(&path).await?
        {
            namespace["spec"]["finalizers"] = json!([]);
            if_present(self.send(Method::PUT, &format!("{path}/finalize"), JSON, Some(&namespace)).await)?;
        }
        Ok(())
    }

    /// Installs a CRD for the AWS Load Balancer Controller's IngressClassParams, which takes any spec.
    pub async fn install_class_parameters(&self) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": "elbv2.k8s.aws",
            "names": {"kind": "IngressClassParams", "plural": "ingressclassparams"},
            "scope": "Cluster",
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        });
        let metadata = json!({"name": "ingressclassparams.elbv2.k8s.aws"});
        self.apply_json(
            &json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD, "metadata": metadata, "spec": spec}),
        )
        .await;
    }

    /// Removes the CRDs, which otherwise stay from one lease to the next.
    pub async fn remove_crds(&self) {
        let crds = self.list(CRD).await;
        for crd in &crds {
            self.delete(CRD, &id_of(crd)).await;
        }
        eventually("the CRDs are gone", || async { self.list(CRD).await.is_empty() }).await;
        let is_theirs = |kind: &Kind| crds.iter().any(|crd| crd["spec"]["group"] == kind.group());
        let is_forgotten = || async { self.discover().await.is_ok_and(|kinds| !kinds.iter().any(is_theirs)) };
        eventually("discovery forgets them", is_forgotten).await;
        lock(&self.server.kinds).clear();
    }

    /// The Events about an object, oldest first, with `type`, `reason` and `message`. `kind` is the kind itself.
    pub async fn events(&self, kind: &str, id: &str) -> Vec<Value> {
        let (namespace, name) = split_id(id);
        let mut events = self.list("Event").await;
        events.retain(|event| {
            let about = &event["involvedObject"];
            about["kind"] == kind && about["name"] == name && [namespace, ""].contains(&text(&about["namespace"]))
        });
        events.sort_by_key(|event| text(&event["metadata"]["resourceVersion"]).parse::<u64>().ok());
        events
    }
}
