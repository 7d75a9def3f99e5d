//! Reads that fail or lie, replies that are lost, and a run that is killed.

use std::sync::Arc;

use berth_simulator::{CallOutcome, Fault, Simulator};
use berth_testbed::{Bed, assert_mentions};
use tokio::sync::Notify;

use crate::scene::*;

#[tokio::test]
async fn a_failed_read_is_not_nothing_there() {
    let scene = RemovalScene::built(bed().await).await;
    let Bed { api, aws, berth, .. } = &scene.bed;
    aws.take_calls();
    let whole = scene.report(0, &[]).await;
    let reads: std::collections::BTreeSet<_> = aws.take_calls().into_iter().map(|call| call.action).collect();
    assert!(reads.len() >= 13, "{reads:?}");
    for action in &reads {
        aws.inject(Fault::error(action, "AccessDenied"));
        assert_mentions(&scene.refusal(&["--apply"]).await, &[&format!("{action}: AccessDenied")]);
        aws.clear_faults();
    }

    aws.inject(Fault::error("ListHostedZones", "AccessDenied"));
    let listed = berth.command(&["cleanup"]).await;
    assert_eq!(listed.status, Some(1));
    assert_mentions(&listed.stdout, &[&scene.id]);
    assert_mentions(&scene.refusal(&[]).await, &["--skip route53"]);
    assert_mentions(scene.cleanup(&["--skip", "route53"]).await.success(), &["Not looked at: route53."]);
    aws.clear_faults();

    for action in ["DescribeLoadBalancers", "DescribeTargetGroups"] {
        let fault = aws.inject(Fault::empty_list(action).times(1));
        assert_eq!(scene.report(0, &[]).await, whole, "{action}");
        assert_eq!(aws.fault_hits(fault), 1, "{action}");
    }
    aws.inject(Fault::empty_list("DescribeSecurityGroups"));
    assert_mentions(&scene.refusal(&["--apply"]).await, &["DescribeSecurityGroups"]);
    aws.clear_faults();

    for kind in ["services", "placements", "leases"] {
        api.deny("list", kind).await;
        assert_mentions(&scene.refusal(&["--apply"]).await, &[&format!("cannot list {kind}")]);
        api.allow_all().await;
    }

    let mut config = aws.config();
    config.region = "us-west-2".to_owned();
    let elsewhere = Simulator::new(config).serve().await.unwrap();
    berth.use_aws(&elsewhere.endpoint(), "us-west-2");
    assert_mentions(&scene.refusal(&["--apply"]).await, &["set AWS_REGION to eu-central-1"]);
}

#[tokio::test]
async fn killed_after_each_write_it_goes_on_where_it_stopped() {
    let scene = RemovalScene::built(bed().await).await;
    let Bed { api, aws, .. } = &scene.bed;
    let mut kills = 0;
    // The cluster is left for last, so that it has to be cleared with the load balancers long gone.
    api.deny("patch", "ingresses").await;
    api.deny("delete", "placements").await;
    loop {
        let written = Arc::new(Notify::new());
        let notice = written.clone();
        aws.observe(move |aws, call| {
            if call.is_write && call.outcome == CallOutcome::Ok {
                aws.inject(Fault::error("*", "ServiceUnavailable"));
                notice.notify_one();
            }
        });
        // Dropping the command kills it.
        let was_killed = tokio::select! {
            biased;
            () = written.notified() => true,
            _ = scene.cleanup(&["--apply"]) => false,
        };
        aws.clear_observers();
        aws.clear_faults();
        if !was_killed && aws.snapshot() == scene.before {
            break;
        }
        kills += 1;
        assert!(kills < 60, "it does not come to an end: {:#?}", aws.snapshot());
    }
    assert!(kills >= 10, "{kills}");
    assert_eq!(kinds(&scene.report(1, &["--apply"]).await, "failed"), ["Address", "Placement"].into());
    api.allow_all().await;
    scene.cleanup(&["--apply"]).await.success();
    scene.assert_nothing_is_left().await;
}

#[tokio::test]
async fn lost_replies_are_harmless_and_a_wait_has_an_end() {
    let scene = RemovalScene::built(bed().await).await;
    let aws = &scene.bed.aws;
    let writes =
        ["DeleteLoadBalancer", "DeleteTargetGroup", "DeleteCertificate", "Revoke*", "ChangeResourceRecordSets"];
    let lost = writes.map(|action| aws.inject(Fault::lost_reply(action).times(1)));
    aws.inject(Fault::error("DeleteSecurityGroup", "DependencyViolation"));
    // Only the injected fault is to outlast the timeout.
    aws.configure(|config| config.delays = Default::default());
    let report = scene.report(1, &["--apply", "--timeout=1s"]).await;
    assert!(kinds(&report, "failed").contains("SecurityGroup"), "{report:#}");
    assert_mentions(report.to_string(), &["a longer --timeout"]);
    aws.clear_faults();
    scene.cleanup(&["--apply"]).await.success();
    assert_eq!(lost.map(|fault| aws.fault_hits(fault)), [1; 5]);
    scene.assert_nothing_is_left().await;
}
