//! One pass of target sync, and what it remembers for the next. None of that needs to survive a restart.

use std::collections::{BTreeMap, BTreeSet};

use super::backlog::Backlog;
use super::clock::Clock;
use super::gates::Gates;
use super::grants::Grants;
use super::group::{Group, actions};
use super::pods::SilentNodes;
use super::tracked::{Polling, Tracked};
use super::wanted::Wanted;
use super::{Outcome, Task, View, health, quota};
use crate::model::{Action, Arn, Backend, Health, LoadBalancerId, TargetReport, Time, tags};

/// At most this many target groups are read in one sweep interval only to find what others have changed.
const CHECKS_PER_SWEEP: u32 = 60;

#[derive(Default)]
pub struct Syncer {
    next_check: Time,
    tracked: BTreeMap<Arn, Tracked>,
    /// The inventory has listed every target group at least once, so one that turns up now is new.
    has_seen_all: bool,
    silent: SilentNodes,
    gates: Gates,
    grants: Grants,
    backlog: Backlog,
}

#[derive(Debug, Default)]
pub struct Pass {
    /// Each is to be answered with its [`Outcome`].
    pub tasks: Vec<Task>,
    /// The groups among `tasks` whose read nothing waits for.
    pub unhurried: BTreeSet<Arn>,
    pub report: TargetReport,
    /// When to pass again, if nothing happens before.
    pub wake_at: Option<Time>,
}

impl Syncer {
    /// Takes the place of [`Self::pass`] for as long as this replica has never led.
    pub fn stand_by(&mut self, view: &View) {
        let clock = Clock::new(view.now);
        if let Some(workloads) = view.workloads {
            self.silent.update(workloads, &clock);
        }
        let groups = self.take_groups(view, &clock);
        self.backlog.stand_by(&groups, view.now);
        // A group that turns up is the leader's work, and may well have targets.
        self.has_seen_all = false;
    }

    pub fn pass(&mut self, view: &View) -> Pass {
        let clock = Clock::new(view.now);
        if let Some(workloads) = view.workloads {
            self.silent.update(workloads, &clock);
        }
        let is_starting = !self.has_seen_all;
        let mut groups = self.take_groups(view, &clock);
        if is_starting {
            self.backlog.start(&groups, view);
        }
        let unhurried = self.backlog.advance(&groups, view, &clock);
        self.check_the_oldest(&mut groups, view, &clock);
        let quotas = view.quotas();
        let siblings = groups.chunk_by_mut(|one, other| one.owner == other.owner);
        let mut rooms: BTreeMap<&LoadBalancerId, _> =
            siblings.map(|groups| (groups[0].owner, quota::fit(groups, &quotas))).collect();

        let mut pass = Pass { tasks: self.gates.decide(&mut groups, view, &clock), unhurried, ..Pass::default() };
        pass.tasks.extend(self.grants.decide(&mut groups, view, &clock));
        let may_lack_endpoints = view.workloads.is_some_and(|workloads| workloads.may_lack_endpoints);
        for mut group in groups {
            let health = health::of(&mut group, &clock).filter(|it| *it != Health::default() || !may_lack_endpoints);
            pass.report.health.extend(health.map(|health| (group.name.clone(), health)));
            group.problems.extend(health::problem(&group));
            let poll = Polling { needed: group.polled, interval: view.poll_interval };
            let room = rooms.entry(group.owner).or_default();
            if !self.backlog.holds_back(&group.found.arn) {
                pass.tasks.extend(group.tracked.next(&group.found.arn, group.wanted.as_ref(), poll, room, &clock));
            }
            group.problems.extend(group.tracked.problems());
            if !group.problems.is_empty() {
                pass.report.problems.insert(group.name.clone(), group.problems.join("; "));
            }
            self.tracked.insert(group.found.arn.clone(), group.tracked);
        }
        Pass { wake_at: clock.next_deadline(), ..pass }
    }

    /// Each takes a call of its own, so the groups take turns at an even pace.
    fn check_the_oldest(&mut self, groups: &mut [Group], view: &View, clock: &Clock) {
        let unchecked = groups.iter_mut().filter_map(|group| Some((group.tracked.unchecked_since()?, group)));
        let Some((since, group)) = unchecked.min_by_key(|(since, _)| *since) else { return };
        if clock.reached(self.next_check.max(since + view.sweep_interval)) {
            self.next_check = clock.now + view.sweep_interval / CHECKS_PER_SWEEP;
            group.tracked.check();
        }
    }

    pub fn finish(&mut self, outcome: Outcome, now: Time) {
        match outcome {
            Outcome::Read(arn, result) => {
                self.backlog.was_read(&arn);
                self.update(&arn, |tracked| tracked.read(result, now));
            }
            Outcome::Registered(arn, result) => self.update(&arn, |tracked| tracked.registered(result, now)),
            Outcome::Deregistered(arn, result) => self.update(&arn, |tracked| tracked.deregistered(result, now)),
            Outcome::Located(result) => self.grants.interfaces.located(result, now),
            Outcome::RulesChanged(group, result) => self.grants.changed(&group, result, now),
            Outcome::GateOpened { uid, result } => self.gates.opened(&uid, result, now),
        }
    }

    /// The group may have been deleted while the call was under way.
    fn update(&mut self, arn: &Arn, change: impl FnOnce(&mut Tracked)) {
        if let Some(tracked) = self.tracked.get_mut(arn) {
            change(tracked);
        }
    }

    /// Our target groups, those of one load balancer together. Each takes its part of `self.tracked` along.
    fn take_groups<'a>(&mut self, view: &View<'a>, clock: &Clock) -> Vec<Group<'a>> {
        let mut groups = Vec::new();
        for (owner, holdings) in &view.inventory.holdings {
            let in_use: BTreeSet<_> = actions(holdings, true).flat_map(Action::target_groups).collect();
            let serving: BTreeSet<_> = actions(holdings, false).flat_map(Action::receiving).collect();
            for (name, found) in &holdings.target_groups {
                let in_use = in_use.contains(name);
                // One that is in use at first sight may have been left out of a listing, so it is read.
                let first_sight =
                    || if self.has_seen_all && !in_use { Tracked::empty(view.now) } else { Tracked::default() };
                let mut group = Group {
                    name,
                    found,
                    owner,
                    load_balancer: holdings.load_balancer.as_ref(),
                    backend: found.tags.get(tags::BACKEND).and_then(|tag| Backend::from_tag(tag)),
                    in_use,
                    serving: serving.contains(name),
                    tracked: self.tracked.remove(&found.arn).unwrap_or_else(first_sight),
                    wanted: None,
                    polled: false,
                    problems: Vec::new(),
                };
                group.tracked.set_asked(view.wishes.watch_health.contains(name), view.now);
                group.wanted = Wanted::of(&group, view, &self.silent);
                if let Some(wanted) = &mut group.wanted {
                    group.tracked.review(wanted, clock);
                    group.problems.extend(wanted.problem.take());
                }
                groups.push(group);
            }
        }
        if view.lists_every_group() {
            self.has_seen_all = true;
            self.tracked.clear();
        }
        groups
    }
}
