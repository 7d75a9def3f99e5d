//! A load balancer, and so its DNS name, is kept wherever it can be.

use berth_testbed::{assert_mentions, eventually};
use serde_json::json;

use crate::scene::*;

async fn expect_key(scene: &SwapScene, key: &str) {
    eventually(&format!("the only load balancer has the key {key}"), || async {
        let records = scene.api.list("ManagedLoadBalancer").await;
        let keys: Vec<_> = records.iter().map(|record| record["spec"]["key"].clone()).collect();
        if keys == [key] { Ok(()) } else { Err(keys) }
    })
    .await;
}

#[tokio::test]
async fn the_only_ingress_on_a_load_balancer_gets_a_group_name() {
    let (scene, clients) = SwapScene::serving(&["shop/a"], &[]).await;
    for group in ["edge", "renamed"] {
        scene.annotate("shop/a", json!({"alb.ingress.kubernetes.io/group.name": group})).await;
        expect_key(&scene, &format!("group/{group}")).await;
    }
    scene.settle().await;
    assert_eq!((scene.count_calls("CreateLoadBalancer"), clients.address_changes()), (1, 0));
    clients.assert_none_failed();
}

#[tokio::test]
async fn all_ingresses_of_a_load_balancer_get_a_new_certificate_one_after_another() {
    let ids = ["blog/a", "shop/a", "shop/a2"];
    let (scene, clients) = SwapScene::serving(&ids, &[]).await;
    let renewed = scene.certificate(&["*.a.example.com"]);
    let listener = || scene.aws.load_balancers()[0].listener(443).unwrap().clone();
    for id in ids {
        scene.annotate(id, json!({CERTIFICATE: renewed})).await;
        eventually("the new certificate is served at once", || async {
            listener().certificates.iter().chain(&listener().default_certificate).any(|arn| *arn == renewed)
        })
        .await;
        scene.settle().await;
    }
    expect_key(&scene, &renewed).await;
    assert_eq!(listener().default_certificate.as_ref(), Some(&renewed));
    assert!(listener().certificates.iter().all(|arn| *arn == renewed));
    assert_eq!((scene.count_calls("CreateLoadBalancer"), clients.address_changes()), (1, 0));
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_claim_that_nobody_follows_moves_after_the_settling_time_and_needs_no_budget() {
    let flags = ["--move-settle", "3s", "--auto-approve-moves", "0"];
    let (scene, clients) = SwapScene::serving(&["shop/a", "shop/a2"], &flags).await;
    let shared = scene.address("shop/a").await;
    scene.annotate("shop/a2", json!({CERTIFICATE: scene.certificate(&["*.a.example.com"])})).await;
    assert_eq!(scene.expect_grouped(alone).await["shop/a"], shared);
    let events = scene.api.events("Ingress", "shop/a2").await;
    assert_mentions(json!(events).to_string(), &["MovePending", "--move-settle"]);
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_new_policy_takes_over_the_load_balancers_that_hold_most_of_its_groups() {
    let ids = ["blog/a", "blog/b", "blog/b2", "shop/a", "shop/a2", "shop/b"];
    let (scene, clients) = SwapScene::serving(&ids, &[]).await;
    let before = scene.expect_grouped(by_certificate).await;
    scene.offer("main", from("builtin:by-namespace")).await;
    let after = scene.expect_grouped(by_namespace).await;
    assert_eq!(ids.into_iter().filter(|id| before[*id] != after[*id]).collect::<Vec<_>>(), ["blog/a", "shop/b"]);
    assert_eq!(scene.count_calls("CreateLoadBalancer"), 2);
    clients.assert_none_failed();
}
