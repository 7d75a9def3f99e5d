//! Which ports each node's and pod's security group must open to the backend security group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::clock::{Backoff, Clock};
use super::group::{Group, some_of};
use super::interfaces::Interfaces;
use super::rules::{Next, Rules};
use super::wanted::Wanted;
use super::{Task, View, pods};
use crate::model::{Backend, Quota, Quotas, SecurityGroup, SecurityGroupId, TargetType, Time, tags};

/// How long a port stays open where no target is, while a target group still uses it. Pods come back.
const LINGER: Duration = Duration::from_secs(3600);

type SecurityGroups = BTreeMap<SecurityGroupId, SecurityGroup>;

#[derive(Default)]
pub struct Grants {
    pub interfaces: Interfaces,
    guards: BTreeMap<SecurityGroupId, Guard>,
}

/// A security group that admits the backend group, or has to.
#[derive(Default)]
struct Guard {
    /// Each port that is to be open, and since when no target has needed it.
    ports: BTreeMap<u16, Option<Time>>,
    /// `ports` takes account of the rules that were there before we started.
    adopted: bool,
    under_way: bool,
    backoff: Backoff,
}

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

impl Grants {
    pub fn decide(&mut self, groups: &mut [Group], view: &View, clock: &Clock) -> Vec<Task> {
        let Ok(all) = view.inventory.security_groups.get() else { return Vec::new() };
        let Some(backend) = view.inventory.backend_group(view.installation) else {
            *self = Self::default();
            return Vec::new();
        };
        // A load balancer gets the backend group along with the security group that we manage for it.
        let managed: BTreeSet<_> =
            all.values().filter_map(|group| tags::owner(view.installation, &group.tags)).collect();
        let sends = |group: &&mut Group| {
            managed.contains(group.owner)
                || group.load_balancer.is_some_and(|found| found.security_groups.contains(backend))
        };
        let mut groups: Vec<_> = groups.iter_mut().filter(sends).collect();
        let ids = groups.iter().flat_map(|group| group.targets()).map(|target| &target.id).collect();
        let mut tasks = Vec::from_iter(self.interfaces.keep(ids, clock));
        let needs = self.needs(&mut groups, all, view);
        let quotas = view.quotas();

        let mut before = std::mem::take(&mut self.guards);
        for (id, found) in all.iter() {
            let (rules, needed) = (Rules::new(backend, found), needs.by_guard.get(id));
            let guard = before.remove(id);
            if needed.is_none() && !rules.has_ours() && !guard.as_ref().is_some_and(|guard| guard.under_way) {
                continue;
            }
            let mut guard = guard.unwrap_or_default();
            guard.review(id, &rules, &needs, clock);
            let (task, problem) = guard.next(id, &rules, &needs, &quotas, clock);
            tasks.extend(task);
            if let Some(problem) = problem {
                let closed = needed.into_iter().flatten().filter(|(port, _)| !rules.admit(**port));
                for &index in closed.flat_map(|(_, groups)| groups).collect::<BTreeSet<_>>() {
                    groups[index].problems.push(format!("{id} does not admit {backend} to its targets: {problem}"));
                }
            }
            self.guards.insert(id.clone(), guard);
        }
        tasks
    }

    pub fn changed(&mut self, id: &SecurityGroupId, result: Result<(), String>, now: Time) {
        if let Some(guard) = self.guards.get_mut(id) {
            guard.under_way = false;
            guard.backoff.note(result, now);
        }
    }

    fn needs(&self, groups: &mut [&mut Group], all: &SecurityGroups, view: &View) -> Needs {
        let cluster_tag = format!("kubernetes.io/cluster/{}", view.installation.cluster_id);
        let mut needs = Needs {
            likely: groups.iter().flat_map(|group| likely_ports(group, view)).collect(),
            complete: view.lists_every_group()
                && groups.iter().all(|group| group.tracked.is_known() && group.wanted.is_some()),
            ..Needs::default()
        };
        for (index, group) in groups.iter_mut().enumerate() {
            let mut unplaced = BTreeSet::new();
            for target in group.targets() {
                let ports = group.ports_for(target.port);
                let Some(guard) = self.interfaces.guard_of(&target.id, all, &cluster_tag) else {
                    needs.unplaced.extend(ports);
                    unplaced.insert(&target.id);
                    continue;
                };
                let needed = needs.by_guard.entry(guard.clone()).or_default();
                for port in ports {
                    needed.entry(port).or_default().insert(index);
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
            let awaited = group.tracked.present().filter(drains).any(|target| !needs.likely.contains(&target.port));
            group.polled |= awaited;
        }
        needs
    }
}

fn likely_ports(group: &Group, view: &View) -> Vec<u16> {
    let stated = match (&group.backend, group.found.spec.target_type) {
        (Some(Backend::Service(service, port)), TargetType::Ip) => {
            view.workloads.and_then(|workloads| pods::service_port(workloads, service, *port)?.target_port.parse().ok())
        }
        _ => Some(group.found.spec.port),
    };
    group.tracked.ports.iter().copied().chain(stated).flat_map(|port| group.ports_for(port)).collect()
}

impl Guard {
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

    /// The task to start, and what stands in the way.
    fn next(
        &mut self,
        id: &SecurityGroupId,
        rules: &Rules,
        needs: &Needs,
        quotas: &Quotas,
        clock: &Clock,
    ) -> (Option<Task>, Option<String>) {
        let mut next = rules.next(&self.ports.keys().copied().collect(), needs.complete, quotas);
        if matches!(next, Next::NoRoom) {
            let busy = self.ports.iter().filter(|(port, idle)| idle.is_none() || needs.unplaced.contains(port));
            next = rules.next(&busy.map(|(&port, _)| port).collect(), needs.complete, quotas);
        }
        let task = match next {
            Next::Grant(permissions) => Task::Grant(id.clone(), permissions),
            Next::Revoke(permissions) => Task::Revoke(id.clone(), permissions),
            Next::Nothing => {
                self.backoff = Backoff::default();
                return (None, None);
            }
            Next::NoRoom => {
                let limit = quotas.limit(Quota::SecurityGroupRules);
                return (None, Some(format!("its quota of {limit} rules is full; remove a rule, or raise the quota")));
            }
        };
        let starts = !self.under_way && self.backoff.allows(clock);
        self.under_way |= starts;
        (starts.then_some(task), self.backoff.problem())
    }
}
