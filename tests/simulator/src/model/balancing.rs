//! Load balancers, listeners and target groups.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::SystemTime;

use ipnet::Ipv6Net;
use tokio::time::Instant;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadBalancer {
    pub arn: String,
    pub name: String,
    pub kind: Kind,
    pub dns_name: String,
    /// The id of its canonical hosted zone, which an alias record names.
    pub hosted_zone: String,
    /// What its DNS name resolves to: its Elastic IP addresses, or else two that no other load balancer ever has.
    /// All are in 198.18.0.0/15.
    pub addresses: Vec<Ipv4Addr>,
    pub scheme: Scheme,
    pub address_type: AddressType,
    pub vpc: String,
    pub subnets: BTreeSet<String>,
    /// One for each subnet.
    pub mappings: BTreeMap<String, Mapping>,
    /// Whether it has IPv6 prefixes for source NAT.
    pub source_nat: bool,
    /// A Network Load Balancer without any admits every client.
    pub security_groups: BTreeSet<String>,
    /// Whether the security groups apply to PrivateLink, as they do until this is set.
    pub private_link_enforced: Option<bool>,
    /// In capacity units; 0 is none.
    pub reserved_capacity: u32,
    /// Every attribute, defaults included.
    pub attributes: BTreeMap<String, String>,
    pub tags: Tags,
    /// The ARN of the associated web ACL, which may not have reached traffic yet.
    pub web_acl: Option<String>,
    /// By port.
    pub listeners: Vec<Listener>,
    pub(crate) capacity_decreases: Vec<Instant>,
    pub(crate) created: SystemTime,
    pub(crate) active_at: Instant,
    pub(crate) forced_state: Option<LoadBalancerState>,
}

/// The fixed addresses of a Network Load Balancer in one subnet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// The id of an Elastic IP address.
    pub allocation: Option<String>,
    pub private_ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub source_nat_prefix: Option<Ipv6Net>,
}

impl LoadBalancer {
    pub(crate) fn state_at(&self, now: Instant) -> LoadBalancerState {
        let natural = if now < self.active_at { LoadBalancerState::Provisioning } else { LoadBalancerState::Active };
        self.forced_state.unwrap_or(natural)
    }

    pub fn listener(&self, port: u16) -> Option<&Listener> {
        self.listeners.iter().find(|listener| listener.port == port)
    }

    pub(crate) fn certificates(&self) -> BTreeSet<&String> {
        self.listeners.iter().flat_map(Listener::all_certificates).collect()
    }

    /// The ARNs of the target groups that its actions name, at any weight.
    pub fn target_groups(&self) -> BTreeSet<&str> {
        self.listeners.iter().flat_map(Listener::actions).flat_map(Action::target_groups).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    pub arn: String,
    pub port: u16,
    pub protocol: Protocol,
    pub ssl_policy: Option<String>,
    pub alpn_policy: Option<String>,
    pub default_certificate: Option<String>,
    /// Those added for SNI, which may include the default one.
    pub certificates: BTreeSet<String>,
    pub mutual_tls: MutualTls,
    /// Every attribute, defaults included.
    pub attributes: BTreeMap<String, String>,
    pub default_authentication: Option<Authentication>,
    pub default_action: Action,
    /// By priority, without the default rule.
    pub rules: Vec<Rule>,
    pub tags: Tags,
    pub(crate) default_rule_arn: String,
    pub(crate) default_rule_tags: Tags,
}

impl Listener {
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        self.rules.iter().map(|rule| &rule.action).chain([&self.default_action])
    }

    pub(crate) fn all_certificates(&self) -> impl Iterator<Item = &String> {
        self.default_certificate.iter().chain(&self.certificates)
    }
}

/// A target group. [`Simulator::targets`](crate::Simulator::targets) has its targets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetGroup {
    pub arn: String,
    pub name: String,
    pub protocol: Protocol,
    /// Empty unless the protocol is HTTP or HTTPS.
    pub protocol_version: String,
    pub port: u16,
    pub target_type: TargetType,
    pub family: Family,
    pub vpc: String,
    pub health_check: HealthCheck,
    /// The ARN of the load balancer whose actions name it.
    pub load_balancer: Option<String>,
    /// Every attribute, defaults included.
    pub attributes: BTreeMap<String, String>,
    pub tags: Tags,
}

impl TargetGroup {
    pub(crate) fn is_on(&self, attribute: &str) -> bool {
        self.attributes.get(attribute).is_some_and(|value| value == "true")
    }
}

/// A TCP check has an empty path and no codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthCheck {
    pub protocol: Protocol,
    /// `None` is `traffic-port`.
    pub port: Option<u16>,
    pub path: String,
    pub interval_seconds: u32,
    pub timeout_seconds: u32,
    pub healthy_threshold: u32,
    pub unhealthy_threshold: u32,
    /// HTTP codes, or gRPC codes in a gRPC group.
    pub success_codes: String,
}

/// A registered or draining target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// An instance id or an address.
    pub id: String,
    pub port: u16,
    pub health: Health,
    /// AWS's reason code, unless it is healthy.
    pub reason: Option<&'static str>,
}
