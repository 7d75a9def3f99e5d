//! One of our target groups, as a pass sees it.

use super::ailments::Overdue;
use super::clock::Clock;
use super::grants::Share;
use super::tracked::Tracked;
use super::wanted::Wanted;
use crate::build::is_probe;
use crate::model::{
    Action, Ailment, Backend, Holdings, LoadBalancer, LoadBalancerId, LoadBalancerState, Target, TargetGroup,
    TargetGroupName,
};
use crate::text::list;

pub struct Group<'a> {
    pub name: &'a TargetGroupName,
    pub found: &'a TargetGroup,
    pub owner: &'a LoadBalancerId,
    pub load_balancer: Option<&'a LoadBalancer>,
    /// Absent where its tag says nothing that we understand.
    pub backend: Option<Backend>,
    /// A listener or a rule names it. AWS checks the health of no other group.
    pub in_use: bool,
    /// It gets requests, and so is more than staged.
    pub serving: bool,
    pub tracked: Tracked,
    /// Absent while what it should hold is unknown.
    pub wanted: Option<Wanted>,
    /// Something waits for a change that only a read can show.
    pub polled: bool,
    pub problems: Vec<String>,
    pub ailment: Option<(TargetGroupName, Ailment)>,
    pub overdue: Option<Overdue>,
    /// Notes the deadlines that concern this group alone.
    pub clock: Clock,
    pub share: Share,
    /// It waits for something that is not its own, so its load balancer cannot rest.
    pub restless: bool,
}

impl Group<'_> {
    pub fn problem(&self) -> Option<(TargetGroupName, String)> {
        (!self.problems.is_empty()).then(|| (self.name.clone(), self.problems.join("; ")))
    }

    /// Every target that it holds, drains or is about to get. One may stand several times.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.tracked.present().chain(self.wanted.iter().flat_map(Wanted::expected))
    }

    /// How much of the target quota it takes now.
    pub fn usage(&self) -> usize {
        let managed = self.wanted.iter().flat_map(|wanted| &wanted.managed);
        self.tracked.held().count() + managed.filter(|target| !self.tracked.may_hold(target)).count()
    }
}

/// Those of probes count only with `probes`.
pub fn actions(holdings: &Holdings, probes: bool) -> impl Iterator<Item = &Action> {
    let working = holdings.load_balancer.iter().filter(|found| found.state != LoadBalancerState::Failed);
    let listeners = working.flat_map(|found| found.listeners.values()).filter(move |it| probes || !it.is_probe());
    listeners.flat_map(move |listener| {
        let rules = listener.rules.values().filter(move |rule| probes || !is_probe(rule));
        rules.map(|rule| &rule.action).chain([&listener.spec.default_action])
    })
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
