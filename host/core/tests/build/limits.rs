//! What an ALB can express, and what happens at its quotas.

use berth_core::build::usage;
use berth_core::model::*;
use berth_core::routing::{check_host, check_route, overlap};

use crate::world::*;

#[test]
fn hosts_that_an_alb_cannot_match_are_explained() {
    let long = |length: usize| format!("{}.io", "a".repeat(length - 3));
    for host in ["a.io", "*.a-1.example.com", &long(128), &format!("*.{}", long(124))] {
        assert_eq!(check_host(host), Ok(()));
    }
    for (host, cause) in [
        ("localhost", "needs a dot"),
        ("10.0.0.1", "only letters"),
        ("a.io:80", "':'"),
        ("é.io", "'é'"),
        ("a*.io", "first label"),
        ("a.io.", "empty label"),
        ("", "empty label"),
        (&long(129), "at most 128"),
        (&format!("*.{}", long(125)), "at most 126"),
    ] {
        assert!(check_host(host).unwrap_err().contains(cause), "{host}");
    }
}

#[test]
fn paths_that_an_alb_cannot_match_are_explained() {
    let check = |host, path: &str| check_route(&route(host, path, "web"));
    let long = |length: usize| format!("/{}", "a".repeat(length - 1));
    for path in ["/", "~", "~/*/*/*/*/?", "=/a:b@c", &long(126), &format!("={}", long(128))] {
        assert_eq!(check("a.io", path), Ok(()));
    }
    for (host, path, cause) in [
        ("a.io", "/a*", "wildcards"),
        ("a.io", "=/a?", "wildcards"),
        ("a.io", "=", "start with /"),
        ("a.io", "/a%20b", "'%'"),
        ("a.io", &long(127), "at most 126"),
        ("a.io", "~/*/*/*/*/*/*", "room for 5"),
        ("", "~/*/*/*/*", "room for 3"),
        ("localhost", "/", "needs a dot"),
    ] {
        assert!(check(host, path).unwrap_err().contains(cause), "{host}{path}");
    }
}

#[test]
fn routes_overlap_when_a_request_can_match_both() {
    for (a, b, expected) in [
        (("a.io", "/"), ("b.io", "/"), false),
        (("a.io", "/a"), ("a.io", "/ab"), false),
        (("a.io", "/a"), ("", "=/a/b"), true),
        (("*.a.io", "/"), ("a.io", "/"), false),
        (("*.a.io", "~"), ("x.a.io", "=/x"), true),
        (("", "~/*.png"), ("", "/img"), true),
        (("", "~/*.png"), ("", "~/*.jpg"), false),
        (("", "~/?b"), ("", "~/a?"), true),
    ] {
        let (a, b) = (route(a.0, a.1, "web"), route(b.0, b.1, "web"));
        assert_eq!([overlap(&a, &b), overlap(&b, &a)], [expected; 2], "{a} and {b}");
    }
}

#[test]
fn usage_counts_guards_ports_and_missing_services() {
    let a = Config { ports: vec![HTTP, HTTPS], ..secure(config(&[("*.d.io", "/", "web")]), &["x", "y"]) };
    let b = secure(config(&[("", "/api", "api"), ("b.io", "/", "api")]), &["y", "z"]);
    let settings = [(setting::INBOUND_CIDRS.to_owned(), "10.0.0.0/8,11.0.0.0/8,12.0.0.0/8".to_owned())].into();
    let used = usage(&World::new().snapshot, &settings, &[(&claim("a"), &a), (&claim("b"), &b)]);
    let quotas = [Quota::Rules, Quota::TargetGroups, Quota::Certificates, Quota::Listeners, Quota::SecurityGroupRules];
    assert_eq!(quotas.map(|quota| used[&quota]), [7, 2, 2, 2, 6]);
}

fn three_hosts() -> World {
    World::serving(["a", "b", "c"].map(|name| (name, config(&[(&format!("{name}.io"), "/", "web")]))))
}

#[test]
fn edits_and_removals_work_at_a_full_rule_quota() {
    let mut world = three_hosts();
    world.limit(Quota::Rules, 3);
    world.put("a", config(&[("other.io", "/", "web")]));
    assert_eq!(calls(&world.converge()), ["ModifyRule"]);

    world.put("b", config(&[("b.io", "/api", "api")]));
    world.converge_checking(|world, _| assert_ne!(world.get(80, "b.io", "/api"), "404"));
    assert_eq!(world.get(80, "b.io", "/api"), "b/api");

    world.put("d", config(&[("d.io", "/", "web")]));
    world.converge();
    assert_eq!(world.standing("d").waiting.unwrap(), "there is no room under the quota rules (3)");
    world.remove("c");
    world.converge();
    assert_eq!(world.get(80, "d.io", "/"), "d/web");
}

#[test]
fn backends_change_one_by_one_through_a_single_spare_target_group() {
    let mut world = three_hosts();
    world.limit(Quota::TargetGroups, 3);
    for name in ["a", "b", "c"] {
        world.put(name, config(&[(&format!("{name}.io"), "/", "new")]));
    }
    world.converge();
    assert!(world.standing("a").waiting.unwrap().contains("target-groups"));
    world.limit(Quota::TargetGroups, 4);
    world.converge();
    assert_eq!(["a.io", "b.io", "c.io"].map(|host| world.get(80, host, "/")), ["a/new", "b/new", "c/new"]);
}

#[test]
fn certificates_are_replaced_at_a_full_quota() {
    let mut world = World::serving([("a", secure(config(&[("a.io", "/", "web")]), &["x", "y"]))]);
    world.limit(Quota::Certificates, 1);
    world.put("a", secure(config(&[("a.io", "/", "web")]), &["v", "w"]));
    world.converge();
    assert!(world.standing("a").built);
}

#[test]
fn a_certificate_stays_until_there_is_room_for_its_replacement() {
    let site = |host, certificates| secure(config(&[(host, "/", "web")]), certificates);
    let mut world = World::serving([("a", site("a.io", &["a1"])), ("b", site("b.io", &["y1", "x1"]))]);
    world.limit(Quota::Certificates, 3);
    world.put("a", site("a.io", &["a2"]));
    world.put("b", site("b.io", &["y2", "x2"]));
    world.converge_checking(|world, change| {
        let listener = &world.snapshot.inventory.holdings[LB].load_balancer.as_ref().unwrap().listeners[&443];
        let all = || listener.certificates.iter().chain(listener.spec.tls.iter().map(|tls| &tls.default_certificate));
        for name in ['a', 'x', 'y'] {
            assert!(all().any(|arn| arn.as_str().starts_with(name)), "{name} has none after {change}");
        }
    });
    assert!(world.standing("a").built && world.standing("b").built);
}

#[test]
fn the_quotas_of_the_region_are_not_run_into() {
    let mut world = World::new();
    known(&mut world.snapshot.inventory.region).application_load_balancers = 50;
    world.put("a", config(&[("a.io", "/", "web")]));
    assert!(!calls(&world.converge()).contains(&"CreateLoadBalancer".to_owned()));
    assert!(world.standing("a").waiting.unwrap().contains("load-balancers"));

    *known(&mut world.snapshot.inventory.region) = Region { target_groups: 3000, ..Region::default() };
    assert!(!calls(&world.converge()).contains(&"CreateTargetGroup".to_owned()));
    assert!(world.standing("a").waiting.unwrap().contains("region-target-groups"));
}
