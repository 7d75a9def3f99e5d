//! Quotas, and the reserve under them.

use berth_core::model::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::{World, known};

fn limited(overflow: &'static str, quota: Quota, limit: usize) -> World {
    let mut world = World::under(together(overflow));
    world.limit(quota, limit);
    world
}

#[test]
fn many_ingresses_on_one_certificate_take_as_few_load_balancers_as_the_reserve_allows() {
    let names: Vec<String> = (0..250).map(|n| format!("n{n}")).collect();
    let world = World::new().serving(names.iter().map(|name| ingress(name).with(CERTIFICATE, "arn:1")));
    let mut rules: Vec<usize> = world.load_balancers().map(|one| one.listeners[&443].rules.len()).collect();
    rules.sort();
    assert_eq!(rules, [60, 95, 95]);
    assert!(names.iter().all(|name| world.serves(name)));
}

#[test]
fn a_full_load_balancer_turns_newcomers_away_and_still_takes_edits_and_removals() {
    let claim = |name: &str, version: u16| {
        let port = format!(r#"[{{"HTTPS": {}}}]"#, u16::from(name.as_bytes()[0]));
        (ingress(name).with(CERTIFICATE, &format!("arn:{name}{version}")), port)
    };
    for (quota, limit, own_port) in [
        (Quota::Rules, 3, false),
        (Quota::TargetGroups, 4, false),
        (Quota::Certificates, 3, false),
        (Quota::SecurityGroupRules, 4, true),
        (Quota::Listeners, 3, true),
    ] {
        let claim = |name, version| match claim(name, version) {
            (manifest, port) if own_port => manifest.with(PORTS, &port),
            (manifest, _) => manifest,
        };
        let all = || ["a", "b", "c", "d"].map(|name| claim(name, 1));
        let world = limited("split", quota, limit).serving(all());
        assert!(world.count() == 2 && world.serves("d"), "{quota}");

        let world = limited("refuse", quota, limit).serving(all());
        world.assert_says("d", "Accepted", &format!("the quota {quota}, which is {limit}"));
        let mut edited = claim("b", 2);
        edited.object.rules[0].host = Some("new.test".to_owned());
        let mut world = world.serving([edited]);
        assert!(world.reaches("b", "new.test", "/") && !world.serves("b"), "{quota}");
        world.delete("a");
        world.rest();
        assert!(world.serves("d") && world.count() == 1, "{quota}");
    }
}

#[test]
fn the_reserve_is_for_edits_and_for_those_that_share_a_host() {
    let big = |paths| (0..paths).fold(bare("x/a"), |all, n| all.route(&format!("h{n}.test"), "/"));
    let full = || limited("split", Quota::Rules, 20).serving([big(19)]);
    assert_eq!(full().serving([ingress("x/b")]).count(), 2);
    assert_eq!(full().serving([big(20)]).verdict("x/a"), "Accepted");
    assert_eq!(full().serving([bare("x/b").route("h1.test", "/b")]).count(), 1);

    let too_big = full().serving([big(21)]);
    assert!(too_big.verdict("x/a") == "QuotaExceeded" && too_big.reaches("x/a", "h1.test", "/"));
}

#[test]
fn newcomers_that_share_a_host_stay_together() {
    let pair = ["x/b", "x/c"].map(|name| bare(name).route("pair.test", &format!("/{name}")));
    let world = limited("split", Quota::Rules, 2).serving([ingress("x/a")]).serving(pair);
    assert!(world.home("x/b") == world.home("x/c") && world.home("x/a") != world.home("x/b"));
}

#[test]
fn with_the_region_full_a_change_waits_and_names_the_quota() {
    for quota in [Quota::LoadBalancers, Quota::RegionTargetGroups] {
        let mut world = World::new();
        world.limit(quota, 10);
        let region = known(&mut world.snapshot.inventory.region);
        (region.application_load_balancers, region.target_groups) = (9, 9);
        let mut world = world.serving([ingress("a"), ingress("b")]).serving([ingress("a").with(SCHEME, PUBLIC)]);
        for name in ["a", "b"] {
            world.assert_says(name, "Accepted", &format!("the region's quota {quota} (10)"));
        }
        assert!(world.serves("a") && world.count() == 1);

        world.limit(quota, 11);
        world.rest();
        assert!(world.serves("b") && world.published("a").scheme == Scheme::InternetFacing, "{quota}");
    }
}
