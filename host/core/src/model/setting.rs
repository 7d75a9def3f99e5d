//! The names under which records hold load-balancer-wide [`Settings`], and how to read their values.

use ipnet::Ipv4Net;

use super::Settings;

pub const SCHEME: &str = "scheme";
/// Sorted, joined by commas, with host bits cleared.
pub const INBOUND_CIDRS: &str = "inbound-cidrs";
pub const SSL_POLICY: &str = "ssl-policy";
pub const IP_ADDRESS_TYPE: &str = "ip-address-type";

pub const ANYWHERE: &str = "0.0.0.0/0";
pub const DEFAULT_SSL_POLICY: &str = "ELBSecurityPolicy-TLS13-1-2-Res-2021-06";

/// The entries of a setting that is a map. Each is a setting of its own, called `name:key`.
pub fn entries<'a>(settings: &'a Settings, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let prefix = format!("{name}:");
    settings.iter().filter_map(move |(name, value)| Some((name.strip_prefix(&prefix)?, value.as_str())))
}

pub fn ssl_policy(settings: &Settings) -> &str {
    settings.get(SSL_POLICY).map_or(DEFAULT_SSL_POLICY, String::as_str)
}

/// Whether the load balancer has IPv6 addresses, which IPv6 clients and IPv6 targets need.
pub fn is_dual_stack(settings: &Settings) -> bool {
    settings.get(IP_ADDRESS_TYPE).is_some_and(|value| value.starts_with("dualstack"))
}

/// Absent where no range is stated. A stated range needs a security group that Berth manages.
pub fn inbound_cidrs(settings: &Settings) -> Option<Vec<Ipv4Net>> {
    settings.get(INBOUND_CIDRS).map(|value| ranges(value))
}

pub fn ranges(value: &str) -> Vec<Ipv4Net> {
    value.split(',').filter_map(|range| range.parse().ok()).collect()
}
