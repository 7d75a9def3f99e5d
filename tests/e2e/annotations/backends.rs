//! Target groups: their protocol, health check, attributes and targets.

use std::collections::BTreeSet;

use berth_simulator::{Backend, Family, Fault, Health, TargetGroup};
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Bed, Visit, eventually};
use serde_json::json;

use crate::support::WEB;

const URL: &str = "http://shop.example.com/";
const ATTRIBUTES: &str = "target-group-attributes";
const DELAY: &str = "deregistration_delay.timeout_seconds";

fn web(annotations: &[(&str, &str)]) -> Ingress {
    annotations.iter().fold(Ingress::host(WEB, "shop.example.com", "web"), |it, (key, value)| it.with(key, value))
}

/// A line for each target group.
fn groups(scene: &Scene, line: impl Fn(&TargetGroup) -> String) -> String {
    scene.aws.target_groups().iter().map(line).collect::<Vec<_>>().join("\n")
}

fn healthy(scene: &Scene, group: &TargetGroup) -> BTreeSet<String> {
    scene.aws.targets(&group.arn).into_iter().filter(|it| it.health == Health::Healthy).map(|it| it.id).collect()
}

#[tokio::test]
async fn health_checks_and_attributes_change_in_place() {
    let scene = Scene::start(&[]).await;
    scene.service_with_ports("shop", "web", &[("http", 80, json!(8080)), ("admin", 81, json!(9090))]).await;
    web(&[]).apply(&scene).await;
    let watch = scene.watch(WEB, &[(URL, &["shop/web:80"])]).await;
    let first = scene.target_group(WEB);
    assert!(scene.aws.calls().iter().all(|call| !call.action.contains("TargetGroupAttributes")));

    let read = || {
        groups(&scene, |group| {
            let it = &group.health_check;
            let numbers = [it.interval_seconds, it.timeout_seconds, it.healthy_threshold, it.unhealthy_threshold];
            let changed = group.attributes.iter().filter(|(key, value)| first.attributes[*key] != **value);
            let changed: Vec<_> = changed.map(|(_, value)| value.as_str()).collect();
            let (port, healthy) = (it.port.unwrap_or(0), healthy(&scene, group).len());
            let (protocol, changed) = (it.protocol.as_str(), changed.join(","));
            format!("{protocol}:{port}{} {numbers:?} {} [{changed}] {healthy}", it.path, it.success_codes)
        })
    };
    let keys = [
        "healthcheck-protocol",
        "healthcheck-port",
        "healthcheck-path",
        "healthcheck-interval-seconds",
        "healthcheck-timeout-seconds",
        "healthy-threshold-count",
        "unhealthy-threshold-count",
        "success-codes",
        ATTRIBUTES,
    ];
    let with = |values: [&str; 9]| web(&keys.into_iter().zip(values).collect::<Vec<_>>());
    let slow = format!("{DELAY}=30,slow_start.duration_seconds=60");
    let set = with(["HTTPS", "admin", "/ready", "10", "3", "4", "5", "200-299", &slow]);
    scene.edit(&set, read, "HTTPS:9090/ready [10, 3, 4, 5] 200-299 [30,60] 1").await;
    let cookie = "stickiness.enabled=true,stickiness.type=app_cookie,stickiness.app_cookie.cookie_name=cart,\
        load_balancing.algorithm.type=least_outstanding_requests";
    let changed = with(["HTTP", "8080", "/live", "20", "6", "3", "6", "200,302", cookie]);
    let wanted = "HTTP:8080/live [20, 6, 3, 6] 200,302 [least_outstanding_requests,cart,true,app_cookie] 1";
    scene.edit(&changed, read, wanted).await;

    let prefixed = |key| format!("alb.ingress.kubernetes.io/{key}");
    let own = json!({prefixed("healthcheck-path"): "/own", prefixed(ATTRIBUTES): format!("{DELAY}=7")});
    scene.api.patch("Service", WEB, json!({"metadata": {"annotations": own}})).await;
    let wanted = "HTTP:8080/own [20, 6, 3, 6] 200,302 [7] 1";
    scene.edit(&changed, read, wanted).await;
    let by_hand =
        [("TargetGroupArn", &*first.arn), ("Attributes.member.1.Key", DELAY), ("Attributes.member.1.Value", "8")];
    scene.aws.by_hand("ModifyTargetGroupAttributes", &by_hand).unwrap();
    scene.edit(&changed, read, wanted).await;

    scene.berth.kill();
    scene.api.patch("Service", WEB, json!({"metadata": {"annotations": null}})).await;
    web(&[]).apply(&scene).await;
    scene.berth.resume().await;
    scene.edit(&web(&[]), read, "HTTP:0/ [15, 5, 2, 2] 200 [] 1").await;
    assert_eq!(scene.target_group(WEB), first);
    watch.end();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_group_is_replaced_without_losing_a_request_where_aws_mixes_no_protocols() {
    let scene = Scene::start(&[]).await;
    scene.aws.configure(|config| config.refuse_mixed_forwards = true);
    scene.node_port_service("shop", "web", 80, 1).await;
    for (node, pool) in scene.nodes().iter().zip(["edge", "edge", "core"]) {
        scene.api.patch("Node", &node.name, json!({"metadata": {"labels": {"pool": pool}}})).await;
    }
    let certificate = scene.certificate(&["*.example.com"]);
    let secure = |annotations: &[(&str, &str)]| web(annotations).certificate(&certificate).default_backend("web");
    secure(&[]).apply(&scene).await;
    let watch = scene.watch(WEB, &[("https://shop.example.com/", &[WEB]), ("https://any.example.com/", &[WEB])]).await;

    let read = || {
        groups(&scene, |it| {
            let (kind, protocol, codes) =
                (it.target_type.as_str(), it.protocol.as_str(), &it.health_check.success_codes);
            format!("{kind} {protocol} {} {codes} {}", it.protocol_version, healthy(&scene, it).len())
        })
    };
    let (protocol, version, labels) = ("backend-protocol", "backend-protocol-version", "target-node-labels");
    let sticky = (ATTRIBUTES, "stickiness.enabled=true");
    for (annotations, wanted) in [
        (vec![(protocol, "HTTPS"), (version, "HTTP2"), (labels, "pool=edge")], "instance HTTPS HTTP2 200 2"),
        (vec![(protocol, "HTTP"), (version, "GRPC"), (labels, "pool=core"), sticky], "instance HTTP GRPC 12 1"),
        (vec![(version, "GRPC"), ("target-type", "ip"), ("success-codes", "0-2")], "ip HTTP GRPC 0-2 1"),
        (vec![(version, "GRPC"), ("target-type", "instance"), sticky], "instance HTTP GRPC 12 3"),
        (vec![], "instance HTTP HTTP1 200 3"),
    ] {
        scene.edit(&secure(&annotations), read, wanted).await;
    }
    watch.end();
    let refused =
        scene.aws.writes().into_iter().filter(|it| it.error_code().is_some_and(|code| code != "ResourceInUse"));
    assert_eq!(refused.map(|call| call.to_string()).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(scene.listener(WEB, 443).await.rules.len(), 1);
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_cookie_keeps_a_client_on_one_pod() {
    let scene = Scene::start(&[]).await;
    scene.service("shop", "web", 80, 3).await;
    for pod in scene.pods(WEB) {
        scene.aws.set_backend(pod.address, Bed::POD_PORT, Backend::named(&pod.id));
    }
    let read = || groups(&scene, |it| format!("{} {}", it.attributes["stickiness.enabled"], healthy(&scene, it).len()));
    let pods_reached = async |cookies: &str| {
        let mut pods = BTreeSet::new();
        for _ in 0..24 {
            pods.insert(scene.send(WEB, &Visit::get(URL).cookie(cookies)).await.unwrap().backend.unwrap());
        }
        pods
    };
    let denied = scene.aws.inject(Fault::error("ModifyTargetGroupAttributes", "AccessDenied"));
    let sticky = web(&[(ATTRIBUTES, "stickiness.enabled=true,stickiness.lb_cookie.duration_seconds=600")]);
    sticky.apply(&scene).await;
    eventually("the attributes are tried again", || async { scene.aws.fault_hits(denied) > 1 }).await;
    assert_eq!(scene.target_group(WEB).load_balancer, None);
    scene.aws.clear_faults();

    scene.aws.inject(Fault::error("DescribeTargetGroupAttributes", "AccessDenied"));
    scene.edit(&sticky, read, "true 3").await;
    let first = scene.get(WEB, URL).await.unwrap();
    assert_eq!(pods_reached(&first.cookies()).await, [first.backend.clone().unwrap()].into());
    assert!(pods_reached("other=1").await.len() > 1);

    scene.edit(&web(&[]), read, "false 3").await;
    assert!(pods_reached(&first.cookies()).await.len() > 1);
}

#[tokio::test]
async fn an_ipv6_service_is_served_behind_a_dual_stack_load_balancer() {
    let scene = Scene::start(&[]).await;
    let node = &scene.nodes()[0].instance.id;
    let pods = [scene.aws.allocate_pod_ipv6_address(node), scene.aws.allocate_pod_ipv6_from_prefix(node)];
    pods.iter().for_each(|address| scene.aws.set_backend(address, 8080, Backend::named(WEB)));
    // Only a Service with no address and no selector can have a family that the API server lacks.
    let manifests = format!(
        "apiVersion: v1
kind: Service
metadata: {{namespace: shop, name: web}}
spec: {{clusterIP: None, ipFamilyPolicy: SingleStack, ipFamilies: [IPv6], ports: [{{name: http, port: 80, targetPort: 8080}}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {{namespace: shop, name: web, labels: {{kubernetes.io/service-name: web}}}}
addressType: IPv6
ports: [{{name: http, port: 8080}}]
endpoints: [{{addresses: ['{}']}}, {{addresses: ['{}']}}]",
        pods[0], pods[1]
    );
    scene.api.apply(&manifests).await;
    web(&[]).apply(&scene).await;
    scene.expect_warning(WEB, &["is IPv6 only", "dualstack"]).await;

    let read = || groups(&scene, |it| format!("{} {}", it.family == Family::Ipv6, healthy(&scene, it).len()));
    scene.edit(&web(&[("ip-address-type", "dualstack")]), read, "true 2").await;
    scene.expect(WEB, &[(URL, WEB)]).await;
    scene.edit(&web(&[]), read, "").await;
    scene.expect(WEB, &[(URL, "503")]).await;
    scene.delete(WEB).await;
    eventually("the load balancer is gone", || async { scene.aws.load_balancers().is_empty() }).await;
}
