//! The API server goes away and comes back.

use berth_testbed::eventually;
use berth_testbed::sites::*;

use crate::pair::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_carries_on_through_a_restart_and_an_expired_watch_misses_and_removes_nothing() {
    let pair = Pair::led_with(&LONG_LEASE).await;
    let named = |id| ingress(id).zalando_certificate(&pair.certificate);
    named("shop/old").and("/old", "web").apply(&pair).await;
    until_routed(&pair, "shop/old", "/old", "web").await;
    pair.start_standby(&LONG_LEASE).await;
    pair.settle().await;
    let (leader, kept, before) = (holder(&pair.api, LEASE).await, pair.aws.load_balancers(), pair.aws.writes().len());

    // All of this happens while it has no watch, and the server that comes back knows no history.
    pair.first.killer().freeze();
    pair.api.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: unseen}}").await;
    pair.api.restart().await;
    pair.api.delete("Ingress", "shop/old").await;
    named("shop/new").apply(&pair).await;
    pair.scale(WEB, 2).await;
    pair.first.killer().thaw();

    pair.first.expect_logged("the watch of ingresses has expired").await;
    until_routed(&pair, "shop/new", "/", "web").await;
    pair.api.expect_gone("Ingress", "shop/old").await;
    until_registered(&pair, WEB).await;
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
    until_registered(&pair, WEB).await;
    pair.assert_took_turns().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_cannot_renew_stops_writing_until_it_can() {
    let scene = electing_scene().await;
    ingress(WEB).zalando_certificate(&certificate(&scene)).and("/api", "web").apply(&scene).await;
    scene.berth.start(&SHORT_DEADLINE);
    until_routed(&scene, WEB, "/api", "web").await;
    scene.settle().await;
    let leader = holder(&scene.api, LEASE).await;

    scene.api.stop();
    let is_paused = |line: &str| line.contains("nothing is written until") && line.contains("Connect");
    eventually("it has stopped writing", || async { scene.berth.log().lines().any(is_paused) }).await;
    // Mending this takes no API server.
    for rule in scene.aws.load_balancers().into_iter().flat_map(|one| one.listeners).flat_map(|one| one.rules) {
        scene.aws.by_hand("DeleteRule", &[("RuleArn", &rule.arn)]).unwrap();
    }
    let before = scene.aws.writes().len();
    scene.let_it_sweep(3).await;
    assert_eq!(scene.writes_after(before), [""; 0]);

    scene.api.restart().await;
    until_routed(&scene, WEB, "/", "web").await;
    scene.scale(WEB, 2).await;
    until_registered(&scene, WEB).await;
    assert_eq!(holder(&scene.api, LEASE).await, leader);
}
