//! Removes what the last test left in the API server.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::ApiServer;
use super::kinds::Kind;
use super::server::{COMMANDS, RUNS};
use crate::json::{id_of, items, text};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
const AT_ONCE: usize = 16;

impl ApiServer {
    /// A write that a controller sent just before it was killed can land while this goes on.
    pub(super) async fn wipe(&self) -> anyhow::Result<()> {
        loop {
            let before = self.controller_writes().len();
            let outcome = self.wipe_once().await;
            if self.controller_writes().len() == before {
                return outcome;
            }
        }
    }

    /// The audit log tells which kinds were written, so no list of kinds can fall out of date. A write whose sender
    /// died is logged as failed, though it may have been made.
    async fn wipe_once(&self) -> anyhow::Result<()> {
        let mut written: BTreeSet<_> = self.server.audit.writes().into_iter().map(|write| write.resource).collect();
        written.remove("customresourcedefinitions");
        // A namespace that goes first would leave its content behind, out of reach.
        let namespaces = written.take("namespaces");
        for resource in written.iter().chain(&namespaces) {
            // A kind that is unknown went with its CRD.
            if let Ok(kind) = self.kind(resource, None).await {
                self.wipe_kind(&kind).await?;
            }
        }
        if namespaces.is_some() {
            self.reset_system_namespaces().await?;
        }
        Ok(())
    }

    async fn wipe_kind(&self, kind: &Kind) -> kube::Result<()> {
        let list = self.read(&kind.collection()).await?.unwrap_or_default();
        let ids: Vec<_> = items(&list["items"]).iter().filter(|object| !is_built_in(object)).map(id_of).collect();
        let remove = |id: String| async move { self.remove(kind, &id).await };
        stream::iter(ids).map(remove).buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn reset_system_namespaces(&self) -> kube::Result<()> {
        for name in SYSTEM_NAMESPACES {
            let patch = json!({"metadata": {"labels": null, "annotations": null}});
            let path = format!("/api/v1/namespaces/{name}");
            self.send(Method::PATCH, &path, super::objects::MERGE, Some(&patch)).await?;
        }
        Ok(())
    }
}

/// The controller's roles stay too: the authorizer could notice their removal only after they have been granted again.
fn is_built_in(object: &Value) -> bool {
    [COMMANDS, RUNS].contains(&text(&object["metadata"]["name"]))
        || items(&object["metadata"]["managedFields"]).iter().any(|entry| text(&entry["manager"]) == "kube-apiserver")
}
