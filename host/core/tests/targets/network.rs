//! The targets of Network Load Balancers, and the rules that admit their traffic.

use std::sync::Arc;

use berth_core::model::target_attribute::PRESERVE_CLIENT;
use berth_core::model::*;
use berth_core::targets::Clients;

use crate::fixtures::pairs;
use crate::world::{NOTHING, POLL, World, writes};

fn spec<'a>(world: &'a mut World, group: &str) -> &'a mut TargetGroupSpec {
    &mut world.holdings().target_groups.get_mut(group).unwrap().spec
}

fn network(world: &mut World) {
    world.load_balancer().load_balancer_type = LoadBalancerType::Network;
    world.security_group("sg-nodes");
}

/// Settles, with a read of the rules after each write, and gives those of the nodes.
fn rules(world: &mut World) -> Vec<String> {
    while !world.settle().is_empty() {
        world.confirm_rules();
    }
    let mut all: Vec<_> = world.security_group("sg-nodes").rules.iter().map(|it| it.permission.to_string()).collect();
    all.sort();
    all
}

fn clients(world: &mut World, ranges: &[&str]) {
    world.wishes.ungrouped.insert("lb".into(), Clients::Ranges(ranges.iter().map(|it| it.parse().unwrap()).collect()));
}

/// A load balancer with no security group, in front of one node on port 30080, which is checked on 32000.
fn ungrouped() -> World {
    let mut world = World::new();
    network(&mut world);
    world.load_balancer().subnets.insert("subnet-a".into());
    let ranges = ["10.0.1.0/24", "2001:db8::/64"].map(|range| range.parse().unwrap()).into();
    let subnets = [("subnet-a".into(), VpcSubnet { ranges, ..VpcSubnet::default() })];
    world.inventory.extras.subnets = Known::Known(Arc::new(subnets.into()));
    world.node("i-1");
    let spec = &mut world.group("web", "shop/web:80", TargetType::Instance, 30080).spec;
    (spec.protocol, spec.health_check.port) = (Protocol::Tcp, "32000".into());
    clients(&mut world, &["0.0.0.0/0", "::/0"]);
    world
}

#[test]
fn a_udp_group_follows_the_udp_port_and_is_checked_over_tcp() {
    let mut world = World::new();
    network(&mut world);
    world.add_backend_security_group();
    world.backend("web", 8080, [1]);
    world.service("web").udp_ports =
        vec![ServicePort { name: "dns".into(), port: 80, target_port: "5353".into(), node_port: None }];
    world.slice("web", "a").ports.insert("dns".into(), 5353);
    spec(&mut world, "web").protocol = Protocol::Udp;
    assert_eq!(rules(&mut world), ["sg-backend to UDP port 5353", "sg-backend to port 5353"]);
    assert_eq!(world.registered("web"), ["10.0.0.1:5353"]);

    spec(&mut world, "web").health_check.port = "8081".into();
    assert_eq!(rules(&mut world), ["sg-backend to UDP port 5353", "sg-backend to port 8081"]);
    world.delete_group("web");
    assert_eq!(rules(&mut world), NOTHING);
}

#[test]
fn without_a_security_group_the_targets_admit_clients_and_subnets() {
    let mut world = ungrouped();
    let checks = "10.0.1.0/24 to port 32000";
    assert_eq!(rules(&mut world), ["0.0.0.0/0 to port 30080", checks]);
    clients(&mut world, &["192.0.2.0/24"]);
    assert_eq!(rules(&mut world), [checks, "192.0.2.0/24 to port 30080"]);
    world.holdings().target_groups.get_mut("web").unwrap().attributes = pairs(PRESERVE_CLIENT, "false");
    assert_eq!(rules(&mut world), ["10.0.1.0/24 to port 30080", checks]);
    world.wishes.ungrouped.insert("lb".into(), Clients::Unmanaged);
    assert_eq!(rules(&mut world), NOTHING);
}

#[test]
fn clients_are_never_admitted_to_the_ports_between() {
    let mut world = ungrouped();
    for port in (30090..30160).step_by(10) {
        world.group(&format!("on-{port}"), "shop/web:80", TargetType::Instance, port).spec.protocol = Protocol::Tcp;
    }
    assert_eq!(rules(&mut world).len(), 16);
    assert!(world.security_group("sg-nodes").rules.iter().all(|it| it.permission.from_port == it.permission.to_port));
}

#[test]
fn ranges_stay_while_clients_or_subnets_are_unknown_and_go_after_a_restart() {
    let mut world = ungrouped();
    let before = rules(&mut world);
    world.restart();
    world.wishes.ungrouped.clear();
    assert_eq!(writes(world.wait(7200)), NOTHING);
    clients(&mut world, &["0.0.0.0/0"]);
    world.inventory.extras.subnets = Known::Unknown("denied".into());
    assert_eq!(rules(&mut world), before);
    assert!(world.problem("web").contains("denied"));

    world.inventory.holdings.clear();
    world.restart();
    assert_eq!(rules(&mut world), NOTHING);
}

#[test]
fn the_ranges_in_a_load_balancers_own_group_are_left_alone() {
    let mut world = ungrouped();
    let permission = Permission::tcp(Source::Range("192.0.2.0/24".parse().unwrap()), 80, 80);
    world.security_group("sg-front").tags = tags::ownership(&world.installation, Some(&"other".into()));
    world.security_group("sg-front").rules.push(SecurityGroupRule { permission, ours: true, confirmed: true });
    rules(&mut world);
    assert_eq!(world.security_group("sg-front").rules.len(), 1);
}

#[test]
fn a_gate_waits_for_a_udp_group() {
    let mut world = World::new();
    world.backend("web", 5353, []);
    let service = world.service("web");
    service.udp_ports = std::mem::take(&mut service.ports);
    spec(&mut world, "web").protocol = Protocol::Udp;
    world.gated("web", 1);
    assert_eq!(writes(world.settle()), NOTHING);
    world.pod("web", 1).ready = false;
    assert_eq!(writes(world.wait(60)), ["register web 10.0.0.1:5353"]);
    world.set_health("web", TargetState::Healthy);
    assert_eq!(writes(world.wait(POLL)), ["open p1"]);
}

#[test]
fn the_target_quota_of_its_own_type_counts() {
    let mut world = World::new();
    world.options.quotas.0.extend([(Quota::Targets, 1), (Quota::NetworkTargets, 2)]);
    world.backend("web", 8080, [1, 2, 3]);
    spec(&mut world, "web").protocol = Protocol::Tcp;
    world.settle();
    assert_eq!(world.registered("web").len(), 2);
}
