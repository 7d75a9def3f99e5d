//! What each annotation and each field of a Service comes to, and what is said of a bad one.

use berth_core::annotations::table;
use berth_core::model::*;
use berth_core::text::list;

use crate::balanced::*;
use crate::manifests::*;
use crate::world::World;

type Stated<'a> = &'a [(&'a str, &'a str)];

const CERT: (&str, &str) = ("ssl-cert", "arn:1");
const OPEN: (&str, &str) = ("scheme", PUBLIC);
const DUAL: (&str, &str) = ("ip-address-type", "dualstack");
const BARE: (&str, &str) = ("disable-nlb-sg", "true");
const PODS: (&str, &str) = ("nlb-target-type", "ip");
const RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ACTION: &str = "service.beta.kubernetes.io/actions.TCP-80";
const ATTRIBUTES: &str = "target-group-attributes";

fn annotated(pairs: Stated) -> Balanced {
    pairs.iter().fold(service(A), |manifest, (key, value)| manifest.with(key, value))
}

/// The configuration and the warnings, or why it is refused.
fn read(manifest: Balanced) -> Result<(Config, String), String> {
    let mut world = World::new().with_subnets();
    world.put(manifest);
    let plan = world.plan();
    let remarks = plan.remarks.get(&id(A)).cloned().unwrap_or_default();
    match &remarks.problem {
        Some(problem) => Err(problem.message.clone()),
        None => {
            Ok((Config::clone(plan.records.placements[&id(A)].spec.current().unwrap()), remarks.warnings.join("; ")))
        }
    }
}

#[track_caller]
fn config(manifest: Balanced) -> Config {
    let (config, warnings) = read(manifest).unwrap();
    assert_eq!(warnings, "");
    config
}

#[test]
fn rows_of_one_name_merge_alike() {
    for row in table::of_services().filter(|row| row.scope == table::Scope::LoadBalancer) {
        let first = table::row(row.name).unwrap();
        assert_eq!((first.scope, first.merge), (row.scope, row.merge), "{}", row.name);
    }
}

#[test]
fn settings_get_their_canonical_spelling_and_the_closer_key_wins() {
    let zones = "load-balancer-attributes:load_balancing.cross_zone.enabled";
    let eips = (EIPS, "eipalloc-00000002, eipalloc-00000001");
    let cases: [(Stated, &str, &str); 10] = [
        (&[("internal", "false")], "scheme", PUBLIC),
        (&[("internal", "0.0.0.0/0")], "scheme", "internal"),
        (&[("internal", "true"), OPEN], "scheme", PUBLIC),
        (
            &[("attributes", "load_balancing.cross_zone.enabled=false"), ("cross-zone-load-balancing-enabled", "T")],
            zones,
            "true",
        ),
        (&[("minimum-load-balancer-capacity", "CapacityUnits=3000")], "minimum-load-balancer-capacity", "3000"),
        (&[("subnets", "c")], "subnets", "c"),
        (&[OPEN, eips], EIPS, "subnet-assumed-public-a=eipalloc-00000002,subnet-assumed-public-b=eipalloc-00000001"),
        (
            &[OPEN, eips, ("subnets", "subnet-assumed-public-a,c")],
            EIPS,
            "c=eipalloc-00000001,subnet-assumed-public-a=eipalloc-00000002",
        ),
        (
            &[("private-ipv4-addresses", "10.0.4.9,10.0.3.9")],
            "private-ipv4-addresses",
            "subnet-assumed-internal-a=10.0.3.9,subnet-assumed-internal-b=10.0.4.9",
        ),
        (&[DUAL, ("subnets", "c"), ("ipv6-addresses", "2001:DB8:0:5:0::9")], "ipv6-addresses", "c=2001:db8:0:5::9"),
    ];
    for (pairs, name, canonical) in cases {
        assert_eq!(config(annotated(pairs)).settings[name], canonical, "{pairs:?}");
    }
    let both = annotated(&[(RANGES, "192.0.2.0/24")]).ranges(" 10.1.2.3/8");
    assert_eq!(config(both).settings["inbound-cidrs"], "10.0.0.0/8");
    let named = annotated(&[("external-dns.alpha.kubernetes.io/hostname", "A.test., *.b.test,a b,a.test")]);
    assert_eq!(config(named).hosts, ["a.test", "*.b.test"]);
}

#[test]
fn each_port_gets_its_protocols_and_its_own_attributes() {
    let told = |pairs: Stated| {
        let config = config(annotated(pairs).tcp(&[53, 80, 443]).udp(&[53, 123]));
        let tell = |(port, relay): (&Port, &Relay)| {
            let proxy = relay.settings.attributes.get("proxy_protocol_v2.enabled").is_some_and(|it| it == "true");
            let (proxy, alpn) = (if proxy { "+" } else { "" }, relay.alpn.as_deref().unwrap_or_default());
            format!("{port}{alpn}>{}{proxy}", relay.settings.protocol)
        };
        config.ports.iter().zip(&config.relays).map(tell).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(told(&[]), "TCP_UDP:53>TCP_UDP TCP:80>TCP UDP:123>UDP TCP:443>TCP");
    assert_eq!(
        told(&[
            CERT,
            ("ssl-ports", "tcp-443"),
            ("alpn-policy", "HTTP2Only"),
            ("proxy-protocol-per-target-group", "80")
        ]),
        "TCP_UDP:53>TCP_UDP TCP:80>TCP+ UDP:123>UDP TLS:443HTTP2Only>TCP"
    );
    let but_one = ("target-group-attributes.123", "proxy_protocol_v2.enabled=false");
    assert_eq!(
        told(&[CERT, ("ssl-ports", "80,443"), ("backend-protocol", "ssl"), ("proxy-protocol", "*"), but_one]),
        "TCP_UDP:53>TCP_UDP+ TLS:80>TLS+ UDP:123>UDP TLS:443>TLS+"
    );
}

#[test]
fn the_target_type_follows_the_annotations_and_then_the_node_ports() {
    let kind = |manifest| config(manifest).relays[0].settings.target_type.unwrap();
    assert_eq!(kind(service(A)), TargetType::Instance);
    assert_eq!(kind(service(A).front(|front| front.without_node_ports = true)), TargetType::Ip);
    assert_eq!([annotated(&[PODS]), annotated(&[("type", "nlb-ip")])].map(kind), [TargetType::Ip; 2]);
}

#[test]
fn weights_put_the_service_beside_others() {
    let action = r#"{"type": "forward", "forwardConfig": {"baseServiceWeight": 9,
        "targetGroups": [{"serviceName": "next", "servicePort": 81, "weight": 1, "decrypt": true}]}}"#;
    let manifest = annotated(&[CERT, (&ACTION.replace("TCP", "TLS"), action)]);
    assert!(read(manifest.clone().with("backend-protocol", "ssl")).unwrap_err().contains("both TCP and TLS"));
    let relay = read(manifest).unwrap().0.relays.remove(0);
    let Destination::Split { split } = &relay.to else { panic!("{relay:?}") };
    let tell = |Share { to, weight }: &Share<ServiceRef>| {
        format!("{}:{} {weight} {}", to.service, to.port, relay.settings_of(&to.service).protocol)
    };
    assert_eq!(list(split.services.iter().map(tell)), "a:80 9 TCP, next:81 1 TCP");
}

#[test]
fn what_aws_would_reject_or_could_not_enforce_is_refused() {
    let one = (EIPS, "eipalloc-00000001");
    let cases: &[(Stated, &str)] = &[
        (&[("scheme", "public")], "`internal` or `internet-facing`"),
        (&[("internal", "yes")], "`true` or `false`"),
        (&[(RANGES, "10.0.0.1")], "not an address range"),
        (&[(RANGES, "::/0")], "source ranges: it has no IPv4 range"),
        (&[(RANGES, "10.0.0.0/8"), ("security-groups", "a")], "cannot be held to source ranges"),
        (&[BARE, PODS, (RANGES, "10.0.0.0/8")], "preserve_client_ip.enabled=true"),
        (&[BARE, DUAL, (RANGES, "10.0.0.0/8")], "ip-address-type ipv4"),
        (&[BARE, ("security-group-prefix-lists", "pl-00000001")], "does not go with disable-nlb-sg"),
        (&[(EIPS, "192.0.2.1")], "not an allocation id"),
        (&[(EIPS, "eipalloc-00000001,eipalloc-00000001")], "stands twice"),
        (&[one, ("subnets", "c")], "needs the scheme internet-facing"),
        (&[one, OPEN], "1 item for 2 subnets"),
        (&[one, OPEN, ("subnets", "d")], "no subnet \"d\""),
        (&[OPEN, ("private-ipv4-addresses", "10.0.1.9,10.0.2.9")], "needs the scheme internal"),
        (&[("private-ipv4-addresses", "10.0.3.9,10.0.3.10")], "none that subnet-assumed-internal-b"),
        (&[("private-ipv4-addresses", "10.0.5.3"), ("subnets", "c")], "none that c"),
        (&[("ipv6-addresses", "2001:db8::9")], "needs ip-address-type dualstack"),
        (&[("enable-prefix-for-ipv6-source-nat", "on")], "needs ip-address-type dualstack"),
        (&[DUAL, ("source-nat-ipv6-prefixes", "2001:db8::/64")], "length 80"),
        (&[("ip-address-type", "dualstack-without-public-ipv4")], "`ipv4` or `dualstack`"),
        (&[("attributes", "idle_timeout.timeout_seconds=9")], "not for Network Load Balancers"),
        (&[("access-log-enabled", "true")], "needs access_logs.s3.bucket"),
        (&[("minimum-load-balancer-capacity", "9")], "key=value"),
        (&[("listener-attributes.HTTP-80", "a=b")], "a listener such as TCP-80"),
        (&[("listener-attributes.TCP-80", "tcp.idle_timeout.seconds=9")], "from 60 to 6000"),
        (&[CERT, ("listener-attributes.TLS-80", "tcp.idle_timeout.seconds=90")], "needs TCP or TCP_UDP"),
        (&[CERT, ("ssl-ports", "https")], "\"https\" is not one of its TCP ports"),
        (&[CERT, ("minimum-load-balancer-capacity", "CapacityUnits=9000")], "does not go with a TLS listener"),
        (&[("alpn-policy", "h2")], "`HTTP2Only`"),
        (&[("proxy-protocol", "true")], "must be *"),
        (&[(ATTRIBUTES, "slow_start.duration_seconds=30")], "a Network Load Balancer have no attribute"),
        (&[CERT, (ATTRIBUTES, "stickiness.enabled=true")], "behind a TLS listener"),
        (&[(ATTRIBUTES, "target_health_state.unhealthy.draining_interval_seconds=9")], "enabled=false"),
        (&[("healthcheck-protocol", "udp")], "tcp, http or https"),
        (&[("healthcheck-timeout", "11")], "must not be above healthcheck-interval (10)"),
        (&[("healthcheck-protocol", "Http"), ("healthcheck-success-codes", "600")], "from 200 to 599"),
        (&[("healthcheck-port", "admin")], "is no TCP port of it"),
        (&[(ACTION, r#"{"type": "forward", "forwardConfig": {"targetGroups": []}}"#)], "baseServiceWeight"),
    ];
    let both = |pairs| annotated(pairs).udp(&[80]);
    let of_specs = [
        (service(A).tcp(&[]), "nothing to serve"),
        (service(A).tcp(&Vec::from_iter(1..=201)), "more than 200 ports"),
        (service(A).tcp(&[80, 80]), "port 80 twice"),
        (service(A).ranges("everyone"), "spec.loadBalancerSourceRanges"),
        (service(A).front(|front| front.has_sctp = true), "SCTP"),
        (service(A).spec(|spec| spec.ip_family = IpFamily::V6), "IPv6 only"),
        (annotated(&[("nlb-target-type", "instance")]).front(|front| front.without_node_ports = true), "no nodePort"),
        (both(&[CERT]), "leave it out of ssl-ports"),
        (both(&[DUAL]), "needs IPv6 targets"),
        (both(&[DUAL]).spec(|spec| spec.ip_family = IpFamily::V6), "enable-prefix-for-ipv6-source-nat"),
        (both(&[("enable-tcp-udp-listener", "false")]), "both TCP and UDP"),
        (both(&[(ATTRIBUTES, "preserve_client_ip.enabled=false")]), "cannot be false with UDP"),
        (both(&[]).spec(|spec| spec.udp_ports[0].node_port = Some(31_000)), "the same nodePort"),
        (both(&[PODS]).spec(|spec| spec.udp_ports[0].target_port = "9".to_owned()), "the same targetPort"),
    ];
    for (manifest, words) in cases.iter().map(|(pairs, words)| (annotated(pairs), *words)).chain(of_specs) {
        let message = read(manifest).expect_err(words);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn what_is_misspelt_misplaced_idle_or_unsupported_gets_a_warning() {
    for (key, value, words) in [
        ("proxy-protcol", "*", "did you mean service.beta.kubernetes.io/aws-load-balancer-proxy-protocol?"),
        ("service.beta.kubernetes.io/load-balancer-source-range", "10.0.0.0/8", "source-ranges?"),
        ("service.beta.kubernetes.io/aws-loadbalancer-scheme", PUBLIC, "aws-load-balancer-scheme?"),
        (SCHEME, PUBLIC, "its key is service.beta.kubernetes.io/aws-load-balancer-scheme"),
        ("quic-enabled-ports", "443", "not supported, and ignored"),
        ("multi-cluster-target-group", "true", "not supported, and ignored"),
        ("connection-idle-timeout", "60", "listener-attributes"),
        ("backend-protocol", "https", "counts as \"tcp\""),
        ("ssl-ports", "80", "no port ends TLS"),
        ("target-group-attributes.81", "stickiness.enabled=true", "does not listen on \"81\""),
        ("listener-attributes.TCP-81", "tcp.idle_timeout.seconds=90", "does not listen on TCP:81"),
    ] {
        let (_, warnings) = read(annotated(&[(key, value)])).unwrap();
        assert!(warnings.contains(words), "{key}: {warnings}");
    }
    let of_others =
        [("service.beta.kubernetes.io/azure-dns-label-name", "a"), ("alb.ingress.kubernetes.io/target-type", "ip")];
    assert_eq!(config(annotated(&of_others)), config(service(A)));
    World::new().serving([ingress("a").with(RANGES, "10.0.0.0/8")]).assert_says(
        "a",
        "Warned",
        "no effect on an Ingress",
    );
}

#[test]
fn the_health_check_that_is_judged_is_the_one_that_would_be_built() {
    let local = |interval| {
        annotated(&[("proxy-protocol", "*"), ("healthcheck-interval", interval)])
            .front(|front| (front.local, front.health_check_node_port) = (true, Some(32000)))
    };
    config(local("8"));
    let message = read(local("5")).unwrap_err();
    assert!(message.contains("healthcheck-timeout (6) must not be above"), "{message}");
}
