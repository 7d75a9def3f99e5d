//! AWS forgets its verdicts on a target group that no action names, even for a moment. Target sync may not run in that
//! moment, so the inventory counts such lapses, and a reading of health holds only for the count that it was made at.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Action, Holdings, LoadBalancer, Shared, TargetGroupName};

/// So many deletions take minutes at AWS's rate, and target sync reports anew after each.
const DELETED_KEPT: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lapses {
    counts: Shared<BTreeMap<TargetGroupName, u32>>,
    /// The last to be deleted. They keep their counts, because a name may come back.
    deleted: Shared<VecDeque<TargetGroupName>>,
}

impl Lapses {
    pub fn of(&self, name: &TargetGroupName) -> u32 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// Takes in one change of a load balancer's holdings.
    pub fn note(&mut self, old: &Holdings, new: &Holdings) {
        let still: BTreeSet<_> = in_use(new).collect();
        for name in in_use(old).filter(|name| !still.contains(name)).collect::<BTreeSet<_>>() {
            let count = self.of(name).wrapping_add(1);
            self.counts.insert(name.clone(), count);
        }
        for name in old.target_groups.keys().filter(|name| !new.target_groups.contains_key(*name)) {
            self.deleted.push_back(name.clone());
            let is_full = self.deleted.len() > DELETED_KEPT;
            if let Some(oldest) = self.deleted.pop_front_if(|_| is_full) {
                self.counts.remove(&oldest);
            }
        }
    }
}

fn in_use(holdings: &Holdings) -> impl Iterator<Item = &TargetGroupName> {
    holdings.load_balancer.iter().flat_map(LoadBalancer::actions).flat_map(Action::target_groups)
}
