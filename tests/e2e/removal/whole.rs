//! Removing a whole installation, and nothing else.

use std::collections::BTreeSet;

use berth_simulator::{Fault, Scheme};
use berth_testbed::json::{items, text};
use berth_testbed::{Bed, Berth, assert_mentions, scratch_folder};
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn in_a_live_cluster_all_of_one_installation_goes_and_nothing_of_another() {
    let bed = bed().await;
    bed.api.apply_json(&ingress("theirs", "other")).await;
    bed.berth
        .start(&[&FLAGS[..], &["--controller-id=other", "--ingress-class=other", "--load-balancer-class=x"]].concat());
    until_served(&bed, "theirs", "http", "shop/web").await;
    bed.settle().await;
    bed.berth.stop().await;
    let lookalike = [("kubernetes:application", "kube-ingress-aws-controller"), ("ClusterID", Bed::CLUSTER_ID)];
    bed.aws.add_foreign_load_balancer(
        "lookalike",
        Scheme::InternetFacing,
        &bed.network.public_subnets,
        &[],
        &lookalike,
    );
    let scene = RemovalScene::on(bed).await;
    let mut theirs = scene.traces().await;

    let scene = RemovalScene::built(scene.bed).await;
    let Bed { api, aws, berth, .. } = &scene.bed;
    api.patch("Ingress", "shop/plain", json!({"metadata": {"finalizers": [FINALIZER, "example.com/hold"]}})).await;
    theirs.insert("example.com/hold on Ingress shop/plain".to_owned());
    api.delete("Ingress", "shop/secure").await;
    aws.inject(Fault::small_pages("Describe*", 1));
    aws.inject(Fault::small_pages("List*", 1));

    let writes = (aws.writes().len(), api.controller_writes().len());
    let listed: Value = serde_json::from_str(&berth.command(&["cleanup", "-o", "json"]).await.success()).unwrap();
    let ids: Vec<_> = items(&listed["installations"]).iter().map(|one| text(&one["id"])).collect();
    assert_eq!(ids, [scene.id.clone(), scene.id.replace("/berth", "/other")]);
    let ours = &listed["installations"][0];
    assert_eq!(ours["clusterIds"], json!([Bed::CLUSTER_ID]));
    assert_mentions(berth.command(&["cleanup"]).await.success(), &[&format!("{} (cluster id playground)", scene.id)]);
    let report = scene.report(0, &[]).await;
    let in_aws = ["LoadBalancer", "TargetGroup", "SecurityGroup", "SecurityGroupRule", "DnsRecords", "Certificate"];
    let in_cluster = ["Address", "Finalizer", "Placement", "ManagedLoadBalancer", "BerthInstallation"];
    let all: BTreeSet<_> = in_aws.into_iter().chain(in_cluster).collect();
    assert_eq!(kinds(&report, "present"), all);
    for kind in in_aws {
        let count = items(&report["resources"]).iter().filter(|one| one["kind"] == kind).count();
        assert_eq!(ours["resources"][kind], count, "{kind}");
    }
    let page = scene.cleanup(&[]).await.success();
    assert_mentions(&page, &[&format!("To remove\n  LoadBalancer {}", text(&report["resources"][0]["id"]))]);
    assert_eq!((aws.writes().len(), api.controller_writes().len()), writes, "listing writes nothing");

    let applied = scene.report(0, &["--apply"]).await;
    assert_eq!(kinds(&applied, "removed"), all);
    assert_eq!(items(&applied["resources"]).len(), items(&report["resources"]).len());
    assert_eq!(aws.snapshot(), scene.before);
    assert_eq!(scene.traces().await, theirs);
    assert!(api.get("Ingress", "shop/secure").await.is_none() && api.get("Ingress", "shop/plain").await.is_some());
    until_served(&scene.bed, "theirs", "http", "shop/web").await;

    let writes = (aws.writes().len(), api.controller_writes().len());
    assert_mentions(scene.cleanup(&["--apply"]).await.success(), &[&format!("Nothing of {} is left", scene.id)]);
    assert_eq!((aws.writes().len(), api.controller_writes().len()), writes, "a second run writes nothing");
}

#[tokio::test]
async fn with_the_cluster_gone_aws_is_cleared_by_its_tags_once_that_is_confirmed() {
    let bed = bed().await;
    bed.run_proxy(9999);
    let group = bed.add_stack_security_group(9999);
    bed.certificate(&["*.example.com"]);
    let scene = RemovalScene::on(bed).await;
    let Bed { api, aws, berth, .. } = &scene.bed;
    api.apply_json(&ingress("plain", "berth")).await;
    berth.start(&["--preset=zalando", "--route53-zone=example.com", "--security-group", &group]);
    until_served(&scene.bed, "plain", "https", Bed::PROXY).await;
    scene.bed.settle().await;
    berth.kill();

    let elsewhere = berth.command(&["cleanup", "--installation", "another-uid/berth", "--apply"]).await;
    assert_eq!(elsewhere.status, Some(1));
    assert_mentions(&elsewhere.stderr, &["the cluster that answers is another"]);
    let traces = scene.traces().await;
    berth.command(&["cleanup", "--installation", "another-uid/berth", "--apply", "--cluster-gone"]).await.success();
    assert_eq!(scene.traces().await, traces, "the same controller id in another cluster is another installation");

    berth.env("KUBECONFIG", scratch_folder().path().join("missing"));
    assert_mentions(&scene.refusal(&["--apply"]).await, &["--cluster-gone"]);
    let report = scene.report(1, &["--apply", "--cluster-gone", "--skip=autoscaling"]).await;
    assert_mentions(reason(&report, &aws.target_groups()[0].arn), &["an Auto Scaling group may have it"]);
    assert_eq!(report["skipped"], json!(["autoscaling", "kubernetes"]));
    let report = scene.report(0, &["--apply", "--cluster-gone"]).await;
    assert_eq!(kinds(&report, "removed"), ["AutoScalingAttachment", "TargetGroup"].into());
    assert_eq!(aws.snapshot(), scene.before);
    assert_mentions(
        berth.command(&["cleanup"]).await.success(),
        &["No installation of Berth has anything in eu-central-1"],
    );
}

#[tokio::test]
async fn finalizers_and_dead_addresses_go_though_the_crds_have_gone_first() {
    let scene = RemovalScene::on(bed().await).await;
    let api = &scene.bed.api;
    let mut held = ingress("plain", "berth");
    held["metadata"]["finalizers"] = json!([FINALIZER]);
    api.apply_json(&held).await;
    let shown = json!([{"hostname": "gone-1.eu-central-1.elb.amazonaws.com"}, {"hostname": "cdn.example.com"}]);
    api.patch_status("Ingress", "shop/plain", json!({"loadBalancer": {"ingress": shown}})).await;
    api.remove_crds().await;

    assert_eq!(kinds(&scene.report(0, &["--apply"]).await, "removed"), ["Address", "Finalizer"].into());
    let object = api.get("Ingress", "shop/plain").await.unwrap();
    assert_eq!(object["status"]["loadBalancer"]["ingress"], json!([{"hostname": "cdn.example.com"}]));
    assert!(items(&object["metadata"]["finalizers"]).is_empty());
}

#[tokio::test]
async fn nothing_is_removed_without_a_whole_id() {
    let berth = Berth::new(BERTH);
    for flags in [&["--apply"][..], &["--installation=berth"], &["--installation=/berth"], &["--installation=uid/"]] {
        let output = berth.command(&[&["cleanup"], flags].concat()).await;
        assert_eq!(output.status, Some(2), "{flags:?}");
        assert_mentions(&output.stderr, &["--installation"]);
    }
}
