//! Which pods an `ip` target group should hold.

use std::collections::BTreeMap;
use std::time::Duration;

use super::clock::Clock;
use super::nodes;
use super::tracked::Tracked;
use super::wanted::Wanted;
use crate::model::{
    Endpoint, GatedPod, IpFamily, Node, ObjectName, ServicePort, Target, TargetGroupSpec, TargetId, Time, Workloads,
};

/// A kubelet that is back in touch reports its node first, and its pods within ten seconds.
const RECOVERY: Duration = Duration::from_secs(15);

/// The nodes whose pods may be marked unready only because the control plane lost touch with them.
#[derive(Default)]
pub struct SilentNodes {
    /// When each was first seen Ready again.
    back_since: BTreeMap<String, Option<Time>>,
}

impl SilentNodes {
    pub fn update(&mut self, workloads: &Workloads, clock: &Clock) {
        self.back_since.retain(|name, since| {
            let ready = workloads.nodes.get(name).is_some_and(|node| node.ready == Some(true));
            ready && !clock.reached(*since.get_or_insert(clock.now) + RECOVERY)
        });
        let unknown = workloads.nodes.iter().filter(|(_, node)| node.ready.is_none());
        self.back_since.extend(unknown.map(|(name, _)| (name.clone(), None)));
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.back_since.keys()
    }

    fn hosts(&self, endpoint: &Endpoint) -> bool {
        endpoint.node.as_ref().is_some_and(|node| self.back_since.contains_key(node))
    }
}

pub fn service_port<'a>(
    workloads: &'a Workloads,
    service: &ObjectName,
    port: u16,
    spec: &TargetGroupSpec,
) -> Option<&'a ServicePort> {
    workloads.services.get(service)?.ports_for(spec.protocol).iter().find(|candidate| candidate.port == port)
}

pub fn wanted(
    service: &ObjectName,
    port: u16,
    spec: &TargetGroupSpec,
    tracked: &Tracked,
    workloads: &Workloads,
    silent: &SilentNodes,
) -> Wanted {
    let port_name = service_port(workloads, service, port, spec).map(|port| &port.name);
    let mut wanted = Wanted::default();
    for slice in workloads.slices.get(service).into_iter().flat_map(|slices| slices.values()) {
        let pod_port = port_name.and_then(|name| slice.ports.get(name));
        for endpoint in slice.endpoints.iter().filter(|one| one.address.is_ipv6() == (spec.ip_family == IpFamily::V6)) {
            let id = TargetId::Address(endpoint.address);
            let target = pod_port.map(|&port| Target { id: id.clone(), port });
            let node = endpoint.node.as_ref().and_then(|name| workloads.nodes.get(name)).map(AsRef::as_ref);
            let pod = endpoint.pod.as_ref().map(|pod| ObjectName::new(&service.namespace, pod));
            let gated = pod.and_then(|pod| workloads.gated_pods.get_key_value(&pod));
            if endpoint.terminating || gated.is_some_and(|(_, pod)| pod.deleting) {
                continue;
            }
            if let Some((name, _)) = gated {
                let known = wanted.gated.entry(name.name.to_string()).or_default();
                *known = target.clone().or(known.take());
            }
            let serves = endpoint.ready || gated.is_some_and(|(_, pod)| is_only_gated(pod, node));
            if !serves && !silent.hosts(endpoint) {
                continue;
            }
            let targets = match target {
                Some(target) if serves || tracked.may_hold(&target) => vec![target],
                Some(_) => continue,
                // The port was renamed and the slice lags, or it was renumbered and the planner is replacing this
                // group. Either way requests still come here.
                None => tracked.held_at(&id).cloned().collect(),
            };
            let zone = endpoint.zone.clone().or_else(|| node.and_then(nodes::zone));
            wanted.targets.extend(targets.into_iter().map(|target| (target, zone.clone())));
        }
    }
    wanted
}

/// An open gate counts too, since the slice shows the pod as ready only some time after it has opened.
/// ContainersReady is stale on a node that is not Ready.
fn is_only_gated(pod: &GatedPod, node: Option<&Node>) -> bool {
    pod.containers_ready && node.is_none_or(|node| node.ready == Some(true))
}
