//! An HTTP-01 solver rides on the load balancer that has its host, and changes nothing else there.

use berth_core::model::*;
use berth_core::plan::group_request;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::{broken, together};
use crate::world::World;

const CHALLENGE: &str = "/.well-known/acme-challenge/t0-K_en";
const REDIRECT: &str = "alb.ingress.kubernetes.io/ssl-redirect";

fn labelled(mut manifest: Manifest) -> Manifest {
    manifest.object.labels.insert("acme.cert-manager.io/http01-solver".to_owned(), "true".to_owned());
    manifest
}

fn solver(name: &str, host: &str) -> Manifest {
    labelled(bare(name).route(host, CHALLENGE))
}

fn secured(mut world: World, manifest: Manifest) -> World {
    world.issue("a/tls", &["a.test"]);
    world.importing().serving([manifest.secret("tls")])
}

impl World {
    fn solves_at(&self, address: &str) -> Option<String> {
        self.get(address, Some(80), "a.test", CHALLENGE).map(|service| service.to_string())
    }
}

#[test]
fn only_the_challenge_is_served_and_nothing_is_left_of_it() {
    let jwt = r#"{"jwksEndpoint": "https://id.test/keys", "issuer": "https://id.test"}"#;
    for manifest in [
        ingress("a"),
        ingress("a").with(REDIRECT, "443"),
        ingress("a").with("alb.ingress.kubernetes.io/jwt-validation", jwt),
        ingress("a").with("alb.ingress.kubernetes.io/group.order", "-1000").default_backend(),
        ingress("a").with(PORTS, r#"[{"HTTPS": 443}]"#).with(CIDRS, "10.0.0.0/8"),
    ] {
        let mut world = secured(World::new(), manifest);
        let (before, asked) = (world.snapshot.clone(), group_request(&world.snapshot, "by-certificate"));
        let (address, ranges) = (world.address("a"), world.admitted(world.published("a"), 443));
        let others = |world: &World| {
            let requests = [(80, "/"), (80, &*format!("{CHALLENGE}/more")), (443, CHALLENGE)];
            requests.map(|(port, path)| world.get(&address, Some(port), "a.test", path))
        };
        let answers = others(&world);

        world.apply(solver("a/solver", "a.test").with(CIDRS, "0.0.0.0/0").with(SCHEME, PUBLIC));
        world.wait_checking(60, &mut |world| assert_eq!(others(world), answers));
        world.assert_silent();
        assert_eq!(world.solves_at(&address).as_deref(), Some("a/solver"));
        assert_eq!((world.address("a/solver"), world.admitted(world.published("a"), 80)), (address.clone(), ranges));
        assert_eq!(world.writes.iter().filter(|it| matches!(it, Change::CreateRule { .. })).count(), 1);
        assert_eq!(group_request(&world.snapshot, "by-certificate"), asked);
        assert!(world.events.iter().all(|event| !event.warning && event.claim == id("a/solver")));

        world.delete("a/solver");
        world.rest();
        assert_eq!(world.snapshot.inventory.holdings, before.inventory.holdings);
        assert_eq!(world.snapshot.inventory.security_groups, before.inventory.security_groups);
        assert!(world.snapshot.records.placements.keys().eq(before.records.placements.keys()));
    }
}

#[test]
fn it_rides_before_the_first_certificate_with_or_without_a_class() {
    for (class, mode) in [(Some("berth"), TargetMode::Auto), (None, TargetMode::Auto), (None, TargetMode::Nodes)] {
        let mut world = World::new().importing();
        world.snapshot.options.target_mode = mode;
        world.lack("a/tls");
        let carrier = ingress("a").with(PORTS, r#"[{"HTTPS": 443}]"#).secret("tls");
        let theirs = solver("a/theirs", "a.test").class(Some("nginx"));
        let mut world = world.serving([solver("a/solver", "a.test").class(class), theirs, carrier]);
        let listeners = &world.published("a/solver").listeners;
        assert_eq!((world.count(), list(listeners.keys()), listeners[&80].rules.len()), (1, "80".to_owned(), 1));
        assert!(listeners[&80].rules.values().all(|rule| rule.action.is_open()));
        assert!(!listeners[&80].spec.default_action.is_of_use());
        assert_eq!(world.address("a/theirs"), "");

        world.delete("a");
        world.rest();
        assert_eq!((world.verdict("a/solver"), world.address("a/solver")), ("WaitingForIngress", String::new()));
        world.delete("a/solver");
        world.rest();
        world.assert_empty();
    }
}

#[test]
fn another_namespace_gets_no_challenge() {
    let mut listing = ingress("b");
    listing.object.rules.push(IngressRule { host: Some("a.test".to_owned()), paths: Vec::new() });
    for neighbour in [ingress("b"), listing, bare("b").route("a.test", "/guest")] {
        let world = World::under(together("split")).importing();
        let world = world.serving([ingress("a").with(SHARE, "b"), neighbour, solver("b/solver", "a.test")]);
        assert_eq!(
            (world.count(), world.verdict("b"), world.verdict("b/solver")),
            (1, "Accepted", "WaitingForIngress")
        );
        assert_eq!(world.solves_at(&world.address("a")).as_deref(), Some("a/a"));
    }
}

#[test]
fn the_label_carries_no_other_route() {
    for manifest in [
        bare("a/solver").route("a.test", "/admin"),
        bare("a/solver").route("a.test", "/.well-known/acme-challenge/"),
        bare("a/solver").route("a.test", "/.well-known/acme-challenge/*"),
        bare("a/solver").route("a.test", "/.well-known/acme-challenge/../../admin"),
        bare("a/solver").route("*.test", CHALLENGE),
        bare("a/solver").route("", CHALLENGE),
        solver("a/solver", "a.test").route("a.test", "/admin"),
        solver("a/solver", "a.test").default_backend(),
    ] {
        let mut world = secured(World::new(), ingress("a"));
        world.apply(labelled(manifest));
        world.rest();
        assert_eq!((world.verdict("a/solver"), &world.writes[..]), ("Invalid", &[][..]));
    }
}

#[test]
fn it_needs_neither_the_policy_nor_a_readable_carrier() {
    let mut world = secured(World::new(), ingress("a"));
    world.policy = broken();
    world.apply(ingress("a").secret("tls").with(SCHEME, "typo"));
    world.apply(solver("a/solver", "a.test"));
    world.rest();
    assert_eq!(world.solves_at(&world.address("a")).as_deref(), Some("a/solver"));
}

#[test]
fn it_is_on_both_sides_of_a_move() {
    let mut world = secured(World::new(), ingress("a")).serving([solver("a/solver", "a.test")]);
    let old = world.address("a");
    world.apply(ingress("a").secret("tls").with(SCHEME, PUBLIC));
    world.wait(60);
    let new = world.address("a");
    assert!(old != new && world.address("a/solver") == new);
    assert_eq!([&old, &new].map(|at| world.solves_at(at).unwrap()), ["a/solver"; 2]);
    world.rest();
    assert_eq!(world.count(), 1);
}

#[test]
fn at_a_full_quota_solvers_take_turns_and_move_nobody() {
    let mut world = World::new();
    world.limit(Quota::Rules, 3);
    let second = labelled(bare("a/second").route("a.test", &format!("{CHALLENGE}2")));
    let mut world = secured(world, ingress("a")).serving([solver("a/solver", "a.test"), second]);
    assert_eq!((world.verdict("a/solver"), world.verdict("a/second")), ("Accepted", "WaitingForQuota"));
    world.delete("a/solver");
    world.rest();
    assert_eq!((world.address("a/second"), world.count()), (world.address("a"), 1));
}

#[test]
fn without_the_flag_it_is_an_ingress_like_any_other() {
    let mut world = World::new().importing().serving([ingress("a"), solver("a/solver", "a.test")]);
    world.snapshot.options.import_tls_secrets = false;
    world.rest();
    assert_eq!((world.count(), world.solves_at(&world.address("a")).as_deref()), (2, Some("a/a")));
}
