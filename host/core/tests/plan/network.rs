//! Subnets, IP address types, security groups and sources.

use std::sync::Arc;

use berth_core::forecast::{assume, forecast};
use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::{by_certificate, pair, together};
use crate::world::{World, known};

const GROUPS: &str = "security-groups";
const LISTS: &str = "security-group-prefix-lists";
const TYPE: &str = "ip-address-type";
const LIST: &str = "pl-0a1b2c3d";

/// With the groups `sg-office`, `sg-vpn` and two twins, and subnets whose first letter is their zone.
fn furnished(mut world: World) -> World {
    for (id, name) in [("sg-office", "office"), ("sg-vpn", "vpn"), ("sg-1", "twin"), ("sg-2", "twin")] {
        let group = SecurityGroup { tags: [pair("Name", name)].into(), ..SecurityGroup::default() };
        known(&mut world.snapshot.inventory.security_groups).insert(id.into(), group);
    }
    let subnets = [("a4", "old"), ("b4", "old"), ("a6", "new"), ("b6", "new")].map(|(id, name)| {
        let tags = [pair("Name", name)].into();
        (id.into(), VpcSubnet { zone: id[..1].to_owned(), has_ipv6: id.ends_with('6'), tags, ..VpcSubnet::default() })
    });
    world.snapshot.inventory.extras.subnets = Known::Known(Arc::new(subnets.into()));
    world
}

fn world() -> World {
    furnished(World::new())
}

/// The groups that are attached, and what they admit.
fn clients(world: &World, name: &str) -> String {
    let all = world.snapshot.inventory.security_groups.get().unwrap();
    let shown = world.published(name).security_groups.iter().map(|id| match &all[id] {
        group if !group.tags.contains_key(tags::INSTALLATION) => id.to_string(),
        group if !group.tags.contains_key(tags::LOAD_BALANCER) => "backend".to_owned(),
        group => list(group.rules.iter().map(|rule| &rule.permission).collect::<std::collections::BTreeSet<_>>()),
    });
    let mut shown: Vec<_> = shown.collect();
    shown.sort();
    shown.join(" + ").replace(" to port 80", "")
}

#[test]
fn what_cannot_work_is_refused() {
    for (manifest, words) in [
        (ingress("a").alb("subnets", "subnet-0a1b2c3d"), "2 or more zones"),
        (ingress("a").alb("subnets", "a4"), "2 or more zones"),
        (ingress("a").alb("subnets", "old,a6"), "a4 and a6 are both in a"),
        (ingress("a").alb("subnets", "old,c"), "the VPC has no subnet \"c\""),
        (ingress("a").alb("subnets", "old").alb(TYPE, "dualstack"), "a4 has no IPv6 range"),
        (ingress("a").alb(TYPE, "dualstack-without-public-ipv4"), "needs the scheme internet-facing"),
        (ingress("a").alb(GROUPS, "twin"), "several are called \"twin\" (sg-1, sg-2)"),
        (ingress("a").alb(GROUPS, "nobody"), "no security group \"nobody\""),
        (ingress("a").alb(GROUPS, "office").with(CIDRS, "10.0.0.0/8"), "cannot be held to inbound-cidrs"),
        (ingress("a").alb(LISTS, "office"), "not the id of a prefix list"),
    ] {
        world().assert_refuses(manifest, words);
    }
}

#[test]
fn no_group_of_berths_can_be_named() {
    let mut world = world().serving([ingress("a").alb("tags", "Name=office")]);
    for id in world.published("a").security_groups.clone() {
        world.assert_refuses(ingress("b").alb(GROUPS, id.as_str()), "is managed by Berth");
    }
    // Nor does one stand in the way of the group whose name it has taken.
    assert_eq!(clients(&world.serving([ingress("b").alb(GROUPS, "office")]), "b"), "sg-office");
}

#[test]
fn named_groups_come_before_new_routes_and_go_after_old_ones() {
    let secret = |host, groups| ingress("a").route(host, "/").alb(GROUPS, groups);
    let mut world = world().serving([ingress("a")]);
    let managed = |it: Manifest| it.alb("manage-backend-security-group-rules", "true");
    assert_eq!(
        world.edit(managed(secret("x.test", "office"))),
        ["SetSecurityGroups", "CreateRule", "DeleteSecurityGroup"]
    );
    assert_eq!(clients(&world, "a"), "backend + sg-office");
    assert_eq!(world.edit(managed(secret("y.test", "vpn"))), ["DeleteRule", "SetSecurityGroups", "CreateRule"]);
    let calls = world.edit(managed(ingress("a").alb(GROUPS, "vpn,sg-office")));
    assert_eq!(calls, ["DeleteRule", "SetSecurityGroups"]);

    world.edit(secret("x.test", "office").with(CIDRS, setting::ANYWHERE));
    assert_eq!(clients(&world, "a"), "sg-office");
    world.edit(managed(secret("x.test", "office")));
    assert_eq!(world.edit(ingress("a")), ["CreateSecurityGroup", "Grant", "DeleteRule", "SetSecurityGroups"]);
    assert_eq!(clients(&world, "a"), "0.0.0.0/0 + backend");
}

#[test]
fn ipv6_is_admitted_only_as_asked() {
    let dual = || ingress("a").alb(TYPE, "dualstack");
    let mut world = world().serving([ingress("a")]);
    for (manifest, admitted) in [
        (dual(), "0.0.0.0/0, ::/0"),
        (dual().with(CIDRS, setting::ANYWHERE), "0.0.0.0/0"),
        (dual().with(CIDRS, "2001:db8::1/32").alb(LISTS, LIST), "2001:db8::/32, pl-0a1b2c3d"),
        (ingress("a").alb(LISTS, LIST), LIST),
        (ingress("a").alb(LISTS, LIST).with(CIDRS, setting::ANYWHERE), "0.0.0.0/0, pl-0a1b2c3d"),
        (ingress("a"), "0.0.0.0/0"),
    ] {
        let is_dual = manifest.object.annotations.keys().any(|key| key.ends_with(TYPE));
        world.edit(manifest);
        assert_eq!(clients(&world, "a").replace("backend + ", "").replace(" + backend", ""), admitted);
        assert_eq!((world.count(), world.published("a").address_type == AddressType::DualStack), (1, is_dual));
    }
}

#[test]
fn subnets_and_the_address_type_change_in_the_order_that_aws_needs() {
    let mut world = world().serving([ingress("a")]);
    let discovered = world.published("a").subnets.clone();
    let calls = world.edit(ingress("a").alb("subnets", "new").alb(TYPE, "dualstack"));
    assert_eq!(calls, ["SetSubnets", "SetAddressType", "Grant"]);
    assert_eq!(world.edit(ingress("a").alb("subnets", "b4, a4")), ["Revoke", "SetAddressType", "SetSubnets"]);
    assert_eq!(world.edit(ingress("a").alb("subnets", "old")), [""; 0]);
    assert_eq!(world.edit(ingress("a")), ["SetSubnets"]);
    assert_eq!(world.published("a").subnets, discovered);

    world.live("a").subnets.insert("by-hand".into());
    assert_eq!(world.edit(ingress("a")), [""; 0]);
}

#[test]
fn stated_subnets_need_no_discovery_and_rejected_ones_are_taken_back() {
    let mut world = world();
    world.snapshot.network.internal_subnets = Known::Unknown("none".to_owned());
    world.poison = Some("\"a6\"");
    let mut world = world.serving([ingress("a").alb("subnets", "old")]);
    world.assert_refuses(ingress("a").alb("subnets", "new"), "AWS rejects it");
    assert_eq!((list(&world.published("a").subnets).as_str(), world.serves("a")), ("a4, b4", true));
}

#[test]
fn no_newcomer_changes_who_gets_in_and_no_members_sources_are_added_to_anothers() {
    let member = |name| ingress(name).with(GROUP, "g");
    for (key, value) in [
        (GROUPS, "vpn"),
        (LISTS, LIST),
        (TYPE, "dualstack"),
        ("subnets", "old"),
        ("load-balancer-attributes", "ipv6.deny_all_igw_traffic=false"),
    ] {
        world().serving([member("a")]).assert_refuses(member("b").alb(key, value), "does not fit");
    }
    for (key, value) in [(GROUPS, "vpn"), (LISTS, LIST)] {
        let world = world().serving([member("a").with(CIDRS, "10.0.0.0/8"), member("b").alb(key, value)]);
        assert_eq!((clients(&world, "a").as_str(), world.verdict("b")), ("10.0.0.0/8 + backend", "Conflict"));
    }
    let mut world = world().serving([member("a").alb(GROUPS, "vpn"), member("b")]);
    world.delete("a");
    world.rest();
    assert_eq!(clients(&world, "b"), "sg-vpn");
    world.snapshot.records.load_balancers.clear();
    world.rest();
    assert_eq!(clients(&world, "b"), "sg-vpn", "after its record is lost");
}

#[test]
fn imposed_ranges_cannot_be_got_round() {
    for overflow in ["split", "refuse"] {
        let mut world = furnished(World::under(together(overflow).imposing(CIDRS, "10.0.0.0/8")));
        world.assert_refuses(ingress("a").alb(GROUPS, "vpn"), "would widen");
        let world = world.serving([ingress("a").with(CIDRS, "10.0.0.0/8").alb(LISTS, LIST)]);
        assert_eq!(clients(&world, "a"), "10.0.0.0/8 + backend");
    }
}

#[test]
fn an_offline_plan_takes_names_on_trust_and_says_so() {
    let mut world = World::new();
    world.apply(ingress("a").alb("subnets", "x,y").alb(GROUPS, "z").alb("wafv2-acl-name", "acl"));
    assert_eq!(assume(&mut world.snapshot).len(), 3);
    let end = forecast(&world.snapshot, &by_certificate()).snapshot;
    assert_eq!(end.records.placements[&id("a")].status.state, "Serving");
}
