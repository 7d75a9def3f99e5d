//! Writes to Berth's own kinds.

use berth_core::model::{
    ClaimId, Ledger, LoadBalancerId, LoadBalancerRecord, PAUSE, Placement, PolicyObject, PolicyStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::Preconditions;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Amended, Holds, conflict, finalizers};
use crate::api::{Address, Write};
use crate::kinds::{INSTALLATIONS, LOAD_BALANCERS, PLACEMENTS, POLICIES, RecordKind, Trimmed};
use crate::names::{CONTROLLER_LABEL, finalizer, placement_name};
use crate::records::{self, Parsed, RecordObject};
use crate::table::Entry;
use crate::{Error, Watched};

impl Watched {
    pub async fn put_load_balancer(&self, id: &LoadBalancerId, record: &LoadBalancerRecord) -> Result<(), Error> {
        let address = LOAD_BALANCERS.resource.cluster_object(id.as_str());
        self.require_ours(&address, &record.spec.controller)?;
        // The annotation is the operator's, and is written only along with a record that is made again.
        let stored = self.readable(&LOAD_BALANCERS, &address)?.and_then(|entry| entry.metadata);
        let paused = stored.map_or(record.paused, |metadata| records::is_paused(&metadata));
        let annotations = paused.then(|| [(PAUSE.to_owned(), "true".to_owned())].into());
        let blank = ObjectMeta { annotations, ..ObjectMeta::default() };
        self.put(&LOAD_BALANCERS, &address, &LoadBalancerRecord { paused, ..record.clone() }, blank, false).await
    }

    pub async fn delete_load_balancer(&self, id: &LoadBalancerId) -> Result<(), Error> {
        self.delete(&LOAD_BALANCERS, &LOAD_BALANCERS.resource.cluster_object(id.as_str())).await
    }

    /// While it holds routes, a Placement carries the finalizer, and so outlives the deletion of its namespace.
    /// One that has been deleted goes with the write after which it holds none.
    pub async fn put_placement(&self, claim: &ClaimId, placement: &Placement) -> Result<(), Error> {
        let address = self.placement(claim);
        self.require_ours(&address, &placement.spec.controller)?;
        if placement.spec.claim != *claim {
            return Err(untouchable(&address, format!("the new spec.claim is {:?}", placement.spec.claim)));
        }
        self.put(&PLACEMENTS, &address, placement, ObjectMeta::default(), placement.spec.holds_routes()).await
    }

    pub async fn delete_placement(&self, claim: &ClaimId) -> Result<(), Error> {
        self.delete(&PLACEMENTS, &self.placement(claim)).await
    }

    /// Creates the Installation if there is none.
    pub async fn put_ledger(&self, ledger: &Ledger) -> Result<(), Error> {
        let address = INSTALLATIONS.resource.cluster_object(self.kubernetes.controller_id());
        let entry = match self.readable(&INSTALLATIONS, &address)? {
            Some(entry) => entry,
            None if *ledger == Ledger::default() => return Ok(()),
            None => self.create(&INSTALLATIONS, &address, self.kubernetes.new_installation(&json!({}))).await?,
        };
        self.put_status(&INSTALLATIONS, &address, entry, ledger, |record| &record.ledger).await
    }

    /// False once the LoadBalancerPolicy has changed, even by our own write.
    pub fn shows_policy(&self, name: &str, object: &PolicyObject) -> bool {
        let cached = self.cached(&POLICIES, &POLICIES.resource.cluster_object(name));
        cached.ok().flatten().is_some_and(|entry| entry.value.as_deref() == Ok(object))
    }

    pub async fn set_policy_status(&self, name: &str, status: &PolicyStatus) -> Result<(), Error> {
        let address = POLICIES.resource.cluster_object(name);
        let entry = self.readable(&POLICIES, &address)?.ok_or_else(|| conflict(&address))?;
        self.put_status(&POLICIES, &address, entry, status, |policy| &policy.status).await
    }

    fn placement(&self, claim: &ClaimId) -> Address {
        PLACEMENTS.resource.object(placement_name(claim, self.kubernetes.controller_id()))
    }

    fn require_ours(&self, address: &Address, controller: &str) -> Result<(), Error> {
        if controller == self.kubernetes.controller_id() {
            return Ok(());
        }
        Err(untouchable(address, format!("it is for the controller {controller:?}")))
    }

    /// What an unreadable record holds may be all that is known of something in AWS, so it is never written over.
    fn readable<T: Trimmed>(&self, kind: &RecordKind<T>, address: &Address) -> Result<Option<Entry<Parsed<T>>>, Error> {
        match self.cached(kind, address)? {
            Some(Entry { value: Err(fault), .. }) => match fault.problem() {
                Some(problem) => Err(untouchable(address, format!("it is unreadable: {problem}"))),
                None => Ok(None),
            },
            entry => Ok(entry),
        }
    }

    /// `blank` is the metadata that a new object starts from.
    async fn put<T: Trimmed + Serialize>(
        &self,
        kind: &RecordKind<T>,
        address: &Address,
        record: &T,
        blank: ObjectMeta,
        hold: bool,
    ) -> Result<(), Error> {
        let body = |metadata: ObjectMeta| {
            let mut parts = json!(record);
            json!({"metadata": metadata, "spec": parts["spec"].take(), "status": parts["status"].take()})
        };
        let is_stored = |entry: &Entry<Parsed<T>>| entry.value.as_deref() == Ok(record);
        let Some(entry) = self.readable(kind, address)? else {
            let blank = ObjectMeta { name: Some(address.name.name.to_string()), ..blank };
            let created = self.create(kind, address, body(self.marked(&blank, hold))).await?;
            return verify(address, Amended::Now(created), is_stored);
        };
        let replace = |entry: &Entry<Parsed<T>>| {
            let before = entry.metadata.as_deref()?;
            let after = self.marked(before, hold);
            (after != *before || !is_stored(entry)).then(|| Write::Replace(body(after)))
        };
        verify(address, self.amend(kind, address, entry, Holds::WhileUnchanged, replace).await?, is_stored)
    }

    async fn put_status<T: Trimmed, S: PartialEq + Serialize>(
        &self,
        kind: &RecordKind<T>,
        address: &Address,
        entry: Entry<Parsed<T>>,
        status: &S,
        status_of: fn(&T) -> &S,
    ) -> Result<(), Error> {
        let is_stored = |entry: &Entry<Parsed<T>>| entry.value.as_deref().map(status_of) == Ok(status);
        let replace = |entry: &Entry<Parsed<T>>| {
            (!is_stored(entry)).then(|| Write::ReplaceStatus(json!({"metadata": entry.metadata, "status": status})))
        };
        verify(address, self.amend(kind, address, entry, Holds::WhileUnchanged, replace).await?, is_stored)
    }

    /// The metadata with our label, and with our finalizer or without it.
    fn marked(&self, metadata: &ObjectMeta, hold: bool) -> ObjectMeta {
        let id = self.kubernetes.controller_id();
        let mut marked = metadata.clone();
        marked.labels.get_or_insert_default().insert(CONTROLLER_LABEL.to_owned(), id.to_owned());
        // Kubernetes allows no new finalizer on an object that is being deleted.
        if !(hold && metadata.deletion_timestamp.is_some()) {
            let all = finalizers(metadata.finalizers.as_deref().unwrap_or_default(), finalizer(id), hold);
            marked.finalizers = Some(all).filter(|all| !all.is_empty());
        }
        marked
    }

    async fn create<T: Trimmed>(
        &self,
        kind: &RecordKind<T>,
        address: &Address,
        body: serde_json::Value,
    ) -> Result<Entry<Parsed<T>>, Error> {
        match address.write(self.kubernetes.client(), Write::Create(body)).await {
            Ok(object) => self.take(kind, address, object).ok_or_else(|| conflict(address)),
            Err(error) if error.code() == Some(409) => {
                self.recover(kind, address).await?;
                Err(conflict(address))
            }
            Err(error) => Err(error),
        }
    }

    /// Caches a record that was thought absent. If it has lost its label the watch would never show it, so that is
    /// put back. A copy is deleted, to free its name.
    async fn recover<T: Trimmed>(&self, kind: &RecordKind<T>, address: &Address) -> Result<(), Error> {
        let (client, id) = (self.kubernetes.client(), self.kubernetes.controller_id());
        let Some(mut object) = address.get::<RecordObject>(client).await? else { return Ok(()) };
        self.require_ours(address, records::controller(&object).unwrap_or(id))?;
        if records::is_copy(&object, id) {
            return self.discard(address, &object.metadata).await;
        }
        if object
            .metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get(CONTROLLER_LABEL))
            .is_none_or(|label| label != id)
        {
            let metadata = json!({"uid": object.metadata.uid, "labels": {CONTROLLER_LABEL: id}});
            object = address.write(client, Write::Patch(json!({"metadata": metadata}))).await?;
        }
        self.take(kind, address, object);
        Ok(())
    }

    async fn discard(&self, address: &Address, metadata: &ObjectMeta) -> Result<(), Error> {
        tracing::info!("replacing {address}, which is a copy of another Placement");
        let (client, uid) = (self.kubernetes.client(), metadata.uid.clone());
        let released = json!({"metadata": {"uid": uid, "finalizers": self.marked(metadata, false).finalizers}});
        address.write::<IgnoredAny>(client, Write::Patch(released)).await?;
        if metadata.deletion_timestamp.is_none() {
            address.write::<IgnoredAny>(client, Write::Delete(Preconditions { uid, resource_version: None })).await?;
        }
        Ok(())
    }

    /// The write that takes our finalizer off, if it is there.
    pub(super) fn release<T>(&self, entry: &Entry<T>) -> Option<Write> {
        let before = entry.metadata.as_deref()?;
        let after = self.marked(before, false);
        let mut metadata = entry.guard();
        metadata["finalizers"] = json!(after.finalizers);
        (after.finalizers != before.finalizers).then(|| Write::Patch(json!({"metadata": metadata})))
    }

    async fn delete<T: Trimmed>(&self, kind: &RecordKind<T>, address: &Address) -> Result<(), Error> {
        let Some(entry) = self.readable(kind, address)? else { return Ok(()) };
        let release = |entry: &Entry<Parsed<T>>| self.release(entry);
        let delete = |entry: &Entry<Parsed<T>>| {
            entry.metadata.as_ref()?.deletion_timestamp.is_none().then(|| Write::Delete(entry.preconditions()))
        };
        if let Amended::Now(entry) = self.amend(kind, address, entry, Holds::WhileUnchanged, release).await? {
            self.amend(kind, address, entry, Holds::WhileUnchanged, delete).await?;
        }
        Ok(())
    }
}

fn untouchable(address: &Address, problem: String) -> Error {
    Error::Untouchable { object: address.to_string(), problem }
}

/// An outdated CRD drops the fields that it does not know, and without a word.
fn verify<T>(address: &Address, amended: Amended<T>, is_stored: impl Fn(&Entry<T>) -> bool) -> Result<(), Error> {
    match amended {
        Amended::Now(entry) if !is_stored(&entry) => Err(Error::Altered { object: address.to_string() }),
        Amended::Now(_) | Amended::Deleted => Ok(()),
        Amended::WasGone => Err(conflict(address)),
    }
}
