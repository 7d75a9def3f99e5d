//! What is carried out before every load balancer has been read.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::changes::differing;
use berth_core::model::{ClaimId, Holdings, LoadBalancerId, NOT_READ_YET};

use crate::manifests::*;
use crate::world::World;

/// `read` and `unread` have a load balancer each, and a new path each.
fn starting() -> World {
    let mut world = World::new().serving(["read", "unread"].map(ingress));
    let unread = Holdings { unknown: Some(NOT_READ_YET.to_owned()), ..Holdings::default() };
    let at = world.home("unread");
    world.snapshot.inventory.holdings.insert(at, Arc::new(unread));
    for name in ["read", "unread"] {
        world.apply(ingress(name).route(&format!("{name}.test"), "/new"));
    }
    world
}

/// The load balancers to read first, and the Placements that are written.
fn early(world: &mut World) -> (BTreeSet<LoadBalancerId>, Vec<ClaimId>) {
    let mut plan = world.plan();
    let edited = plan.keep_only_edits(&world.snapshot);
    assert!(plan.objects.hold.is_empty() && plan.objects.addresses.is_empty() && plan.objects.release.is_empty());
    (edited, differing(&world.snapshot.records.placements, &plan.records.placements).cloned().collect())
}

#[test]
fn an_edit_is_stored_once_its_load_balancer_is_read_and_a_newcomer_waits() {
    let mut world = starting();
    world.apply(ingress("new"));
    let both = ["read", "unread"].map(|name| world.home(name)).into();
    assert_eq!(early(&mut world), (both, vec![id("read")]));
}

#[test]
fn a_move_waits() {
    let mut world = starting();
    world.apply(ingress("read").with(SCHEME, PUBLIC));
    let unread = [world.home("unread")].into();
    assert_eq!(early(&mut world), (unread, Vec::new()));
}

#[test]
fn nothing_is_done_while_a_record_is_lost() {
    let mut world = starting();
    world.snapshot.records.placements.remove(&id("unread"));
    assert_eq!(early(&mut world), Default::default());
}
