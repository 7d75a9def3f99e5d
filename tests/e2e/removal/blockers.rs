//! What has to stay is named, and keeps working.

use std::time::Duration;

use berth_simulator::{Fault, Scheme};
use berth_testbed::json::text;
use berth_testbed::{Bed, assert_mentions};
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn a_protected_load_balancer_keeps_serving_and_each_blocker_is_named() {
    let scene = RemovalScene::built(bed().await).await;
    let Bed { aws, network, node_security_group, .. } = &scene.bed;
    let (plain, secure) = (scene.load_balancer("plain").await, scene.load_balancer("secure").await);
    aws.set_deletion_protection(&secure.arn, true).unwrap();
    let listener = [
        ("LoadBalancerArn", plain.arn.as_str()),
        ("Protocol", "HTTP"),
        ("Port", "8080"),
        ("DefaultActions.member.1.Type", "fixed-response"),
        ("DefaultActions.member.1.FixedResponseConfig.StatusCode", "200"),
    ];
    let listener = aws.by_hand("CreateListener", &listener).unwrap();

    let report = scene.report(1, &["--apply"]).await;
    assert_mentions(reason(&report, &secure.arn), &["deletion protection is on"]);
    assert_mentions(reason(&report, &plain.arn), &["delete listener 8080"]);
    assert_mentions(
        reason(&report, "Ingress/shop/secure"),
        &[&format!("it stays while the LoadBalancer {} does", secure.name)],
    );
    assert_eq!(aws.load_balancers().len(), 2, "the third has gone");
    until_served(&scene.bed, "secure", "https", "shop/web").await;
    until_served(&scene.bed, "plain", "http", "shop/web").await;
    let traces = scene.traces().await;
    assert!(traces.contains("berth.dev/berth on Ingress shop/secure"), "{traces:#?}");
    assert!(traces.contains("Placement shop/secure.ingress.berth"), "{traces:#?}");
    assert!(!traces.iter().any(|trace| trace.contains("shop/edge")), "{traces:#?}");
    assert_mentions(scene.cleanup(&[]).await.success(), &["Blocked\n  LoadBalancer "]);

    aws.set_deletion_protection(&secure.arn, false).unwrap();
    aws.by_hand("DeleteListener", &[("ListenerArn", text(&listener["Listeners"][0]["ListenerArn"]))]).unwrap();
    let own_group = |of: &berth_simulator::LoadBalancer| {
        let is_own = |id: &&String| aws.security_group(id).unwrap().tags.contains_key("berth.dev/load-balancer");
        of.security_groups.iter().find(is_own).unwrap().clone()
    };
    let (named, worn) = (own_group(&plain), own_group(&secure));
    let rule = aws.allow(node_security_group, 22..=22, &named);
    let instance = aws.add_instance(&network.public_subnets[0], &[&worn], &[]);
    let report = scene.report(1, &["--apply"]).await;
    assert_mentions(reason(&report, &named), &[&format!("someone else's rule in {node_security_group}")]);
    assert_mentions(reason(&report, &worn), &[&instance.id]);
    assert_eq!(kinds(&report, "blocked"), ["SecurityGroup"].into());
    assert!(aws.security_group(node_security_group).unwrap().rules.iter().any(|one| one.id == rule));
    assert_eq!((aws.load_balancers().len(), scene.traces().await.len()), (0, 0));
}

#[tokio::test]
async fn a_load_balancer_that_has_passed_to_another_owner_keeps_all_that_it_relies_on() {
    let scene = RemovalScene::built(bed().await).await;
    let Bed { aws, network, .. } = &scene.bed;
    let (plain, secure) = (scene.load_balancer("plain").await, scene.load_balancer("secure").await);
    let retag = [
        ("ResourceArns.member.1", secure.arn.as_str()),
        ("Tags.member.1.Key", "berth.dev/installation"),
        ("Tags.member.1.Value", "rebuilt-cluster/berth"),
    ];
    aws.by_hand("AddTags", &retag).unwrap();
    let tags = [("berth.dev/installation", &*format!("{}-2", scene.id))];
    let similar = aws.add_foreign_load_balancer("similar", Scheme::InternetFacing, &network.public_subnets, &[], &tags);
    aws.inject(Fault::error("DeleteLoadBalancer", "AccessDenied").containing(&plain.arn));

    let report = scene.report(1, &["--apply"]).await;
    assert_mentions(
        reason(&report, &aws.snapshot().imported_certificates[0].arn),
        &[&format!("{} relies on it", secure.name)],
    );
    assert_mentions(reason(&report, &plain.arn), &["AccessDenied"]);
    assert_eq!(kinds(&report, "failed"), ["LoadBalancer"].into());
    assert!(aws.load_balancer(&similar.arn).is_some());
    until_served(&scene.bed, "secure", "https", "shop/web").await;
    until_served(&scene.bed, "plain", "http", "shop/web").await;
}

#[tokio::test]
async fn a_load_balancer_whose_adoption_was_cut_short_stays() {
    let scene = RemovalScene::built(bed().await).await;
    let arn = scene.load_balancer("plain").await.arn;
    let tag = [("Tags.member.1.Key", "berth.dev/adopting"), ("Tags.member.1.Value", "true")];
    scene.bed.aws.by_hand("AddTags", &[("ResourceArns.member.1", &arn), tag[0], tag[1]]).unwrap();
    assert_mentions(reason(&scene.report(1, &["--apply"]).await, &arn), &["its adoption has not ended"]);
    until_served(&scene.bed, "plain", "http", "shop/web").await;
}

#[tokio::test]
async fn nothing_is_removed_while_the_lease_is_being_renewed() {
    let scene = RemovalScene::built(bed().await).await;
    let (api, id) = (&scene.bed.api, "ops/berth.berth.dev");
    api.apply_json(&json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"namespace": "ops", "name": "berth.berth.dev", "labels": {"berth.dev/controller": "berth"}},
        "spec": {"holderIdentity": "berth-0", "leaseDurationSeconds": 3600},
    }))
    .await;
    let renew = async {
        for count in 1.. {
            api.patch("Lease", id, json!({"spec": {"leaseTransitions": count}})).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let refused = async {
        scene.cleanup(&[]).await.success();
        assert_mentions(&scene.refusal(&["--apply"]).await, &[&format!("berth-0 holds the Lease {id}")]);
        assert_mentions(&scene.refusal(&["--apply", "--cluster-gone"]).await, &["holds the Lease"]);
    };
    tokio::select! { () = renew => unreachable!(), () = refused => {} }

    // Its holder has died without giving it up.
    api.patch("Lease", id, json!({"spec": {"leaseDurationSeconds": 1}})).await;
    scene.cleanup(&["--apply"]).await.success();
    scene.assert_nothing_is_left().await;
    assert!(api.get("Lease", id).await.is_none());
}
