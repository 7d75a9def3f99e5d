//! Load balancers, their subnets and security groups, and the interfaces that hold those in use.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::*;
use crate::api::wire::iso_date;
use crate::model::*;

/// That of Application Load Balancers in eu-central-1, used here for any region.
const HOSTED_ZONE: &str = "Z215JYRZR1TBD5";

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
    input.lacks("Type", &["network", "gateway"])?;
    input.one_of("Type", &["application"])?;
    let address_type = input.parsed("IpAddressType")?.unwrap_or(AddressType::Ipv4);
    let scheme = input.parsed("Scheme")?.unwrap_or(Scheme::InternetFacing);
    let (vpc, subnets) = read_subnets(world, input)?;
    let mut security_groups = read_security_groups(world, input, &vpc)?;
    if security_groups.is_empty() {
        security_groups.insert(world.vpcs[&vpc].default_security_group.clone());
    }
    let tags = tags::read(input)?;
    input.finish()?;

    if let Some(lb) = world.load_balancers.values().find(|lb| lb.name.eq_ignore_ascii_case(&name)) {
        let same = (lb.scheme, lb.address_type) == (scheme, address_type)
            && lb.subnets == subnets
            && lb.security_groups == security_groups;
        ensure!(same, "DuplicateLoadBalancerName", "'{name}' exists with other settings");
        return Ok(json!({"LoadBalancers": [shown(world, lb)]}));
    }
    let most = world.config.quotas.load_balancers;
    ensure!(world.load_balancers.len() < most, "TooManyLoadBalancers", "the quota of {most} is reached");
    let has_gateway = world.route_tables.values().any(|table| table.vpc == vpc && table.public);
    ensure!(has_gateway || scheme == Scheme::Internal, "InvalidSubnet", "{vpc} has no internet gateway");
    subnets.iter().try_for_each(|id| check_room(world, id))?;
    check_address_type(world, address_type, scheme, &subnets)?;

    let arn = world.new_arn(&world.arn("elasticloadbalancing", &format!("{LOAD_BALANCER}/app/{name}")));
    let prefix = if scheme == Scheme::Internal { "internal-" } else { "" };
    let number = u32::from_str_radix(&arn[arn.len() - 8..], 16).unwrap_or_default();
    let lb = LoadBalancer {
        dns_name: format!("{prefix}{name}-{number}.{}.elb.amazonaws.com", world.config.region),
        addresses: world.new_addresses(),
        arn,
        name,
        scheme,
        address_type,
        vpc,
        subnets,
        security_groups,
        attributes: BTreeMap::new(),
        tags,
        web_acl: None,
        listeners: Vec::new(),
        created: world.date(),
        active_at: world.now + world.config.delays.provisioning,
        forced_state: None,
    };
    let mut reply = shown(world, &lb);
    reply["State"]["Code"] = "provisioning".into();
    store(world, lb);
    Ok(json!({"LoadBalancers": [reply]}))
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let arn = arn(input, "LoadBalancerArn", LOAD_BALANCER)?;
    input.finish()?;
    if let Some(mut lb) = world.load_balancers.get(&arn).cloned() {
        let protected = lb.attributes["deletion_protection.enabled"] == "true";
        ensure!(!protected, "OperationNotPermitted", "'{}' has deletion protection enabled", lb.name);
        lb.listeners.clear();
        lb.subnets.clear();
        routing::commit(world, lb.clone())?;
        store(world, lb);
        world.load_balancers.remove(&arn);
    }
    Ok(json!({}))
}

pub(super) fn set_security_groups(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    lb.security_groups = read_security_groups(world, input, &lb.vpc)?;
    input.finish()?;
    ensure!(!lb.security_groups.is_empty(), INVALID, "at least one security group must be given");
    let reply = json!({"SecurityGroupIds": lb.security_groups});
    store(world, lb);
    Ok(reply)
}

pub(super) fn set_subnets(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    let (vpc, subnets) = read_subnets(world, input)?;
    lb.address_type = input.parsed("IpAddressType")?.unwrap_or(lb.address_type);
    input.finish()?;
    ensure!(vpc == lb.vpc, INVALID_CONFIGURATION, "the subnets must be in {}", lb.vpc);
    subnets.difference(&lb.subnets).try_for_each(|id| check_room(world, id))?;
    lb.subnets = subnets;
    let reply = json!({"AvailabilityZones": zones(world, &lb), "IpAddressType": lb.address_type.as_str()});
    readdress(world, lb)?;
    Ok(reply)
}

pub(super) fn set_address_type(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    lb.address_type = input.parsed("IpAddressType")?.ok_or_else(|| input.missing("IpAddressType"))?;
    input.finish()?;
    let reply = json!({"IpAddressType": lb.address_type.as_str()});
    readdress(world, lb)?;
    Ok(reply)
}

/// Stores a load balancer with new subnets or a new address type, if they suit each other and its target groups.
fn readdress(world: &mut World, lb: LoadBalancer) -> Result<()> {
    check_address_type(world, lb.address_type, lb.scheme, &lb.subnets)?;
    routing::commit(world, lb.clone())?;
    store(world, lb);
    Ok(())
}

/// Stores a load balancer and brings its attributes and interfaces in line. Interfaces in subnets it has left linger.
fn store(world: &mut World, mut lb: LoadBalancer) {
    attributes::fit(&mut lb);
    let owner = InterfaceOwner::LoadBalancer { arn: lb.arn.clone() };
    let mut bare = lb.subnets.clone();
    for interface in world.interfaces.values_mut().filter(|found| found.owner == owner && found.gone_at.is_none()) {
        if bare.remove(&interface.subnet) {
            interface.security_groups = lb.security_groups.clone();
        } else {
            interface.gone_at = Some(world.now + world.config.delays.interface_linger);
        }
    }
    for subnet in bare {
        world.add_interface(&subnet, owner.clone(), lb.security_groups.clone());
    }
    let own = world.interfaces.values().filter(|found| found.owner == owner && found.gone_at.is_none());
    for mut interface in own.cloned().collect::<Vec<_>>() {
        interface.primary_ipv6_address = match lb.address_type {
            AddressType::Ipv4 => None,
            _ => interface.primary_ipv6_address.or_else(|| world.new_ipv6_address(&interface.subnet)),
        };
        world.interfaces.insert(interface.id.clone(), interface);
    }
    world.load_balancers.insert(lb.arn.clone(), lb);
}

fn check_load_balancer_name(name: &str) -> Result<()> {
    ensure!(!name.starts_with("internal-"), INVALID, "the name '{name}' cannot begin with 'internal-'");
    check_name(name)
}

fn check_address_type(world: &World, kind: AddressType, scheme: Scheme, subnets: &BTreeSet<String>) -> Result<()> {
    let suits = kind != AddressType::DualstackWithoutPublicIpv4 || scheme == Scheme::InternetFacing;
    ensure!(suits, INVALID_CONFIGURATION, "'{kind}' is for internet-facing load balancers only");
    for id in subnets {
        let suits = kind == AddressType::Ipv4 || world.subnets[id].ipv6_cidr.is_some();
        ensure!(suits, "InvalidSubnet", "'{kind}' needs an IPv6 block, which {id} lacks");
    }
    Ok(())
}

/// The subnets, and the VPC they are in.
fn read_subnets(world: &World, input: &Input) -> Result<(String, BTreeSet<String>)> {
    let (mut ids, mappings) = (input.texts("Subnets"), input.items("SubnetMappings"));
    ensure!(ids.is_empty() || mappings.is_empty(), INVALID, "subnets and subnet mappings cannot be given together");
    for mapping in mappings {
        ids.push(mapping.required("SubnetId")?);
    }
    ensure!(ids.len() >= 2, INVALID, "at least two subnets in two different Availability Zones must be given");
    let mut zones = BTreeSet::new();
    for id in &ids {
        ensure!(world.subnets.contains_key(id), "SubnetNotFound", "the subnet '{id}' does not exist");
        let subnet = &world.subnets[id];
        ensure!(subnet.vpc == world.subnets[&ids[0]].vpc, INVALID_CONFIGURATION, "the subnets are in several VPCs");
        ensure!(zones.insert(&subnet.zone), INVALID_CONFIGURATION, "two subnets are in {}", subnet.zone);
    }
    Ok((world.subnets[&ids[0]].vpc.clone(), ids.into_iter().collect()))
}

fn check_room(world: &World, id: &str) -> Result<()> {
    let subnet = &world.subnets[id];
    let roomy = subnet.cidr.prefix_len() <= 27 && world.free_address_count(subnet) >= 8;
    ensure!(roomy, "InvalidSubnet", "{id} must be a /27 or larger, with 8 free addresses");
    Ok(())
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

fn zones(world: &World, lb: &LoadBalancer) -> Value {
    let zone = |id| json!({"ZoneName": world.subnets[id].zone, "SubnetId": id, "LoadBalancerAddresses": []});
    lb.subnets.iter().map(zone).collect()
}

fn shown(world: &World, lb: &LoadBalancer) -> Value {
    json!({
        "LoadBalancerArn": lb.arn,
        "LoadBalancerName": lb.name,
        "DNSName": lb.dns_name,
        "CanonicalHostedZoneId": HOSTED_ZONE,
        "CreatedTime": iso_date(lb.created),
        "Scheme": lb.scheme.as_str(),
        "VpcId": lb.vpc,
        "State": {"Code": lb.state_at(world.now).as_str()},
        "Type": "application",
        "AvailabilityZones": zones(world, lb),
        "SecurityGroups": lb.security_groups,
        "IpAddressType": lb.address_type.as_str(),
    })
}
