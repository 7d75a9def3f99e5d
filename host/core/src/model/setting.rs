//! The names under which records hold load-balancer-wide [`Settings`], and how to read their values.

use ipnet::IpNet;

use super::{AddressType, MutualTls, Scheme, Settings};

pub const SCHEME: &str = "scheme";
pub const NAME: &str = "load-balancer-name";
pub const SSL_POLICY: &str = "ssl-policy";
pub const IP_ADDRESS_TYPE: &str = "ip-address-type";
pub const MANAGE_BACKEND_RULES: &str = "manage-backend-security-group-rules";
/// An ARN, or [`NO_WEB_ACL`].
pub const WEB_ACL: &str = "web-acl";

// Lists are sorted and joined by commas. Ranges have their host bits cleared, and the others hold ids.
pub const INBOUND_CIDRS: &str = "inbound-cidrs";
pub const PREFIX_LISTS: &str = "security-group-prefix-lists";
pub const SECURITY_GROUPS: &str = "security-groups";
pub const SUBNETS: &str = "subnets";

// Maps, whose [`entries`] are settings of their own.
pub const ATTRIBUTES: &str = "load-balancer-attributes";
/// By listener and key, as in `HTTPS-443:key`.
pub const LISTENER_ATTRIBUTES: &str = "listener-attributes";
/// By port.
pub const MUTUAL_TLS: &str = "mutual-authentication";
pub const TAGS: &str = "tags";

// Of Network Load Balancers only. One that has its default is absent.
/// `true`. The load balancer has no security group, and the targets' own groups admit its clients.
pub const NO_SECURITY_GROUPS: &str = "disable-nlb-sg";
/// `off`. Connections through PrivateLink pass whatever the security groups say.
pub const PRIVATE_LINK_RULES: &str = "inbound-sg-rules-on-private-link-traffic";
/// `on`. The managed security group admits the ICMP messages of path MTU discovery.
pub const PATH_MTU: &str = "enable-icmp-for-path-mtu-discovery";
/// `on`.
pub const SOURCE_NAT: &str = "enable-prefix-for-ipv6-source-nat";
/// A number of capacity units above zero.
pub const MINIMUM_CAPACITY: &str = "minimum-load-balancer-capacity";

// One value for each subnet, as `mapping::spell` writes them. With any of them, `SUBNETS` is stated too.
pub const ELASTIC_IPS: &str = "eip-allocations";
pub const PRIVATE_ADDRESSES: &str = "private-ipv4-addresses";
pub const IPV6_ADDRESSES: &str = "ipv6-addresses";
pub const SOURCE_NAT_PREFIXES: &str = "source-nat-ipv6-prefixes";
/// Leaves a source NAT prefix to AWS.
pub const ANY_PREFIX: &str = "auto_assigned";

/// These say between them who may connect, so whoever imposes one imposes the absence of the others.
pub const SOURCES: [&str; 3] = [INBOUND_CIDRS, PREFIX_LISTS, SECURITY_GROUPS];

/// Starts an item of [`SUBNETS`] that is a tag, as `KEY=VALUE`, and no name.
pub const BY_TAG: &str = "tag:";

pub const ANYWHERE: &str = "0.0.0.0/0";
pub const DEFAULT_SSL_POLICY: &str = "ELBSecurityPolicy-TLS13-1-2-Res-2021-06";
/// Takes away even a web ACL that someone else associated.
pub const NO_WEB_ACL: &str = "none";

/// The entries of a setting that is a map. Each is a setting of its own, called `name:key`.
pub fn entries<'a, S>(settings: S, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a, S>
where
    S: IntoIterator<Item = (&'a String, &'a String)>,
{
    let prefix = format!("{name}:");
    settings.into_iter().filter_map(move |(name, value)| Some((name.strip_prefix(&prefix)?, value.as_str())))
}

pub fn entry(name: &str, key: &str) -> String {
    format!("{name}:{key}")
}

/// The items of a setting that is a list.
pub fn items<'a>(settings: &'a Settings, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    settings.get(name).into_iter().flat_map(|value| value.split(','))
}

/// Whether this is an EC2 id, and no name that merely starts like one.
pub fn is_id(text: &str, prefix: &str) -> bool {
    let digits = text.strip_prefix(prefix).unwrap_or_default();
    (8..=32).contains(&digits.len()) && digits.chars().all(|c| c.is_ascii_hexdigit())
}

pub fn scheme(settings: &Settings) -> Scheme {
    settings.get(SCHEME).and_then(|value| value.parse().ok()).unwrap_or_default()
}

pub fn ssl_policy(settings: &Settings) -> &str {
    settings.get(SSL_POLICY).map_or(DEFAULT_SSL_POLICY, String::as_str)
}

pub fn address_type(settings: &Settings) -> AddressType {
    settings.get(IP_ADDRESS_TYPE).and_then(|value| value.parse().ok()).unwrap_or_default()
}

/// Whether the load balancer has IPv6 addresses, which IPv6 clients and IPv6 targets need.
pub fn is_dual_stack(settings: &Settings) -> bool {
    address_type(settings) != AddressType::Ipv4
}

/// Absent where no range is stated. A stated range needs a security group that Berth manages.
pub fn inbound_cidrs(settings: &Settings) -> Option<Vec<IpNet>> {
    settings.get(INBOUND_CIDRS).map(|value| ranges(value))
}

pub fn ranges(value: &str) -> Vec<IpNet> {
    value.split(',').filter_map(|range| range.parse().ok()).collect()
}

pub fn manages_backend_rules(settings: &Settings) -> bool {
    settings.get(MANAGE_BACKEND_RULES).is_some_and(|value| value == "true")
}

pub fn has_security_groups(settings: &Settings) -> bool {
    settings.get(NO_SECURITY_GROUPS).is_none_or(|value| value != "true")
}

pub fn is_on(settings: &Settings, name: &str) -> bool {
    settings.get(name).is_some_and(|value| value == "on")
}

/// Whether connections through PrivateLink go round the security groups.
pub fn exempts_private_link(settings: &Settings) -> bool {
    settings.get(PRIVATE_LINK_RULES).is_some_and(|value| value == "off")
}

/// Zero where none is reserved.
pub fn minimum_capacity(settings: &Settings) -> u32 {
    settings.get(MINIMUM_CAPACITY).and_then(|value| value.parse().ok()).unwrap_or_default()
}

/// An attribute of the load balancer itself.
pub fn attribute<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(&entry(ATTRIBUTES, key)).map(String::as_str)
}

pub fn web_acl(settings: &Settings) -> Option<&str> {
    settings.get(WEB_ACL).map(String::as_str).filter(|value| *value != NO_WEB_ACL)
}

/// The name of the setting for one port's mutual TLS.
pub fn of_port(port: u16) -> String {
    format!("{MUTUAL_TLS}:{port}")
}

pub fn mutual_tls(settings: &Settings, port: u16) -> Option<MutualTls> {
    settings.get(&of_port(port))?.parse().ok()
}

pub fn mutual_tls_ports(settings: &Settings) -> impl Iterator<Item = (u16, MutualTls)> {
    entries(settings, MUTUAL_TLS).filter_map(|(port, value)| Some((port.parse().ok()?, value.parse().ok()?)))
}
