//! The whole of it at once: many Ingresses, several swaps, a crash and a broken policy, under constant requests.

use std::sync::atomic::{AtomicUsize, Ordering};

use berth_testbed::eventually;
use berth_testbed::json::text;
use serde_json::json;

use crate::scene::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sixty_ingresses_lose_no_request_to_three_swaps_a_kill_and_a_broken_policy() {
    let name = |n: usize| format!("team-{}/{}{n}", n % 6, ["a", "b", "c", "d", "e"][n % 5]);
    let ids: Vec<String> = (0..60).map(name).collect();
    let scene = SwapScene::new(&ids.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let untouched = scene.aws.snapshot();
    let clients = scene.serve(&["--move-drain", "8s"]).await;
    scene.expect_grouped(by_certificate).await;

    let swap_to = async |source: &str| {
        scene.offer("main", from(source)).await;
        let waiting = scene.expect_policy("main", "shows its plan", |status| status["waitingPlan"].is_object()).await;
        let plan = text(&waiting["status"]["waitingPlan"]["id"]);
        scene.berth.command(&["policy", "approve", plan]).await.success();
    };
    let swaps = async {
        let (rules, killer) = (AtomicUsize::new(0), scene.berth.killer());
        scene.aws.observe(move |_, call| {
            if call.action == "CreateRule" && rules.fetch_add(1, Ordering::Relaxed) == 20 {
                killer.kill();
            }
        });
        swap_to("builtin:by-namespace").await;
        eventually("berth is killed in mid-move", || async { !scene.berth.is_running() }).await;
        scene.berth.resume().await;
        let settled = scene.expect_grouped(by_namespace).await;

        scene.offer("main", misbehaving(json!({"behaviour": "trap"}))).await;
        scene.expect_failure("main", "told to trap").await;
        scene.expect_in_force(builtin("by-namespace")).await;
        assert_eq!(scene.addresses().await, settled);

        let before = clients.address_changes();
        swap_to("builtin:pack").await;
        eventually("an address changes", || async { clients.address_changes() > before }).await;
        scene.berth.kill();
        scene.berth.resume().await;
        scene.expect_grouped(together).await;

        swap_to("builtin:by-certificate").await;
        scene.expect_grouped(by_certificate).await;
    };
    let requests = clients.request_during(&scene, swaps).await;
    clients.assert_none_failed();
    assert!(requests > ids.len(), "only {requests} requests were sent");
    // Each swap keeps as many as it can where they are: 5 times 2, then 10, then 12.
    assert_eq!(clients.address_changes(), 50 + 50 + 48);
    assert_eq!(scene.count_calls("CreateLoadBalancer"), 5 + 1 + 4);
    scene.assert_converged().await;

    for id in &ids {
        clients.forget(id);
        scene.api.delete("Ingress", id).await;
    }
    eventually("AWS is as it was", || async {
        scene.leftover(&Addresses::new()).await.map_or(Ok(()), Err)?;
        let now = scene.aws.snapshot();
        if now == untouched { Ok(()) } else { Err(format!("{now:?}")) }
    })
    .await;
    eventually("the Placements are gone", || async { scene.api.list("Placement").await.is_empty() }).await;
}
