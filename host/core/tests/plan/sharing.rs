//! Who can live beside whom under `split`, and who may have a host.

use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

fn shared() -> World {
    World::under(together("split"))
}

#[test]
fn those_that_cannot_share_go_to_a_sibling_and_the_incumbent_stays() {
    let default_tls = ingress("b").with(SSL_POLICY, setting::DEFAULT_SSL_POLICY);
    let https_on_80 = ingress("b").with(CERTIFICATE, "arn:1").with(PORTS, r#"[{"HTTPS": 80}]"#);
    for (newcomer, load_balancers) in [
        (ingress("b"), 1),
        (default_tls.with(SCHEME, "internal").with(CIDRS, setting::ANYWHERE), 1),
        (ingress("b").with(SCHEME, PUBLIC), 2),
        (ingress("b").with(CIDRS, "10.0.0.0/8"), 2),
        (ingress("b").with(SSL_POLICY, "ELBSecurityPolicy-2016-08"), 2),
        (https_on_80, 2),
        (ingress("b").default_backend(), 2),
        (ingress("b").route("", "/any"), 2),
        (ingress("b").route("*.shop.test", "/"), 2),
        (ingress("b").route("*.other.test", "/"), 1),
        (ingress("a/b").default_backend(), 1),
    ] {
        let world = shared().serving([ingress("a").route("a.shop.test", "/")]);
        let (address, name) = (world.address("a"), newcomer.name.to_string());
        let world = world.serving([newcomer.clone()]);
        assert_eq!((world.count(), world.address("a")), (load_balancers, address), "{newcomer:?}");
        assert!(world.serves("a") && world.serves(&name));
    }
}

#[test]
fn nothing_is_repacked_and_what_the_policy_keeps_apart_stays_apart() {
    let world = shared().serving([ingress("a"), ingress("b").with(CIDRS, "10.0.0.0/8")]).serving([ingress("b")]);
    assert_eq!((world.count(), world.ranges("b").as_str()), (2, setting::ANYWHERE));
    assert_eq!(World::under(per_ingress()).serving([ingress("x/a"), ingress("x/b")]).count(), 2);
}

#[test]
fn settings_change_in_place_when_everyone_asks_for_the_same() {
    let mut world = shared().serving([ingress("a"), ingress("b")]);
    let address = world.address("a");
    for name in ["a", "b"] {
        world.apply(ingress(name).with(CIDRS, "10.0.0.0/8"));
        world.run();
    }
    world.rest();
    assert_eq!((world.address("a"), world.count(), world.ranges("b").as_str()), (address, 1, "10.0.0.0/8"));
}

#[test]
fn a_duplicate_route_costs_the_newcomer_that_route_until_the_incumbent_goes() {
    let older = shared().serving([ingress("x/b"), ingress("x/a")]);
    let mut world = older.serving([ingress("x/b").route("a.test", "/").route("a.test", "/b")]);
    assert!(world.serves("x/a") && world.serves("x/b") && world.reaches("x/b", "a.test", "/b"));
    world.assert_says("x/b", "Warned", "a.test/ (Prefix) is not served: Ingress/x/a had it first");
    world.delete("x/a");
    world.rest();
    assert!(world.reaches("x/b", "a.test", "/") && world.condition("x/b", "Warned").is_none());
}

#[test]
fn a_host_belongs_to_the_namespace_that_served_it_first() {
    let mut world = World::new().serving([ingress("b"), ingress("a")]).serving([ingress("b").route("a.test", "/b")]);
    assert_eq!(world.verdict("b"), "HostTaken");
    world.assert_says("b", "Accepted", "berth.dev/share-hosts-with: b");
    assert!(world.serves("b") && !world.reaches("b", "a.test", "/b"));
    world.delete("a");
    world.rest();
    assert!(world.reaches("b", "a.test", "/b"));
}

#[test]
fn leave_a_named_group_or_the_flag_lets_another_namespace_in() {
    let guest = || bare("b").route("a.test", "/b");
    let mut lax = shared();
    lax.snapshot.options.host_ownership = false;
    for world in [
        shared().serving([ingress("a").with(SHARE, "b"), guest()]),
        shared().serving([ingress("a").with(GROUP, "g"), guest().with(GROUP, "g")]),
        lax.serving([ingress("a"), guest()]),
    ] {
        assert!(world.serves("a") && world.reaches("b", "a.test", "/b"));
    }
}

#[test]
fn an_older_guest_does_not_become_the_owner_or_let_others_in() {
    let guest = ingress("b").route("a.test", "/b").with(SHARE, "c");
    let world = shared().serving([ingress("b"), ingress("a").with(SHARE, "b")]).serving([guest]);
    let world = world.serving([bare("c").route("a.test", "/c")]);
    assert_eq!(["a", "b", "c"].map(|name| world.verdict(name)), ["Accepted", "Accepted", "HostTaken"]);
}

#[test]
fn a_guest_that_loses_its_leave_keeps_what_it_serves_and_the_owner_is_told() {
    let guest = || ingress("b").route("a.test", "/b");
    let world = shared().serving([ingress("a").with(SHARE, "b"), guest()]);
    assert_eq!(world.condition("a", "Warned"), None);
    let world = world.serving([ingress("a")]).serving([guest().route("a.test", "/more")]);
    assert!(world.reaches("b", "a.test", "/b") && world.reaches("a", "a.test", "/more"));
    assert_eq!(world.verdict("b"), "HostTaken");
    world.assert_says("a", "Warned", "Ingress/b/b still serves a.test without leave");

    let world = world.serving([ingress("b")]);
    assert!(world.reaches("a", "a.test", "/b") && world.condition("a", "Warned").is_none());
}

#[test]
fn a_claim_that_finds_no_place_takes_no_host() {
    let mut world = shared();
    world.limit(Quota::Rules, 1);
    let world = world.serving([ingress("a").route("b.test", "/"), ingress("b")]);
    assert!(world.serves("b") && !world.serves("a"));
}

#[test]
fn one_host_on_two_load_balancers_of_one_scheme_gets_a_warning() {
    let twin = |name| bare(name).route("a.test", "/");
    let world = World::new().serving([ingress("x/a"), twin("x/b"), twin("x/c").with(SCHEME, PUBLIC)]);
    world.assert_says("x/a", "Warned", "a.test is also on");
    assert_eq!(world.condition("x/c", "Warned"), None);
}

#[test]
fn in_nodes_mode_each_certificate_gets_a_listener_and_hosts_are_the_proxys_job() {
    let mut world = World::new();
    world.snapshot.options.target_mode = TargetMode::Nodes;
    let claim = |name, arn| bare(name).route("same.test", "/").with(CERTIFICATE, arn);
    let world = world.serving([claim("a", "arn:1"), claim("b", "arn:1"), claim("c", "arn:2").with(SCHEME, PUBLIC)]);
    assert!(world.count() == 2 && world.address("a") == world.address("b"));
    assert!(
        world.load_balancers().all(|one| list(one.listeners.keys()) == "443" && one.listeners[&443].rules.is_empty())
    );
    world.assert_says("a", "Warned", "admits more and reaches the same proxy");
}
