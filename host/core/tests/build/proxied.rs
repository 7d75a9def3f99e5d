//! `nodes` mode: no rules, and one target group on the workers' Auto Scaling groups.

use berth_core::model::*;

use crate::world::*;

fn group<'a>(world: &'a mut World, name: &str) -> &'a mut AutoScalingGroup {
    known(&mut world.snapshot.inventory.auto_scaling_groups).groups.entry(name.to_owned()).or_default()
}

fn proxied() -> World {
    let mut world = World::new();
    world.snapshot.network.security_groups = vec!["sg-given".into()];
    for name in ["workers", "checked", "full"] {
        group(&mut world, name).in_cluster = true;
    }
    group(&mut world, "checked").elb_health_checks = true;
    group(&mut world, "full").target_groups = (0..50).map(|n| n.to_string().into()).collect();
    group(&mut world, "unrelated");
    world.put("a", Config { proxied: true, ..secure(config(&[]), &["x"]) });
    world
}

#[test]
fn everything_goes_to_the_workers_and_is_undone_in_order() {
    let mut world = proxied();
    let before = world.snapshot.inventory.clone();
    assert_eq!(calls(&world.converge()), ["CreateLoadBalancer", "CreateTargetGroup", "Attach", "CreateListener"]);
    assert_eq!(world.get(443, "any.io", "/"), "nodes");
    assert_eq!(group(&mut world, "workers").target_groups.len(), 1);
    assert!(world.standing("a").built);

    world.remove("a");
    world.record().deleting = true;
    assert_eq!(calls(&world.converge()), ["DeleteListener", "Detach", "DeleteLoadBalancer", "DeleteTargetGroup"]);
    assert_eq!(world.held(), before);
}

#[test]
fn attachments_follow_the_groups() {
    let mut world = proxied();
    world.converge();
    group(&mut world, "workers").in_cluster = false;
    group(&mut world, "next").in_cluster = true;
    assert_eq!(calls(&world.converge()), ["Attach", "Detach"]);
    group(&mut world, "next").elb_health_checks = true;
    assert_eq!(calls(&world.converge()), ["Detach"]);
}

#[test]
fn the_target_group_stays_while_the_groups_are_unknown() {
    let mut world = proxied();
    world.converge();
    world.snapshot.inventory.auto_scaling_groups = Known::Unknown("throttled".to_owned());
    assert!(world.converge().is_empty());
    world.remove("a");
    assert_eq!(calls(&world.converge()), ["DeleteListener"]);
    assert!(world.layout().blocked.unwrap().contains("throttled"));
}

#[test]
fn a_new_node_port_is_staged() {
    let mut world = proxied();
    world.converge();
    world.snapshot.options.node_port = 8888;
    assert_eq!(
        calls(&world.converge()),
        ["CreateTargetGroup", "Attach", "ModifyListener", "ModifyListener", "Detach", "DeleteTargetGroup"]
    );
    world.snapshot.options.node_health_check_path = "/ready".to_owned();
    assert_eq!(calls(&world.converge()), ["SetHealthCheck"]);
}

#[test]
fn a_claim_is_not_built_while_the_groups_are_unknown() {
    let mut world = proxied();
    let groups = std::mem::replace(&mut world.snapshot.inventory.auto_scaling_groups, Known::Unknown("denied".into()));
    world.converge();
    assert!(!world.standing("a").built);
    assert_eq!(world.layout().blocked.unwrap(), "the workers' Auto Scaling groups are unknown: denied");
    world.snapshot.inventory.auto_scaling_groups = groups;
    assert_eq!(calls(&world.converge()), ["Attach"]);
    assert!(world.standing("a").built);
}

#[test]
fn a_misspelt_flag_or_a_lost_tag_detaches_nothing() {
    let mut world = proxied();
    world.converge();
    for name in ["workers", "checked", "full"] {
        group(&mut world, name).in_cluster = false;
    }
    assert!(world.converge().is_empty());
    for flagged in [&["wrokers"][..], &["wrokers", "checked"]] {
        world.snapshot.options.auto_scaling_groups = flagged.iter().map(|name| name.to_string()).collect();
        assert!(world.converge().is_empty());
        let warnings = berth_core::build::build(&world.snapshot).warnings;
        assert!(warnings[0].starts_with("--auto-scaling-group wrokers: the region has no such group"), "{warnings:?}");
    }
    world.snapshot.options.auto_scaling_groups = ["unrelated".to_owned()].into();
    assert_eq!(calls(&world.converge()), ["Attach", "Detach"]);
}

#[test]
fn only_a_deleted_target_group_with_a_name_of_ours_is_detached() {
    let mut world = proxied();
    world.converge();
    let ours = world.snapshot.installation.resource_name("berth", &[]);
    let arn = |name: &str, id| Arn::from(format!("arn:aws:elasticloadbalancing:::targetgroup/{name}/{id}"));
    let (deleted, given_away) = (arn(&ours, 1), arn(&ours, 2));
    group(&mut world, "unrelated").target_groups.extend([deleted.clone(), given_away.clone(), arn("theirs", 3)]);
    known(&mut world.snapshot.inventory.region).named_like_ours.insert(given_away);

    let unread = Holdings { unknown: Some("throttled".to_owned()), ..Holdings::default() };
    world.snapshot.inventory.holdings.insert("another".into(), unread.into());
    assert_eq!(world.converge(), []);
    world.snapshot.inventory.holdings.remove(&LoadBalancerId::from("another"));
    let detach = Change::DetachDeleted { target_group: deleted, auto_scaling_group: "unrelated".to_owned() };
    assert_eq!(world.converge(), [detach]);
}
