//! Creating, reading and deleting security groups.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::listing::Listing;
use super::tags;
use crate::api::Input;
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::pattern::made_of;
use crate::world::World;

pub(super) fn find<'a>(world: &'a World, id: &str) -> Result<&'a SecurityGroup> {
    ensure!(id.starts_with("sg-"), "InvalidGroupId.Malformed", "'{id}' is not the id of a security group");
    world.security_groups.get(id).ok_or_else(|| ApiError::not_found(id))
}

/// The rule for names, and for the descriptions of groups and of their rules.
pub(super) fn check_text(text: &str) -> Result<()> {
    const OTHERS: &str = " ._-:/()#,@[]+=&;{}!$*";
    let valid = text.len() <= 255 && made_of(text, OTHERS);
    ensure!(valid, "InvalidParameterValue", "'{text}' must be at most 255 letters, digits and '{OTHERS}'");
    Ok(())
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let (name, description) = (input.required("GroupName")?, input.required("GroupDescription")?);
    let (vpc, tags) = (input.text("VpcId"), tags::read_specification(input, "security-group")?);
    input.finish()?;
    check_text(&name)?;
    check_text(&description)?;
    ensure!(!name.starts_with("sg-"), "InvalidParameterValue", "a group's name cannot begin with 'sg-'");
    ensure!(!name.eq_ignore_ascii_case("default"), "InvalidGroup.Reserved", "the name 'default' is reserved");
    let vpc = vpc.ok_or_else(|| ApiError::new("VPCIdNotSpecified", "the account has no default VPC"))?;
    ensure!(world.vpcs.contains_key(&vpc), "InvalidVpcID.NotFound", "'{vpc}' does not exist");
    let taken = world.security_groups.values().any(|group| group.vpc == vpc && group.name.eq_ignore_ascii_case(&name));
    ensure!(!taken, "InvalidGroup.Duplicate", "the security group '{name}' already exists in {vpc}");
    let most = world.config.quotas.security_groups;
    ensure!(world.security_groups.len() < most, "SecurityGroupLimitExceeded", "the quota of {most} is reached");
    let shown_tags = tags::shown(&tags);
    let id = world.add_security_group(&vpc, &name, &description, tags);
    Ok(json!({"groupId": id, "securityGroupArn": arn(world, &id), "tagSet": shown_tags}))
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let id = input.required("GroupId")?;
    input.finish()?;
    ensure!(find(world, &id)?.name != "default", "CannotDelete", "a VPC's default group cannot be deleted");
    let interface = world.interfaces.values().find(|interface| interface.security_groups.contains(&id));
    let source = Source::Group(id.clone());
    let refers = |group: &&SecurityGroup| group.id != id && group.rules.iter().any(|rule| rule.source == source);
    let referrer = world.security_groups.values().find(refers);
    if let Some(user) = interface.map(|interface| &interface.id).or(referrer.map(|group| &group.id)) {
        return Err(ApiError::new("DependencyViolation", format!("resource {id} has a dependent object: {user}")));
    }
    world.security_groups.remove(&id);
    Ok(json!({"return": true, "groupId": id}))
}

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "securityGroupInfo",
        id_parameter: "GroupId",
        id_field: "groupId",
        filters: &[
            ("group-id", "groupId"),
            ("group-name", "groupName"),
            ("vpc-id", "vpcId"),
            ("description", "groupDescription"),
            ("ip-permission.group-id", "ipPermissions.groups.groupId"),
            ("ip-permission.cidr", "ipPermissions.ipRanges.cidrIp"),
            ("ip-permission.ipv6-cidr", "ipPermissions.ipv6Ranges.cidrIpv6"),
            ("ip-permission.prefix-list-id", "ipPermissions.prefixListIds.prefixListId"),
        ],
    };
    ensure!(
        input.texts("GroupName").is_empty(),
        "VPCIdNotSpecified",
        "names select only in a default VPC: use a filter"
    );
    let items = world.security_groups.values().map(|group| {
        json!({
            "groupId": group.id,
            "securityGroupArn": arn(world, &group.id),
            "ownerId": world.config.account,
            "groupName": group.name,
            "groupDescription": group.description,
            "vpcId": group.vpc,
            "ipPermissions": permissions(world, &group.rules),
            "ipPermissionsEgress": permissions(world, &[egress_rule(group)]),
            "tagSet": tags::shown(&group.tags),
        })
    });
    LISTING.reply(world, input, items)
}

pub(super) fn describe_rules(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "securityGroupRuleSet",
        id_parameter: "SecurityGroupRuleId",
        id_field: "securityGroupRuleId",
        filters: &[("group-id", "groupId"), ("security-group-rule-id", "securityGroupRuleId")],
    };
    let world = &*world;
    let items = world.security_groups.values().filter(|group| world.visible(&group.id)).flat_map(|group| {
        let inbound = group.rules.iter().map(move |rule| shown_rule(world, group, rule));
        inbound.chain([shown_rule(world, group, &egress_rule(group))])
    });
    LISTING.reply(world, input, items)
}

fn arn(world: &World, id: &str) -> String {
    world.arn("ec2", &format!("security-group/{id}"))
}

/// The rule that every new group has, which lets everything out.
fn egress_rule(group: &SecurityGroup) -> SecurityGroupRule {
    SecurityGroupRule {
        id: group.egress_rule_id.clone(),
        protocol: "-1".into(),
        ports: None,
        icmp: None,
        source: Source::Cidr(ipnet::Ipv4Net::default().into()),
        description: None,
        tags: Tags::new(),
    }
}

/// Rules grouped by protocol and ports.
fn permissions(world: &World, rules: &[SecurityGroupRule]) -> Value {
    let mut grouped = BTreeMap::<_, BTreeMap<_, Vec<Value>>>::new();
    for rule in rules.iter().filter(|rule| world.visible(&rule.id)) {
        let (list, mut entry) = match &rule.source {
            Source::Cidr(cidr) if cidr.addr().is_ipv4() => ("ipRanges", json!({"cidrIp": cidr.to_string()})),
            Source::Cidr(cidr) => ("ipv6Ranges", json!({"cidrIpv6": cidr.to_string()})),
            Source::PrefixList(id) => ("prefixListIds", json!({"prefixListId": id})),
            Source::Group(id) => ("groups", json!({"groupId": id, "userId": world.config.account})),
        };
        entry["description"] = json!(rule.description);
        grouped.entry((&rule.protocol, rule.bounds())).or_default().entry(list).or_default().push(entry);
    }
    let shown = grouped.into_iter().map(|((protocol, ports), lists)| {
        let mut permission = json!(lists);
        permission["ipProtocol"] = json!(protocol);
        permission["fromPort"] = json!(ports.map(|(from, _)| from));
        permission["toPort"] = json!(ports.map(|(_, to)| to));
        permission
    });
    shown.collect()
}

pub(super) fn shown_rule(world: &World, group: &SecurityGroup, rule: &SecurityGroupRule) -> Value {
    let (field, source) = match &rule.source {
        Source::Cidr(cidr) => (if cidr.addr().is_ipv4() { "cidrIpv4" } else { "cidrIpv6" }, json!(cidr.to_string())),
        Source::PrefixList(id) => ("prefixListId", json!(id)),
        Source::Group(id) => ("referencedGroupInfo", json!({"groupId": id, "userId": world.config.account})),
    };
    let (from, to) = rule.bounds().unwrap_or((-1, -1));
    json!({
        "securityGroupRuleId": rule.id,
        "groupId": group.id,
        "groupOwnerId": world.config.account,
        "isEgress": rule.id == group.egress_rule_id,
        "ipProtocol": rule.protocol,
        "fromPort": from,
        "toPort": to,
        field: source,
        "description": rule.description,
        "tagSet": tags::shown(&rule.tags),
    })
}
