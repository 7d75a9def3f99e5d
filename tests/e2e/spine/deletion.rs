//! Deleting takes evidence, and what cannot be read is never taken for gone.

use berth_simulator::Fault;
use berth_testbed::eventually;
use serde_json::json;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_list_call_removes_nothing_and_duplicates_nothing() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    for id in ["shop/a", "shop/b"] {
        ingress(id).zalando_certificate(&certificate(&bed)).apply(&bed).await;
    }
    bed.berth.start(&[]);
    let served = [until_proxied(&bed, "shop/a").await, until_proxied(&bed, "shop/b").await];
    bed.settle().await;
    let written = bed.aws.writes().len();

    let lists = ["LoadBalancers", "Tags", "TargetGroups", "Listeners", "SecurityGroups", "AutoScalingGroups"];
    let denied = lists.map(|list| vec![Fault::error(&format!("Describe{list}"), "AccessDenied")]);
    let on_page_two = vec![
        Fault::small_pages("DescribeLoadBalancers", 1),
        Fault::error("DescribeLoadBalancers", "AccessDenied").containing("Marker="),
    ];
    for faults in denied.into_iter().chain([on_page_two]) {
        let what = format!("{faults:?}");
        let last = faults.into_iter().map(|fault| bed.aws.inject(fault)).collect::<Vec<_>>().pop().unwrap();
        eventually(&format!("{what} strikes twice"), || async { bed.aws.fault_hits(last) >= 2 }).await;
        bed.aws.clear_faults();
        assert_eq!(bed.writes_after(written), [""; 0], "{what}");
        assert_eq!(bed.published("shop/a").await.as_ref(), Some(&served[0].dns_name), "{what}");
    }

    // A new process has no earlier read to fall back on.
    bed.berth.stop().await;
    let fault = bed.aws.inject(Fault::error("DescribeLoadBalancers", "AccessDenied"));
    bed.api.delete("Ingress", "shop/b").await;
    bed.berth.resume().await;
    bed.berth.expect_logged("AccessDenied").await;
    eventually("the list fails again and again", || async { bed.aws.fault_hits(fault) >= 3 }).await;
    bed.settle().await;
    assert_eq!(bed.writes_after(written), [""; 0]);
    assert_eq!(until_proxied(&bed, "shop/a").await, served[0]);
    assert_eq!(bed.api.list("mlb").await.len(), 2);

    bed.aws.clear_faults();
    delete(&bed.api, "shop/a").await;
    until_restored(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ingresses_that_cannot_be_listed_are_not_taken_for_deleted() {
    let bed = proxied_bed().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
    bed.settle().await;

    bed.api.deny("list", "ingresses").await;
    bed.assert_silent_during(async {
        bed.berth.resume().await;
        bed.berth.expect_logged("forbidden").await;
    })
    .await;
    assert_eq!(bed.berth.probe("/readyz").await, Some(503));
    bed.api.allow_all().await;
    bed.berth.expect_ready().await;
    until_proxied(&bed, "shop/web").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deletion_protection_set_by_hand_keeps_the_load_balancer_but_not_the_ingress() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    // With no sweep, only a fresh read can show the protection.
    bed.berth.start(&["--sweep-interval", "1h"]);
    let protected = until_proxied(&bed, "shop/web").await;
    bed.settle().await;
    bed.aws.set_deletion_protection(&protected.arn, true).unwrap();

    delete(&bed.api, "shop/web").await;
    until_load_balancer_says(&bed.api, &protected.name, "Kept", "DeletionProtection").await;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&[])).await;
    let kept = bed.aws.load_balancer(&protected.arn).unwrap();
    assert_eq!(kept.attributes["deletion_protection.enabled"], "true");

    bed.aws.set_deletion_protection(&protected.arn, false).unwrap();
    until_restored(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_deletion_budget_is_counted_across_a_restart() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    for id in ["shop/a", "shop/b"] {
        ingress(id).zalando_certificate(&certificate(&bed)).apply(&bed).await;
    }
    bed.berth.start(&["--max-deletions-per-hour", "1"]);
    until_proxied(&bed, "shop/a").await;
    let second = until_proxied(&bed, "shop/b").await;
    delete(&bed.api, "shop/a").await;
    eventually("the first load balancer goes", || async { load_balancer_names(&bed) == [second.name.clone()] }).await;

    bed.berth.kill();
    bed.berth.resume().await;
    delete(&bed.api, "shop/b").await;
    until_load_balancer_says(&bed.api, &second.name, "Kept", "--max-deletions-per-hour (1)").await;
    bed.let_it_sweep(1).await;
    assert_eq!(load_balancer_names(&bed), [second.name]);

    bed.berth.restart(&["--max-deletions-per-hour", "2"]).await;
    until_restored(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_load_balancer_waits_for_its_ingress_and_goes_at_the_time_the_policy_named() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    let web = ingress("shop/web").zalando_certificate(&certificate(&bed));
    web.apply(&bed).await;
    bed.berth.start(&["--policy-settings", "{}"]);
    let first = until_proxied(&bed, "shop/web").await;
    delete(&bed.api, "shop/web").await;
    until_load_balancer_says(&bed.api, &first.name, "Kept", "KeptByPolicy").await;
    web.apply(&bed).await;
    assert_eq!(until_proxied(&bed, "shop/web").await.arn, first.arn);

    // With no sweep to wake it, only the policy's own time can.
    bed.berth.restart(&["--policy-settings", r#"{"keepEmptySeconds": 2}"#, "--sweep-interval", "1h"]).await;
    delete(&bed.api, "shop/web").await;
    until_restored(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_happened_while_the_controller_was_down_is_tidied() {
    const GROUP: &str = "alb.ingress.kubernetes.io/group.name";
    let bed = bed().await;
    let at_first = bed.aws.snapshot();
    bed.service("shop", "web", 80, 1).await;
    let certificate = certificate(&bed);
    for (id, group) in [("shop/moved", "one"), ("shop/stays", "two"), ("shop/forced", "three")] {
        ingress(id).zalando_certificate(&certificate).with(GROUP, group).apply(&bed).await;
    }
    bed.berth.start(&["--move-settle", "0s", "--move-drain", "0s"]);
    for id in ["shop/moved", "shop/stays", "shop/forced"] {
        until_routed(&bed, id, "/", "web").await;
    }
    let kept = load_balancer_of(&bed, "shop/stays").await;

    bed.berth.kill();
    bed.api.patch("Ingress", "shop/moved", json!({"metadata": {"annotations": {GROUP: "two"}}})).await;
    bed.api.force_delete("Ingress", "shop/forced").await;
    bed.berth.resume().await;
    eventually("one load balancer is left", || async { load_balancer_names(&bed) == [kept.name.clone()] }).await;
    assert_eq!(bed.address("shop/moved").await, kept.dns_name);
    until_routed(&bed, "shop/moved", "/", "web").await;

    delete(&bed.api, "shop/moved").await;
    delete(&bed.api, "shop/stays").await;
    until_restored(&bed, &at_first).await;
}
