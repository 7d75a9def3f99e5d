//! Writes to the object behind a claim: its finalizer, its address and its Events.

use std::sync::Arc;

use berth_core::model::{ClaimId, Event, Ingress};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Amended, Holds, conflict, finalizers};
use crate::api::{Address, Resource, Write};
use crate::kinds::{INGRESSES, resource};
use crate::names::{cut, finalizer};
use crate::table::Entry;
use crate::{Error, Watched};

const EVENTS: Resource = resource("events.k8s.io/v1", "Event", "events");
const MAX_NOTE_BYTES: usize = 1024;
const MAX_WORD_BYTES: usize = 128;
const ELLIPSIS: &str = "...";

type Cached = Entry<Arc<Ingress>>;

impl Watched {
    /// An object that is gone, or being deleted without the finalizer, is a conflict.
    pub async fn add_finalizer(&self, claim: &ClaimId) -> Result<(), Error> {
        let ours = finalizer(self.kubernetes.controller_id());
        let add = |entry: &Cached| self.finalizer_patch(entry, true).filter(|_| !entry.value.deleting);
        match self.amend_claim(claim, add).await? {
            Amended::Now(entry) if entry.value.finalizers.contains(&ours) => Ok(()),
            _ => Err(conflict(&address(claim))),
        }
    }

    /// An object that is gone is success.
    pub async fn remove_finalizer(&self, claim: &ClaimId) -> Result<(), Error> {
        self.amend_claim(claim, |entry| self.finalizer_patch(entry, false)).await.map(drop)
    }

    /// Makes this host name all of `status.loadBalancer`. To clear the address of an object that is gone is success.
    pub async fn set_address(&self, claim: &ClaimId, hostname: Option<&str>) -> Result<(), Error> {
        let status = json!({"loadBalancer": {"ingress": hostname.map(|hostname| [json!({"hostname": hostname})])}});
        let patch = |entry: &Cached| {
            let differs = entry.value.addresses != hostname.as_slice();
            differs.then(|| Write::PatchStatus(Patch::Merge(json!({"metadata": entry.guard(), "status": status}))))
        };
        match self.amend_claim(claim, patch).await? {
            Amended::WasGone if hostname.is_some() => Err(conflict(&address(claim))),
            _ => Ok(()),
        }
    }

    /// A failure is only logged.
    pub async fn publish(&self, event: &Event) {
        let (ingress, id) = (address(&event.claim), self.kubernetes.controller_id());
        // `kubectl describe` finds Events by the object's UID.
        let uid = self.cached(&INGRESSES, &ingress).ok().flatten().map(|entry| entry.uid);
        let instance = std::env::var("HOSTNAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| id.to_owned());
        let body = json!({
            "metadata": {"generateName": format!("{id}-")},
            "eventTime": MicroTime(Timestamp::now()),
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": cut(&event.reason, MAX_WORD_BYTES),
            "action": "Reconcile",
            "note": note(&event.message),
            "reportingController": finalizer(id),
            "reportingInstance": cut(&instance, MAX_WORD_BYTES),
            "regarding": {
                "apiVersion": ingress.resource.api_version,
                "kind": ingress.resource.kind,
                "namespace": ingress.name.namespace,
                "name": ingress.name.name,
                "uid": uid,
            },
        });
        match EVENTS.object(ingress.name).write::<IgnoredAny>(self.kubernetes.client(), Write::Create(body)).await {
            Ok(_) => {}
            Err(error @ Error::NamespaceTerminating { .. }) => tracing::debug!("{error}"),
            Err(error) => tracing::warn!(claim = %event.claim, reason = event.reason, "{error}"),
        }
    }

    fn finalizer_patch(&self, entry: &Cached, wanted: bool) -> Option<Write> {
        let all = finalizers(&entry.value.finalizers, finalizer(self.kubernetes.controller_id()), wanted);
        let mut metadata = entry.guard();
        metadata["finalizers"] = json!(all);
        (all != entry.value.finalizers).then(|| Write::Patch(json!({"metadata": metadata})))
    }

    async fn amend_claim(
        &self,
        claim: &ClaimId,
        decide: impl Fn(&Cached) -> Option<Write>,
    ) -> Result<Amended<Arc<Ingress>>, Error> {
        let address = address(claim);
        if claim.kind() != address.resource.kind {
            return Err(Error::Untouchable { object: claim.to_string(), problem: "it is not an Ingress".to_owned() });
        }
        let Some(entry) = self.cached(&INGRESSES, &address)? else { return Ok(Amended::WasGone) };
        self.amend(&INGRESSES, &address, entry, Holds::WhileItExists, decide).await
    }
}

fn address(claim: &ClaimId) -> Address {
    INGRESSES.resource.object(claim.object())
}

fn note(message: &str) -> String {
    if message.len() <= MAX_NOTE_BYTES {
        return message.to_owned();
    }
    format!("{}{ELLIPSIS}", cut(message, MAX_NOTE_BYTES - ELLIPSIS.len()))
}
