//! Records that are lost during a move, or that are from before one.

use std::collections::BTreeSet;

use berth_core::model::*;

use crate::losses::*;
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

/// Each has begun a move of `a`.
const MOVES: [fn() -> World; 4] = [
    || {
        let mut world = World::new().serving([ingress("a").with(SCHEME, PUBLIC)]);
        world.apply(ingress("a"));
        world
    },
    || {
        let mut world = World::new().serving([secure("b"), secure("a")]);
        world.apply(secure("a").with(GROUP, "g"));
        world
    },
    || {
        let mut world = World::new().serving([secure("b"), secure("a"), ingress("c").with(CERTIFICATE, "arn:2")]);
        world.apply(ingress("a").with(CERTIFICATE, "arn:2"));
        world
    },
    || {
        let mut world = World::under(together("split")).serving([ingress("a"), secure("b"), secure("c")]);
        world.policy = by_certificate();
        world
    },
];

#[test]
fn a_move_loses_no_request_whenever_the_records_are_lost() {
    for (number, begin) in MOVES.iter().enumerate() {
        let (mut world, mut moments) = (begin(), Vec::new());
        let old = world.address("a");
        world.wait_checking(3600, &mut |world| moments.push(world.snapshot.clone()));
        moments.dedup();
        let new = world.address("a");
        assert_ne!(new, old);
        let names: Vec<_> = world.snapshot.cluster.ingresses.keys().map(ToString::to_string).collect();

        for (moment, snapshot) in moments.iter().enumerate() {
            for (which, loss) in LOSSES.into_iter().enumerate() {
                let case = format!("move {number}, moment {moment}, loss {which}");
                (world.snapshot, world.writes) = (snapshot.clone(), Vec::new());
                let spec = &world.placement("a").spec;
                let drains = world.address("a") == old || spec.leaving.iter().any(|side| side.serving.is_some());
                let is_over = |side: &Departure| side.draining_since.is_some_and(|since| since < snapshot.now);
                let drains = drains && !spec.leaving.iter().any(is_over);
                let existing: BTreeSet<String> = world.load_balancers().map(|one| one.dns_name.clone()).collect();
                let serve = |world: &World| assert!(names.iter().all(|name| world.serves(name)), "{case}");

                world.lose(loss);
                world.wait_checking(299, &mut |world| {
                    serve(world);
                    assert!(!drains || world.serves_at("a", &old), "{case}: {:?}", world.writes);
                });
                if world.snapshot.records.ledger.waiting_plan.is_some() {
                    world.approve();
                }
                world.wait_checking(3600, &mut |world| serve(world));
                world.assert_silent();

                // The new side is not built twice, and all that is left over is reported.
                assert!(!existing.contains(&new) || world.address("a") == new, "{case}");
                assert!(!world.serves_at("a", &old), "{case}");
                let creates = world.writes.iter().filter(|write| matches!(write, Change::CreateLoadBalancer { .. }));
                assert_eq!(creates.count(), usize::from(!existing.contains(&new)), "{case}");
                for (at, record) in &world.snapshot.records.load_balancers {
                    assert!(record.status.members > 0 || !world.said_of(at, "Unattributed").is_empty(), "{case}");
                }
            }
        }
    }
}

#[test]
fn a_placement_from_before_a_move_does_not_move_its_claim_back() {
    let mut world = World::under(together("split")).serving([ingress("b"), ingress("a")]);
    let backup = world.snapshot.records.clone();
    world.policy = per_ingress();
    let mut world = world.serving([]);
    let addresses = ["a", "b"].map(|name| world.address(name));
    world.snapshot.records = backup;
    world.wait_checking(1800, &mut |world| assert!(world.serves("a") && world.serves("b")));
    assert_eq!(["a", "b"].map(|name| world.address(name)), addresses);
    assert!(world.writes.iter().all(|write| matches!(write, Change::AddTags { .. })), "{:?}", world.writes);
}
