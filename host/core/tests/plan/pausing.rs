//! A record that is paused, or cannot be read, holds its own load balancer still and no other.

use std::sync::Arc;

use berth_core::model::*;

use crate::losses::{LOAD_BALANCERS, PLACEMENTS};
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

/// `a` and `b` share the returned load balancer, and `c` has another.
fn three() -> (World, LoadBalancerId) {
    let world = World::new().serving([secure("a"), secure("b"), ingress("c")]);
    let home = world.home("a");
    (world, home)
}

fn paused() -> (World, LoadBalancerId) {
    let (mut world, home) = three();
    world.managed(&home).paused = true;
    world.rest();
    (world, home)
}

fn delete_rules_by_hand(world: &mut World, at: &LoadBalancerId) {
    let holdings = Arc::make_mut(world.snapshot.inventory.holdings.get_mut(at).unwrap());
    holdings.load_balancer.iter_mut().flat_map(|it| it.listeners.values_mut()).for_each(|it| it.rules.clear());
}

#[test]
fn drift_is_reported_and_repaired_only_after_the_pause() {
    let (mut world, home) = paused();
    delete_rules_by_hand(&mut world, &home);
    world.rest();
    assert!(world.writes.is_empty() && world.managed(&home).status.state == "Paused", "{:?}", world.writes);
    assert!(world.said_of(&home, "Blocked").contains("then Berth will create"), "{:?}", world.managed(&home));
    world.assert_says("a", "Paused", PAUSE);

    world.managed(&home).paused = false;
    world.rest();
    assert!(world.serves("a") && world.serves("b") && world.condition("a", "Paused").is_none());
    assert_eq!(world.managed(&home).status.state, "Active");
}

#[test]
fn edits_newcomers_and_deletions_wait_and_other_load_balancers_carry_on() {
    let (mut world, home) = paused();
    let held = world.snapshot.inventory.holdings[&home].clone();
    world.delete("b");
    let more = [secure("a").route("more.test", "/"), secure("d"), ingress("c").route("other.test", "/")];
    let mut world = world.serving(more);
    assert_eq!((&world.snapshot.inventory.holdings[&home], world.count()), (&held, 2));
    assert_eq!(["a", "d"].map(|name| world.verdict(name)), ["WaitingForResume"; 2]);
    assert!(world.reaches("c", "other.test", "/") && world.object("b").deleting);

    world.managed(&home).paused = false;
    world.rest();
    assert!(world.reaches("a", "more.test", "/") && world.home("d") == home && world.serves("d"));
    assert!(!world.serves_at("b", &world.address("a")) && world.snapshot.cluster.ingresses.len() == 3);
}

#[test]
fn no_policy_moves_evicts_or_retires_what_is_paused() {
    for policy in [per_ingress(), together("!evict")] {
        let mut world = World::new().serving([secure("a"), secure("b")]);
        let home = world.home("a");
        world.managed(&home).paused = true;
        world.policy = policy;
        world.rest();
        assert!(world.writes.is_empty() && world.serves("a") && world.serves("b"), "{:?}", world.writes);
    }

    let mut world = World::new().serving([ingress("a")]);
    let home = world.home("a");
    world.delete("a");
    world.run();
    world.managed(&home).paused = true;
    world.rest();
    assert!(world.count() == 1 && world.said_of(&home, "Kept").contains("is paused"));
    world.managed(&home).paused = false;
    world.rest();
    world.assert_empty();
}

#[test]
fn a_move_ends_only_once_its_old_side_is_resumed() {
    let mut world = World::new().serving([ingress("a").with(SCHEME, PUBLIC)]);
    let (home, old) = (world.home("a"), world.address("a"));
    world.apply(ingress("a"));
    world.run();
    world.managed(&home).paused = true;
    world.rest();
    assert!(world.serves("a") && world.serves_at("a", &old));
    assert_eq!(world.condition("a", "Paused").unwrap().reason, "OldSidePaused");
    world.managed(&home).paused = false;
    world.rest();
    assert!(world.serves("a") && world.count() == 1);
}

#[test]
fn a_pause_outlives_the_loss_of_either_kind_of_record() {
    for loss in [LOAD_BALANCERS, PLACEMENTS] {
        let (mut world, home) = paused();
        delete_rules_by_hand(&mut world, &home);
        world.lose(loss);
        world.rest();
        assert!(world.managed(&home).paused && world.writes.is_empty(), "{:?}", world.writes);
        world.managed(&home).paused = false;
        assert_eq!(world.rest().troubles, [""; 0]);
        assert!(world.serves("a") && world.serves("b") && world.home("a") == home);
    }
}

#[test]
fn an_unreadable_managed_load_balancer_is_as_if_paused() {
    let (mut world, home) = three();
    let records = &mut world.snapshot.records;
    records.load_balancers.remove(&home);
    records.unreadable.load_balancers.insert(home.clone(), "spec.shard is no number".to_owned());
    delete_rules_by_hand(&mut world, &home);
    let held = world.snapshot.inventory.holdings[&home].clone();
    let mut world = world.serving([secure("d"), ingress("c").route("other.test", "/")]);
    assert_eq!((&world.snapshot.inventory.holdings[&home], world.count()), (&held, 2));
    assert!(world.reaches("c", "other.test", "/") && !world.snapshot.records.load_balancers.contains_key(&home));
    world.assert_says("a", "Paused", "spec.shard is no number");

    world.snapshot.records.unreadable = Unreadable::default();
    assert_eq!(world.rest().troubles, [""; 0]);
    assert!(["a", "b", "d"].iter().all(|name| world.serves(name) && world.home(name) == home));
}

#[test]
fn an_unreadable_placement_keeps_its_routes_and_its_neighbour_carries_on() {
    let (mut world, home) = three();
    let records = &mut world.snapshot.records;
    records.placements.remove(&id("b"));
    let unreadable = UnreadablePlacement { fault: "spec.since is no time".to_owned(), sides: [home.clone()].into() };
    records.unreadable.placements.insert(id("b"), unreadable);
    assert!(world.rest().troubles.concat().contains("spec.since is no time") && world.writes.is_empty());
    let mut world = world.serving([secure("a").route("more.test", "/")]);
    assert!(world.reaches("a", "more.test", "/") && world.serves("b"));
    assert!(!world.snapshot.records.placements.contains_key(&id("b")) && !world.object("b").finalizers.is_empty());

    world.snapshot.records.unreadable = Unreadable::default();
    assert_eq!(world.rest().troubles, [""; 0]);
    assert!(world.writes.is_empty() && world.home("b") == home, "{:?}", world.writes);
}

#[test]
fn an_unreadable_ledger_counts_as_spent() {
    let (mut world, _) = three();
    world.snapshot.records.ledger = Ledger::default();
    world.snapshot.records.unreadable.ledger = Some("status.moves is no map".to_owned());
    world.delete("c");
    world.policy = per_ingress();
    assert!(world.rest().troubles.concat().contains("both hourly budgets count as spent"));
    assert!(world.count() == 2 && world.address("a") == world.address("b"));

    world.snapshot.records.unreadable = Unreadable::default();
    world.rest();
    assert!(world.count() == 2 && world.address("a") != world.address("b"));
}
