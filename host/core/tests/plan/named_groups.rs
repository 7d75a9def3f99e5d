//! Groups with `refuse`: one load balancer, inherited settings, and guarded ones.

use berth_core::model::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

const OFFICE: &str = "10.0.0.0/8";

#[test]
fn members_inherit_what_they_leave_unset() {
    let world = World::new().serving([member("a"), member("b").with(SCHEME, PUBLIC).with(CIDRS, OFFICE)]);
    let world = world.serving([member("c")]);
    assert!(["a", "b", "c"].iter().all(|name| world.serves(name)));
    assert_eq!(
        (world.count(), world.published("c").scheme, world.ranges("c").as_str()),
        (1, Scheme::InternetFacing, OFFICE)
    );
}

#[test]
fn a_newcomer_changes_no_guarded_setting_not_even_a_default() {
    for (key, value) in [(SCHEME, PUBLIC), (CIDRS, OFFICE)] {
        let mut world = World::new().serving([member("a")]);
        world.apply(member("b").with(key, value));
        world.rest();
        assert_eq!((world.verdict("b"), &world.writes[..]), ("Conflict", &[][..]));
        world.assert_says("b", "Accepted", value);
    }
}

#[test]
fn a_newcomer_may_state_a_tls_policy_but_not_contradict_one() {
    let stating = |name, policy| member(name).with(CERTIFICATE, "arn:1").with(SSL_POLICY, policy);
    let world = World::new().serving([member("a")]).serving([stating("b", "ELBSecurityPolicy-2016-08")]);
    let world = world.serving([stating("c", "ELBSecurityPolicy-FS-2018-06")]);
    assert_eq!(world.published("a").listeners[&443].spec.tls.as_ref().unwrap().policy, "ELBSecurityPolicy-2016-08");
    world.assert_says("c", "Accepted", "but is ELBSecurityPolicy-2016-08 for Ingress/b/b");
}

#[test]
fn a_member_takes_its_setting_back_though_a_crash_has_struck_it_off_the_record() {
    let mut world = World::new().serving([member("a").with(CIDRS, OFFICE)]);
    for record in world.snapshot.records.load_balancers.values_mut() {
        std::sync::Arc::make_mut(record).spec.set_by.clear();
    }
    assert_eq!(world.serving([member("a")]).ranges("a"), setting::ANYWHERE);
}

#[test]
fn nothing_loosens_because_a_member_left() {
    let ways: [fn(&mut World); 3] = [
        |world| world.delete("a"),
        |world| world.apply(ingress("a")),
        |world| world.apply(ingress("a").with(GROUP, "other").with(CIDRS, setting::ANYWHERE)),
    ];
    for leave in ways {
        let mut world = World::new().serving([member("a").with(CIDRS, OFFICE), member("b")]);
        leave(&mut world);
        let world = world.serving([]).serving([member("c").with(CIDRS, setting::ANYWHERE)]);
        assert_eq!((world.ranges("b").as_str(), world.verdict("c")), (OFFICE, "Conflict"));
    }
}

#[test]
fn the_member_that_set_a_range_may_change_it_and_a_junior_one_may_not() {
    let world = World::new().serving([member("a").with(CIDRS, OFFICE), member("b")]);
    let world = world.serving([member("b").with(CIDRS, setting::ANYWHERE)]);
    assert_eq!((world.ranges("a").as_str(), world.verdict("b"), world.serves("b")), (OFFICE, "Conflict", true));
    let world = world.serving([member("b"), member("a").with(CIDRS, "10.1.0.0/16")]);
    assert_eq!(world.ranges("b"), "10.1.0.0/16");
    assert_eq!(world.serving([member("a")]).ranges("b"), setting::ANYWHERE);
}

#[test]
fn only_a_group_that_it_names_itself_makes_a_claim_public() {
    let world = World::under(together("refuse")).serving([ingress("a").with(SCHEME, PUBLIC)]);
    let world = world.serving([ingress("b"), member("c")]);
    assert_eq!([world.verdict("b"), world.verdict("c")], ["Conflict"; 2]);

    let world = World::under(together("refuse")).serving([ingress("a"), ingress("b")]);
    let world = world.serving([ingress("a").with(SCHEME, PUBLIC)]);
    assert_eq!((world.verdict("a"), world.published("b").scheme), ("Conflict", Scheme::Internal));
}

#[test]
fn a_group_changes_its_scheme_as_one_and_takes_its_ranges_along() {
    let public = |name| member(name).with(SCHEME, PUBLIC);
    let mut world = World::new().serving([public("gone").with(CIDRS, OFFICE), public("a"), member("b")]);
    world.delete("gone");
    let world = world.serving([]).serving([member("a").with(SCHEME, "internal")]);
    assert!(world.serves("a") && world.serves("b") && world.count() == 1);
    assert_eq!((world.published("b").scheme, world.ranges("b").as_str()), (Scheme::Internal, OFFICE));
}

#[test]
fn a_member_that_cannot_have_the_tighter_access_it_asks_for_is_told_that_it_is_exposed() {
    let public = |name| member(name).with(SCHEME, PUBLIC);
    let world = World::new().serving([public("a"), public("b")]).serving([member("b").with(SCHEME, "internal")]);
    assert_eq!((world.verdict("b"), world.count()), ("Conflict", 1));
    assert!(world.condition("b", "Exposed").is_some() && world.condition("a", "Exposed").is_none());

    let world = world.serving([member("a").with(SCHEME, "internal")]);
    assert_eq!((world.published("b").scheme, world.count()), (Scheme::Internal, 1));
    assert_eq!(world.condition("b", "Exposed"), None);
}

#[test]
fn a_port_has_one_default_backend() {
    let world = World::new().serving([member("a").default_backend(), member("b"), member("c").default_backend()]);
    assert!(world.reaches("a", "unknown.test", "/") && world.serves("b"));
    world.assert_says("c", "Accepted", "Ingress/a/a already has the defaultBackend of port 80");
}
