//! Which pods an `ip` group holds.

use berth_core::model::{IpFamily, TargetState, TargetType};

use crate::fixtures::name;
use crate::world::{NOTHING, POLL, World, writes};

#[test]
fn an_unready_terminating_or_deleted_pod_goes_at_once() {
    let mut world = World::with_pods([1, 2, 3, 4]);
    world.pod("web", 1).ready = false;
    // With publishNotReadyAddresses, a terminating pod is still called ready.
    world.pod("web", 2).terminating = true;
    world.delete_pod("web", 3);
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080, 10.0.0.2:8080, 10.0.0.3:8080"]);
}

#[test]
fn each_pod_is_registered_on_its_own_slices_port() {
    let mut world = World::with_pods([1]);
    let endpoint = world.pod("web", 2).clone();
    world.delete_pod("web", 2);
    world.slice("web", "b").ports = [("http".into(), 9090), ("admin".into(), 1234)].into();
    world.slice("web", "b").endpoints.push(endpoint);
    assert_eq!(world.settle(), ["register web 10.0.0.2:9090"]);
}

#[test]
fn a_new_port_has_its_verdict_before_the_old_one_goes() {
    let mut world = World::with_pods([1]);
    world.slice("web", "a").ports.insert("http".into(), 9090);
    assert_eq!(writes(world.wait(60)), ["register web 10.0.0.1:9090"]);
    world.set_health("web", TargetState::Healthy);
    assert_eq!(writes(world.wait(POLL)), ["deregister web 10.0.0.1:8080"]);
}

#[test]
fn an_address_that_a_new_pod_has_taken_over_stays() {
    let mut world = World::with_pods([1]);
    let successor = world.pod("web", 1).clone();
    world.pod("web", 1).terminating = true;
    world.slice("web", "0").ports.insert("http".into(), 8080);
    world.slice("web", "0").endpoints.push(successor);
    assert_eq!(world.settle(), NOTHING);
}

fn on_an_unknown_node() -> World {
    let mut world = World::with_pods([1, 2]);
    world.node("i-1").ready = None;
    for pod in [1, 2, 3] {
        world.pod("web", pod).node = Some("i-1".into());
        world.pod("web", pod).ready = false;
    }
    assert_eq!(writes(world.wait(900)), NOTHING);
    world
}

#[test]
fn pods_on_an_unknown_node_stay_until_they_are_known_to_be_deleted() {
    let mut world = on_an_unknown_node();
    world.restart();
    assert_eq!(writes(world.settle()), NOTHING);
    world.pod("web", 1).terminating = true;
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080"]);
    world.workloads.nodes.clear();
    assert_eq!(world.settle(), ["deregister web 10.0.0.2:8080"]);
}

#[test]
fn pods_get_a_moment_to_turn_ready_after_their_node() {
    let mut world = on_an_unknown_node();
    world.node("i-1").ready = Some(true);
    assert_eq!(writes(world.wait(10)), NOTHING);
    world.pod("web", 1).ready = true;
    assert_eq!(writes(world.wait(10)), ["deregister web 10.0.0.2:8080"]);
}

#[test]
fn pods_go_when_their_node_is_known_not_to_be_ready() {
    let mut world = on_an_unknown_node();
    world.node("i-1").ready = Some(false);
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080, 10.0.0.2:8080"]);
}

#[test]
fn a_renamed_or_renumbered_service_port_keeps_the_live_targets() {
    let mut world = World::with_pods([1, 2]);
    world.service("web").ports[0].name = "main".into();
    assert_eq!(world.settle(), NOTHING);
    world.service("web").ports[0].port = 81;
    world.delete_pod("web", 1);
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080"]);
}

#[test]
fn a_deleted_service_loses_its_targets_with_its_slices() {
    let mut world = World::with_pods([1]);
    world.workloads.services.remove(&name("web"));
    world.workloads.slices.remove(&name("web"));
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080"]);
}

#[test]
fn a_group_holds_only_addresses_of_its_own_family() {
    let mut world = World::new();
    world.backend("web", 8080, [1, 2]);
    world.pod("web", 2).address = "2001:db8::2".parse().unwrap();
    world.group("six", "shop/web:80", TargetType::Ip, 8080).spec.ip_family = IpFamily::V6;
    assert_eq!(writes(world.settle()), ["register six 2001:db8::2:8080", "register web 10.0.0.1:8080"]);
}
