//! Elastic Load Balancing v2, for Application and Network Load Balancers.

mod actions;
mod attributes;
mod authentication;
mod capacity;
mod conditions;
mod listener_attributes;
mod listeners;
mod load_balancers;
mod mutual_tls;
mod nlb;
mod rules;
mod subnets;
mod tags;
mod target_groups;
mod targets;
mod transforms;
mod whole;

use serde_json::{Value, json};

use super::{Actions, Input};
use crate::error::{ApiError, Result, ensure};
use crate::model::Protocol;
use crate::pattern::made_of;
use crate::world::World;

pub(super) const ACTIONS: Actions = &[
    ("DescribeAccountLimits", describe_account_limits),
    ("DescribeLoadBalancers", load_balancers::describe),
    ("CreateLoadBalancer", load_balancers::create),
    ("DeleteLoadBalancer", load_balancers::delete),
    ("SetSecurityGroups", load_balancers::set_security_groups),
    ("SetSubnets", load_balancers::set_subnets),
    ("SetIpAddressType", load_balancers::set_address_type),
    ("DescribeCapacityReservation", capacity::describe),
    ("ModifyCapacityReservation", capacity::modify),
    ("DescribeLoadBalancerAttributes", attributes::describe_load_balancer),
    ("ModifyLoadBalancerAttributes", attributes::modify_load_balancer),
    ("DescribeTargetGroupAttributes", attributes::describe_target_group),
    ("ModifyTargetGroupAttributes", attributes::modify_target_group),
    ("DescribeTags", tags::describe),
    ("AddTags", tags::add),
    ("RemoveTags", tags::remove),
    ("DescribeTargetGroups", target_groups::describe),
    ("CreateTargetGroup", target_groups::create),
    ("ModifyTargetGroup", target_groups::modify),
    ("DeleteTargetGroup", target_groups::delete),
    ("DescribeTargetHealth", targets::describe_health),
    ("RegisterTargets", targets::register),
    ("DeregisterTargets", targets::deregister),
    ("DescribeListeners", listeners::describe),
    ("CreateListener", listeners::create),
    ("ModifyListener", listeners::modify),
    ("DeleteListener", listeners::delete),
    ("DescribeListenerAttributes", listener_attributes::describe),
    ("ModifyListenerAttributes", listener_attributes::modify),
    ("DescribeTrustStores", mutual_tls::describe_trust_stores),
    ("DescribeListenerCertificates", listeners::describe_certificates),
    ("AddListenerCertificates", listeners::add_certificates),
    ("RemoveListenerCertificates", listeners::remove_certificates),
    ("DescribeRules", rules::describe),
    ("CreateRule", rules::create),
    ("ModifyRule", rules::modify),
    ("DeleteRule", rules::delete),
    ("SetRulePriorities", rules::set_priorities),
];

const INVALID: &str = "ValidationError";
const INVALID_CONFIGURATION: &str = "InvalidConfigurationRequest";
const INVALID_ACTION: &str = "InvalidLoadBalancerAction";

const LOAD_BALANCER: &str = "loadbalancer";
const TARGET_GROUP: &str = "targetgroup";
const LISTENER: &str = "listener";
const RULE: &str = "listener-rule";
const TRUST_STORE: &str = "truststore";

pub(crate) fn unknown_security_group(id: &str) -> ApiError {
    ApiError::new("InvalidSecurityGroup", format!("security group '{id}' does not exist"))
}

/// The kind of resource that an ELBv2 ARN names.
fn kind_of(arn: &str) -> Option<&str> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "elasticloadbalancing", _, _, resource] => Some(resource.split_once('/')?.0),
        _ => None,
    }
}

fn check_arn(arn: &str, kind: &str) -> Result<()> {
    ensure!(kind_of(arn) == Some(kind), INVALID, "'{arn}' is not a valid {kind} ARN");
    Ok(())
}

fn optional_arn(input: &Input, name: &str, kind: &str) -> Result<Option<String>> {
    input.text(name).map(|arn| check_arn(&arn, kind).map(|()| arn)).transpose()
}

fn arn(input: &Input, name: &str, kind: &str) -> Result<String> {
    optional_arn(input, name, kind)?.ok_or_else(|| input.missing(name))
}

fn arns(input: &Input, name: &str, kind: &str) -> Result<Vec<String>> {
    let arns = input.texts(name);
    ensure!(arns.len() <= 20, INVALID, "{name}: at most 20 can be given at a time");
    arns.iter().try_for_each(|arn| check_arn(arn, kind))?;
    Ok(arns)
}

/// Load balancers and target groups have the same rules for names.
fn check_name(name: &str) -> Result<()> {
    let valid = (1..=32).contains(&name.len()) && made_of(name, "-") && name.trim_matches('-') == name;
    ensure!(valid, INVALID, "the name '{name}' must be 1 to 32 letters, digits and hyphens, with no hyphen at an end");
    Ok(())
}

fn protocol(input: &Input, name: &str) -> Result<Option<Protocol>> {
    input.lacks(name, &["GENEVE", "QUIC", "TCP_QUIC"])?;
    input.parsed(name)
}

/// A reply that holds one page of `items` under `name`.
fn paged<T>(
    input: &Input,
    name: &str,
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> String,
    show: impl Fn(T) -> Value,
) -> Result<Value> {
    let (page, next) = input.page("Marker", input.number("PageSize", 1..=400)?.unwrap_or(400), items, key)?;
    Ok(json!({name: page.into_iter().map(show).collect::<Value>(), "NextMarker": next}))
}

fn describe_account_limits(world: &mut World, input: &Input) -> Result<Value> {
    let quotas = &world.config.quotas;
    let limits = [
        ("application-load-balancers", quotas.load_balancers),
        ("target-groups", quotas.target_groups),
        ("listeners-per-application-load-balancer", quotas.listeners_per_load_balancer),
        ("rules-per-application-load-balancer", quotas.rules_per_load_balancer),
        ("certificates-per-application-load-balancer", quotas.certificates_per_load_balancer),
        ("target-groups-per-application-load-balancer", quotas.target_groups_per_load_balancer),
        ("target-groups-per-action-on-application-load-balancer", quotas.target_groups_per_action),
        ("targets-per-application-load-balancer", quotas.targets_per_load_balancer),
        ("target-id-registrations-per-application-load-balancer", quotas.targets_per_load_balancer),
        ("targets-per-target-group", quotas.targets_per_target_group),
        ("condition-values-per-alb-rule", quotas.values_per_rule),
        ("condition-wildcards-per-alb-rule", quotas.wildcards_per_rule),
        ("network-load-balancers", quotas.network_load_balancers),
        ("listeners-per-network-load-balancer", quotas.listeners_per_network_load_balancer),
        ("certificates-per-network-load-balancer", quotas.certificates_per_network_load_balancer),
        ("targets-per-network-load-balancer", quotas.targets_per_network_load_balancer),
        ("targets-per-availability-zone-per-network-load-balancer", quotas.targets_per_zone),
    ];
    paged(input, "Limits", limits, |(name, _)| (*name).into(), |(name, max)| json!({"Name": name, "Max": max}))
}
