//! When the policy is called, and what goes on while it fails.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use berth_core::model::*;
use berth_core::policy::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

#[test]
fn it_is_asked_only_when_what_it_sees_changes() {
    let mut world = World::new().serving([ingress("a")]);
    let before = world.policy.calls();
    world.snapshot.cluster.services.insert(object_name("unrelated"), Default::default());
    world.apply(ingress("theirs").class(Some("nginx")));
    world.wait(100_000);
    assert_eq!(world.policy.calls(), before);

    world.object("a").labels.insert("team".to_owned(), "a".to_owned());
    world.run();
    assert_eq!(world.policy.calls(), [before[0] + 1, 1, 0]);
}

#[test]
fn it_is_asked_again_at_the_time_that_it_named_and_no_sooner_than_a_second() {
    for (period, calls) in [(30, 2), (0, 60)] {
        let mut world = World::new().serving([ingress("a")]);
        let inner = by_certificate().group;
        world.policy = per_ingress();
        world.policy.group = Box::new(move |context, request| {
            Ok(Grouping { ask_again_at: Some(context.now + Duration::from_secs(period)), ..inner(context, request)? })
        });
        world.run();
        world.wait(60);
        assert_eq!(world.policy.calls()[0], 1 + calls);
    }
}

fn trapping_on_annotation() -> Scripted {
    together("split").then("traps", |request, _| {
        match request.claims.iter().any(|claim| claim.annotations.contains_key("trap")) {
            true => Err(PolicyError::Trapped("unreachable".to_owned())),
            false => Ok(()),
        }
    })
}

#[test]
fn a_claim_that_traps_it_is_found_and_its_neighbours_carry_on() {
    let names: Vec<String> = (0..16).map(|n| format!("n{n}")).collect();
    let mut world = World::under(trapping_on_annotation()).serving(names.iter().map(|name| ingress(name)));
    let before = world.policy.calls()[0];
    world.apply(ingress("n5").with("trap", "").route("more.test", "/"));
    assert_eq!(world.run().policy_failure, None);
    assert!(world.policy.calls()[0] - before <= 12);

    let mut world = world.serving([ingress("new"), ingress("bad").with("trap", "")]);
    assert_eq!([world.verdict("n5"), world.verdict("bad")], ["BreaksPolicy"; 2]);
    assert!(world.serves("new") && world.serves("n5") && !world.reaches("n5", "more.test", "/"));
    world.apply(ingress("bad"));
    world.rest();
    assert!(world.serves("bad"));
}

#[test]
fn while_it_fails_edits_and_removals_go_on_and_the_rest_waits() {
    let mut world = World::new().serving(["edited", "deleted", "flipped"].map(ingress));
    world.policy = broken();
    world.delete("deleted");
    let changes = [ingress("edited").route("more.test", "/"), ingress("flipped").with(SCHEME, PUBLIC), ingress("new")];
    let mut world = world.serving(changes);
    assert!(world.reaches("edited", "more.test", "/") && world.serves("flipped") && !world.serves("new"));
    assert_eq!((world.snapshot.cluster.ingresses.len(), world.count()), (3, 3));
    assert_eq!(world.snapshot.records.ledger.conditions[0].reason, "PolicyFailed");

    let plan = world.planner.plan(&world.snapshot, Err("no such file"));
    assert!(plan.build.lanes.is_empty() && plan.policy_failure.unwrap().contains("no such file"));

    world.policy = by_certificate();
    world.rest();
    assert!(world.serves("new") && world.count() == 3);
    assert_eq!(world.published("flipped").scheme, Scheme::InternetFacing);
}

#[test]
fn a_timeout_blames_no_claim_and_is_tried_again() {
    let calls = AtomicUsize::new(0);
    let slow_once = per_ingress().then("slow", move |_, _| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => Err(PolicyError::TimedOut(Duration::from_secs(5))),
        _ => Ok(()),
    });
    let mut world = World::under(slow_once);
    world.apply(ingress("a"));
    world.run();
    assert_eq!((world.verdict("a"), world.policy.calls()[0]), ("WaitingForPolicy", 1));
    world.rest();
    assert!(world.serves("a"));
}

#[test]
fn one_that_answers_its_own_echo_is_slowed_down_and_still_hears_of_new_claims() {
    let mut world = World::new().serving([ingress("a")]);
    let address = world.address("a");
    world.policy = keyed("restless", |claim| {
        let is_odd = claim.placement.as_ref().is_some_and(|now| now.key.as_str().ends_with('1'));
        (format!("{}{}", claim.id, u8::from(!is_odd)), "split")
    });
    world.wait(3600);
    assert!(world.policy.calls()[0] < 25, "{:?}", world.policy.calls());
    world.apply(ingress("new"));
    world.run();
    assert!(world.serves("new") && world.address("a") == address);
}
