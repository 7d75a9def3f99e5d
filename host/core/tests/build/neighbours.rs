//! A change that cannot finish keeps no neighbour from leaving, or from giving up a route.

use berth_core::model::*;

use crate::world::*;

fn with_default(service: &str) -> Config {
    Config { default_backend: Some(backend(service)), ..config(&[]) }
}

#[test]
fn a_route_is_given_up_though_the_neighbour_that_inherits_it_waits_for_health() {
    for catch_all in [|service: &str| config(&[("h.io", "/", service)]), with_default] {
        let both = config(&[("h.io", "/admin", "web"), ("b.io", "/", "web")]);
        let mut world = World::serving([("a", catch_all("old")), ("b", both)]);
        world.sick.insert("a/new");
        world.put("a", catch_all("new"));
        world.put("b", config(&[("b.io", "/", "web")]));
        world.converge();
        assert_eq!(world.get(80, "h.io", "/admin"), "a/old");
        assert!(world.standing("b").built);
    }
}

#[test]
fn a_route_stays_while_its_own_claims_heir_waits_for_health() {
    let mut world = World::serving([("a", config(&[("h.io", "/", "old"), ("h.io", "/api", "api")]))]);
    world.sick.insert("a/new");
    world.put("a", config(&[("h.io", "/", "new")]));
    world.converge();
    assert_eq!(world.get(80, "h.io", "/api"), "a/api");
}

#[test]
fn a_fixed_response_that_cannot_go_yet_holds_no_departure() {
    let mut world =
        World::serving([("a", config(&[("h.io", "/api", "gone")])), ("b", config(&[("b.io", "/", "web")]))]);
    world.snapshot.cluster.services.remove(&ObjectName::new("a", "gone"));
    world.converge();
    world.put("c", config(&[("h.io", "/", "web")]));
    world.fail("CreateTargetGroup");
    world.remove("a");
    world.remove("b");
    world.converge();
    assert_eq!([world.get(80, "h.io", "/api"), world.get(80, "b.io", "/")], ["503", "404"]);
    assert!(world.placement("b").leaving.is_empty());

    world.snapshot.live.setbacks.clear();
    world.converge();
    assert_eq!(world.get(80, "h.io", "/api"), "c/web");
}

#[test]
fn a_guard_that_waits_with_the_default_action_holds_no_departure() {
    let mut world = World::serving([("a", with_default("old")), ("b", config(&[("*.d.io", "/", "web")]))]);
    world.sick.insert("a/new");
    world.put("a", with_default("new"));
    world.converge();
    world.remove("c");
    let sibling = ClaimId::ingress(&ObjectName::new("a", "other"));
    let placement = world.snapshot.records.placements.remove(&claim("c")).unwrap();
    world.snapshot.records.placements.insert(sibling.clone(), placement);
    assert!(world.layout().members[&sibling].built);
}
