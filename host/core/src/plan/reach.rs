//! Which load balancers a plan rests on. A new leader reads those again before it carries the plan out.

use std::collections::BTreeSet;

use super::Plan;
use crate::changes::differing;
use crate::model::{Lane, LoadBalancerId, Snapshot};

impl Plan {
    /// The load balancers that it would change, or write anything about, on the strength of inherited holdings.
    pub fn rests_on_inherited(&self, snapshot: &Snapshot) -> BTreeSet<LoadBalancerId> {
        let (inventory, old, new) = (&snapshot.inventory, &snapshot.records, &self.records);
        if inventory.inherited.is_empty() {
            return BTreeSet::new();
        }
        let objects = self.objects.addresses.keys().chain(&self.objects.release);
        let claims = differing(&old.placements, &new.placements).chain(objects);
        let placements = claims.flat_map(|id| old.placements.get(id).into_iter().chain(new.placements.get(id)));
        let sides = placements
            .map(|placement| &placement.spec)
            .flat_map(|spec| spec.sides().chain(spec.ride.iter().flat_map(|ride| &ride.load_balancers)));
        // These are reported, though the last leader has most likely deleted them.
        let unrecorded = inventory.inherited.iter().filter(|id| !old.load_balancers.contains_key(*id));
        let reached =
            self.builds_on().chain(differing(&old.load_balancers, &new.load_balancers)).chain(sides).chain(unrecorded);
        // Nothing is concluded from holdings that are unknown.
        let is_believed = |id: &&LoadBalancerId| {
            inventory.inherited.contains(*id) && inventory.holdings.get(*id).is_none_or(|held| held.unknown.is_none())
        };
        reached.filter(is_believed).cloned().collect()
    }

    /// The load balancers for which it has steps.
    pub fn builds_on(&self) -> impl Iterator<Item = &LoadBalancerId> {
        self.build.lanes.keys().filter_map(|lane| if let Lane::LoadBalancer(id) = lane { Some(id) } else { None })
    }
}
