//! The resources, as plain data. Ids and ARNs are the strings that the API shows.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::SystemTime;

use ipnet::{IpNet, Ipv4Net};
use tokio::time::Instant;

pub type Tags = BTreeMap<String, String>;

/// Declares an enum whose variants have a spelling in AWS's API.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            /// As AWS spells it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(format!("'{text}' is not one of {}", [$($text),+].join(", "))),
                }
            }
        }
    };
}

spelled!(Scheme { InternetFacing = "internet-facing", Internal = "internal" });
spelled!(LoadBalancerState {
    Provisioning = "provisioning",
    Active = "active",
    ActiveImpaired = "active_impaired",
    Failed = "failed",
});
spelled!(Protocol { Http = "HTTP", Https = "HTTPS" });
spelled!(TargetType { Instance = "instance", Ip = "ip" });
spelled!(Health {
    Initial = "initial",
    Healthy = "healthy",
    Unhealthy = "unhealthy",
    Unused = "unused",
    Draining = "draining",
});
spelled!(InstanceState { Pending = "pending", Running = "running", Stopped = "stopped", Terminated = "terminated" });
spelled!(
    /// What an Auto Scaling group judges its instances by.
    HealthCheckType { Ec2 = "EC2", Elb = "ELB" }
);
spelled!(KeyType {
    Rsa1024 = "RSA_1024",
    Rsa2048 = "RSA_2048",
    Rsa3072 = "RSA_3072",
    Rsa4096 = "RSA_4096",
    EcP256 = "EC_prime256v1",
    EcP384 = "EC_secp384r1",
    EcP521 = "EC_secp521r1",
});
spelled!(KeyOrigin { AwsManaged = "AWS_MANAGED", CustomerProvided = "CUSTOMER_PROVIDED", Acme = "ACME" });
spelled!(CertificateStatus {
    PendingValidation = "PENDING_VALIDATION",
    Issued = "ISSUED",
    Inactive = "INACTIVE",
    Expired = "EXPIRED",
    ValidationTimedOut = "VALIDATION_TIMED_OUT",
    Revoked = "REVOKED",
    Failed = "FAILED",
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadBalancer {
    pub arn: String,
    pub name: String,
    pub dns_name: String,
    /// What its DNS name resolves to: made-up addresses in 198.18.0.0/15 that never change and are never reused.
    pub addresses: Vec<Ipv4Addr>,
    pub scheme: Scheme,
    pub vpc: String,
    pub subnets: BTreeSet<String>,
    pub security_groups: BTreeSet<String>,
    /// Every attribute, defaults included.
    pub attributes: BTreeMap<String, String>,
    pub tags: Tags,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub arn: String,
    pub priority: u32,
    /// Values of the `host-header` condition; empty if there is none.
    pub hosts: Vec<String>,
    /// Values of the `path-pattern` condition; empty if there is none.
    pub paths: Vec<String>,
    pub action: Action,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// `weights` is keyed by target group ARN.
    Forward {
        weights: BTreeMap<String, u32>,
        stickiness_seconds: Option<u32>,
    },
    FixedResponse {
        status: u16,
        content_type: Option<String>,
        body: Option<String>,
    },
    Redirect(Redirect),
}

impl Action {
    /// The ARNs of the target groups it names, at any weight.
    pub fn target_groups(&self) -> impl Iterator<Item = &str> {
        let weights = match self {
            Self::Forward { weights, .. } => Some(weights),
            _ => None,
        };
        weights.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }
}

/// Parts that were left out hold their placeholder, such as `#{host}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub status: u16,
    pub protocol: String,
    pub host: String,
    pub port: String,
    pub path: String,
    pub query: String,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vpc {
    pub id: String,
    pub cidr: Ipv4Net,
    pub default_security_group: String,
    pub main_route_table: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
    pub cidr: Ipv4Net,
    pub route_table: String,
    pub tags: Tags,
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
    /// `tcp`, `udp`, or `-1` for all.
    pub protocol: String,
    /// First and last port; `None` with protocol `-1`.
    pub ports: Option<(u16, u16)>,
    pub source: Source,
    pub description: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Cidr(IpNet),
    /// A security group's id.
    Group(String),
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
    pub security_groups: BTreeSet<String>,
    pub tags: Tags,
    /// Set once its load balancer has let go of it.
    pub(crate) gone_at: Option<Instant>,
}

impl Interface {
    pub(crate) fn holds(&self, address: Ipv4Addr) -> bool {
        self.address == address || self.pod_addresses.contains(&address)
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub arn: String,
    /// The first is the domain name.
    pub names: Vec<String>,
    pub key_type: KeyType,
    pub origin: KeyOrigin,
    /// As seeded. The API shows an issued one as `EXPIRED` after `not_after`.
    pub status: CertificateStatus,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub tags: Tags,
}

impl Certificate {
    pub(crate) fn status_at(&self, time: SystemTime) -> CertificateStatus {
        match self.status {
            CertificateStatus::Issued if self.not_after < time => CertificateStatus::Expired,
            status => status,
        }
    }
}

/// Everything that calls can change. Time alone does not change it, so two snapshots can be compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub load_balancers: Vec<LoadBalancer>,
    pub target_groups: Vec<TargetGroup>,
    /// Target group ARN, target id and port, without draining targets.
    pub targets: Vec<(String, String, u16)>,
    pub security_groups: Vec<SecurityGroup>,
    pub auto_scaling_groups: Vec<AutoScalingGroup>,
    /// Tags of VPCs, subnets, route tables, instances and interfaces that have any, by id.
    pub network_tags: BTreeMap<String, Tags>,
}
