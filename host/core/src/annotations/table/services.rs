//! The annotations of a Service that is a claim. A row that means what one of an Ingress's does has that row's name.

use super::backends::*;
use super::{Annotation, Merge, Scope, listeners, sharing};
use crate::annotations::{Syntax, actions, backends, elb_attributes, network, services, tags};
use crate::model::setting;

macro_rules! key {
    ($end:literal) => {
        concat!("service.beta.kubernetes.io/aws-load-balancer-", $end)
    };
}
pub(crate) use key;

pub const TYPE: &str = "type";
pub const TLS_PORTS: &str = "ssl-ports";
pub const ALPN: &str = "alpn-policy";
pub const JOIN_PORTS: &str = "enable-tcp-udp-listener";
pub const ACTIONS: &str = "weights";
pub const PROXY: &str = "proxy-protocol";
pub const PROXY_PORTS: &str = "proxy-protocol-per-target-group";
pub const PORT_ATTRIBUTES: &str = "port-attributes";

pub const TYPE_KEY: &str = key!("type");
pub const RANGES_KEY: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
pub const GROUP_KEY: &str = "berth.dev/group";

/// Each beats the keys before it in its row.
pub(crate) const PREVAILING: [&str; 5] = [
    key!("scheme"),
    key!("cross-zone-load-balancing-enabled"),
    key!("access-log-enabled"),
    key!("access-log-s3-bucket-name"),
    key!("access-log-s3-bucket-prefix"),
];

const MAP: &str = "`key=value,key=value`";
const NAMES: &str = "a list of ids or `Name` tags";
const SWITCH: Syntax = Syntax::OneOf(&["on", "off"]);

pub(super) const LOAD_BALANCER: &[Annotation] = &[
    Annotation {
        name: TYPE,
        keys: &[(TYPE_KEY, Syntax::Other(services::load_balancer_type, "`external`, `nlb-ip` or `nlb`"))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "With `--claim-annotated-services` the first two claim it. `nlb-ip` asks for `ip` targets, and `nlb` makes `internet-facing` the default.",
    },
    Annotation {
        name: setting::SCHEME,
        keys: &[
            (key!("internal"), Syntax::Other(services::internal, "`true` or `false`")),
            (key!("scheme"), Syntax::OneOf(&["internal", "internet-facing"])),
        ],
        default: "`internal`, but see `type`",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Whether the load balancer has public addresses. `scheme` wins. A change is a move.",
    },
    Annotation {
        name: setting::INBOUND_CIDRS,
        keys: &[(RANGES_KEY, Syntax::Ranges)],
        default: "anywhere",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Who may connect. `spec.loadBalancerSourceRanges` wins.",
    },
    Annotation {
        name: setting::PREFIX_LISTS,
        keys: &[(
            key!("security-group-prefix-lists"),
            Syntax::Other(network::prefix_lists, "a list of ids of prefix lists"),
        )],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Who may connect, beside any source ranges.",
    },
    Annotation {
        name: setting::SECURITY_GROUPS,
        keys: &[(key!("security-groups"), Syntax::Other(network::security_groups, NAMES))],
        default: "as discovered, or managed",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Security groups that decide who may connect. Berth never changes them.",
    },
    Annotation {
        name: setting::NO_SECURITY_GROUPS,
        keys: &[(key!("disable-nlb-sg"), Syntax::Boolean)],
        default: "false",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "The load balancer has no security group. A change is a move.",
    },
    Annotation {
        name: setting::MANAGE_BACKEND_RULES,
        keys: &[(key!("manage-backend-security-group-rules"), Syntax::Boolean)],
        default: "false beside `security-groups`",
        scope: Scope::LoadBalancer,
        merge: Merge::Lasting,
        about: "Beside `security-groups` or `disable-nlb-sg`: whether Berth opens nodes and pods to the load balancer.",
    },
    Annotation {
        name: setting::PRIVATE_LINK_RULES,
        keys: &[(key!("inbound-sg-rules-on-private-link-traffic"), SWITCH)],
        default: "on",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Whether its security groups hold for connections through PrivateLink.",
    },
    Annotation {
        name: setting::PATH_MTU,
        keys: &[(key!("enable-icmp-for-path-mtu-discovery"), SWITCH)],
        default: "off",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "Whether the managed security group admits the ICMP messages of path MTU discovery.",
    },
    Annotation {
        name: setting::SUBNETS,
        keys: &[(key!("subnets"), Syntax::Other(services::subnets, NAMES))],
        default: "as discovered",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "One subnet in each of one or more zones.",
    },
    Annotation {
        name: setting::IP_ADDRESS_TYPE,
        keys: &[(key!("ip-address-type"), Syntax::OneOf(&["ipv4", "dualstack"]))],
        default: "ipv4",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "Whether it has IPv6 addresses too.",
    },
    Annotation {
        name: setting::ELASTIC_IPS,
        keys: &[(key!("eip-allocations"), Syntax::Other(services::elastic_ips, "a list of allocation ids"))],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "An Elastic IP for each subnet, in the order of `subnets`. It must be internet-facing.",
    },
    Annotation {
        name: setting::PRIVATE_ADDRESSES,
        keys: &[(key!("private-ipv4-addresses"), Syntax::Other(services::ipv4_addresses, "a list of IPv4 addresses"))],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "An address in each subnet, in any order. It must be internal.",
    },
    Annotation {
        name: setting::IPV6_ADDRESSES,
        keys: &[(key!("ipv6-addresses"), Syntax::Other(services::ipv6_addresses, "a list of IPv6 addresses"))],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "An address in each subnet, in any order. It must be dual-stack.",
    },
    Annotation {
        name: setting::SOURCE_NAT,
        keys: &[(key!("enable-prefix-for-ipv6-source-nat"), SWITCH)],
        default: "off",
        scope: Scope::LoadBalancer,
        merge: Merge::Lasting,
        about: "Source NAT from an IPv6 prefix, which UDP needs on a dual-stack load balancer.",
    },
    Annotation {
        name: setting::SOURCE_NAT_PREFIXES,
        keys: &[(
            key!("source-nat-ipv6-prefixes"),
            Syntax::Other(services::prefixes, "a list of `/80` prefixes or `auto_assigned`"),
        )],
        default: "AWS's choice",
        scope: Scope::LoadBalancer,
        merge: Merge::Guarded,
        about: "That prefix for each subnet, in the order of `subnets`.",
    },
    Annotation {
        name: setting::ATTRIBUTES,
        keys: &[
            (key!("attributes"), Syntax::Other(elb_attributes::of_network_load_balancer, MAP)),
            (key!("cross-zone-load-balancing-enabled"), Syntax::Other(services::cross_zone, "`true` or `false`")),
            (key!("access-log-enabled"), Syntax::Other(services::logs, "`true` or `false`")),
            (key!("access-log-s3-bucket-name"), Syntax::Other(services::log_bucket, "a bucket")),
            (key!("access-log-s3-bucket-prefix"), Syntax::Other(services::log_prefix, "a prefix")),
        ],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The load balancer's attributes. The other four keys beat the first. Each attribute merges on its own.",
    },
    Annotation {
        name: setting::MINIMUM_CAPACITY,
        keys: &[(key!("minimum-load-balancer-capacity"), Syntax::Other(services::capacity, "`CapacityUnits=N`"))],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The capacity that AWS reserves for it. Not beside a TLS listener.",
    },
    Annotation {
        name: setting::TAGS,
        keys: &[(key!("additional-resource-tags"), Syntax::Other(tags::read, MAP))],
        default: "none",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "Tags for what is made for it. Each key merges on its own.",
    },
    Annotation {
        name: setting::NAME,
        keys: &[(key!("name"), Syntax::Other(network::name, "up to 32 of `A-Za-z0-9-`"))],
        default: "from the policy",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The name that it asks the policy for. It counts only when the load balancer is created.",
    },
    Annotation {
        name: sharing::GROUP_NAME,
        keys: &[(GROUP_KEY, Syntax::GroupName)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The group that it asks the policy for.",
    },
];

pub(super) const LISTENERS: &[Annotation] = &[
    Annotation {
        name: listeners::CERTIFICATES,
        keys: &[(key!("ssl-cert"), Syntax::Certificates)],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Union,
        about: "The certificates of its TLS listeners. The first is the default.",
    },
    Annotation {
        name: TLS_PORTS,
        keys: &[(
            key!("ssl-ports"),
            Syntax::Other(services::ports_or_names, "a list of ports' numbers or names, or `*`"),
        )],
        default: "all TCP ports",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The ports on which the load balancer ends TLS.",
    },
    Annotation {
        name: setting::SSL_POLICY,
        keys: &[(key!("ssl-negotiation-policy"), Syntax::TlsPolicy { lenient: false })],
        default: setting::DEFAULT_SSL_POLICY,
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The TLS policy of the TLS listeners.",
    },
    Annotation {
        name: ALPN,
        keys: &[(
            key!("alpn-policy"),
            Syntax::OneOf(&["None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"]),
        )],
        default: "None",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "What its TLS listeners negotiate.",
    },
    Annotation {
        name: JOIN_PORTS,
        keys: &[(key!("enable-tcp-udp-listener"), Syntax::Boolean)],
        default: "true",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Whether a TCP and a UDP port of one number become one TCP_UDP listener. If not, it is refused.",
    },
    Annotation {
        name: setting::LISTENER_ATTRIBUTES,
        keys: &[(key!("listener-attributes."), Syntax::Other(elb_attributes::of_network_listener, MAP))],
        default: "left alone",
        scope: Scope::LoadBalancer,
        merge: Merge::Agree,
        about: "The attributes of the listener that ends the key, such as `TCP-80`.",
    },
    Annotation {
        name: ACTIONS,
        keys: &[("service.beta.kubernetes.io/actions.", Syntax::Other(actions::read_weights, "JSON"))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "[Weighs](network-load-balancers.md#weights) it against other backends, on the listener that ends the key.",
    },
];

pub(super) const BACKENDS: &[Annotation] = &[
    Annotation {
        name: TARGET_TYPE,
        keys: &[(key!("nlb-target-type"), Syntax::OneOf(&["instance", "ip"]))],
        default: "from `--target-mode`",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Whether connections go to nodes or straight to pods.",
    },
    Annotation {
        name: NODE_LABELS,
        keys: &[(key!("target-node-labels"), Syntax::Other(backends::node_labels, "`label=value,...`"))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Only nodes with all these labels are `instance` targets.",
    },
    Annotation {
        name: PROTOCOL,
        keys: &[(key!("backend-protocol"), Syntax::Other(services::backend_protocol, "`ssl`; anything else is `tcp`"))],
        default: "tcp",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "What a TLS listener speaks to targets.",
    },
    Annotation {
        name: PROXY,
        keys: &[(key!("proxy-protocol"), Syntax::Other(services::proxy_protocol, "`*`"))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Sends the PROXY protocol v2 header on every port.",
    },
    Annotation {
        name: PROXY_PORTS,
        keys: &[(key!("proxy-protocol-per-target-group"), Syntax::Other(services::ports, "a list of ports' numbers"))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Sends it on these ports, and on no other.",
    },
    Annotation {
        name: ATTRIBUTES,
        keys: &[(key!("target-group-attributes"), Syntax::Other(backends::network_attributes, MAP))],
        default: "AWS's",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Client address preservation, stickiness, draining and the rest.",
    },
    Annotation {
        name: PORT_ATTRIBUTES,
        keys: &[(key!("target-group-attributes."), Syntax::Other(backends::network_attributes, MAP))],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The same for the port whose number ends the key. They win.",
    },
    Annotation {
        name: CHECK_PROTOCOL,
        keys: &[(
            key!("healthcheck-protocol"),
            Syntax::Other(services::check_protocol, "`tcp`, `http` or `https`, in any case"),
        )],
        default: "TCP; Local: HTTP",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "What health checks speak.",
    },
    Annotation {
        name: CHECK_PORT,
        keys: &[(
            key!("healthcheck-port"),
            Syntax::Other(backends::health_check_port, "`traffic-port`, a number, or a port's name"),
        )],
        default: "traffic-port; Local: `healthCheckNodePort`",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Where health checks go.",
    },
    Annotation {
        name: CHECK_PATH,
        keys: &[(key!("healthcheck-path"), Syntax::Other(backends::health_check_path, "a path"))],
        default: "`/`; Local: `/healthz`",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "What HTTP and HTTPS checks ask for.",
    },
    Annotation {
        name: CHECK_INTERVAL,
        keys: &[(key!("healthcheck-interval"), Syntax::Integer(5, 300))],
        default: "10",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The seconds between two checks of a target.",
    },
    Annotation {
        name: CHECK_TIMEOUT,
        keys: &[(key!("healthcheck-timeout"), Syntax::Integer(2, 120))],
        default: "10; Local: 6",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "How many seconds a check may take. It must not be above the interval.",
    },
    Annotation {
        name: HEALTHY_THRESHOLD,
        keys: &[(key!("healthcheck-healthy-threshold"), Syntax::Integer(2, 10))],
        default: "3; Local: 2",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "How many checks in a row make a target healthy again.",
    },
    Annotation {
        name: UNHEALTHY_THRESHOLD,
        keys: &[(key!("healthcheck-unhealthy-threshold"), Syntax::Integer(2, 10))],
        default: "3; Local: 2",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "How many checks in a row make a target unhealthy.",
    },
    Annotation {
        name: SUCCESS_CODES,
        keys: &[(
            key!("healthcheck-success-codes"),
            Syntax::Other(backends::success_codes, "codes such as `200,302` or `200-399`"),
        )],
        default: "200-399",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "The answers that pass an HTTP or HTTPS check: 200 to 599.",
    },
];
