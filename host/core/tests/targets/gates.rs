//! When a readiness gate opens.

use berth_core::model::{Action, Criterion, Matcher, Quota, Rule, TargetState, TargetType};

use crate::fixtures::name;
use crate::world::{NOTHING, POLL, World, writes};

fn with_a_gated_pod() -> World {
    let mut world = World::with_pods([]);
    world.gated("web", 1);
    world.pod("web", 1).ready = false;
    world
}

#[test]
fn a_gated_pod_is_registered_when_its_containers_are_ready_and_let_through_when_healthy() {
    let mut world = World::with_pods([]);
    world.gated("web", 1).containers_ready = false;
    assert_eq!(world.wait(30), NOTHING);
    world.pod("web", 1).ready = false;
    assert_eq!(world.wait(30), NOTHING);
    world.gated("web", 1).containers_ready = true;
    assert_eq!(writes(world.wait(30)), ["register web 10.0.0.1:8080"]);
    world.set_health("web", TargetState::Unhealthy);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.set_health("web", TargetState::Healthy);
    assert_eq!(world.wait(POLL), ["read web", "open p1"]);
    // The slice does not show it as ready yet. It stays registered, and polling has stopped.
    assert_eq!(world.wait(60), NOTHING);
}

#[test]
fn it_waits_for_every_group_that_is_in_use_and_for_no_other() {
    let mut world = with_a_gated_pod();
    world.group("second", "shop/web:80", TargetType::Ip, 80);
    world.group("unused", "shop/web:80", TargetType::Ip, 80);
    world.stop_using("unused");
    world.settle();
    world.set_health("web", TargetState::Healthy);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.set_health("second", TargetState::Healthy);
    assert_eq!(writes(world.wait(POLL)), ["open p1"]);
}

#[test]
fn in_a_staged_group_it_waits_for_a_verdict_and_not_for_a_good_one() {
    let mut world = with_a_gated_pod();
    world.group("next", "shop/web:80", TargetType::Ip, 80);
    let staged = Action::weighted([("web".into(), 1), ("next".into(), 0)]);
    world.load_balancer().listeners.values_mut().for_each(|listener| listener.spec.default_action = staged.clone());
    world.settle();
    world.set_health("web", TargetState::Healthy);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.set_health("next", TargetState::Unhealthy);
    assert_eq!(writes(world.wait(POLL)), ["open p1"]);
}

#[test]
fn a_group_that_only_a_probe_names_is_staged() {
    let mut world = with_a_gated_pod();
    world.group("next", "shop/web:80", TargetType::Ip, 80);
    world.stop_using("next");
    let matcher = Some(Matcher {
        hosts: ["probe.berth.invalid".to_owned()].into(),
        paths: ["probe".to_owned()].into(),
        conditions: [Criterion::Sources(["192.0.2.0/32".to_owned()].into())].into(),
    });
    let action = Action::forward(&"next".into());
    let probe = Rule { arn: "probe".into(), ours: true, tags: [].into(), matcher, action };
    world.load_balancer().listeners.values_mut().next().unwrap().rules.insert(1, probe);
    world.settle();
    world.set_health("web", TargetState::Healthy);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.set_health("next", TargetState::Unhealthy);
    assert_eq!(writes(world.wait(POLL)), ["open p1"]);
}

#[test]
fn it_has_to_be_healthy_in_a_group_with_the_smaller_share_too() {
    let mut world = with_a_gated_pod();
    world.group("canary", "shop/web:80", TargetType::Ip, 80);
    let split = Action::weighted([("web".into(), 90), ("canary".into(), 10)]);
    world.load_balancer().listeners.values_mut().for_each(|listener| listener.spec.default_action = split.clone());
    world.settle();
    world.set_health("web", TargetState::Healthy);
    world.set_health("canary", TargetState::Unhealthy);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.set_health("canary", TargetState::Healthy);
    assert_eq!(writes(world.wait(POLL)), ["open p1"]);
}

#[test]
fn a_pod_that_is_not_to_be_registered_is_let_through_at_once() {
    let mut world = World::with_pods([]);
    world.gated("batch", 1).containers_ready = false;
    assert_eq!(world.settle(), ["open p1"]);

    world.backend("api", 9000, []);
    world.holdings().target_groups.get_mut("api").unwrap().spec.target_type = TargetType::Instance;
    world.gated("api", 2);
    assert_eq!(writes(world.settle()), ["open p2"]);

    world.gated("web", 3);
    world.pod("web", 3).ready = false;
    world.slice("web", "a").ports.clear();
    assert_eq!(world.settle(), ["open p3"]);
}

#[test]
fn a_pod_that_the_quota_leaves_out_is_let_through() {
    let mut world = World::with_pods([2]);
    world.wishes.quotas.0.insert(Quota::Targets, 1);
    world.gated("web", 1);
    world.pod("web", 1).ready = false;
    assert_eq!(world.settle(), ["open p1"]);
}

#[test]
fn nothing_is_let_through_on_an_incomplete_view() {
    let mut world = World::new();
    world.gated("web", 1);
    world.synced = false;
    assert_eq!(world.settle(), NOTHING);

    world.synced = true;
    let region = std::mem::take(&mut world.inventory.region);
    assert_eq!(world.settle(), NOTHING);

    world.inventory.region = region;
    world.holdings().unknown = Some("not read yet".into());
    assert_eq!(world.settle(), NOTHING);

    world.holdings().unknown = None;
    world.backend("web", 8080, [1]);
    world.failing = vec!["read"];
    assert_eq!(writes(world.wait(60)), NOTHING);
}

#[test]
fn a_healthy_pod_waits_for_the_first_sweep_but_not_for_an_unreadable_load_balancer() {
    let mut world = with_a_gated_pod();
    world.settle();
    world.set_health("web", TargetState::Healthy);
    let region = std::mem::take(&mut world.inventory.region);
    assert_eq!(writes(world.wait(30)), NOTHING);
    world.inventory.region = region;
    world.holdings().unknown = Some("DescribeRules failed".into());
    assert_eq!(world.settle(), ["open p1"]);
}

#[test]
fn a_pod_of_another_installation_is_left_to_it() {
    let mut world = with_a_gated_pod();
    world.delete_group("web");
    world.workloads.foreign_backends.insert(name("web"));
    assert_eq!(world.wait(3600), NOTHING);
}

#[test]
fn two_installations_that_use_the_node_port_do_not_wait_for_each_other_for_ever() {
    let mut world = with_a_gated_pod();
    world.holdings().target_groups.get_mut("web").unwrap().spec.target_type = TargetType::Instance;
    world.workloads.foreign_backends.insert(name("web"));
    assert_eq!(writes(world.wait(299)), NOTHING);
    assert_eq!(writes(world.wait(1)), ["open p1"]);
}

#[test]
fn a_pod_that_aws_refuses_stays_gated() {
    let mut world = with_a_gated_pod();
    world.invalid.insert("10.0.0.1".into());
    let made = writes(world.wait(600));
    assert!(!made.is_empty() && made.iter().all(|call| call.starts_with("register")));
    assert!(!world.gated("web", 1).open);
}

#[test]
fn a_gated_pod_goes_when_it_is_deleted_or_its_node_fails() {
    let changes: [fn(&mut World); 3] = [
        |world| world.gated("web", 1).deleting = true,
        |world| world.gated("web", 1).containers_ready = false,
        |world| world.node("i-1").ready = Some(false),
    ];
    for change in changes {
        let mut world = with_a_gated_pod();
        world.pod("web", 1).node = Some("i-1".into());
        world.settle();
        change(&mut world);
        assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080"]);
    }
}

#[test]
fn a_gate_is_opened_once_and_again_only_after_a_failure() {
    let mut world = World::new();
    world.gated("batch", 1);
    world.failing = vec!["open"];
    assert_eq!(world.settle(), ["open p1"]);
    world.failing.clear();
    world.now = world.last.wake_at.unwrap();
    let task = world.pass().remove(0);
    assert_eq!(world.carry_out(task), "open p1");
    // The cache lags.
    world.gated("batch", 1).open = false;
    assert_eq!(world.wait(60), NOTHING);
}
