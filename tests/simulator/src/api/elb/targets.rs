//! Registering targets, and reading their health.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::{Value, json};

use super::*;
use crate::health::is_private;
use crate::model::*;
use crate::world::TargetKey;

/// The targets of a call, each with the zone it was given.
fn read(input: &Input, group: &TargetGroup) -> Result<Vec<(TargetKey, Option<String>)>> {
    let read_one = |target: Input| {
        let id = target.required("Id")?;
        let well_formed = match group.target_type {
            TargetType::Instance => id.starts_with("i-"),
            TargetType::Ip => id.parse().is_ok_and(|it: IpAddr| Family::of(it) == group.family && it.to_string() == id),
        };
        ensure!(well_formed, INVALID, "'{id}' is not a valid {} target of type {}", group.family, group.target_type);
        let port = target.number("Port", 1..=u16::MAX)?.unwrap_or(group.port);
        Ok(((id, port), target.text("AvailabilityZone")))
    };
    input.items("Targets").into_iter().map(read_one).collect()
}

fn check(world: &World, group: &TargetGroup, id: &str, zone: Option<&str>) -> Result<()> {
    let Ok(address) = id.parse::<IpAddr>() else {
        ensure!(zone.is_none(), INVALID, "an instance target takes no Availability Zone");
        let instance = world.instances.get(id).filter(|instance| instance.vpc == group.vpc);
        let running = instance.is_some_and(|instance| instance.state == InstanceState::Running);
        ensure!(running, "InvalidTarget", "'{id}' is not a running instance in {}", group.vpc);
        let has_ipv6 = world.interfaces[&world.instances[id].primary_interface].primary_ipv6_address.is_some();
        ensure!(has_ipv6 || group.family == Family::Ipv4, "InvalidTarget", "'{id}' has no primary IPv6 address");
        return Ok(());
    };
    if world.vpcs[&group.vpc].contains(address) {
        let own = world.zone_of(&group.vpc, id);
        ensure!(own.is_some(), "InvalidTarget", "'{id}' is in no subnet of {}", group.vpc);
        ensure!(zone.is_none() || zone == own, INVALID, "'{id}' is in another Availability Zone");
    } else {
        let private = matches!(address, IpAddr::V4(address) if is_private(address));
        ensure!(private, "InvalidTarget", "'{id}' is not in the VPC, RFC 1918 or 100.64.0.0/10");
        ensure!(zone == Some("all"), INVALID, "'{id}' is outside the VPC, so its Availability Zone must be 'all'");
    }
    Ok(())
}

pub(super) fn register(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "TargetGroupArn", TARGET_GROUP)?;
    let group = world.target_group(&arn)?;
    let targets = read(input, group)?;
    input.finish()?;
    ensure!(!targets.is_empty(), INVALID, "at least one target must be given");
    targets.iter().try_for_each(|((id, _), zone)| check(world, group, id, zone.as_deref()))?;

    let old: BTreeSet<_> = world.registered_in(&arn).collect();
    let new: BTreeSet<_> = targets.iter().map(|(key, _)| key).filter(|key| !old.contains(key)).cloned().collect();
    if !new.is_empty() {
        let most = world.config.quotas.targets_per_target_group;
        ensure!(old.len() + new.len() <= most, "TooManyTargets", "a target group can have at most {most} targets");
        if let Some(lb) = group.load_balancer.as_ref().map(|lb| &world.load_balancers[lb]) {
            let most = whole::most_targets(world, lb);
            let fits = whole::target_count(world, lb) + new.len() <= most;
            ensure!(fits, "TooManyTargets", "a load balancer can have at most {most} targets");
            let (most, ids) = (world.config.quotas.targets_per_zone, new.iter().map(|(id, _)| id.as_str()));
            let fits = lb.kind == Kind::Application || nlb::busiest_zone(world, lb, ids) <= most;
            ensure!(fits, "TooManyTargets", "a load balancer can have at most {most} targets in a zone");
        }
    }
    new.into_iter().for_each(|key| world.register(&arn, key));
    Ok(json!({}))
}

pub(super) fn deregister(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "TargetGroupArn", TARGET_GROUP)?;
    let targets = read(input, world.target_group(&arn)?)?;
    input.finish()?;
    ensure!(!targets.is_empty(), INVALID, "at least one target must be given");
    targets.iter().for_each(|(key, _)| world.deregister(&arn, key));
    Ok(json!({}))
}

pub(super) fn describe_health(world: &mut World, input: &Input) -> Result<Value> {
    let group = world.target_group(&arn(input, "TargetGroupArn", TARGET_GROUP)?)?;
    let asked = read(input, group)?;
    let mut targets = world.targets(group);
    if !asked.is_empty() {
        let find = |((id, port), _): (TargetKey, _)| {
            let known = targets.iter().find(|target| target.id == id && target.port == port).cloned();
            known.unwrap_or(Target { id, port, health: Health::Unused, reason: Some("Target.NotRegistered") })
        };
        targets = asked.into_iter().map(find).collect();
    }
    let descriptions = targets.iter().map(|target| {
        let zone =
            (group.target_type == TargetType::Ip).then(|| world.zone_of(&group.vpc, &target.id).unwrap_or("all"));
        json!({
            "Target": {"Id": target.id, "Port": target.port, "AvailabilityZone": zone},
            "HealthCheckPort": group.health_check.port.unwrap_or(target.port).to_string(),
            "TargetHealth": {"State": target.health.as_str(), "Reason": target.reason},
        })
    });
    Ok(json!({"TargetHealthDescriptions": descriptions.collect::<Value>()}))
}
