//! Makes a plan's writes to Kubernetes, in an order that is safe to stop at any point.

use std::collections::BTreeSet;

use berth_cluster::{Error, Watched};
use berth_core::model::{ClaimId, Lane, Records};
use berth_core::plan::Plan;
use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, StreamExt};

const AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Stored {
    /// The lanes whose records now ask for something else.
    pub changed: BTreeSet<Lane>,
    pub faults: Vec<Error>,
}

type Write<'a, K> = (&'a K, BoxFuture<'a, Result<(), Error>>);

/// A write that fails holds back only those that rest on it.
pub async fn store(cluster: &Watched, old: &Records, plan: &Plan) -> Stored {
    let (new, mut stored) = (&plan.records, Stored::default());
    if old.ledger != new.ledger
        && let Err(fault) = cluster.put_ledger(&new.ledger).await
    {
        stored.faults.push(fault);
        if (&old.ledger.moves, &old.ledger.deletions) != (&new.ledger.moves, &new.ledger.deletions) {
            return stored;
        }
    }

    let mut writes = Vec::new();
    for (id, record) in new.load_balancers.iter().filter(|(id, record)| old.load_balancers.get(*id) != Some(record)) {
        if record.paused || old.load_balancers.get(id).is_none_or(|was| was.spec != record.spec) {
            stored.changed.insert(Lane::LoadBalancer(id.clone()));
        }
        writes.push((id, cluster.put_load_balancer(id, record).boxed()));
    }
    let mut unstored = stored.all(writes).await;
    unstored.retain(|id| stored.changed.contains(&Lane::LoadBalancer((*id).clone())));

    let mut failed =
        stored.all(plan.objects.hold.iter().map(|id| (id, cluster.add_finalizer(id).boxed())).collect()).await;
    let mut writes = Vec::new();
    let changed: Vec<_> = old.placements.differing(&new.placements).collect();
    for (id, placement) in changed.iter().filter_map(|id| new.placements.get_key_value(*id)) {
        if failed.contains(id) || placement.spec.sides().any(|at| unstored.contains(at)) {
            failed.insert(id);
            continue;
        }
        if old.placements.get(id).is_none_or(|was| was.spec != placement.spec) {
            stored.changed.extend(placement.spec.sides().cloned().map(Lane::LoadBalancer));
        }
        writes.push((id, cluster.put_placement(id, placement).boxed()));
    }
    let gone = changed.into_iter().filter(|id| !new.placements.contains_key(*id));
    writes.extend(gone.map(|id| (id, cluster.delete_placement(id).boxed())));
    failed.extend(stored.all(writes).await);

    finish_objects(cluster, plan, &mut stored, &failed).await;

    let still_named: BTreeSet<_> =
        failed.iter().filter_map(|id| old.placements.get(*id)).flat_map(|one| one.spec.sides()).collect();
    let gone =
        old.load_balancers.keys().filter(|id| !new.load_balancers.contains_key(*id) && !still_named.contains(id));
    stored.all(gone.map(|id| (id, cluster.delete_load_balancer(id).boxed())).collect()).await;

    let stuck = cluster.stuck_placements();
    stored.all(stuck.iter().map(|name| (name, cluster.unstick_placement(name).boxed())).collect()).await;
    stored
}

/// Addresses, Events and finalizers, for the claims whose Placement is stored.
async fn finish_objects(cluster: &Watched, plan: &Plan, stored: &mut Stored, failed: &BTreeSet<&ClaimId>) {
    let addresses = plan.objects.addresses.iter().filter(|(id, _)| !failed.contains(id));
    stored
        .all(addresses.map(|(id, address)| (id, cluster.set_address(id, address.as_deref()).boxed())).collect())
        .await;

    let mut writes = Vec::new();
    for event in plan.events.iter().filter(|event| !failed.contains(&event.claim)) {
        match event.warning {
            true => tracing::warn!(claim = %event.claim, reason = event.reason, "{}", event.message),
            false => tracing::info!(claim = %event.claim, reason = event.reason, "{}", event.message),
        }
        writes.push((&event.claim, cluster.publish(event).map(Ok).boxed()));
    }
    stored.all(writes).await;

    let released = plan.objects.release.iter().filter(|id| !failed.contains(id));
    stored.all(released.map(|id| (id, cluster.remove_finalizer(id).boxed())).collect()).await;
}

impl Stored {
    /// Gives the keys of the writes that failed.
    async fn all<'a, K: Ord + Sync>(&mut self, writes: Vec<Write<'a, K>>) -> BTreeSet<&'a K> {
        let (keys, writes): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        let outcomes: Vec<_> = stream::iter(writes).buffered(AT_ONCE).collect::<Vec<_>>().boxed().await;
        let mut failed = BTreeSet::new();
        for (key, fault) in keys.into_iter().zip(outcomes).filter_map(|(key, outcome)| Some((key, outcome.err()?))) {
            failed.insert(key);
            self.faults.push(fault);
        }
        failed
    }
}
