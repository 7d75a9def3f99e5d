//! Writes to the object behind a claim: its finalizer, its address and its Events.

use std::sync::Arc;

use berth_core::model::{ClaimId, Event, Head, Ingress, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Amended, Holds, conflict, finalizers};
use crate::api::{Address, Resource, Wire, Write};
use crate::kinds::{INGRESSES, Kind, SERVICES, Trimmed, object_of, resource};
use crate::names::{cut, finalizer};
use crate::table::Entry;
use crate::{Error, Watched};

const EVENTS: Resource = resource("events.k8s.io/v1", "Event", "events");
const MAX_NOTE_BYTES: usize = 1024;
const MAX_WORD_BYTES: usize = 128;
const ELLIPSIS: &str = "...";

trait Claimable: Trimmed {
    fn head(&self) -> Option<Head<'_>>;
}

impl Claimable for Arc<Ingress> {
    fn head(&self) -> Option<Head<'_>> {
        Some(Ingress::head(self))
    }
}

impl Claimable for Arc<Service> {
    fn head(&self) -> Option<Head<'_>> {
        Service::head(self)
    }
}

impl Watched {
    /// An object that is gone, or being deleted without the finalizer, is a conflict.
    pub async fn add_finalizer(&self, claim: &ClaimId) -> Result<(), Error> {
        let ours = finalizer(self.kubernetes.controller_id());
        let add = |head: Head, guard| self.finalizer_patch(head, guard, true).filter(|_| !head.deleting);
        match self.amend_claim(claim, add).await? {
            Some(finalizers) if finalizers.contains(&ours) => Ok(()),
            _ => Err(conflict(&object_of(claim))),
        }
    }

    /// An object that is gone is success.
    pub async fn remove_finalizer(&self, claim: &ClaimId) -> Result<(), Error> {
        self.amend_claim(claim, |head, guard| self.finalizer_patch(head, guard, false)).await.map(drop)
    }

    /// Makes this host name all of `status.loadBalancer`. To clear the address of an object that is gone is success.
    pub async fn set_address(&self, claim: &ClaimId, hostname: Option<&str>) -> Result<(), Error> {
        let status = json!({"loadBalancer": {"ingress": hostname.map(|hostname| [json!({"hostname": hostname})])}});
        let patch = |head: Head, guard: Value| {
            let differs = head.addresses != hostname.as_slice();
            differs.then(|| Write::PatchStatus(Patch::Merge(json!({"metadata": guard, "status": status}))))
        };
        match self.amend_claim(claim, patch).await? {
            None if hostname.is_some() => Err(conflict(&object_of(claim))),
            _ => Ok(()),
        }
    }

    /// A failure is only logged.
    pub async fn publish(&self, event: &Event) {
        let (object, id) = (object_of(&event.claim), self.kubernetes.controller_id());
        // `kubectl describe` finds Events by the object's UID.
        let uid = match event.claim.is_service() {
            true => self.cached(&SERVICES, &object).ok().flatten().map(|entry| entry.uid),
            false => self.cached(&INGRESSES, &object).ok().flatten().map(|entry| entry.uid),
        };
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
                "apiVersion": object.resource.api_version,
                "kind": object.resource.kind,
                "namespace": object.name.namespace,
                "name": object.name.name,
                "uid": uid,
            },
        });
        match EVENTS.object(object.name).write::<IgnoredAny>(self.kubernetes.client(), Write::Create(body)).await {
            Ok(_) => {}
            Err(error @ Error::NamespaceTerminating { .. }) => tracing::debug!("{error}"),
            Err(error) => tracing::warn!(claim = %event.claim, reason = event.reason, "{error}"),
        }
    }

    fn finalizer_patch(&self, head: Head, mut metadata: Value, wanted: bool) -> Option<Write> {
        let all = finalizers(head.finalizers, finalizer(self.kubernetes.controller_id()), wanted);
        metadata["finalizers"] = json!(all);
        (all != head.finalizers).then(|| Write::Patch(json!({"metadata": metadata})))
    }

    /// `decide` takes the metadata that guards a patch too. Gives the object's finalizers, unless it was gone.
    async fn amend_claim(
        &self,
        claim: &ClaimId,
        decide: impl Fn(Head, Value) -> Option<Write>,
    ) -> Result<Option<Vec<String>>, Error> {
        let address = object_of(claim);
        if claim.kind() != address.resource.kind {
            return Err(Error::Untouchable {
                object: claim.to_string(),
                problem: "it is not an Ingress or a Service".to_owned(),
            });
        }
        match claim.is_service() {
            true => self.amend_object(&SERVICES, &address, decide).await,
            false => self.amend_object(&INGRESSES, &address, decide).await,
        }
    }

    /// A Service that can no longer be a claim counts as gone.
    async fn amend_object<O: Wire, T: Claimable>(
        &self,
        kind: &Kind<O, T>,
        address: &Address,
        decide: impl Fn(Head, Value) -> Option<Write>,
    ) -> Result<Option<Vec<String>>, Error> {
        let Some(entry) = self.cached(kind, address)? else { return Ok(None) };
        let decide = |entry: &Entry<T>| decide(entry.value.head()?, entry.guard());
        Ok(match self.amend(kind, address, entry, Holds::WhileItExists, decide).await? {
            Amended::Now(entry) => entry.value.head().map(|head| head.finalizers.to_vec()),
            Amended::Deleted => Some(Vec::new()),
            Amended::WasGone => None,
        })
    }
}

fn note(message: &str) -> String {
    if message.len() <= MAX_NOTE_BYTES {
        return message.to_owned();
    }
    format!("{}{ELLIPSIS}", cut(message, MAX_NOTE_BYTES - ELLIPSIS.len()))
}
