//! What it takes to delete a load balancer.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::policy::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

fn emptied(names: &[&str]) -> World {
    let mut world = World::new().serving(names.iter().map(|name| ingress(name)));
    names.iter().for_each(|name| world.delete(name));
    world
}

fn kept_because(world: &World) -> &Condition {
    let conditions = world.snapshot.records.load_balancers.values().flat_map(|one| &one.status.conditions);
    conditions.into_iter().find(|condition| condition.kind == "Kept").unwrap()
}

fn holdings(world: &mut World) -> &mut Holdings {
    Arc::make_mut(world.snapshot.inventory.holdings.values_mut().next().unwrap())
}

#[test]
fn the_finalizer_goes_with_the_routes_and_the_load_balancer_when_the_policy_says() {
    let mut world = emptied(&["a"]);
    world.wait(299);
    assert!(world.snapshot.cluster.ingresses.is_empty());
    assert_eq!((world.count(), world.policy.calls()[2]), (1, 1));
    assert_eq!(world.snapshot.records.load_balancers.values().next().unwrap().spec.former_members, [id("a")]);
    world.wait(1);
    world.assert_empty();
}

#[test]
fn anything_but_a_clear_delete_keeps_it() {
    let verdict = |word: &str| Retirement { verdict: word.to_owned(), ..Retirement::default() };
    for (answer, words) in [
        (Ok(Retirement { reason: "for ever".to_owned(), ..verdict("keep") }), "keeps it: for ever"),
        (Ok(verdict("Delete")), "unknown verdict"),
        (Ok(Retirement { extra: vec![pair("force", "")], ..verdict("delete") }), "unknown output key"),
        (Err(PolicyError::OutOfFuel(1)), "ran out of fuel"),
    ] {
        let mut world = emptied(&["a"]);
        world.policy.retire = Box::new(move |_, _| answer.clone());
        world.rest();
        assert!(kept_because(&world).message.contains(words) && world.count() == 1);
    }
}

#[test]
fn deletions_keep_to_their_budget_across_restarts() {
    let mut world = emptied(&["a", "b", "c"]);
    world.snapshot.options.max_deletions_per_hour = 2;
    world.rest();
    assert_eq!((world.count(), kept_because(&world).reason.as_str()), (1, "DeletionBudget"));
    world.wait(2100);
    world.assert_empty();
}

#[test]
fn a_deletion_that_comes_late_counts_from_when_it_came() {
    let mut world = emptied(&["a", "b"]);
    world.snapshot.options.max_deletions_per_hour = 1;
    world.poison = Some("DeleteLoadBalancer");
    world.wait(3000);
    (world.poison, world.snapshot.live.setbacks) = (None, Vec::new());
    world.wait(3599);
    assert_eq!(world.count(), 1);
    world.wait(1);
    world.assert_empty();
}

#[test]
fn a_crash_after_drawing_on_the_budget_does_not_draw_again() {
    let mut world = emptied(&["a"]);
    world.snapshot.options.max_deletions_per_hour = 1;
    let before = world.snapshot.clone();
    world.rest();
    world.assert_empty();

    let (ledger, now) = (world.snapshot.records.ledger.clone(), world.snapshot.now);
    world.snapshot = before;
    (world.snapshot.records.ledger, world.snapshot.now) = (ledger, now + std::time::Duration::from_secs(5));
    world.rest();
    world.assert_empty();
}

#[test]
fn deletion_protection_is_respected_and_costs_no_budget() {
    let mut world = emptied(&["a"]);
    holdings(&mut world).load_balancer.as_mut().unwrap().deletion_protection = true;
    world.rest();
    assert_eq!(kept_because(&world).reason, "DeletionProtection");
    assert!(world.snapshot.cluster.ingresses.is_empty() && world.snapshot.records.ledger.deletions.is_empty());
    holdings(&mut world).load_balancer.as_mut().unwrap().deletion_protection = false;
    world.rest();
    world.assert_empty();
}

#[test]
fn nothing_is_deleted_or_let_go_on_an_unknown_inventory() {
    let mut world = emptied(&["a"]);
    holdings(&mut world).unknown = Some("Throttling".to_owned());
    world.rest();
    assert!(world.writes.is_empty() && !world.object("a").finalizers.is_empty());
    holdings(&mut world).unknown = None;
    world.run();

    world.snapshot.inventory.region = Known::Unknown("AccessDenied".to_owned());
    let world = world.serving([ingress("new")]);
    assert_eq!((world.count(), world.verdict("new")), (1, "WaitingForAWS"));
}
