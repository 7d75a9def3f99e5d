//! Groups keep the load balancers that they can, so that DNS names stay.

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

fn on(name: &str, certificate: &str) -> Manifest {
    ingress(name).with(CERTIFICATE, certificate)
}

#[test]
fn the_only_ingress_keeps_its_address_when_it_gets_a_group_name() {
    let world = World::new().serving([ingress("a")]);
    let address = world.address("a");
    let world = world.serving([ingress("a").with(GROUP, "g")]).serving([ingress("b").with(GROUP, "g")]);
    assert_eq!((world.address("a"), world.address("b"), world.count()), (address.clone(), address, 1));
}

#[test]
fn a_rotation_one_by_one_is_served_at_once_and_moves_nobody() {
    let names = ["a", "b", "c", "d"];
    let mut world = World::new().serving(names.map(|name| on(name, "arn:old")));
    let address = world.address("a");
    for name in names {
        world.apply(on(name, "arn:new"));
        world.wait(400);
        let listener = &world.published(name).listeners[&443];
        let default = &listener.spec.tls.as_ref().unwrap().default_certificate;
        assert!(listener.certificates.contains("arn:new") || default.as_str() == "arn:new");
        assert_eq!(world.count(), 1);
    }
    world.rest();
    assert!(names.iter().all(|name| world.address(name) == address && world.condition(name, "Moving").is_none()));
}

#[test]
fn one_that_changes_its_certificate_alone_moves_after_the_settling_time() {
    let mut world = World::new().serving([on("a", "arn:old"), on("b", "arn:old")]);
    world.apply(on("a", "arn:new"));
    world.wait(599);
    world.assert_says("a", "Moving", "--move-settle");
    assert_eq!(world.count(), 1);
    world.wait(1);
    assert_ne!(world.address("a"), world.address("b"));
    world.rest();
    assert!(world.serves("a") && world.snapshot.records.ledger.moves.is_empty());
}

#[test]
fn a_group_takes_the_unwanted_load_balancer_that_holds_most_of_it() {
    let mut world = World::new().serving([on("a", "arn:1"), on("b", "arn:2"), on("c", "arn:2")]);
    let address = world.address("b");
    world.policy = together("split");
    world.rest();
    assert_eq!((world.address("a"), world.address("c"), world.count()), (address.clone(), address, 1));
}

#[test]
fn when_a_group_is_divided_the_larger_part_keeps_the_address() {
    let mut world = World::under(together("split")).serving([on("a", "arn:1"), on("b", "arn:2"), on("c", "arn:2")]);
    let address = world.address("a");
    world.policy = by_certificate();
    world.rest();
    assert!(world.address("b") == address && world.address("a") != address && world.serves("a"));
}

#[test]
fn members_that_cannot_join_the_rest_keep_their_load_balancer_as_a_sibling() {
    let mut world = World::new().serving([ingress("a"), ingress("b").with(CIDRS, "10.0.0.0/8")]);
    let addresses = ["a", "b"].map(|name| world.address(name));
    world.policy = together("split");
    world.rest();
    assert_eq!(["a", "b"].map(|name| world.address(name)), addresses);
    assert!(world.snapshot.records.load_balancers.values().all(|one| one.spec.key.as_str() == "all"));
}

#[test]
fn an_ingress_that_is_applied_again_a_minute_later_gets_its_load_balancer_back() {
    let mut world = World::new().serving([ingress("a")]);
    let before = world.published("a").arn.clone();
    world.delete("a");
    world.wait(60);
    assert!(world.snapshot.cluster.ingresses.is_empty() && world.count() == 1);
    let world = world.serving([ingress("a")]);
    assert!(world.serves("a") && world.published("a").arn == before);
}
