//! A move resumes wherever the controller dies.

use std::time::Duration;

use berth_testbed::eventually;
use serde_json::json;

use crate::scene::*;

const MOST_RUNS: usize = 100;
/// Many in a row, since the pauses of `eventually` would let several writes through.
const LOOKS: usize = 2000;

/// A write to AWS kills it before the reply. One to Kubernetes does as soon as the audit log shows it.
#[tokio::test]
async fn a_move_survives_a_kill_after_each_of_its_writes() {
    let (scene, clients) = Scene::serving(&["shop/a"], &[]).await;
    let old = scene.address("shop/a").await;
    scene.settle().await;
    scene.berth.kill();
    let killer = scene.berth.killer();
    scene.aws.observe(move |_, call| {
        if call.is_write {
            killer.kill();
        }
    });
    scene.annotate("shop/a", json!({SCHEME: "internal"})).await;

    let is_over = async || {
        let addresses = scene.addresses().await;
        addresses["shop/a"] != old && scene.leftover(&addresses).await.is_none()
    };
    let mut runs = 0;
    while !is_over().await {
        runs += 1;
        assert!(runs < MOST_RUNS, "the move makes no headway: {:?}", scene.explain("shop/a").await);
        let writes = scene.api.controller_writes().len();
        scene.berth.resume().await;
        let has_written = || async {
            for _ in 0..LOOKS {
                if !scene.berth.is_running() || scene.api.controller_writes().len() > writes {
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            // The last write may have been on its way when the run before was killed.
            if is_over().await { Ok(()) } else { Err(scene.leftover(&scene.addresses().await).await) }
        };
        eventually("berth writes", has_written).await;
        scene.berth.kill();
    }
    assert!(runs > 10, "{runs} runs are too few for a kill after each write");
    assert_eq!((scene.count_calls("CreateLoadBalancer"), scene.count_calls("CreateTargetGroup")), (2, 2));
    assert_eq!(clients.address_changes(), 1);
    clients.assert_none_failed();
}
