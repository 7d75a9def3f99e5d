//! The annotations about the load balancer itself.

use super::{Annotation, Merge, Scope};
use crate::annotations::{Syntax, elb_attributes, network, protection, tags};
use crate::model::setting;

pub const TYPE: &str = "load-balancer-type";

const MAP: &str = "`key=value,key=value`";
const NAMES: &str = "a list of ids or `Name` tags";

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
        name: TYPE,
        keys: &[("zalando.org/aws-load-balancer-type", Syntax::Exactly { word: "nlb", otherwise: "alb" })],
        default: "alb",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "In `nodes` mode, `nlb` asks for a [Network Load Balancer](network-load-balancers.md#for-ingresses). \
            A change is a move.",
    },
    Annotation {
        name: setting::INBOUND_CIDRS,
        keys: &[("alb.ingress.kubernetes.io/inbound-cidrs", Syntax::Ranges)],
        default: "anywhere",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Who may connect. A security group that Berth manages then replaces any that was given or discovered.",
    },
    Annotation {
        name: setting::PREFIX_LISTS,
        keys: &[(
            "alb.ingress.kubernetes.io/security-group-prefix-lists",
            Syntax::Other(network::prefix_lists, "a list of ids of prefix lists"),
        )],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Who may connect, beside any `inbound-cidrs`.",
    },
    Annotation {
        name: setting::SECURITY_GROUPS,
        keys: &[
            ("alb.ingress.kubernetes.io/security-groups", Syntax::Other(network::security_groups, NAMES)),
            ("zalando.org/aws-load-balancer-security-group", Syntax::Other(network::security_groups, NAMES)),
        ],
        default: "as discovered, or managed",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Security groups that decide who may connect. Berth never changes them.",
    },
    Annotation {
        name: setting::MANAGE_BACKEND_RULES,
        keys: &[("alb.ingress.kubernetes.io/manage-backend-security-group-rules", Syntax::Boolean)],
        default: "false",
        scope: Scope::LoadBalancer,
        merge: Merge::Lasting,
        about: "Beside `security-groups`: whether Berth still opens nodes and pods to the load balancer.",
    },
    Annotation {
        name: setting::SUBNETS,
        keys: &[("alb.ingress.kubernetes.io/subnets", Syntax::Other(network::subnets, NAMES))],
        default: "as discovered",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "One subnet in each of two or more zones. They change in place.",
    },
    Annotation {
        name: setting::IP_ADDRESS_TYPE,
        keys: &[(
            "alb.ingress.kubernetes.io/ip-address-type",
            Syntax::OneOf(&["ipv4", "dualstack", "dualstack-without-public-ipv4"]),
        )],
        default: "ipv4",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Whether it has IPv6 addresses too. It changes in place.",
    },
    Annotation {
        name: setting::WEB_ACL,
        keys: &[
            (protection::WEB_ACL_ARN, Syntax::Other(protection::web_acl_arn, "an ARN or `none`")),
            (protection::WEB_ACL_NAME, Syntax::Other(protection::web_acl_name, "a name or `none`")),
            ("zalando.org/aws-waf-web-acl-id", Syntax::Other(protection::zalando_web_acl, "an ARN")),
        ],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "The WAFv2 web ACL that inspects every request. The name beats the ARN.",
    },
    Annotation {
        name: setting::ATTRIBUTES,
        keys: &[
            (
                "alb.ingress.kubernetes.io/load-balancer-attributes",
                Syntax::Other(elb_attributes::of_load_balancer, MAP),
            ),
            (
                "zalando.org/aws-load-balancer-http2",
                Syntax::Other(elb_attributes::zalando_http2, "`false` switches HTTP/2 off"),
            ),
        ],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "Idle timeout, access logs, deletion protection and the rest. Each key merges on its own.",
    },
    Annotation {
        name: setting::TAGS,
        keys: &[(tags::KEY, Syntax::Other(tags::read, MAP))],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "Tags for what is made for it. Each key merges on its own. On a Service they go to its target groups.",
    },
    Annotation {
        name: setting::NAME,
        keys: &[(
            "alb.ingress.kubernetes.io/load-balancer-name",
            Syntax::Other(network::name, "up to 32 of `A-Za-z0-9-`"),
        )],
        default: "from the policy",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The name that it asks the policy for. It counts only when the load balancer is created.",
    },
];
