//! A Service's annotations are set, changed and removed, and the pass after each writes nothing.

use berth_simulator::{Flow, LoadBalancer, TargetGroup};
use berth_testbed::eventually_is;
use berth_testbed::scene::Scene;
use serde_json::json;

use crate::services::{DB, Service, answer};

/// A key, and its first and second value. An empty one leaves it out.
type Row<'a> = (&'a str, &'a str, &'a str);

/// Applies the first values, the second, and none, and each time waits for what `read` is to find.
async fn cycle(
    scene: &Scene,
    base: &Service,
    rows: &[Row<'_>],
    read: impl Fn(&LoadBalancer, &[TargetGroup]) -> Option<String>,
    wanted: [&str; 3],
) {
    for (turn, wanted) in wanted.into_iter().enumerate() {
        let stated = rows.iter().map(|(key, first, second)| (key, [*first, *second, ""][turn]));
        let stated = stated.filter(|(_, value)| !value.is_empty());
        stated.fold(base.clone(), |service, (key, value)| service.with(key, value)).apply(scene).await;
        let found = async || {
            let ([only], groups) = (&scene.aws.load_balancers()[..], scene.aws.target_groups()) else {
                return String::new();
            };
            let is_published = scene.published(DB).await.is_some_and(|address| address == only.dns_name);
            read(only, &groups).filter(|_| is_published).unwrap_or_default()
        };
        eventually_is(&found, wanted).await;
        scene.assert_converged().await;
        assert_eq!(found().await, wanted);
    }
}

#[tokio::test]
async fn those_of_the_load_balancer_and_its_listeners() {
    let scene = Scene::start(&[]).await;
    scene.aws.add_bucket("logs");
    let [one, two] = ["one.example.com", "two.example.com"].map(|host| scene.certificate(&[host]));
    let ports =
        json!([{"name": "main", "port": 80, "targetPort": 8080}, {"name": "tls", "port": 443, "targetPort": 8443}]);
    let (affinity, both) = ("dns_record.client_routing_policy", format!("{two},{one}"));
    let rows = [
        ("name", "db", "db"),
        ("cross-zone-load-balancing-enabled", "true", "false"),
        ("attributes", &*format!("{affinity}=availability_zone_affinity"), "deletion_protection.enabled=true"),
        ("access-log-enabled", "true", "false"),
        ("access-log-s3-bucket-name", "logs", "logs"),
        ("access-log-s3-bucket-prefix", "a", "b"),
        ("additional-resource-tags", "team=red", "team=blue"),
        ("listener-attributes.TCP-80", "tcp.idle_timeout.seconds=100", "tcp.idle_timeout.seconds=200"),
        ("ssl-cert", &one, &both),
        ("ssl-ports", "tls", "443"),
        ("ssl-negotiation-policy", "ELBSecurityPolicy-2016-08", "ELBSecurityPolicy-TLS13-1-3-2021-06"),
        ("alpn-policy", "HTTP2Only", "None"),
        ("backend-protocol", "tcp", "ssl"),
    ];
    let read = |it: &LoadBalancer, groups: &[TargetGroup]| {
        let keys =
            ["load_balancing.cross_zone.enabled", affinity, "deletion_protection.enabled", "access_logs.s3.enabled"];
        let (attributes, secure) =
            (keys.map(|key| &it.attributes[key][..5.min(it.attributes[key].len())]), it.listener(443)?);
        let behind =
            groups.iter().find(|group| group.tags["berth.dev/backend"].ends_with(":443") && groups.len() == 2)?;
        Some(format!(
            "{} {} {:?} {} {}; {:?} {} {} {} {:?}",
            it.name,
            attributes.join(" "),
            it.attributes["access_logs.s3.prefix"],
            it.tags.get("team").map_or("-", String::as_str),
            it.listener(80)?.attributes["tcp.idle_timeout.seconds"],
            secure.protocol,
            secure
                .default_certificate
                .iter()
                .chain(&secure.certificates)
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
            secure.ssl_policy.as_deref().unwrap_or("-").trim_start_matches("ELBSecurityPolicy-"),
            secure.alpn_policy.as_deref().filter(|policy| *policy != "None").unwrap_or("-"),
            behind.protocol,
        ))
    };
    let wanted = [
        r#"db true avail false true "a" red 100; Tls 1 2016-08 HTTP2Only Tcp"#,
        r#"db false any_a true false "b" blue 200; Tls 2 TLS13-1-3-2021-06 - Tls"#,
        r#"db false any_a false false "" - 350; Tcp 0 - - Tcp"#,
    ];
    cycle(&scene, &Service::new(DB, 80).spec("ports", ports), &rows, read, wanted).await;
    scene.delete(DB).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn those_of_the_targets() {
    let scene = Scene::start(&[]).await;
    let node = scene.nodes()[0].name.clone();
    scene.api.patch("Node", &node, json!({"metadata": {"labels": {"pool": "edge"}}})).await;
    let (delay, preserve) = ("deregistration_delay.timeout_seconds", "preserve_client_ip.enabled");
    let rows = [
        ("nlb-target-type", "ip", "instance"),
        ("target-node-labels", "", "pool=edge"),
        ("proxy-protocol", "*", ""),
        ("proxy-protocol-per-target-group", "", "80"),
        ("target-group-attributes", &*format!("{preserve}=true,{delay}=1"), &*format!("{preserve}=false")),
        ("target-group-attributes.80", &*format!("{delay}=2"), &*format!("{delay}=3")),
        ("healthcheck-protocol", "http", "HTTP"),
        ("healthcheck-port", "main", "traffic-port"),
        ("healthcheck-path", "/a", "/b"),
        ("healthcheck-interval", "20", "6"),
        ("healthcheck-timeout", "15", "6"),
        ("healthcheck-healthy-threshold", "2", "4"),
        ("healthcheck-unhealthy-threshold", "5", "6"),
        ("healthcheck-success-codes", "200", "200-599"),
        ("minimum-load-balancer-capacity", "CapacityUnits=9000", "CapacityUnits=12000"),
    ];
    let read = |it: &LoadBalancer, groups: &[TargetGroup]| {
        let [group] = groups else { return None };
        let (check, attributes) = (&group.health_check, ["proxy_protocol_v2.enabled", preserve, delay]);
        let numbers =
            [check.interval_seconds, check.timeout_seconds, check.healthy_threshold, check.unhealthy_threshold];
        Some(format!(
            "{} by {} {:?}; {}; {:?} {:?} {:?} {numbers:?} {:?}",
            answer(&scene, &Flow::tcp(&it.dns_name, 80)),
            scene.aws.targets(&group.arn).len(),
            group.target_type,
            attributes.map(|key| group.attributes[key].as_str()).join(" "),
            check.protocol,
            check.port,
            check.path,
            check.success_codes,
        ))
    };
    let wanted = [
        r#"shop/db by 1 Ip; true true 2; Http Some(8080) "/a" [20, 15, 2, 5] "200""#,
        r#"shop/db by 1 Instance; true false 3; Http None "/b" [6, 6, 4, 6] "200-599""#,
        r#"shop/db by 3 Instance; false true 300; Tcp None "" [10, 10, 3, 3] """#,
    ];
    cycle(&scene, &Service::new(DB, 80), &rows, read, wanted).await;
    let reserved = scene.aws.writes().into_iter().filter(|call| call.action == "ModifyCapacityReservation");
    assert_eq!(reserved.count(), 3);
}

#[tokio::test]
async fn those_that_say_who_may_connect() {
    let scene = Scene::start(&["--default-scheme", "internet-facing", "--move-drain", "1s"]).await;
    let office = scene.aws.add_prefix_list("office", 2, &["192.0.2.0/24"]);
    let partner = scene.aws.add_security_group(&scene.network.vpc, "partner", &[("Name", "partner")]);
    scene.aws.allow(&partner, 80..=80, "203.0.113.0/24");
    let read = |it: &LoadBalancer, _: &[TargetGroup]| {
        let is_served = |client: &&str| {
            let flow = Flow::tcp(&it.dns_name, 80).client(client.parse::<std::net::IpAddr>().unwrap());
            answer(&scene, &flow) == "shop/db"
        };
        let served: Vec<_> =
            ["192.0.2.1", "198.51.100.1", "203.0.113.1", "2001:db8::1"].into_iter().filter(is_served).collect();
        let rules =
            it.security_groups.iter().filter_map(|id| scene.aws.security_group(id)).flat_map(|group| group.rules);
        let icmp = rules.into_iter().any(|rule| rule.protocol == "icmp");
        let exempt = it.private_link_enforced == Some(false);
        Some(format!("{}; {} {icmp} {exempt} {}", served.join(" "), it.security_groups.len(), it.subnets.len()))
    };
    let ranges = "service.beta.kubernetes.io/load-balancer-source-ranges";
    let (all, two) = (scene.network.public_subnets.len(), scene.network.public_subnets[..2].join(","));
    let rows = [
        (ranges, "198.51.100.0/24,2001:db8::/32", ""),
        ("security-group-prefix-lists", &*office, ""),
        ("ip-address-type", "dualstack", "ipv4"),
        ("enable-icmp-for-path-mtu-discovery", "on", ""),
        ("inbound-sg-rules-on-private-link-traffic", "on", "off"),
        ("security-groups", "", "partner"),
        ("manage-backend-security-group-rules", "", "true"),
        ("subnets", &*scene.network.public_subnets[0], &*two),
    ];
    let open = format!("192.0.2.1 198.51.100.1 203.0.113.1; 2 false false {all}");
    let base = Service::new(DB, 80).with("cross-zone-load-balancing-enabled", "true");
    let wanted = ["192.0.2.1 198.51.100.1 2001:db8::1; 2 true false 1", "203.0.113.1; 2 false true 2", &open];
    cycle(&scene, &base, &rows, read, wanted).await;

    let rows = [("disable-nlb-sg", "true", "true"), (ranges, "192.0.2.0/24", "203.0.113.0/24")];
    let [first, second] = ["192.0.2.1", "203.0.113.1"].map(|client| format!("{client}; 0 false false {all}"));
    cycle(&scene, &base, &rows, read, [&first, &second, &open]).await;
}

#[tokio::test]
async fn those_of_fixed_addresses_and_weights() {
    let scene = Scene::start(&["--move-drain", "1s"]).await;
    // One pod is then in the zone of the load balancer.
    scene.service("shop", "next", 80, 3).await;
    let subnet = scene.aws.subnets().into_iter().find(|it| it.id == scene.network.private_subnets[0]).unwrap();
    let v4 = [200, 201].map(|n| subnet.cidr.hosts().nth(n).unwrap().to_string());
    let v6 = [200, 201].map(|n| subnet.ipv6_cidr.unwrap().hosts().nth(n).unwrap().to_string());
    let prefix = subnet.ipv6_cidr.unwrap().subnets(80).unwrap().nth(9).unwrap().to_string();
    let weighed = |own: u8, other: u8| {
        let others = [json!({"serviceName": "next", "servicePort": 80, "weight": other})];
        json!({"type": "forward", "forwardConfig": {"baseServiceWeight": own, "targetGroups": others}}).to_string()
    };
    let rows = [
        ("private-ipv4-addresses", &*v4[0], &*v4[1]),
        ("ipv6-addresses", &*v6[0], &*v6[1]),
        ("ip-address-type", "dualstack", "dualstack"),
        ("enable-prefix-for-ipv6-source-nat", "on", "off"),
        ("source-nat-ipv6-prefixes", &*prefix, ""),
        ("service.beta.kubernetes.io/actions.TCP-80", &*weighed(0, 1), &*weighed(1, 0)),
    ];
    let read = |it: &LoadBalancer, groups: &[TargetGroup]| {
        let mapping = it.mappings.get(&subnet.id).map(|it| format!("{it:?}")).unwrap_or_default();
        let held = [&v4[0], &v4[1], &v6[0], &v6[1], &prefix].map(|value| u8::from(mapping.contains(value.as_str())));
        Some(format!("{held:?} {} {} of {}", it.source_nat, answer(&scene, &Flow::tcp(&it.dns_name, 80)), groups.len()))
    };
    let wanted = [
        "[1, 0, 1, 0, 1] true shop/next of 2",
        "[0, 1, 0, 1, 0] false shop/db of 2",
        "[0, 0, 0, 0, 0] false shop/db of 1",
    ];
    let base = Service::new(DB, 80).with("subnets", &subnet.id).with("cross-zone-load-balancing-enabled", "true");
    cycle(&scene, &base, &rows, read, wanted).await;
}
