//! The attributes of load balancers and listeners that Berth knows: their defaults, and the values that AWS takes.

use std::fmt;

use serde::Serialize;

use super::{LoadBalancerType, Protocol, Scheme, setting};

pub const CROSS_ZONE: &str = "load_balancing.cross_zone.enabled";
pub const DELETION_PROTECTION: &str = "deletion_protection.enabled";
pub const DENY_GATEWAY: &str = "ipv6.deny_all_igw_traffic";
pub const FAIL_OPEN: &str = "waf.fail_open.enabled";
pub const HTTP2: &str = "routing.http2.enabled";
pub const SECONDARY_ADDRESSES: &str = "secondary_ips.auto_assigned.per_subnet";
/// Each has the keys `.s3.enabled`, `.s3.bucket` and `.s3.prefix`.
pub const LOGS: [&str; 3] = ["access_logs", "connection_logs", "health_check_logs"];

#[derive(Clone, Copy)]
pub enum Takes {
    OneOf(&'static [&'static str]),
    Number(u32, u32),
    Bucket,
    Prefix,
    /// Only an HTTPS listener has these.
    HeaderName,
    HeaderValue,
    FrameOptions,
}
use Takes::{Bucket, FrameOptions, HeaderName, HeaderValue, Number, OneOf, Prefix};

/// Key, default and values.
pub type Table = &'static [(&'static str, &'static str, Takes)];

const SWITCH: Takes = OneOf(&["true", "false"]);

pub const OF_LOAD_BALANCERS: Table = &[
    ("access_logs.s3.bucket", "", Bucket),
    ("access_logs.s3.enabled", "false", SWITCH),
    ("access_logs.s3.prefix", "", Prefix),
    ("client_keep_alive.seconds", "3600", Number(60, 604_800)),
    ("connection_logs.s3.bucket", "", Bucket),
    ("connection_logs.s3.enabled", "false", SWITCH),
    ("connection_logs.s3.prefix", "", Prefix),
    (DELETION_PROTECTION, "false", SWITCH),
    ("health_check_logs.s3.bucket", "", Bucket),
    ("health_check_logs.s3.enabled", "false", SWITCH),
    ("health_check_logs.s3.prefix", "", Prefix),
    ("idle_timeout.timeout_seconds", "60", Number(1, 4000)),
    (DENY_GATEWAY, "false", SWITCH),
    (CROSS_ZONE, "true", OneOf(&["true"])),
    ("routing.http.desync_mitigation_mode", "defensive", OneOf(&["monitor", "defensive", "strictest"])),
    ("routing.http.drop_invalid_header_fields.enabled", "false", SWITCH),
    ("routing.http.preserve_host_header.enabled", "false", SWITCH),
    ("routing.http.x_amzn_tls_kx.enabled", "false", SWITCH),
    ("routing.http.x_amzn_tls_version_and_cipher_suite.enabled", "false", SWITCH),
    ("routing.http.xff_client_port.enabled", "false", SWITCH),
    ("routing.http.xff_header_processing.mode", "append", OneOf(&["append", "preserve", "remove"])),
    (HTTP2, "true", SWITCH),
    (FAIL_OPEN, "false", SWITCH),
    ("zonal_shift.config.enabled", "false", SWITCH),
];

pub const OF_LISTENERS: Table = &[
    ("routing.http.request.x_amzn_mtls_clientcert.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_mtls_clientcert_issuer.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_mtls_clientcert_leaf.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_mtls_clientcert_serial_number.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_mtls_clientcert_subject.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_mtls_clientcert_validity.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_tls_cipher_suite.header_name", "", HeaderName),
    ("routing.http.request.x_amzn_tls_version.header_name", "", HeaderName),
    ("routing.http.response.access_control_allow_credentials.header_value", "", OneOf(&["true"])),
    ("routing.http.response.access_control_allow_headers.header_value", "", HeaderValue),
    ("routing.http.response.access_control_allow_methods.header_value", "", HeaderValue),
    ("routing.http.response.access_control_allow_origin.header_value", "", HeaderValue),
    ("routing.http.response.access_control_expose_headers.header_value", "", HeaderValue),
    ("routing.http.response.access_control_max_age.header_value", "", Number(0, 86_400)),
    ("routing.http.response.content_security_policy.header_value", "", HeaderValue),
    ("routing.http.response.server.enabled", "true", SWITCH),
    ("routing.http.response.strict_transport_security.header_value", "", HeaderValue),
    ("routing.http.response.x_content_type_options.header_value", "", OneOf(&["nosniff"])),
    ("routing.http.response.x_frame_options.header_value", "", FrameOptions),
];

pub const OF_NETWORK_LOAD_BALANCERS: Table = &[
    ("access_logs.s3.bucket", "", Bucket),
    ("access_logs.s3.enabled", "false", SWITCH),
    ("access_logs.s3.prefix", "", Prefix),
    (DELETION_PROTECTION, "false", SWITCH),
    ("dns_record.client_routing_policy", "any_availability_zone", ZONE_AFFINITY),
    (DENY_GATEWAY, "false", SWITCH),
    (CROSS_ZONE, "false", SWITCH),
    (SECONDARY_ADDRESSES, "0", Number(0, 7)),
    ("zonal_shift.config.enabled", "false", SWITCH),
];

const ZONE_AFFINITY: Takes =
    OneOf(&["any_availability_zone", "availability_zone_affinity", "partial_availability_zone_affinity"]);

/// Only TCP and TCP_UDP listeners have it.
pub const OF_NETWORK_LISTENERS: Table = &[("tcp.idle_timeout.seconds", "350", Number(60, 6000))];

/// What has attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    LoadBalancer,
    Listener(u16),
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoadBalancer => f.write_str("the load balancer"),
            Self::Listener(port) => write!(f, "listener {port}"),
        }
    }
}

/// A setting that stands for an attribute.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub holder: Holder,
    /// The protocol that its listener must have.
    pub protocol: Option<Protocol>,
    pub key: &'a str,
    /// A listener's protocol tells it. For the load balancer's own, see [`Self::on`].
    pub load_balancer_type: LoadBalancerType,
}

impl<'a> Attribute<'a> {
    pub fn of_setting(name: &'a str) -> Option<Self> {
        match name.split_once(':')? {
            (setting::ATTRIBUTES, key) => {
                Some(Self { holder: Holder::LoadBalancer, protocol: None, key, load_balancer_type: Default::default() })
            }
            (setting::LISTENER_ATTRIBUTES, rest) => {
                let (listener, key) = rest.split_once(':')?;
                let (protocol, written) = listener.split_once('-')?;
                let port = written.parse().ok().filter(|port: &u16| *port > 0 && port.to_string() == written)?;
                let protocol: Protocol = protocol.parse().ok()?;
                let load_balancer_type = protocol.load_balancer_type();
                Some(Self { holder: Holder::Listener(port), protocol: Some(protocol), key, load_balancer_type })
            }
            _ => None,
        }
    }

    pub fn on(self, load_balancer_type: LoadBalancerType) -> Self {
        Self { load_balancer_type, ..self }
    }

    /// Absent for a key that Berth does not know.
    pub fn default(&self, scheme: Scheme) -> Option<&'static str> {
        match self.key {
            DENY_GATEWAY if scheme == Scheme::Internal => Some("true"),
            _ => self.row().map(|row| row.1),
        }
    }

    pub fn needs_https(&self) -> bool {
        matches!(self.row(), Some((.., HeaderName)))
    }

    /// AWS may refuse an empty bucket even while the logs are off, so a bucket's name stays behind. Nor
    /// does it take secondary addresses back.
    pub fn can_be_reset(&self) -> bool {
        !matches!(self.row(), Some((.., Bucket))) && self.key != SECONDARY_ADDRESSES
    }

    pub fn row(&self) -> Option<&'static (&'static str, &'static str, Takes)> {
        let table = match (self.load_balancer_type, self.holder) {
            (LoadBalancerType::Application, Holder::LoadBalancer) => OF_LOAD_BALANCERS,
            (LoadBalancerType::Application, Holder::Listener(_)) => OF_LISTENERS,
            (LoadBalancerType::Network, Holder::LoadBalancer) => OF_NETWORK_LOAD_BALANCERS,
            (LoadBalancerType::Network, Holder::Listener(_)) => OF_NETWORK_LISTENERS,
        };
        table.iter().find(|row| row.0 == self.key)
    }
}
