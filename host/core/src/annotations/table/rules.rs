//! The annotations about rules.

use super::{Annotation, Merge, Scope};
use crate::annotations::{Syntax, actions, conditions};

pub const ACTIONS: &str = "actions";
pub const CONDITIONS: &str = "conditions";
pub const TRANSFORMS: &str = "transforms";
pub const REGEX_PATHS: &str = "use-regex-path-match";
pub const SSL_REDIRECT: &str = "ssl-redirect";
pub const GROUP_ORDER: &str = "group.order";
pub const WILDCARD_HOSTS: &str = "wildcard-hosts";

pub(super) const ROWS: &[Annotation] = &[
    Annotation {
        name: ACTIONS,
        keys: &[(
            "alb.ingress.kubernetes.io/actions.",
            Syntax::Other(actions::read, "JSON: a `fixed-response`, `redirect` or `forward` action"),
        )],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "What answers for the backend of that name whose port is `use-annotation`. See [rules](rules.md).",
    },
    Annotation {
        name: CONDITIONS,
        keys: &[(
            "alb.ingress.kubernetes.io/conditions.",
            Syntax::Other(conditions::read, "JSON: a list of conditions"),
        )],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "More conditions for the paths whose backend has that name.",
    },
    Annotation {
        name: TRANSFORMS,
        keys: &[(
            "alb.ingress.kubernetes.io/transforms.",
            Syntax::Other(conditions::read_transforms, "JSON: a `url-rewrite`, a `host-header-rewrite` or both"),
        )],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Rewrites the requests of the paths whose backend has that name.",
    },
    Annotation {
        name: REGEX_PATHS,
        keys: &[("alb.ingress.kubernetes.io/use-regex-path-match", Syntax::Boolean)],
        default: "false",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "An `ImplementationSpecific` path is a regular expression, after its first slash.",
    },
    Annotation {
        name: SSL_REDIRECT,
        keys: &[("alb.ingress.kubernetes.io/ssl-redirect", Syntax::Integer(1, 65535))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The HTTPS port that its plain HTTP requests are redirected to, and those of its named group.",
    },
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
