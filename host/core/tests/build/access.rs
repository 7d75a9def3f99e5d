//! Security groups: nothing is ever reachable from more places than it asked for.

use berth_core::model::*;
use berth_core::text::list;

use crate::world::*;

fn admit(world: &mut World, ranges: &str) {
    world.record().settings.insert(setting::INBOUND_CIDRS.to_owned(), ranges.to_owned());
}

fn admitted(world: &World) -> String {
    let groups = world.snapshot.inventory.security_groups.get().unwrap().values();
    let mut all: Vec<_> = groups.flat_map(|group| &group.rules).map(|rule| &rule.permission).collect();
    all.sort();
    list(all)
}

#[test]
fn access_narrows_before_the_routes_and_widens_after() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    admit(&mut world, "10.0.0.0/8");
    world.put("a", config(&[("a.io", "/", "web"), ("secret.io", "/", "web")]));
    assert_eq!(calls(&world.converge()), ["Grant", "Revoke", "CreateRule"]);
    assert_eq!(admitted(&world), "10.0.0.0/8 to port 80");

    world.record().settings.clear();
    world.put("a", config(&[("a.io", "/", "web")]));
    assert_eq!(calls(&world.converge()), ["DeleteRule", "Grant", "Revoke"]);
    assert_eq!(admitted(&world), "0.0.0.0/0 to port 80");
}

#[test]
fn ranges_are_replaced_through_a_single_spare_rule() {
    let mut world = World::new();
    world.limit(Quota::SecurityGroupRules, 4);
    admit(&mut world, "10.0.0.0/8,11.0.0.0/8,12.0.0.0/8");
    world.put("a", config(&[("a.io", "/", "web")]));
    world.converge();
    admit(&mut world, "10.0.0.0/16,11.0.0.0/16,12.0.0.0/16");
    world.converge_checking(|world, _| assert!(["10.", "11.", "12."].iter().all(|it| admitted(world).contains(it))));
    assert_eq!(admitted(&world), "10.0.0.0/16 to port 80, 11.0.0.0/16 to port 80, 12.0.0.0/16 to port 80");
    admit(&mut world, "10.0.0.0/8,11.0.0.0/8,12.0.0.0/8");
    world.converge();
    assert_eq!(admitted(&world), "10.0.0.0/8 to port 80, 11.0.0.0/8 to port 80, 12.0.0.0/8 to port 80");
}

#[test]
fn stated_ranges_replace_the_given_groups() {
    let mut world = World::new();
    world.snapshot.network.security_groups = vec!["sg-given".into()];
    world.put("a", config(&[("a.io", "/", "web")]));
    world.converge();
    let with_given = world.load_balancer().security_groups.clone();
    assert!(with_given.contains("sg-given") && with_given.len() == 2);

    admit(&mut world, "10.0.0.0/8");
    world.put("a", config(&[("a.io", "/", "web"), ("secret.io", "/", "web")]));
    assert_eq!(calls(&world.converge()), ["CreateSecurityGroup", "Grant", "SetSecurityGroups", "CreateRule"]);
    assert!(!world.load_balancer().security_groups.contains("sg-given"));

    world.record().settings.clear();
    world.put("a", config(&[("a.io", "/", "web")]));
    assert_eq!(calls(&world.converge()), ["DeleteRule", "SetSecurityGroups", "DeleteSecurityGroup"]);
    assert_eq!(world.load_balancer().security_groups, with_given);
}

#[test]
fn no_route_is_added_while_narrowing_fails() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    admit(&mut world, "10.0.0.0/8");
    world.put("a", config(&[("a.io", "/", "web"), ("secret.io", "/", "web")]));
    world.fail("Revoke");
    assert_eq!(calls(&world.converge()), ["Grant"]);
    assert!(!world.standing("a").built && world.layout().blocked.is_some());
}

#[test]
fn an_edit_that_opens_access_and_changes_backend_never_exposes_the_old_one() {
    let by_rule = |service: &str| config(&[("a.io", "/", service)]);
    let by_default = |service: &str| Config { default_backend: Some(backend(service)), ..config(&[]) };
    for to in [by_rule, by_default] {
        let mut world = World::new();
        admit(&mut world, "10.0.0.0/8");
        let settings = world.record().settings.clone();
        world.put("a", Config { settings, ..to("preview") });
        world.converge();

        world.record().settings.clear();
        world.sick.insert("a/web");
        world.put("a", to("web"));
        world.converge();
        assert_eq!([world.get(80, "a.io", "/"), admitted(&world)], ["a/preview", "10.0.0.0/8 to port 80"]);
        world.sick.clear();
        world.converge();
        assert_eq!([world.get(80, "a.io", "/"), admitted(&world)], ["a/web", "0.0.0.0/0 to port 80"]);
    }
}

#[test]
fn a_range_whose_revocation_got_no_answer_replaces_no_other() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    admit(&mut world, "10.0.0.0/8");
    world.pass(1, |_, _| {});
    world.record().settings.clear();
    let confirm_all_but = |world: &mut World, doubted: &str| {
        let rules = known(&mut world.snapshot.inventory.security_groups).values_mut().flat_map(|it| &mut it.rules);
        rules.for_each(|rule| rule.confirmed = rule.permission.to_string() != doubted);
    };
    confirm_all_but(&mut world, "0.0.0.0/0 to port 80");
    assert_eq!(world.converge(), []);
    confirm_all_but(&mut world, "");
    assert_eq!(calls(&world.converge()), ["Revoke"]);
    assert_eq!(admitted(&world), "0.0.0.0/0 to port 80");
}
