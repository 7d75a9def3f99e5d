//! Target groups and their health checks.

use serde_json::{Value, json};

use super::*;
use crate::model::*;

const GRPC: &str = "GRPC";

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let lb = optional_arn(input, "LoadBalancerArn", LOAD_BALANCER)?;
    let (arns, names) = (arns(input, "TargetGroupArns", TARGET_GROUP)?, input.texts("Names"));
    let selectors = [lb.is_some(), !arns.is_empty(), !names.is_empty()].into_iter().filter(|&given| given).count();
    ensure!(selectors <= 1, INVALID, "only one of a load balancer, names and ARNs can be given");
    ensure!(names.len() <= 20, INVALID, "Names: at most 20 can be given at a time");
    let visible = || world.target_groups.values().filter(|group| world.visible(&group.arn));
    if let Some(lb) = &lb {
        world.load_balancer(lb)?;
    }
    for arn in &arns {
        world.target_group(arn)?;
    }
    for name in &names {
        check_name(name)?;
        ensure!(visible().any(|group| group.name == *name), "TargetGroupNotFound", "'{name}' does not exist");
    }
    let found = visible().filter(|group| {
        let on_lb = lb.is_some() && group.load_balancer == lb;
        selectors == 0 || on_lb || arns.contains(&group.arn) || names.contains(&group.name)
    });
    paged(input, "TargetGroups", found, |group| group.arn.clone(), shown)
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let name = input.required("Name")?;
    check_name(&name)?;
    input.lacks("TargetType", &["lambda", "alb"])?;
    let protocol = protocol(input, "Protocol")?.ok_or_else(|| input.missing("Protocol"))?;
    let protocol_version = match (protocol.kind(), input.one_of("ProtocolVersion", &["HTTP1", "HTTP2", GRPC])?) {
        (Kind::Application, version) => version.unwrap_or("HTTP1".into()),
        (Kind::Network, None) => String::new(),
        (Kind::Network, Some(_)) => return Err(input.invalid("ProtocolVersion", format!("{protocol} has none"))),
    };
    let target_type = input.parsed("TargetType")?.unwrap_or(TargetType::Instance);
    let health_check = read_health_check(input, None, protocol.kind(), protocol_version == GRPC)?;
    let mut group = TargetGroup {
        arn: String::new(),
        protocol,
        protocol_version,
        port: input.number("Port", 1..=u16::MAX)?.ok_or_else(|| input.missing("Port"))?,
        target_type,
        family: input.parsed("IpAddressType")?.unwrap_or(Family::Ipv4),
        vpc: input.required("VpcId")?,
        health_check,
        load_balancer: None,
        attributes: attributes::of_new_target_group(protocol, target_type),
        tags: tags::read(input)?,
        name,
    };
    input.finish()?;
    ensure!(world.vpcs.contains_key(&group.vpc), INVALID, "the VPC '{}' does not exist", group.vpc);
    let suits = group.family == Family::Ipv4 || world.vpcs[&group.vpc].ipv6_cidr.is_some();
    ensure!(suits, INVALID_CONFIGURATION, "an IPv6 target group needs an IPv6 block, which {} lacks", group.vpc);

    if let Some(old) = world.target_groups.values().find(|old| old.name.eq_ignore_ascii_case(&group.name)) {
        let same = (old.protocol, old.port, old.target_type) == (group.protocol, group.port, group.target_type)
            && (&old.protocol_version, &old.vpc, old.family) == (&group.protocol_version, &group.vpc, group.family)
            && old.health_check == group.health_check;
        ensure!(same, "DuplicateTargetGroupName", "'{}' exists with other settings", group.name);
        return Ok(json!({"TargetGroups": [shown(old)]}));
    }
    let most = world.config.quotas.target_groups;
    ensure!(world.target_groups.len() < most, "TooManyTargetGroups", "the quota of {most} is reached");
    group.arn = world.new_arn(&world.arn("elasticloadbalancing", &format!("{TARGET_GROUP}/{}", group.name)));
    let reply = json!({"TargetGroups": [shown(&group)]});
    world.target_groups.insert(group.arn.clone(), group);
    Ok(reply)
}

pub(super) fn modify(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "TargetGroupArn", TARGET_GROUP)?;
    let group = world.target_groups.get_mut(&arn).ok_or_else(|| ApiError::not_found(&arn))?;
    let (kind, grpc) = (group.protocol.kind(), group.protocol_version == GRPC);
    let health_check = read_health_check(input, Some(&group.health_check), kind, grpc)?;
    input.finish()?;
    group.health_check = health_check;
    Ok(json!({"TargetGroups": [shown(group)]}))
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "TargetGroupArn", TARGET_GROUP)?;
    input.finish()?;
    let in_use = world.target_groups.get(&arn).is_some_and(|group| group.load_balancer.is_some());
    let release = world.config.delays.target_group_release;
    let just_released = world.use_changed.get(&arn).is_some_and(|&at| world.now < at + release);
    ensure!(!in_use && !just_released, "ResourceInUse", "'{arn}' is in use by a listener or a rule");
    world.target_groups.remove(&arn);
    world.registrations.remove(&arn);
    world.use_changed.remove(&arn);
    Ok(json!({}))
}

fn default_health_check(kind: Kind, protocol: Protocol, grpc: bool) -> HealthCheck {
    let (path, codes, timeout_seconds) = match (kind, protocol) {
        (Kind::Application, _) if grpc => ("/AWS.ALB/healthcheck", "12", 5),
        (Kind::Application, _) => ("/", "200", 5),
        (Kind::Network, Protocol::Http) => ("/", "200-399", 6),
        (Kind::Network, Protocol::Https) => ("/", "200-399", 10),
        (Kind::Network, _) => ("", "", 10),
    };
    HealthCheck {
        protocol,
        port: None,
        path: path.into(),
        interval_seconds: 30,
        timeout_seconds,
        healthy_threshold: 5,
        unhealthy_threshold: 2,
        success_codes: codes.into(),
    }
}

/// `old` or the defaults, with the fields that the call gives replaced.
fn read_health_check(input: &Input, old: Option<&HealthCheck>, kind: Kind, grpc: bool) -> Result<HealthCheck> {
    let usual = if kind == Kind::Network { Protocol::Tcp } else { Protocol::Http };
    let protocol = protocol(input, "HealthCheckProtocol")?.or(old.map(|old| old.protocol)).unwrap_or(usual);
    ensure!(protocol == usual || protocol.kind() == Kind::Application, INVALID, "{protocol} cannot check this group");
    let default = default_health_check(kind, protocol, grpc);
    let old = match old.cloned() {
        None => default,
        Some(old) if old.protocol.kind() == protocol.kind() => old,
        Some(old) => HealthCheck { path: default.path, success_codes: default.success_codes, ..old },
    };
    let enabled = input.parsed("HealthCheckEnabled")?.unwrap_or(true);
    ensure!(enabled, INVALID, "health checks cannot be disabled for instance and ip targets");
    let port = match input.text("HealthCheckPort").as_deref() {
        None => old.port,
        Some("traffic-port") => None,
        Some(text) => {
            let port = text.parse().ok().filter(|&port| port > 0);
            Some(port.ok_or_else(|| input.invalid("HealthCheckPort", "it must be a port or 'traffic-port'"))?)
        }
    };
    let (matcher, other, codes) = if grpc {
        ("Matcher.GrpcCode", "Matcher.HttpCode", 0..=99)
    } else {
        ("Matcher.HttpCode", "Matcher.GrpcCode", 200..=if kind == Kind::Network { 599 } else { 499 })
    };
    ensure!(input.text(other).is_none(), INVALID, "{other} does not go with the group's protocol version");
    let has_http_fields = input.has("HealthCheckPath") || input.has(matcher);
    let new = HealthCheck {
        protocol,
        port,
        path: input.text("HealthCheckPath").unwrap_or(old.path),
        interval_seconds: input.number("HealthCheckIntervalSeconds", 5..=300)?.unwrap_or(old.interval_seconds),
        timeout_seconds: input.number("HealthCheckTimeoutSeconds", 2..=120)?.unwrap_or(old.timeout_seconds),
        healthy_threshold: input.number("HealthyThresholdCount", 2..=10)?.unwrap_or(old.healthy_threshold),
        unhealthy_threshold: input.number("UnhealthyThresholdCount", 2..=10)?.unwrap_or(old.unhealthy_threshold),
        success_codes: input.text(matcher).unwrap_or(old.success_codes),
    };
    let longest = new.interval_seconds - u32::from(kind == Kind::Application);
    ensure!(new.timeout_seconds <= longest, INVALID, "the health check timeout is too long for the interval");
    if protocol == Protocol::Tcp {
        ensure!(!has_http_fields, INVALID, "a TCP check has no path or matcher");
        return Ok(new);
    }
    let valid_path =
        new.path.starts_with('/') && new.path.len() <= 1024 && new.path.chars().all(|c| c.is_ascii_graphic());
    ensure!(valid_path, INVALID, "the health check path '{}' is not valid", new.path);
    let valid_codes = new.success_codes.split(',').all(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse::<u32>(), last.parse()), (Ok(a), Ok(b)) if a <= b && codes.contains(&a) && codes.contains(&b))
    });
    ensure!(valid_codes, INVALID, "{matcher}: '{}' must be codes in {codes:?}", new.success_codes);
    Ok(new)
}

fn shown(group: &TargetGroup) -> Value {
    let check = &group.health_check;
    let is_http = check.protocol != Protocol::Tcp;
    let matcher = if group.protocol_version == GRPC { "GrpcCode" } else { "HttpCode" };
    json!({
        "TargetGroupArn": group.arn,
        "TargetGroupName": group.name,
        "Protocol": group.protocol.as_str(),
        "ProtocolVersion": (!group.protocol_version.is_empty()).then_some(&group.protocol_version),
        "Port": group.port,
        "VpcId": group.vpc,
        "TargetType": group.target_type.as_str(),
        "IpAddressType": group.family.as_str(),
        "HealthCheckEnabled": true,
        "HealthCheckProtocol": check.protocol.as_str(),
        "HealthCheckPort": check.port.map_or("traffic-port".into(), |port| port.to_string()),
        "HealthCheckPath": is_http.then_some(&check.path),
        "HealthCheckIntervalSeconds": check.interval_seconds,
        "HealthCheckTimeoutSeconds": check.timeout_seconds,
        "HealthyThresholdCount": check.healthy_threshold,
        "UnhealthyThresholdCount": check.unhealthy_threshold,
        "Matcher": is_http.then(|| json!({matcher: check.success_codes})),
        "LoadBalancerArns": group.load_balancer.as_slice(),
    })
}
