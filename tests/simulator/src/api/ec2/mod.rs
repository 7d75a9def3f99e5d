//! EC2: the network, instances, security groups and tags.

mod addresses;
mod ingress;
mod listing;
mod network;
mod prefix_lists;
mod security_groups;
mod tags;

use super::Actions;

pub(super) const ACTIONS: Actions = &[
    ("DescribeVpcs", network::describe_vpcs),
    ("DescribeSubnets", network::describe_subnets),
    ("DescribeRouteTables", network::describe_route_tables),
    ("DescribeInstances", network::describe_instances),
    ("DescribeNetworkInterfaces", network::describe_interfaces),
    ("DescribeAddresses", addresses::describe),
    ("DescribeManagedPrefixLists", prefix_lists::describe),
    ("DescribeSecurityGroups", security_groups::describe),
    ("DescribeSecurityGroupRules", security_groups::describe_rules),
    ("CreateSecurityGroup", security_groups::create),
    ("DeleteSecurityGroup", security_groups::delete),
    ("AuthorizeSecurityGroupIngress", ingress::authorize),
    ("RevokeSecurityGroupIngress", ingress::revoke),
    ("UpdateSecurityGroupRuleDescriptionsIngress", ingress::update_descriptions),
    ("CreateTags", tags::create),
    ("DeleteTags", tags::delete),
];
