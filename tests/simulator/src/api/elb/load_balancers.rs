//! Load balancers and their security groups.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::subnets::Mappings;
use super::*;
use crate::api::wire::iso_date;
use crate::model::*;

/// Those of eu-central-1, used here for any region.
const APPLICATION_ZONE: &str = "Z215JYRZR1TBD5";
const NETWORK_ZONE: &str = "Z3F0SRJ5LGBH90";

const SOURCE_NAT: &str = "EnablePrefixForIpv6SourceNat";
const PRIVATE_LINK: &str = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic";

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let (arns, names) = (arns(input, "LoadBalancerArns", LOAD_BALANCER)?, input.texts("Names"));
    ensure!(arns.is_empty() || names.is_empty(), INVALID, "names and ARNs cannot be given together");
    ensure!(names.len() <= 20, INVALID, "Names: at most 20 can be given at a time");
    let visible = || world.load_balancers.values().filter(|lb| world.visible(&lb.arn));
    for arn in &arns {
        world.load_balancer(arn)?;
    }
    for name in &names {
        check_load_balancer_name(name)?;
        ensure!(visible().any(|lb| lb.name == *name), "LoadBalancerNotFound", "'{name}' does not exist");
    }
    let all = arns.is_empty() && names.is_empty();
    let found = visible().filter(|lb| all || arns.contains(&lb.arn) || names.contains(&lb.name));
    paged(input, "LoadBalancers", found, |lb| lb.arn.clone(), |lb| shown(world, lb))
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let name = input.required("Name")?;
    check_load_balancer_name(&name)?;
    input.lacks("Type", &["gateway"])?;
    let kind = input.parsed("Type")?.unwrap_or(Kind::Application);
    let address_type = input.parsed("IpAddressType")?.unwrap_or(AddressType::Ipv4);
    let scheme = input.parsed("Scheme")?.unwrap_or(Scheme::InternetFacing);
    let source_nat = read_switch(input, SOURCE_NAT, kind)?.unwrap_or(false);
    let (vpc, mappings) = subnets::read(world, input, kind)?;
    let mut security_groups = read_security_groups(world, input, &vpc)?;
    if security_groups.is_empty() && kind == Kind::Application {
        security_groups.insert(world.vpcs[&vpc].default_security_group.clone());
    }
    let tags = tags::read(input)?;
    input.finish()?;

    if let Some(lb) = world.load_balancers.values().find(|lb| lb.name.eq_ignore_ascii_case(&name)) {
        let is_repeated = |(old, new): (&Mapping, &Mapping)| {
            *old == Mapping { source_nat_prefix: new.source_nat_prefix.or(old.source_nat_prefix), ..new.clone() }
        };
        let same = (lb.kind, lb.scheme, lb.address_type, lb.source_nat) == (kind, scheme, address_type, source_nat)
            && lb.subnets.iter().eq(mappings.keys())
            && lb.mappings.values().zip(mappings.values()).all(is_repeated)
            && lb.security_groups == security_groups;
        ensure!(same, "DuplicateLoadBalancerName", "'{name}' exists with other settings");
        return Ok(json!({"LoadBalancers": [shown(world, lb)]}));
    }
    let (most, path, hosted_zone) = match kind {
        Kind::Application => (world.config.quotas.load_balancers, "app", APPLICATION_ZONE),
        Kind::Network => (world.config.quotas.network_load_balancers, "net", NETWORK_ZONE),
    };
    let count = world.load_balancers.values().filter(|lb| lb.kind == kind).count();
    ensure!(count < most, "TooManyLoadBalancers", "the quota of {most} is reached");
    let has_gateway = world.route_tables.values().any(|table| table.vpc == vpc && table.public);
    ensure!(has_gateway || scheme == Scheme::Internal, "InvalidSubnet", "{vpc} has no internet gateway");

    let mut lb = LoadBalancer {
        arn: String::new(),
        name,
        kind,
        dns_name: String::new(),
        hosted_zone: hosted_zone.into(),
        addresses: Vec::new(),
        scheme,
        address_type,
        vpc,
        subnets: BTreeSet::new(),
        mappings: Mappings::new(),
        source_nat,
        security_groups,
        private_link_enforced: None,
        reserved_capacity: 0,
        capacity_decreases: Vec::new(),
        attributes: BTreeMap::new(),
        tags,
        web_acl: None,
        listeners: Vec::new(),
        created: world.date(),
        active_at: world.now + world.config.delays.provisioning,
        forced_state: None,
    };
    subnets::apply(world, &mut lb, mappings)?;
    lb.arn = world.new_arn(&world.arn("elasticloadbalancing", &format!("{LOAD_BALANCER}/{path}/{}", lb.name)));
    lb.dns_name = dns_name(&lb, &world.config.region);
    let mut reply = shown(world, &lb);
    reply["State"]["Code"] = "provisioning".into();
    store(world, lb);
    Ok(json!({"LoadBalancers": [reply]}))
}

fn dns_name(lb: &LoadBalancer, region: &str) -> String {
    let (name, id) = (&lb.name, &lb.arn[lb.arn.len() - 16..]);
    if lb.kind == Kind::Network {
        return format!("{name}-{id}.elb.{region}.amazonaws.com");
    }
    let prefix = if lb.scheme == Scheme::Internal { "internal-" } else { "" };
    format!("{prefix}{name}-{}.{region}.elb.amazonaws.com", u32::from_str_radix(&id[8..], 16).unwrap_or_default())
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "LoadBalancerArn", LOAD_BALANCER)?;
    input.finish()?;
    if let Some(mut lb) = world.load_balancers.get(&arn).cloned() {
        let protected = lb.attributes["deletion_protection.enabled"] == "true";
        ensure!(!protected, "OperationNotPermitted", "'{}' has deletion protection enabled", lb.name);
        lb.listeners.clear();
        lb.subnets.clear();
        whole::commit(world, lb.clone())?;
        store(world, lb);
        world.load_balancers.remove(&arn);
    }
    Ok(json!({}))
}

pub(super) fn set_security_groups(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    ensure!(!lb.security_groups.is_empty(), INVALID_CONFIGURATION, "'{}' was created without security groups", lb.name);
    lb.security_groups = read_security_groups(world, input, &lb.vpc)?;
    lb.private_link_enforced = read_switch(input, PRIVATE_LINK, lb.kind)?.or(lb.private_link_enforced);
    input.finish()?;
    ensure!(!lb.security_groups.is_empty(), INVALID, "at least one security group must be given");
    let reply = json!({"SecurityGroupIds": lb.security_groups, PRIVATE_LINK: lb.private_link_enforced.map(switch)});
    store(world, lb);
    Ok(reply)
}

pub(super) fn set_subnets(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    let (vpc, mappings) = subnets::read(world, input, lb.kind)?;
    lb.address_type = input.parsed("IpAddressType")?.unwrap_or(lb.address_type);
    lb.source_nat = read_switch(input, SOURCE_NAT, lb.kind)?.unwrap_or(lb.source_nat);
    input.finish()?;
    ensure!(vpc == lb.vpc, INVALID_CONFIGURATION, "the subnets must be in {}", lb.vpc);
    readdress(world, &mut lb, mappings)?;
    Ok(json!({
        "AvailabilityZones": subnets::shown(world, &lb),
        "IpAddressType": lb.address_type.as_str(),
        SOURCE_NAT: (lb.kind == Kind::Network).then(|| switch(lb.source_nat)),
    }))
}

pub(super) fn set_address_type(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    lb.address_type = input.parsed("IpAddressType")?.ok_or_else(|| input.missing("IpAddressType"))?;
    input.finish()?;
    let mut mappings = lb.mappings.clone();
    mappings.values_mut().for_each(|mapping| mapping.ipv6 = None);
    readdress(world, &mut lb, mappings)?;
    Ok(json!({"IpAddressType": lb.address_type.as_str()}))
}

/// Stores a load balancer with new subnets or a new address type, if they suit each other and its target groups.
fn readdress(world: &mut World, lb: &mut LoadBalancer, mappings: Mappings) -> Result<()> {
    subnets::apply(world, lb, mappings)?;
    whole::commit(world, lb.clone())?;
    store(world, lb.clone());
    Ok(())
}

/// Stores a load balancer and brings its attributes, interfaces and addresses in line.
fn store(world: &mut World, mut lb: LoadBalancer) {
    attributes::fit(&mut lb);
    subnets::fit_interfaces(world, &lb);
    let allocations = lb.mappings.values().filter_map(|mapping| mapping.allocation.as_ref());
    let elastic: Vec<_> = allocations.map(|id| world.elastic_ips[id].address).collect();
    if !elastic.is_empty() {
        lb.addresses = elastic;
    } else if lb.addresses.iter().all(|own| world.elastic_ips.values().any(|ip| ip.address == *own)) {
        lb.addresses = world.new_addresses();
    }
    world.load_balancers.insert(lb.arn.clone(), lb);
}

/// An `on` or `off` that only Network Load Balancers have.
fn read_switch(input: &Input, name: &str, kind: Kind) -> Result<Option<bool>> {
    let value = input.one_of(name, &["on", "off"])?;
    ensure!(value.is_none() || kind == Kind::Network, INVALID, "{name} is for Network Load Balancers only");
    Ok(value.map(|value| value == "on"))
}

fn switch(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

fn check_load_balancer_name(name: &str) -> Result<()> {
    ensure!(!name.starts_with("internal-"), INVALID, "the name '{name}' cannot begin with 'internal-'");
    check_name(name)
}

fn read_security_groups(world: &World, input: &Input, vpc: &str) -> Result<BTreeSet<String>> {
    let ids: BTreeSet<_> = input.texts("SecurityGroups").into_iter().collect();
    for id in &ids {
        let group = world.security_groups.get(id).ok_or_else(|| unknown_security_group(id))?;
        ensure!(group.vpc == vpc, INVALID_CONFIGURATION, "{id} is not in {vpc}");
    }
    let most = world.config.quotas.security_groups_per_interface;
    ensure!(ids.len() <= most, INVALID_CONFIGURATION, "a load balancer can have at most {most} security groups");
    Ok(ids)
}

fn shown(world: &World, lb: &LoadBalancer) -> Value {
    json!({
        "LoadBalancerArn": lb.arn,
        "LoadBalancerName": lb.name,
        "DNSName": lb.dns_name,
        "CanonicalHostedZoneId": lb.hosted_zone,
        "CreatedTime": iso_date(lb.created),
        "Scheme": lb.scheme.as_str(),
        "VpcId": lb.vpc,
        "State": {"Code": lb.state_at(world.now).as_str()},
        "Type": lb.kind.as_str(),
        "AvailabilityZones": subnets::shown(world, lb),
        "SecurityGroups": (!lb.security_groups.is_empty()).then_some(&lb.security_groups),
        PRIVATE_LINK: lb.private_link_enforced.map(switch),
        SOURCE_NAT: (lb.kind == Kind::Network).then(|| switch(lb.source_nat)),
        "IpAddressType": lb.address_type.as_str(),
    })
}
