//! A load balancer from its creation to its deletion, and what is never touched on the way.

use berth_core::build::build;
use berth_core::model::*;

use crate::world::*;

fn served() -> World {
    World::serving([("a", config(&[("a.io", "/", "web")]))])
}

fn retired() -> World {
    let mut world = served();
    world.remove("a");
    world.record().deleting = true;
    world
}

fn own_group(world: &World, frontend: bool) -> SecurityGroupId {
    let mut groups = world.snapshot.inventory.security_groups.get().unwrap().iter();
    groups.find(|(_, group)| group.tags.contains_key(tags::LOAD_BALANCER) == frontend).unwrap().0.clone()
}

#[test]
fn all_that_is_made_is_deleted_again() {
    let mut world = World::new();
    let nodes = [("sg-nodes".into(), SecurityGroup::default())];
    known(&mut world.snapshot.inventory.security_groups).extend(nodes);
    let before = world.snapshot.inventory.clone();
    assert!(world.converge().is_empty());

    world.put("a", config(&[("a.io", "/", "web")]));
    assert_eq!(
        calls(&world.converge()).join(" "),
        "CreateSecurityGroup CreateSecurityGroup Grant CreateLoadBalancer CreateTargetGroup CreateListener CreateRule"
    );
    let tags = world.load_balancer().tags.clone();
    assert_eq!(
        [&tags[tags::KEY], &tags[tags::CLUSTER_ID], &tags[tags::LOAD_BALANCER]],
        ["web@2c @2a", "playground", LB]
    );
    let permission = Permission::tcp(Source::Group(own_group(&world, false)), 8080, 8080);
    let nodes = known(&mut world.snapshot.inventory.security_groups).get_mut("sg-nodes").unwrap();
    nodes.rules.push(SecurityGroupRule { permission, ours: true, confirmed: true });

    world.remove("a");
    assert_eq!(calls(&world.converge()), ["DeleteListener", "Revoke", "DeleteTargetGroup"]);
    assert!(!world.layout().gone);
    world.record().deleting = true;
    assert_eq!(
        calls(&world.converge()),
        ["DeleteLoadBalancer", "DeleteSecurityGroup", "Revoke", "DeleteSecurityGroup"]
    );
    assert!(world.layout().gone);
    assert_eq!(world.held(), before);
}

#[test]
fn unknown_is_never_empty() {
    let blind: [fn(&mut World); 3] = [
        |world| world.snapshot.inventory.region = Known::Unknown("throttled".to_owned()),
        |world| world.snapshot.inventory.security_groups = Known::Unknown("throttled".to_owned()),
        |world| *world.holdings() = Holdings { unknown: Some("throttled".to_owned()), ..Holdings::default() },
    ];
    for blind in blind {
        let mut world = retired();
        blind(&mut world);
        assert!(build(&world.snapshot).lanes.is_empty());
        assert!(world.layout().blocked.unwrap().contains("throttled") && !world.layout().gone);
        assert!(!world.standing("a").built);
    }
}

#[test]
fn a_busy_lane_gets_no_steps_and_builds_nothing() {
    let mut world = served();
    world.put("b", config(&[("b.io", "/", "web")]));
    world.snapshot.live.busy.insert(Lane::LoadBalancer(LB.into()));
    assert!(world.steps().is_empty() && !world.standing("a").built && world.layout().blocked.is_none());
}

#[test]
fn nothing_is_removed_while_a_namespace_is_out_of_view() {
    let hidden = Config { default_backend: Some(backend("web")), ..secure(config(&[("b.io", "/", "web")]), &["y"]) };
    let mut world = World::serving([("b", hidden), ("a", secure(config(&[("a.io", "/", "web")]), &["x"]))]);
    world.record().namespaces = ["a".to_owned(), "b".to_owned()].into();
    world.snapshot.options.namespaces = ["a".to_owned()].into();
    world.snapshot.cluster.services.retain(|name, _| name.namespace == "a");
    assert!(world.converge().is_empty());
    world.snapshot.records.placements.remove(&claim("b"));
    world.put("a", secure(config(&[("a.io", "/", "web"), ("c.io", "/", "web")]), &["x"]));
    assert_eq!(calls(&world.converge()), ["CreateRule"]);
    assert!(world.layout().blocked.unwrap().contains("namespace b"));
}

#[test]
fn creation_waits_for_subnets_and_a_free_name() {
    let mut world = World::new();
    world.put("a", config(&[("a.io", "/", "web")]));
    known(&mut world.snapshot.inventory.region).names.insert("web-1".to_owned());
    assert!(world.steps().is_empty() && world.layout().blocked.unwrap().contains("web-1"));
    world.snapshot.network.internal_subnets = Known::Unknown("set --subnet".to_owned());
    assert_eq!(world.layout().blocked.unwrap(), "set --subnet");
}

#[test]
fn what_someone_deletes_comes_back() {
    let mut world = served();
    world.listener(80).rules.clear();
    assert_eq!(calls(&world.converge()), ["CreateRule"]);
    world.holdings().load_balancer = None;
    assert!(world.steps().iter().all(|step| step.blame.is_empty()));
    assert_eq!(calls(&world.converge()), ["CreateLoadBalancer", "CreateListener", "CreateRule"]);
}

#[test]
fn only_our_tags_change_and_a_new_prefix_replaces_nothing() {
    let mut world = served();
    world.load_balancer().tags.insert("theirs".to_owned(), "kept".to_owned());
    world.record().resource_prefix = "acme".to_owned();
    world.record().tags.insert("team".to_owned(), "blue".to_owned());
    assert_eq!(calls(&world.converge()), ["AddTags"; 3]);
    world.record().tags.clear();
    world.record().dropped_tags.insert("team".to_owned());
    assert_eq!(calls(&world.converge()), ["RemoveTags"; 3]);
    assert_eq!(world.load_balancer().tags["theirs"], "kept");
}

#[test]
fn deletion_protection_is_respected() {
    let mut world = retired();
    world.load_balancer().deletion_protection = true;
    assert_eq!(calls(&world.converge()), ["DeleteListener", "DeleteTargetGroup"]);
    assert!(world.layout().blocked.unwrap().contains("deletion protection"));
}

#[test]
fn someone_elses_rule_keeps_the_listener() {
    let mut world = retired();
    world.listener(80).rules.insert(
        1,
        Rule { arn: "theirs".into(), ours: false, tags: Pairs::new(), matcher: None, action: Action::Other },
    );
    assert_eq!(calls(&world.converge()), ["DeleteRule", "DeleteTargetGroup"]);
    assert!(world.layout().blocked.unwrap().contains("listener 80") && world.placement("a").leaving.is_empty());
}

#[test]
fn a_foreign_group_that_refers_to_ours_is_named_and_holds_no_claim() {
    let mut world = retired();
    let theirs = SecurityGroup { refers_to: [own_group(&world, true)].into(), ..SecurityGroup::default() };
    known(&mut world.snapshot.inventory.security_groups).insert("sg-theirs".into(), theirs);
    world.converge();
    assert!(world.placement("a").leaving.is_empty() && !world.layout().gone);
    assert!(world.layout().blocked.unwrap().contains("sg-theirs"));
    known(&mut world.snapshot.inventory.security_groups).remove("sg-theirs");
    assert_eq!(calls(&world.converge()), ["DeleteSecurityGroup"]);
    assert!(world.layout().gone);
}

#[test]
fn without_a_record_a_load_balancer_is_reported_and_remains_are_deleted() {
    let mut world = served();
    world.snapshot.records = Records::default();
    known(&mut world.snapshot.inventory.region).lookalikes.insert("twin-1".to_owned());
    assert!(world.converge().is_empty());
    let warnings = build(&world.snapshot).warnings;
    assert!(warnings[0].contains("twin-1") && warnings[1].contains("web-1"));
    world.holdings().load_balancer = None;
    assert_eq!(calls(&world.converge()), ["DeleteSecurityGroup", "DeleteTargetGroup", "DeleteSecurityGroup"]);
}

#[test]
fn any_cluster_id_gives_a_tag_that_aws_takes() {
    let (long, cut) = (format!("{} b", "a".repeat(254)), format!("{}@", "a".repeat(254)));
    for (id, tag) in [
        ("aws:123:eu-central-1:kube_1", "aws:123:eu-central-1:kube_1"),
        ("ops@prod eu", "ops@prod eu"),
        ("prod (eu)", "prod @28eu@29"),
        (" köln ", "@20k@c3@b6ln@20"),
        (&long, &cut),
    ] {
        let mut world = World::new();
        world.snapshot.installation.cluster_id = id.to_owned();
        world.put("a", config(&[("a.io", "/", "web")]));
        world.converge();
        assert_eq!(world.load_balancer().tags[tags::CLUSTER_ID], tag);
    }
}
