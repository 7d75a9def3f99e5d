//! Which Ingresses are claims, and when one stops being one.

use berth_core::model::*;

use crate::manifests::*;
use crate::policies::keyed;
use crate::world::World;

fn with_class(name: &str, controller: &str, is_default: bool) -> World {
    let mut world = World::new();
    let class = IngressClass { controller: controller.to_owned(), is_default, parameters: None };
    world.snapshot.cluster.classes.insert(name.to_owned(), class);
    world
}

#[test]
fn the_class_decides_and_the_rest_are_told_which_flag_would_claim_them() {
    let mut world = with_class("ours", "berth.dev/berth", false).serving([
        ingress("flag"),
        ingress("object").class(Some("ours")),
        ingress("old").class(None).with("kubernetes.io/ingress.class", "berth"),
        ingress("other").class(Some("nginx")).with("kubernetes.io/ingress.class", "berth"),
        ingress("none").class(None),
    ]);
    assert!(["flag", "object", "old"].iter().all(|name| world.serves(name)) && world.count() == 3);
    let unclaimed = world.plan().unclaimed;
    assert!(unclaimed[&id("other")].contains("--ingress-class nginx"));
    assert!(unclaimed[&id("none")].contains("--watch-ingress-without-class"));
}

#[test]
fn one_without_a_class_needs_our_default_class_or_the_flag() {
    let is_served = |world: World| world.serving([ingress("a").class(None)]).serves("a");
    assert!(is_served(with_class("ours", "berth.dev/berth", true)));
    assert!(!is_served(with_class("theirs", "berth.dev/other", true)));
    let mut world = World::new();
    world.snapshot.options.watch_ingress_without_class = true;
    assert!(is_served(world));
}

#[test]
fn a_class_with_parameters_that_cannot_be_read_is_not_served() {
    for (parameters, verdict) in [("IngressClassParams/x", "WaitingForParameters"), ("Other/x", "InvalidClass")] {
        let mut world = with_class("berth", "berth.dev/berth", false);
        world.snapshot.cluster.classes.get_mut("berth").unwrap().parameters = Some(parameters.to_owned());
        let world = world.serving([ingress("a")]);
        assert_eq!((world.verdict("a"), world.count()), (verdict, 0));
    }
}

#[test]
fn a_class_that_vanishes_changes_nothing_in_aws() {
    let mut world = with_class("ours", "berth.dev/berth", false).serving([ingress("a").class(Some("ours"))]);
    let classes = std::mem::take(&mut world.snapshot.cluster.classes);
    world.rest();
    assert_eq!(world.verdict("a"), "OutOfView");
    world.snapshot.cluster.classes = classes;
    world.rest();
    assert_eq!((world.verdict("a"), &world.writes[..]), ("Accepted", &[][..]));
}

#[test]
fn a_namespace_that_is_no_longer_watched_keeps_all_it_has_whatever_the_policy_says() {
    let needs_annotation =
        keyed("strict", |claim| (claim.id.to_string(), if claim.annotations.is_empty() { "!evict" } else { "split" }));
    let mut world = World::under(needs_annotation).serving([ingress("a").with("team", "a")]);
    let address = world.address("a");
    world.snapshot.options.namespaces = ["b".to_owned()].into();
    world.snapshot.cluster = Cluster::default();
    world.rest();
    assert!(world.writes.is_empty() && world.serves_at("a", &address));
    world.assert_says("a", "Accepted", "--namespace a");
}

#[test]
fn one_that_changes_its_own_class_is_released() {
    let mut world = World::new().serving([ingress("a")]);
    assert_eq!(world.snapshot.cluster.ingresses[&object_name("a")].finalizers, ["berth.dev/berth"]);
    world.apply(ingress("a").class(Some("nginx")));
    world.rest();
    world.assert_empty();
}

#[test]
fn the_next_controllers_address_is_left_alone() {
    let mut world = World::new().serving([ingress("a")]);
    world.apply(ingress("a").class(Some("nginx")));
    world.object("a").addresses = vec!["nginx.test".to_owned()];
    world.rest();
    assert_eq!((world.address("a").as_str(), world.count()), ("nginx.test", 0));
}
