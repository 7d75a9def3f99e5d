//! Which nodes an `instance` group holds.

use berth_core::model::{Node, TargetType, tags};

use crate::fixtures::pairs;
use crate::world::{NOTHING, World, writes};

fn with_two_nodes() -> World {
    let mut world = World::new();
    world.group("web", "shop/web:80", TargetType::Instance, 30080);
    world.node("i-1");
    world.node("i-2");
    assert_eq!(writes(world.settle()), ["register web i-1:30080, i-2:30080"]);
    world
}

#[test]
fn nodes_that_all_turn_unknown_stay_as_they_are() {
    let mut world = with_two_nodes();
    for node in ["i-1", "i-2", "i-3"] {
        world.node(node).ready = None;
    }
    assert_eq!(writes(world.wait(900)), NOTHING);
    world.restart();
    assert_eq!(writes(world.settle()), NOTHING);
    world.workloads.nodes.remove("i-1");
    assert_eq!(world.settle(), ["deregister web i-1:30080"]);
}

#[test]
fn a_node_that_is_leaving_excluded_or_not_ready_is_deregistered() {
    let changes: [fn(&mut Node); 8] = [
        |node| node.ready = Some(false),
        |node| node.taints.push("ToBeDeletedByClusterAutoscaler".into()),
        |node| node.taints.push("karpenter.sh/disrupted".into()),
        |node| node.taints.push("karpenter.sh/disruption".into()),
        |node| node.labels = pairs("node.kubernetes.io/exclude-from-external-load-balancers", ""),
        |node| node.labels = pairs("alpha.service-controller.kubernetes.io/exclude-balancer", "true"),
        |node| node.labels = pairs("eks.amazonaws.com/compute-type", "fargate"),
        |node| (node.ready, node.taints) = (None, vec!["karpenter.sh/disrupted".into()]),
    ];
    for change in changes {
        let mut world = with_two_nodes();
        change(world.node("i-1"));
        assert_eq!(world.settle(), ["deregister web i-1:30080"], "{:?}", world.node("i-1"));
    }
}

#[test]
fn a_cordoned_node_stays() {
    let mut world = with_two_nodes();
    world.node("i-1").taints.push("node.kubernetes.io/unschedulable".into());
    assert_eq!(world.settle(), NOTHING);
}

#[test]
fn a_bad_provider_id_hurts_no_other_node() {
    let mut world = with_two_nodes();
    world.node("edge").instance = None;
    world.node("i-3");
    assert_eq!(world.settle(), ["register web i-3:30080"]);
    assert_eq!(world.problem("web"), "");
    world.workloads.nodes.retain(|name, _| name == "edge");
    world.settle();
    assert!(world.problem("web").contains("spec.providerID names no EC2 instance on edge"));
}

#[test]
fn an_old_group_keeps_its_own_port_when_the_node_port_changes() {
    let mut world = with_two_nodes();
    world.backend("web", 8080, []);
    world.service("web").ports[0].node_port = Some(30090);
    world.group("new", "shop/web:80", TargetType::Instance, 30090);
    assert_eq!(writes(world.settle()), ["register new i-1:30090, i-2:30090"]);
}

#[test]
fn only_nodes_with_all_the_labels_are_targets() {
    let mut world = World::new();
    let group = world.group("web", "shop/web:80", TargetType::Instance, 30080);
    group.tags.insert(tags::NODE_LABELS.into(), "example.com/pool=edge spot=".into());
    world.node("i-1").labels = pairs("example.com/pool", "edge");
    world.node("i-2").labels = pairs("spot", "");
    assert_eq!(writes(world.settle()), NOTHING);
    assert!(world.problem("web").contains("no Node has the labels"));
    world.node("i-1").labels.extend(pairs("spot", ""));
    assert_eq!(writes(world.settle()), ["register web i-1:30080"]);
    world.node("i-1").labels.extend(pairs("spot", "yes"));
    assert_eq!(writes(world.settle()), ["deregister web i-1:30080"]);
}
