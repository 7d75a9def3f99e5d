//! Connections and datagrams through Network Load Balancers.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use aws_sdk_ec2::types::{IpPermission, IpRange};
use aws_sdk_elasticloadbalancingv2::types::ProtocolEnum::{Http, Tcp, TcpUdp, Tls};
use aws_sdk_elasticloadbalancingv2::types::{IpAddressType, TargetTypeEnum};
use berth_simulator::{Backend, Connection, Datagram, Echo, Flow, Health, Request, StandIn, UdpEcho, Unreachable};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::{TcpStream, UdpSocket};

use crate::bed::*;
use crate::sockets::{get, served};

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 10));
const PROXY: (&str, &str) = ("proxy_protocol_v2.enabled", "true");
const PRESERVE: (&str, &str) = ("preserve_client_ip.enabled", "true");

fn backend(bed: &Bed, flow: &Flow) -> Option<String> {
    bed.sim.resolve_flow(flow).unwrap().backend().map(str::to_owned)
}

async fn connection(bed: &Bed, request: Request) -> Connection {
    bed.sim.send(&request).await.unwrap().echo().unwrap().connection.unwrap()
}

#[tokio::test]
async fn tcp_passes_tls_on_with_and_without_the_proxy_header() {
    let (bed, server) = served().await;
    let ((arn, dns), group, pod) =
        (bed.nlb(bed.create_nlb("a")).await, bed.group_of("g", Tcp).await, bed.pod("unused"));
    let proxy = StandIn::tls(&bed.sim, "proxy").await.unwrap();
    bed.sim.set_backend(&pod, POD_PORT, proxy.backend());
    ok!(bed.register(&group, &pod));
    let site = Site { listener: bed.listener(bed.listen(&arn, 443, Tcp, forward(&group))).await, arn, dns };
    let fetch = async || get(&bed, &server, &site, "https", "shop.test").await.unwrap().json::<Echo>().await.unwrap();

    let echo = fetch().await;
    assert_eq!([&*echo.backend, &*echo.forwarded_for], ["proxy", ""]);
    let Connection { peer: node, proxy_header, tls, .. } = echo.connection.unwrap();
    assert!(tls && proxy_header.is_none() && node.to_string().starts_with("10.0.15."), "{node}");

    ok!(bed.tune_group(&group, &[PROXY, PRESERVE]));
    let seen = fetch().await.connection.unwrap();
    let header = seen.proxy_header.unwrap();
    assert_eq!((seen.peer, header.source.ip(), header.destination), (CLIENT, CLIENT, (node, 443).into()));
    assert_eq!(connection(&bed, Request::https(&site.dns, "shop.test", "/")).await.proxy_header, Some(header));
    let plain = bed.sim.send(&Request::http(&site.dns, "shop.test", "/").port(443)).await;
    assert!(matches!(plain, Err(Unreachable::Dropped(_))), "{plain:?}");
}

#[tokio::test]
async fn a_tls_listener_ends_tls_and_may_start_it_again() {
    let (bed, server) = served().await;
    let ((arn, dns), pod) = (bed.nlb(bed.create_nlb("a")).await, bed.pod("web"));
    let (plain, secure) = (bed.group_of("plain", Tcp).await, bed.group_of("secure", Tls).await);
    let site = Site { listener: bed.listener(bed.listen(&arn, 443, Tls, forward(&plain))).await, arn, dns };
    let modify = || bed.elb.modify_listener().listener_arn(&site.listener);
    let second = bed.issue("b.test");
    ok!(bed.add_certificate(&site.listener, &second));
    for (group, tls) in [(&plain, false), (&secure, true)] {
        ok!(bed.register(group, &pod));
        ok!(bed.tune_group(group, &[PROXY]));
        ok!(modify().default_actions(forward(group)));
        let echo: Echo = get(&bed, &server, &site, "https", "b.test").await.unwrap().json().await.unwrap();
        let seen = echo.connection.unwrap();
        assert_eq!((seen.tls, seen.proxy_header.is_some()), (tls, true));
    }
    let resolve = |name| bed.sim.resolve_flow(&Flow::tls(&site.dns, 443, name));
    assert_eq!(resolve("b.test").unwrap().certificate, Some(second));
    assert!(matches!(resolve("c.test"), Err(Unreachable::BadCertificate(_))));
    assert_eq!(bed.sim.resolve(&site.get("b.test", "/").port(443)), Err(Unreachable::WrongProtocol));

    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(bed.sim.ca_pem().as_bytes()).unwrap()).unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let mut config =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    for (policy, expected) in [("None", None), ("HTTP2Optional", Some("http/1.1")), ("HTTP2Preferred", Some("h2"))] {
        ok!(modify().alpn_policy(policy));
        let stream = TcpStream::connect(server.listener_address(&site.dns, 443).unwrap()).await.unwrap();
        let stream = connector.connect("a.test".try_into().unwrap(), stream).await.unwrap();
        assert_eq!(stream.get_ref().1.alpn_protocol(), expected.map(str::as_bytes));
    }
}

#[tokio::test]
async fn datagrams_need_udp_rules_on_both_hops() {
    let (bed, server) = served().await;
    let ((arn, dns), group, pod) =
        (bed.nlb(bed.create_nlb("a")).await, bed.group_of("g", TcpUdp).await, bed.pod("tcp"));
    let echo = UdpEcho::start(&bed.sim, "udp").await.unwrap();
    bed.sim.set_udp_backend(&pod, POD_PORT, echo.backend());
    ok!(bed.register(&group, &pod));
    ok!(bed.listen(&arn, 80, TcpUdp, forward(&group)));
    let send =
        async || bed.sim.send_datagram(&Flow::udp(&dns, 80), b"hi").await.map(|it| Datagram::parse(&it).unwrap());
    assert_eq!(backend(&bed, &Flow::tcp(&dns, 80)).as_deref(), Some("tcp"));
    assert_eq!(send().await, Err(Unreachable::Blocked));
    bed.sim.allow_udp(&bed.front, 80..=80, "0.0.0.0/0");
    assert!(matches!(send().await, Err(Unreachable::Dropped(_))));
    bed.sim.allow_udp(&bed.back, POD_PORT..=POD_PORT, &bed.front);
    let reply = send().await.unwrap();
    assert_eq!((&*reply.backend, reply.connection.peer, reply.connection.proxy_header), ("udp", CLIENT, None));

    ok!(bed.tune_group(&group, &[PROXY]));
    let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), Vec::with_capacity(1000));
    socket.send_to(b"ho", server.udp_listener_address(&dns, 80).unwrap()).await.unwrap();
    socket.recv_buf(&mut reply).await.unwrap();
    let reply = Datagram::parse(&reply).unwrap();
    assert_eq!((&*reply.payload, reply.connection.proxy_header.unwrap().source.ip()), ("ho", CLIENT));
}

#[tokio::test(start_paused = true)]
async fn without_security_groups_the_target_decides_by_address() {
    let bed = Bed::new().await;
    let (arn, dns) =
        bed.nlb(bed.create_nlb("a").set_security_groups(None).ip_address_type(IpAddressType::Dualstack)).await;
    let (group, flow) = (bed.group_of("g", Tcp).await, Flow::tcp(&dns, 7000));
    ok!(bed.register(&group, &bed.pod("web")));
    ok!(bed.listen(&arn, 7000, Tcp, forward(&group)));
    assert_eq!((bed.health(&group).await, backend(&bed, &flow)), (vec![Health::Unhealthy], None));
    bed.sim.allow(&bed.back, POD_PORT..=POD_PORT, "10.0.0.0/18");
    assert!(backend(&bed, &flow).is_some());
    ok!(bed.tune_group(&group, &[PROXY, PRESERVE]));
    assert_eq!((bed.health(&group).await, backend(&bed, &flow)), (vec![Health::Healthy], None));
    bed.sim.allow(&bed.back, POD_PORT..=POD_PORT, "203.0.113.0/24");
    assert!(backend(&bed, &flow).is_some());
    assert_eq!(backend(&bed, &flow.clone().client([198, 51, 100, 1])), None);
    assert_eq!(bed.sim.resolve_flow(&Flow::udp(&dns, 7000)), Err(Unreachable::NoListener));

    // Between families the address cannot be preserved, so only the header tells it.
    let client: IpAddr = "2001:db8:ffff::1".parse().unwrap();
    let seen = connection(&bed, Request::http(&dns, "a.test", "/").port(7000).client(client)).await;
    assert_eq!((seen.peer.is_ipv4(), seen.proxy_header.unwrap().source.ip()), (true, client));
}

#[tokio::test]
async fn the_health_check_port_picks_the_nodes_that_have_a_pod() {
    let bed = Bed::new().await;
    let (arn, dns) = bed.nlb(bed.create_nlb("a")).await;
    let call = bed.create_group("g").protocol(Tcp).target_type(TargetTypeEnum::Instance);
    let group = bed.group_from(call.health_check_protocol(Http).health_check_port("32000")).await;
    let other = bed.sim.add_instance(&bed.net.private_subnets[1], &[&bed.back], &[]);
    for (node, name) in [(&bed.node, "full"), (&other, "empty")] {
        bed.sim.set_backend(&node.id, POD_PORT, Backend::named(name));
        bed.sim.set_backend(&node.id, 32_000, Backend::kube_proxy(name == "full"));
        ok!(bed.register(&group, &node.id));
    }
    ok!(bed.listen(&arn, 80, Tcp, forward(&group)));
    assert_eq!(bed.health(&group).await, [Health::Unhealthy; 2]);
    bed.sim.allow(&bed.back, 32_000..=32_000, &bed.front);
    let from = |zone: &str| backend(&bed, &Flow::tcp(&dns, 80).zone(&format!("eu-central-1{zone}")));
    assert_eq!(backend(&bed, &Flow::tcp(&dns, 80)).as_deref(), Some("full"));
    assert_eq!((from("b").as_deref(), from("c")), (Some("empty"), None));
    ok!(bed.tune_group(&group, &[("load_balancing.cross_zone.enabled", "true")]));
    assert_eq!([from("b").as_deref(), from("c").as_deref()], [Some("full"); 2]);
    ok!(bed.tune_group(&group, &[PROXY]));
    assert_eq!(bed.health(&group).await, [Health::Unhealthy; 2]);
}

#[tokio::test]
async fn weights_icmp_rules_and_private_link() {
    let bed = Bed::new().await;
    let (arn, dns) = bed.nlb(bed.create_nlb("a")).await;
    let (old, new) = (bed.group_of("old", Tcp).await, bed.group_of("new", Tcp).await);
    ok!(bed.register(&old, &bed.pod("old")));
    ok!(bed.register(&new, &bed.pod("new")));
    ok!(bed.listen(&arn, 4, Tcp, weighted(&[(&old, 1), (&new, 0)])));
    assert_eq!(bed.health(&new).await, [Health::Healthy]);

    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    let icmp = IpPermission::builder().ip_protocol("icmp").from_port(3).to_port(4);
    let icmp = icmp.ip_ranges(IpRange::builder().cidr_ip("0.0.0.0/0").build()).build();
    let authorize = || ec2.authorize_security_group_ingress().group_id(&bed.front).ip_permissions(icmp.clone());
    let rule = ok!(authorize()).security_group_rules.unwrap().remove(0);
    assert_eq!((rule.ip_protocol(), rule.from_port, rule.to_port), (Some("icmp"), Some(3), Some(4)));
    refused!(bed, "InvalidPermission.Duplicate", authorize());

    let linked = Flow::tcp(&dns, 4).private_link();
    assert_eq!(bed.sim.resolve_flow(&linked), Err(Unreachable::Blocked));
    let set = bed.elb.set_security_groups().load_balancer_arn(&arn).security_groups(&bed.front);
    ok!(set.enforce_security_group_inbound_rules_on_private_link_traffic("off".into()));
    assert_eq!(backend(&bed, &linked).as_deref(), Some("old"));
    assert_eq!(bed.sim.resolve_flow(&Flow::tcp(&dns, 4)), Err(Unreachable::Blocked));
}
