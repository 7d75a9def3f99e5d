//! Network Load Balancers under change: new target groups, moves, addresses and crashes.

use berth_simulator::{CallOutcome, Flow, Health, Protocol, Snapshot, TargetType};
use berth_testbed::scene::Watch;
use berth_testbed::{Bed, Fatal, eventually};
use serde_json::json;

use crate::nlb_support::*;

/// From now on, this flow has to be served.
fn watch(bed: &Bed, flow: Flow) -> Watch {
    Watch::of(&bed.aws, move |aws| reach(aws, &flow).err().into_iter().collect())
}

async fn until_one_group(bed: &Bed, protocol: Protocol, target_type: TargetType) {
    eventually(&format!("one {protocol:?} group of {target_type:?} targets is left"), || async {
        let all: Vec<_> = bed.aws.target_groups().iter().map(|it| (it.protocol, it.target_type)).collect();
        if all == [(protocol, target_type)] { Ok(()) } else { Err((all, statuses(&bed.api).await)) }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_connection_is_lost_while_target_groups_are_replaced() {
    let (bed, at_first) = bed().await;
    let certificate = bed.certificate(&["shop.example.com"]);
    bed.api.apply_json(&service(&[("TCP", 443, 8443)], &[], json!({}))).await;
    bed.back(ID, 2).await;
    bed.berth.start(&[]);
    let address = address(&bed.api).await;
    let flow = Flow::tls(&address, 443, "shop.example.com");
    until_reached(&bed, &flow).await;
    bed.settle().await;
    let gaps = watch(&bed, flow);

    annotate(&bed.api, &[("nlb-target-type", "ip")]).await;
    until_one_group(&bed, Protocol::Tcp, TargetType::Ip).await;

    let secure = [("ssl-cert", &*certificate), ("backend-protocol", "ssl"), ("nlb-target-type", "instance")];
    let node_port = bed.api.get("Service", ID).await.unwrap()["spec"]["ports"][0]["nodePort"].as_u64().unwrap();
    let force = |health: Option<Health>| {
        bed.nodes()
            .iter()
            .for_each(|node| bed.aws.force_health(&node.instance.id, node_port.try_into().unwrap(), health));
    };
    force(Some(Health::Unhealthy));
    annotate(&bed.api, &secure).await;
    let waits = || async { statuses(&bed.api).await.concat().contains("needs healthy targets") };
    eventually("the edit waits for its targets", waits).await;
    let probe = || async { bed.aws.load_balancers()[0].listeners.iter().map(|it| it.port).find(|port| *port != 443) };
    let probe = eventually("a listener gets the new targets checked", probe).await;
    assert!(reach(&bed.aws, &Flow::tls(&address, probe, "shop.example.com")).is_err());
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;
    assert_eq!(bed.aws.load_balancers()[0].listener(443).unwrap().protocol, Protocol::Tcp);

    force(None);
    until_one_group(&bed, Protocol::Tls, TargetType::Instance).await;
    eventually("that listener goes", || async { bed.aws.load_balancers()[0].listeners.len() == 1 }).await;
    bed.settle().await;
    gaps.end();
    delete_and_restore(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_moves_to_its_elastic_ips_and_is_served_throughout() {
    let (bed, _) = bed().await;
    let (subnets, ips) = (&bed.network.public_subnets, [(); 3].map(|()| bed.aws.add_elastic_ip(&[])));
    let at_first = bed.aws.snapshot();
    bed.api.apply_json(&service(&[("TCP", 80, 8080)], &[], json!({}))).await;
    bed.back(ID, 2).await;
    bed.berth.start(&[]);
    let old = address(&bed.api).await;
    until_reached(&bed, &Flow::tcp(&old, 80)).await;
    let either_side = Watch::of(&bed.aws, |aws| {
        let is_served = aws.load_balancers().iter().any(|one| reach(aws, &Flow::tcp(&one.dns_name, 80)).is_ok());
        Vec::from_iter((!is_served).then(|| "neither side serves".to_owned()))
    });

    annotate(&bed.api, &[("subnets", &subnets[..2].join(",")), ("eip-allocations", &ips[..2].join(","))]).await;
    let new = eventually("the address changes", || async {
        let is_served = reach(&bed.aws, &Flow::tcp(&old, 80)).is_ok();
        let address = published(&bed.api).await.unwrap();
        assert!(is_served || address != old, "the old side went before the address changed");
        Some(address).filter(|address| *address != old).ok_or(statuses(&bed.api).await)
    })
    .await;
    assert_eq!(reach(&bed.aws, &Flow::tcp(&new, 80)), Ok(ID.into()));
    let gaps = watch(&bed, Flow::tcp(&new, 80));
    either_side.end();
    eventually("the old side goes", || async { bed.aws.load_balancers().len() == 1 }).await;

    annotate(&bed.api, &[("subnets", &subnets.join(",")), ("eip-allocations", &ips.join(","))]).await;
    let held = || async {
        let mappings = bed.aws.load_balancer(&new).unwrap().mappings;
        subnets.iter().zip(&ips).all(|(id, ip)| mappings.get(id).is_some_and(|it| it.allocation.as_ref() == Some(ip)))
    };
    eventually("a third zone is added in place", held).await;
    bed.assert_converged().await;
    gaps.end();
    delete_and_restore(&bed, &at_first).await;
    eventually("the Elastic IPs are free", || async { ips.iter().all(|ip| bed.aws.elastic_ip_holder(ip).is_none()) })
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fixed_addresses_source_nat_and_capacity_are_set_and_read_back() {
    let (bed, _) = bed().await;
    // The zone of the first pod.
    let subnet = &bed.network.private_subnets[1];
    let ipv6 = bed.aws.add_ipv6_block(subnet).hosts().nth(100).unwrap().to_string();
    let range = bed.aws.subnets().into_iter().find(|it| it.id == *subnet).unwrap().cidr;
    let ipv4 = range.hosts().nth(200).unwrap().to_string();
    let at_first = bed.aws.snapshot();
    let annotations = [
        ("scheme", "internal"),
        ("nlb-target-type", "ip"),
        ("subnets", subnet),
        ("ip-address-type", "dualstack"),
        ("private-ipv4-addresses", &ipv4),
        ("ipv6-addresses", &ipv6),
        ("enable-prefix-for-ipv6-source-nat", "on"),
        ("minimum-load-balancer-capacity", "CapacityUnits=3000"),
    ];
    bed.api.apply_json(&service(&[("TCP", 80, 8080)], &annotations, json!({}))).await;
    bed.back(ID, 1).await;
    bed.berth.start(&[]);
    let made = bed.aws.load_balancer(&address(&bed.api).await).unwrap();
    until_reached(&bed, &Flow::tcp(&made.dns_name, 80).client(range.network())).await;
    let mapping = &made.mappings[subnet];
    assert!(made.source_nat && format!("{mapping:?}").contains(&ipv4) && format!("{mapping:?}").contains(&ipv6));
    let reservations = || {
        bed.aws
            .writes()
            .iter()
            .filter(|it| it.action == "ModifyCapacityReservation" && it.outcome == CallOutcome::Ok)
            .count()
    };
    eventually("capacity is reserved", || async { reservations() == 1 }).await;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;
    let plan: serde_json::Value = serde_json::from_str(&bed.live(&["plan", "--live", "-o", "json"]).await).unwrap();
    assert_eq!(plan["steps"], json!([]));

    annotate(&bed.api, &[("enable-prefix-for-ipv6-source-nat", ""), ("minimum-load-balancer-capacity", "")]).await;
    eventually("both are undone", || async { reservations() == 2 && !bed.aws.load_balancers()[0].source_nat }).await;
    bed.assert_converged().await;
    delete_and_restore(&bed, &at_first).await;
}

/// The protocols of the listeners, and how many load balancers, target groups, targets and security groups there are.
fn amounts(aws: &Snapshot) -> (Vec<Protocol>, [usize; 4]) {
    let listeners = aws.load_balancers.iter().flat_map(|one| &one.listeners).map(|listener| listener.protocol);
    (
        listeners.collect(),
        [aws.load_balancers.len(), aws.target_groups.len(), aws.targets.len(), aws.security_groups.len()],
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_after_each_write_duplicates_and_leaks_nothing() {
    let (bed, at_first) = bed().await;
    let certificate = bed.certificate(&["shop.example.com"]);
    let annotations = [("nlb-target-type", "ip"), ("proxy-protocol", "*")];
    bed.api.apply_json(&service(&[("TCP", 443, 8443)], &annotations, json!({}))).await;
    bed.back(ID, 1).await;
    let is_built = async |protocol| {
        let is_served = |address: String| reach(&bed.aws, &Flow::tls(&address, 443, "shop.example.com")).is_ok();
        amounts(&bed.aws.snapshot()) == (vec![protocol], [1, 1, 1, at_first.security_groups.len() + 2])
            && published(&bed.api).await.is_some_and(is_served)
    };
    assert!(bed.crash_until(Fatal::AwsWrites, async || is_built(Protocol::Tcp).await).await >= 6);
    annotate(&bed.api, &[("ssl-cert", &certificate), ("backend-protocol", "ssl")]).await;
    assert!(bed.crash_until(Fatal::AwsWrites, async || is_built(Protocol::Tls).await).await >= 4);
    assert_eq!(bed.aws.target_groups()[0].attributes["proxy_protocol_v2.enabled"], "true");

    bed.api.delete("Service", ID).await;
    assert!(
        bed.crash_until(Fatal::AwsWrites, async || bed.aws.snapshot() == at_first && is_cleared(&bed.api).await).await
            >= 4
    );
}
