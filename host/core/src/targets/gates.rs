//! When a pod's readiness gate opens.

use std::collections::BTreeMap;
use std::time::Duration;

use super::clock::{Backoff, Clock};
use super::group::Group;
use super::{Task, View, health, pods};
use crate::model::{Backend, GatedPod, ObjectName, Target, TargetState, TargetType, Time, Workloads};

/// Two installations that both reach a Service through its NodePort would each leave its pods to the other for ever.
const PATIENCE: Duration = Duration::from_secs(300);

/// The gates that are closed, by their pod's UID.
#[derive(Default)]
pub struct Gates(BTreeMap<String, Gate>);

#[derive(Default)]
struct Gate {
    /// The write is under way, or done and not yet in the cache.
    sent: bool,
    backoff: Backoff,
    left_to_others_since: Option<Time>,
}

/// What one target group has to say about a pod. The greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Indifferent,
    Healthy,
    Waiting,
}

impl Gates {
    pub fn decide(&mut self, groups: &mut [Group], view: &View, clock: &Clock) -> Vec<Task> {
        let Some(workloads) = view.workloads else { return Vec::new() };
        let complete = view.lists_every_group();
        let mut before = std::mem::take(&mut self.0);
        let mut tasks = Vec::new();
        for (name, pod) in workloads.gated_pods.iter().filter(|(_, pod)| !pod.open && !pod.deleting) {
            let mut gate = before.remove(&pod.uid).unwrap_or_default();
            let verdicts = groups.iter_mut().map(|group| verdict(group, name, pod, workloads));
            let opens = match verdicts.max().unwrap_or(Verdict::Indifferent) {
                Verdict::Waiting => false,
                // Asking for more would let one unreadable load balancer stop the rollouts behind all others.
                Verdict::Healthy => view.inventory.region.get().is_ok() && !view.inventory.awaits_holdings(),
                Verdict::Indifferent => complete && !gate.is_left_to_others(name, pod, groups, workloads, clock),
            };
            if opens && !gate.sent && gate.backoff.allows(clock) {
                gate.sent = true;
                tasks.push(Task::OpenGate { pod: name.clone(), uid: pod.uid.clone() });
            }
            self.0.insert(pod.uid.clone(), gate);
        }
        tasks
    }

    pub fn opened(&mut self, uid: &str, result: Result<(), String>, now: Time) {
        if let Some(gate) = self.0.get_mut(uid) {
            gate.sent = gate.backoff.note(result, now).is_some();
        }
    }
}

impl Gate {
    fn is_left_to_others(
        &mut self,
        name: &ObjectName,
        pod: &GatedPod,
        groups: &[Group],
        workloads: &Workloads,
        clock: &Clock,
    ) -> bool {
        let is_ours_too = |service: &ObjectName| {
            groups.iter().any(|group| matches!(&group.backend, Some(Backend::Service(own, _)) if own == service))
        };
        workloads.foreign_backends.iter().filter(|service| selects(workloads, service, name, pod)).any(|service| {
            !is_ours_too(service)
                || !pod.containers_ready
                || !clock.reached(*self.left_to_others_since.get_or_insert(clock.now) + PATIENCE)
        })
    }
}

/// Has the group polled where the pod waits for its health.
fn verdict(group: &mut Group, name: &ObjectName, pod: &GatedPod, workloads: &Workloads) -> Verdict {
    let (Some(Backend::Service(service, port)), Some(wanted)) = (&group.backend, &group.wanted) else {
        return Verdict::Indifferent;
    };
    if !group.in_use || group.found.spec.target_type != TargetType::Ip || service.namespace != name.namespace {
        return Verdict::Indifferent;
    }
    match wanted.gated.get(name.name.as_str()) {
        Some(None) => Verdict::Indifferent,
        // Who is left out depends on who is registered.
        Some(Some(_)) if !group.tracked.is_known() => Verdict::Waiting,
        Some(Some(target)) if wanted.left_out.contains(target) => Verdict::Indifferent,
        Some(Some(target)) if !group.serving && has_failed(group, target) => Verdict::Indifferent,
        Some(Some(target)) if !wanted.targets.contains_key(target) => Verdict::Waiting,
        Some(Some(target)) if group.tracked.state(target) == Some(TargetState::Healthy) => Verdict::Healthy,
        Some(Some(target)) => {
            group.polled |= group.tracked.holds(target);
            Verdict::Waiting
        }
        // A pod is in no slice until it has an address.
        None if pods::service_port(workloads, service, *port, &group.found.spec).is_some()
            && selects(workloads, service, name, pod) =>
        {
            Verdict::Waiting
        }
        None => Verdict::Indifferent,
    }
}

/// A staged group may take over at any moment, so a pod waits for its verdict there. But a change that never turns
/// healthy must not stop the rollouts of a Service that works.
fn has_failed(group: &Group, target: &Target) -> bool {
    group.tracked.is_invalid(target)
        || group.tracked.state(target) == Some(TargetState::Unhealthy)
        || health::passed_over(group).any(|other| other == target)
}

fn selects(workloads: &Workloads, service: &ObjectName, name: &ObjectName, pod: &GatedPod) -> bool {
    service.namespace == name.namespace
        && workloads.services.get(service).is_some_and(|service| {
            !service.selector.is_empty()
                && service.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value))
        })
}
