//! What is stored of a plan when the controller dies halfway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_core::forecast::edit_objects;
use berth_core::model::*;
use berth_core::plan::{ObjectChanges, Plan};
use fastrand::Rng;

/// Makes the first `writes` in the controller's order. Placements are written side by side, so any of them may fail.
pub fn store(snapshot: &mut Snapshot, plan: &mut Plan, mut writes: usize, rng: &mut Rng) {
    let mut may_write = || writes.checked_sub(1).map(|left| writes = left).is_some();
    let ObjectChanges { hold, addresses, release } = std::mem::take(&mut plan.objects);
    if snapshot.records.ledger != plan.records.ledger && may_write() {
        snapshot.records.ledger = plan.records.ledger.clone();
    }
    copy(&plan.records.load_balancers, &mut snapshot.records.load_balancers, &mut may_write);
    plan.objects.hold = hold.into_iter().filter(|_| may_write()).collect();
    copy(&plan.records.placements, &mut snapshot.records.placements, &mut || may_write() && rng.u8(..5) > 0);
    let is_stored = |id: &ClaimId| snapshot.records.placements.get(id) == plan.records.placements.get(id);
    plan.objects.addresses = addresses.into_iter().filter(|(id, _)| is_stored(id) && may_write()).collect();
    plan.objects.release = release.into_iter().filter(|id| is_stored(id) && may_write()).collect();
    edit_objects(snapshot, plan);
}

fn copy<K: Clone + Ord, V: PartialEq>(
    from: &BTreeMap<K, Arc<V>>,
    to: &mut BTreeMap<K, Arc<V>>,
    may_write: &mut impl FnMut() -> bool,
) {
    for key in from.keys().chain(to.keys()).cloned().collect::<BTreeSet<_>>() {
        if from.get(&key) != to.get(&key) && may_write() {
            to.remove(&key);
            to.extend(from.get(&key).map(|value| (key, value.clone())));
        }
    }
}
