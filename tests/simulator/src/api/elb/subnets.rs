//! The subnets of a load balancer, and the fixed addresses that a Network Load Balancer may have in them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use ipnet::Ipv6Net;
use serde_json::{Value, json};

use super::*;
use crate::model::*;

/// By subnet.
pub(super) type Mappings = BTreeMap<String, Mapping>;

/// The subnets of a call, and the VPC they are in. `auto_assigned` reads as no prefix.
pub(super) fn read(world: &World, input: &Input, kind: Kind) -> Result<(String, Mappings)> {
    let (ids, mappings) = (input.texts("Subnets"), input.items("SubnetMappings"));
    ensure!(ids.is_empty() || mappings.is_empty(), INVALID, "subnets and subnet mappings cannot be given together");
    let mut all: Vec<_> = ids.into_iter().map(|id| (id, Mapping::default())).collect();
    for given in mappings {
        let prefix = given.text("SourceNatIpv6Prefix").filter(|text| text != "auto_assigned");
        let prefix = prefix.map(|text| text.parse().map_err(|error| given.invalid("SourceNatIpv6Prefix", error)));
        let mapping = Mapping {
            allocation: given.text("AllocationId"),
            private_ipv4: given.parsed("PrivateIPv4Address")?,
            ipv6: given.parsed("IPv6Address")?,
            source_nat_prefix: prefix.transpose()?,
        };
        let allowed = kind == Kind::Network || mapping == Mapping::default();
        ensure!(allowed, INVALID_CONFIGURATION, "an Application Load Balancer takes no fixed addresses");
        all.push((given.required("SubnetId")?, mapping));
    }
    let least = if kind == Kind::Network { 1 } else { 2 };
    ensure!(all.len() >= least, INVALID, "subnets in at least {least} Availability Zones must be given");
    let mut zones = BTreeSet::new();
    for (id, _) in &all {
        ensure!(world.subnets.contains_key(id), "SubnetNotFound", "the subnet '{id}' does not exist");
        let subnet = &world.subnets[id];
        ensure!(subnet.vpc == world.subnets[&all[0].0].vpc, INVALID_CONFIGURATION, "the subnets are in several VPCs");
        ensure!(zones.insert(&subnet.zone), INVALID_CONFIGURATION, "two subnets are in {}", subnet.zone);
    }
    Ok((world.subnets[&all[0].0].vpc.clone(), all.into_iter().collect()))
}

/// Moves a load balancer, whose scheme, address type and source NAT are settled, to these subnets.
pub(super) fn apply(world: &mut World, lb: &mut LoadBalancer, mut mappings: Mappings) -> Result<()> {
    let suits = !lb.source_nat || lb.address_type == AddressType::Dualstack;
    ensure!(suits, INVALID_CONFIGURATION, "source NAT prefixes need the address type 'dualstack'");
    let mut allocations = BTreeSet::new();
    for (id, mapping) in &mut mappings {
        let subnet = world.subnets[id].clone();
        check_address_type(lb, &subnet)?;
        check_suits(lb, &subnet, mapping)?;
        let once = mapping.allocation.clone().is_none_or(|allocation| allocations.insert(allocation));
        ensure!(once, INVALID, "an allocation id is given twice");
        match lb.mappings.get(id) {
            Some(old) => keep(lb, id, old, mapping)?,
            None => check_free(world, lb, &subnet, mapping)?,
        }
        if lb.source_nat && mapping.source_nat_prefix.is_none() {
            let fresh = world.new_ipv6_address(id).map(Ipv6Addr::to_bits);
            let prefix = fresh.map(|bits| Ipv6Addr::from_bits(bits | ((bits & 0xffff) << 48)));
            mapping.source_nat_prefix = prefix.map(|prefix| Ipv6Net::new_assert(prefix, 80).trunc());
        }
    }
    lb.subnets = mappings.keys().cloned().collect();
    lb.mappings = mappings;
    Ok(())
}

fn check_address_type(lb: &LoadBalancer, subnet: &Subnet) -> Result<()> {
    let kind = lb.address_type;
    let suits = kind != AddressType::DualstackWithoutPublicIpv4
        || (lb.kind, lb.scheme) == (Kind::Application, Scheme::InternetFacing);
    ensure!(suits, INVALID_CONFIGURATION, "'{kind}' is for internet-facing Application Load Balancers only");
    let suits = kind == AddressType::Ipv4 || subnet.ipv6_cidr.is_some();
    ensure!(suits, "InvalidSubnet", "'{kind}' needs an IPv6 block, which {} lacks", subnet.id);
    Ok(())
}

fn check_suits(lb: &LoadBalancer, subnet: &Subnet, mapping: &Mapping) -> Result<()> {
    let (id, internal) = (&subnet.id, lb.scheme == Scheme::Internal);
    let suits = mapping.allocation.is_none() || !internal;
    ensure!(suits, INVALID_CONFIGURATION, "an internal load balancer takes no Elastic IP address");
    if let Some(address) = mapping.private_ipv4 {
        ensure!(internal, INVALID_CONFIGURATION, "an internet-facing load balancer takes no private address");
        ensure!(subnet.contains(address.into()), INVALID, "{address} is not in {id}");
    }
    if let Some(address) = mapping.ipv6 {
        ensure!(lb.address_type != AddressType::Ipv4, INVALID_CONFIGURATION, "{address} needs 'dualstack'");
        ensure!(subnet.contains(address.into()), INVALID, "{address} is not in {id}");
    }
    if let Some(prefix) = mapping.source_nat_prefix {
        ensure!(lb.source_nat, INVALID_CONFIGURATION, "{prefix} needs EnablePrefixForIpv6SourceNat");
        let valid = prefix.prefix_len() == 80 && subnet.contains(prefix.addr().into());
        ensure!(valid, INVALID, "{prefix} is not a /80 in {id}");
    }
    Ok(())
}

/// A subnet that stays keeps its addresses. IPv4 ones must be repeated; IPv6 ones may be left out.
fn keep(lb: &LoadBalancer, id: &str, old: &Mapping, new: &mut Mapping) -> Result<()> {
    let ipv6 = old.ipv6.filter(|_| lb.address_type != AddressType::Ipv4);
    let prefix = old.source_nat_prefix.filter(|_| lb.source_nat);
    (new.ipv6, new.source_nat_prefix) = (new.ipv6.or(ipv6), new.source_nat_prefix.or(prefix));
    let same = (&old.allocation, old.private_ipv4) == (&new.allocation, new.private_ipv4)
        && (ipv6.is_none() || ipv6 == new.ipv6)
        && (prefix.is_none() || prefix == new.source_nat_prefix);
    ensure!(same, INVALID_CONFIGURATION, "the addresses in {id} cannot be changed while it is enabled");
    Ok(())
}

fn check_free(world: &World, lb: &LoadBalancer, subnet: &Subnet, mapping: &Mapping) -> Result<()> {
    let Subnet { id, zone, .. } = subnet;
    let roomy = (lb.kind == Kind::Network || subnet.cidr.prefix_len() <= 27) && world.free_address_count(subnet) >= 8;
    ensure!(roomy, "InvalidSubnet", "{id} is too small, or has fewer than 8 free addresses");
    let swap = lb.kind == Kind::Network && lb.subnets.iter().any(|old| world.subnets[old].zone == *zone);
    ensure!(!swap, INVALID, "{zone}, which has {id}, is already associated with the load balancer");
    if let Some(allocation) = &mapping.allocation {
        ensure!(world.elastic_ips.contains_key(allocation), "AllocationIdNotFound", "'{allocation}' does not exist");
        let free = world.interface_with(allocation).is_none();
        ensure!(free, "ResourceInUse", "The allocation IDs are not available for use");
    }
    if let Some(address) = mapping.private_ipv4 {
        ensure!(world.free_addresses(subnet).any(|free| free == address), "ResourceInUse", "{address} is not free");
    }
    if let Some(address) = mapping.ipv6 {
        let free = world.interfaces.values().all(|interface| !interface.holds(address.into()));
        ensure!(free, "ResourceInUse", "{address} is not free");
    }
    Ok(())
}

/// Brings the interfaces in line with the load balancer. Those in subnets it has left linger, with their addresses.
pub(super) fn fit_interfaces(world: &mut World, lb: &LoadBalancer) {
    let owner = InterfaceOwner::LoadBalancer { arn: lb.arn.clone() };
    let mut bare = lb.subnets.clone();
    for interface in world.interfaces.values_mut().filter(|found| found.owner == owner && found.gone_at.is_none()) {
        if !bare.remove(&interface.subnet) {
            interface.gone_at = Some(world.now + world.config.delays.interface_linger);
        }
    }
    for subnet in bare {
        world.add_interface(&subnet, owner.clone(), BTreeSet::new());
    }
    for mut interface in world.interfaces_of_load_balancer(&lb.arn).cloned().collect::<Vec<_>>() {
        let mapping = &lb.mappings[&interface.subnet];
        interface.security_groups = lb.security_groups.clone();
        interface.address = mapping.private_ipv4.unwrap_or(interface.address);
        (interface.elastic_ip, interface.ipv6_prefix) = (mapping.allocation.clone(), mapping.source_nat_prefix);
        interface.primary_ipv6_address = match lb.address_type {
            AddressType::Ipv4 => None,
            _ => mapping.ipv6.or(interface.primary_ipv6_address).or_else(|| world.new_ipv6_address(&interface.subnet)),
        };
        world.interfaces.insert(interface.id.clone(), interface);
    }
}

/// Only addresses that were asked for are shown.
pub(super) fn shown(world: &World, lb: &LoadBalancer) -> Value {
    let zone = |(id, mapping): (&String, &Mapping)| {
        let fixed = mapping.allocation.is_some() || mapping.private_ipv4.is_some() || mapping.ipv6.is_some();
        let addresses = json!({
            "AllocationId": mapping.allocation,
            "IpAddress": mapping.allocation.as_ref().map(|id| world.elastic_ips[id].address),
            "PrivateIPv4Address": mapping.private_ipv4,
            "IPv6Address": mapping.ipv6,
        });
        json!({
            "ZoneName": world.subnets[id].zone,
            "SubnetId": id,
            "LoadBalancerAddresses": fixed.then_some(addresses).as_slice(),
            "SourceNatIpv6Prefixes": mapping.source_nat_prefix.map(|prefix| [prefix.to_string()]),
        })
    };
    lb.mappings.iter().map(zone).collect()
}
