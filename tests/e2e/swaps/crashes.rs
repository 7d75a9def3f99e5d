//! A move resumes wherever the controller dies.

use berth_testbed::Fatal;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn a_move_survives_a_kill_after_each_of_its_writes() {
    let (scene, clients) = SwapScene::serving(&["shop/a"], &[]).await;
    let old = scene.address("shop/a").await;
    scene.settle().await;
    scene.berth.kill();
    scene.annotate("shop/a", json!({SCHEME: "internal"})).await;

    let is_over = async || {
        let addresses = scene.addresses().await;
        addresses["shop/a"] != old && scene.leftover(&addresses).await.is_none()
    };
    let runs = scene.crash_until(Fatal::AllWrites, is_over).await;
    assert!(runs > 10, "{runs} runs are too few for a kill after each write");
    assert_eq!((scene.count_calls("CreateLoadBalancer"), scene.count_calls("CreateTargetGroup")), (2, 2));
    assert_eq!(clients.address_changes(), 1);
    clients.assert_none_failed();
}
