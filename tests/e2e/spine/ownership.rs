//! Berth changes only what carries its own installation's id.

use berth_simulator::Scheme;
use berth_testbed::{ApiServer, Bed, Berth, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_foreign_load_balancer_with_the_wanted_name_is_left_alone() {
    let bed = proxied_bed().await;
    let legacy_tags = [("kubernetes:application", "kube-ingress-aws-controller"), ("ClusterID", Bed::CLUSTER_ID)];
    let stack = bed.aws.security_group("ingress").unwrap().id;
    // With Berth's own settings, so that AWS would answer a create call with the foreign one.
    let squat = |tags: &[(&str, &str)]| {
        let certificate = certificate(&bed);
        let (name, subnets) = (name_for(Bed::CLUSTER_ID, &certificate), &bed.network.public_subnets);
        (certificate, bed.aws.add_foreign_load_balancer(&name, Scheme::InternetFacing, subnets, &[&stack], tags))
    };
    let mut foreign = vec![("shop/plain", squat(&[])), ("shop/legacy", squat(&legacy_tags))];
    bed.berth.start(&["--sweep-interval", "1h"]);
    bed.berth.expect_ready().await;
    // The controller has not seen this one, and finds out only by its create call.
    foreign.push(("shop/late", squat(&legacy_tags)));
    let before = bed.aws.snapshot();

    for (id, (certificate, _)) in &foreign {
        ingress(id).zalando_certificate(certificate).apply(&bed).await;
    }
    for (id, (_, theirs)) in &foreign {
        assert_ne!(until_proxied(&bed, id).await.name, theirs.name);
        assert_eq!(bed.aws.load_balancer(&theirs.arn).as_ref(), Some(theirs));
        delete(&bed.api, id).await;
    }
    until_restored(&bed, &before).await;
    for (_, (_, theirs)) in &foreign {
        assert_eq!(bed.aws.writes().into_iter().find(|call| call.mentions(&theirs.arn)), None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_cluster_with_the_same_id_reports_the_first_ones_resources_and_touches_none() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_routed(&bed, "shop/web", "/", "web").await;
    bed.settle().await;
    bed.berth.stop().await;
    let written = bed.aws.writes().len();

    let api = ApiServer::lease().await;
    let twin = Berth::new(BERTH);
    twin.use_cluster(&api).await.use_aws(&bed.server.endpoint(), &bed.aws.config().region);
    twin.start(&["--cluster-id", Bed::CLUSTER_ID, "--vpc-id", &bed.network.vpc, "--policy-settings", DELETE_AT_ONCE]);
    let warning = until_installation_says(&api, "Warned", "another installation").await;
    assert_mentions(&warning, &[&load_balancer_names(&bed)[0]]);
    bed.let_it_sweep(2).await;
    assert_eq!(bed.writes_after(written), [""; 0]);
    assert!(leftovers(&api).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_balancer_whose_tag_was_taken_off_is_not_deleted() {
    let bed = proxied_bed().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    // With no sweep, only a fresh read can show that the tag is gone.
    bed.berth.start(&["--sweep-interval", "1h"]);
    let arn = until_proxied(&bed, "shop/web").await.arn;
    bed.settle().await;
    let untag = [("ResourceArns.member.1", arn.as_str()), ("TagKeys.member.1", "berth.dev/installation")];
    bed.aws.by_hand("RemoveTags", &untag).unwrap();

    delete(&bed.api, "shop/web").await;
    eventually("the record goes", || async { leftovers(&bed.api).await.pop().map_or(Ok(()), Err) }).await;
    assert!(bed.aws.load_balancer(&arn).is_some());
}
