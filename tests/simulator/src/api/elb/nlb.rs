//! What only Network Load Balancers have: their attributes, and the rules for their listeners.

use std::collections::BTreeSet;

use super::attributes::Values::{Any, OneOf, Range, RangeOr};
use super::attributes::{Attributes, DENY_IPV6, FLAG, INHERITED, STICKY, Table, defaults};
use super::*;
use crate::model::*;

const SECONDARY_ADDRESSES: &str = "secondary_ips.auto_assigned.per_subnet";
const ENDS_DEREGISTERED: &str = "deregistration_delay.connection_termination.enabled";
const ENDS_UNHEALTHY: &str = "target_health_state.unhealthy.connection_termination.enabled";
const UNHEALTHY_DRAINING: &str = "target_health_state.unhealthy.draining_interval_seconds";
const PRESERVES: &str = "preserve_client_ip.enabled";
const ROUTING_POLICIES: &[&str] =
    &["any_availability_zone", "availability_zone_affinity", "partial_availability_zone_affinity"];

pub(super) const OF_LOAD_BALANCERS: Table = &[
    ("access_logs.s3.bucket", "", Any),
    ("access_logs.s3.enabled", "false", FLAG),
    ("access_logs.s3.prefix", "", Any),
    ("deletion_protection.enabled", "false", FLAG),
    ("dns_record.client_routing_policy", "any_availability_zone", OneOf(ROUTING_POLICIES)),
    (DENY_IPV6, "false", FLAG),
    ("load_balancing.cross_zone.enabled", "false", FLAG),
    (SECONDARY_ADDRESSES, "0", Range(0, 7)),
    ("zonal_shift.config.enabled", "false", FLAG),
];

pub(super) const OF_LISTENERS: Table = &[("tcp.idle_timeout.seconds", "350", Range(60, 6000))];

pub(super) const OF_TARGET_GROUPS: Table = &[
    (ENDS_DEREGISTERED, "false", FLAG),
    ("deregistration_delay.timeout_seconds", "300", Range(0, 3600)),
    ("load_balancing.cross_zone.enabled", INHERITED, OneOf(&["true", "false", INHERITED])),
    (PRESERVES, "true", FLAG),
    ("proxy_protocol_v2.enabled", "false", FLAG),
    (STICKY, "false", FLAG),
    ("stickiness.type", "source_ip", OneOf(&["source_ip"])),
    ("target_group_health.dns_failover.minimum_healthy_targets.count", "1", RangeOr(1, 1000, "off")),
    ("target_group_health.dns_failover.minimum_healthy_targets.percentage", "off", RangeOr(1, 100, "off")),
    ("target_group_health.unhealthy_state_routing.minimum_healthy_targets.count", "1", Range(1, 1000)),
    ("target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage", "off", RangeOr(1, 100, "off")),
    (ENDS_UNHEALTHY, "true", FLAG),
    (UNHEALTHY_DRAINING, "0", Range(0, 360_000)),
];

pub(super) fn of_new_target_group(protocol: Protocol, target_type: TargetType) -> Attributes {
    let udp = protocol.carries(Transport::Udp);
    let own =
        [(PRESERVES, udp || target_type == TargetType::Instance), (ENDS_DEREGISTERED, udp), (ENDS_UNHEALTHY, !udp)];
    let mut attributes = defaults(OF_TARGET_GROUPS);
    attributes.extend(own.map(|(key, value)| (key.to_owned(), value.to_string())));
    attributes
}

pub(super) fn check_load_balancer_attributes(old: &Attributes, new: &Attributes) -> Result<()> {
    let grows = old.get(SECONDARY_ADDRESSES) <= new.get(SECONDARY_ADDRESSES);
    ensure!(grows, INVALID_CONFIGURATION, "{SECONDARY_ADDRESSES} cannot be decreased");
    Ok(())
}

pub(super) fn check_target_group_attributes(world: &World, group: &TargetGroup, new: &Attributes) -> Result<()> {
    if group.protocol.carries(Transport::Udp) {
        ensure!(new[PRESERVES] == "true", INVALID_CONFIGURATION, "{PRESERVES} cannot be disabled for UDP");
        ensure!(new[ENDS_UNHEALTHY] == "false", INVALID_CONFIGURATION, "{ENDS_UNHEALTHY} cannot be enabled for UDP");
    }
    let drains = new[UNHEALTHY_DRAINING] != "0";
    ensure!(!drains || new[ENDS_UNHEALTHY] == "false", INVALID_CONFIGURATION, "{ENDS_UNHEALTHY} forbids draining");
    let mut tls_listeners = world.listeners().filter(|(_, listener)| listener.protocol == Protocol::Tls);
    let tls = group.protocol == Protocol::Tls
        || tls_listeners.any(|(_, listener)| listener.default_action.target_groups().any(|arn| arn == group.arn));
    ensure!(!tls || new[STICKY] == "false", INVALID_CONFIGURATION, "stickiness does not go with TLS");
    Ok(())
}

/// The listener's target groups exist, and speak a protocol that suits it.
pub(super) fn check_listener(world: &World, lb: &LoadBalancer, listener: &Listener) -> Result<()> {
    ensure!(listener.rules.is_empty(), INVALID_CONFIGURATION, "a Network Load Balancer takes no such rule");
    let groups: Vec<_> = listener.default_action.target_groups().map(|arn| &world.target_groups[arn]).collect();
    ensure!(!groups.is_empty(), INVALID_ACTION, "a Network Load Balancer can only forward");
    let families: BTreeSet<_> = groups.iter().map(|group| group.family).collect();
    ensure!(families.len() == 1, INVALID_CONFIGURATION, "the action's target groups differ in address type");
    if listener.protocol == Protocol::Tls {
        ensure!(lb.reserved_capacity == 0, INVALID_CONFIGURATION, "reserved capacity does not go with TLS listeners");
        let alike = groups.iter().all(|group| group.protocol == groups[0].protocol);
        ensure!(alike, "IncompatibleProtocols", "a TLS listener cannot mix TCP and TLS target groups");
        let none_sticky = groups.iter().all(|group| group.attributes[STICKY] == "false");
        ensure!(none_sticky, INVALID_CONFIGURATION, "stickiness does not go with TLS");
    }
    if listener.protocol.carries(Transport::Udp) && lb.address_type != AddressType::Ipv4 {
        ensure!(lb.source_nat, INVALID_CONFIGURATION, "UDP on a dual-stack load balancer needs source NAT prefixes");
        let ipv6 = families.contains(&Family::Ipv6);
        ensure!(ipv6, INVALID_CONFIGURATION, "UDP on a dual-stack load balancer needs IPv6 target groups");
    }
    Ok(())
}

/// The most targets that one zone would serve with `more` added. With cross-zone balancing, each serves all.
pub(super) fn busiest_zone<'a>(world: &'a World, lb: &'a LoadBalancer, more: impl Iterator<Item = &'a str>) -> usize {
    let registered = lb.target_groups().into_iter().flat_map(|arn| world.registered_in(arn));
    let zones: Vec<_> =
        registered.map(|(id, _)| id.as_str()).chain(more).map(|id| world.zone_of(&lb.vpc, id)).collect();
    let shared = lb.attributes["load_balancing.cross_zone.enabled"] == "true";
    let served = |own: &str| zones.iter().filter(|zone| shared || zone.is_none_or(|zone| zone == own)).count();
    lb.subnets.iter().map(|subnet| served(&world.subnets[subnet].zone)).max().unwrap_or(0)
}
