//! The attributes of target groups.

use super::{Pairs, Protocol, TargetGroupSpec, TargetType};

pub const STICKY: &str = "stickiness.enabled";
pub const STICKINESS_TYPE: &str = "stickiness.type";
pub const COOKIE_NAME: &str = "stickiness.app_cookie.cookie_name";
pub const ALGORITHM: &str = "load_balancing.algorithm.type";
pub const ANOMALY_MITIGATION: &str = "load_balancing.algorithm.anomaly_mitigation";
pub const CROSS_ZONE: &str = "load_balancing.cross_zone.enabled";
pub const SLOW_START: &str = "slow_start.duration_seconds";
pub const DNS_COUNT: &str = "target_group_health.dns_failover.minimum_healthy_targets.count";
pub const DNS_PERCENT: &str = "target_group_health.dns_failover.minimum_healthy_targets.percentage";
pub const ROUTING_COUNT: &str = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count";
pub const ROUTING_PERCENT: &str = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage";
pub const PROXY_PROTOCOL: &str = "proxy_protocol_v2.enabled";
pub const PRESERVE_CLIENT: &str = "preserve_client_ip.enabled";
pub const END_ON_DEREGISTRATION: &str = "deregistration_delay.connection_termination.enabled";
pub const END_WHEN_UNHEALTHY: &str = "target_health_state.unhealthy.connection_termination.enabled";
pub const UNHEALTHY_DRAINING: &str = "target_health_state.unhealthy.draining_interval_seconds";

pub struct TargetAttribute {
    pub key: &'static str,
    /// Stands for it in the tag [`super::tags::ATTRIBUTES`], where the keys would not fit. It can never change.
    pub short: &'static str,
    pub default: &'static str,
    pub words: &'static [&'static str],
    /// The lowest and the highest number that it takes besides.
    pub numbers: Option<(u32, u32)>,
}

const fn word(key: &'static str, short: &'static str, words: &'static [&'static str]) -> TargetAttribute {
    TargetAttribute { key, short, default: words[0], words, numbers: None }
}

const fn number(key: &'static str, short: &'static str, default: &'static str, range: (u32, u32)) -> TargetAttribute {
    TargetAttribute { key, short, default, words: &[], numbers: Some(range) }
}

const FLAG: &[&str] = &["false", "true"];
const OFF: &[&str] = &["off"];
const WEEK: u32 = 604_800;
/// The bound is the account's target quota, which may have been raised.
const MOST_TARGETS: u32 = 100_000;

const DELAY: TargetAttribute = number("deregistration_delay.timeout_seconds", "delay", "300", (0, 3600));
const ZONES: TargetAttribute = word(CROSS_ZONE, "cross-zone", &["use_load_balancer_configuration", "true", "false"]);
const DNS_BY_COUNT: TargetAttribute =
    TargetAttribute { words: OFF, ..number(DNS_COUNT, "dns-count", "1", (1, MOST_TARGETS)) };
const DNS_BY_PERCENT: TargetAttribute =
    TargetAttribute { words: OFF, ..number(DNS_PERCENT, "dns-percent", "off", (1, 100)) };
const ROUTING_BY_COUNT: TargetAttribute = number(ROUTING_COUNT, "routing-count", "1", (1, MOST_TARGETS));
const ROUTING_BY_PERCENT: TargetAttribute =
    TargetAttribute { words: OFF, ..number(ROUTING_PERCENT, "routing-percent", "off", (1, 100)) };

/// Behind an Application Load Balancer. Of a list of words, the first is the default.
pub const ALL: &[TargetAttribute] = &[
    DELAY,
    word(ALGORITHM, "algorithm", &["round_robin", "least_outstanding_requests", "weighted_random"]),
    word(ANOMALY_MITIGATION, "anomalies", &["off", "on"]),
    ZONES,
    TargetAttribute { words: &["0"], ..number(SLOW_START, "slow-start", "0", (30, 900)) },
    word(STICKY, "sticky", FLAG),
    word(STICKINESS_TYPE, "sticky-type", &["lb_cookie", "app_cookie"]),
    word(COOKIE_NAME, "cookie-name", &[""]),
    number("stickiness.app_cookie.duration_seconds", "app-cookie", "86400", (1, WEEK)),
    number("stickiness.lb_cookie.duration_seconds", "lb-cookie", "86400", (1, WEEK)),
    DNS_BY_COUNT,
    DNS_BY_PERCENT,
    ROUTING_BY_COUNT,
    ROUTING_BY_PERCENT,
    word("routing.http2.rst_stream_error_forwarding.enabled", "rst-stream", FLAG),
    word(
        "waf.http2.traffic_inspection_behavior",
        "waf-http2",
        &["inspect_immediately", "inspect_after_sufficient_data"],
    ),
];

/// Behind a Network Load Balancer. Some defaults depend on the group: see [`TargetAttribute::default_for`].
pub const NETWORK: &[TargetAttribute] = &[
    DELAY,
    word(END_ON_DEREGISTRATION, "end-drained", FLAG),
    ZONES,
    word(PRESERVE_CLIENT, "preserve", FLAG),
    word(PROXY_PROTOCOL, "proxy", FLAG),
    word(STICKY, "sticky", FLAG),
    word(STICKINESS_TYPE, "sticky-type", &["source_ip"]),
    DNS_BY_COUNT,
    DNS_BY_PERCENT,
    ROUTING_BY_COUNT,
    ROUTING_BY_PERCENT,
    word(END_WHEN_UNHEALTHY, "end-unhealthy", &["true", "false"]),
    number(UNHEALTHY_DRAINING, "unhealthy-draining", "0", (0, 360_000)),
];

/// Those of a target group that speaks this protocol.
pub fn table(protocol: Protocol) -> &'static [TargetAttribute] {
    if protocol.is_http() { ALL } else { NETWORK }
}

impl TargetAttribute {
    pub fn default_for(&self, spec: &TargetGroupSpec) -> &'static str {
        match self.key {
            PRESERVE_CLIENT if preserves_clients(&Pairs::new(), spec.protocol, spec.target_type) => "true",
            END_ON_DEREGISTRATION if spec.protocol.carries_udp() => "true",
            END_WHEN_UNHEALTHY if spec.protocol.carries_udp() => "false",
            _ => self.default,
        }
    }
}

/// Whether the targets of a Network Load Balancer see their clients' own addresses.
pub fn preserves_clients(attributes: &Pairs, protocol: Protocol, target_type: TargetType) -> bool {
    let stated = attributes.get(PRESERVE_CLIENT).map(|value| value == "true");
    protocol.carries_udp() || stated.unwrap_or(target_type == TargetType::Instance)
}

pub fn find(key: &str) -> Option<&'static TargetAttribute> {
    ALL.iter().find(|attribute| attribute.key == key)
}

/// The stated value, or else the default.
pub fn value<'a>(attributes: &'a Pairs, key: &str) -> &'a str {
    attributes.get(key).map(String::as_str).or_else(|| Some(find(key)?.default)).unwrap_or_default()
}

pub fn is_sticky(attributes: &Pairs) -> bool {
    value(attributes, STICKY) == "true"
}
