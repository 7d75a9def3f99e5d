//! Network Load Balancers.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::build::usage;
use berth_core::model::Protocol::{Tcp, TcpUdp, Tls, Udp};
use berth_core::model::target_attribute::{PRESERVE_CLIENT, PROXY_PROTOCOL};
use berth_core::model::*;

use crate::world::*;

/// Each listener's port, its protocol, and that of its targets. All lead to port 80 of `web`.
fn relayed(listeners: &[(u16, Protocol, Protocol)]) -> Config {
    let relay = |&(port, _, protocol): &(u16, _, _)| {
        Relay::new(port, backend("web"), BackendSettings { protocol, ..BackendSettings::default() })
    };
    let is_secure = listeners.iter().any(|(_, protocol, _)| *protocol == Tls);
    Config {
        load_balancer_type: LoadBalancerType::Network,
        ports: listeners.iter().map(|&(port, protocol, _)| Port { port, protocol }).collect(),
        relays: listeners.iter().map(relay).collect(),
        named_certificates: ["x", "y"].into_iter().filter(|_| is_secure).map(Arn::from).collect(),
        ..Config::default()
    }
}

fn tcp() -> Config {
    relayed(&[(80, Tcp, Tcp)])
}

/// Nothing is built yet. The Service has port 80 by both transports.
fn network(config: Config, settings: &[(&str, &str)]) -> World {
    let mut world = World::new();
    world.record().load_balancer_type = LoadBalancerType::Network;
    world.put("a", config);
    let service = world.service("a", "web");
    service.udp_ports =
        vec![ServicePort { name: "dns".into(), target_port: "5353".into(), ..service.ports[0].clone() }];
    state(&mut world, settings);
    world
}

fn serving(config: Config, settings: &[(&str, &str)]) -> World {
    let mut world = network(config, settings);
    world.converge();
    assert!(world.standing("a").built, "{:?}", world.layout());
    world
}

fn state(world: &mut World, settings: &[(&str, &str)]) {
    let record = world.record();
    record.settings = settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    record.resets.extend(settings.iter().map(|(name, _)| (name.to_string(), String::new())));
}

fn admitted(world: &World) -> Vec<String> {
    let groups = world.snapshot.inventory.security_groups.get().unwrap().values();
    let all: BTreeSet<_> = groups.flat_map(|group| &group.rules).map(|rule| rule.permission.to_string()).collect();
    all.into_iter().collect()
}

fn group(world: &World, port: u16) -> &TargetGroup {
    &world.snapshot.inventory.holdings[LB].target_groups[world.action(port, "", "").unwrap().serving().unwrap()]
}

/// Converges, and checks that port 80 never leads to a group that AWS has not found healthy.
fn converge_warm(world: &mut World) -> Vec<String> {
    let mut serving = world.action(80, "", "").unwrap().serving().unwrap().clone();
    calls(&world.converge_checking(|world, change| {
        let now = world.action(80, "", "").unwrap().serving().unwrap();
        let is_healthy = world.snapshot.live.targets.health.get(now).is_some_and(|it| it.healthy > 0);
        assert!(*now == serving || is_healthy, "{change} comes too early");
        assert!(admitted(world).iter().all(|rule| rule.ends_with("port 80")), "after {change}");
        serving = now.clone();
    }))
}

#[test]
fn each_protocol_gets_its_listener_its_targets_and_its_rules_and_all_is_undone() {
    let mut config = relayed(&[(53, Udp, Udp), (80, Tcp, Tcp), (443, Tls, Tls), (5000, TcpUdp, TcpUdp)]);
    config.relays[2].alpn = Some("HTTP2Preferred".into());
    let settings = [(setting::INBOUND_CIDRS, "10.0.0.0/8"), (setting::PATH_MTU, "on")];
    let mut world = serving(config.clone(), &settings);

    assert_eq!(world.load_balancer().load_balancer_type, LoadBalancerType::Network);
    let targets = [53, 80, 443, 5000].map(|port| (group(&world, port).spec.protocol, group(&world, port).spec.port));
    assert_eq!(targets, [(Udp, 5353), (Tcp, 8080), (Tls, 8080), (TcpUdp, 8080)]);
    let check = group(&world, 53).spec.health_check.clone();
    assert_eq!((check.protocol, &*check.port, &*check.path, check.interval_seconds), (Tcp, "traffic-port", "", 10));
    let secure = world.listener(443).clone();
    assert_eq!((secure.spec.tls.unwrap().alpn.as_deref(), secure.certificates.len()), (Some("HTTP2Preferred"), 1));
    let rules =
        ["UDP port 5000", "UDP port 53", "port 443", "port 5000", "port 80"].map(|to| format!("10.0.0.0/8 to {to}"));
    assert_eq!(admitted(&world), [&rules[..], &["10.0.0.0/8 with icmp type 3 code 4".into()]].concat());
    let settings = world.record().settings.clone();
    let used = usage(&world.snapshot, &settings, &[(&claim("a"), &config)]);
    let quotas = [Quota::NetworkListeners, Quota::NetworkCertificates, Quota::SecurityGroupRules, Quota::Rules];
    assert_eq!(quotas.map(|quota| used[&quota]), [4, 1, 6, 0]);

    config.relays[2].alpn = None;
    world.put("a", config);
    assert!(!world.standing("a").built);
    assert_eq!(calls(&world.converge()), ["ModifyListener"]);

    world.remove("a");
    world.record().deleting = true;
    world.converge();
    assert_eq!(world.held(), World::new().snapshot.inventory);
}

#[test]
fn a_listener_waits_for_the_attributes_of_its_group_which_go_back_to_that_groups_defaults() {
    let mut config = tcp();
    config.relays[0].settings.attributes =
        [(PROXY_PROTOCOL, "true"), (PRESERVE_CLIENT, "false")].map(|(k, v)| (k.into(), v.into())).into();
    let mut world = network(config, &[]);
    world.service("a", "web").ports[0].node_port = Some(30080);
    let made = calls(&world.converge());
    assert_eq!(made[made.len() - 3..], ["CreateTargetGroup", "SetTargetGroupAttributes", "CreateListener"]);

    world.put("a", tcp());
    assert!(!calls(&world.converge()).contains(&"CreateTargetGroup".into()));
    let attributes = &group(&world, 80).attributes;
    assert_eq!((&*attributes[PROXY_PROTOCOL], &*attributes[PRESERVE_CLIENT]), ("false", "true"));
}

#[test]
fn two_ports_may_ask_different_things_of_one_backend() {
    let mut config = relayed(&[(80, Tcp, Tcp), (81, Tcp, Tcp)]);
    config.relays[1].settings.attributes.insert(PROXY_PROTOCOL.into(), "true".into());
    let world = serving(config, &[]);
    assert_eq!([80, 81].map(|port| group(&world, port).attributes.contains_key(PROXY_PROTOCOL)), [false, true]);
}

#[test]
fn local_traffic_is_checked_where_nodes_say_whether_they_have_a_pod() {
    let mut world = network(tcp(), &[]);
    world.service("a", "web").ports[0].node_port = Some(30080);
    world.converge();
    let front = Front { local: true, health_check_node_port: Some(32000), ..Front::default() };
    world.service("a", "web").front = Some(Arc::new(front));
    assert_eq!(calls(&world.converge()), ["SetHealthCheck"]);
    let check = |world: &World| {
        let HealthCheck { protocol, port, path, timeout_seconds, .. } = &group(world, 80).spec.health_check;
        format!("{protocol} {port}{path} {timeout_seconds}")
    };
    assert_eq!(check(&world), "HTTP 32000/healthz 6");

    let mut config = tcp();
    config.relays[0].settings.attributes.insert(PROXY_PROTOCOL.into(), "true".into());
    world.put("a", config.clone());
    world.converge();
    assert_eq!(check(&world), "TCP traffic-port 6");
    config.relays[0].settings.target_type = Some(TargetType::Ip);
    world.put("a", config);
    world.converge();
    assert_eq!(check(&world), "TCP traffic-port 10");
}

#[test]
fn a_group_of_the_same_kind_is_staged_at_weight_zero() {
    let mut world = serving(tcp(), &[]);
    world.service("a", "web").ports[0].node_port = Some(30080);
    assert_eq!(
        converge_warm(&mut world),
        ["CreateTargetGroup", "ModifyListener", "ModifyListener", "DeleteTargetGroup"]
    );
    assert_eq!(group(&world, 80).spec.target_type, TargetType::Instance);
}

#[test]
fn a_group_of_another_kind_is_checked_behind_a_listener_that_nobody_can_reach() {
    let probed = ["CreateTargetGroup", "CreateListener", "ModifyListener", "DeleteListener", "DeleteTargetGroup"];
    let mut world = serving(tcp(), &[]);
    world.put("a", relayed(&[(80, Tls, Tcp)]));
    assert_eq!(converge_warm(&mut world), ["ModifyListener", "AddCertificate"]);
    for protocols in [(Tls, Tls), (Tcp, Tcp), (TcpUdp, TcpUdp), (Udp, Udp)] {
        world.put("a", relayed(&[(80, protocols.0, protocols.1)]));
        let mut made = converge_warm(&mut world);
        made.retain(|call| call != "Grant" && call != "Revoke");
        assert_eq!(made, probed, "{protocols:?}");
        assert!(world.standing("a").built);
    }
    assert_eq!(admitted(&world), ["0.0.0.0/0 to UDP port 80"]);
}

#[test]
fn a_dual_stack_listener_is_made_anew_to_gain_udp() {
    let mut world = serving(tcp(), &[(setting::IP_ADDRESS_TYPE, "dualstack"), (setting::SOURCE_NAT, "on")]);
    world.put("a", relayed(&[(80, TcpUdp, TcpUdp)]));
    let mut made: Vec<_> = world.converge().iter().map(ToString::to_string).collect();
    made.retain(|change| change.contains("listener"));
    let probe = ["create listener TCP_UDP:65535", "delete listener 65535"];
    assert_eq!(made, [probe[0], "delete listener 80", "create listener TCP_UDP:80", probe[1]]);
}

#[test]
fn targets_that_never_pass_leave_the_old_listener_serving_and_the_probe_goes_with_the_edit() {
    let mut world = serving(tcp(), &[]);
    let mut config = relayed(&[(80, Tls, Tls)]);
    config.relays[0].to = backend("next");
    world.sick.insert("a/next");
    world.put("a", config);
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "CreateListener"]);
    assert_eq!((world.get(80, "", ""), world.listener(80).spec.protocol), ("a/web".into(), Tcp));
    assert!(world.listener(65535).is_probe());
    assert!(world.standing("a").waiting.unwrap().contains("needs healthy targets"));

    world.put("a", tcp());
    assert_eq!(calls(&world.converge()), ["DeleteListener", "DeleteTargetGroup"]);
}

#[test]
fn where_no_port_is_known_to_be_closed_there_is_no_probe() {
    let given = [
        (setting::SECURITY_GROUPS, "sg-given"),
        (setting::NO_SECURITY_GROUPS, "true"),
        (setting::PRIVATE_LINK_RULES, "off"),
    ];
    for setting in given {
        let mut world = serving(tcp(), &[setting]);
        world.put("a", relayed(&[(80, Tls, Tls)]));
        let first: Vec<_> = world.steps().into_iter().map(|step| step.change).collect();
        assert_eq!(calls(&first), ["CreateTargetGroup"], "its targets are to be registered first");
        assert_eq!(
            calls(&world.converge()),
            ["CreateTargetGroup", "ModifyListener", "DeleteTargetGroup", "AddCertificate"]
        );
    }
}

#[test]
fn weights_are_shared_out_and_a_port_with_no_backend_has_no_listener() {
    let share = |service: &str, weight| Share { to: ServiceRef { service: service.into(), port: "80".into() }, weight };
    let services = vec![share("web", 9), share("next", 1)];
    let mut config = tcp();
    config.relays[0].to =
        Destination::Split { split: Split { services, stickiness_seconds: Some(STICKY_FLOWS), ..Split::default() } };
    let mut world = serving(config, &[]);
    let shown = berth_core::forecast::destination(&world.layout(), world.action(80, "", "").unwrap());
    assert_eq!(shown, "a/next:80 (weight 1), a/web:80 (weight 9), sticky");

    world.snapshot.cluster.services.clear();
    world.converge();
    assert_eq!((world.get(80, "", ""), admitted(&world)), ("refused".into(), vec![]));
    assert!(world.standing("a").warnings[0].contains("has no listener"));
}

#[test]
fn a_listener_goes_with_its_service_and_the_neighbours_stays() {
    let mut world = serving(tcp(), &[]);
    world.put("b", relayed(&[(81, Tcp, Tcp)]));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup", "CreateListener", "Grant"]);
    world.remove("b");
    assert!(!world.standing("b").built);
    assert_eq!(calls(&world.converge()), ["DeleteListener", "Revoke", "DeleteTargetGroup"]);
    assert_eq!((world.get(80, "", ""), admitted(&world)), ("a/web".into(), vec!["0.0.0.0/0 to port 80".into()]));
}

#[test]
fn without_security_groups_none_is_made_and_none_is_ever_taken_off() {
    let mut world = network(tcp(), &[(setting::NO_SECURITY_GROUPS, "true")]);
    assert_eq!(calls(&world.converge()), ["CreateLoadBalancer", "CreateTargetGroup", "CreateListener"]);

    let mut world = serving(tcp(), &[]);
    state(&mut world, &[(setting::NO_SECURITY_GROUPS, "true")]);
    assert_eq!(world.converge(), []);
    assert!(world.layout().blocked.unwrap().contains("security groups for life"));
}

#[test]
fn addresses_come_with_their_subnets_and_wait_for_their_last_holder() {
    let one = [(setting::SUBNETS, "subnet-a"), (setting::ELASTIC_IPS, "subnet-a=eipalloc-1")];
    let mut world = serving(tcp(), &one);
    let before = world.record().settings.clone();
    state(
        &mut world,
        &[(setting::SUBNETS, "subnet-a,subnet-b"), (setting::ELASTIC_IPS, "subnet-a=eipalloc-1,subnet-b=eipalloc-2")],
    );
    let added: Vec<_> = world.converge().iter().map(ToString::to_string).collect();
    assert_eq!(added, ["set subnets subnet-a (eipalloc-1), subnet-b (eipalloc-2)"]);
    let mut after = world.record().settings.clone();
    assert_eq!([mapping::needs_replacement(&before, &after), mapping::needs_replacement(&after, &before)], [None; 2]);
    let elsewhere = [(setting::SUBNETS.into(), "subnet-c".into())].into();
    assert_eq!(
        [&after, &Settings::new(), &elsewhere].map(|it| mapping::trades_subnets(&before, it)),
        [false, false, true]
    );
    after.insert(setting::ELASTIC_IPS.into(), "subnet-a=eipalloc-2,subnet-b=eipalloc-1".into());
    for other in [after, Settings::new()] {
        assert_eq!(mapping::needs_replacement(&before, &other), Some(setting::ELASTIC_IPS));
    }

    let mut next = network(tcp(), &one);
    let holder = LoadBalancer { name: "old".into(), ..world.load_balancer().clone() };
    let holdings = Holdings { load_balancer: Some(holder), ..Holdings::default() };
    next.snapshot.inventory.holdings.insert("lb-0".into(), Arc::new(holdings));
    assert_eq!(next.steps(), []);
    let why = "eipalloc-1 can be on one load balancer at a time; it is free once old is deleted";
    assert_eq!(next.layout().blocked.unwrap(), why);
}

#[test]
fn source_nat_comes_after_ipv6_and_private_link_is_exempt_only_while_that_is_asked() {
    let mut world = serving(tcp(), &[]);
    let asked =
        [(setting::IP_ADDRESS_TYPE, "dualstack"), (setting::SOURCE_NAT, "on"), (setting::PRIVATE_LINK_RULES, "off")];
    state(&mut world, &asked);
    assert_eq!(calls(&world.converge()), ["SetAddressType", "SetSubnets", "Grant", "SetPrivateLink"]);
    assert!(world.load_balancer().source_nat && world.load_balancer().exempts_private_link);

    state(&mut world, &[]);
    assert!(!world.standing("a").built);
    assert_eq!(calls(&world.converge()), ["Revoke", "SetPrivateLink", "SetSubnets", "SetAddressType"]);
    world.record().resets.clear();
    world.load_balancer().exempts_private_link = true;
    assert_eq!(world.converge(), []);
}

#[test]
fn capacity_is_reserved_once_it_has_been_read_and_given_back() {
    let mut world = serving(tcp(), &[(setting::MINIMUM_CAPACITY, "3000")]);
    let arn = world.load_balancer().arn.clone();
    Arc::make_mut(&mut world.snapshot.inventory.extras.capacities).insert(arn, Known::Known(0));
    assert_eq!(world.converge(), [Change::ReserveCapacity { units: 3000 }]);
    state(&mut world, &[]);
    assert_eq!(world.converge(), [Change::ReserveCapacity { units: 0 }]);
}

#[test]
fn the_regions_quota_of_its_own_type_counts() {
    let mut world = network(tcp(), &[]);
    known(&mut world.snapshot.inventory.region).network_load_balancers = 50;
    world.converge();
    assert!(world.standing("a").waiting.unwrap().contains("network-load-balancers (50)"));
    *known(&mut world.snapshot.inventory.region) = Region { application_load_balancers: 50, ..Region::default() };
    world.converge();
    assert!(world.standing("a").built);
}

#[test]
fn in_nodes_mode_tls_ends_here_and_tcp_goes_on_to_the_proxy() {
    let mut world = World::new();
    world.record().load_balancer_type = LoadBalancerType::Network;
    known(&mut world.snapshot.inventory.auto_scaling_groups).groups.entry("workers".into()).or_default().in_cluster =
        true;
    for name in ["a", "b"] {
        world.put(name, Config { proxied: true, relays: Vec::new(), ..relayed(&[(80, Tcp, Tcp), (443, Tls, Tcp)]) });
    }
    assert!(calls(&world.converge()).contains(&"Attach".into()));
    assert!(["a", "b"].iter().all(|name| world.standing(name).built && world.standing(name).warnings.is_empty()));
    assert_eq!(group(&world, 80), group(&world, 443));
    let spec = &group(&world, 443).spec;
    assert_eq!((spec.protocol, spec.port, &*spec.health_check.path), (Tcp, 9999, "/kube-system/healthz"));
    world.remove("a");
    assert_eq!(world.converge(), []);
}
