//! Slips of the operator and gaps in permissions, none of which may take traffic away or hold up the rest.

use std::net::{Ipv4Addr, TcpListener};

use berth_simulator::Fault;
use berth_testbed::{Bed, eventually};
use serde_json::json;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_misspelt_auto_scaling_group_is_reported_and_detaches_nothing() {
    let bed = proxied_bed().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
    bed.settle().await;
    let written = bed.aws.writes().len();

    for (names, missing) in [("wrokers", "wrokers"), (&*format!("gone, {}", Bed::AUTO_SCALING_GROUP), "gone")] {
        bed.berth.restart(&["--auto-scaling-group", names]).await;
        let said = until_installation_says(&bed.api, "Warned", &format!("--auto-scaling-group {missing}:")).await;
        assert_eq!(said.matches("no such group").count(), 1, "{said}");
        bed.settle().await;
    }
    assert_eq!(bed.writes_after(written), [""; 0]);
    assert_bad_input(&bed.berth.command(&["run", "--auto-scaling-group="]).await, &["must not be empty"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_address_is_published_while_the_workers_cannot_be_read() {
    let bed = proxied_bed().await;
    bed.aws.inject(Fault::error("DescribeAutoScalingGroups", "AccessDenied"));
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.env("BERTH_LOG", "").start(&[]);
    until_claim_says(&bed.api, "shop/web", "Ready", "DescribeAutoScalingGroups: AccessDenied").await;
    bed.berth.expect_logged("AccessDenied").await;
    eventually("it is active", || async { bed.api.list("mlb").await[0]["status"]["state"] == "Active" }).await;
    bed.settle().await;
    assert_eq!(bed.published("shop/web").await, None);

    bed.aws.clear_faults();
    until_proxied(&bed, "shop/web").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_id_that_no_tag_can_hold_is_served_and_its_lack_of_workers_reported() {
    let bed = proxied_bed().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&["--cluster-id", "prod (eu)", "--subnet", &bed.network.public_subnets.join(",")]);
    assert_eq!(load_balancer_of(&bed, "shop/web").await.tags["ClusterID"], "prod @28eu@29");
    assert_mentions(&until_claim_says(&bed.api, "shop/web", "Warned", "no worker").await, &["--auto-scaling-group"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_stacks_security_group_stays_when_the_controller_moves_to_a_node_of_another_name() {
    let bed = bed().await;
    bed.run_proxy(PROXY_PORT);
    let of_stack = bed.add_stack_security_group(PROXY_PORT);
    let imds = bed.use_metadata().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&["--preset", "zalando"]);
    until_proxied(&bed, "shop/web").await;
    bed.settle().await;

    let tags = [Bed::CLUSTER_TAG, ("Name", "spot-pool")];
    imds.set_instance(&bed.aws.add_instance(&bed.network.private_subnets[0], &[], &tags).id);
    bed.assert_silent_during(bed.berth.resume()).await;
    ingress("shop/new").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    for id in ["shop/web", "shop/new"] {
        assert_eq!(until_proxied(&bed, id).await.security_groups, [of_stack.clone()].into());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_that_is_restored_under_another_name_holds_up_nothing() {
    let bed = proxied_bed().await;
    let shared = certificate(&bed);
    ingress("shop/web").zalando_certificate(&shared).apply(&bed).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;

    let mut copy = bed.placement("shop/web").await.unwrap();
    let was = copy["metadata"].take();
    copy["metadata"] =
        json!({"namespace": "staging", "name": was["name"], "labels": was["labels"], "finalizers": was["finalizers"]});
    bed.api.apply_json(&copy).await;
    for id in ["shop/other", "staging/web"] {
        ingress(id).zalando_certificate(&shared).apply(&bed).await;
        until_proxied(&bed, id).await;
    }
    assert_eq!(bed.placement("staging/web").await.unwrap()["spec"]["claim"], "Ingress/staging/web");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acm_that_does_not_answer_holds_up_only_what_needs_it() {
    let bed = proxied_bed().await;
    let deaf = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    bed.berth.env("AWS_ENDPOINT_URL_ACM", format!("http://{}", deaf.local_addr().unwrap()));
    ingress("shop/named").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    ingress("shop/found").apply(&bed).await;
    bed.berth.start(&[]);
    // It says so only until the calls have timed out.
    until_claim_says(&bed.api, "shop/found", "Accepted", "cannot be listed: not read yet").await;
    until_proxied(&bed, "shop/named").await;
    bed.berth.expect_logged("slow to answer").await;
}
