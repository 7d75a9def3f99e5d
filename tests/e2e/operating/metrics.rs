//! The metrics have the values that follow from what was done.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_sandbox::{builtin, fixtures};
use berth_simulator::{Config, Fault};
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::scrape::Scrape;
use crate::tools::promtool;

pub fn digest_of(name: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(builtin(name).unwrap())))
}

fn site(name: &str) -> Ingress {
    Ingress::site(name, "web")
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_throttles_claims_and_quotas_are_what_the_simulator_saw() {
    let mut config = Config::quick();
    (config.quotas.load_balancers, config.delays.provisioning) = (7, Duration::from_secs(2));
    let scene = Scene::unstarted(config).await;
    scene.services("shop", &["web"]).await;
    scene.aws.inject(Fault::error("CreateRule", "Throttling").times(3));
    scene.aws.inject(Fault::error("CreateTargetGroup", "AccessDenied").times(1));
    scene.aws.inject(Fault::lost_reply("RegisterTargets").times(1));
    site("a").group("pair").apply(&scene).await;
    site("b").group("pair").apply(&scene).await;
    site("typo").with("scheme", "sideways").apply(&scene).await;
    scene.berth.start(&["--sweep-interval", "1h", "--quota", "rules=40"]);
    scene.expect("shop/b", &[("http://b.example.com/", "shop/web")]).await;
    scene.settle().await;

    let mut calls: BTreeMap<String, f64> = BTreeMap::new();
    for call in scene.aws.calls() {
        *calls.entry(format!("berth_aws_calls_total call={}", call.action)).or_default() += 1.0;
    }
    let total = calls.values().sum();
    let rules = scene.listener("shop/a", 80).await.rules.len() as f64;
    let mut wanted = vec![
        ("berth_aws_calls_total", total),
        ("berth_aws_call_duration_seconds_count", total),
        ("berth_aws_throttles_total", 3.0),
        ("berth_aws_throttles_total service=elasticloadbalancing", 3.0),
        ("berth_aws_failures_total cause=denied", 1.0),
        ("berth_aws_failures_total cause=unanswered", 1.0),
        ("berth_claims", 3.0),
        ("berth_claims kind=Ingress state=Serving", 2.0),
        ("berth_claims state=Refused", 1.0),
        ("berth_claims_troubled", 1.0),
        ("berth_claims_troubled trouble=not_accepted", 1.0),
        ("berth_load_balancers state=Active", 1.0),
        ("berth_load_balancers_blocked", 0.0),
        ("berth_quota_used quota=load-balancers", 1.0),
        ("berth_quota_limit quota=load-balancers", 7.0),
        ("berth_quota_used quota=rules", rules),
        ("berth_quota_limit quota=rules", 40.0),
        ("berth_convergence_duration_seconds_count", 2.0),
        // Neither can be served before its load balancer is.
        ("berth_convergence_duration_seconds_bucket change=create le=1", 0.0),
        ("berth_unconverged_age_seconds", 0.0),
        ("berth_policy_call_duration_seconds_count function=name", 1.0),
        ("berth_policy_failures_total", 0.0),
    ];
    wanted.extend(calls.iter().map(|(selector, count)| (selector.as_str(), *count)));
    let before = Scrape::showing(&scene.berth, &wanted).await;
    let policy_calls = before.sum("berth_policy_calls_total");
    assert_eq!(policy_calls, before.sum("berth_policy_call_duration_seconds_count"));
    assert!(before.sum("berth_policy_fuel_total function=group") > 1000.0);
    assert!((1e-6..0.5).contains(&before.sum("berth_policy_fuel_ratio")));

    scene.scale("shop/web", 3).await;
    scene.expect_targets("shop/web", scene.pods("shop/web").iter().map(|pod| pod.address)).await;
    assert_eq!(Scrape::of(&scene.berth).await.sum("berth_policy_calls_total"), policy_calls);

    let failing = scene.aws.inject(Fault::error("*Rule", "ServiceUnavailable").writes_only());
    site("a").group("pair").prefix("more.example.com", "/", "web").apply(&scene).await;
    eventually("the edit ages", || async { Scrape::of(&scene.berth).await.sum("berth_unconverged_age_seconds") > 1.0 })
        .await;
    scene.aws.clear_fault(failing);
    scene.delete("shop/b").await;
    let done = [
        ("berth_convergence_duration_seconds_count change=edit", 1.0),
        ("berth_convergence_duration_seconds_count change=remove", 1.0),
        ("berth_unconverged_age_seconds", 0.0),
        ("berth_claims", 2.0),
        ("berth_moves_total", 0.0),
    ];
    assert!(Scrape::showing(&scene.berth, &done).await.sum("berth_convergence_duration_seconds_sum change=edit") > 1.0);

    scene.api.deny("create", "placements").await;
    site("c").apply(&scene).await;
    let failures = || async { Scrape::of(&scene.berth).await.sum("berth_kubernetes_write_failures_total") > 1.0 };
    eventually("failed writes are counted", failures).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_swap_shows_its_policy_and_its_moves() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.services("shop", &["web"]).await;
    for name in ["a", "b", "c"] {
        site(name).apply(&scene).await;
    }
    scene.berth.start(&["--policy", "builtin:by-namespace", "--auto-approve-moves", "0", "--move-drain", "1h"]);
    let in_force = |name| format!("berth_policy_info name={name} digest={}", digest_of(name));
    Scrape::showing(&scene.berth, &[("berth_claims state=Serving", 3.0), (&in_force("by-namespace"), 1.0)]).await;

    let offer = async |source: &str| {
        let spec = json!({"controller": "berth", "source": source});
        let kind = json!({"apiVersion": "berth.dev/v1alpha1", "kind": "LoadBalancerPolicy"});
        let mut object = json!({"metadata": {"name": "main"}, "spec": spec});
        object.as_object_mut().unwrap().extend(kind.as_object().unwrap().clone());
        scene.api.apply_json(&object).await;
    };
    offer("configmap://shop/missing/policy.wasm").await;
    let stays = [("berth_policy_loaded", 0.0), ("berth_policy_working", 1.0), (&in_force("by-namespace"), 1.0)];
    Scrape::showing(&scene.berth, &stays).await;

    offer("builtin:per-ingress").await;
    let waits = [
        ("berth_policy_loaded", 1.0),
        ("berth_policy_info", 1.0),
        (&in_force("per-ingress"), 1.0),
        ("berth_moves_in_progress phase=awaiting_approval", 2.0),
        ("berth_moves_total", 0.0),
    ];
    Scrape::showing(&scene.berth, &waits).await;
    scene.berth.command(&["policy", "approve"]).await.success();
    let moved = [
        ("berth_moves_total", 2.0),
        ("berth_convergence_duration_seconds_count change=move", 2.0),
        ("berth_moves_in_progress", 2.0),
        ("berth_moves_in_progress phase=draining", 2.0),
        ("berth_load_balancers", 3.0),
    ];
    Scrape::showing(&scene.berth, &moved).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_misbehaving_policys_failures_are_counted_by_cause() {
    let scene = Scene::unstarted(Config::quick()).await;
    site("a").apply(&scene).await;
    for (behaviour, cause) in [("trap", "trap"), ("error", "error"), ("allocate", "memory")] {
        let settings = json!({"behaviour": behaviour}).to_string();
        scene.berth.restart(&["--policy", fixtures::MISBEHAVING, "--policy-settings", &settings]).await;
        eventually("every call has failed, and for that cause", || async {
            let scrape = Scrape::of(&scene.berth).await;
            let (calls, failures) = (
                scrape.sum("berth_policy_calls_total"),
                scrape.sum(&format!("berth_policy_failures_total cause={cause}")),
            );
            let holds = calls > 0.0 && calls == failures && scrape.find("berth_policy_working") == Some(0.0);
            if holds { Ok(()) } else { Err(scrape.0) }
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_says_nothing_of_claims_until_it_leads() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.services("shop", &["web"]).await;
    site("a").apply(&scene).await;
    scene.berth.omit_default("--no-leader-election").start(&[]);
    let leading = [("berth_leader", 1.0), ("berth_claims state=Serving", 1.0)];
    let leader = Scrape::showing(&scene.berth, &leading).await;

    let replica = scene.berth.replica(&scene.api);
    replica.start(&[]);
    eventually("the standby plans", || async { Scrape::of(&replica).await.sum("berth_policy_calls_total") > 0.0 })
        .await;
    let version = format!("berth_build_info controller_id=berth version={}", env!("CARGO_PKG_VERSION"));
    let standby =
        Scrape::showing(&replica, &[("berth_leader", 0.0), (&version, 1.0), ("berth_policy_info", 1.0)]).await;
    promtool(&["check", "metrics"], &standby.0);
    let is_leaders =
        |name: &str| leader.0.lines().any(|it| it.contains(&format!("{name} ")) && it.ends_with("Leader only"));
    let shared: Vec<_> = leader.families().into_iter().filter(|(name, _)| !is_leaders(name)).collect();
    assert_eq!(Vec::from_iter(standby.families()), shared);
    assert_eq!(standby.find("berth_claims"), None);

    scene.berth.stop().await;
    Scrape::showing(&replica, &leading).await;
}
