//! Policies that cannot be loaded, fail their trial or misbehave once they are in force.

use std::fs;

use berth_testbed::json::{condition, text};
use berth_testbed::{assert_mentions, eventually, scratch_folder};
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn whichever_step_fails_the_old_policy_stays() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--policy", "builtin:by-namespace"]).await;
    let addresses = scene.expect_grouped(by_namespace).await;
    scene.settle().await;
    let writes = scene.aws.writes().len();
    let folder = scratch_folder();
    let file = |name: &str, content: &[u8]| {
        fs::write(folder.path().join(name), content).unwrap();
        from(folder.path().join(name).to_str().unwrap())
    };
    let offers = [
        (from("builtin:pakc"), "spec.source"),
        (json!({"source": "builtin:pack", "pullSecret": "no namespace"}), "spec.pullSecret"),
        (from(folder.path().join("absent.wasm").to_str().unwrap()), "absent.wasm"),
        (file("text.wasm", b"not a module"), "text.wasm"),
        (file("empty.wasm", &wat::parse_str("(component)").unwrap()), "berth:policy"),
        (json!({"source": "builtin:pack", "settings": {"keepEmptySeconds": "soon"}}), "soon"),
        (misbehaving(json!({"behaviour": "error"})), "told to fail"),
        (misbehaving(json!({"behaviour": "loop"})), "fuel"),
        (misbehaving(json!({"behaviour": "leave-out", "claim": "b"})), "Ingress/blog/b"),
        (misbehaving(json!({"behaviour": "trap-on-claim", "claim": "b"})), "told to trap"),
    ];
    for (spec, cause) in offers {
        scene.offer("main", spec).await;
        scene.expect_failure("main", cause).await;
        let object = scene.api.get(POLICY, "main").await.unwrap();
        let ready = condition(&object, "Ready").unwrap();
        assert_eq!(ready["status"], "False");
        assert_mentions(text(&ready["message"]), &[cause, "by-namespace", "stays in force"]);
    }
    scene.assert_converged().await;
    assert_eq!((scene.aws.writes().len(), scene.addresses().await), (writes, addresses));

    scene.add("shop/c").await;
    scene.expect_served("shop/c").await;
    scene.expect_grouped(by_namespace).await;

    scene.offer("main", from("builtin:by-namespace")).await;
    assert_eq!(scene.expect_policy_state("main", "Active").await["status"]["lastError"], Value::Null);
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_policy_that_cannot_name_a_load_balancer_fails_its_trial_even_over_budget() {
    let (scene, _) = SwapScene::serving(&FOUR, &["--policy", "builtin:pack", "--auto-approve-moves", "0"]).await;
    for (behaviour, cause) in [("illegal-name", "not a name"), ("trap", "told to trap")] {
        scene.offer("main", misbehaving(json!({"behaviour": behaviour, "onlyIn": "name"}))).await;
        scene.expect_failure("main", cause).await;
    }
    scene.expect_in_force(builtin("pack")).await;
}

#[tokio::test]
async fn a_restart_does_not_let_in_a_policy_that_failed_its_trial() {
    let (scene, _) = SwapScene::serving(&FOUR, &["--policy", "builtin:by-namespace"]).await;
    let addresses = scene.expect_grouped(by_namespace).await;
    scene.offer("main", misbehaving(json!({"behaviour": "leave-out"}))).await;
    scene.expect_failure("main", "on the live snapshot").await;

    scene.berth.resume().await;
    scene.berth.expect_logged("the recorded placements stand in").await;
    scene.settle().await;
    scene.expect_failure("main", "on the live snapshot").await;
    scene.expect_in_force(builtin("by-namespace")).await;
    assert_eq!(scene.addresses().await, addresses);
}

#[tokio::test]
async fn a_policy_that_comes_with_a_restart_has_its_trial_too() {
    let (scene, _) = SwapScene::serving(&FOUR, &["--policy", "builtin:pack"]).await;
    let addresses = scene.expect_grouped(together).await;
    let settings = json!({"behaviour": "trap-on-claim", "claim": "b"}).to_string();
    scene.berth.restart(&["--policy", berth_sandbox::fixtures::MISBEHAVING, "--policy-settings", &settings]).await;
    scene.berth.expect_logged("the recorded placements stand in: on the live snapshot, Ingress/blog/b").await;
    scene.settle().await;
    scene.expect_in_force(builtin("pack")).await;
    assert_eq!(scene.addresses().await, addresses);
}

#[tokio::test]
async fn with_no_policy_at_start_edits_go_on_and_no_other_policy_steps_in() {
    let folder = scratch_folder();
    let file = folder.path().join("policy.wasm");
    fs::write(&file, builtin("by-namespace")).unwrap();
    let scene = SwapScene::new(&FOUR).await;
    scene.offer("main", from(file.to_str().unwrap())).await;
    let clients = scene.serve(&[]).await;

    fs::remove_file(&file).unwrap();
    scene.berth.resume().await;
    eventually("the Installation says that there is no policy", || async {
        condition(&scene.installation().await, "PolicyWorks").is_some_and(|works| works["status"] == "False")
    })
    .await;
    scene.expect_failure("main", "policy.wasm").await;

    scene.service("shop", "next", 80, 1).await;
    scene.set_backend("shop/a", "next").await;
    scene.add("shop/c").await;
    for id in ["blog/a", "blog/b"] {
        clients.forget(id);
        scene.api.delete("Ingress", id).await;
    }
    scene.expect_service("shop/a", "next").await;
    scene.expect_reason("shop/c", "Accepted", "WaitingForPolicy").await;
    eventually("the deleted Ingresses are gone", || async { scene.api.list("Ingress").await.len() == 3 }).await;
    scene.settle().await;
    assert_eq!((scene.published("shop/c").await, scene.aws.load_balancers().len()), (None, 2));

    fs::write(&file, builtin("by-namespace")).unwrap();
    scene.expect_served("shop/c").await;
    scene.expect_grouped(by_namespace).await;
    assert_eq!(clients.address_changes(), 0);
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_policy_that_refuses_every_claim_takes_nothing_down() {
    let (scene, clients) = SwapScene::serving(&FOUR, &[]).await;
    let addresses = scene.expect_grouped(by_certificate).await;
    scene.settle().await;
    let writes = scene.aws.writes().len();

    scene.offer("main", misbehaving(json!({"behaviour": "refuse-all"}))).await;
    scene.expect_policy_state("main", "Active").await;
    scene.add("shop/c").await;
    for id in FOUR.into_iter().chain(["shop/c"]) {
        eventually("the refusal is shown", || async { scene.explain(id).await.concat().contains("told to refuse") })
            .await;
    }
    scene.settle().await;
    assert_eq!((scene.aws.writes().len(), scene.addresses().await), (writes, addresses));

    let registered = scene.count_calls("RegisterTargets");
    scene.scale("shop/web", 2).await;
    eventually("targets stay current", || async { scene.count_calls("RegisterTargets") > registered }).await;
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_policy_that_changes_its_mind_on_every_call_stops_at_the_budget() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--auto-approve-moves", "5"]).await;
    scene.offer("main", misbehaving(json!({"behaviour": "change-mind"}))).await;
    scene.expect_waiting_plan().await;
    eventually("the moves that had begun are over", || async {
        scene.leftover(&scene.addresses().await).await.map_or(Ok(()), Err)
    })
    .await;
    scene.assert_converged().await;
    assert!(scene.installation().await["status"]["moves"].as_object().unwrap().len() <= 5);
    assert!(clients.address_changes() <= 5);
    clients.assert_none_failed();
}
