//! The Lease itself: where it is, who may use it, and its flags.

use berth_testbed::sites::*;
use berth_testbed::{Berth, assert_bad_input, assert_mentions, eventually};
use serde_json::json;

use crate::pair::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_replica_leads_by_default_and_writes_only_renewals_once_converged() {
    let scene = electing_scene().await;
    ingress(WEB).zalando_certificate(&certificate(&scene)).apply(&scene).await;
    for skipping in ["--dry-run", "--no-leader-election"] {
        scene.berth.restart(&[skipping]).await;
        scene.berth.expect_ready().await;
    }
    assert_eq!(scene.api.lease_writes(), []);

    scene.berth.restart(&[]).await;
    until_routed(&scene, WEB, "/", "web").await;
    scene.settle().await;
    let renewals = || scene.api.lease_writes().len();
    let before = renewals();
    scene.assert_silent_during(eventually("it renews", || async { renewals() >= before + 2 })).await;
    let lease = scene.api.get("Lease", LEASE).await.unwrap();
    assert_eq!(lease["metadata"]["labels"]["berth.dev/controller"], "berth");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lease_is_named_for_the_controller_made_again_if_deleted_and_given_up_if_taken() {
    let scene = electing_scene().await;
    let lease = "shop/blue.berth.dev";
    let start =
        || scene.berth.start(&["--controller-id", "blue", "--lease-namespace", "shop", "--lease-duration", "1h"]);
    let until_held =
        || eventually("it is held", || async { Some(holder(&scene.api, lease).await).filter(|it| !it.is_empty()) });
    start();
    let first = until_held().await;
    scene.berth.expect_ready().await;
    scene.api.delete("Lease", lease).await;
    assert_eq!(until_held().await, first);

    assert_eq!(scene.berth.stop().await.code(), Some(0));
    assert_eq!(holder(&scene.api, lease).await, "");
    start();
    assert_ne!(until_held().await, first);

    scene.api.patch("Lease", lease, json!({"spec": {"holderIdentity": "another"}})).await;
    assert_eq!(scene.berth.exit().await.code(), Some(1));

    // A standby that stops leaves the Lease alone.
    start();
    scene.berth.expect_logged("held by \"another\"").await;
    assert_eq!(scene.berth.stop().await.code(), Some(0));
    assert_eq!(holder(&scene.api, lease).await, "another");
}

#[tokio::test(flavor = "multi_thread")]
async fn another_clock_in_the_lease_neither_hastens_nor_delays_a_takeover() {
    let scene = electing_scene().await;
    ingress(WEB).zalando_certificate(&certificate(&scene)).apply(&scene).await;
    let lease = |renewed: &str, seconds: u32| {
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "berth.berth.dev"},
            "spec": {"holderIdentity": "another", "renewTime": renewed, "leaseDurationSeconds": seconds}})
    };
    scene.api.apply_json(&lease("2001-01-01T00:00:00.000000Z", 3600)).await;
    scene.berth.start(&[]);
    scene.berth.expect_ready().await;
    scene.let_it_sweep(1).await;
    assert_eq!((scene.aws.writes(), scene.api.controller_writes(), scene.api.lease_writes()), (vec![], vec![], vec![]));

    scene.api.apply_json(&lease("2201-01-01T00:00:00.000000Z", 1)).await;
    until_routed(&scene, WEB, "/", "web").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_cannot_use_the_lease_ends_and_says_what_it_needs() {
    let scene = electing_scene().await;
    ingress(WEB).zalando_certificate(&certificate(&scene)).apply(&scene).await;
    scene.berth.start(&["--lease-namespace", "absent"]);
    assert_eq!(scene.berth.exit().await.code(), Some(1));
    assert_mentions(scene.berth.log(), &["Lease absent/berth.berth.dev", "--lease-namespace"]);

    scene.api.deny("create", "leases").await;
    scene.berth.start(&[]);
    assert_eq!(scene.berth.exit().await.code(), Some(1));
    assert_mentions(scene.berth.log(), &["forbidden", &format!("create and update on Lease {LEASE}")]);
    assert_eq!((scene.aws.writes(), scene.api.controller_writes()), (vec![], vec![]));
}

#[tokio::test]
async fn durations_that_leave_no_margin_are_refused() {
    let berth = Berth::new(env!("CARGO_BIN_EXE_berth"));
    for (flag, part) in [
        ("--lease-duration=1s", "from 2s to 1h"),
        ("--lease-duration=2500ms", "whole seconds"),
        ("--lease-renew-deadline=13s", "four fifths of --lease-duration (15s)"),
        ("--lease-renew-deadline=500ms", "at least 1s"),
        ("--lease-renew-interval=6s", "half of --lease-renew-deadline (10s)"),
        ("--lease-namespace=Not/one", "--lease-namespace"),
    ] {
        assert_bad_input(&berth.command(&["run", flag]).await, &[part]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_may_not_renew_exits_and_names_the_permission() {
    let scene = electing_scene().await;
    scene.api.deny("update", "leases").await;
    scene.berth.start(&[]);
    assert_eq!(scene.berth.exit().await.code(), Some(1));
    assert!(scene.berth.log().contains("allow get, list, watch, create and update on"));
}
