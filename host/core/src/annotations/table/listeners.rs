//! The annotations about listeners.

use super::{Annotation, Merge, Scope};
use crate::annotations::{Syntax, elb_attributes, protection};
use crate::model::setting;

pub const LISTEN_PORTS: &str = "listen-ports";
pub const CERTIFICATES: &str = "certificate-arn";

pub(super) const ROWS: &[Annotation] = &[
    Annotation {
        name: LISTEN_PORTS,
        keys: &[("alb.ingress.kubernetes.io/listen-ports", Syntax::Ports)],
        default: "see below",
        scope: Scope::Claim,
        merge: Merge::Union,
        about: "The listeners that carry its routes.",
    },
    Annotation {
        name: CERTIFICATES,
        keys: &[
            ("zalando.org/aws-load-balancer-ssl-cert", Syntax::Certificates),
            ("alb.ingress.kubernetes.io/certificate-arn", Syntax::Certificates),
        ],
        default: "found in ACM by host",
        scope: Scope::Claim,
        merge: Merge::Union,
        about: "The certificates of its HTTPS listeners.",
    },
    Annotation {
        name: setting::SSL_POLICY,
        keys: &[
            ("alb.ingress.kubernetes.io/ssl-policy", Syntax::TlsPolicy { lenient: false }),
            ("zalando.org/aws-load-balancer-ssl-policy", Syntax::TlsPolicy { lenient: true }),
        ],
        default: setting::DEFAULT_SSL_POLICY,
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The TLS policy of the HTTPS listeners.",
    },
    Annotation {
        name: setting::LISTENER_ATTRIBUTES,
        keys: &[(
            "alb.ingress.kubernetes.io/listener-attributes.",
            Syntax::Other(elb_attributes::of_listener, "`key=value,key=value`"),
        )],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The attributes of the listener that ends the key, such as `HTTPS-443`. Each merges on its own.",
    },
    Annotation {
        name: setting::MUTUAL_TLS,
        keys: &[(
            "alb.ingress.kubernetes.io/mutual-authentication",
            Syntax::Other(protection::mutual_tls, r#"JSON such as `[{"port": 443, "mode": "passthrough"}]`"#),
        )],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "What each HTTPS listener does with clients' certificates. Each port merges on its own.",
    },
];
