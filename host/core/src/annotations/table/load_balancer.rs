//! The annotations about the load balancer itself.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;
use crate::model::setting;

pub(super) const ROWS: &[Annotation] = &[
    Annotation {
        name: setting::SCHEME,
        keys: &[
            ("alb.ingress.kubernetes.io/scheme", Syntax::OneOf(&["internal", "internet-facing"])),
            (
                "zalando.org/aws-load-balancer-scheme",
                Syntax::Exactly { word: "internal", otherwise: "internet-facing" },
            ),
        ],
        default: "see below",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Whether the load balancer has public addresses. A change is a move.",
    },
    Annotation {
        name: setting::INBOUND_CIDRS,
        keys: &[("alb.ingress.kubernetes.io/inbound-cidrs", Syntax::Ranges)],
        default: setting::ANYWHERE,
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Who may connect. A security group that Berth manages then replaces any that was given or discovered.",
    },
];
