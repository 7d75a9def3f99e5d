//! Leaving a load balancer that a CloudFormation stack owns, as those of Zalando's controller are.

use berth_simulator::Request;
use berth_testbed::scene::{Ingress, Watch};
use berth_testbed::{Bed, eventually};
use serde_json::json;

use crate::builder::{Builder, forward};
use crate::scene::{MigrationScene, about, assert_says};

const HOST: &str = "shop.example.com";
const PROXY_PORT: u16 = 9999;

#[tokio::test]
async fn a_stacks_load_balancer_is_refused_and_is_left_by_a_cut_over_and_returned_to() {
    let scene = MigrationScene::new().await;
    let (aws, none) = (Builder::new(&scene).await, Vec::new());
    scene.run_proxy(PROXY_PORT);
    let certificate = scene.certificate(&[HOST]);
    let fence = scene.add_stack_security_group(PROXY_PORT);
    let tags = vec![("kubernetes:application", "kube-ingress-aws-controller".to_owned())];
    let built = aws.load_balancer("kube-ing-LB-1A2B3C4D", "application", &[&fence], &tags).await;
    scene.aws.give_to_stack(&built.arn, "kube-ingress-aws-controller-playground-1f0c");
    let nodes: Vec<_> = scene.nodes().into_iter().map(|node| node.instance.id).collect();
    let group = aws.target_group("kube-ing-TG-1A2B3C4D", "HTTP", PROXY_PORT, &nodes, &none).await;
    let attachment = [("AutoScalingGroupName", Bed::AUTO_SCALING_GROUP), ("TargetGroupARNs.member.1", &group)];
    scene.aws.by_hand("AttachLoadBalancerTargetGroups", &attachment).unwrap();
    aws.listener(&built, ("HTTPS", 443), Some(&certificate), forward(&group), &none).await;
    Ingress::host("shop/web", HOST, "web").classless().apply(&scene).await;
    let status = json!({"loadBalancer": {"ingress": [{"hostname": built.dns_name}]}});
    scene.api.patch_status("Ingress", "shop/web", status.clone()).await;
    let served_at = |address: &str| vec![(Request::https(address, HOST, "/"), &[Bed::PROXY][..])];
    let old_side = scene.watch_requests(served_at(&built.dns_name)).await;
    let theirs = scene.aws.snapshot();

    let flags = ["--preset=zalando", "--security-group", &fence];
    let report = scene.refusal(&flags, &[]).await;
    assert_says(&about(&report, &built.arn)["refusals"], &["CloudFormation stack", "playground-1f0c", "beside it"]);

    // DNS follows the status, so that must not lead to targets that fail their check.
    scene.berth.start(&[&flags[..], &["--node-health-check-port=9998"]].concat());
    eventually("the Ingress says what it waits for", || async {
        let lines = scene.explain("shop/web").await;
        if lines.iter().any(|line| line.contains("has healthy targets for nodes")) { Ok(()) } else { Err(lines) }
    })
    .await;
    scene.settle().await;
    assert_eq!(scene.published("shop/web").await.as_ref(), Some(&built.dns_name));

    scene.berth.restart(&flags).await;
    let new = eventually("the new address is published", || async {
        scene.published("shop/web").await.filter(|address| *address != built.dns_name)
    })
    .await;
    let new_side = Watch::start(&scene.aws, served_at(&new));
    scene.assert_converged().await;

    // The way back: the old controller publishes its address again.
    scene.berth.stop().await;
    scene.api.patch_status("Ingress", "shop/web", status).await;
    new_side.end();
    scene.clean_up().await.success();
    old_side.end();
    assert_eq!(scene.aws.snapshot(), theirs);
    let object = scene.api.get("Ingress", "shop/web").await.unwrap();
    assert!(object["metadata"]["finalizers"].is_null(), "{object}");
    assert_eq!(scene.published("shop/web").await, Some(built.dns_name));
}
