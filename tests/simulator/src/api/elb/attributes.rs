//! Attributes of load balancers and target groups: their defaults and the values they take.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::*;
use crate::model::{AddressType, Kind, LoadBalancer, Scheme, TargetType};
use crate::pattern::is_token;

pub(super) type Attributes = BTreeMap<String, String>;

/// An attribute's key, its default and its values.
pub(super) type Table = &'static [(&'static str, &'static str, Values)];

pub(super) enum Values {
    Any,
    Checked(fn(&str) -> bool),
    OneOf(&'static [&'static str]),
    Range(u32, u32),
    /// A range, or the word that switches it off.
    RangeOr(u32, u32, &'static str),
}
use Values::{Any, Checked, OneOf, Range, RangeOr};

pub(super) const FLAG: Values = OneOf(&["true", "false"]);

const OF_LOAD_BALANCERS: Table = &[
    ("access_logs.s3.bucket", "", Any),
    ("access_logs.s3.enabled", "false", FLAG),
    ("access_logs.s3.prefix", "", Any),
    ("client_keep_alive.seconds", "3600", Range(60, 604_800)),
    ("connection_logs.s3.bucket", "", Any),
    ("connection_logs.s3.enabled", "false", FLAG),
    ("connection_logs.s3.prefix", "", Any),
    ("deletion_protection.enabled", "false", FLAG),
    ("health_check_logs.s3.bucket", "", Any),
    ("health_check_logs.s3.enabled", "false", FLAG),
    ("health_check_logs.s3.prefix", "", Any),
    ("idle_timeout.timeout_seconds", "60", Range(1, 4000)),
    (DENY_IPV6, "false", FLAG),
    ("load_balancing.cross_zone.enabled", "true", OneOf(&["true"])),
    ("routing.http.desync_mitigation_mode", "defensive", OneOf(&["monitor", "defensive", "strictest"])),
    ("routing.http.drop_invalid_header_fields.enabled", "false", FLAG),
    ("routing.http.preserve_host_header.enabled", "false", FLAG),
    ("routing.http.x_amzn_tls_kx.enabled", "false", FLAG),
    ("routing.http.x_amzn_tls_version_and_cipher_suite.enabled", "false", FLAG),
    ("routing.http.xff_client_port.enabled", "false", FLAG),
    ("routing.http.xff_header_processing.mode", "append", OneOf(&["append", "preserve", "remove"])),
    ("routing.http2.enabled", "true", FLAG),
    ("waf.fail_open.enabled", "false", FLAG),
    ("zonal_shift.config.enabled", "false", FLAG),
];

const OF_TARGET_GROUPS: Table = &[
    ("deregistration_delay.timeout_seconds", "300", Range(0, 3600)),
    ("load_balancing.algorithm.anomaly_mitigation", "off", OneOf(&["on", "off"])),
    (ALGORITHM, "round_robin", OneOf(&["round_robin", "least_outstanding_requests", "weighted_random"])),
    ("load_balancing.cross_zone.enabled", INHERITED, OneOf(&["true", "false", INHERITED])),
    ("routing.http2.rst_stream_error_forwarding.enabled", "false", FLAG),
    ("slow_start.duration_seconds", "0", RangeOr(30, 900, "0")),
    ("stickiness.app_cookie.cookie_name", "", Checked(|name| name.is_empty() || is_token(name))),
    ("stickiness.app_cookie.duration_seconds", "86400", Range(1, 604_800)),
    (STICKY, "false", FLAG),
    ("stickiness.lb_cookie.duration_seconds", "86400", Range(1, 604_800)),
    ("stickiness.type", "lb_cookie", OneOf(&["lb_cookie", "app_cookie"])),
    ("target_group_health.dns_failover.minimum_healthy_targets.count", "1", RangeOr(1, 1000, "off")),
    ("target_group_health.dns_failover.minimum_healthy_targets.percentage", "off", RangeOr(1, 100, "off")),
    ("target_group_health.unhealthy_state_routing.minimum_healthy_targets.count", "1", Range(1, 1000)),
    ("target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage", "off", RangeOr(1, 100, "off")),
    ("waf.http2.traffic_inspection_behavior", AT_ONCE, OneOf(&[AT_ONCE, "inspect_after_sufficient_data"])),
];

pub(super) const DENY_IPV6: &str = "ipv6.deny_all_igw_traffic";
const AT_ONCE: &str = "inspect_immediately";
pub(super) const STICKY: &str = "stickiness.enabled";
const ALGORITHM: &str = "load_balancing.algorithm.type";
pub(super) const INHERITED: &str = "use_load_balancer_configuration";

impl Values {
    fn allow(&self, value: &str) -> bool {
        match *self {
            Any => value.len() <= 1024,
            Checked(is_valid) => value.len() <= 1024 && is_valid(value),
            OneOf(words) => words.contains(&value),
            Range(least, most) => value.parse().is_ok_and(|number: u32| (least..=most).contains(&number)),
            RangeOr(least, most, off) => value == off || Range(least, most).allow(value),
        }
    }
}

pub(super) fn defaults(table: Table) -> Attributes {
    table.iter().map(|&(key, default, _)| (key.into(), default.into())).collect()
}

fn of_load_balancers(kind: Kind) -> Table {
    match kind {
        Kind::Application => OF_LOAD_BALANCERS,
        Kind::Network => nlb::OF_LOAD_BALANCERS,
    }
}

/// Gives a load balancer the keys that its address type has, and no others.
pub(super) fn fit(lb: &mut LoadBalancer) {
    let mut attributes = defaults(of_load_balancers(lb.kind));
    attributes.insert(DENY_IPV6.into(), (lb.scheme == Scheme::Internal).to_string());
    attributes.append(&mut lb.attributes);
    attributes.retain(|key, _| lb.address_type != AddressType::Ipv4 || key != DENY_IPV6);
    lb.attributes = attributes;
}

pub(super) fn of_new_target_group(protocol: Protocol, target_type: TargetType) -> Attributes {
    match protocol.kind() {
        Kind::Application => defaults(OF_TARGET_GROUPS),
        Kind::Network => nlb::of_new_target_group(protocol, target_type),
    }
}

/// Applies the call to `attributes`, which has every key that may be set.
pub(super) fn changed(mut attributes: Attributes, table: Table, input: &Input) -> Result<Attributes> {
    let changes = input.items("Attributes");
    ensure!(!changes.is_empty(), INVALID, "at least one attribute must be given");
    let mut seen = BTreeSet::new();
    for change in changes {
        let (key, value) = (change.required("Key")?, change.text("Value").unwrap_or_default());
        let known = table.iter().find(|(known, ..)| *known == key);
        let (_, _, values) = known.ok_or_else(|| change.invalid("Key", format!("'{key}' is not recognized")))?;
        ensure!(attributes.contains_key(&key), INVALID, "'{key}' is not supported with this address type or protocol");
        ensure!(seen.insert(key.clone()), INVALID, "'{key}' is given twice");
        ensure!(values.allow(&value), INVALID, "'{value}' is not a valid value of {key}");
        attributes.insert(key, value);
    }
    input.finish()?;
    Ok(attributes)
}

pub(super) fn shown(attributes: &Attributes) -> Value {
    json!({"Attributes": attributes.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Value>()})
}

pub(super) fn describe_load_balancer(world: &mut World, input: &Input) -> Result<Value> {
    Ok(shown(&world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.attributes))
}

pub(super) fn modify_load_balancer(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "LoadBalancerArn", LOAD_BALANCER)?;
    let lb = world.load_balancers.get_mut(&arn).ok_or_else(|| ApiError::not_found(&arn))?;
    ensure!(input.items("Attributes").len() <= 20, INVALID, "at most 20 attributes can be given at a time");
    let new = changed(lb.attributes.clone(), of_load_balancers(lb.kind), input)?;
    nlb::check_load_balancer_attributes(&lb.attributes, &new)?;
    let logs = ["access_logs", "connection_logs", "health_check_logs"].into_iter();
    for logs in logs.filter(|logs| new.contains_key(&format!("{logs}.s3.enabled"))) {
        let [enabled, bucket, prefix] = ["enabled", "bucket", "prefix"].map(|key| &new[&format!("{logs}.s3.{key}")]);
        let valid = !prefix.contains("AWSLogs") && prefix.trim_matches('/') == prefix;
        ensure!(valid, INVALID, "{logs}.s3.prefix cannot contain 'AWSLogs', nor start or end with '/'");
        if enabled == "true" {
            ensure!(!bucket.is_empty(), INVALID, "{logs}.s3.bucket cannot be empty while {logs} are enabled");
            ensure!(world.buckets.contains(bucket), INVALID_CONFIGURATION, "access denied for the bucket '{bucket}'");
        }
    }
    lb.attributes = new;
    Ok(shown(&lb.attributes))
}

pub(super) fn describe_target_group(world: &mut World, input: &Input) -> Result<Value> {
    Ok(shown(&world.target_group(&arn(input, "TargetGroupArn", TARGET_GROUP)?)?.attributes))
}

pub(super) fn modify_target_group(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "TargetGroupArn", TARGET_GROUP)?;
    let in_loose_action = (world.listeners().flat_map(|(_, listener)| listener.actions()))
        .any(|action| whole::forbids_sticky_targets(action) && action.target_groups().any(|used| used == arn));
    let mut group = world.target_group(&arn)?.clone();
    let new = if group.protocol.kind() == Kind::Network {
        let new = changed(group.attributes.clone(), nlb::OF_TARGET_GROUPS, input)?;
        nlb::check_target_group_attributes(world, &group, &new).map(|()| new)?
    } else {
        let new = changed(group.attributes.clone(), OF_TARGET_GROUPS, input)?;
        check_http_attributes(&new).map(|()| new)?
    };
    let sticky = new[STICKY] == "true";
    ensure!(!sticky || !in_loose_action, INVALID_CONFIGURATION, "'{arn}' is in a weighted action with no stickiness");
    let reply = shown(&new);
    group.attributes = new;
    world.target_groups.insert(arn, group);
    Ok(reply)
}

fn check_http_attributes(new: &Attributes) -> Result<()> {
    let slow_start = new["slow_start.duration_seconds"] != "0";
    ensure!(!slow_start || new[ALGORITHM] == "round_robin", INVALID_CONFIGURATION, "slow start needs round_robin");
    let mitigation = new["load_balancing.algorithm.anomaly_mitigation"] == "on";
    let random = new[ALGORITHM] == "weighted_random";
    ensure!(!mitigation || random, INVALID_CONFIGURATION, "anomaly mitigation needs weighted_random");
    let sticky = new[STICKY] == "true";
    ensure!(!sticky || !random, INVALID_CONFIGURATION, "stickiness does not go with weighted_random");
    let cross_zone = new["load_balancing.cross_zone.enabled"] != "false";
    ensure!(!sticky || cross_zone, INVALID_CONFIGURATION, "stickiness needs cross-zone load balancing");
    let app_cookie = sticky && new["stickiness.type"] == "app_cookie";
    let cookie = &new["stickiness.app_cookie.cookie_name"];
    ensure!(!app_cookie || !cookie.is_empty(), INVALID_CONFIGURATION, "app_cookie stickiness needs a cookie name");
    ensure!(!cookie.starts_with("AWSALB"), INVALID, "the cookie name '{cookie}' is reserved");
    Ok(())
}
