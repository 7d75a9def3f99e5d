//! Rules: their order, their stability, and how backends change.

use std::sync::Arc;

use berth_core::build::build;
use berth_core::model::*;

use crate::world::*;

#[test]
fn adding_an_ingress_takes_a_target_group_and_a_rule() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    world.put("b", config(&[("b.io", "/", "web")]));
    assert!(world.standing("a").built && !world.standing("b").built);
    assert!(world.steps().iter().all(|step| step.blame.keys().eq([&claim("b")])));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "CreateRule"]);
    assert_eq!([world.get(80, "b.io", "/x"), world.get(80, "c.io", "/")], ["b/web", "404"]);
    assert!(world.standing("b").built);
}

#[test]
fn a_path_edit_is_one_write() {
    let mut world = World::serving([("a", config(&[("a.io", "/v1", "web"), ("a.io", "/", "home")]))]);
    world.put("a", config(&[("a.io", "/version-2", "web"), ("a.io", "/", "home")]));
    assert_eq!(calls(&world.converge()), ["ModifyRule"]);
    assert_eq!([world.get(80, "a.io", "/version-2"), world.get(80, "a.io", "/v1")], ["a/web", "a/home"]);
}

#[test]
fn the_longer_path_wins_whatever_the_names() {
    for root in ["a", "z"] {
        let world =
            World::serving([(root, config(&[("h.io", "/", "web")])), ("b", config(&[("h.io", "/api", "api")]))]);
        assert_eq!(world.get(80, "h.io", "/api/x"), "b/api");
        assert_eq!(world.get(80, "h.io", "/apix"), format!("{root}/web"));
    }
}

#[test]
fn deleting_the_first_of_thirty_hosts_writes_no_other_rule() {
    let mut world = World::new();
    for n in 0..30 {
        world.put(&format!("n{n:02}"), config(&[(&format!("h{n}.io"), "/", "web")]));
    }
    world.converge();
    world.remove("n00");
    assert!(!world.standing("n00").built);
    assert_eq!(calls(&world.converge()), ["DeleteRule", "DeleteTargetGroup"]);
}

#[test]
fn many_ingresses_on_one_service_share_a_target_group() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    world.limit(Quota::Rules, 200);
    for n in 0..100 {
        let mut own = config(&[(&format!("h{n}.io"), "/", "web")]);
        let port = if n % 2 == 0 { "80" } else { "web" }.to_owned();
        own.routes[0].backend = ServiceRef { service: "web".to_owned(), port }.into();
        let spec =
            PlacementSpec { load_balancer: Some(LB.into()), accepted: Some(Arc::new(own)), ..Default::default() };
        let id = ClaimId::ingress(&ObjectName::new("a", &format!("n{n}")));
        world.snapshot.records.placements.insert(id, Arc::new(Placement { spec, ..Placement::default() }));
    }
    world.converge();
    assert_eq!((world.listener(80).rules.len(), world.holdings().target_groups.len()), (101, 1));
}

#[test]
fn a_backend_changes_only_once_the_new_one_is_healthy() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "old")]))]);
    world.sick.insert("a/new");
    world.put("a", config(&[("a.io", "/", "new")]));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "ModifyRule"]);
    assert_eq!(world.get(80, "a.io", "/"), "a/old");
    assert_eq!(build(&world.snapshot).watch_health.len(), 2);
    let standing = world.standing("a");
    assert!(!standing.built && standing.waiting.unwrap().contains("healthy"));

    world.sick.clear();
    assert_eq!(calls(&world.converge()), ["ModifyRule", "DeleteTargetGroup"]);
    assert_eq!(world.get(80, "a.io", "/"), "a/new");
    assert!(build(&world.snapshot).watch_health.is_empty());
}

#[test]
fn a_backend_with_no_healthy_target_is_left_for_one_that_is_no_worse() {
    let with_default = |service| Config { default_backend: Some(backend(service)), ..config(&[]) };
    let mut world = World::serving([("a", with_default("old"))]);
    world.sick.insert("a/new");
    world.put("a", with_default("new"));
    world.converge();
    assert_eq!(world.get(80, "a.io", "/"), "a/old");
    world.sick.insert("a/old");
    world.converge();
    assert_eq!(world.get(80, "a.io", "/"), "a/new");
}

fn with_target_type(target_type: TargetType, mut config: Config) -> Config {
    config.backend_settings.target_type = Some(target_type);
    config
}

#[test]
fn a_backend_that_fails_its_checks_serves_until_the_new_one_gets_requests_too() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "old")]))]);
    world.put("a", config(&[("a.io", "/", "new")]));
    world.pass(usize::MAX, |_, _| {});
    let health = |(healthy, pending, unhealthy)| Health { healthy, pending, unhealthy };
    for (old, new, switches) in [
        ((0, 0, 2), (0, 2, 0), false),
        ((0, 0, 2), (0, 0, 0), false),
        ((0, 0, 2), (0, 0, 2), true),
        ((0, 0, 2), (1, 1, 0), true),
        ((0, 0, 0), (0, 2, 0), true),
    ] {
        let groups = world.holdings().target_groups.clone().into_iter();
        let report =
            groups.map(|(name, it)| (name, health(if it.tags[tags::BACKEND] == "a/old:80" { old } else { new })));
        world.snapshot.live.targets.health = report.collect();
        assert_eq!(!world.steps().is_empty(), switches, "{old:?} to {new:?}");
    }
}

#[test]
fn a_change_of_target_type_is_staged_too() {
    let mut world = World::new();
    world.put("a", config(&[("a.io", "/", "web")]));
    world.service("a", "web").ports[0].node_port = Some(30080);
    world.converge();
    let only =
        |world: &mut World| world.holdings().target_groups.values().map(|it| it.spec.clone()).collect::<Vec<_>>();
    assert!(matches!(only(&mut world)[..], [TargetGroupSpec { target_type: TargetType::Instance, port: 30080, .. }]));

    world.put("a", with_target_type(TargetType::Ip, config(&[("a.io", "/", "web")])));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "ModifyRule", "ModifyRule", "DeleteTargetGroup"]);
    assert!(matches!(only(&mut world)[..], [TargetGroupSpec { target_type: TargetType::Ip, port: 8080, .. }]));
}

#[test]
fn a_new_route_takes_no_requests_while_its_targets_have_no_verdict() {
    let catch_alls = [config(&[("h.io", "/", "web")]), Config { default_backend: Some(backend("web")), ..config(&[]) }];
    for catch_all in catch_alls {
        let mut world = World::serving([("a", catch_all)]);
        world.sick.insert("b/api");
        world.put("b", config(&[("h.io", "/api", "api")]));
        world.pass(usize::MAX, |world, _| assert_eq!(world.get(80, "h.io", "/api"), "a/web"));
        assert!(world.steps().is_empty() && world.standing("b").waiting.is_some() && world.standing("a").built);
        world.converge();
        assert_eq!(world.get(80, "h.io", "/api"), "b/api");
    }
}

#[test]
fn a_neighbour_that_waits_for_health_holds_up_no_removal() {
    let mut world = World::serving([("a", config(&[("h.io", "/", "old")])), ("b", config(&[("h.io", "/api", "api")]))]);
    world.sick.insert("a/new");
    world.put("a", config(&[("h.io", "/", "new")]));
    world.remove("b");
    world.converge();
    assert_eq!(world.get(80, "h.io", "/api"), "a/old");
    assert!(world.placement("b").leaving.is_empty());
}

#[test]
fn a_wildcard_covers_one_label_unless_it_asks_for_more() {
    let wildcard = config(&[("*.d.io", "/", "web")]);
    let mut world = World::serving([("a", wildcard.clone()), ("b", config(&[("", "/api", "api")]))]);
    let answers =
        |world: &World| [("x.d.io", "/api"), ("y.x.d.io", "/api"), ("y.x.d.io", "/")].map(|(h, p)| world.get(80, h, p));
    assert_eq!(answers(&world), ["a/web", "b/api", "404"]);
    world.put("a", Config { deep_wildcards: true, ..wildcard });
    assert_eq!(calls(&world.converge()), ["DeleteRule", "DeleteRule"]);
    assert_eq!(answers(&world), ["a/web"; 3]);
}

#[test]
fn a_backend_that_cannot_be_served_gives_503_on_its_own_routes() {
    let mut world = World::new();
    let routes = ["gone", "external", "portless", "web"].map(|name| route("a.io", &format!("/{name}"), name));
    world.put("a", Config { routes: routes.to_vec(), ..config(&[]) });
    world.put("b", with_target_type(TargetType::Instance, config(&[("b.io", "/", "web")])));
    world.snapshot.cluster.services.remove(&ObjectName::new("a", "gone"));
    world.service("a", "external").service_type = "ExternalName".to_owned();
    world.service("a", "portless").ports.clear();
    world.converge();
    assert_eq!(routes.map(|route| world.get(80, "a.io", &route.path)), ["503", "503", "503", "a/web"]);
    assert_eq!(world.standing("a").warnings.len(), 3);
    assert!(world.standing("b").warnings[0].contains("no NodePort") && world.standing("b").built);
}

#[test]
fn rules_that_can_never_match_are_reported() {
    let first = Config { order: -1, ..config(&[("h.io", "/", "web")]) };
    let second = config(&[("h.io", "/api", "api"), ("i.io", "/", "api")]);
    let world = World::serving([("z", first), ("y", second), ("x", config(&[("i.io", "~/*", "web")]))]);
    assert_eq!(world.get(80, "i.io", "/"), "y/api");
    assert_eq!(
        world.standing("y").warnings,
        ["h.io/api (Prefix) can never match: h.io/ (Prefix) of Ingress/z/z takes all its requests"]
    );
    assert!(world.standing("x").warnings[0].contains("Ingress/y/y") && world.standing("z").warnings.is_empty());
}

#[test]
fn crowded_and_foreign_priorities_are_worked_around() {
    for (first, last) in [(1, 2), (49_999, 50_000)] {
        let mut world = World::serving([("a", config(&[("h.io", "/a/b/c", "web"), ("h.io", "/", "web")]))]);
        let ours: Vec<Rule> = world.listener(80).rules.values().cloned().collect();
        let foreign =
            Rule { arn: "theirs".into(), ours: false, tags: Pairs::new(), matcher: None, action: Action::Other };
        world.listener(80).rules = [first, last].into_iter().zip(ours).chain([(66, foreign.clone())]).collect();
        world.put("b", config(&[("h.io", "/a", "web")]));
        world.converge_checking(|world, _| assert_eq!(world.get(80, "h.io", "/a/b/c"), "a/web"));
        assert_eq!([world.get(80, "h.io", "/a"), world.get(80, "h.io", "/")], ["b/web", "a/web"]);
        assert_eq!(world.listener(80).rules[&66], foreign);
    }
}

#[test]
fn a_departure_is_served_until_its_routes_are_to_go() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")])), ("b", config(&[("b.io", "/", "web")]))]);
    let serving = world.placement("a").accepted.take();
    world.remove("a");
    world.placement("a").leaving[0].serving = serving;
    assert!(world.converge().is_empty() && world.standing("a").built);
    world.remove("a");
    world.converge();
    assert_eq!([world.get(80, "a.io", "/"), world.get(80, "b.io", "/")], ["404", "b/web"]);
}

#[test]
fn a_guard_follows_the_default_action_to_another_claim() {
    let with_default = Config { default_backend: Some(backend("web")), ..config(&[]) };
    let mut world = World::serving([("a", with_default.clone()), ("b", config(&[("*.d.io", "/", "web")]))]);
    assert_eq!(world.get(80, "y.x.d.io", "/"), "a/web");
    world.sick.insert("c/web");
    world.remove("a");
    world.put("c", with_default);
    world.converge();
    assert_eq!([world.get(80, "y.x.d.io", "/"), world.get(80, "e.io", "/")], ["c/web"; 2]);
    assert!(world.placement("a").leaving.is_empty());
}

/// Every target group is reported healthy, as by reads made just now.
fn report_all_healthy(world: &mut World) {
    let names = world.holdings().target_groups.clone().into_keys();
    world.snapshot.live.targets.health = names.map(|name| (name, Health { healthy: 2, ..Health::default() })).collect();
}

/// Passes of up to `most` steps each, with no run of target sync between them.
fn take_steps(world: &mut World, most: usize) {
    for _ in 0..100 {
        let steps = world.steps();
        if steps.is_empty() {
            return;
        }
        steps.iter().take(most).for_each(|step| world.take(&Lane::LoadBalancer(LB.into()), &step.change));
    }
    panic!("the plan never becomes empty: {:#?}", world.steps());
}

#[test]
fn a_target_group_that_loses_its_last_rule_is_checked_anew_before_it_takes_requests_over() {
    let before = config(&[("a.io", "/", "one"), ("b.io", "/", "two"), ("c.io", "/", "three")]);
    let swapped = config(&[("a.io", "/", "two"), ("b.io", "/", "one"), ("c.io", "/", "three")]);
    let swapped_back = config(&[("a.io", "/", "three"), ("b.io", "/", "two"), ("c.io", "/", "one")]);
    for after in [swapped, swapped_back] {
        let mut world = World::serving([("a", before.clone())]);
        report_all_healthy(&mut world);
        world.put("a", after);
        take_steps(&mut world, usize::MAX);
        for host in ["a.io", "b.io", "c.io"] {
            let serving = world.action(80, host, "/").unwrap().serving().unwrap();
            assert_eq!(world.snapshot.inventory.lapses.of(serving), 0, "{host}");
        }
        assert!(!world.standing("a").built);
        world.converge();
        assert!(world.standing("a").built);
    }
}

#[test]
fn a_new_route_does_not_count_on_a_target_group_that_has_just_lost_its_last_rule() {
    let mut world = World::serving([("a", config(&[("a.io", "/x/y", "one"), ("a.io", "/", "two")]))]);
    report_all_healthy(&mut world);
    world.put(
        "a",
        config(&[("a.io", "/x/y", "two"), ("a.io", "/w", "one"), ("a.io", "/z", "one"), ("a.io", "/", "two")]),
    );
    let answers = |world: &World| ["/x/y", "/w", "/z"].map(|path| world.get(80, "a.io", path));
    let mut whole = World { snapshot: world.snapshot.clone(), ..World::new() };
    whole.pass(usize::MAX, |_, _| {});
    assert_eq!(answers(&whole), ["a/two"; 3]);
    take_steps(&mut world, 1);
    assert_eq!(answers(&world), ["a/two"; 3]);
    world.converge();
    assert_eq!(answers(&world), ["a/two", "a/one", "a/one"]);
}

#[test]
fn a_target_group_that_is_made_again_does_not_inherit_the_health_of_its_name() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "one"), ("b.io", "/", "two")]))]);
    report_all_healthy(&mut world);
    for service in ["two", "one"] {
        world.put("a", config(&[("a.io", "/", service), ("b.io", "/", "two")]));
        take_steps(&mut world, usize::MAX);
        assert_eq!(world.get(80, "a.io", "/"), "a/two");
    }
    world.converge();
    assert_eq!(world.get(80, "a.io", "/"), "a/one");
}
