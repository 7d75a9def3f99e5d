//! Connections and datagrams through Network Load Balancers.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use berth_simulator::{Backend, Connection, Datagram, Flow, Kind, Protocol, StandIn, UdpEcho};
use berth_testbed::{Bed, Visit, eventually};
use serde_json::json;

use crate::nlb_support::*;

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 7));
const STRANGER: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 7));

/// Waits until a verified HTTPS request from [`CLIENT`] reaches a backend by a connection that fits.
async fn until_connection(bed: &Bed, dns_name: &str, fits: impl Fn(&Connection) -> bool) -> Connection {
    eventually("the backend sees such a connection", || async {
        let answer = bed.send_to(dns_name, &Visit::get("https://shop.example.com/").client(CLIENT)).await?;
        let seen = answer.echo().and_then(|echo| echo.connection);
        seen.clone().filter(&fits).ok_or_else(|| anyhow::anyhow!("{seen:?}"))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_passes_through_to_the_proxy_with_and_without_the_proxy_header() {
    let (bed, at_first) = bed().await;
    bed.api.apply_json(&service(&[("TCP", 443, 8443)], &[("nlb-target-type", "ip")], json!({}))).await;
    bed.back(ID, 2).await;
    let proxy = StandIn::tls(&bed.aws, "nginx").await.unwrap();
    bed.pods(ID).iter().for_each(|pod| bed.aws.set_backend(pod.address, 8443, proxy.backend()));
    bed.berth.start(&[]);
    let address = address(&bed.api).await;

    let plain = until_connection(&bed, &address, |_| true).await;
    assert!(plain.tls && plain.proxy_header.is_none() && plain.peer != CLIENT, "{plain:?}");
    annotate(&bed.api, &[("proxy-protocol", "*"), ("cross-zone-load-balancing-enabled", "true")]).await;
    let proxied = until_connection(&bed, &address, |seen| seen.proxy_header.is_some()).await;
    let header = proxied.proxy_header.unwrap();
    assert_eq!((proxied.tls, header.source.ip(), header.destination.port()), (true, CLIENT, 443));
    let crosses = || bed.aws.load_balancers()[0].attributes["load_balancing.cross_zone.enabled"] == "true";
    eventually("it balances across zones", || async { crosses() }).await;

    let preserve = ("target-group-attributes", "preserve_client_ip.enabled=true");
    annotate(&bed.api, &[("proxy-protocol", ""), ("cross-zone-load-balancing-enabled", ""), preserve]).await;
    until_connection(&bed, &address, |seen| seen.proxy_header.is_none() && seen.peer == CLIENT).await;
    eventually("cross-zone is reset", || async { !crosses() }).await;

    let gated = bed.add_gated_pod(ID).await;
    eventually("the gate opens", || bed.gate_is_open(&gated)).await;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;
    delete_and_restore(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn udp_and_terminated_tls_are_served_to_the_source_ranges_alone() {
    let (bed, at_first) = bed().await;
    let certificates = [bed.certificate(&["other.example.com"]), bed.certificate(&["shop.example.com"])];
    let annotations = [
        ("nlb-target-type", "ip"),
        ("ssl-cert", &certificates.join(",")),
        ("ssl-ports", "443"),
        ("alpn-policy", "HTTP1Only"),
        ("enable-tcp-udp-listener", "true"),
        ("enable-icmp-for-path-mtu-discovery", "on"),
        ("inbound-sg-rules-on-private-link-traffic", "off"),
        ("listener-attributes.TCP_UDP-53", "tcp.idle_timeout.seconds=400"),
    ];
    let ports = [("TCP", 53, 5353), ("UDP", 53, 5353), ("UDP", 514, 5514), ("TCP", 443, 8080)];
    bed.api.apply_json(&service(&ports, &annotations, json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]}))).await;
    bed.back(ID, 1).await;
    let (udp, web) = (UdpEcho::start(&bed.aws, "echo").await.unwrap(), StandIn::tcp(&bed.aws, "web").await.unwrap());
    let pod = bed.pods(ID)[0].address;
    [5353, 5514].into_iter().for_each(|port| bed.aws.set_udp_backend(pod, port, udp.backend()));
    bed.aws.set_backend(pod, 8080, web.backend());
    bed.berth.start(&[]);
    let address = address(&bed.api).await;

    let flows = [Flow::udp(&address, 53), Flow::udp(&address, 514), Flow::tcp(&address, 53), Flow::tcp(&address, 443)];
    for flow in &flows {
        until_reached(&bed, &flow.clone().client(CLIENT)).await;
        assert!(reach(&bed.aws, &flow.clone().client(STRANGER)).is_err(), "{flow:?}");
    }
    let reply = bed.aws.send_datagram(&flows[1].clone().client(CLIENT), b"hello").await.unwrap();
    let reply = Datagram::parse(&reply).unwrap();
    assert_eq!((&*reply.backend, &*reply.payload, reply.connection.peer), ("echo", "hello", CLIENT));
    assert!(!until_connection(&bed, &address, |_| true).await.tls);

    let is_tuned = || async {
        let made = bed.aws.load_balancer(&address).unwrap();
        made.private_link_enforced == Some(false)
            && made.listener(53).unwrap().attributes["tcp.idle_timeout.seconds"] == "400"
    };
    eventually("the other settings follow", is_tuned).await;
    let made = bed.aws.load_balancer(&address).unwrap();
    assert_eq!(made.listener(443).unwrap().alpn_policy.as_deref(), Some("HTTP1Only"));
    let rules = bed.aws.security_groups().into_iter().flat_map(|group| group.rules);
    assert_eq!(rules.filter_map(|rule| rule.icmp).collect::<Vec<_>>(), [(3, 4)]);
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;

    annotate(&bed.api, &[("alpn-policy", ""), ("inbound-sg-rules-on-private-link-traffic", "")]).await;
    bed.api.patch("Service", ID, json!({"spec": {"loadBalancerSourceRanges": ["198.51.100.0/24"]}})).await;
    for flow in &flows {
        until_reached(&bed, &flow.clone().client(STRANGER)).await;
        assert!(reach(&bed.aws, &flow.clone().client(CLIENT)).is_err(), "{flow:?}");
    }
    bed.assert_converged().await;
    let made = bed.aws.load_balancer(&address).unwrap();
    assert_eq!(made.private_link_enforced, Some(true));
    assert_ne!(made.listener(443).unwrap().alpn_policy.as_deref(), Some("HTTP1Only"));
    delete_and_restore(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn local_traffic_reaches_only_the_node_with_a_pod_even_without_a_security_group() {
    let (bed, at_first) = bed().await;
    let spec = json!({"externalTrafficPolicy": "Local", "loadBalancerSourceRanges": ["192.0.2.0/24"]});
    let spec = bed.api.apply_json(&service(&[("TCP", 80, 8080)], &[], spec)).await["spec"].take();
    let number = |value: &serde_json::Value| u16::try_from(value.as_u64().unwrap()).unwrap();
    let (node_port, check_port) = (number(&spec["ports"][0]["nodePort"]), number(&spec["healthCheckNodePort"]));
    for (index, node) in bed.nodes().iter().enumerate() {
        bed.aws.set_backend(&node.instance.id, check_port, Backend::kube_proxy(index == 1));
        bed.aws.set_backend(&node.instance.id, node_port, Backend::named(&format!("node-{index}")));
    }
    bed.berth.start(&[]);

    let mut addresses = BTreeSet::new();
    for ungrouped in [false, true] {
        annotate(&bed.api, &[("disable-nlb-sg", if ungrouped { "true" } else { "" })]).await;
        let address = eventually("it has a load balancer of that kind, and no other", || async {
            let (all, address) = (bed.aws.load_balancers(), published(&bed.api).await);
            let is_done = all.len() == 1 && all[0].security_groups.is_empty() == ungrouped;
            address.filter(|address| is_done && *address == all[0].dns_name).ok_or(statuses(&bed.api).await)
        })
        .await;
        let flow = Flow::tcp(&address, 80).client(CLIENT);
        assert_eq!(until_reached(&bed, &flow).await, "node-1");
        assert!(reach(&bed.aws, &flow.client(STRANGER)).is_err());
        addresses.insert(address);
    }
    assert_eq!(addresses.len(), 2);
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;
    delete_and_restore(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_nodes_mode_an_ingress_can_have_one() {
    let (bed, _) = bed().await;
    bed.run_proxy(9999);
    let (group, certificate) = (bed.add_stack_security_group(9999), bed.certificate(&["shop.example.com"]));
    let at_first = bed.aws.snapshot();
    let annotations =
        json!({"zalando.org/aws-load-balancer-type": "nlb", "zalando.org/aws-load-balancer-ssl-cert": certificate});
    bed.api
        .apply_json(&json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"namespace": "shop", "name": "web", "annotations": annotations},
            "spec": {"rules": [{"host": "shop.example.com"}]},
        }))
        .await;
    bed.berth.start(&["--preset", "zalando", "--security-group", &group]);
    bed.expect_backend("shop/web", "https://shop.example.com/", Bed::PROXY).await;
    let made = &bed.aws.load_balancers()[0];
    assert_eq!((made.kind, made.listener(443).unwrap().protocol), (Kind::Network, Protocol::Tls));
    assert_eq!(bed.aws.auto_scaling_groups()[0].target_groups.len(), 1);
    bed.assert_converged().await;
    bed.api.delete("Ingress", "shop/web").await;
    eventually("AWS is as it was", || async { bed.aws.snapshot() == at_first }).await;
}
