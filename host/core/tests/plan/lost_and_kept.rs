//! What no claim can account for after records were lost is kept.

use berth_core::model::*;
use berth_core::text::list;

use crate::balanced::{A, B, service};
use crate::losses::*;
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

#[test]
fn a_claim_that_is_unreadable_when_its_record_is_lost_keeps_its_routes() {
    for (loss, mended) in [ALL, PLACEMENTS].into_iter().flat_map(|loss| [(loss, true), (loss, false)]) {
        let world = World::new().serving([secure("a"), secure("b")]);
        let mut world = world.serving([secure("b").with(GROUP, "Not A Name")]);
        let address = world.address("b");
        world.lose(loss);
        world.rest();
        assert!(world.writes.is_empty() && world.serves("b"), "{:?}", world.writes);

        world.apply(secure("a").route("more.test", "/"));
        world.rest();
        assert!(world.reaches("a", "more.test", "/") && world.serves("b"));
        world.assert_says("b", "Ready", "Ingress/b/b has lost its Placement");

        if mended {
            world.apply(secure("b"));
        } else {
            world.delete("b");
        }
        world.rest();
        assert_eq!(world.serves_at("b", &address), mended);
        world.delete("a");
        world.delete("b");
        world.rest();
        world.assert_empty();
    }
}

#[test]
fn an_unreadable_claim_keeps_a_load_balancer_that_it_has_to_itself() {
    let own = || secure("a").default_backend().with(CIDRS, NARROW);
    for loss in LOSSES {
        let mut world = World::new().serving([own()]).balancing([service(B)]);
        let before = world.essentials();
        world.apply(own().with(GROUP, "Not A Name"));
        world.put(service(B).with("healthcheck-interval", "1"));
        world.lose(loss);
        world.rest();
        assert_eq!(world.writes, []);

        world.apply(own());
        world.put(service(B));
        world.rest();
        assert_eq!((world.essentials(), &world.writes[..]), (before, &[][..]));
    }
}

#[test]
fn claims_that_are_out_of_view_keep_all_they_have() {
    for (number, estate) in ESTATES.iter().enumerate() {
        for loss in [ALL, PLACEMENTS] {
            let mut world = estate();
            let (before, options) = (world.essentials(), world.snapshot.options.clone());
            world.snapshot.options.ingress_classes.clear();
            world.snapshot.options.load_balancer_classes.clear();
            world.lose(loss);
            world.rest();
            world.snapshot.options = options;
            world.rest();
            world.assert_restored(&before, number);
        }
    }
}

#[test]
fn with_every_claim_gone_too_all_is_kept() {
    for (number, estate) in ESTATES.iter().enumerate() {
        let mut world = estate();
        world.lose(ALL);
        world.snapshot.cluster = Cluster::default();
        assert_eq!(world.rest().troubles.len(), world.count(), "estate {number}");
        assert_eq!(world.writes, [], "estate {number}");
    }
}

#[test]
fn https_stays_while_the_imported_certificates_cannot_be_listed() {
    let mut world = World::new().importing();
    world.issue("a/tls", &["a.test"]);
    let mut world = world.serving([ingress("a").secret("tls")]);
    let before = world.essentials();
    let imports = std::mem::replace(&mut world.snapshot.inventory.imports, Known::Unknown("Timeout".to_owned()));
    world.lose(ALL);
    world.rest();
    world.assert_says("a", "Accepted", "cannot be listed: Timeout");
    world.snapshot.inventory.imports = imports;
    world.rest();
    assert_eq!((world.essentials(), &world.writes[..]), (before, &[][..]));
}

#[test]
fn a_port_stays_with_the_service_that_had_it_first() {
    for loss in LOSSES {
        let world = World::under(together("refuse")).balancing([service(A), service(B).tcp(&[81])]);
        let mut world = world.balancing([service(A).tcp(&[80, 81]), service("c")]);
        world.lose(loss);
        world.rest();
        world.assert_says(A, "Accepted", "Service/b/b already has port 81");
        assert_eq!(world.writes, []);
    }
}

#[test]
fn a_newcomer_does_not_take_the_default_backend_of_an_unreadable_claim() {
    let mut world = World::under(together("refuse")).serving([bare("a").default_backend()]);
    world.apply(bare("a").default_backend().with(GROUP, "Not A Name"));
    world.lose(ALL);
    world.apply(bare("b").default_backend());
    world.rest();
    world.assert_says("b", "Accepted", "Ingress/a/a has lost its Placement, and may have port 80");
    assert_eq!(world.writes, []);
}

#[test]
fn a_claim_that_turned_internal_meanwhile_says_that_it_is_exposed_until_its_move_is_approved() {
    let mut world = World::new().serving([ingress("a").with(SCHEME, PUBLIC)]);
    world.lose(ALL);
    world.apply(ingress("a"));
    world.rest();
    assert!(world.writes.is_empty() && world.condition("a", "Exposed").is_some());
    world.approve();
    world.wait_checking(1800, &mut |world| assert!(world.serves("a")));
    assert_eq!((world.published("a").scheme, world.count()), (Scheme::Internal, 1));
}

#[test]
fn the_routes_of_a_claim_that_went_meanwhile_are_kept_and_reported_until_an_operator_lets_them_go() {
    let ways: [fn(&mut World, &str); 2] = [World::delete, World::force_delete];
    for (loss, delete) in [ALL, PLACEMENTS].into_iter().flat_map(|loss| ways.map(|delete| (loss, delete))) {
        let mut world = World::under(together("split")).serving([secure("a"), ingress("b").with(CERTIFICATE, "arn:2")]);
        let (home, address) = (world.home("a"), world.address("a"));
        world.lose(loss);
        delete(&mut world, "b");
        let troubles = world.rest().troubles;
        assert_eq!((&world.writes[..], world.snapshot.cluster.ingresses.len()), (&[][..], 1));
        let said = world.said_of(&home, "Unattributed");
        assert!(said.contains("b.test") && said.contains("arn:2") && !said.contains("a.test"), "{said}");
        assert_eq!(troubles, [said]);

        let mut world = world.serving([secure("a").route("more.test", "/")]).serving([secure("a")]);
        assert!(world.serves_at("b", &address) && !world.reaches("a", "more.test", "/"));

        world.managed(&home).spec.unattributed.clear();
        assert_eq!(world.rest().troubles, [""; 0]);
        assert!(world.serves("a") && !world.serves_at("b", &address));
        world.delete("a");
        world.rest();
        world.assert_empty();
    }
}

#[test]
fn a_guests_route_is_not_taken_for_a_leftover_of_the_hosts_owner() {
    let world = World::under(together("split")).serving([ingress("a").with(SHARE, "guest")]);
    let mut world = world.serving([bare("guest").route("a.test", "/guest")]);
    world.lose(ALL);
    world.force_delete("guest");
    assert!(world.rest().troubles.concat().contains("/guest"));
    assert_eq!(world.writes, []);
}

#[test]
fn a_load_balancer_that_nobody_claims_is_kept_and_reported_until_an_operator_lets_it_go() {
    let mut world = World::new().serving([ingress("a").default_backend()]);
    let (home, address) = (world.home("a"), world.address("a"));
    world.lose(ALL);
    world.force_delete("a");
    world.rest();
    assert!(world.writes.is_empty() && world.serves_at("a", &address), "{:?}", world.writes);
    assert!(world.said_of(&home, "Unattributed").contains("clear spec.unattributed"));
    assert!(world.said_of(&home, "Kept").contains("lost its record"));

    world.managed(&home).spec.unattributed.clear();
    world.rest();
    world.assert_empty();
}

#[test]
fn a_claim_that_is_applied_again_takes_up_what_was_kept() {
    let mut world = World::new().serving([ingress("a").with(CIDRS, NARROW)]);
    let before = world.essentials();
    world.lose(ALL);
    world.force_delete("a");
    world.rest();
    world.apply(ingress("a").with(CIDRS, NARROW));
    assert_eq!(world.rest().troubles, [""; 0]);
    assert_eq!((world.essentials(), &world.writes[..]), (before, &[][..]));
}

#[test]
fn a_newcomer_does_not_widen_access_to_what_is_kept() {
    let narrow = |name| ingress(name).with(CIDRS, NARROW);
    for overflow in ["split", "refuse"] {
        let mut world = World::under(together(overflow)).serving([narrow("a")]);
        let address = world.address("a");
        world.lose(ALL);
        world.force_delete("a");
        world.rest();
        world.apply(ingress("b").with(CIDRS, setting::ANYWHERE));
        world.rest();
        assert!(world.serves_at("a", &address));
        assert_eq!(list(world.admitted(world.at(&address).unwrap(), 80)), NARROW, "{overflow}");
    }
}
