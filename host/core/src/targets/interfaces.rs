//! Which security group guards each target.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Task;
use super::clock::{Backoff, Clock, delay};
use super::resting::Resting;
use crate::model::tags::CLUSTER_PREFIX;
use crate::model::{LoadBalancerId, SecurityGroup, SecurityGroupId, TargetId, Time};

/// An interface's groups can be changed, and an address can move to another interface.
const REFRESH_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Interfaces {
    known: BTreeMap<TargetId, Interface>,
    /// The targets of the last pass.
    last: Vec<(LoadBalancerId, TargetId)>,
    asked: Option<BTreeSet<TargetId>>,
    backoff: Backoff,
}

#[derive(Default)]
struct Interface {
    groups: Box<[SecurityGroupId]>,
    /// The look-ups in a row that did not find it.
    misses: u32,
    ask_at: Time,
}

impl Interfaces {
    /// Forgets every target but these and those that rest, and starts a look-up of those that are due.
    pub fn keep(&mut self, owned: Vec<(&LoadBalancerId, &TargetId)>, resting: &Resting, clock: &Clock) -> Option<Task> {
        let targets: BTreeSet<_> = owned.iter().map(|(_, id)| *id).collect();
        if resting.is_empty() {
            self.known.retain(|id, _| targets.contains(id));
        }
        for (_, id) in self.last.iter().filter(|(owner, id)| !resting.contains(owner) && !targets.contains(id)) {
            self.known.remove(id);
        }
        self.last = owned.into_iter().map(|(owner, id)| (owner.clone(), id.clone())).collect();
        if self.asked.is_some() {
            return None;
        }
        let is_due = |id: &&TargetId| self.known.get(id).is_none_or(|known| clock.reached(known.ask_at));
        let due: BTreeSet<_> = targets.into_iter().filter(is_due).cloned().collect();
        if due.is_empty() || !self.backoff.allows(clock) {
            return None;
        }
        self.asked = Some(due.clone());
        Some(Task::Locate(due))
    }

    /// For a load balancer that wakes, so that the next [`Self::keep`] forgets those of its targets that have gone.
    pub fn recall(&mut self, owner: &LoadBalancerId, targets: Vec<TargetId>) {
        self.last.extend(targets.into_iter().map(|id| (owner.clone(), id)));
    }

    pub fn located(&mut self, result: Result<BTreeMap<TargetId, BTreeSet<SecurityGroupId>>, String>, now: Time) {
        let asked = self.asked.take().unwrap_or_default();
        let Some(mut found) = self.backoff.note(result, now) else { return };
        // One refresh time for all, so that they are asked about together.
        let period = REFRESH_INTERVAL.as_secs();
        let refresh_at = Time::from_seconds((now.seconds() / period + 2) * period);
        for id in asked {
            let groups = found.remove(&id).filter(|groups| !groups.is_empty());
            let known = self.known.entry(id).or_default();
            match groups {
                Some(groups) => {
                    *known = Interface { groups: groups.into_iter().collect(), misses: 0, ask_at: refresh_at }
                }
                None => {
                    known.ask_at = now + delay(known.misses);
                    known.misses = known.misses.saturating_add(1);
                }
            }
        }
    }

    pub fn guard_of(
        &self,
        id: &TargetId,
        all: &BTreeMap<SecurityGroupId, SecurityGroup>,
        cluster_tag: &str,
    ) -> Option<&SecurityGroupId> {
        guard(&self.known.get(id)?.groups, all, cluster_tag)
    }

    /// Whether what is known of it needs no look-up now.
    pub fn is_fresh(&self, id: &TargetId, clock: &Clock) -> bool {
        self.known.get(id).is_some_and(|known| !clock.reached(known.ask_at))
    }

    /// EC2 shows a new address late, so one miss means nothing.
    pub fn is_missing(&self, id: &TargetId) -> bool {
        self.known.get(id).is_some_and(|known| known.misses > 2)
    }

    pub fn problem(&self) -> Option<String> {
        self.backoff.problem()
    }
}

pub(crate) fn cluster_tag(installation: &crate::model::Installation) -> String {
    format!("{CLUSTER_PREFIX}{}", installation.cluster_id)
}

/// Of a target's groups, the one with the cluster's tag, or else the one with the lowest id.
pub(crate) fn guard<'a>(
    groups: impl IntoIterator<Item = &'a SecurityGroupId> + Copy,
    all: &BTreeMap<SecurityGroupId, SecurityGroup>,
    cluster_tag: &str,
) -> Option<&'a SecurityGroupId> {
    let tagged = groups.into_iter().find(|id| all.get(*id).is_some_and(|group| group.tags.contains_key(cluster_tag)));
    tagged.or(groups.into_iter().min())
}
