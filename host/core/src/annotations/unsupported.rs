//! Keys of the other controllers that Berth knows and does not act on.

use super::syntax::boolean;

pub(super) const PREFIXES: [&str; 3] = ["alb.ingress.kubernetes.io/", "zalando.org/aws-", "berth.dev/"];

/// Serving without one of these would drop a protection or send requests the wrong way. Each has the values that
/// ask for nothing. A name that ends in a dot starts a family.
const NEEDED: &[(&str, &[&str])] = &[
    ("alb.ingress.kubernetes.io/waf-acl-id", &["none"]),
    ("alb.ingress.kubernetes.io/web-acl-id", &["none"]),
    ("zalando.org/aws-load-balancer-type", &["alb"]),
];

/// Routes work without these.
const IGNORED: &[&str] = &[
    "alb.ingress.kubernetes.io/acm-pca-arn",
    "alb.ingress.kubernetes.io/create-acm-cert",
    "alb.ingress.kubernetes.io/customer-owned-ipv4-pool",
    "alb.ingress.kubernetes.io/dry-run-plan",
    "alb.ingress.kubernetes.io/enable-frontend-nlb",
    "alb.ingress.kubernetes.io/frontend-nlb-",
    "alb.ingress.kubernetes.io/ipam-ipv4-pool-id",
    "alb.ingress.kubernetes.io/minimum-load-balancer-capacity",
    "alb.ingress.kubernetes.io/multi-cluster-target-group",
    "alb.ingress.kubernetes.io/shield-advanced-protection",
    "alb.ingress.kubernetes.io/target-control-port.",
];

pub(super) enum Support {
    Needed,
    Ignored,
    /// Its value asks for what Berth does anyway.
    Moot,
    Unknown,
}

pub(super) fn support(key: &str, value: &str) -> Support {
    let is = |name: &str| key == name || (name.ends_with(['.', '-']) && key.starts_with(name));
    let value = if boolean(value) == Some(false) { "false" } else { value };
    match NEEDED.iter().find(|(name, _)| is(name)) {
        Some((_, moot)) if value.is_empty() || moot.contains(&value) => Support::Moot,
        Some(_) => Support::Needed,
        None if IGNORED.iter().any(|name| is(name)) => Support::Ignored,
        None => Support::Unknown,
    }
}

pub(super) fn needed_keys() -> impl Iterator<Item = &'static str> {
    NEEDED.iter().map(|(key, _)| *key)
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    needed_keys().chain(IGNORED.iter().copied())
}
