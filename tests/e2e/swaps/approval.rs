//! The budget of moves, pins, evictions and the two ways to approve a plan.

use berth_testbed::json::{condition, items, text};
use berth_testbed::{assert_mentions, eventually};
use serde_json::{Value, json};

use crate::scene::*;

#[tokio::test]
async fn a_swap_over_budget_waits_whole_until_its_plan_is_named_in_the_spec() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--auto-approve-moves", "1"]).await;
    let before = scene.expect_grouped(by_certificate).await;
    let mut spec = from("builtin:by-namespace");
    scene.offer("main", spec.clone()).await;
    let waiting = scene.expect_policy("main", "shows its plan", |status| status["waitingPlan"].is_object()).await;
    let plan = &waiting["status"]["waitingPlan"];
    assert_eq!((&plan["count"], items(&plan["changes"]).len()), (&json!(2), 2));
    let how = &condition(&waiting, "WaitingForApproval").unwrap()["message"];
    assert_mentions(text(how), &["2 moves", "1 left", "berth policy approve", text(&plan["id"])]);

    spec["approvedPlan"] = "an-earlier-plan".into();
    scene.offer("main", spec.clone()).await;
    scene.service("news", "web", 80, 1).await;
    scene.service("shop", "next", 80, 1).await;
    for id in ["news/a", "shop/c"] {
        scene.add(id).await;
        scene.expect_served(id).await;
    }
    for id in ["shop/a", "shop/b"] {
        scene.set_backend(id, "next").await;
        scene.expect_service(id, "next").await;
    }
    scene.settle().await;
    let now = scene.addresses().await;
    assert!(before.iter().all(|(id, address)| now[id] == *address), "{now:?}");
    assert_eq!(scene.expect_waiting_plan().await["id"], plan["id"]);

    spec["approvedPlan"] = plan["id"].clone();
    scene.offer("main", spec).await;
    scene.expect_grouped(by_namespace).await;
    let done = scene.expect_policy("main", "has no plan", |status| status["waitingPlan"].is_null()).await;
    assert_eq!(condition(&done, "WaitingForApproval"), None);
    clients.assert_none_failed();
}

#[tokio::test]
async fn withdrawing_a_swap_that_waits_moves_nothing() {
    let (scene, _) = SwapScene::serving(&FOUR, &["--auto-approve-moves", "0"]).await;
    let before = scene.expect_grouped(by_certificate).await;
    scene.settle().await;
    let writes = scene.aws.writes().len();
    for source in ["builtin:by-namespace", "builtin:pack"] {
        scene.offer("main", from(source)).await;
        scene.expect_waiting_plan().await;
        scene.api.delete(POLICY, "main").await;
        scene.expect_in_force(builtin("by-certificate")).await;
        scene.settle().await;
        assert_eq!(scene.installation().await["status"]["waitingPlan"], Value::Null);
    }
    // The load balancers that a group takes over are tagged with its key.
    scene.aws.writes()[writes..].iter().for_each(|call| assert!(call.action.ends_with("Tags"), "{call}"));
    assert_eq!(scene.addresses().await, before);
}

#[tokio::test]
async fn with_the_flag_alone_budget_and_approval_survive_restarts() {
    let flags = |policy| ["--auto-approve-moves", "3", "--policy", policy];
    let (scene, clients) = SwapScene::serving(&FOUR, &flags("builtin:by-certificate")).await;
    let nothing = scene.berth.command(&["policy", "approve"]).await;
    assert_eq!(nothing.status, Some(1));
    assert_mentions(nothing.stderr, &["no plan"]);

    scene.berth.restart(&flags("builtin:by-namespace")).await;
    let before = scene.expect_grouped(by_namespace).await;
    scene.berth.restart(&flags("builtin:pack")).await;
    let plan = scene.expect_waiting_plan().await;
    assert_mentions(text(&plan["reason"]), &["2 moves", "1 left"]);

    let shown = scene.berth.command(&["policy", "approve", "--show"]).await.success();
    assert_mentions(shown, &[text(&plan["id"]), text(&plan["changes"][0]), text(&plan["changes"][1])]);
    assert_eq!(scene.berth.command(&["policy", "approve", "another-plan"]).await.status, Some(1));
    scene.settle().await;
    scene.assert_silent_during(scene.berth.resume()).await;
    assert_eq!(scene.addresses().await, before);

    scene.berth.kill();
    scene.berth.command(&["policy", "approve"]).await.success();
    scene.berth.resume().await;
    scene.expect_grouped(together).await;

    // An approval is good for one plan.
    scene.berth.restart(&flags("builtin:by-namespace")).await;
    assert_ne!(scene.expect_waiting_plan().await["id"], plan["id"]);
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_pinned_claim_holds_up_a_swap_that_the_budget_has_room_for() {
    let scene = SwapScene::new(&["blog/a", "shop/a", "shop/a2"]).await;
    scene.annotate("blog/a", json!({"berth.dev/pin": "true"})).await;
    let clients = scene.serve(&[]).await;
    scene.offer("main", from("builtin:by-namespace")).await;
    let plan = scene.expect_waiting_plan().await;
    assert_mentions(text(&plan["reason"]), &["pinned", "Ingress/blog/a"]);
    assert_mentions(scene.expect_reason("blog/a", "Moving", "MovePending").await, &[text(&plan["id"])]);
    scene.settle().await;
    assert_eq!(scene.aws.load_balancers().len(), 1);

    scene.berth.command(&["policy", "approve", text(&plan["id"])]).await.success();
    scene.expect_grouped(by_namespace).await;
    clients.assert_none_failed();
}

#[tokio::test]
async fn evictions_draw_on_the_budget_and_take_down_only_their_own_claims() {
    let (scene, clients) =
        SwapScene::serving(&FOUR, &["--policy", "builtin:by-namespace", "--auto-approve-moves", "1"]).await;
    let settings = json!({"publicNamespaces": ["shop"], "evict": true, "keepEmptySeconds": 0});
    scene.offer("main", json!({"source": "builtin:tenancy", "settings": settings})).await;
    let plan = scene.expect_waiting_plan().await;
    assert_mentions(plan["changes"].to_string(), &["evict Ingress/blog/a", "evict Ingress/blog/b"]);
    scene.settle().await;
    scene.expect_served("blog/a").await;

    ["blog/a", "blog/b"].iter().for_each(|id| clients.forget(id));
    scene.berth.command(&["policy", "approve"]).await.success();
    eventually("only the shop has addresses", || async { scene.addresses().await.keys().eq(["shop/a", "shop/b"]) })
        .await;
    scene.expect_grouped(by_namespace).await;
    assert_mentions(scene.explain("blog/a").await.concat(), &["Refused", "publicNamespaces"]);

    scene.api.delete(POLICY, "main").await;
    scene.expect_served("blog/a").await;
    clients.assert_none_failed();
}
