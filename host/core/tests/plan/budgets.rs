//! Moves and evictions that no edit caused: the budget, pins and approval.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn four_on_one(budget: usize) -> World {
    let mut world = World::under(together("split")).serving(NAMES.map(ingress));
    world.snapshot.options.auto_approve_moves = budget;
    world
}

#[test]
fn a_plan_within_the_budget_goes_at_once_and_the_next_waits_for_the_hour() {
    let mut world = four_on_one(3);
    world.policy = per_ingress();
    world.run();
    assert_eq!((world.count(), world.snapshot.records.ledger.moves.len()), (4, 3));
    world.policy = together("split");
    world.rest();
    assert_eq!(world.count(), 4);
    world.wait(1800);
    world.rest();
    assert_eq!(world.count(), 1);
}

#[test]
fn a_larger_plan_waits_whole_for_approval_while_edits_and_new_claims_go_on() {
    let mut world = four_on_one(2);
    world.policy = per_ingress();
    world.rest();
    let waiting = world.snapshot.records.ledger.waiting_plan.clone().unwrap();
    assert_eq!((waiting.count, world.count()), (3, 1));
    world.assert_says("d", "Moving", &format!("berth policy approve {}", waiting.id));

    let mut world = world.serving([ingress("new"), ingress("d").route("more.test", "/")]);
    assert!(world.serves("new") && world.reaches("d", "more.test", "/") && world.count() == 2);
    assert_eq!(world.snapshot.records.ledger.waiting_plan, Some(waiting));

    world.approve();
    world.rest();
    assert_eq!((world.count(), &world.snapshot.records.ledger.waiting_plan), (5, &None));
}

#[test]
fn swapping_back_withdraws_a_waiting_plan_and_an_approval_holds_once() {
    let mut world = four_on_one(0);
    world.policy = per_ingress();
    world.rest();
    world.approve();
    world.policy = together("split");
    world.rest();
    assert!(world.snapshot.records.ledger.waiting_plan.is_none() && world.condition("d", "Moving").is_none());
    world.policy = per_ingress();
    world.rest();
    assert_eq!(world.count(), 1);
}

#[test]
fn a_pin_holds_the_whole_plan() {
    let mut world = four_on_one(10).serving([ingress("d").with(PIN, "true")]);
    world.policy = per_ingress();
    world.rest();
    assert!(world.snapshot.records.ledger.waiting_plan.as_ref().unwrap().reason.contains("adopted: Ingress/d/d"));
    assert_eq!(world.count(), 1);
    assert_eq!(world.serving([ingress("d")]).count(), 4);
}

#[test]
fn a_claims_own_edit_needs_no_budget_but_a_pinned_one_needs_approval() {
    let public = |name| ingress(name).with(SCHEME, PUBLIC);
    let mut world = four_on_one(0).serving([public("a"), public("b").with(PIN, "true")]);
    assert!(world.address("a") != world.address("c") && world.address("b") == world.address("c"));
    world.approve();
    world.rest();
    assert_eq!(world.address("a"), world.address("b"));
}

#[test]
fn evictions_draw_on_the_budget_even_after_a_refused_edit() {
    let mut world = four_on_one(0);
    let strict = keyed("strict", |claim| ("all".to_owned(), if claim.labels.is_empty() { "split" } else { "!refuse" }));
    world.policy = strict.then("evicts-when-crowded", |request, answer| {
        if request.claims.len() > NAMES.len() {
            answer.refusals.iter_mut().for_each(|refusal| refusal.verdict = "evict".to_owned());
        }
        Ok(())
    });
    world.rest();
    world.object("a").labels.insert("unwelcome".to_owned(), String::new());
    let mut world = world.serving([]).serving([ingress("new")]);
    assert!(world.serves("a"));
    world.approve();
    world.rest();
    assert!(!world.serves_at("a", &world.address("b")) && world.address("a").is_empty());
    assert!(world.verdict("a") == "Evicted" && world.object("a").finalizers.is_empty());
}

#[test]
fn a_policy_that_changes_its_mind_on_every_call_stops_at_the_budget() {
    let mut world = four_on_one(5);
    let calls = AtomicUsize::new(0);
    world.policy = per_ingress().then("fickle", move |request, answer| {
        let call = calls.fetch_add(1, Ordering::Relaxed);
        answer.groups.truncate(2);
        answer.groups.iter_mut().for_each(|group| group.members.clear());
        for (index, claim) in request.claims.iter().enumerate() {
            answer.groups[usize::from(index == call % 4)].members.push(claim.id.to_string());
        }
        Ok(())
    });
    let mut stays = BTreeSet::new();
    world.wait_checking(3000, &mut |world| {
        assert!(NAMES.iter().all(|name| world.serves(name)));
        stays.extend(NAMES.map(|name| (name, world.home(name), world.placement(name).spec.since)));
    });
    assert!((5..=4 + 2 * 5).contains(&stays.len()), "{stays:?}");
    assert!(world.snapshot.records.ledger.moves.len() <= 5);
}

fn waiting_id(world: &World) -> String {
    world.snapshot.records.ledger.waiting_plan.as_ref().unwrap().id.clone()
}

#[test]
fn an_approval_does_not_cover_another_policy_with_the_same_keys() {
    for ledger_is_ahead in [false, true] {
        let mut world = four_on_one(0);
        world.policy = per_ingress();
        world.rest();
        let approved = waiting_id(&world);
        world.approve();
        world.policy = per_ingress().imposing(CIDRS, "10.0.0.0/8");
        if ledger_is_ahead {
            world.snapshot.records.ledger = world.plan().records.ledger;
        }
        world.rest();
        assert!(world.count() == 1 && waiting_id(&world) != approved);
        world.approve();
        world.rest();
        assert_eq!(world.count(), 4);
    }
}

#[test]
fn a_plan_keeps_its_id_when_it_loses_a_move_and_not_when_it_gains_one() {
    let mut world = four_on_one(0);
    world.policy = keyed("apart-unless-labelled", |claim| {
        (if claim.labels.is_empty() { claim.id.to_string() } else { "Ingress/a/a".to_owned() }, "split")
    });
    world.object("b").labels.insert("stay".to_owned(), String::new());
    world.object("c").annotations.insert(PIN.to_owned(), "true".to_owned());
    world.rest();
    let first = waiting_id(&world);
    world.delete("d");
    world.rest();
    assert_eq!(world.snapshot.records.ledger.waiting_plan.as_ref().unwrap().count, 1);
    assert_eq!(waiting_id(&world), first);

    world.apply(ingress("b").with(PIN, "true"));
    world.wait(1000);
    assert_ne!(waiting_id(&world), first);
    world.snapshot.approved_plans.insert(first);
    world.rest();
    assert_eq!(world.count(), 1);
}
