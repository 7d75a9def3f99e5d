//! What a LoadBalancerPolicy does in each mode, and what its status says.

use berth_testbed::assert_mentions;
use berth_testbed::json::{condition, items, text};
use serde_json::{Value, json};

use crate::scene::*;

fn shadow(source: &str) -> Value {
    let mut spec = from(source);
    spec["mode"] = "Shadow".into();
    spec
}

#[tokio::test]
async fn an_active_one_overrides_the_flag_until_it_is_deleted() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--policy", "builtin:by-namespace"]).await;
    scene.offer("theirs", json!({"source": "builtin:per-ingress", "controller": "another"})).await;
    scene.offer("main", from("builtin:pack")).await;
    let active = scene.expect_policy_state("main", "Active").await;
    assert_eq!(active["status"]["digest"], digest(builtin("pack")));
    assert_mentions(text(&active["status"]["policy"]), &["pack"]);
    assert_eq!(condition(&active, "Ready").unwrap()["status"], "True");
    scene.expect_grouped(together).await;

    // The flag's policy does not get a turn while the object's is loading.
    scene.settle().await;
    scene.assert_silent_during(scene.berth.resume()).await;

    scene.api.delete(POLICY, "main").await;
    scene.expect_grouped(by_namespace).await;
    assert_eq!(scene.api.get(POLICY, "theirs").await.unwrap()["status"], Value::Null);
    clients.assert_none_failed();
}

#[tokio::test]
async fn of_two_active_ones_the_older_decides() {
    let (scene, _) = SwapScene::serving(&["shop/a"], &[]).await;
    scene.offer("older", from("builtin:pack")).await;
    scene.expect_in_force(builtin("pack")).await;
    scene.settle().await;

    scene.offer("newer", from("builtin:by-namespace")).await;
    let ignored = scene.expect_policy_state("newer", "Ignored").await;
    let ready = condition(&ignored, "Ready").unwrap();
    assert_eq!(ready["status"], "False");
    assert_mentions(text(&ready["message"]), &["LoadBalancerPolicy older"]);
    scene.expect_in_force(builtin("pack")).await;

    scene.api.delete(POLICY, "older").await;
    scene.expect_policy_state("newer", "Active").await;
    scene.expect_in_force(builtin("by-namespace")).await;
}

#[tokio::test]
async fn a_shadow_changes_nothing_and_shows_what_it_would_do() {
    let (scene, clients) = SwapScene::serving(&FOUR, &[]).await;
    scene.expect_grouped(by_certificate).await;
    scene.settle().await;
    let before = (scene.aws.writes().len(), scene.api.controller_writes().len());
    let expect_preview = async |name: &str, [after, creates, moves, deletes]: [u32; 4]| {
        let wanted = json!([after, creates, moves, deletes]);
        let counts =
            |preview: &Value| json!(["loadBalancersAfter", "creates", "moves", "deletes"].map(|it| &preview[it]));
        let fits = |status: &Value| status["state"] == "Shadow" && counts(&status["preview"]) == wanted;
        let object = scene.expect_policy(name, &format!("foresees {wanted}"), fits).await;
        items(&object["status"]["preview"]["changes"]).iter().map(text).collect::<Vec<_>>().join("\n")
    };

    scene.offer("apart", shadow("builtin:per-ingress")).await;
    scene.offer("packed", shadow("builtin:pack")).await;
    scene.offer("broken", json!({"source": "builtin:pack", "mode": "Shadow", "settings": {"typo": 1}})).await;
    assert_mentions(expect_preview("apart", [4, 2, 2, 0]).await, &["create playground-", "move Ingress/"]);
    assert_mentions(expect_preview("packed", [1, 0, 2, 1]).await, &["delete playground-", "move Ingress/"]);
    scene.expect_failure("broken", "typo").await;
    scene.assert_converged().await;
    assert_eq!(scene.aws.writes().len(), before.0);
    assert!(scene.api.controller_writes()[before.1..].iter().all(|write| write.resource == "loadbalancerpolicies"));

    scene.add("shop/c").await;
    expect_preview("packed", [1, 0, 3, 2]).await;

    scene.offer("packed", from("builtin:pack")).await;
    assert_eq!(scene.expect_policy_state("packed", "Active").await["status"]["preview"], Value::Null);
    scene.expect_grouped(together).await;
    assert_eq!(scene.count_calls("DeleteLoadBalancer"), 2);
    expect_preview("apart", [5, 4, 4, 0]).await;
    clients.assert_none_failed();
}
