//! Load balancers, listeners and target groups.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::SystemTime;

use tokio::time::Instant;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadBalancer {
    pub arn: String,
    pub name: String,
    pub dns_name: String,
    /// What its DNS name resolves to: made-up addresses in 198.18.0.0/15 that never change and are never reused.
    pub addresses: Vec<Ipv4Addr>,
    pub scheme: Scheme,
    pub address_type: AddressType,
    pub vpc: String,
    pub subnets: BTreeSet<String>,
    pub security_groups: BTreeSet<String>,
    /// Every attribute, defaults included.
    pub attributes: BTreeMap<String, String>,
    pub tags: Tags,
    /// The ARN of the associated web ACL, which may not have reached traffic yet.
    pub web_acl: Option<String>,
    /// By port.
    pub listeners: Vec<Listener>,
    pub(crate) created: SystemTime,
    pub(crate) active_at: Instant,
    pub(crate) forced_state: Option<LoadBalancerState>,
}

impl LoadBalancer {
    pub(crate) fn state_at(&self, now: Instant) -> LoadBalancerState {
        let natural = if now < self.active_at { LoadBalancerState::Provisioning } else { LoadBalancerState::Active };
        self.forced_state.unwrap_or(natural)
    }

    pub fn listener(&self, port: u16) -> Option<&Listener> {
        self.listeners.iter().find(|listener| listener.port == port)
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
