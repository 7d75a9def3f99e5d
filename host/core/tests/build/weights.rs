//! Make before break, for actions that share requests out.

use std::collections::BTreeSet;

use berth_core::model::*;
use berth_core::text::list;

use crate::world::*;

const LEGACY: &str = "arn:aws:elasticloadbalancing:eu-central-1:123456789012:targetgroup/legacy/0123456789abcdef";

fn split(shares: &[(&str, u16)]) -> Config {
    let mut split = Split::default();
    for &(name, weight) in shares {
        match name {
            "legacy" => split.target_groups.push(Share { to: LEGACY.into(), weight }),
            _ => split.services.push(Share { to: ServiceRef { service: name.into(), port: "80".into() }, weight }),
        }
    }
    let route = Route { backend: Destination::Split { split }, ..route("a.io", "/", "") };
    Config { routes: vec![route], ..config(&[]) }
}

fn forward(world: &World) -> &Forward {
    let listener = &world.snapshot.inventory.holdings[LB].load_balancer.as_ref().unwrap().listeners[&80];
    listener.rules.values().next().unwrap().action.forwarding().unwrap()
}

/// Who gets requests.
fn receivers(world: &World) -> String {
    let groups = &world.snapshot.inventory.holdings[LB].target_groups;
    let named = |name| groups.get(name).map_or(name, |it| it.tags[tags::BACKEND][2..].trim_end_matches(":80"));
    list(
        forward(world).shares().filter(|(_, weight)| *weight > 0).map(|(name, _)| named(name)).collect::<BTreeSet<_>>(),
    )
}

#[test]
fn a_share_gets_its_first_requests_only_once_it_is_healthy() {
    for (before, staging) in [(&[("blue", 1), ("green", 0)][..], 0), (&[("blue", 1)], 2), (&[("legacy", 1)], 2)] {
        let mut world = World::serving([("a", split(before))]);
        let old = before[0].0;
        world.sick.insert("a/green");
        world.put("a", split(&[(old, 90), ("green", 10)]));
        assert_eq!(world.converge_checking(|world, _| assert_eq!(receivers(world), old)).len(), staging);
        assert!(world.standing("a").waiting.unwrap().contains("healthy"));
        world.sick.clear();
        assert_eq!(calls(&world.converge()), ["ModifyRule"]);
        assert!(receivers(&world).contains("green") && world.standing("a").built);
    }
}

#[test]
fn a_sick_share_that_has_requests_or_is_to_get_none_holds_nothing_up() {
    let mut world = World::serving([("a", split(&[("blue", 5), ("green", 5)]))]);
    world.sick.extend(["a/green", "a/idle"]);
    world.put("a", split(&[("blue", 1), ("green", 9), ("idle", 0)]));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "ModifyRule"]);
    assert!(world.standing("a").built);
}

#[test]
fn staging_keeps_the_old_split_and_names_no_more_groups_than_aws_allows() {
    let shares = |names: &[&'static str]| split(&names.iter().map(|name| (*name, 10)).collect::<Vec<_>>());
    let mut world = World::serving([("a", shares(&["a", "b", "c", "d"]))]);
    world.put("a", shares(&["v", "w", "x", "y", "z"]));
    world.converge_checking(|world, _| {
        assert!(forward(world).count() <= 5 && ["a, b, c, d", "v, w, x, y, z"].contains(&&*receivers(world)));
    });
    world.put("a", shares(&["a"]));
    world.converge_checking(|world, _| assert!(forward(world).count() <= 5));
    assert_eq!((receivers(&world), world.holdings().target_groups.len()), ("a".to_owned(), 1));
}

#[test]
fn the_old_backend_keeps_its_transforms_while_the_new_one_is_checked() {
    let rewriting = |service, replace: &str| {
        let url = vec![Rewrite { regex: "^/".to_owned(), replace: replace.to_owned() }];
        let route = Route { transforms: Transforms { url, host: Vec::new() }, ..route("a.io", "/", service) };
        Config { routes: vec![route], ..config(&[]) }
    };
    let mut world = World::serving([("a", rewriting("old", "/old/"))]);
    world.put("a", rewriting("new", "/new/"));
    world.converge_checking(|world, _| {
        assert_eq!(forward(world).transforms.url[0].replace, format!("/{}/", receivers(world)));
    });
    assert_eq!(receivers(&world), "new");
}
