//! The stages of a move, and of replacing a target group.

use berth_simulator::{Fault, Health, LoadBalancerState};
use berth_testbed::json::{condition, text};
use berth_testbed::{Bed, assert_mentions, eventually};
use serde_json::json;

use crate::scene::*;

/// Keeps every load balancer that is made from now on from becoming active.
fn stall_new_load_balancers(scene: &SwapScene) {
    scene.aws.observe(|aws, call| {
        if call.action == "CreateLoadBalancer" {
            aws.force_state(
                &aws.load_balancer(&call.params["Name"]).unwrap().arn,
                Some(LoadBalancerState::Provisioning),
            );
        }
    });
}

#[tokio::test]
async fn a_scheme_flips_and_the_new_side_serves_before_the_address_changes() {
    let (scene, clients) = SwapScene::serving(&["shop/a"], &["--auto-approve-moves", "0"]).await;
    let old = scene.address("shop/a").await;
    stall_new_load_balancers(&scene);
    let no_targets = scene.aws.inject(Fault::error("RegisterTargets", "InternalFailure"));
    scene.annotate("shop/a", json!({SCHEME: "internal", DRAIN: "1h"})).await;

    scene.expect_reason("shop/a", "Moving", "BuildingNewSide").await;
    let other = || async { scene.aws.load_balancers().into_iter().find(|one| one.dns_name != old) };
    let new = eventually("the new side is made", other).await;
    scene.expect_reason("shop/a", "Exposed", "Exposed").await;
    scene.aws.force_state(&new.arn, None);
    assert_mentions(scene.expect_reason("shop/a", "Moving", "WaitingForTargets").await, &["shop/web"]);
    assert_eq!(scene.address("shop/a").await, old);

    scene.aws.clear_fault(no_targets);
    scene.expect_reason("shop/a", "Moving", "Draining").await;
    scene.settle().await;
    assert_eq!(scene.address("shop/a").await, new.dns_name);
    assert!(scene.is_served_at("shop/a", &old).await && scene.is_served_at("shop/a", &new.dns_name).await);
    scene.expect_reason("shop/a", "Exposed", "Exposed").await;
    let events = scene.api.events("Ingress", "shop/a").await;
    let event = events.iter().find(|event| event["reason"] == "Draining").unwrap();
    assert_mentions(text(&event["message"]), &[&host("shop/a"), &format!("from {old} to {}", new.dns_name)]);

    scene.annotate("shop/a", json!({DRAIN: null})).await;
    scene.expect_grouped(alone).await;
    let placement = scene.placement("shop/a").await.unwrap();
    assert_eq!((condition(&placement, "Exposed"), condition(&placement, "Moving")), (None, None));
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_drain_of_zero_skips_the_overlap() {
    let (scene, _) = SwapScene::serving(&["shop/a"], &["--move-drain", "1h"]).await;
    let old = scene.address("shop/a").await;
    scene.annotate("shop/a", json!({SCHEME: "internal", DRAIN: "0s"})).await;
    eventually("the old side is gone", || async { scene.aws.load_balancer(&old).is_none() }).await;
    assert!(scene.is_served_at("shop/a", &scene.address("shop/a").await).await);
}

#[tokio::test]
async fn a_claim_that_narrows_its_source_ranges_is_exposed_until_it_has_left_its_neighbour() {
    let (scene, _) = SwapScene::serving(&["shop/a", "shop/a2"], &["--move-settle", "1s"]).await;
    let shared = scene.address("shop/a").await;
    scene.annotate("shop/a2", json!({"alb.ingress.kubernetes.io/inbound-cidrs": "192.0.2.0/24", DRAIN: "1h"})).await;
    scene.expect_reason("shop/a2", "Moving", "Draining").await;
    scene.expect_reason("shop/a2", "Exposed", "Exposed").await;
    scene.annotate("shop/a2", json!({DRAIN: "0s"})).await;
    eventually("it is no longer exposed", || async {
        condition(&scene.placement("shop/a2").await.unwrap(), "Exposed").is_none()
    })
    .await;
    assert!(!scene.is_served_at("shop/a2", &shared).await && scene.is_served_at("shop/a", &shared).await);
    scene.expect_grouped(alone).await;
}

#[tokio::test]
async fn swapping_back_before_the_address_changes_is_free_and_changes_none() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--auto-approve-moves", "2"]).await;
    let before = scene.expect_grouped(by_certificate).await;
    stall_new_load_balancers(&scene);
    scene.offer("main", from("builtin:per-ingress")).await;
    eventually("the new sides are made", || async { scene.aws.load_balancers().len() == 4 }).await;

    scene.api.delete(POLICY, "main").await;
    assert_eq!(scene.expect_grouped(by_certificate).await, before);
    assert_eq!(clients.address_changes(), 0);
    clients.assert_none_failed();
}

#[tokio::test]
async fn swapping_back_during_the_drain_returns_to_the_old_sides() {
    let (scene, clients) = SwapScene::serving(&FOUR, &["--move-drain", "1h"]).await;
    let before = scene.expect_grouped(by_certificate).await;
    scene.offer("main", from("builtin:per-ingress")).await;
    eventually("two addresses change", || async { clients.address_changes() == 2 }).await;

    scene.api.delete(POLICY, "main").await;
    eventually("they change back", || async { clients.address_changes() == 4 }).await;
    for id in FOUR {
        scene.annotate(id, json!({DRAIN: "4s"})).await;
    }
    assert_eq!(scene.expect_grouped(by_certificate).await, before);
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_backend_with_no_healthy_target_does_not_hold_a_move_up() {
    let ids = ["idle/a", "lost/a", "sick/a"];
    let (scene, _) = SwapScene::serving(&ids, &["--policy", "builtin:per-ingress", "--move-drain", "0s"]).await;
    let before = scene.addresses().await;
    scene.scale("idle/web", 0).await;
    scene.aws.force_health(scene.pods("sick/web")[0].address, Bed::POD_PORT, Some(Health::Unhealthy));
    scene.api.delete("Service", "lost/web").await;
    for id in ids {
        scene.annotate(id, json!({SCHEME: "internal"})).await;
    }
    eventually("all have moved", || async {
        let left: Vec<_> = before.iter().filter(|(_, old)| scene.aws.load_balancer(old).is_some()).collect();
        if left.is_empty() { Ok(()) } else { Err(scene.explain(left[0].0).await) }
    })
    .await;
    assert_eq!(scene.expect_grouped(alone).await.len(), 3);
}

#[tokio::test]
async fn a_backend_changes_to_another_service_and_then_from_instance_to_ip() {
    let (scene, clients) = SwapScene::serving(&["shop/a"], &[]).await;
    let address = scene.address("shop/a").await;
    scene.node_port_service("shop", "next", 80, 1).await;
    let no_targets = scene.aws.inject(Fault::error("RegisterTargets", "InternalFailure"));
    scene.set_backend("shop/a", "next").await;
    eventually("registering is tried again", || async { scene.aws.fault_hits(no_targets) > 1 }).await;
    scene.expect_service("shop/a", "web").await;

    scene.aws.clear_fault(no_targets);
    scene.expect_service("shop/a", "next").await;
    let expect_only = async |kind: &str| {
        let kinds = || scene.aws.target_groups().into_iter().map(|group| group.target_type.as_str());
        eventually(&format!("the only target group is of type {kind}"), || async { kinds().eq([kind]) }).await;
    };
    expect_only("instance").await;
    scene.annotate("shop/a", json!({"alb.ingress.kubernetes.io/target-type": "ip"})).await;
    expect_only("ip").await;
    scene.expect_service("shop/a", "next").await;
    assert_eq!(scene.address("shop/a").await, address);
    clients.assert_none_failed();
}
