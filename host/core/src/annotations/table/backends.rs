//! The annotations about backends and their target groups.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;
use crate::annotations::backends::{attributes, health_check_path, health_check_port, node_labels, success_codes};

pub const TARGET_TYPE: &str = "target-type";
pub const NODE_LABELS: &str = "target-node-labels";
pub const PROTOCOL: &str = "backend-protocol";
pub const PROTOCOL_VERSION: &str = "backend-protocol-version";
pub const CHECK_PROTOCOL: &str = "healthcheck-protocol";
pub const CHECK_PORT: &str = "healthcheck-port";
pub const CHECK_PATH: &str = "healthcheck-path";
pub const CHECK_INTERVAL: &str = "healthcheck-interval-seconds";
pub const CHECK_TIMEOUT: &str = "healthcheck-timeout-seconds";
pub const HEALTHY_THRESHOLD: &str = "healthy-threshold-count";
pub const UNHEALTHY_THRESHOLD: &str = "unhealthy-threshold-count";
pub const SUCCESS_CODES: &str = "success-codes";
pub const ATTRIBUTES: &str = "target-group-attributes";

const PROTOCOLS: Syntax = Syntax::OneOf(&["HTTP", "HTTPS"]);

pub(crate) const ROWS: &[Annotation] = &[
    Annotation {
        name: TARGET_TYPE,
        keys: &[("alb.ingress.kubernetes.io/target-type", Syntax::OneOf(&["instance", "ip"]))],
        default: "from `--target-mode`",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Whether requests go to nodes or straight to pods.",
    },
    Annotation {
        name: NODE_LABELS,
        keys: &[("alb.ingress.kubernetes.io/target-node-labels", Syntax::Other(node_labels, "`label=value,...`"))],
        default: "none",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Only nodes with all these labels are `instance` targets.",
    },
    Annotation {
        name: PROTOCOL,
        keys: &[("alb.ingress.kubernetes.io/backend-protocol", PROTOCOLS)],
        default: "HTTP",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "What the load balancer speaks to targets.",
    },
    Annotation {
        name: PROTOCOL_VERSION,
        keys: &[("alb.ingress.kubernetes.io/backend-protocol-version", Syntax::OneOf(&["HTTP1", "HTTP2", "GRPC"]))],
        default: "HTTP1",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "`HTTP2` and `GRPC` need an HTTPS listener.",
    },
    Annotation {
        name: CHECK_PROTOCOL,
        keys: &[("alb.ingress.kubernetes.io/healthcheck-protocol", PROTOCOLS)],
        default: "the backend protocol",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "What health checks speak.",
    },
    Annotation {
        name: CHECK_PORT,
        keys: &[(
            "alb.ingress.kubernetes.io/healthcheck-port",
            Syntax::Other(health_check_port, "`traffic-port`, a number, or a Service port's name"),
        )],
        default: "traffic-port",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Where health checks go.",
    },
    Annotation {
        name: CHECK_PATH,
        keys: &[("alb.ingress.kubernetes.io/healthcheck-path", Syntax::Other(health_check_path, "a path"))],
        default: "`/`; for gRPC `/AWS.ALB/healthcheck`",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "What health checks ask for.",
    },
    Annotation {
        name: CHECK_INTERVAL,
        keys: &[("alb.ingress.kubernetes.io/healthcheck-interval-seconds", Syntax::Integer(5, 300))],
        default: "15",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "The time between two checks of a target.",
    },
    Annotation {
        name: CHECK_TIMEOUT,
        keys: &[("alb.ingress.kubernetes.io/healthcheck-timeout-seconds", Syntax::Integer(2, 120))],
        default: "5",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "How long a check may take. It must be below the interval.",
    },
    Annotation {
        name: HEALTHY_THRESHOLD,
        keys: &[("alb.ingress.kubernetes.io/healthy-threshold-count", Syntax::Integer(2, 10))],
        default: "2",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "How many checks in a row make a target healthy again.",
    },
    Annotation {
        name: UNHEALTHY_THRESHOLD,
        keys: &[("alb.ingress.kubernetes.io/unhealthy-threshold-count", Syntax::Integer(2, 10))],
        default: "2",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "How many checks in a row make a target unhealthy.",
    },
    Annotation {
        name: SUCCESS_CODES,
        keys: &[(
            "alb.ingress.kubernetes.io/success-codes",
            Syntax::Other(success_codes, "codes such as `200,302` or `200-399`"),
        )],
        default: "200; for gRPC 12",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "The answers that pass a check: 200 to 499, or for gRPC 0 to 99.",
    },
    Annotation {
        name: ATTRIBUTES,
        keys: &[("alb.ingress.kubernetes.io/target-group-attributes", Syntax::Other(attributes, "`key=value,...`"))],
        default: "AWS's",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Stickiness, slow start and the [rest](backends.md#attributes).",
    },
];
