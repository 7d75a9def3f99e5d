//! Crashes, between a write to AWS and its reply, and records that cannot be written or are lost.

use std::time::Duration;

use berth_simulator::{Fault, Snapshot};
use berth_testbed::json::id_of;
use berth_testbed::{Bed, Fatal, eventually};

use crate::support::*;

/// How much of everything there is. Ids differ from one build to the next.
fn amounts(aws: &Snapshot) -> [usize; 8] {
    let listeners = || aws.load_balancers.iter().flat_map(|one| &one.listeners);
    [
        aws.load_balancers.len(),
        listeners().count(),
        listeners().map(|listener| listener.rules.len()).sum(),
        aws.target_groups.len(),
        aws.targets.len(),
        aws.security_groups.len(),
        aws.security_groups.iter().map(|group| group.rules.len()).sum(),
        aws.auto_scaling_groups.iter().map(|group| group.target_groups.len()).sum(),
    ]
}

/// Builds and removes once undisturbed, and once with a crash after each write, and compares the two.
async fn survives_every_crash(bed: &Bed, manifest: Ingress, backend: &str) {
    let (id, at_first) = ("shop/web", bed.aws.snapshot());
    manifest.apply(bed).await;
    bed.berth.start(&[]);
    bed.expect_backend(id, &https(id, "/"), backend).await;
    bed.settle().await;
    let undisturbed = amounts(&bed.aws.snapshot());
    delete(&bed.api, id).await;
    until_restored(bed, &at_first).await;
    bed.berth.stop().await;

    manifest.apply(bed).await;
    let is_built = async || amounts(&bed.aws.snapshot()) == undisturbed && bed.published(id).await.is_some();
    assert!(bed.crash_until(Fatal::AwsWrites, is_built).await >= 4);
    bed.berth.start(&[]);
    bed.expect_backend(id, &https(id, "/"), backend).await;
    bed.settle().await;
    assert_eq!(amounts(&bed.aws.snapshot()), undisturbed);
    assert_eq!(bed.api.list("mlb").await.len(), 1);
    bed.berth.kill();

    bed.api.delete("Ingress", id).await;
    let is_gone = async || bed.aws.snapshot() == at_first && leftovers(&bed.api).await.is_empty();
    assert!(bed.crash_until(Fatal::AwsWrites, is_gone).await >= 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn in_nodes_mode_nothing_is_duplicated_or_leaked() {
    let bed = proxied_bed().await;
    survives_every_crash(&bed, ingress("shop/web").zalando_certificate(&certificate(&bed)), Bed::PROXY).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn for_a_routed_ingress_nothing_is_duplicated_or_leaked() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 2).await;
    survives_every_crash(&bed, ingress("shop/web").zalando_certificate(&certificate(&bed)), "shop/web").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_half_built_load_balancer_goes_if_its_ingress_went_meanwhile() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    for action in ["CreateLoadBalancer", "CreateTargetGroup", "AttachLoadBalancerTargetGroups"] {
        ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
        let armed = bed.kill_at(move |call| call.action == action);
        bed.berth.start(&[]);
        eventually(&format!("the controller calls {action}"), || async { !bed.berth.is_running() }).await;
        drop(armed);
        assert_ne!(bed.aws.snapshot(), at_first);

        bed.api.force_delete("Ingress", "shop/web").await;
        bed.berth.start(&[]);
        until_restored(&bed, &at_first).await;
        bed.berth.kill();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_aws_is_slow_to_show_after_a_crash_is_not_made_twice() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.aws.inject(Fault::late_visibility("CreateLoadBalancer", Duration::from_secs(3600)));
    let armed = bed.kill_at(|call| call.action == "CreateLoadBalancer");
    bed.berth.start(&[]);
    eventually("the load balancer is made", || async { !bed.berth.is_running() }).await;
    drop(armed);
    let made = bed.aws.snapshot();

    bed.berth.start(&[]);
    bed.berth.expect_ready().await;
    bed.let_it_sweep(2).await;
    let now = bed.aws.snapshot();
    assert_eq!((now.load_balancers.len(), now.security_groups.len()), (1, made.security_groups.len()));
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_built_that_is_not_on_record() {
    let bed = proxied_bed().await;
    bed.api.deny("create", "managedloadbalancers").await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    bed.berth.expect_logged("forbidden").await;
    bed.let_it_sweep(1).await;
    assert_eq!(bed.aws.writes(), []);

    bed.api.allow_all().await;
    until_proxied(&bed, "shop/web").await;
    assert_eq!(bed.aws.load_balancers().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn records_that_are_lost_come_back_without_a_change_in_aws() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    let served = until_proxied(&bed, "shop/web").await;
    bed.settle().await;

    for kinds in [&["mlb"][..], &["Placement"], &["mlb", "Placement", "BerthInstallation"]] {
        bed.berth.stop().await;
        let written = bed.aws.writes().len();
        for kind in kinds {
            for record in bed.api.list(kind).await {
                bed.api.force_delete(kind, &id_of(&record)).await;
            }
        }
        bed.berth.resume().await;
        until_load_balancer_says(&bed.api, &served.name, "Ready", "Active").await;
        until_claim_says(&bed.api, "shop/web", "Ready", &served.dns_name).await;
        bed.settle().await;
        assert_eq!(bed.writes_after(written), [""; 0], "without {kinds:?}");
    }
    delete(&bed.api, "shop/web").await;
    until_restored(&bed, &at_first).await;
}
