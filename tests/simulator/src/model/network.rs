//! The network, and the instances in it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use tokio::time::Instant;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vpc {
    pub id: String,
    pub cidr: Ipv4Net,
    pub ipv6_cidr: Option<Ipv6Net>,
    pub default_security_group: String,
    pub main_route_table: String,
    pub tags: Tags,
}

impl Vpc {
    pub(crate) fn contains(&self, address: IpAddr) -> bool {
        within(self.cidr, self.ipv6_cidr, address)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
    pub cidr: Ipv4Net,
    pub ipv6_cidr: Option<Ipv6Net>,
    pub route_table: String,
    pub tags: Tags,
}

impl Subnet {
    pub(crate) fn contains(&self, address: IpAddr) -> bool {
        within(self.cidr, self.ipv6_cidr, address)
    }

    pub(crate) fn range(&self, family: Family) -> Option<IpNet> {
        match family {
            Family::Ipv4 => Some(self.cidr.into()),
            Family::Ipv6 => self.ipv6_cidr.map(IpNet::V6),
        }
    }
}

fn within(ipv4: Ipv4Net, ipv6: Option<Ipv6Net>, address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => ipv4.contains(&address),
        IpAddr::V6(address) => ipv6.is_some_and(|range| range.contains(&address)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteTable {
    pub id: String,
    pub vpc: String,
    /// Whether the default route leads to an internet gateway rather than a NAT gateway.
    pub public: bool,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecurityGroup {
    pub id: String,
    pub name: String,
    pub description: String,
    pub vpc: String,
    /// Inbound rules. Outbound, everything is allowed.
    pub rules: Vec<SecurityGroupRule>,
    pub tags: Tags,
    pub(crate) egress_rule_id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecurityGroupRule {
    pub id: String,
    /// `tcp`, `udp`, `icmp`, `icmpv6`, or `-1` for all.
    pub protocol: String,
    /// First and last port; `None` unless the protocol is TCP or UDP.
    pub ports: Option<(u16, u16)>,
    /// ICMP's type and code, with -1 for all.
    pub icmp: Option<(i16, i16)>,
    pub source: Source,
    pub description: Option<String>,
    pub tags: Tags,
}

impl SecurityGroupRule {
    /// `FromPort` and `ToPort`, as the API has them.
    pub(crate) fn bounds(&self) -> Option<(i32, i32)> {
        let ports = self.ports.map(|(from, to)| (from.into(), to.into()));
        ports.or(self.icmp.map(|(kind, code)| (kind.into(), code.into())))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElasticIp {
    /// The allocation id.
    pub id: String,
    pub address: Ipv4Addr,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Cidr(IpNet),
    /// A security group's id.
    Group(String),
    /// A managed prefix list's id.
    PrefixList(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrefixList {
    pub id: String,
    pub name: String,
    pub family: Family,
    pub entries: Vec<IpNet>,
    /// How many rules of a security group's quota it takes.
    pub max_entries: usize,
    /// EC2 does not tell the size of such a list.
    pub owned_by_aws: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub state: InstanceState,
    pub vpc: String,
    pub subnet: String,
    pub zone: String,
    pub address: Ipv4Addr,
    pub private_dns_name: String,
    pub primary_interface: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub id: String,
    pub owner: InterfaceOwner,
    pub subnet: String,
    pub address: Ipv4Addr,
    pub pod_addresses: BTreeSet<Ipv4Addr>,
    pub primary_ipv6_address: Option<Ipv6Addr>,
    pub pod_ipv6_addresses: BTreeSet<Ipv6Addr>,
    /// A delegated range, whose addresses EC2 does not list.
    pub ipv6_prefix: Option<Ipv6Net>,
    /// An allocation id.
    pub elastic_ip: Option<String>,
    pub security_groups: BTreeSet<String>,
    pub tags: Tags,
    /// Set once its load balancer has let go of it.
    pub(crate) gone_at: Option<Instant>,
}

impl Interface {
    pub(crate) fn holds(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => self.address == address || self.pod_addresses.contains(&address),
            IpAddr::V6(address) => {
                self.primary_ipv6_address == Some(address)
                    || self.pod_ipv6_addresses.contains(&address)
                    || self.ipv6_prefix.is_some_and(|prefix| prefix.contains(&address))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InterfaceOwner {
    Instance { id: String, device_index: usize },
    LoadBalancer { arn: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AutoScalingGroup {
    pub name: String,
    pub health_check_type: HealthCheckType,
    pub instances: BTreeSet<String>,
    /// ARNs. A target group that is deleted while attached stays listed.
    pub target_groups: BTreeSet<String>,
    pub tags: Tags,
}
