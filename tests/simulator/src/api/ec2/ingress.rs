//! Adding and removing the inbound rules of security groups.

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde_json::{Value, json};

use super::security_groups::{check_text, find, shown_rule};
use super::tags;
use crate::api::Input;
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::world::World;

pub(super) fn authorize(world: &mut World, input: &Input) -> Result<Value> {
    let mut group = find(world, &input.required("GroupId")?)?.clone();
    let (rules, tags) = (read_rules(input)?, tags::read_specification(input, "security-group-rule")?);
    input.finish()?;
    ensure!(!rules.is_empty(), "MissingParameter", "at least one permission with a source must be given");
    let old_count = group.rules.len();
    for rule in rules {
        if let Source::Group(id) = &rule.source {
            ensure!(find(world, id)?.vpc == group.vpc, "InvalidGroup.NotFound", "{id} is in another network");
        }
        if let Source::PrefixList(id) = &rule.source {
            world.prefix_lists.get(id).ok_or_else(|| ApiError::not_found(id))?;
        }
        match group.rules.iter().position(|other| is_same(other, &rule)) {
            None => group.rules.push(SecurityGroupRule { id: world.new_id("sgr"), tags: tags.clone(), ..rule }),
            Some(index) if index >= old_count => return Err(input.invalid("IpPermissions", "one is given twice")),
            Some(_) => return Err(ApiError::new("InvalidPermission.Duplicate", format!("{} exists", named(&rule)))),
        }
    }
    // IPv4 and IPv6 are counted apart, and a rule with a group as its source counts for both.
    let most = world.config.quotas.rules_per_security_group;
    for family in [Family::Ipv4, Family::Ipv6] {
        let cost = |rule: &SecurityGroupRule| match &rule.source {
            Source::Cidr(cidr) => usize::from(Family::of(cidr.addr()) == family),
            Source::Group(_) => 1,
            Source::PrefixList(id) if world.prefix_lists[id].family == family => world.prefix_lists[id].max_entries,
            Source::PrefixList(_) => 0,
        };
        let fits = group.rules.iter().map(cost).sum::<usize>() <= most;
        ensure!(fits, "RulesPerSecurityGroupLimitExceeded", "a security group can have at most {most} inbound rules");
    }
    let added: Value = group.rules[old_count..].iter().map(|rule| shown_rule(world, &group, rule)).collect();
    world.security_groups.insert(group.id.clone(), group);
    Ok(json!({"return": true, "securityGroupRuleSet": added}))
}

pub(super) fn revoke(world: &mut World, input: &Input) -> Result<Value> {
    let mut group = find(world, &input.required("GroupId")?)?.clone();
    let (rules, ids) = (read_rules(input)?, input.texts("SecurityGroupRuleId"));
    input.finish()?;
    ensure!(!rules.is_empty() || !ids.is_empty(), "MissingParameter", "permissions or rule ids must be given");
    ensure!(
        rules.is_empty() || ids.is_empty(),
        "InvalidParameterCombination",
        "give permissions or rule ids, not both"
    );
    for id in &ids {
        let index = group.rules.iter().position(|rule| rule.id == *id).ok_or_else(|| ApiError::not_found(id))?;
        group.rules.remove(index);
    }
    for rule in &rules {
        let missing = || ApiError::new("InvalidPermission.NotFound", format!("{} does not exist", named(rule)));
        let index = group.rules.iter().position(|other| is_same(other, rule)).ok_or_else(missing)?;
        group.rules.remove(index);
    }
    world.security_groups.insert(group.id.clone(), group);
    Ok(json!({"return": true}))
}

/// A permission without a description takes the rule's away.
pub(super) fn update_descriptions(world: &mut World, input: &Input) -> Result<Value> {
    let mut group = find(world, &input.required("GroupId")?)?.clone();
    let rules = read_rules(input)?;
    input.finish()?;
    ensure!(!rules.is_empty(), "MissingParameter", "at least one permission with a source must be given");
    for rule in rules {
        let missing = || ApiError::new("InvalidPermission.NotFound", format!("{} does not exist", named(&rule)));
        let found = group.rules.iter_mut().find(|other| is_same(other, &rule)).ok_or_else(missing)?;
        found.description = rule.description;
    }
    world.security_groups.insert(group.id.clone(), group);
    Ok(json!({"return": true}))
}

/// Descriptions and tags do not tell rules apart.
fn is_same(a: &SecurityGroupRule, b: &SecurityGroupRule) -> bool {
    (&a.protocol, a.bounds(), &a.source) == (&b.protocol, b.bounds(), &b.source)
}

fn named(rule: &SecurityGroupRule) -> String {
    let ports = rule.bounds().map_or("all ports".into(), |(from, to)| format!("ports {from}-{to}"));
    match &rule.source {
        Source::Cidr(cidr) => format!("the rule for {ports} from {cidr}"),
        Source::Group(id) | Source::PrefixList(id) => format!("the rule for {ports} from {id}"),
    }
}

/// One rule, as yet without an id, for each source of each permission.
fn read_rules(input: &Input) -> Result<Vec<SecurityGroupRule>> {
    let mut rules = Vec::new();
    for permission in input.items("IpPermissions") {
        let (protocol, ports, icmp) = read_ports(&permission)?;
        let mut add = |entry: &Input, source| {
            let description = entry.text("Description");
            description.as_deref().map(check_text).transpose()?;
            let (id, protocol, tags) = (String::new(), protocol.to_owned(), Tags::new());
            rules.push(SecurityGroupRule { id, protocol, ports, icmp, source, description, tags });
            Ok(())
        };
        for range in permission.items("IpRanges") {
            let cidr: Ipv4Net = range.parsed("CidrIp")?.ok_or_else(|| range.missing("CidrIp"))?;
            add(&range, Source::Cidr(IpNet::V4(cidr.trunc())))?;
        }
        for range in permission.items("Ipv6Ranges") {
            let cidr: Ipv6Net = range.parsed("CidrIpv6")?.ok_or_else(|| range.missing("CidrIpv6"))?;
            add(&range, Source::Cidr(IpNet::V6(cidr.trunc())))?;
        }
        for list in permission.items("PrefixListIds") {
            add(&list, Source::PrefixList(list.required("PrefixListId")?))?;
        }
        for pair in permission.items("Groups") {
            // A group's id is unique, so its owner adds nothing.
            pair.text("UserId");
            add(&pair, Source::Group(pair.required("GroupId")?))?;
        }
    }
    Ok(rules)
}

/// A protocol, with its ports or its ICMP type and code.
type Ports = (&'static str, Option<(u16, u16)>, Option<(i16, i16)>);

fn read_icmp(permission: &Input, protocol: &'static str) -> Result<Ports> {
    match (permission.number("FromPort", -1..=255)?, permission.number("ToPort", -1..=255)?) {
        (Some(kind), Some(code)) if kind != -1 || code == -1 => Ok((protocol, None, Some((kind, code)))),
        (None, None) if protocol == "icmpv6" => Ok((protocol, None, Some((-1, -1)))),
        _ => Err(permission.invalid("FromPort", "ICMP needs a type and a code, and all codes with all types")),
    }
}

fn read_ports(permission: &Input) -> Result<Ports> {
    let protocol = match permission.required("IpProtocol")?.to_ascii_lowercase().as_str() {
        "tcp" | "6" => "tcp",
        "udp" | "17" => "udp",
        "icmp" | "1" => return read_icmp(permission, "icmp"),
        "icmpv6" | "58" => return read_icmp(permission, "icmpv6"),
        "-1" => {
            // With all protocols AWS opens all ports, whatever is given.
            permission.number("FromPort", -1..=65_535)?;
            permission.number("ToPort", -1..=65_535)?;
            return Ok(("-1", None, None));
        }
        other => return Err(ApiError::not_simulated(format!("the IP protocol {other}"))),
    };
    match (permission.number("FromPort", 0..=u16::MAX)?, permission.number("ToPort", 0..=u16::MAX)?) {
        (Some(from), Some(to)) if from <= to => Ok((protocol, Some((from, to)), None)),
        _ => Err(permission.invalid("FromPort", "TCP and UDP need a range of ports, lowest first")),
    }
}
