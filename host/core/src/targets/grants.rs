//! Which ports each node's and pod's security group must open to load balancers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::clock::{Backoff, Clock};
use super::group::{Group, some_of};
use super::interfaces::Interfaces;
use super::openings::{Channel, Senders};
use super::resting::Resting;
use super::rules::{Next, Rules};
use super::wanted::Wanted;
use super::{Task, View, pods};
use crate::model::{
    Backend, NOT_READ_YET, Quota, Quotas, SecurityGroup, SecurityGroupId, Source, TargetType, Time, tags,
};

/// How long a port stays open where no target is, while a target group still uses it. Pods come back.
const LINGER: Duration = Duration::from_secs(3600);

type SecurityGroups = BTreeMap<SecurityGroupId, SecurityGroup>;

#[derive(Default)]
pub struct Grants {
    pub interfaces: Interfaces,
    guards: BTreeMap<SecurityGroupId, Guard>,
}

/// A security group that admits load balancers, or has to.
#[derive(Default)]
struct Guard {
    doors: BTreeMap<Channel, Door>,
    under_way: bool,
    backoff: Backoff,
}

/// Its part for one source and transport.
#[derive(Default)]
struct Door {
    /// Each port that is to be open, and since when no target has needed it.
    ports: BTreeMap<u16, Option<Time>>,
    /// `ports` takes account of the rules that were there before we started.
    adopted: bool,
}

/// For one source and transport.
#[derive(Default)]
struct Needs {
    /// For each port of each security group, the target groups that need it, by their index.
    by_guard: BTreeMap<SecurityGroupId, BTreeMap<u16, BTreeSet<usize>>>,
    /// The ports of targets whose security group is unknown. They are closed nowhere.
    unplaced: BTreeSet<u16>,
    /// The ports that the target groups' next targets are likely to have.
    likely: BTreeSet<u16>,
    /// No target group has a target that we do not know of.
    complete: bool,
}

/// What some target groups add to the [`Needs`]. It stands in for them while they rest.
#[derive(Default)]
pub struct Share {
    ports: BTreeSet<(Channel, Place, u16)>,
    lacks_targets: bool,
    lacks_ranges: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Guard(SecurityGroupId),
    Likely,
}

impl Share {
    pub fn add(&mut self, other: Self) {
        self.ports.extend(other.ports);
        self.lacks_targets |= other.lacks_targets;
        self.lacks_ranges |= other.lacks_ranges;
    }

    fn add_to(&self, all: &mut BTreeMap<Channel, Needs>) {
        for (channel, place, port) in &self.ports {
            let needs = all.entry(channel.clone()).or_default();
            match place {
                Place::Guard(id) => _ = needs.by_guard.entry(id.clone()).or_default().entry(*port).or_default(),
                Place::Likely => drop(needs.likely.insert(*port)),
            }
        }
    }
}

impl Grants {
    pub fn decide(&mut self, groups: &mut [Group], resting: &Resting, view: &View, clock: &Clock) -> Vec<Task> {
        let Ok(all) = view.inventory.security_groups.get() else { return Vec::new() };
        let backend = view.inventory.backend_group(view.installation);
        let managed: BTreeSet<_> =
            all.values().filter_map(|group| tags::owner(view.installation, &group.tags)).collect();
        let (mut sending, mut knows_ranges) = (Vec::new(), resting.shares().all(|share| !share.lacks_ranges));
        for group in groups {
            match Senders::of(group, backend, &managed, view) {
                Some(senders) => sending.extend((!senders.is_empty()).then_some((group, senders))),
                None => {
                    (knows_ranges, group.share.lacks_ranges) = (false, true);
                    let unread = view.inventory.extras.subnets.get().err().filter(|why| *why != NOT_READ_YET);
                    group.problems.extend(unread.map(|why| format!("no security group is opened for it: {why}")));
                }
            }
        }
        let ids = sending.iter().flat_map(|(group, _)| group.targets().map(|target| (group.owner, &target.id)));
        let mut tasks = Vec::from_iter(self.interfaces.keep(ids.collect(), resting, clock));

        let mut needs = self.needs(&mut sending, resting, all, view);
        let written = |found: &SecurityGroup| written(found, backend, view);
        for channel in all.values().flat_map(written) {
            needs.entry(channel).or_default();
        }
        let mut shares = sending.iter().map(|(group, _)| &group.share).chain(resting.shares());
        let knows_targets = view.lists_every_group() && shares.all(|share| !share.lacks_targets);
        drop(shares);
        for ((source, _), needs) in &mut needs {
            needs.complete = knows_targets && (knows_ranges || matches!(source, Source::Group(_)));
        }

        let (mut before, quotas) = (std::mem::take(&mut self.guards), view.quotas());
        for (id, found) in all.iter() {
            let (mut guard, written) = (before.remove(id).unwrap_or_default(), written(found));
            let (mut doors, mut grant, mut revoke) = (std::mem::take(&mut guard.doors), None, None);
            let concerns =
                |(channel, needs): &(&Channel, &Needs)| needs.by_guard.contains_key(id) || written.contains(channel);
            for (channel, needs) in needs.iter().filter(concerns) {
                let (rules, mut door) = (Rules::new(channel, found), doors.remove(channel).unwrap_or_default());
                door.review(id, &rules, needs, clock);
                let problem = match door.next(&rules, needs, &quotas) {
                    Next::Nothing => None,
                    Next::NoRoom => {
                        let limit = quotas.limit(Quota::SecurityGroupRules);
                        Some(format!("its quota of {limit} rules is full; remove a rule, or raise the quota"))
                    }
                    Next::Grant(permissions) => {
                        grant.get_or_insert(Task::Grant(id.clone(), permissions));
                        guard.backoff.problem()
                    }
                    Next::Revoke(permissions) => {
                        revoke.get_or_insert(Task::Revoke(id.clone(), permissions));
                        guard.backoff.problem()
                    }
                };
                let closed = needs.by_guard.get(id).into_iter().flatten().filter(|(port, _)| !rules.admit(**port));
                let problem = problem.map(|why| format!("{id} does not admit {} to its targets: {why}", channel.0));
                for &index in closed.flat_map(|(_, groups)| groups).collect::<BTreeSet<_>>() {
                    let group = &mut sending[index].0;
                    group.restless = true;
                    group.problems.extend(problem.clone().filter(|problem| !group.problems.contains(problem)));
                }
                guard.doors.insert(channel.clone(), door);
            }
            // A range that replaces another is admitted first, since they may have clients in common.
            tasks.extend(guard.start(grant.or(revoke), clock));
            if guard.under_way || !guard.doors.is_empty() {
                self.guards.insert(id.clone(), guard);
            }
        }
        tasks
    }

    pub fn changed(&mut self, id: &SecurityGroupId, result: Result<(), String>, now: Time) {
        if let Some(guard) = self.guards.get_mut(id) {
            guard.under_way = false;
            guard.backoff.note(result, now);
        }
    }

    fn needs(
        &self,
        groups: &mut [(&mut Group, Senders)],
        resting: &Resting,
        all: &SecurityGroups,
        view: &View,
    ) -> BTreeMap<Channel, Needs> {
        let cluster_tag = super::cluster_tag(view.installation);
        let mut needs: BTreeMap<Channel, Needs> = BTreeMap::new();
        resting.shares().for_each(|share| share.add_to(&mut needs));
        for (group, senders) in groups.iter_mut() {
            let likely = likely_ports(group, view).into_iter().flat_map(|port| senders.openings(group, port));
            let ports = likely.map(|(channel, port)| (channel, Place::Likely, port)).collect();
            let lacks_targets = !group.tracked.is_known() || group.wanted.is_none();
            group.share = Share { ports, lacks_targets, lacks_ranges: false };
            group.share.add_to(&mut needs);
        }
        for (index, (group, senders)) in groups.iter_mut().enumerate() {
            let (mut unplaced, mut places) = (BTreeSet::new(), BTreeSet::new());
            for target in group.targets() {
                let guard = self.interfaces.guard_of(&target.id, all, &cluster_tag);
                unplaced.extend(guard.is_none().then_some(&target.id));
                places.insert((guard, target.port));
            }
            let is_placed =
                unplaced.is_empty() && group.targets().all(|it| self.interfaces.is_fresh(&it.id, &group.clock));
            let mut placed = Vec::new();
            for (guard, port) in places {
                for (channel, port) in senders.openings(group, port) {
                    placed.extend(guard.map(|id| (channel.clone(), Place::Guard(id.clone()), port)));
                    let needs = needs.entry(channel).or_default();
                    match guard {
                        Some(id) => {
                            needs.by_guard.entry(id.clone()).or_default().entry(port).or_default().insert(index)
                        }
                        None => needs.unplaced.insert(port),
                    };
                }
            }
            let expected = group.wanted.iter().flat_map(Wanted::expected).map(|target| &target.id);
            let missing = expected.filter(|id| unplaced.contains(id) && self.interfaces.is_missing(id));
            let missing = some_of(missing).map(|ids| {
                format!("no network interface in the VPC belongs to {ids}, so no security group was opened for it")
            });
            let failure = self.interfaces.problem().filter(|_| !unplaced.is_empty());
            group.problems.extend(failure.or(missing));

            // Only a read shows that the last target on a port that was given up has drained.
            let drains = |target: &&_| !group.tracked.may_hold(target);
            let is_given_up = |(channel, port): (Channel, u16)| !needs[&channel].likely.contains(&port);
            let ports: BTreeSet<u16> = group.tracked.present().filter(drains).map(|target| target.port).collect();
            let draining: Vec<_> = ports.into_iter().flat_map(|port| senders.openings(group, port)).collect();
            let is_own =
                |(channel, port): &(Channel, u16)| group.share.ports.contains(&(channel.clone(), Place::Likely, *port));
            group.restless |= !is_placed || !draining.iter().all(is_own);
            group.polled |= draining.into_iter().any(is_given_up);
            group.share.ports.extend(placed);
        }
        needs
    }
}

/// The sources and transports of the rules that target sync has written there. The ranges in a load balancer's own
/// group are the build stage's.
fn written(found: &SecurityGroup, backend: Option<&SecurityGroupId>, view: &View) -> BTreeSet<Channel> {
    let ours = found.rules.iter().filter(|rule| rule.ours).map(|rule| &rule.permission);
    let written = ours.filter(|permission| match &permission.source {
        Source::Group(group) => Some(group) == backend,
        Source::Range(_) => !tags::is_ours(view.installation, &found.tags),
        Source::PrefixList(_) => false,
    });
    written.map(|permission| (permission.source.clone(), permission.transport)).collect()
}

fn likely_ports(group: &Group, view: &View) -> Vec<u16> {
    let spec = &group.found.spec;
    let stated = match (&group.backend, spec.target_type) {
        (Some(Backend::Service(service, port)), TargetType::Ip) => {
            view.workloads.and_then(|all| pods::service_port(all, service, *port, spec)?.target_port.parse().ok())
        }
        _ => Some(spec.port),
    };
    group.tracked.ports.iter().copied().chain(stated).collect()
}

impl Guard {
    /// One task at a time, and none while it backs off.
    fn start(&mut self, due: Option<Task>, clock: &Clock) -> Option<Task> {
        if due.is_none() {
            self.backoff = Backoff::default();
        }
        let task = due.filter(|_| !self.under_way && self.backoff.allows(clock));
        self.under_way |= task.is_some();
        task
    }
}

impl Door {
    fn review(&mut self, id: &SecurityGroupId, rules: &Rules, needs: &Needs, clock: &Clock) {
        let needed = needs.by_guard.get(id);
        let adopting = needs.complete && !std::mem::replace(&mut self.adopted, true);
        for &port in needs.unplaced.iter().chain(needs.likely.iter().filter(|_| adopting)) {
            self.ports.entry(port).or_default();
        }
        self.ports.retain(|port, idle_since| {
            if needed.is_some_and(|needed| needed.contains_key(port)) || !rules.ours_admit(*port) {
                return false;
            }
            let idle_since = *idle_since.get_or_insert(clock.now);
            !needs.complete
                || needs.unplaced.contains(port)
                || (needs.likely.contains(port) && !clock.reached(idle_since + LINGER))
        });
        self.ports.extend(needed.into_iter().flatten().map(|(&port, _)| (port, None)));
    }

    /// Without room, it gives up the ports that merely linger.
    fn next(&self, rules: &Rules, needs: &Needs, quotas: &Quotas) -> Next {
        match rules.next(&self.ports.keys().copied().collect(), needs.complete, quotas) {
            Next::NoRoom => {
                let busy = self.ports.iter().filter(|(port, idle)| idle.is_none() || needs.unplaced.contains(port));
                rules.next(&busy.map(|(&port, _)| port).collect(), needs.complete, quotas)
            }
            next => next,
        }
    }
}
