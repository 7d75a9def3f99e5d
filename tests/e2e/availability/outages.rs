//! The API server goes away and comes back.

use berth_testbed::eventually;

use crate::pair::*;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_carries_on_through_a_restart_and_an_expired_watch_misses_and_removes_nothing() {
    let pair = Pair::led_with(&LONG_LEASE).await;
    let named = |id| ingress(id).certificate(&pair.certificate);
    named("shop/old").path("/old", "web").apply(&pair.api).await;
    until_routed(&pair, "shop/old", "/old", "web").await;
    pair.start_standby(&LONG_LEASE).await;
    pair.settle().await;
    let (leader, kept, before) = (holder(&pair.api, LEASE).await, pair.aws.load_balancers(), pair.aws.writes().len());

    // All of this happens while it has no watch, and the server that comes back knows no history.
    pair.first.killer().freeze();
    pair.api.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: unseen}}").await;
    pair.api.restart().await;
    pair.api.delete("Ingress", "shop/old").await;
    named("shop/new").apply(&pair.api).await;
    pair.scale(WEB, 2).await;
    pair.first.killer().thaw();

    until_logged(&pair.first, "the watch of ingresses has expired").await;
    until_routed(&pair, "shop/new", "/", "web").await;
    until_gone(&pair.api, "Ingress", "shop/old").await;
    pair.until_registered(WEB).await;
    pair.settle().await;

    let listeners = kept.into_iter().flat_map(|one| one.listeners);
    let rules = listeners.flat_map(|listener| listener.rules).filter(|rule| rule.hosts == [host("shop/old")]);
    let old_rules: Vec<_> = rules.map(|rule| rule.arn).collect();
    for call in pair.aws.writes().into_iter().skip(before) {
        let removes = ["De", "Re"].iter().any(|verb| call.action.starts_with(verb)) && call.action != "RegisterTargets";
        assert!(!removes || old_rules.iter().any(|arn| call.mentions(arn)), "{call}");
    }
    assert!(!has_rule_for(&pair, "/old"));
    assert!(pair.writes().iter().all(|write| write.by_first));
    assert_eq!(holder(&pair.api, LEASE).await, leader);

    // The standby's watches have come through too.
    pair.first.stop().await;
    pair.scale(WEB, 1).await;
    pair.until_registered(WEB).await;
    pair.assert_took_turns().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_cannot_renew_stops_writing_until_it_can() {
    let bed = electing_bed().await;
    ingress(WEB).certificate(&certificate(&bed)).path("/api", "web").apply(&bed.api).await;
    bed.berth.start(&SHORT_DEADLINE);
    until_routed(&bed, WEB, "/api", "web").await;
    bed.settle().await;
    let leader = holder(&bed.api, LEASE).await;

    bed.api.stop();
    let is_paused = |line: &str| line.contains("nothing is written until") && line.contains("Connect");
    eventually("it has stopped writing", || async { bed.berth.log().lines().any(is_paused) }).await;
    // Mending this takes no API server.
    for rule in bed.aws.load_balancers().into_iter().flat_map(|one| one.listeners).flat_map(|one| one.rules) {
        bed.aws.by_hand("DeleteRule", &[("RuleArn", &rule.arn)]).unwrap();
    }
    let before = bed.aws.writes().len();
    let_it_sweep(&bed, 3).await;
    assert_eq!(writes_after(&bed, before), [""; 0]);

    bed.api.restart().await;
    until_routed(&bed, WEB, "/", "web").await;
    bed.scale(WEB, 2).await;
    until_registered(&bed, WEB).await;
    assert_eq!(holder(&bed.api, LEASE).await, leader);
}
