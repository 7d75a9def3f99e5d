//! Keys of the other controllers that Berth knows and does not act on.

use super::syntax::boolean;

pub(super) const PREFIXES: [&str; 3] = ["alb.ingress.kubernetes.io/", "zalando.org/aws-", "berth.dev/"];

/// A key, the value that asks for nothing, and the reason. A key that ends in a dot or a dash starts a family.
type Row = (&'static str, &'static str, &'static str);

/// That controller takes a value that it does not know for its default.
const ZALANDO_TYPE: &str = "zalando.org/aws-load-balancer-type";

const CLASSIC: &str = "Berth attaches no WAF Classic web ACL; use wafv2-acl-arn";
const NO_FRONT_END: &str = "Berth puts no Network Load Balancer in front";
const NO_ISSUING: &str = "Berth creates no certificate, and uses those that ACM has";

/// Serving without one of these would drop a protection or send requests the wrong way.
pub(super) const NEEDED: &[Row] = &[
    ("alb.ingress.kubernetes.io/customer-owned-ipv4-pool", "", "Berth builds nothing on Outposts"),
    (
        "alb.ingress.kubernetes.io/shield-advanced-protection",
        "false",
        "Berth does not manage Shield; protect the load balancer by other means, and remove the annotation",
    ),
    ("alb.ingress.kubernetes.io/waf-acl-id", "none", CLASSIC),
    ("alb.ingress.kubernetes.io/web-acl-id", "none", CLASSIC),
    (ZALANDO_TYPE, "alb", "Berth builds only Application Load Balancers"),
];

/// Routes work without these.
pub(super) const IGNORED: &[Row] = &[
    ("alb.ingress.kubernetes.io/acm-pca-arn", "", NO_ISSUING),
    ("alb.ingress.kubernetes.io/create-acm-cert", "false", NO_ISSUING),
    ("alb.ingress.kubernetes.io/dry-run-plan", "", "Berth builds what it claims; `berth plan` looks ahead"),
    ("alb.ingress.kubernetes.io/enable-frontend-nlb", "false", NO_FRONT_END),
    ("alb.ingress.kubernetes.io/frontend-nlb-", "", NO_FRONT_END),
    ("alb.ingress.kubernetes.io/ipam-ipv4-pool-id", "", "the addresses come from AWS's own pool"),
    ("alb.ingress.kubernetes.io/minimum-load-balancer-capacity", "CapacityUnits=0", "Berth reserves no capacity"),
    (
        "alb.ingress.kubernetes.io/multi-cluster-target-group",
        "false",
        "Berth deregisters the targets of others from its groups; forward to a group of your own instead",
    ),
    ("alb.ingress.kubernetes.io/target-control-port.", "", "Berth does not set up target optimizer"),
];

pub(super) enum Support {
    Needed(&'static str),
    Ignored(&'static str),
    /// Its value asks for what Berth does anyway.
    Moot,
    Unknown,
}

pub(super) fn is_ours(key: &str) -> bool {
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

pub(super) fn support(key: &str, value: &str) -> Support {
    let is_it = |(name, ..): &&Row| key == *name || (name.ends_with(['.', '-']) && key.starts_with(name));
    let value = if boolean(value) == Some(false) { "false" } else { value };
    match (NEEDED.iter().find(is_it), IGNORED.iter().find(is_it)) {
        (Some((_, moot, _)), _) | (_, Some((_, moot, _))) if value.is_empty() || value == *moot => Support::Moot,
        (Some(&(ZALANDO_TYPE, _, why)), _) if value != "nlb" => Support::Ignored(why),
        (Some((.., why)), _) => Support::Needed(why),
        (_, Some((.., why))) => Support::Ignored(why),
        (None, None) => Support::Unknown,
    }
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    NEEDED.iter().chain(IGNORED).map(|(key, ..)| *key)
}
