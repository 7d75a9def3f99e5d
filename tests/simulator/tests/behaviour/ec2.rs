//! EC2: discovery, security groups and tags.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{Filter, IpPermission, IpRange, ResourceType, Tag, TagSpecification, UserIdGroupPair};
use berth_simulator::InstanceState;

use crate::bed::Bed;

const INVALID: &str = "InvalidParameterValue";

async fn start() -> (Bed, Client) {
    let bed = Bed::new().await;
    let ec2 = Client::new(&bed.sdk);
    (bed, ec2)
}

fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

/// TCP on one port, from a CIDR or a security group.
fn permission(port: i32, source: &str) -> IpPermission {
    let permission = IpPermission::builder().ip_protocol("tcp").from_port(port).to_port(port);
    if source.starts_with("sg-") {
        permission.user_id_group_pairs(UserIdGroupPair::builder().group_id(source).build()).build()
    } else {
        permission.ip_ranges(IpRange::builder().cidr_ip(source).build()).build()
    }
}

#[tokio::test]
async fn the_network_can_be_discovered() {
    let (bed, ec2) = start().await;
    assert_eq!(ok!(ec2.describe_vpcs().vpc_ids(&bed.net.vpc)).vpcs()[0].cidr_block(), Some("10.0.0.0/16"));
    let public = ec2.describe_subnets().filters(filter("tag:kubernetes.io/role/elb", "1"));
    assert_eq!(ok!(public.clone()).subnets().len(), 3);
    let reply = ok!(public.filters(filter("availability-zone", "*b")));
    assert_eq!(reply.subnets()[0].subnet_id(), Some(bed.net.public_subnets[1].as_str()));

    let reply = ok!(ec2.describe_route_tables().filters(filter("association.subnet-id", &bed.net.public_subnets[0])));
    assert!(reply.route_tables()[0].routes()[1].gateway_id().unwrap().starts_with("igw-"));
    let reply = ok!(ec2.describe_route_tables().filters(filter("association.main", "true")));
    assert_eq!(reply.route_tables()[0].associations()[0].subnet_id(), None);
}

#[tokio::test]
async fn instances_and_pods_can_be_found() {
    let (bed, ec2) = start().await;
    let (pod, name) = (bed.pod("p"), "addresses.private-ip-address");
    let reply = ok!(ec2.describe_network_interfaces().filters(filter(name, &pod)));
    let interface = &reply.network_interfaces()[0];
    assert_eq!(interface.groups()[0].group_id(), Some(bed.back.as_str()));
    assert_eq!(interface.attachment().unwrap().instance_id(), Some(bed.node.id.as_str()));
    let by_address = |value: &str| ec2.describe_network_interfaces().filters(filter(name, value));
    assert!(ok!(by_address(&format!("{pod}*"))).network_interfaces().contains(interface));
    assert_eq!(ok!(by_address("192.0.2.1")).network_interfaces(), []);
    assert_eq!(ok!(by_address(&pod).filters(filter("vpc-id", "vpc-other"))).network_interfaces(), []);

    let running = || ec2.describe_instances().filters(filter("instance-state-name", "running"));
    let reply = ok!(running().instance_ids(&bed.node.id));
    let instance = &reply.reservations()[0].instances()[0];
    assert_eq!((instance.tags()[0].value(), instance.private_ip_address()), (Some("worker"), Some("10.0.64.4")));
    assert_eq!(instance.network_interfaces()[0].private_ip_addresses()[1].private_ip_address(), Some(pod.as_str()));
    bed.sim.set_instance_state(&bed.node.id, InstanceState::Terminated);
    assert!(ok!(running()).reservations().is_empty());
}

#[tokio::test]
async fn a_listing_has_limits() {
    let (bed, ec2) = start().await;
    let many = Filter::builder().name("instance-id").set_values(Some(vec!["i-0".into(); 201])).build();
    refused!(bed, "FilterLimitExceeded", ec2.describe_instances().filters(many));
    refused!(
        bed,
        "InvalidInstanceID.NotFound",
        ec2.describe_instances().instance_ids(&bed.node.id).instance_ids("i-0")
    );
    refused!(bed, "InvalidParameterCombination", ec2.describe_instances().instance_ids(&bed.node.id).max_results(5));
    refused!(bed, INVALID, ec2.describe_subnets().filters(filter("colour", "red")));
    refused!(bed, INVALID, ec2.describe_route_tables().max_results(101));
}

#[tokio::test]
async fn security_groups_have_unique_names_and_tags() {
    let (bed, ec2) = start().await;
    let create = |name| ec2.create_security_group().vpc_id(&bed.net.vpc).group_name(name).description("d");
    refused!(bed, "InvalidGroup.Duplicate", create("FRONT"));
    refused!(bed, INVALID, create("sg-a"));
    refused!(bed, INVALID, create("a").description("it's"));
    let tag = |key| Tag::builder().key(key).value("a,*").build();
    let tags = TagSpecification::builder().resource_type(ResourceType::SecurityGroup).tags(tag("old")).build();
    let id = ok!(create("a").tag_specifications(tags)).group_id.unwrap();
    refused!(bed, INVALID, ec2.create_tags().resources(&id).tags(tag("aws:k")));
    ok!(ec2.create_tags().resources(&id).tags(tag("new")));
    ok!(ec2.delete_tags().resources(&id).tags(Tag::builder().key("old").build()));
    let reply = ok!(ec2.describe_security_groups().filters(filter("tag-key", "new")));
    assert_eq!(reply.security_groups()[0].tags(), [tag("new")]);

    bed.sim.configure(|config| config.quotas.security_groups = 4);
    refused!(bed, "SecurityGroupLimitExceeded", create("b"));
}

#[tokio::test]
async fn rules_are_normalised_counted_and_changed_all_or_nothing() {
    let (bed, ec2) = start().await;
    bed.sim.configure(|config| config.quotas.rules_per_security_group = 2);
    let id = bed.sim.add_security_group(&bed.net.vpc, "g", &[]);
    let allow =
        |port, source| ec2.authorize_security_group_ingress().group_id(&id).ip_permissions(permission(port, source));
    let rule = ok!(allow(80, "10.0.0.5/8")).security_group_rules.unwrap().remove(0);
    assert_eq!(rule.cidr_ipv4(), Some("10.0.0.0/8"));
    refused!(bed, "InvalidPermission.Duplicate", allow(81, "10.0.0.0/8").ip_permissions(permission(80, "10.0.0.0/8")));
    refused!(bed, "InvalidGroup.NotFound", allow(80, "sg-0"));
    ok!(allow(80, &bed.front));
    refused!(bed, "RulesPerSecurityGroupLimitExceeded", allow(81, "10.0.0.0/8"));
    let reply = ok!(ec2.describe_security_groups().group_ids(&id));
    let [grouped] = reply.security_groups()[0].ip_permissions() else { panic!("{reply:?}") };
    assert_eq!((grouped.ip_ranges().len(), grouped.user_id_group_pairs().len()), (1, 1));

    let revoke = || ec2.revoke_security_group_ingress().group_id(&id);
    let of_front = || revoke().ip_permissions(permission(80, &bed.front));
    refused!(bed, "InvalidPermission.NotFound", of_front().ip_permissions(permission(81, &bed.front)));
    ok!(of_front());
    ok!(revoke().security_group_rule_ids(rule.security_group_rule_id.unwrap()));
    let reply = ok!(ec2.describe_security_group_rules().filters(filter("group-id", &id)));
    assert_eq!(reply.security_group_rules().iter().map(|rule| rule.is_egress()).collect::<Vec<_>>(), [Some(true)]);
}

#[tokio::test]
async fn a_group_that_is_used_or_referred_to_cannot_be_deleted() {
    let (bed, ec2) = start().await;
    refused!(bed, "DependencyViolation", ec2.delete_security_group().group_id(&bed.back));
    refused!(bed, "DependencyViolation", ec2.delete_security_group().group_id(&bed.front));
    ok!(ec2.revoke_security_group_ingress().group_id(&bed.back).ip_permissions(permission(8080, &bed.front)));
    ok!(ec2.delete_security_group().group_id(&bed.front));
    refused!(bed, "InvalidGroup.NotFound", ec2.delete_security_group().group_id(&bed.front));
}
