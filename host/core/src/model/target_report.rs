//! What target sync tells the planner.

use std::collections::BTreeMap;

use super::{Inventory, Lapses, TargetGroupName};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetReport {
    /// Only for the target groups that the last plan asked about, and only from a read made since it asked.
    pub health: BTreeMap<TargetGroupName, Health>,
    /// The inventory's, when `health` was worked out.
    pub lapses: Lapses,
    /// Why a target group lacks targets that it should have, or why they cannot be reached.
    pub problems: BTreeMap<TargetGroupName, String>,
    pub ailments: BTreeMap<TargetGroupName, Ailment>,
}

impl TargetReport {
    /// Absent too if the group has fallen out of use since it was read.
    pub fn health_of(&self, name: &TargetGroupName, inventory: &Inventory) -> Option<Health> {
        self.health.get(name).copied().filter(|_| self.lapses.of(name) == inventory.lapses.of(name))
    }

    /// Whether it is worth a pass of the planner. A new ailment is not, until it lasts.
    pub fn is_news_after(&self, last: &Self) -> bool {
        let is_news = |name| match (last.ailments.get(name), self.ailments.get(name)) {
            (was, Some(is)) => is.lasts || was.is_some_and(|was| was.message != is.message),
            (_, None) => true,
        };
        (&self.health, &self.problems) != (&last.health, &last.problems)
            || self.health.keys().any(|name| self.lapses.of(name) != last.lapses.of(name))
            || crate::changes::differing(&last.ailments, &self.ailments).any(is_news)
    }
}

/// Why a target group that gets requests has no healthy target.
#[derive(Clone, Debug, PartialEq)]
pub struct Ailment {
    pub message: String,
    /// It has been so for long enough to tell.
    pub lasts: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub healthy: usize,
    /// Targets whose verdict is still to come: `initial`, `unused`, or wanted and not registered so far.
    pub pending: usize,
    pub unhealthy: usize,
}

impl Health {
    /// Whether this group has no healthy target, and its requests would fare no worse in `new`. A load balancer sends
    /// them to the unhealthy targets when it has no others, and those may well answer. Pending targets may be
    /// healthy ones that a read has left out.
    pub fn is_no_better_than(self, new: Option<Self>) -> bool {
        let gets_requests = |new: Self| new.healthy > 0 || (new.unhealthy > 0 && new.pending == 0);
        self.healthy == 0 && (self.unhealthy + self.pending == 0 || new.is_some_and(gets_requests))
    }
}
