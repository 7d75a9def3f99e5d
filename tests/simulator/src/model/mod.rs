//! The resources, as plain data. Ids and ARNs are the strings that the API shows.

mod authentication;
mod balancing;
mod dns;
mod network;
mod protection;
mod rules;

use std::collections::BTreeMap;
use std::net::IpAddr;

pub use self::authentication::*;
pub use self::balancing::*;
pub use self::dns::*;
pub use self::network::*;
pub use self::protection::*;
pub use self::rules::*;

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
spelled!(
    /// The type of a load balancer.
    Kind { Application = "application", Network = "network" }
);
spelled!(Protocol { Http = "HTTP", Https = "HTTPS", Tcp = "TCP", Tls = "TLS", Udp = "UDP", TcpUdp = "TCP_UDP" });
spelled!(Transport { Tcp = "tcp", Udp = "udp" });
spelled!(RecordType {
    A = "A",
    Aaaa = "AAAA",
    Caa = "CAA",
    Cname = "CNAME",
    Mx = "MX",
    Ns = "NS",
    Soa = "SOA",
    Srv = "SRV",
    Txt = "TXT",
});
spelled!(AddressType {
    Ipv4 = "ipv4",
    Dualstack = "dualstack",
    DualstackWithoutPublicIpv4 = "dualstack-without-public-ipv4",
});
spelled!(Family { Ipv4 = "ipv4", Ipv6 = "ipv6" });
spelled!(MutualTlsMode { Off = "off", Passthrough = "passthrough", Verify = "verify" });
spelled!(OnUnauthenticated { Authenticate = "authenticate", Deny = "deny", Allow = "allow" });
spelled!(ClaimFormat {
    SingleString = "single-string",
    StringArray = "string-array",
    SpaceSeparated = "space-separated-values",
});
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

impl Protocol {
    /// The type of load balancer that speaks it.
    pub(crate) fn kind(self) -> Kind {
        if matches!(self, Self::Http | Self::Https) { Kind::Application } else { Kind::Network }
    }

    pub(crate) fn is_secure(self) -> bool {
        matches!(self, Self::Https | Self::Tls)
    }

    pub(crate) fn carries(self, transport: Transport) -> bool {
        self == Self::TcpUdp || (self == Self::Udp) == (transport == Transport::Udp)
    }

    /// Whether a listener of this protocol can forward to a target group of that one.
    pub(crate) fn forwards_to(self, group: Self) -> bool {
        match self {
            Self::Http | Self::Https => group.kind() == Kind::Application,
            Self::Tls => matches!(group, Self::Tcp | Self::Tls),
            Self::Tcp | Self::Udp | Self::TcpUdp => group == self || group == Self::TcpUdp,
        }
    }
}

impl KeyType {
    pub(crate) fn is_ecdsa(self) -> bool {
        matches!(self, Self::EcP256 | Self::EcP384 | Self::EcP521)
    }
}

impl Family {
    pub(crate) fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::Ipv4 } else { Self::Ipv6 }
    }
}

/// Everything that calls can change, but for seeded certificates, which tests add as they go. Time alone does not
/// change it, so two snapshots can be compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub load_balancers: Vec<LoadBalancer>,
    pub target_groups: Vec<TargetGroup>,
    /// Target group ARN, target id and port, without draining targets.
    pub targets: Vec<(String, String, u16)>,
    pub security_groups: Vec<SecurityGroup>,
    pub auto_scaling_groups: Vec<AutoScalingGroup>,
    /// Those that came through `ImportCertificate`.
    pub imported_certificates: Vec<Certificate>,
    pub hosted_zones: Vec<HostedZone>,
    /// Tags of VPCs, subnets, route tables, instances, interfaces and Elastic IPs that have any, by id.
    pub network_tags: BTreeMap<String, Tags>,
}
