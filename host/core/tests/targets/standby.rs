//! The first reads of a replica that has stood by, or has just started.

use std::time::Duration;

use berth_core::targets::Task;

use crate::world::{NOTHING, POLL, World, writes};

/// Ten groups that the leader has filled, as a standby sees them.
fn standing_by() -> World {
    let mut world = World::new();
    for number in 0..10 {
        world.backend(&format!("web{number}"), 8080, [number + 1]);
    }
    world.settle();
    world.restart();
    world.stand_by();
    world
}

#[test]
fn a_group_whose_pods_have_changed_is_read_and_mended_before_any_other() {
    let mut world = standing_by();
    world.pod("web7", 70);
    world.stand_by();
    assert_eq!(world.settle(), ["read web7", "register web7 10.0.0.70:8080"]);
    world.delete_pod("web3", 4);
    assert_eq!(world.settle(), ["read web3", "deregister web3 10.0.0.4:8080"]);
}

#[test]
fn what_the_last_leader_has_done_is_not_done_again() {
    let mut world = standing_by();
    world.pod("web7", 70);
    world.plant("web7", "10.0.0.70", 8080);
    world.backend("new", 8080, [99]);
    world.plant("new", "10.0.0.99", 8080);
    world.stop_using("new");
    world.stand_by();
    assert_eq!(writes(world.wait(60)), NOTHING);
}

#[test]
fn the_rest_are_read_a_few_at_a_time_and_hold_up_nothing() {
    let mut world = standing_by();
    world.targets.remove("web9");
    assert_eq!(world.settle(), NOTHING);
    world.now = world.now + Duration::from_secs(2 * POLL);
    let slow = world.pass();
    assert_eq!((slow.len(), world.last.unhurried.len()), (2, 2));

    world.wishes.watch_health.insert("web5".into());
    let asked = world.pass();
    assert_eq!((&asked[..], world.last.unhurried.len()), (&[Task::Read("web5".into())][..], 0));

    slow.into_iter().chain(asked).for_each(|task| drop(world.carry_out(task)));
    assert_eq!(writes(world.settle()), ["register web9 10.0.0.10:8080"]);
}

#[test]
fn after_a_restart_a_pod_that_came_while_aws_was_being_read_goes_before_a_hundred_groups() {
    let mut world = World::new();
    for number in 0..100 {
        world.backend(&format!("web{number}"), 8080, [number + 1]);
    }
    world.wait(2 * POLL);
    world.restart();
    let inventory = std::mem::take(&mut world.inventory);
    assert_eq!(world.settle(), NOTHING);
    world.pod("web77", 200);
    world.targets.remove("web9");
    world.inventory = inventory;
    assert_eq!(world.settle(), ["read web77", "register web77 10.0.0.200:8080"]);
    assert_eq!(writes(world.wait(2 * POLL)), ["register web9 10.0.0.10:8080"]);
}
