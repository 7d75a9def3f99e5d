//! One claim's fault stays its own, and a long absence does no harm.

use berth_core::model::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::{World, known};

#[test]
fn a_bad_edit_keeps_its_last_routes_and_holds_up_no_neighbour() {
    for overflow in ["split", "refuse"] {
        for (bad, reason) in [
            (secure("b").with(GROUP, "Not A Name"), "Invalid"),
            (ingress("b").tls(), "WaitingForCertificate"),
            (secure("b").with(CERTIFICATE, "arn:1,arn:poison"), "RejectedByAWS"),
            (secure("b").route("poison.test", "/"), "RejectedByAWS"),
        ] {
            let mut world = World::under(together(overflow)).serving([secure("a"), secure("b")]);
            world.poison = Some("poison");
            world.apply(bad);
            world.apply(secure("a").route("more.test", "/"));
            world.run_checking(&mut |world| assert!(world.serves("a") && world.serves("b")));
            assert_eq!([world.verdict("a"), world.verdict("b")], ["Accepted", reason]);
            world.assert_says("b", "Accepted", "the last accepted configuration stays in place");
            assert!(world.reaches("a", "more.test", "/"));
            assert!(world.events.iter().all(|event| !event.warning || event.claim == id("b")), "{:?}", world.events);

            world.delete("a");
            world.rest();
            assert!(world.serves("b") && world.snapshot.cluster.ingresses.len() == 1);
        }
    }
}

#[test]
fn a_rejected_setting_is_taken_back_and_tried_again_later() {
    for overflow in ["split", "refuse"] {
        let mut world = World::under(together(overflow)).serving([secure("a")]);
        world.poison = Some("Policy-Next");
        let mut world = world.serving([secure("a").with(SSL_POLICY, "ELBSecurityPolicy-Next-2031-01")]);
        assert_eq!(world.verdict("a"), "RejectedByAWS");
        assert_eq!(world.snapshot.records.load_balancers[&world.home("a")].spec.settings.get("ssl-policy"), None);
        world.poison = None;
        world.wait(3600);
        assert_eq!(
            world.published("a").listeners[&443].spec.tls.as_ref().unwrap().policy,
            "ELBSecurityPolicy-Next-2031-01"
        );
    }
}

#[test]
fn a_rejected_newcomer_gets_no_address_and_can_be_mended_or_deleted() {
    let mut world = World::under(together("split")).serving([secure("a"), secure("c")]);
    world.poison = Some("poison");
    world.apply(secure("c").with(CIDRS, "10.0.0.0/8").with(PIN, "true"));
    let world = world.serving(["b", "d"].map(|name| ingress(name).with(CERTIFICATE, "arn:poison")));
    assert!(world.verdict("b") == "RejectedByAWS" && world.address("b").is_empty());
    let mut world = world.serving([secure("b")]);
    world.delete("d");
    world.rest();
    assert!(["a", "b", "c"].iter().all(|name| world.serves(name)) && world.snapshot.cluster.ingresses.len() == 3);
}

#[test]
fn a_new_side_that_aws_rejects_leaves_the_old_one_serving() {
    let mut world = World::new().serving([secure("a")]);
    let address = world.address("a");
    world.poison = Some("poison");
    let world = world.serving([ingress("a").with(CERTIFICATE, "arn:poison").with(SCHEME, PUBLIC)]);
    assert!(world.verdict("a") == "RejectedByAWS" && world.serves("a"));
    let world = world.serving([secure("a")]);
    assert_eq!((world.address("a"), world.count()), (address, 1));
}

#[test]
fn what_happened_while_the_controller_was_down_is_tidied() {
    let mut world = World::new().serving([secure("a"), secure("b"), ingress("forced")]);
    world.snapshot.cluster.ingresses.remove(&object_name("forced"));
    world.planner = Default::default();
    let world = world.serving([secure("a").with(GROUP, "g")]);
    assert!(world.serves("a") && world.serves("b") && !world.serves_at("a", &world.address("b")));
    assert_eq!((world.count(), world.snapshot.records.placements.len()), (2, 2));
}

#[test]
fn access_does_not_widen_while_a_stored_placement_asks_for_less() {
    let narrow = |name| ingress(name).with(CIDRS, "10.0.0.0/8");
    let mut world = World::under(together("split")).serving([narrow("a"), narrow("b")]);
    world.delete("a");
    world.apply(ingress("b"));
    world.snapshot.records.load_balancers = world.plan().records.load_balancers;
    assert_eq!(berth_core::build::build(&world.snapshot).lanes, [].into());
    world.rest();
    assert_eq!(world.ranges("b"), setting::ANYWHERE);
}

#[test]
fn a_load_balancer_that_was_deleted_by_hand_is_made_again() {
    let mut world = World::new().serving([ingress("a")]);
    world.snapshot.inventory.holdings.clear();
    world.rest();
    assert!(world.serves("a"));
}

#[test]
fn another_clusters_load_balancers_are_reported_and_left_alone() {
    let mut world = World::new();
    known(&mut world.snapshot.inventory.region).lookalikes.insert("playground-1".to_owned());
    assert!(world.rest().troubles[0].contains("playground-1") && world.writes.is_empty());
}

#[test]
fn without_subnets_for_its_scheme_a_claim_waits_and_says_why() {
    let mut world = World::new();
    world.snapshot.network.public_subnets = Known::Unknown("set --subnet".to_owned());
    let world = world.serving([ingress("a").with(SCHEME, PUBLIC), ingress("b")]);
    world.assert_says("a", "Accepted", "set --subnet");
    assert!(world.serves("b"));
}
