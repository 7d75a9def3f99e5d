//! Auto Scaling: groups, and the target groups attached to them.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::wire::iso_date;
use super::{Actions, Input};
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::world::World;

pub(super) const ACTIONS: Actions = &[
    ("DescribeAutoScalingGroups", describe),
    ("AttachLoadBalancerTargetGroups", attach),
    ("DetachLoadBalancerTargetGroups", detach),
];

pub(crate) fn unusable_target_group(arn: &str) -> ApiError {
    ApiError::new("ValidationError", format!("{arn} must exist and have the target type 'instance'"))
}

fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let size = input.number("MaxRecords", 1..=100)?.unwrap_or(50);
    let names = input.texts("AutoScalingGroupNames");
    ensure!(names.len() <= size, "ValidationError", "at most {size} group names can be given");
    let with_instances = input.parsed("IncludeInstances")?.unwrap_or(true);
    let mut groups: Vec<_> = world.auto_scaling_groups.values().collect();
    groups.retain(|group| names.is_empty() || names.contains(&group.name));
    for filter in input.items("Filters") {
        let (name, values) = (filter.required("Name")?, filter.texts("Values"));
        match (name.as_str(), name.strip_prefix("tag:")) {
            ("tag-key", _) => groups.retain(|group| group.tags.keys().any(|key| values.contains(key))),
            ("tag-value", _) => groups.retain(|group| group.tags.values().any(|value| values.contains(value))),
            (_, Some(key)) => groups.retain(|group| group.tags.get(key).is_some_and(|value| values.contains(value))),
            _ => return Err(filter.invalid("Name", format!("'{name}' is not a filter"))),
        }
    }
    let (page, next) = input.page("NextToken", size, groups, |group| group.name.clone())?;
    let groups: Value = page.into_iter().map(|group| shown(world, group, with_instances)).collect();
    Ok(json!({"AutoScalingGroups": groups, "NextToken": next}))
}

fn shown(world: &World, group: &AutoScalingGroup, with_instances: bool) -> Value {
    let members = || group.instances.iter().map(|id| &world.instances[id]);
    let instances = members().filter(|_| with_instances).map(|instance| {
        json!({
            "InstanceId": instance.id,
            "AvailabilityZone": instance.zone,
            "LifecycleState": if instance.state == InstanceState::Pending { "Pending" } else { "InService" },
            "HealthStatus": if instance.state == InstanceState::Stopped { "Unhealthy" } else { "Healthy" },
            "ProtectedFromScaleIn": false,
        })
    });
    let tags = group.tags.iter().map(|(key, value)| {
        json!({
            "ResourceId": group.name,
            "ResourceType": "auto-scaling-group",
            "Key": key,
            "Value": value,
            "PropagateAtLaunch": false,
        })
    });
    let resource = format!("autoScalingGroup:00000000-0000-4000-8000-000000000000:autoScalingGroupName/{}", group.name);
    json!({
        "AutoScalingGroupName": group.name,
        "AutoScalingGroupARN": world.arn("autoscaling", &resource),
        "MinSize": 0,
        "MaxSize": group.instances.len(),
        "DesiredCapacity": group.instances.len(),
        "DefaultCooldown": 300,
        "CreatedTime": iso_date(UNIX_EPOCH),
        "AvailabilityZones": members().map(|instance| &instance.zone).collect::<BTreeSet<_>>(),
        "VPCZoneIdentifier": Vec::from_iter(members().map(|i| i.subnet.as_str()).collect::<BTreeSet<_>>()).join(","),
        "HealthCheckType": group.health_check_type.as_str(),
        "TargetGroupARNs": group.target_groups,
        "Instances": instances.collect::<Value>(),
        "Tags": tags.collect::<Value>(),
    })
}

/// A copy of the group that the call names, and the target groups it names.
fn attachment(world: &World, input: &Input) -> Result<(AutoScalingGroup, Vec<String>)> {
    let (name, arns) = (input.required("AutoScalingGroupName")?, input.texts("TargetGroupARNs"));
    input.finish()?;
    ensure!((1..=10).contains(&arns.len()), "ValidationError", "from 1 to 10 target groups must be given");
    let group = world.auto_scaling_groups.get(&name).cloned();
    Ok((group.ok_or_else(|| input.invalid("AutoScalingGroupName", format!("'{name}' does not exist")))?, arns))
}

fn attach(world: &mut World, input: &Input) -> Result<Value> {
    let (mut group, arns) = attachment(world, input)?;
    let mut ports = Vec::new();
    for arn in &arns {
        let usable = world.target_groups.get(arn).filter(|found| found.target_type == TargetType::Instance);
        let found = usable.ok_or_else(|| unusable_target_group(arn))?;
        let same_vpc = group.instances.iter().all(|id| world.instances[id].vpc == found.vpc);
        ensure!(same_vpc, "ValidationError", "{arn} is in another VPC than {}", group.name);
        ports.push(found.port);
    }
    group.target_groups.extend(arns.iter().cloned());
    let most = world.config.quotas.target_groups_per_auto_scaling_group;
    ensure!(group.target_groups.len() <= most, "ValidationError", "a group can have at most {most} target groups");
    for (arn, port) in arns.iter().zip(ports) {
        group.instances.iter().for_each(|id| world.register(arn, (id.clone(), port)));
    }
    world.auto_scaling_groups.insert(group.name.clone(), group);
    Ok(json!({}))
}

fn detach(world: &mut World, input: &Input) -> Result<Value> {
    let (mut group, arns) = attachment(world, input)?;
    for arn in &arns {
        ensure!(group.target_groups.remove(arn), "ValidationError", "{arn} is not attached to {}", group.name);
    }
    for arn in &arns {
        if let Some(port) = world.target_groups.get(arn).map(|found| found.port) {
            group.instances.iter().for_each(|id| world.deregister(arn, &(id.clone(), port)));
        }
    }
    world.auto_scaling_groups.insert(group.name.clone(), group);
    Ok(json!({}))
}
