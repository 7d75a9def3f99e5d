//! Reading VPCs, subnets, route tables, instances and network interfaces.

use std::net::IpAddr;

use ipnet::Ipv6Net;
use serde_json::{Value, json};

use super::listing::Listing;
use super::tags;
use crate::api::Input;
use crate::error::Result;
use crate::model::*;
use crate::world::World;

const BY_ADDRESS: &str = "addresses.private-ip-address";

pub(super) fn describe_vpcs(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "vpcSet",
        id_parameter: "VpcId",
        id_field: "vpcId",
        filters: &[("vpc-id", "vpcId"), ("cidr", "cidrBlock"), ("state", "state"), ("is-default", "isDefault")],
    };
    let items = world.vpcs.values().map(|vpc| {
        json!({
            "vpcId": vpc.id,
            "ownerId": world.config.account,
            "state": "available",
            "isDefault": false,
            "cidrBlock": vpc.cidr.to_string(),
            "cidrBlockAssociationSet": [{
                "associationId": vpc.id.replace("vpc-", "vpc-cidr-assoc-"),
                "cidrBlock": vpc.cidr.to_string(),
                "cidrBlockState": {"state": "associated"},
            }],
            "ipv6CidrBlockAssociationSet": ipv6_blocks(&vpc.id, vpc.ipv6_cidr),
            "tagSet": tags::shown(&vpc.tags),
        })
    });
    LISTING.reply(world, input, items)
}

fn ipv6_blocks(owner: &str, block: Option<Ipv6Net>) -> Value {
    let show = |block: Ipv6Net| {
        json!({
            "associationId": owner.replace("-0", "-cidr-assoc-1"),
            "ipv6CidrBlock": block.to_string(),
            "ipv6CidrBlockState": {"state": "associated"},
        })
    };
    block.into_iter().map(show).collect()
}

pub(super) fn describe_subnets(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "subnetSet",
        id_parameter: "SubnetId",
        id_field: "subnetId",
        filters: &[
            ("subnet-id", "subnetId"),
            ("vpc-id", "vpcId"),
            ("state", "state"),
            ("availability-zone", "availabilityZone"),
            ("availability-zone-id", "availabilityZoneId"),
            ("cidr-block", "cidrBlock"),
        ],
    };
    let items = world.subnets.values().map(|subnet| {
        let zone_number = subnet.zone.bytes().last().map_or(0, |letter| letter % 32);
        json!({
            "subnetId": subnet.id,
            "subnetArn": world.arn("ec2", &format!("subnet/{}", subnet.id)),
            "ownerId": world.config.account,
            "vpcId": subnet.vpc,
            "state": "available",
            "availabilityZone": subnet.zone,
            "availabilityZoneId": format!("sim1-az{zone_number}"),
            "cidrBlock": subnet.cidr.to_string(),
            "availableIpAddressCount": world.free_address_count(subnet),
            "ipv6CidrBlockAssociationSet": ipv6_blocks(&subnet.id, subnet.ipv6_cidr),
            "ipv6Native": false,
            "defaultForAz": false,
            "mapPublicIpOnLaunch": false,
            "tagSet": tags::shown(&subnet.tags),
        })
    });
    LISTING.reply(world, input, items)
}

pub(super) fn describe_route_tables(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "routeTableSet",
        id_parameter: "RouteTableId",
        id_field: "routeTableId",
        filters: &[
            ("route-table-id", "routeTableId"),
            ("vpc-id", "vpcId"),
            ("association.main", "associationSet.main"),
            ("association.subnet-id", "associationSet.subnetId"),
            ("route.gateway-id", "routeSet.gatewayId"),
            ("route.destination-cidr-block", "routeSet.destinationCidrBlock"),
        ],
    };
    let items = world.route_tables.values().map(|table| {
        let vpc = &world.vpcs[&table.vpc];
        // The main table does not list the subnets that fall back on it.
        let main = vpc.main_route_table == table.id;
        let subnet = world.subnets.values().find(|subnet| !main && subnet.route_table == table.id);
        let (field, prefix) = if table.public { ("gatewayId", "igw-") } else { ("natGatewayId", "nat-") };
        let mut routes = vec![
            json!({"destinationCidrBlock": vpc.cidr.to_string(), "gatewayId": "local", "state": "active"}),
            json!({"destinationCidrBlock": "0.0.0.0/0", field: vpc.id.replace("vpc-", prefix), "state": "active"}),
        ];
        if let Some(block) = vpc.ipv6_cidr {
            let (field, prefix) = if table.public { (field, prefix) } else { ("egressOnlyInternetGatewayId", "eigw-") };
            routes.extend([
                json!({"destinationIpv6CidrBlock": block.to_string(), "gatewayId": "local", "state": "active"}),
                json!({"destinationIpv6CidrBlock": "::/0", field: vpc.id.replace("vpc-", prefix), "state": "active"}),
            ]);
        }
        json!({
            "routeTableId": table.id,
            "ownerId": world.config.account,
            "vpcId": table.vpc,
            "associationSet": [{
                "routeTableAssociationId": table.id.replace("rtb-", "rtbassoc-"),
                "routeTableId": table.id,
                "main": main,
                "subnetId": subnet.map(|subnet| &subnet.id),
                "associationState": {"state": "associated"},
            }],
            "routeSet": routes,
            "tagSet": tags::shown(&table.tags),
        })
    });
    LISTING.reply(world, input, items)
}

pub(super) fn describe_instances(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "reservationSet",
        id_parameter: "InstanceId",
        id_field: "instanceId",
        filters: &[
            ("instance-id", "instanceId"),
            ("instance-state-name", "instanceState.name"),
            ("vpc-id", "vpcId"),
            ("subnet-id", "subnetId"),
            ("availability-zone", "placement.availabilityZone"),
            ("private-ip-address", "privateIpAddress"),
            ("private-dns-name", "privateDnsName"),
            ("ipv6-address", "ipv6Address"),
            ("network-interface.ipv6-addresses.ipv6-address", "networkInterfaceSet.ipv6AddressesSet.ipv6Address"),
            ("instance.group-id", "groupSet.groupId"),
            (
                "network-interface.addresses.private-ip-address",
                "networkInterfaceSet.privateIpAddressesSet.privateIpAddress",
            ),
        ],
    };
    let mut reply = LISTING.reply(world, input, world.instances.values().map(|found| shown_instance(world, found)))?;
    for item in reply[LISTING.set].as_array_mut().into_iter().flatten() {
        let id = item["instanceId"].as_str().unwrap_or_default().replace("i-", "r-");
        *item = json!({"reservationId": id, "ownerId": world.config.account, "instancesSet": [item]});
    }
    Ok(reply)
}

fn shown_instance(world: &World, instance: &Instance) -> Value {
    let code = match instance.state {
        InstanceState::Pending => 0,
        InstanceState::Running => 16,
        InstanceState::Terminated => 48,
        InstanceState::Stopped => 80,
    };
    // A terminated instance has no interface, and with that no place in the network.
    let primary = world.interfaces.get(&instance.primary_interface);
    json!({
        "instanceId": instance.id,
        "instanceType": "m5.large",
        "instanceState": {"code": code, "name": instance.state.as_str()},
        "placement": {"availabilityZone": instance.zone},
        "vpcId": primary.map(|_| &instance.vpc),
        "subnetId": primary.map(|_| &instance.subnet),
        "privateIpAddress": primary.map(|_| instance.address),
        "ipv6Address": primary.and_then(|interface| interface.primary_ipv6_address),
        "privateDnsName": primary.map(|_| &instance.private_dns_name),
        "groupSet": primary.map(|interface| shown_groups(world, interface)),
        "networkInterfaceSet": world.interfaces_of(&instance.id).map(|i| shown_interface(world, i)).collect::<Value>(),
        "tagSet": tags::shown(&instance.tags),
    })
}

pub(super) fn describe_interfaces(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "networkInterfaceSet",
        id_parameter: "NetworkInterfaceId",
        id_field: "networkInterfaceId",
        filters: &[
            ("network-interface-id", "networkInterfaceId"),
            ("vpc-id", "vpcId"),
            ("subnet-id", "subnetId"),
            ("availability-zone", "availabilityZone"),
            ("status", "status"),
            ("description", "description"),
            ("interface-type", "interfaceType"),
            ("group-id", "groupSet.groupId"),
            ("private-ip-address", "privateIpAddress"),
            (BY_ADDRESS, "privateIpAddressesSet.privateIpAddress"),
            ("ipv6-addresses.ipv6-address", "ipv6AddressesSet.ipv6Address"),
            ("attachment.instance-id", "attachment.instanceId"),
            ("attachment.device-index", "attachment.deviceIndex"),
        ],
    };
    // Showing every address of a large cluster, only to filter them out, would hold up all other calls.
    let asked = asked_addresses(input).filter(|_| input.nested(LISTING.id_parameter).is_none());
    let may_match = |it: &&Interface| asked.as_ref().is_none_or(|all| all.iter().any(|address| it.holds(*address)));
    LISTING.reply(world, input, world.interfaces.values().filter(may_match).map(|it| shown_interface(world, it)))
}

/// Absent without a filter on addresses, and where that has a pattern.
fn asked_addresses(input: &Input) -> Option<Vec<IpAddr>> {
    let filter = input.items("Filter").into_iter().find(|it| it.peek("Name").is_some_and(|name| name == BY_ADDRESS))?;
    (1..).map_while(|number| filter.peek(&format!("Value.{number}"))).map(|value| value.parse().ok()).collect()
}

fn shown_groups(world: &World, interface: &Interface) -> Value {
    let show = |id| json!({"groupId": id, "groupName": world.security_groups[id].name});
    interface.security_groups.iter().map(show).collect()
}

fn shown_interface(world: &World, interface: &Interface) -> Value {
    let subnet = &world.subnets[&interface.subnet];
    let (instance, device_index, description) = match &interface.owner {
        InterfaceOwner::Instance { id, device_index } => (Some(id), *device_index, String::new()),
        InterfaceOwner::LoadBalancer { arn } => (None, 1, format!("ELB {}", arn.split_once('/').unwrap_or_default().1)),
    };
    let addresses = [&interface.address].into_iter().chain(&interface.pod_addresses);
    let addresses =
        addresses.map(|address| json!({"privateIpAddress": address, "primary": *address == interface.address}));
    let primary_ipv6 = interface.primary_ipv6_address;
    let ipv6_addresses = (primary_ipv6.iter().chain(&interface.pod_ipv6_addresses))
        .map(|address| json!({"ipv6Address": address, "isPrimaryIpv6": Some(*address) == primary_ipv6}));
    let ipv6_prefixes = interface.ipv6_prefix.iter().map(|prefix| json!({"ipv6Prefix": prefix.to_string()}));
    let elastic_ip = interface.elastic_ip.as_ref().map(|id| &world.elastic_ips[id]);
    json!({
        "networkInterfaceId": interface.id,
        "ownerId": world.config.account,
        "description": description,
        "interfaceType": if description.starts_with("ELB net/") { "network_load_balancer" } else { "interface" },
        "association": elastic_ip.map(|ip| json!({"allocationId": ip.id, "publicIp": ip.address})),
        "requesterManaged": instance.is_none(),
        "status": "in-use",
        "vpcId": subnet.vpc,
        "subnetId": subnet.id,
        "availabilityZone": subnet.zone,
        "privateIpAddress": interface.address,
        "privateIpAddressesSet": addresses.collect::<Value>(),
        "ipv6AddressesSet": ipv6_addresses.collect::<Value>(),
        "ipv6PrefixSet": ipv6_prefixes.collect::<Value>(),
        "groupSet": shown_groups(world, interface),
        "attachment": {
            "attachmentId": interface.id.replace("eni-", "eni-attach-"),
            "instanceId": instance,
            "deviceIndex": device_index,
            "status": "attached",
        },
        "tagSet": tags::shown(&interface.tags),
    })
}
