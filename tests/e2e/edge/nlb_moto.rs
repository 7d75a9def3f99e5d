//! A Network Load Balancer on moto, so that it does not rest on the simulator alone.

use std::fmt::Debug;

use berth_testbed::{ApiServer, Berth, Moto, Picture, eventually};
use serde_json::json;

use crate::nlb_support::*;
use crate::{BERTH, DELETE_AT_ONCE};

async fn until<T: PartialEq + Debug>(api: &ApiServer, moto: &Moto, expected: T, view: impl Fn(&Picture) -> T) {
    eventually(&format!("moto shows {expected:?}"), || async {
        let seen = view(&moto.picture().await);
        if seen == expected { Ok(()) } else { Err((seen, statuses(api).await)) }
    })
    .await;
}

fn listeners(picture: &Picture) -> Vec<String> {
    let all = picture.load_balancers.iter().flat_map(|one| &one.listeners);
    all.map(|(it, _)| format!("{}:{}", it.protocol().unwrap(), it.port.unwrap())).collect()
}

/// The protocol, the target type and the number of targets of each.
fn groups(picture: &Picture) -> Vec<String> {
    let all = picture.target_groups.iter().map(|one| (&one.description, one.targets.len()));
    let mut all: Vec<_> =
        all.map(|(it, n)| format!("{} {} {n}", it.protocol().unwrap(), it.target_type().unwrap())).collect();
    all.sort();
    all
}

fn texts<const N: usize>(all: [&str; N]) -> Vec<String> {
    all.map(str::to_owned).into()
}

async fn let_it_sweep(moto: &Moto) {
    let is_sweep = |action: &str, body: &str| action == "DescribeLoadBalancers" && !body.contains("member");
    let sweeps = || moto.calls().iter().filter(|call| is_sweep(&call.action, &call.body)).count();
    let before = sweeps();
    eventually("the controller sweeps", || async { sweeps() >= before + 3 }).await;
}

#[tokio::test]
async fn a_service_is_built_changed_and_removed_on_moto() {
    let (api, moto) = tokio::join!(ApiServer::lease(), Moto::start());
    let cluster = moto.add_cluster("playground").await;
    let certificate = moto.add_certificate(&["*.example.com"]).await;
    let at_first = moto.picture().await;
    let mut endpoints = Vec::new();
    let found = moto.ec2.describe_instances().send().await.unwrap();
    for instance in found.reservations().iter().flat_map(|reservation| reservation.instances()) {
        let id = instance.instance_id().unwrap();
        let spec = json!({"providerID": format!("aws:///{}a/{id}", Moto::REGION)});
        api.apply_json(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": id}, "spec": spec})).await;
        api.patch_status("Node", id, json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
        endpoints.push(json!({"addresses": [instance.private_ip_address()], "conditions": {"ready": true}}));
    }
    let ports = [("TCP", 53, 5353), ("UDP", 53, 5353), ("TCP", 80, 8080), ("TCP", 443, 8443), ("UDP", 514, 5514)];
    let annotations = [
        ("ssl-cert", &*certificate),
        ("ssl-ports", "443"),
        ("alpn-policy", "HTTP2Preferred"),
        ("enable-tcp-udp-listener", "true"),
        ("proxy-protocol-per-target-group", "80"),
        ("cross-zone-load-balancing-enabled", "true"),
        ("enable-icmp-for-path-mtu-discovery", "on"),
    ];
    let spec = json!({"externalTrafficPolicy": "Local", "loadBalancerSourceRanges": ["192.0.2.0/24"]});
    let object = api.apply_json(&service(&ports, &annotations, spec)).await;
    let port =
        |it: &serde_json::Value| json!({"name": it["name"], "protocol": it["protocol"], "port": it["targetPort"]});
    api.apply_json(&json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"namespace": "edge", "name": "proxy", "labels": {"kubernetes.io/service-name": "proxy"}},
        "addressType": "IPv4",
        "ports": object["spec"]["ports"].as_array().unwrap().iter().map(port).collect::<Vec<_>>(),
        "endpoints": endpoints[..2],
    }))
    .await;
    let berth = Berth::new(BERTH);
    berth.use_cluster(&api).await.use_aws(&moto.endpoint(), Moto::REGION);
    berth.set_default("--cluster-id", "playground").set_default("--vpc-id", &cluster.vpc);
    berth.set_default("--aws-poll-interval", "500ms").set_default("--sweep-interval", "4s");
    berth.start(&["--policy-settings", DELETE_AT_ONCE]);

    address(&api).await;
    until(&api, &moto, texts(["TCP_UDP:53", "TCP:80", "TLS:443", "UDP:514"]), listeners).await;
    until(&api, &moto, texts(["TCP instance 3", "TCP instance 3", "TCP_UDP instance 3", "UDP instance 3"]), groups)
        .await;
    let made = |picture: &Picture| {
        let one = &picture.load_balancers[0];
        format!("{} {}", one.description.r#type().unwrap(), one.attributes["load_balancing.cross_zone.enabled"])
    };
    until(&api, &moto, "network true".to_owned(), made).await;

    annotate(&api, &[("nlb-target-type", "ip")]).await;
    until(&api, &moto, texts(["TCP ip 2", "TCP ip 2", "TCP_UDP ip 2", "UDP ip 2"]), groups).await;
    let_it_sweep(&moto).await;
    berth.stop().await;
    let before = (moto.writes().len(), api.controller_writes().len());
    berth.resume().await;
    let_it_sweep(&moto).await;
    assert_eq!(moto.writes()[before.0..], []);
    assert_eq!(api.controller_writes()[before.1..], []);

    api.delete("Service", ID).await;
    eventually("no record is left", || is_cleared(&api)).await;
    until(&api, &moto, at_first, Picture::clone).await;
}
