//! The annotations about rules.

use super::{Annotation, Merge, Scope};
use crate::annotations::Syntax;

pub const GROUP_ORDER: &str = "group.order";
pub const WILDCARD_HOSTS: &str = "wildcard-hosts";

pub(super) const ROWS: &[Annotation] = &[
    Annotation {
        name: GROUP_ORDER,
        keys: &[("alb.ingress.kubernetes.io/group.order", Syntax::Integer(-1000, 1000))],
        default: "0",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Rules with a lower order are matched first, however specific the others are.",
    },
    Annotation {
        name: WILDCARD_HOSTS,
        keys: &[("berth.dev/wildcard-hosts", Syntax::OneOf(&["one-label", "any-depth"]))],
        default: "one-label",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "With `any-depth`, `*.example.com` also matches `a.b.example.com`, as a plain ALB rule does.",
    },
];
