//! The attributes of an Application Load Balancer's target groups.

use super::Pairs;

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

/// Of a list of words, the first is the default.
pub const ALL: &[TargetAttribute] = &[
    number("deregistration_delay.timeout_seconds", "delay", "300", (0, 3600)),
    word(ALGORITHM, "algorithm", &["round_robin", "least_outstanding_requests", "weighted_random"]),
    word(ANOMALY_MITIGATION, "anomalies", &["off", "on"]),
    word(CROSS_ZONE, "cross-zone", &["use_load_balancer_configuration", "true", "false"]),
    TargetAttribute { words: &["0"], ..number(SLOW_START, "slow-start", "0", (30, 900)) },
    word(STICKY, "sticky", FLAG),
    word(STICKINESS_TYPE, "sticky-type", &["lb_cookie", "app_cookie"]),
    word(COOKIE_NAME, "cookie-name", &[""]),
    number("stickiness.app_cookie.duration_seconds", "app-cookie", "86400", (1, WEEK)),
    number("stickiness.lb_cookie.duration_seconds", "lb-cookie", "86400", (1, WEEK)),
    TargetAttribute { words: OFF, ..number(DNS_COUNT, "dns-count", "1", (1, MOST_TARGETS)) },
    TargetAttribute { words: OFF, ..number(DNS_PERCENT, "dns-percent", "off", (1, 100)) },
    number(ROUTING_COUNT, "routing-count", "1", (1, MOST_TARGETS)),
    TargetAttribute { words: OFF, ..number(ROUTING_PERCENT, "routing-percent", "off", (1, 100)) },
    word("routing.http2.rst_stream_error_forwarding.enabled", "rst-stream", FLAG),
    word(
        "waf.http2.traffic_inspection_behavior",
        "waf-http2",
        &["inspect_immediately", "inspect_after_sufficient_data"],
    ),
];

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
