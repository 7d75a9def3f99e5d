//! One pass of target sync, and what it remembers for the next. None of that needs to survive a restart.

use std::collections::{BTreeMap, BTreeSet};

use super::backlog::Backlog;
use super::clock::Clock;
use super::gates::Gates;
use super::grants::Grants;
use super::group::{Group, actions};
use super::pods::SilentNodes;
use super::resting::Resting;
use super::tracked::{Polling, Tracked};
use super::wanted::Wanted;
use super::{Outcome, Task, View, ailments, health, quota};
use crate::model::{Action, Arn, Backend, Health, LoadBalancerId, TargetReport, Time};

/// At most this many target groups are read in one sweep interval only to find what others have changed, and as
/// many again to follow ailments.
const CHECKS_PER_SWEEP: u32 = 60;

#[derive(Default)]
pub struct Syncer {
    next_check: Time,
    next_ailing_check: Time,
    /// Without those that rest.
    tracked: BTreeMap<Arn, Tracked>,
    /// The inventory has listed every target group at least once, so one that turns up now is new.
    has_seen_all: bool,
    silent: SilentNodes,
    gates: Gates,
    grants: Grants,
    backlog: Backlog,
    resting: Resting,
}

#[derive(Debug, Default)]
pub struct Pass {
    /// Each is to be answered with its [`Outcome`].
    pub tasks: Vec<Task>,
    /// The groups among `tasks` whose read nothing waits for.
    pub unhurried: BTreeSet<Arn>,
    /// The load balancers that have not been read yet, and whose pods have changed.
    pub awaited: BTreeSet<LoadBalancerId>,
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
        self.tracked.extend(self.resting.wake_all());
        let groups = self.take_groups(view);
        self.backlog.stand_by(&groups, view);
        // A group that turns up is the leader's work, and may well have targets.
        self.has_seen_all = false;
    }

    pub fn pass(&mut self, view: &View) -> Pass {
        let clock = Clock::new(view.now);
        if let Some(workloads) = view.workloads {
            self.silent.update(workloads, &clock);
        }
        let (is_starting, mut pass) = (!self.has_seen_all, Pass::default());
        self.wake(view, &clock);
        let mut groups = self.take_groups(view);
        if is_starting {
            pass.awaited = self.backlog.start(&groups, view);
        }
        pass.unhurried = self.backlog.advance(&groups, &self.resting, view, &clock);
        self.check_the_oldest(&mut groups, view, &clock);
        let quotas = view.quotas();
        let siblings = groups.chunk_by_mut(|one, other| one.owner == other.owner);
        let rooms: Vec<_> =
            siblings.map(|groups| (groups[0].owner, groups.len(), quota::fit(groups, &quotas))).collect();
        self.check_the_ailing(&mut groups, view, &clock);

        pass.tasks = self.gates.decide(&mut groups, view, &clock);
        pass.tasks.extend(self.grants.decide(&mut groups, &self.resting, view, &clock));
        pass.report.lapses = view.inventory.lapses.clone();
        pass.report.problems.extend(self.resting.problems());
        pass.report.ailments.extend(self.resting.ailments());
        let mut groups = groups.into_iter();
        for (owner, count, mut room) in rooms {
            let mut own: Vec<_> = groups.by_ref().take(count).collect();
            own.iter_mut().for_each(|group| self.serve(group, &mut room, view, &mut pass));
            own.iter().filter_map(|group| group.clock.next_deadline()).for_each(|deadline| _ = clock.reached(deadline));
            if self.has_seen_all && own.iter().all(|group| self.may_rest(group)) {
                self.resting.add(owner, &view.inventory.holdings[owner], own);
            } else {
                self.tracked.extend(own.into_iter().map(|group| (group.found.arn.clone(), group.tracked)));
            }
        }
        Pass { wake_at: clock.next_deadline(), ..pass }
    }

    fn wake(&mut self, view: &View, clock: &Clock) {
        let unchecked = self.resting.least_checked().filter(|(since, _)| self.is_check_due(*since, view, clock));
        let ailing = self.resting.most_overdue().filter(|_| clock.reached(self.next_ailing_check));
        let called = [unchecked.map(|(_, id)| id), ailing, self.backlog.next_owner(clock.now)];
        let called: Vec<_> = called.into_iter().flatten().collect();
        for (id, woken) in self.resting.wake(view, &self.silent, &called, clock) {
            self.tracked.extend(woken.tracked);
            self.grants.interfaces.recall(&id, woken.targets);
        }
    }

    /// Starts the group's next call, and reports on it.
    fn serve(&self, group: &mut Group, room: &mut usize, view: &View, pass: &mut Pass) {
        let may_lack_endpoints = view.workloads.is_some_and(|workloads| workloads.may_lack_endpoints);
        let health = health::of(group).filter(|it| *it != Health::default() || !may_lack_endpoints);
        pass.report.health.extend(health.map(|health| (group.name.clone(), health)));
        group.problems.extend(health::problem(group));
        pass.report.ailments.extend(group.ailment.clone());
        let poll = Polling { needed: group.polled, interval: view.poll_interval };
        if !self.backlog.holds_back(group) {
            pass.tasks.extend(group.tracked.next(&group.found.arn, group.wanted.as_ref(), poll, room, &group.clock));
        }
        group.problems.extend(group.tracked.problems());
        pass.report.problems.extend(group.problem());
    }

    fn may_rest(&self, group: &Group) -> bool {
        !group.restless && group.tracked.is_idle() && !self.backlog.is_urgent(group)
    }

    fn is_check_due(&self, unchecked_since: Time, view: &View, clock: &Clock) -> bool {
        clock.reached(self.next_check.max(unchecked_since + view.sweep_interval))
    }

    /// Each takes a call of its own, so the groups take turns at an even pace.
    fn check_the_oldest(&mut self, groups: &mut [Group], view: &View, clock: &Clock) {
        let unchecked = groups.iter_mut().filter_map(|group| Some((group.tracked.unchecked_since()?, group)));
        let Some((since, group)) = unchecked.min_by_key(|(since, _)| *since) else { return };
        if self.is_check_due(since, view, clock) {
            self.next_check = clock.now + view.sweep_interval / CHECKS_PER_SWEEP;
            group.tracked.check();
        }
    }

    fn check_the_ailing(&mut self, groups: &mut [Group], view: &View, clock: &Clock) {
        for group in &mut *groups {
            group.ailment = ailments::of(group, view).map(|ailment| (group.name.clone(), ailment));
        }
        let overdue = groups.iter_mut().filter(|group| group.overdue.is_some()).min_by_key(|group| group.overdue);
        if let Some(group) = overdue.filter(|_| clock.reached(self.next_ailing_check)) {
            self.next_ailing_check = clock.now + view.sweep_interval / CHECKS_PER_SWEEP;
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

    /// Our target groups that do not rest, by load balancer. Each takes its part of `self.tracked` along.
    fn take_groups<'a>(&mut self, view: &View<'a>) -> Vec<Group<'a>> {
        let mut groups = Vec::new();
        for (owner, holdings) in view.inventory.holdings.iter().filter(|(owner, _)| !self.resting.contains(owner)) {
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
                    backend: Backend::of(&found.tags),
                    in_use,
                    serving: serving.contains(name),
                    tracked: self.tracked.remove(&found.arn).unwrap_or_else(first_sight),
                    wanted: None,
                    polled: false,
                    problems: Vec::new(),
                    ailment: None,
                    overdue: None,
                    clock: Clock::new(view.now),
                    share: Default::default(),
                    restless: false,
                };
                let lapses = view.inventory.lapses.of(name);
                group.tracked.set_asked(view.wishes.watch_health.contains(name), lapses, view.now);
                group.wanted = Wanted::of(&group, view, &self.silent);
                if let Some(wanted) = &mut group.wanted {
                    group.tracked.review(wanted, &group.clock);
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
