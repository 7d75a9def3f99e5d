//! What a controller that has just started may carry out before it has read every load balancer.
//!
//! A plan takes holdings that are not read yet as it takes those that cannot be read, so any part of it is safe. But
//! most of it would report on what is merely unread. This keeps the edits of claims that stay where they are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{ObjectChanges, Plan};
use crate::model::{ClaimId, Inventory, LoadBalancerId, ObjectName, Placement, Records, Snapshot};

/// Whether only first reads of load balancers are missing. After a takeover, [`Plan::rests_on_inherited`] decides.
pub fn allows_early_edits(inventory: &Inventory) -> bool {
    inventory.awaits_holdings() && inventory.inherited.is_empty() && inventory.security_groups.get().is_ok()
}

impl Plan {
    /// Cuts it down to the edits on load balancers that have been read. Gives every load balancer that has an edit.
    pub fn keep_only_edits(&mut self, snapshot: &Snapshot) -> BTreeSet<LoadBalancerId> {
        let (old, new) = (&snapshot.records, std::mem::replace(&mut self.records, snapshot.records.clone()));
        let edited = if is_whole(snapshot, &new) { edited(old, &new) } else { BTreeSet::new() };
        let is_due = |at: &&LoadBalancerId| edited.contains(*at) && snapshot.is_known(at);
        let records = new.load_balancers.iter().filter(|(at, _)| is_due(at));
        self.records.load_balancers.extend(records.map(|(at, record)| (at.clone(), record.clone())));
        let due =
            |id: &ClaimId| new.placements.get(id).filter(|one| one.spec.load_balancer.iter().any(|at| is_due(&at)));
        self.events.retain(|event| due(&event.claim).is_some());
        for (id, placement) in old.placements.differing(&new.placements).filter_map(|id| Some((id, due(id)?))) {
            self.records.placements.insert(id.clone(), placement.clone());
        }
        self.objects = ObjectChanges::default();
        edited
    }
}

/// Whether no record is lost, and the policy is the one that last decided.
fn is_whole(snapshot: &Snapshot, new: &Records) -> bool {
    let old = &snapshot.records;
    let is_lost = |(id, one): (&ClaimId, &Arc<Placement>)| {
        let is_on_record = old.placements.get(id).is_some_and(|was| was.spec.key.is_some());
        let has_address = || snapshot.cluster.head(id).is_some_and(|head| !head.addresses.is_empty());
        !is_on_record && one.spec.holds_routes() && has_address()
    };
    old.unreadable == Default::default()
        && old.ledger.policy == new.ledger.policy
        && new.load_balancers.iter().all(|(at, it)| old.load_balancers.contains_key(at) || it.spec.arn.is_none())
        && new.load_balancers.values().all(|record| record.spec.unattributed.is_empty())
        && !new.placements.iter().any(is_lost)
}

/// Those with a member whose configuration is being built, and that nobody joins or leaves.
fn edited(old: &Records, new: &Records) -> BTreeSet<LoadBalancerId> {
    let specs = old.placements.values().chain(new.placements.values()).map(|one| &one.spec);
    let applying = specs.filter(|spec| spec.applying.is_some());
    let mut edited: BTreeSet<_> = applying.filter_map(|spec| spec.load_balancer.clone()).collect();
    for id in old.placements.differing(&new.placements) {
        let [was, is] = [old, new].map(|records| records.placements.get(id).map(|one| &one.spec));
        let stays = was.zip(is).is_some_and(|(was, is)| {
            (&was.load_balancer, &was.published, &was.leaving) == (&is.load_balancer, &is.published, &is.leaving)
        });
        for spec in was.into_iter().chain(is).filter(|_| !stays) {
            spec.sides().for_each(|at| _ = edited.remove(at));
        }
    }
    edited
}

/// The load balancers that have not been read, by the Services that the records put behind them.
pub fn unread_backends(snapshot: &Snapshot) -> BTreeMap<ObjectName, BTreeSet<LoadBalancerId>> {
    let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (id, Placement { spec, .. }) in snapshot.records.placements.iter().map(|(id, one)| (id, &**one)) {
        for at in spec.sides().filter(|at| !snapshot.is_known(at)) {
            for backend in spec.configs().flat_map(|config| config.backends()) {
                all.entry(ObjectName::new(id.namespace(), &backend.service)).or_default().insert(at.clone());
            }
        }
    }
    all
}
