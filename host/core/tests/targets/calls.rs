//! How few calls are made, and what follows one that fails.

use berth_core::model::{Known, LoadBalancerState, TargetMode, TargetState, Workloads};

use crate::world::{NOTHING, POLL, World, writes};

#[test]
fn a_group_is_read_once_and_a_pod_change_costs_one_write() {
    let mut world = World::new();
    world.backend("web", 8080, [1]);
    assert_eq!(world.settle(), ["read web", "register web 10.0.0.1:8080"]);
    world.pod("web", 2);
    assert_eq!(world.wait(60), ["register web 10.0.0.2:8080"]);
    world.delete_pod("web", 1);
    assert_eq!(world.wait(60), ["deregister web 10.0.0.1:8080"]);
}

#[test]
fn converged_means_no_writes_even_after_a_restart() {
    let mut world = World::with_pods([1, 2]);
    assert_eq!(writes(world.wait(3600)), NOTHING);
    world.restart();
    assert_eq!(world.settle(), ["read web"]);
}

#[test]
fn a_group_that_was_just_created_is_not_read() {
    let mut world = World::with_pods([1]);
    world.backend("api", 9000, [2]);
    world.stop_using("api");
    assert_eq!(world.settle(), ["register api 10.0.0.2:9000"]);
}

#[test]
fn drift_is_repaired_within_minutes() {
    let mut world = World::with_pods([1]);
    world.targets.clear();
    world.plant("web", "10.0.0.9", 8080);
    assert_eq!(world.wait(300), ["read web", "register web 10.0.0.1:8080", "deregister web 10.0.0.9:8080"]);
}

#[test]
fn a_draining_target_does_not_count_as_registered() {
    let mut world = World::with_pods([1, 2]);
    world.pod("web", 1).ready = false;
    world.delete_pod("web", 2);
    world.settle();
    world.restart();
    world.pod("web", 1).ready = true;
    assert_eq!(writes(world.settle()), ["register web 10.0.0.1:8080"]);
}

#[test]
fn a_lost_reply_is_settled_by_a_read() {
    let mut world = World::with_pods([1]);
    (world.failing, world.loses_replies) = (vec!["register"], true);
    world.pod("web", 2);
    assert_eq!(world.wait(60), ["register web 10.0.0.2:8080", "read web"]);
    assert_eq!(world.problem("web"), "");
}

#[test]
fn a_dead_pod_goes_though_registering_and_reading_fail() {
    let mut world = World::with_pods([1]);
    (world.failing, world.loses_replies) = (vec!["register", "read"], true);
    world.pod("web", 2);
    world.wait(10);
    world.delete_pod("web", 1);
    world.delete_pod("web", 2);
    assert_eq!(world.settle(), ["deregister web 10.0.0.1:8080, 10.0.0.2:8080"]);
}

#[test]
fn a_failing_group_backs_off_alone_and_is_reported() {
    let mut world = World::new();
    world.backend("web", 8080, [1]);
    world.backend("api", 9000, [2]);
    world.failing = vec!["register web"];
    let attempts = world.wait(120).iter().filter(|call| call.starts_with("register web")).count();
    assert!((4..10).contains(&attempts), "{attempts}");
    assert_eq!((world.problem("web"), world.problem("api")), ("register web 10.0.0.1:8080 failed", ""));
    world.pod("api", 3);
    assert_eq!(world.settle(), ["register api 10.0.0.3:9000"]);

    world.failing.clear();
    assert_eq!(writes(world.wait(60)), ["register web 10.0.0.1:8080"]);
    assert_eq!(world.problem("web"), "");
}

#[test]
fn a_group_has_one_call_under_way_and_holds_up_no_other() {
    let mut world = World::with_pods([1]);
    world.pod("web", 2);
    let slow = world.pass().remove(0);
    world.delete_pod("web", 2);
    world.backend("api", 9000, [3]);
    assert_eq!(writes(world.settle()), ["register api 10.0.0.3:9000"]);
    world.carry_out(slow);
    assert_eq!(world.settle(), ["deregister web 10.0.0.2:8080"]);
}

#[test]
fn a_stream_of_new_pods_does_not_starve_a_removal() {
    let mut world = World::with_pods([1]);
    world.delete_pod("web", 1);
    for pod in [2, 3] {
        world.pod("web", pod);
        let task = world.pass().remove(0);
        world.carry_out(task);
    }
    assert_eq!(world.registered("web"), ["10.0.0.2:8080"]);
}

#[test]
fn an_invalid_target_is_dropped_reported_and_retried_slowly() {
    let mut world = World::with_pods([]);
    world.invalid.insert("10.0.0.2".into());
    world.pod("web", 1);
    world.pod("web", 2);
    assert_eq!(world.wait(100), ["register web 10.0.0.1:8080, 10.0.0.2:8080"]);
    assert!(world.problem("web").contains("refuses to register 10.0.0.2: InvalidTarget"));
    world.invalid.clear();
    assert_eq!(world.wait(100), ["register web 10.0.0.2:8080"]);
    assert_eq!(world.problem("web"), "");
}

#[test]
fn what_is_unknown_removes_nothing() {
    let mut world = World::new();
    world.backend("web", 8080, []);
    world.plant("web", "10.0.0.1", 8080);
    world.synced = false;
    assert_eq!(writes(world.wait(600)), NOTHING);

    world.synced = true;
    world.options.namespaces.insert("other".into());
    assert_eq!(writes(world.wait(600)), NOTHING);

    world.options.namespaces.clear();
    world.holdings().target_groups.get_mut("web").unwrap().tags.clear();
    assert_eq!(writes(world.wait(600)), NOTHING);
}

#[test]
fn a_restart_in_nodes_mode_leaves_the_groups_of_unwatched_services_alone() {
    let mut world = World::with_pods([1]);
    world.restart();
    world.options.target_mode = TargetMode::Nodes;
    world.workloads = Workloads::default();
    assert_eq!(writes(world.wait(600)), NOTHING);
}

#[test]
fn targets_stay_current_while_the_rest_of_the_inventory_is_unknown() {
    let mut world = World::with_pods([1]);
    world.inventory.region = Known::default();
    world.holdings().unknown = Some("DescribeRules failed".into());
    world.delete_pod("web", 1);
    world.pod("web", 2);
    assert_eq!(world.settle(), ["register web 10.0.0.2:8080", "deregister web 10.0.0.1:8080"]);
}

#[test]
fn health_is_polled_only_while_asked_for_and_comes_from_a_later_read() {
    let mut world = World::with_pods([1, 2]);
    world.wait(1);
    assert_eq!(world.health("web"), None);
    world.wishes.watch_health.insert("web".into());
    let read = world.pass().remove(0);
    assert_eq!(world.health("web"), None);
    world.carry_out(read);
    world.settle();
    assert_eq!(world.health("web"), Some((0, 2, 0)));

    world.set_health("web", TargetState::Healthy);
    assert_eq!(world.wait(POLL), ["read web"]);
    assert_eq!(world.health("web"), Some((2, 0, 0)));

    world.failing = vec!["read"];
    world.wait(2 * POLL);
    assert_eq!(world.health("web"), None);
    world.failing.clear();
    world.wishes.watch_health.clear();
    assert_eq!(world.wait(200), ["read web"]);
}

#[test]
fn not_started_is_never_taken_for_no_healthy_targets() {
    let mut world = World::new();
    world.backend("web", 8080, [1, 2]);
    world.wishes.watch_health.insert("web".into());
    world.synced = false;
    world.settle();
    assert_eq!(world.health("web"), None);
    world.synced = true;
    world.failing = vec!["register"];
    world.settle();
    assert_eq!(world.health("web"), Some((0, 2, 0)));
}

#[test]
fn a_broken_watch_is_never_taken_for_no_pods() {
    let mut world = World::with_pods([]);
    world.wishes.watch_health.insert("web".into());
    world.workloads.may_lack_endpoints = true;
    world.wait(POLL);
    assert_eq!(world.health("web"), None);
    world.workloads.may_lack_endpoints = false;
    world.settle();
    assert_eq!(world.health("web"), Some((0, 0, 0)));
}

/// The planner asks about `web`, whose first pod is healthy and whose second is in this state.
fn with_a_straggler(state: TargetState) -> World {
    let mut world = World::with_pods([1, 2]);
    world.load_balancer().state = LoadBalancerState::Active;
    world.set_health("web", state);
    world.plant("web", "10.0.0.1", 8080);
    world.wishes.watch_health.insert("web".into());
    world.wait(POLL);
    world
}

#[test]
fn a_target_that_aws_passes_over_is_reported_and_not_waited_for() {
    let mut world = with_a_straggler(TargetState::Unused);
    assert_eq!(world.health("web"), Some((1, 0, 0)));
    assert!(world.problem("web").contains("nothing to 10.0.0.2:"));

    world.set_health("web", TargetState::Unused);
    world.wait(POLL);
    assert_eq!((world.health("web"), world.problem("web")), (Some((0, 2, 0)), ""));
    world.wait(300);
    assert_eq!(world.health("web"), Some((0, 0, 0)));
}

#[test]
fn a_verdict_is_waited_for_five_minutes() {
    let mut world = with_a_straggler(TargetState::Initial);
    world.failing = vec!["register"];
    world.pod("web", 3);
    world.wait(290);
    assert_eq!(world.health("web"), Some((1, 2, 0)));
    world.wait(10);
    assert_eq!(world.health("web"), Some((1, 0, 0)));

    world.delete_pod("web", 3);
    world.set_health("web", TargetState::Healthy);
    world.wait(60);
    world.pod("web", 4);
    world.wait(60);
    assert_eq!(world.health("web"), Some((2, 1, 0)));
}

#[test]
fn the_wait_for_a_verdict_runs_only_while_aws_could_give_one() {
    let hindrances: [fn(&mut World); 3] = [
        |world| world.stop_using("web"),
        |world| world.load_balancer().state = LoadBalancerState::Provisioning,
        |world| {
            world.targets.clear();
            world.failing = vec!["register"];
        },
    ];
    for hinder in hindrances {
        let mut world = with_a_straggler(TargetState::Initial);
        world.set_health("web", TargetState::Initial);
        hinder(&mut world);
        world.wait(600);
        assert_eq!(world.health("web"), Some((0, 2, 0)));
    }
}

#[test]
fn health_that_was_read_before_a_group_fell_out_of_use_between_two_passes_is_read_again() {
    let mut world = World::with_pods([1]);
    world.settle();
    world.set_health("web", TargetState::Healthy);
    world.wait(1);
    world.wishes.watch_health.insert("web".into());
    world.wait(1);
    assert_eq!(world.health("web"), Some((1, 0, 0)));
    let listeners = world.load_balancer().listeners.clone();
    world.stop_using("web");
    world.load_balancer().listeners = listeners;
    world.set_health("web", TargetState::Initial);
    assert_eq!(world.settle(), ["read web"]);
    assert_eq!(world.health("web"), Some((0, 1, 0)));
}
