//! Every annotation that Berth acts on, described once. Parsing, fit and the reference page follow from here.

use super::Syntax;
use crate::model::setting;

pub struct Annotation {
    /// What the code, the records and messages call it.
    pub name: &'static str,
    /// Each key that sets it, with the syntax that the key's owner gives it.
    pub keys: &'static [(&'static str, Syntax)],
    /// For the reference page. Where it depends on nothing else it is also the canonical value.
    pub default: &'static str,
    pub scope: Scope,
    pub merge: Merge,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It holds for everything on the load balancer, and a policy may override it.
    LoadBalancer,
    Claim,
    /// It may also stand on a backend's Service, which then wins.
    Backend,
}

/// What happens when several claims share a load balancer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Each claim keeps its own.
    Own,
    /// The load balancer gets those of all its members.
    Union,
    /// Members must not state different values.
    Agree,
    /// As `Agree`, and it bounds access: no newcomer changes it, and it stays when the member that set it leaves.
    Guarded,
}

pub const CERTIFICATES: &str = "certificate-arn";
pub const LISTEN_PORTS: &str = "listen-ports";
pub const GROUP_NAME: &str = "group.name";
pub const GROUP_ORDER: &str = "group.order";
pub const SHARED: &str = "shared";
pub const TARGET_TYPE: &str = "target-type";
pub const SHARE_HOSTS_WITH: &str = "share-hosts-with";
pub const WILDCARD_HOSTS: &str = "wildcard-hosts";
pub const PIN: &str = "pin";
pub const MOVE_DRAIN: &str = "move-drain";

pub const TABLE: &[Annotation] = &[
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
        name: LISTEN_PORTS,
        keys: &[("alb.ingress.kubernetes.io/listen-ports", Syntax::Ports)],
        default: "see below",
        scope: Scope::Claim,
        merge: Merge::Union,
        about: "The listeners that carry its routes.",
    },
    Annotation {
        name: GROUP_NAME,
        keys: &[("alb.ingress.kubernetes.io/group.name", Syntax::GroupName)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The group that it asks the policy for. Members of one named group trust each other with their hosts.",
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
        name: SHARED,
        keys: &[("zalando.org/aws-load-balancer-shared", Syntax::Exactly { word: "false", otherwise: "true" })],
        default: "true",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "`false` asks the policy for a load balancer of its own.",
    },
    Annotation {
        name: TARGET_TYPE,
        keys: &[("alb.ingress.kubernetes.io/target-type", Syntax::OneOf(&["instance", "ip"]))],
        default: "from `--target-mode`",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Whether requests go to nodes or straight to pods.",
    },
    Annotation {
        name: SHARE_HOSTS_WITH,
        keys: &[("berth.dev/share-hosts-with", Syntax::Namespaces)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Other namespaces that may serve its hosts.",
    },
    Annotation {
        name: WILDCARD_HOSTS,
        keys: &[("berth.dev/wildcard-hosts", Syntax::OneOf(&["one-label", "any-depth"]))],
        default: "one-label",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "With `any-depth`, `*.example.com` also matches `a.b.example.com`, as a plain ALB rule does.",
    },
    Annotation {
        name: PIN,
        keys: &[("berth.dev/pin", Syntax::Boolean)],
        default: "false",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "It is never moved or evicted without `berth policy approve`.",
    },
    Annotation {
        name: MOVE_DRAIN,
        keys: &[("berth.dev/move-drain", Syntax::Duration)],
        default: "from `--move-drain`",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "How long both sides serve after a move. `0s` skips the overlap and the DNS check.",
    },
];

/// The annotations whose value holds for a whole load balancer.
pub fn settings() -> impl Iterator<Item = &'static Annotation> {
    TABLE.iter().filter(|annotation| annotation.scope == Scope::LoadBalancer)
}
