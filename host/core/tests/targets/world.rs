//! Carries out target sync's tasks on plain data, and moves the time on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use berth_core::model::*;
use berth_core::targets::{Outcome, Pass, Syncer, Task, View, Wishes};
use berth_core::text::list;

pub const POLL: u64 = 5;

pub struct World {
    pub now: Time,
    pub installation: Installation,
    pub options: Options,
    pub inventory: Inventory,
    pub workloads: Workloads,
    pub synced: bool,
    pub wishes: Wishes,
    /// What AWS holds, by the group's name, which is also its ARN here.
    pub targets: BTreeMap<String, BTreeMap<Target, TargetState>>,
    /// The security groups of each target that is not in `sg-nodes` alone. Empty where it has no interface.
    pub interfaces: BTreeMap<String, Vec<&'static str>>,
    pub invalid: BTreeSet<String>,
    /// A call fails if its line starts with one of these.
    pub failing: Vec<&'static str>,
    /// A call that fails takes effect all the same.
    pub loses_replies: bool,
    pub last: Pass,
    syncer: Syncer,
}

impl World {
    pub fn new() -> Self {
        Self {
            now: Time::from_seconds(1_000_000),
            installation: Installation {
                cluster_uid: "uid".into(),
                controller_id: "berth".into(),
                cluster_id: "prod".into(),
                region: "eu-west-1".into(),
            },
            options: Options::default(),
            inventory: Inventory {
                region: Known::Known(Arc::default()),
                security_groups: Known::Known(Arc::default()),
                auto_scaling_groups: Known::Known(Arc::default()),
                ..Inventory::default()
            },
            workloads: Workloads::default(),
            synced: true,
            wishes: Wishes { worker_groups: Some(BTreeSet::new()), ..Wishes::default() },
            targets: BTreeMap::new(),
            interfaces: BTreeMap::new(),
            invalid: BTreeSet::new(),
            failing: Vec::new(),
            loses_replies: false,
            last: Pass::default(),
            syncer: Syncer::default(),
        }
    }

    pub fn restart(&mut self) {
        self.syncer = Syncer::default();
    }

    /// One pass, whose tasks stay under way until they are handed to [`Self::carry_out`].
    pub fn pass(&mut self) -> Vec<Task> {
        self.last = self.look(Syncer::pass);
        std::mem::take(&mut self.last.tasks)
    }

    pub fn stand_by(&mut self) {
        self.look(Syncer::stand_by);
    }

    fn look<T>(&mut self, step: fn(&mut Syncer, &View) -> T) -> T {
        let workloads = Arc::new(self.workloads.clone());
        let view = View {
            now: self.now,
            installation: &self.installation,
            options: &self.options,
            poll_interval: Duration::from_secs(POLL),
            sweep_interval: Duration::from_secs(240),
            inventory: &self.inventory,
            workloads: self.synced.then_some(&workloads),
            wishes: &self.wishes,
        };
        step(&mut self.syncer, &view)
    }

    /// Passes until there is nothing to do, and returns a line for each call.
    pub fn settle(&mut self) -> Vec<String> {
        let mut calls = Vec::new();
        loop {
            let tasks = self.pass();
            if tasks.is_empty() {
                return calls;
            }
            calls.extend(tasks.into_iter().map(|task| self.carry_out(task)));
            assert!(calls.len() < 500, "it does not settle: {:#?}", &calls[490..]);
        }
    }

    /// Passes only when the syncer has asked to be woken, as the loop does.
    pub fn wait(&mut self, seconds: u64) -> Vec<String> {
        let end = self.now + Duration::from_secs(seconds);
        let mut calls = self.settle();
        while let Some(wake_at) = self.last.wake_at.filter(|&wake_at| wake_at <= end) {
            assert!(wake_at > self.now);
            self.now = wake_at;
            calls.extend(self.settle());
        }
        self.now = end;
        calls
    }

    pub fn carry_out(&mut self, task: Task) -> String {
        let line = describe(&task);
        let fails = self.failing.iter().any(|start| line.starts_with(start));
        if !fails || self.loses_replies {
            self.apply(&task);
        }
        let result = if fails { Err(format!("{line} failed")) } else { Ok(()) };
        let outcome = match task {
            Task::Read(arn) => {
                let listed = self.targets.get(arn.as_str()).cloned().unwrap_or_default();
                Outcome::Read(arn, result.map(|()| listed))
            }
            Task::Register(arn, targets) => {
                let invalid = targets.into_iter().filter(|target| self.invalid.contains(&target.id.to_string()));
                Outcome::Registered(
                    arn,
                    result.map(|()| invalid.map(|target| (target, "InvalidTarget".into())).collect()),
                )
            }
            Task::Deregister(arn, _) => Outcome::Deregistered(arn, result),
            Task::Locate(ids) => {
                let groups = |id: &TargetId| self.interfaces.get(&id.to_string()).cloned().unwrap_or(vec!["sg-nodes"]);
                let found = ids.iter().map(|id| (id.clone(), groups(id).into_iter().map(Into::into).collect()));
                Outcome::Located(result.map(|()| found.collect()))
            }
            Task::Grant(group, _) | Task::Revoke(group, _) => Outcome::RulesChanged(group, result),
            Task::OpenGate { uid, .. } => Outcome::GateOpened { uid, result },
        };
        self.syncer.finish(outcome, self.now);
        line
    }

    fn apply(&mut self, task: &Task) {
        match task {
            Task::Read(_) | Task::Locate(_) => {}
            Task::Register(arn, targets) => {
                let valid = targets.iter().filter(|target| !self.invalid.contains(&target.id.to_string()));
                let held = self.targets.entry(arn.to_string()).or_default();
                held.extend(valid.map(|target| (target.clone(), TargetState::Initial)));
            }
            Task::Deregister(arn, targets) => {
                let held = self.targets.entry(arn.to_string()).or_default();
                held.extend(targets.iter().map(|target| (target.clone(), TargetState::Draining)));
            }
            Task::Grant(group, permissions) => {
                let rules = &mut self.security_group(group.as_str()).rules;
                for permission in permissions.iter().cloned() {
                    assert!(rules.iter().all(|rule| rule.permission != permission), "{permission} is there already");
                    rules.push(SecurityGroupRule { permission, ours: true, confirmed: false });
                }
            }
            Task::Revoke(group, permissions) => {
                self.security_group(group.as_str()).rules.retain(|rule| !permissions.contains(&rule.permission));
            }
            Task::OpenGate { pod, .. } => Arc::make_mut(self.workloads.gated_pods.get_mut(pod).unwrap()).open = true,
        }
    }

    pub fn registered(&self, group: &str) -> Vec<String> {
        let held = self.targets.get(group).into_iter().flatten().filter(|(_, state)| **state != TargetState::Draining);
        held.map(|(target, _)| show(target)).collect()
    }

    pub fn set_health(&mut self, group: &str, state: TargetState) {
        let held = self.targets.get_mut(group).unwrap().values_mut().filter(|old| **old != TargetState::Draining);
        held.for_each(|old| *old = state);
    }

    pub fn finish_draining(&mut self) {
        self.targets.values_mut().for_each(|held| held.retain(|_, state| *state != TargetState::Draining));
    }

    pub fn health(&self, group: &str) -> Option<(usize, usize, usize)> {
        self.last.report.health.get(group).map(|health| (health.healthy, health.pending, health.unhealthy))
    }

    pub fn problem(&self, group: &str) -> &str {
        self.last.report.problems.get(group).map_or("", String::as_str)
    }
}

pub const NOTHING: [&str; 0] = [];

pub fn writes(mut calls: Vec<String>) -> Vec<String> {
    calls.retain(|call| !call.starts_with("read") && !call.starts_with("locate"));
    calls
}

fn show(target: &Target) -> String {
    format!("{}:{}", target.id, target.port)
}

fn describe(task: &Task) -> String {
    let ports = |permissions: &[Permission]| {
        list(permissions.iter().map(|permission| match (permission.from_port, permission.to_port) {
            (from, to) if from == to => from.to_string(),
            (from, to) => format!("{from}-{to}"),
        }))
    };
    match task {
        Task::Read(arn) => format!("read {arn}"),
        Task::Register(arn, targets) => format!("register {arn} {}", list(targets.iter().map(show))),
        Task::Deregister(arn, targets) => format!("deregister {arn} {}", list(targets.iter().map(show))),
        Task::Locate(ids) => format!("locate {}", list(ids)),
        Task::Grant(group, permissions) => format!("grant {group} {}", ports(permissions)),
        Task::Revoke(group, permissions) => format!("revoke {group} {}", ports(permissions)),
        Task::OpenGate { pod, .. } => format!("open {}", pod.name),
    }
}
