//! Which instances an `instance` target group should hold.

use std::collections::{BTreeMap, BTreeSet};

use super::View;
use super::group::{Group, some_of};
use super::wanted::Wanted;
use crate::model::{InstanceId, Node, Target, TargetId, Workloads, tags};

const LEAVING_TAINTS: [&str; 3] =
    ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"];
const EXCLUSION_LABELS: [&str; 2] = [
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "alpha.service-controller.kubernetes.io/exclude-balancer",
];
const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const COMPUTE_TYPE_LABEL: &str = "eks.amazonaws.com/compute-type";
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// The Service is not looked at: a group whose NodePort has changed serves until the planner has replaced it.
pub fn for_node_port(group: &Group, workloads: &Workloads) -> Wanted {
    let nodes = || workloads.nodes.values().filter(|node| tags::selects_node(&group.found.tags, &node.labels));
    let targets: BTreeMap<_, _> = nodes().filter_map(|node| candidate(group, node)).collect();
    if let Some(labels) = group.found.tags.get(tags::NODE_LABELS).filter(|_| nodes().next().is_none()) {
        let problem = Some(format!("no Node has the labels {labels}, which target-node-labels asks for"));
        return Wanted { problem, ..Wanted::default() };
    }
    // Beside usable nodes, those outside EC2 are how the cluster was meant to be.
    let unusable = workloads.nodes.iter().filter(|(_, node)| targets.is_empty() && node.instance.is_none());
    let problem = some_of(unusable.map(|(name, _)| name)).map(|names| {
        format!(
            "no Node can be registered: spec.providerID names no EC2 instance on {names}; set it, or use ip targets"
        )
    });
    Wanted { targets, problem, ..Wanted::default() }
}

/// For `nodes` mode. Absent while the Nodes or the Auto Scaling groups are unknown.
pub fn for_proxy(group: &Group, view: &View) -> Option<Wanted> {
    let scaling = view.inventory.auto_scaling_groups.get().ok()?;
    let (workers, nodes) = (view.wishes.worker_groups.as_ref()?, &view.workloads?.nodes);
    let zones: BTreeMap<_, _> = nodes.values().filter_map(|node| Some((node.instance.as_ref()?, zone(node)))).collect();
    let mut wanted = Wanted::default();
    let mut scaled = BTreeSet::new();
    for (name, scaling_group) in &scaling.groups {
        let attached = scaling_group.target_groups.contains(&group.found.arn);
        let managed = attached || (workers.contains(name) && scaling_group.can_attach(0));
        for (instance, &in_service) in &scaling_group.instances {
            let target = target(group, instance);
            scaled.insert(target.id.clone());
            if managed && in_service {
                wanted.managed.insert(target);
            } else if attached && group.tracked.may_hold(&target) {
                wanted.spared.insert(target);
            } else if in_service && workers.contains(name) {
                wanted.targets.insert(target, zones.get(instance).cloned().flatten());
            }
        }
    }
    let worker_nodes = nodes.values().filter(|node| !has_label(node, &CONTROL_PLANE_LABELS));
    let candidates = worker_nodes.filter_map(|node| candidate(group, node));
    wanted.targets.extend(candidates.filter(|(target, _)| !scaled.contains(&target.id)));
    wanted.problem = (wanted.targets.is_empty() && wanted.managed.is_empty()).then(|| {
        "there is no worker to send requests to: no instance is in service in an Auto Scaling group of this cluster, \
         and no Node is ready outside one; tag the workers' groups for the cluster, or set --auto-scaling-group"
            .to_owned()
    });

    // An Auto Scaling group may have launched and registered an instance since we read the groups, and it would
    // never register that instance again.
    for (target, since) in group.tracked.held_since() {
        if since >= scaling.read_at && !scaled.contains(&target.id) && !wanted.keeps(target) {
            wanted.spared.insert(target.clone());
        }
    }
    Some(wanted)
}

fn candidate(group: &Group, node: &Node) -> Option<(Target, Option<String>)> {
    let target = target(group, node.instance.as_ref()?);
    // Unknown says that the control plane has lost touch. The load balancer's own health check knows better.
    let ready = node.ready.unwrap_or_else(|| group.tracked.may_hold(&target));
    (ready && !is_excluded(node)).then(|| (target, zone(node)))
}

fn is_excluded(node: &Node) -> bool {
    node.taints.iter().any(|taint| LEAVING_TAINTS.contains(&taint.as_str()))
        || has_label(node, &EXCLUSION_LABELS)
        || node.labels.get(COMPUTE_TYPE_LABEL).is_some_and(|kind| kind == "fargate")
}

fn has_label(node: &Node, keys: &[&str]) -> bool {
    keys.iter().any(|key| node.labels.contains_key(*key))
}

fn target(group: &Group, instance: &InstanceId) -> Target {
    Target { id: TargetId::Instance(instance.clone()), port: group.found.spec.port }
}

pub fn zone(node: &Node) -> Option<String> {
    node.labels.get(ZONE_LABEL).cloned()
}
