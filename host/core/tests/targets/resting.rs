//! A pass leaves out the load balancers on which nothing happens, and nothing may go wrong for that.

use std::sync::Arc;

use berth_core::model::{Quota, TargetState};

use crate::world::{NOTHING, World, writes};

/// `far` on port 9000 and `near` on 8080, each on a load balancer of its own, with their rules confirmed.
fn apart() -> World {
    let mut world = World::new();
    world.add_backend_security_group();
    world.backend("far", 9000, [1]);
    let other = Arc::new(std::mem::take(world.holdings()));
    world.inventory.holdings.insert("other".into(), other);
    world.add_backend_security_group();
    world.backend("near", 8080, [2]);
    world.settle();
    world.confirm_rules();
    assert_eq!(world.settle(), NOTHING);
    world
}

#[test]
fn a_pod_wakes_its_load_balancer_and_the_other_keeps_its_port() {
    let mut world = apart();
    world.pod("near", 3);
    assert_eq!(writes(world.settle()), ["register near 10.0.0.3:8080"]);
    world.delete_group("near");
    assert_eq!(world.settle(), ["revoke sg-nodes 8080"]);
    assert_eq!(writes(world.wait(7200)), NOTHING);
    world.delete_pod("far", 1);
    assert_eq!(writes(world.settle()), ["deregister far 10.0.0.1:9000"]);
}

#[test]
fn drift_is_found_on_each() {
    let mut world = apart();
    world.targets.clear();
    let mut mended = writes(world.wait(300));
    mended.sort();
    assert_eq!(mended, ["register far 10.0.0.1:9000", "register near 10.0.0.2:8080"]);
}

#[test]
fn a_problem_is_reported_for_as_long_as_it_lasts() {
    let mut world = apart();
    world.options.quotas.0.insert(Quota::Targets, 1);
    world.pod("far", 4);
    world.settle();
    world.delete_pod("near", 2);
    world.settle();
    assert!(world.last.report.problems["far"].contains("only 1 of 2 targets"));
    world.options.quotas.0.clear();
    assert_eq!(writes(world.settle()), ["register far 10.0.0.4:9000"]);
    assert!(world.last.report.problems.is_empty());
}

#[test]
fn a_gate_and_the_planner_wake_it_too() {
    let mut world = apart();
    world.wait(1);
    world.wishes.watch_health.insert("far".into());
    assert_eq!(world.settle(), ["read far"]);
    world.wishes.watch_health.clear();
    world.gated("far", 5);
    world.pod("far", 5).ready = false;
    assert_eq!(writes(world.wait(10)), ["register far 10.0.0.5:9000"]);
    world.targets.values_mut().flat_map(|all| all.values_mut()).for_each(|state| *state = TargetState::Healthy);
    assert!(world.wait(10).iter().any(|call| call.starts_with("open")));
}

#[test]
fn after_a_restart_each_is_read_and_the_lately_changed_first() {
    let mut world = apart();
    (0..30).for_each(|number| world.backend(&format!("web{number}"), 8080, [100 + number]));
    world.restart();
    world.workloads.lately_changed = ["web7", "web9"].map(crate::fixtures::name).into();
    let mut calls = world.wait(60);
    calls.retain(|call| call.starts_with("read"));
    assert_eq!((&calls[0][..], calls.len()), ("read web7", 32));
    assert!(calls[1..3].contains(&"read web9".to_owned()), "{calls:?}");
}

#[test]
fn an_address_that_comes_back_on_another_interface_is_looked_up_again() {
    let mut world = apart();
    world.security_group("sg-pods");
    world.settle();
    assert_eq!(world.settle(), NOTHING);
    world.delete_group("near");
    world.pass().into_iter().for_each(|task| drop(world.carry_out(task)));
    world.interfaces.insert("10.0.0.2".to_owned(), vec!["sg-pods"]);
    world.backend("next", 8080, [2]);
    assert!(world.settle().contains(&"grant sg-pods 8080".to_owned()));
}
