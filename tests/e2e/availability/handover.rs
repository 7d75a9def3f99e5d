//! The lead passes on after SIGTERM, SIGKILL and SIGSTOP.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use berth_simulator::Fault;
use berth_testbed::sites::*;
use berth_testbed::{assert_mentions, eventually};
use serde_json::json;

use crate::pair::*;

#[tokio::test(flavor = "multi_thread")]
async fn on_sigterm_the_write_under_way_ends_and_then_the_warm_standby_takes_over() {
    let pair = Pair::led_with(&LONG_LEASE).await;
    pair.start_standby(&LONG_LEASE).await;
    pair.berth.expect_logged("standing by").await;
    pair.berth.expect_logged("is in force").await;
    pair.service("shop", "api", 80, 1).await;
    pair.scale(WEB, 2).await;
    until_registered(&pair, WEB).await;

    // AWS is slow to answer the first of several writes, and the signal comes meanwhile.
    let (leader, answered_at) = (pair.first.killer(), Arc::new(OnceLock::new()));
    let answer = answered_at.clone();
    pair.aws.observe(move |_, call| {
        if call.action == "CreateRule" && answer.get().is_none() {
            leader.terminate();
            std::thread::sleep(Duration::from_secs(1));
            answer.set(SystemTime::now()).unwrap();
        }
    });
    pair.web().and("/a", "api").and("/b", "web").and("/c", "api").apply(&pair).await;
    assert_eq!(pair.first.exit().await.code(), Some(0));
    for path in ["/a", "/c"] {
        until_routed(&pair, WEB, path, "api").await;
    }
    pair.scale(WEB, 3).await;
    until_registered(&pair, WEB).await;

    pair.assert_took_turns().await;
    let release = pair.lease_writes().into_iter().rfind(|write| write.by_first).unwrap();
    assert!(release.at > *answered_at.get().unwrap());
    assert!(pair.writes().iter().all(|write| !write.by_first || write.at < release.at));
    assert_eq!(pair.aws.writes().iter().find(|call| call.error_code().is_some()), None);
    assert_eq!(pair.aws.target_groups().len(), 2);
    pair.settle().await;
    pair.assert_silent().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_sigkill_the_standby_waits_out_the_default_lease_and_catches_up() {
    let pair = Pair::led_with(&[]).await;
    pair.start_standby(&[]).await;
    pair.first.kill();
    pair.scale(WEB, 3).await;
    pair.web().and("/new", "web").apply(&pair).await;

    until_registered(&pair, WEB).await;
    eventually("the edit is served", || async { has_rule_for(&pair, "/new") }).await;
    pair.assert_took_turns().await;
    // A slow machine can only make the wait longer.
    let renewed = pair.lease_writes().into_iter().rfind(|write| write.by_first).unwrap();
    assert!(pair.takeover().await.duration_since(renewed.at).unwrap() > Duration::from_secs(14));
    let lease = &pair.api.get("Lease", LEASE).await.unwrap()["spec"];
    assert_eq!((&lease["leaseDurationSeconds"], &lease["leaseTransitions"]), (&json!(15), &json!(1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_wakes_from_sigstop_amid_its_retries_writes_nothing_and_ends() {
    let pair = Pair::led_with(&SHORT_DEADLINE).await;
    pair.start_standby(&LONG_LEASE).await;
    pair.settle().await;

    // It freezes with a call to repeat as soon as it wakes.
    let throttling = pair.aws.inject(Fault::error("CreateRule", "Throttling"));
    let (leader, frozen) = (pair.first.killer(), Arc::new(OnceLock::new()));
    let (freezes, mut attempts) = (frozen.clone(), 0);
    pair.aws.observe(move |_, call| {
        attempts += usize::from(call.action == "CreateRule");
        if attempts == 4 && freezes.set(()).is_ok() {
            leader.freeze();
        }
    });
    pair.web().and("/undone", "web").apply(&pair).await;
    eventually("the leader is frozen", || async { frozen.get().is_some() }).await;
    pair.aws.clear_fault(throttling);
    pair.web().and("/new", "web").apply(&pair).await;
    pair.scale(WEB, 2).await;

    // Only now can the Lease run out.
    let shorter = json!({"spec": {"leaseDurationSeconds": 7}});
    pair.api.patch("Lease", LEASE, shorter).await;
    eventually("the edit is served", || async { has_rule_for(&pair, "/new") }).await;
    until_registered(&pair, WEB).await;
    let successor = holder(&pair.api, LEASE).await;

    pair.first.killer().thaw();
    assert_eq!(pair.first.exit().await.code(), Some(1));
    assert_mentions(pair.first.log(), &[&format!("has lost Lease {LEASE} to {successor:?}")]);
    pair.settle().await;
    pair.assert_took_turns().await;
    assert!(!has_rule_for(&pair, "/undone"));
    assert_eq!(holder(&pair.api, LEASE).await, successor);
}
