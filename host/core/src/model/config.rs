//! What a claim asks for, in terms that know nothing of its kind. Placements store it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arn, BackendSettings, Destination, Protection, Route, ServiceRef, digest};

/// Defines an enum of plain words that are spelt the same in records, annotations and AWS. The first is the default.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $first:ident = $first_word:literal $(, $case:ident = $word:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $case,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$case => $word,)*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $first_word => Ok(Self::$first),
                    $($word => Ok(Self::$case),)*
                    _ => Err(format!("{text:?} is not one of: {}", [$first_word, $($word),*].join(", "))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

words!(Scheme { Internal = "internal", InternetFacing = "internet-facing" });
words!(AddressType {
    Ipv4 = "ipv4",
    DualStack = "dualstack",
    DualStackWithoutPublicIpv4 = "dualstack-without-public-ipv4"
});
words!(
    /// From the most lenient to the strictest.
    MutualMode { Off = "off", Passthrough = "passthrough", Verify = "verify" }
);
words!(LoadBalancerType { Application = "application", Network = "network" });
words!(Protocol { Http = "HTTP", Https = "HTTPS", Tcp = "TCP", Udp = "UDP", TcpUdp = "TCP_UDP", Tls = "TLS" });
words!(
    /// As a security group rule names it.
    Transport { Tcp = "tcp", Udp = "udp", Icmp = "icmp", IcmpV6 = "icmpv6" }
);
words!(TargetType { Ip = "ip", Instance = "instance" });
words!(ProtocolVersion { Http1 = "HTTP1", Http2 = "HTTP2", Grpc = "GRPC" });
words!(IpFamily { V4 = "ipv4", V6 = "ipv6" });
words!(TargetMode { Auto = "auto", Ip = "ip", Instance = "instance", Nodes = "nodes" });
words!(PathType { Prefix = "Prefix", Exact = "Exact", Pattern = "ImplementationSpecific", Regex = "RegularExpression" });
words!(
    /// What happens to the members of a group that cannot live on one load balancer.
    Overflow { Split = "split", Refuse = "refuse" }
);

impl Protocol {
    /// The type of load balancer whose listeners and target groups speak it.
    pub fn load_balancer_type(self) -> LoadBalancerType {
        match self {
            Self::Http | Self::Https => LoadBalancerType::Application,
            Self::Tcp | Self::Udp | Self::TcpUdp | Self::Tls => LoadBalancerType::Network,
        }
    }

    pub fn is_http(self) -> bool {
        self.load_balancer_type() == LoadBalancerType::Application
    }

    /// Whether a listener needs a certificate for it.
    pub fn is_secure(self) -> bool {
        matches!(self, Self::Https | Self::Tls)
    }

    pub fn transports(self) -> &'static [Transport] {
        match self {
            Self::Http | Self::Https | Self::Tcp | Self::Tls => &[Transport::Tcp],
            Self::Udp => &[Transport::Udp],
            Self::TcpUdp => &[Transport::Tcp, Transport::Udp],
        }
    }

    pub fn carries_udp(self) -> bool {
        matches!(self, Self::Udp | Self::TcpUdp)
    }
}

/// Load-balancer-wide settings by their name in the annotation table, each in its canonical spelling.
pub type Settings = super::Pairs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub load_balancer_type: LoadBalancerType,
    /// The load-balancer-wide settings that the claim states.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
    /// In a named group, the settings that are the operator's defaults, and give way to what a neighbour states.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub defaulted: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "super::ParametersRef")]
    pub class_parameters: Option<super::ParametersRef>,
    /// The tags that its Services give their target groups, by the Service's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_tags: BTreeMap<String, super::Pairs>,
    /// Its scheme where it states none and inherits none.
    pub default_scheme: Scheme,
    pub ports: Vec<Port>,
    /// Every request goes to the cluster's own proxy, so there are no routes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proxied: bool,
    /// On a Network Load Balancer, one for each of its ports, unless it is proxied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relays: Vec<super::Relay>,
    /// The hosts of its rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Destination")]
    pub default_backend: Option<Destination>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Protection")]
    pub default_protection: Option<Protection>,
    /// The HTTPS port that its plain HTTP requests are redirected to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssl_redirect: Option<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named_certificates: Vec<Arn>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub discovered_certificates: Vec<DiscoveredCertificate>,
    /// The Secrets that are to be imported for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tls_secrets: Vec<super::TlsSecret>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported_certificates: Vec<super::ImportedCertificate>,
    /// It is an HTTP-01 solver's. Its one route comes before all others, and it has no say in a default action.
    #[serde(default, skip_serializing_if = "is_default")]
    pub challenge: bool,
    /// The group that it asks to join.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: i32,
    /// It asks for a load balancer of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alone: bool,
    /// What holds for each backend whose Service is not in `serviceSettings`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_settings: BackendSettings,
    /// By name, the Services whose own annotations make a difference.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_settings: BTreeMap<String, BackendSettings>,
    /// The Services that did not exist, so that their annotations are not accounted for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing_services: BTreeSet<String>,
    /// Its wildcard hosts cover any number of labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deep_wildcards: bool,
    /// The namespaces that may serve its hosts too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub share_hosts_with: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub move_drain_seconds: Option<u32>,
}

impl Config {
    /// Its certificates, the preferred default first. One may stand several times.
    pub fn certificates(&self) -> impl Iterator<Item = &Arn> {
        let imported = self.imported_certificates.iter().map(|imported| &imported.arn);
        self.named_certificates
            .iter()
            .chain(imported)
            .chain(self.discovered_certificates.iter().map(|found| &found.arn))
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        let relayed = self.relays.iter().map(|relay| &relay.to);
        self.routes.iter().map(|route| &route.backend).chain(&self.default_backend).chain(relayed)
    }

    /// Each destination, with the authentication in front of it.
    pub fn protections(&self) -> impl Iterator<Item = (&Destination, Option<&Protection>)> {
        let default = self.default_backend.as_ref().map(|to| (to, self.default_protection.as_ref()));
        self.routes.iter().map(|route| (&route.backend, route.protection.as_ref())).chain(default)
    }

    /// Every Service that it can forward to. One may stand several times.
    pub fn backends(&self) -> impl Iterator<Item = &ServiceRef> {
        self.destinations().flat_map(Destination::services)
    }

    /// The target groups of others that it forwards to. One may stand several times.
    pub fn existing_target_groups(&self) -> impl Iterator<Item = &Arn> {
        self.destinations().flat_map(Destination::existing_target_groups)
    }

    pub fn listens_on(&self, port: u16) -> bool {
        self.ports.iter().any(|own| own.port == port)
    }

    pub fn digest(&self) -> String {
        digest(&[&serde_json::to_string(self).unwrap_or_default()], 16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    pub port: u16,
    pub protocol: Protocol,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.protocol, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiscoveredCertificate {
    pub host: String,
    pub arn: Arn,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
