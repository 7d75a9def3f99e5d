//! The bed, with the controller's part played by hand.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use berth_simulator::{Config, Scheme, Unreachable};
use berth_testbed::json::{items, text};
use berth_testbed::{Bed, Visit, elb};
use futures::FutureExt;
use serde_json::json;

use crate::IDLER;

const INGRESS: &str = "
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
";
const URL: &str = "https://shop.example.com/cart";

/// Builds and publishes an HTTPS load balancer in front of one target.
async fn serve(bed: &Bed, target_type: &str, target: &str, port: u16) {
    let (aws, port_text) = (&bed.aws, port.to_string());
    let (group, subnets) = (bed.add_stack_security_group(port), &bed.network.public_subnets);
    let load_balancer = aws.add_foreign_load_balancer("web", Scheme::InternetFacing, subnets, &[&group], &[]);
    let fields = [("Name", "web"), ("Protocol", "HTTP"), ("Port", &port_text), ("TargetType", target_type)];
    aws.by_hand("CreateTargetGroup", &[&fields[..], &[("VpcId", &bed.network.vpc)]].concat()).unwrap();
    let targets = aws.target_group("web").unwrap().arn;
    aws.by_hand("RegisterTargets", &[("TargetGroupArn", &targets), ("Targets.member.1.Id", target)]).unwrap();
    let listener = [
        ("LoadBalancerArn", load_balancer.arn.as_str()),
        ("Protocol", "HTTPS"),
        ("Port", "443"),
        ("Certificates.member.1.CertificateArn", &bed.certificate(&["shop.example.com"])),
        ("DefaultActions.member.1.Type", "forward"),
        ("DefaultActions.member.1.TargetGroupArn", &targets),
    ];
    aws.by_hand("CreateListener", &listener).unwrap();
    let status = json!({"loadBalancer": {"ingress": [{"hostname": load_balancer.dns_name}]}});
    bed.api.patch_status("Ingress", "shop/web", status).await;
}

async fn endpoints(bed: &Bed) -> Vec<(String, bool)> {
    let slice = bed.api.get("EndpointSlice", "shop/web").await.unwrap();
    let endpoint = |it: &serde_json::Value| (text(&it["targetRef"]["name"]).into(), it["conditions"]["ready"] == true);
    items(&slice["endpoints"]).iter().map(endpoint).collect()
}

#[tokio::test]
async fn a_request_follows_the_published_address_to_a_pod() {
    let bed = Arc::new(Bed::new(IDLER, Config::instant()).await);
    bed.service("shop", "web", 80, 2).await;
    bed.api.apply(INGRESS).await;
    assert!(bed.get("shop/web", URL).await.unwrap_err().to_string().contains("has no address"));

    serve(&bed, "ip", &bed.pods("shop/web")[0].address.to_string(), Bed::POD_PORT).await;
    let shared = bed.clone();
    let answer = tokio::spawn(async move { shared.expect_backend("shop/web", URL, "shop/web").await }).await.unwrap();
    assert!(answer.body.contains(r#""host":"shop.example.com""#), "{answer:?}");
    let error = bed.get("shop/web", "https://other.example.com/").await.unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(Unreachable::BadCertificate(_))));
}

#[tokio::test]
async fn a_visit_carries_its_details_and_brings_back_cookies() {
    let bed = Bed::new(IDLER, Config::instant()).await;
    bed.service("shop", "web", 80, 1).await;
    bed.api.apply(INGRESS).await;
    serve(&bed, "ip", &bed.pods("shop/web")[0].address.to_string(), Bed::POD_PORT).await;
    let group = bed.aws.target_group("web").unwrap().arn;
    let sticky = [("Attributes.member.1.Key", "stickiness.enabled"), ("Attributes.member.1.Value", "true")];
    bed.aws.by_hand("ModifyTargetGroupAttributes", &[("TargetGroupArn", &group), sticky[0], sticky[1]]).unwrap();

    let cookies = bed.get("shop/web", URL).await.unwrap().cookies();
    assert!(cookies.starts_with("AWSALB="), "{cookies}");
    let visit = Visit::get(&format!("{URL}?id=1")).method("PUT").cookie(&cookies).client([198, 51, 100, 7]);
    let answer = bed.send("shop/web", &visit).await.unwrap();
    assert_eq!(answer.header("server"), Some("awselb/2.0"));
    let echo = answer.echo().unwrap();
    assert_eq!([echo.method, echo.path, echo.forwarded_for], ["PUT", "/cart?id=1", "198.51.100.7"]);
    assert_eq!(echo.headers["cookie"], cookies);
}

#[tokio::test]
async fn a_node_port_answers_on_every_worker_while_a_pod_is_ready() {
    let bed = Bed::new(IDLER, Config::instant()).await;
    let port = bed.node_port_service("shop", "web", 80, 1).await;
    bed.api.apply(INGRESS).await;
    serve(&bed, "instance", &bed.add_node().await.instance.id, port).await;
    bed.expect_backend("shop/web", URL, "shop/web").await;
    bed.scale("shop/web", 0).await;
    bed.expect_status("shop/web", URL, 502).await;
}

#[tokio::test]
async fn the_endpoint_slice_follows_pods_and_nodes() {
    let bed = Bed::new(IDLER, Config::instant()).await;
    bed.service("shop", "web", 80, 2).await;
    bed.scale("shop/web", 1).await;
    let gated = bed.add_gated_pod("shop/web").await;
    assert_eq!(endpoints(&bed).await, [("web-2".into(), true), ("web-3".into(), false)]);

    assert!(!bed.gate_is_open(&gated).await);
    let open = json!({"conditions": [{"type": "berth.dev/target-health", "status": "True"}]});
    bed.api.patch_status("Pod", &gated.id, open).await;
    bed.set_pod_ready(&gated, true).await;
    assert!(bed.gate_is_open(&gated).await);

    let doomed = bed.nodes().into_iter().find(|node| node.name == bed.pods("shop/web")[0].node).unwrap();
    bed.remove_node(&doomed).await;
    assert_eq!(endpoints(&bed).await, [("web-3".into(), true), ("web-4".into(), true)]);
    assert_eq!((bed.api.list("Node").await.len(), bed.api.list("Pod").await.len()), (2, 2));
}

#[tokio::test]
async fn a_write_breaks_the_silence() {
    let bed = Bed::start(IDLER, &[]).await;
    let key = elb::config::Credentials::new(bed.berth.caller(), "made-up", None, None, "test");
    let elb = elb::Client::new(&bed.server.sdk_loader().credentials_provider(key).load().await);
    elb.describe_load_balancers().send().await.unwrap();
    bed.settle().await;
    bed.assert_silent().await;

    let write = async { drop(elb.delete_rule().rule_arn("absent").send().await) };
    let panic = AssertUnwindSafe(bed.assert_silent_during(write)).catch_unwind().await.unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("DeleteRule"));
}
