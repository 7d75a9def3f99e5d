//! `berth snapshot`, and `berth plan` with another policy on live or saved state.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use berth_testbed::json::{items, text};
use berth_testbed::{Berth, assert_mentions, scratch_folder};
use serde_json::{Value, json};

use crate::scene::*;

const SETTINGS: [&str; 2] = ["--policy-settings", r#"{"keepEmptySeconds": 0}"#];

async fn forecast(scene: &SwapScene, more: &[&str]) -> Value {
    serde_json::from_str(&scene.live(&[&["plan", "--live", "-o", "json"], more].concat()).await).unwrap()
}

fn names(scene: &SwapScene) -> BTreeSet<String> {
    scene.aws.load_balancers().into_iter().map(|one| one.name).collect()
}

fn id(claim: &Value) -> String {
    text(claim).trim_start_matches("Ingress/").to_owned()
}

/// Swaps, and holds what happens against what was foreseen. Gives the forecast.
async fn foresee_and_swap(scene: &SwapScene, source: &str, key: fn(&str) -> &str) -> Value {
    scene.settle().await;
    let (old_names, old, writes) = (names(scene), scene.addresses().await, scene.aws.writes().len());
    let report = forecast(scene, &[&["--policy", source][..], &SETTINGS].concat()).await;
    assert_eq!(scene.aws.writes().len(), writes);
    scene.offer("main", from(source)).await;
    let new = scene.expect_grouped(key).await;
    let name_at = |address: &str| scene.aws.load_balancer(address).unwrap().name;

    let mut foreseen = BTreeMap::new();
    for one in items(&report["loadBalancers"]) {
        assert_eq!(one["new"], !old_names.contains(text(&one["name"])));
        foreseen.extend(items(&one["members"]).iter().map(|member| (id(member), text(&one["name"]).to_owned())));
    }
    assert_eq!(foreseen, new.iter().map(|(id, address)| (id.clone(), name_at(address))).collect());
    let moved: Vec<_> = old.keys().filter(|id| old[*id] != new[*id]).cloned().collect();
    assert_eq!(items(&report["moves"]).iter().map(|one| id(&one["claim"])).collect::<Vec<_>>(), moved);
    for (one, id) in items(&report["moves"]).iter().zip(&moved) {
        let known = old.values().find(|address| **address == new[id]);
        assert_eq!(json!([one["hosts"], one["oldDnsName"], one["newDnsName"]]), json!([[host(id)], old[id], known]));
    }
    let deleted: BTreeSet<_> = items(&report["deleted"]).iter().map(|name| text(name).to_owned()).collect();
    assert_eq!(deleted, &old_names - &names(scene));
    let counts = json!([report["loadBalancersBefore"], report["loadBalancersAfter"]]);
    assert_eq!(counts, json!([old_names.len(), names(scene).len()]));
    report
}

#[tokio::test]
async fn what_a_live_plan_foresees_is_what_then_happens() {
    let (scene, _) = SwapScene::serving(&FOUR, &[]).await;
    scene.expect_grouped(by_certificate).await;
    let report = foresee_and_swap(&scene, "builtin:per-ingress", alone).await;
    for one in items(&report["loadBalancers"]) {
        assert_eq!(one["policyName"].is_string(), one["new"] == false, "{one}");
    }
    foresee_and_swap(&scene, "builtin:by-namespace", by_namespace).await;

    // Without --policy it is the LoadBalancerPolicy's, which has nothing left to do.
    scene.settle().await;
    let rest = forecast(&scene, &[]).await;
    assert_eq!(json!([rest["steps"], rest["moves"], rest["assumptions"]]), json!([[], [], []]));
    let other = forecast(&scene, &["--policy", "builtin:pack"]).await;
    assert_mentions(other["assumptions"].to_string(), &["though the LoadBalancerPolicy main is active"]);
}

#[tokio::test]
async fn a_snapshot_is_planned_on_with_no_cluster_and_no_aws() {
    let scene = SwapScene::new(&FOUR).await;
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": r#"{"note": "not-for-snapshots"}"#});
    scene.annotate("shop/a", applied).await;
    scene.annotate("shop/b", json!({"berth.dev/pin": "true"})).await;
    let hostile = "x\"]:::a;click;<script>%%{init}%%`";
    scene.serve(&[]).await;
    let addresses = scene.expect_grouped(by_certificate).await;
    scene.settle().await;
    let folder = scratch_folder();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let saved = path("today.json");
    scene.live(&["snapshot", "-o", &saved, "--auto-approve-moves", "1"]).await;
    assert!(!fs::read_to_string(&saved).unwrap().contains("not-for-snapshots"));

    let offline = Berth::new(env!("CARGO_BIN_EXE_berth"));
    let plan = async |more: &[&str]| offline.command(&[&["plan", "--snapshot", &saved], more].concat()).await.success();
    let from_saved: Value = serde_json::from_str(&plan(&["--policy", "builtin:pack", "-o", "json"]).await).unwrap();
    let from_live = forecast(&scene, &["--policy", "builtin:pack", "--auto-approve-moves", "1"]).await;
    for part in ["loadBalancers", "moves", "deleted", "steps"] {
        assert!(!items(&from_saved[part]).is_empty());
        assert_eq!(from_saved[part], from_live[part]);
    }
    let said = plan(&["--policy", "builtin:pack"]).await;
    assert_mentions(
        &said,
        &["2 before, 1 after (0 created, 1 deleted). 2 moves", "would now call it", "Needs approval"],
    );
    assert_mentions(&said, &[&addresses["shop/a"], &addresses["shop/b"]]);

    let mut edited = scene.manifest("blog/a");
    edited["metadata"]["annotations"][SCHEME] = "internal".into();
    fs::write(path("next.yaml"), format!("{edited}\n---\n{}", scene.manifest("shop/c"))).unwrap();
    let said = plan(&["-f", &path("next.yaml")]).await;
    assert_mentions(&said, &["2 before, 4 after (2 created, 0 deleted). 1 move,", "Ingress/blog/a: from"]);

    let refusing =
        ["--policy", berth_sandbox::fixtures::MISBEHAVING, "--policy-settings", r#"{"behaviour": "refuse-all"}"#];
    let chart = plan(&[&refusing[..], &["-o", "mermaid"]].concat()).await;
    assert_mentions(chart, &["Ingress/shop/a<br/>refused#58; RefusedByPolicy"]);

    // The default policy takes the certificate for the group's key, which the chart shows.
    let mut odd = scene.manifest("shop/c");
    odd["metadata"]["annotations"][CERTIFICATE] = hostile.into();
    fs::write(path("hostile.yaml"), format!("{edited}\n---\n{odd}")).unwrap();
    let chart = plan(&["-f", &path("hostile.yaml"), "-o", "mermaid"]).await;
    assert!(chart.starts_with("flowchart LR\n"));
    assert_mentions(&chart, &["click#59;#60;script#62;", "-. leaves .->"]);
    for line in chart.lines() {
        assert!([0, 2].contains(&line.matches('"').count()), "{line}");
        assert!(!["<script", "%%", "`"].iter().any(|syntax| line.contains(syntax)), "{line}");
    }
}
