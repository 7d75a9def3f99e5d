//! Dual-stack load balancers, IPv6 clients and IPv6 targets.

use std::net::Ipv6Addr;

use aws_sdk_ec2::types::Filter;
use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::{Backend, Routing, Unreachable};

use crate::bed::*;

const CLIENT: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 7);

#[tokio::test]
async fn dual_stack_needs_subnets_with_ipv6() {
    let bed = Bed::new().await;
    let plain = bed.sim.add_subnet(&bed.net.vpc, "eu-central-1b", "10.0.48.0/24", Routing::Public, &[("Name", "old")]);
    let subnets = Some(vec![bed.net.public_subnets[0].clone(), plain.clone()]);
    let create = || bed.create_lb("a").set_subnets(subnets.clone());
    refused!(bed, "InvalidSubnet", create().ip_address_type(IpAddressType::Dualstack));
    let inside = bed.create_lb("a").scheme(LoadBalancerSchemeEnum::Internal);
    refused!(bed, BAD_CONFIGURATION, inside.ip_address_type(IpAddressType::DualstackWithoutPublicIpv4));

    let site = bed.site_from(create()).await;
    let widen = || bed.elb.set_ip_address_type().load_balancer_arn(&site.arn).ip_address_type(IpAddressType::Dualstack);
    let move_to = |subnets| bed.elb.set_subnets().load_balancer_arn(&site.arn).set_subnets(subnets);
    refused!(bed, "InvalidSubnet", widen());
    ok!(move_to(Some(bed.net.public_subnets.clone())));
    ok!(widen());
    refused!(bed, "InvalidSubnet", move_to(subnets.clone()));
    let block = bed.sim.add_ipv6_block(&plain).to_string();
    assert_eq!(ok!(move_to(subnets.clone())).ip_address_type(), Some(&IpAddressType::Dualstack));

    let by_name = Filter::builder().name("tag:Name").values("old").build();
    let found = ok!(aws_sdk_ec2::Client::new(&bed.sdk).describe_subnets().filters(by_name));
    assert_eq!(found.subnets()[0].ipv6_cidr_block_association_set()[0].ipv6_cidr_block(), Some(&*block));
}

#[tokio::test]
async fn a_client_needs_an_address_and_a_rule_of_its_family() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let set = |kind| bed.elb.set_ip_address_type().load_balancer_arn(&site.arn).ip_address_type(kind);
    let deny = LoadBalancerAttribute::builder().key("ipv6.deny_all_igw_traffic").value("true").build();
    let deny = bed.elb.modify_load_balancer_attributes().load_balancer_arn(&site.arn).attributes(deny);
    let (old, new) = (site.get("a.test", "/").client([198, 51, 100, 7]), site.get("a.test", "/").client(CLIENT));
    let refusals = || [&old, &new].map(|request| bed.sim.resolve(request).err());
    assert_eq!(refusals(), [None, Some(Unreachable::NoAddress)]);
    refused!(bed, INVALID, deny.clone());
    ok!(set(IpAddressType::Dualstack));
    assert_eq!(refusals(), [None, Some(Unreachable::Blocked)]);
    bed.sim.allow(&bed.front, 80..=80, "::/0");
    assert_eq!(refusals(), [None, None]);
    ok!(set(IpAddressType::DualstackWithoutPublicIpv4));
    assert_eq!(refusals(), [Some(Unreachable::NoAddress), None]);
    ok!(deny);
    assert_eq!(refusals()[1], Some(Unreachable::NoRoute));
}

#[tokio::test]
async fn ipv6_targets_need_a_group_and_a_load_balancer_of_their_family() {
    let bed = Bed::new().await;
    let create = |name| bed.create_group(name).ip_address_type(TargetGroupIpAddressTypeEnum::Ipv6);
    let (site, group, old) = (bed.site("a").await, bed.group_from(create("g")).await, bed.group("old").await);
    let pod = bed.sim.allocate_pod_ipv6_from_prefix(&bed.node.id).to_string();
    bed.sim.set_backend(&pod, POD_PORT, Backend::named("pod"));
    refused!(bed, INVALID, bed.register(&old, &pod));
    refused!(bed, INVALID, bed.register(&group, &bed.pod("old")));
    refused!(bed, "InvalidTarget", bed.register(&group, &CLIENT.to_string()));
    ok!(bed.register(&group, &pod));

    let set = |kind| bed.elb.set_ip_address_type().load_balancer_arn(&site.arn).ip_address_type(kind);
    refused!(bed, BAD_CONFIGURATION, bed.create_rule(&site.listener, 1, "/", forward(&group)));
    ok!(set(IpAddressType::Dualstack));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "pod");
    refused!(bed, BAD_CONFIGURATION, set(IpAddressType::Ipv4));

    let nodes = bed.group_from(create("nodes").target_type(TargetTypeEnum::Instance)).await;
    refused!(bed, "InvalidTarget", bed.register(&nodes, &bed.node.id));
    bed.sim.assign_primary_ipv6_address(&bed.node.id);
    ok!(bed.register(&nodes, &bed.node.id));
}

#[tokio::test]
async fn an_interface_is_found_by_its_own_addresses_but_not_by_those_of_a_prefix() {
    let bed = Bed::new().await;
    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    let find = async |address: Ipv6Addr| {
        let filter = Filter::builder().name("ipv6-addresses.ipv6-address").values(address.to_string()).build();
        ok!(ec2.describe_network_interfaces().filters(filter)).network_interfaces.unwrap()
    };
    let delegated = bed.sim.allocate_pod_ipv6_from_prefix(&bed.node.id);
    assert!(find(delegated).await.is_empty());
    let found = find(bed.sim.allocate_pod_ipv6_address(&bed.node.id)).await;
    let prefix: ipnet::Ipv6Net = found[0].ipv6_prefixes()[0].ipv6_prefix().unwrap().parse().unwrap();
    assert!(prefix.contains(&delegated));
}
