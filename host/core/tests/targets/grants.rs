//! The rules that admit the backend security group to nodes and pods.

use berth_core::model::{Known, Permission, SecurityGroupRule, Source, TargetState, TargetType, tags};

use crate::fixtures::pairs;
use crate::world::{NOTHING, POLL, World};

fn rule_writes(mut calls: Vec<String>) -> Vec<String> {
    calls.retain(|call| call.starts_with("grant") || call.starts_with("revoke"));
    calls
}

/// A backend with one pod for each port, with its rules granted and confirmed.
fn with_ports(ports: &[u16]) -> World {
    let mut world = World::new();
    world.add_backend_security_group();
    for (pod, port) in (1..).zip(ports) {
        world.backend(&format!("on-{port}"), *port, [pod]);
    }
    world.settle();
    world.confirm_rules();
    world
}

fn rule(source: &str, port: u16, ours: bool) -> SecurityGroupRule {
    let permission = Permission::tcp(Source::Group(source.into()), port, port);
    SecurityGroupRule { permission, ours, confirmed: true }
}

#[test]
fn the_target_port_and_the_health_check_port_are_granted() {
    let mut world = with_ports(&[]);
    world.node("i-1");
    world.group("web", "shop/web:80", TargetType::Instance, 30080).spec.health_check.port = "10256".into();
    assert_eq!(rule_writes(world.wait(7200)), ["grant sg-nodes 10256, 30080"]);
}

#[test]
fn instances_that_auto_scaling_registers_are_admitted_too() {
    let mut world = with_ports(&[]);
    world.group("proxy", "nodes", TargetType::Instance, 9999);
    world.worker_group("workers", &["i-1"]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 9999"]);
}

#[test]
fn the_group_with_the_clusters_tag_is_chosen_or_else_the_lowest() {
    let mut world = with_ports(&[]);
    world.security_group("sg-a");
    world.security_group("sg-b").tags = pairs("kubernetes.io/cluster/other", "owned");
    world.security_group("sg-c").tags = pairs("kubernetes.io/cluster/prod", "owned");
    world.interfaces.insert("10.0.0.1".into(), vec!["sg-a", "sg-b", "sg-c"]);
    world.interfaces.insert("10.0.0.2".into(), vec!["sg-b", "sg-a"]);
    world.backend("web", 8080, [1]);
    world.backend("api", 9000, [2]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-a 9000", "grant sg-c 8080"]);
}

#[test]
fn only_a_load_balancer_that_has_the_backend_group_or_will_is_admitted() {
    let mut world = World::with_pods([1]);
    world.add_backend_security_group();
    world.load_balancer().security_groups.clear();
    assert_eq!(world.settle(), NOTHING);
    world.holdings().load_balancer = None;
    world.security_group("sg-0front").tags = tags::ownership(&world.installation, Some(&"lb".into()));
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 8080"]);
    assert_eq!(world.security_group("sg-nodes").rules[0].permission.source, Source::Group("sg-backend".into()));
}

#[test]
fn a_new_port_is_granted_and_confirmed_before_anything_is_revoked() {
    let mut world = with_ports(&[81, 82, 83, 84, 85]);
    world.backend("new", 9000, [9]);
    assert_eq!(rule_writes(world.wait(60)), ["grant sg-nodes 81-9000"]);
    world.confirm_rules();
    assert_eq!(rule_writes(world.settle()), ["revoke sg-nodes 81, 82, 83, 84, 85"]);

    world.delete_group("new");
    assert_eq!(rule_writes(world.wait(60)), ["grant sg-nodes 81, 82, 83, 84, 85"]);
    world.confirm_rules();
    assert_eq!(rule_writes(world.wait(7200)), ["revoke sg-nodes 81-9000"]);
}

#[test]
fn a_port_that_goes_before_its_grant_shows_leaves_the_old_rules() {
    let mut world = with_ports(&[81, 82, 83, 84, 85]);
    world.backend("new", 9000, [9]);
    world.settle();
    world.delete_group("new");
    assert_eq!(rule_writes(world.wait(60)), NOTHING);
    world.confirm_rules();
    assert_eq!(rule_writes(world.settle()), ["revoke sg-nodes 81-9000"]);
}

#[test]
fn a_port_stays_open_until_its_last_target_has_drained() {
    let mut world = with_ports(&[8080]);
    world.backend("on-8080", 9090, []);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 9090"]);
    world.confirm_rules();
    world.set_health("on-8080", TargetState::Healthy);
    world.restart();
    assert_eq!(rule_writes(world.wait(200)), NOTHING);
    world.finish_draining();
    assert_eq!(rule_writes(world.wait(POLL)), ["revoke sg-nodes 8080"]);
    assert_eq!(world.wait(60), NOTHING);
}

#[test]
fn pods_that_come_and_go_change_no_rule() {
    let mut world = with_ports(&[81, 82, 83, 84, 85, 86]);
    for _ in 0..3 {
        world.delete_pod("on-83", 3);
        world.delete_pod("on-86", 6);
        world.settle();
        world.finish_draining();
        assert_eq!(rule_writes(world.wait(900)), NOTHING);
        world.restart();
        assert_eq!(rule_writes(world.wait(900)), NOTHING);
        world.pod("on-83", 3);
        world.pod("on-86", 6);
        assert_eq!(rule_writes(world.wait(7200)), NOTHING);
    }
}

#[test]
fn a_security_group_that_the_pods_have_left_is_closed_in_the_end() {
    let mut world = with_ports(&[8080]);
    world.security_group("sg-pods");
    world.interfaces.insert("10.0.0.2".into(), vec!["sg-pods"]);
    world.pod("on-8080", 2);
    world.delete_pod("on-8080", 1);
    assert_eq!(rule_writes(world.settle()), ["grant sg-pods 8080"]);
    world.finish_draining();
    assert_eq!(rule_writes(world.wait(4000)), ["revoke sg-nodes 8080"]);
}

#[test]
fn nothing_is_revoked_until_every_need_is_known() {
    let changes: [fn(&mut World); 4] = [
        |world| world.synced = false,
        |world| world.inventory.region = Known::default(),
        |world| world.holdings().unknown = Some("DescribeTags failed".into()),
        |world| world.failing = vec!["read on-81"],
    ];
    let with_a_rule_to_spare = || {
        let mut world = with_ports(&[81]);
        world.security_group("sg-nodes").rules.push(rule("sg-backend", 9000, true));
        world.restart();
        world
    };
    assert_eq!(rule_writes(with_a_rule_to_spare().wait(7200)), ["revoke sg-nodes 9000"]);
    for change in changes {
        let mut world = with_a_rule_to_spare();
        change(&mut world);
        assert_eq!(rule_writes(world.wait(7200)), NOTHING);
    }
}

#[test]
fn the_rule_of_a_pod_that_cannot_be_located_is_not_revoked() {
    let changes: [fn(&mut World); 2] =
        [|world| world.failing = vec!["locate"], |world| drop(world.interfaces.insert("10.0.0.1".into(), Vec::new()))];
    for change in changes {
        let mut world = with_ports(&[81]);
        world.restart();
        change(&mut world);
        assert_eq!(rule_writes(world.wait(7200)), NOTHING);
    }
}

#[test]
fn a_new_port_is_granted_though_other_needs_are_unknown() {
    let mut world = with_ports(&[81, 82, 83, 84, 85, 86]);
    world.restart();
    world.inventory.holdings.clear();
    world.inventory.region = Known::default();
    world.add_backend_security_group();
    world.backend("new", 9000, [9]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 81-9000"]);
    world.confirm_rules();
    assert_eq!(rule_writes(world.wait(7200)), NOTHING);
}

#[test]
fn the_rules_of_others_count_as_granted_and_are_never_revoked() {
    let mut world = with_ports(&[]);
    let others = vec![rule("sg-backend", 8080, false), rule("sg-other", 9000, true)];
    world.security_group("sg-nodes").rules = others.clone();
    world.backend("web", 8080, [1]);
    world.backend("api", 9000, [2]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 9000"]);
    world.confirm_rules();
    world.inventory.holdings.clear();
    world.settle();
    assert_eq!(world.security_group("sg-nodes").rules, others);
}

#[test]
fn a_nearly_full_group_gets_one_range() {
    let mut world = with_ports(&[]);
    world.security_group("sg-nodes").other_rules = 58;
    world.backend("web", 8080, [1]);
    world.backend("api", 9000, [2]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 8080-9000"]);
    world.confirm_rules();
    world.backend("more", 9500, [3]);
    assert_eq!(rule_writes(world.settle()), ["grant sg-nodes 8080-9500"]);
    world.confirm_rules();
    assert_eq!(rule_writes(world.wait(7200)), ["revoke sg-nodes 8080-9000"]);
}

#[test]
fn a_full_group_is_reported_and_holds_up_no_registration() {
    let mut world = with_ports(&[81]);
    world.security_group("sg-nodes").other_rules = 59;
    world.backend("new", 9000, [9]);
    assert_eq!(rule_writes(world.wait(60)), NOTHING);
    assert_eq!(world.registered("new"), ["10.0.0.9:9000"]);
    assert!(world.problem("new").contains("sg-nodes does not admit sg-backend to its targets: its quota of 60 rules"));
    assert_eq!(world.problem("on-81"), "");

    world.delete_pod("on-81", 1);
    world.settle();
    world.finish_draining();
    assert_eq!(rule_writes(world.wait(300)), ["revoke sg-nodes 81", "grant sg-nodes 9000"]);
    assert_eq!(world.problem("new"), "");
}

#[test]
fn a_grant_that_fails_is_reported_and_retried() {
    let mut world = with_ports(&[]);
    world.failing = vec!["grant"];
    world.backend("web", 8080, [1]);
    world.wait(10);
    assert_eq!(world.registered("web"), ["10.0.0.1:8080"]);
    assert!(world.problem("web").ends_with("grant sg-nodes 8080 failed"));
    world.failing.clear();
    assert_eq!(rule_writes(world.wait(60)), ["grant sg-nodes 8080"]);
    assert_eq!(world.problem("web"), "");
}

#[test]
fn an_interface_that_shows_late_is_reported_and_looked_for_again() {
    let mut world = with_ports(&[]);
    world.interfaces.insert("10.0.0.1".into(), Vec::new());
    world.backend("web", 8080, [1]);
    world.wait(10);
    assert!(world.problem("web").contains("no network interface in the VPC belongs to 10.0.0.1"));
    world.interfaces.clear();
    assert_eq!(rule_writes(world.wait(60)), ["grant sg-nodes 8080"]);
    assert_eq!(world.problem("web"), "");
}
