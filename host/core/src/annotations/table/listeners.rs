//! The annotations about listeners.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;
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
];
