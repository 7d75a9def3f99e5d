//! Takes our finalizer off the Placements where it guards nothing, and would only make a deletion hang.

use berth_core::model::{ClaimId, ObjectName};

use super::{Amended, Holds};
use crate::cache::Cache;
use crate::kinds::{NAMESPACES, PLACEMENTS};
use crate::names::finalizer;
use crate::records::Fault;
use crate::trim::MetadataObject;
use crate::{Error, Watched};

impl Watched {
    /// The Placements that are copies, and those that someone has deleted though their claim lives on.
    pub fn stuck_placements(&self) -> Vec<ObjectName> {
        let (mut cache, ours) = (self.store.lock(), finalizer(self.kubernetes.controller_id()));
        let mut stuck = Vec::new();
        for (name, entry) in cache.placements.shards.values().flat_map(|shard| shard.entries()) {
            let mut finalizers = entry.metadata.iter().flat_map(|it| it.finalizers.iter().flatten());
            if (entry.is_deleting() || matches!(entry.value, Err(Fault::Copy))) && finalizers.any(|it| *it == ours) {
                stuck.push((name.clone(), entry.value.as_ref().ok().map(|placement| placement.spec.claim.clone())));
            }
        }
        stuck.retain(|(_, claim)| claim.as_ref().is_none_or(|claim| lives(&mut cache, claim)));
        stuck.into_iter().map(|(name, _)| name).collect()
    }

    /// One that records something is stored again, as a new object. In a namespace that is being deleted it could not
    /// be, so there it stays.
    pub async fn unstick_placement(&self, name: &ObjectName) -> Result<(), Error> {
        let address = PLACEMENTS.resource.object(name.clone());
        let Some(entry) = self.cached(&PLACEMENTS, &address)? else { return Ok(()) };
        let record = entry.value.clone().ok();
        if record.is_some() && self.may_be_terminating(&name.namespace).await? {
            return Ok(());
        }
        let after = self.amend(&PLACEMENTS, &address, entry, Holds::WhileUnchanged, |it| self.release(it)).await?;
        match (after, record) {
            (Amended::Deleted | Amended::WasGone, Some(record)) => {
                self.put_placement(&record.spec.claim, &record).await
            }
            _ => Ok(()),
        }
    }

    /// The cache may be behind, since Namespaces have a watch of their own.
    async fn may_be_terminating(&self, namespace: &str) -> Result<bool, Error> {
        match NAMESPACES.resource.cluster_object(namespace).get::<MetadataObject>(self.kubernetes.client()).await {
            Err(error) if error.code() == Some(403) => Ok(true),
            read => Ok(read?.is_none_or(|object| object.metadata.deletion_timestamp.is_some())),
        }
    }
}

fn lives(cache: &mut Cache, claim: &ClaimId) -> bool {
    let name = claim.object();
    let head = match claim.is_service() {
        true => cache.services.covering(&name.namespace).and_then(|shard| shard.get(&name)?.value.head()),
        false => cache.ingresses.covering(&name.namespace).and_then(|shard| Some(shard.get(&name)?.value.head())),
    };
    head.is_some_and(|head| !head.deleting)
}
