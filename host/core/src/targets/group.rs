//! One of our target groups, as a pass sees it.

use std::collections::BTreeSet;

use super::tracked::Tracked;
use super::wanted::Wanted;
use crate::model::{
    Backend, Health, Holdings, LoadBalancer, LoadBalancerId, LoadBalancerState, Target, TargetGroup, TargetGroupName,
    TargetState, list,
};

pub struct Group<'a> {
    pub name: &'a TargetGroupName,
    pub found: &'a TargetGroup,
    pub owner: &'a LoadBalancerId,
    pub load_balancer: Option<&'a LoadBalancer>,
    /// Absent where its tag says nothing that we understand.
    pub backend: Option<Backend>,
    /// A listener or a rule names it. AWS checks the health of no other group.
    pub in_use: bool,
    pub tracked: Tracked,
    /// Absent while what it should hold is unknown.
    pub wanted: Option<Wanted>,
    /// Something waits for a change that only a read can show.
    pub polled: bool,
    pub problems: Vec<String>,
}

impl Group<'_> {
    /// Every target that it holds, drains or is about to get. One may stand several times.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.tracked.present().chain(self.wanted.iter().flat_map(Wanted::expected))
    }

    /// The ports that the load balancer connects to for a target on `port`.
    pub fn ports_for(&self, port: u16) -> [u16; 2] {
        [port, self.found.spec.health_check.port.parse().unwrap_or(port)]
    }

    /// How much of the target quota it takes now.
    pub fn usage(&self) -> usize {
        let managed = self.wanted.iter().flat_map(|wanted| &wanted.managed);
        self.tracked.held().count() + managed.filter(|target| !self.tracked.may_hold(target)).count()
    }

    /// Absent without a fresh read, and while "no healthy target" could only mean that we have not begun.
    pub fn health(&self) -> Option<Health> {
        let mut health = Health::default();
        for state in self.tracked.fresh_states()? {
            match state {
                TargetState::Healthy => health.healthy += 1,
                TargetState::Initial | TargetState::Unused => health.pending += 1,
                TargetState::Unhealthy => health.unhealthy += 1,
                TargetState::Draining => {}
            }
        }
        let Some(wanted) = &self.wanted else {
            return (health.healthy > 0).then_some(health);
        };
        health.pending += wanted.expected().filter(|target| !self.tracked.holds(target)).count();
        health.unhealthy += self.tracked.invalid().filter(|target| !wanted.targets.contains_key(target)).count();
        Some(health)
    }
}

pub fn groups_in_use(holdings: &Holdings) -> BTreeSet<&TargetGroupName> {
    let working = holdings.load_balancer.iter().filter(|found| found.state != LoadBalancerState::Failed);
    let listeners = working.flat_map(|found| found.listeners.values());
    let actions = listeners
        .flat_map(|listener| listener.rules.values().map(|rule| &rule.action).chain([&listener.spec.default_action]));
    actions.flat_map(|action| action.target_groups()).collect()
}

/// Names the first few, so that a message fits in an Event. Absent where there are none.
pub fn some_of<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> Option<String> {
    let mut items = items.into_iter();
    let first = list(items.by_ref().take(3));
    match items.count() {
        0 => Some(first).filter(|first| !first.is_empty()),
        more => Some(format!("{first} and {more} more")),
    }
}
