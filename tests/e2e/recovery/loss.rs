//! Records that are deleted are made again, and AWS is left as it is.

use berth_testbed::eventually;
use berth_testbed::json::id_of;
use berth_testbed::scene::{Ingress, Scene, Watch};
use serde_json::json;

const ALL: [&str; 3] = ["ManagedLoadBalancer", "Placement", "BerthInstallation"];
const INGRESSES: [(&str, &str, &[&str]); 3] = [
    ("shop/web", "http://web.example.com/", &["shop/web"]),
    ("shop/api", "http://api.example.com/", &["shop/api"]),
    ("blog/web", "https://blog.example.com/", &["blog/web"]),
];

/// The two Ingresses of `shop` share a load balancer. The third has its own, and a discovered certificate.
async fn serving() -> (Scene, Vec<Watch>) {
    let scene = Scene::unstarted(berth_simulator::Config::quick()).await;
    scene.services("shop", &["web", "api"]).await;
    scene.services("blog", &["web"]).await;
    scene.certificate(&["blog.example.com"]);
    let web = Ingress::host("shop/web", "web.example.com", "web").with("tags", "team=shop");
    web.group("shop").with("load-balancer-attributes", "idle_timeout.timeout_seconds=90").apply(&scene).await;
    Ingress::host("shop/api", "api.example.com", "api").group("shop").apply(&scene).await;
    Ingress::host("blog/web", "blog.example.com", "web").tls(&["blog.example.com"]).apply(&scene).await;
    scene.berth.start(&[]);
    let mut watches = Vec::new();
    for (ingress, url, backends) in INGRESSES {
        watches.push(scene.watch(ingress, &[(url, backends)]).await);
    }
    scene.assert_converged().await;
    (scene, watches)
}

async fn lose(scene: &Scene, kinds: &[&str]) {
    for kind in kinds {
        for record in scene.api.list(kind).await {
            scene.api.force_delete(kind, &id_of(&record)).await;
        }
    }
}

/// Waits until each Ingress is on record as served at the address that it shows.
async fn expect_rebuilt(scene: &Scene) {
    for (ingress, ..) in INGRESSES {
        scene.expect_state(ingress, "Serving").await;
        let (record, address) = (scene.record_of(ingress).await, scene.address(ingress).await);
        eventually(&format!("{record} has {address} and nothing unattributed"), || async {
            let found = scene.api.get("ManagedLoadBalancer", &record).await.unwrap_or_default();
            let is_whole = found["status"]["dnsName"] == address && found["spec"]["unattributed"].is_null();
            if is_whole { Ok(()) } else { Err(found.to_string()) }
        })
        .await;
    }
    eventually("the ledger is back", || scene.api.get("BerthInstallation", "berth")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn records_that_are_deleted_while_it_runs_come_back_without_a_write_to_aws() {
    let (scene, watches) = serving().await;
    let writes = scene.writes_during(async {
        for placement in scene.api.list("Placement").await {
            scene.api.delete("Placement", &id_of(&placement)).await;
        }
        eventually("no Placement hangs on its finalizer", || async {
            let all = scene.api.list("Placement").await;
            all.len() == INGRESSES.len() && all.iter().all(|one| one["metadata"]["deletionTimestamp"].is_null())
        })
        .await;
        for kinds in [&ALL[..1], &ALL[1..2], &ALL] {
            lose(&scene, kinds).await;
            expect_rebuilt(&scene).await;
        }
    });
    assert_eq!(writes.await, [""; 0]);
    watches.into_iter().for_each(Watch::end);
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn records_that_are_deleted_while_it_is_down_come_back_without_a_write_to_aws() {
    let (scene, watches) = serving().await;
    let writes = scene.writes_during(async {
        scene.berth.stop().await;
        lose(&scene, &ALL).await;
        scene.berth.resume().await;
        expect_rebuilt(&scene).await;
    });
    assert_eq!(writes.await, [""; 0]);
    watches.into_iter().for_each(Watch::end);
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_crds_are_deleted_and_installed_again_while_it_runs() {
    let (scene, watches) = serving().await;
    let writes = scene.writes_during(async {
        scene.api.remove_crds().await;
        scene.api.apply(&scene.berth.command(&["crds"]).await.success()).await;
        expect_rebuilt(&scene).await;
    });
    assert_eq!(writes.await, [""; 0]);
    watches.into_iter().for_each(Watch::end);
    scene.assert_nothing_leaks().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_no_claim_accounts_for_is_kept_and_reported_until_an_operator_lets_it_go() {
    let (scene, watches) = serving().await;
    let (shop, blog) = (scene.record_of("shop/api").await, scene.record_of("blog/web").await);
    let unclaimed = scene.load_balancer("blog/web").await.arn;
    let writes = scene.writes_during(async {
        scene.berth.stop().await;
        lose(&scene, &ALL).await;
        scene.api.force_delete("Ingress", "shop/api").await;
        scene.api.force_delete("Ingress", "blog/web").await;
        scene.berth.resume().await;
        scene.expect_condition(&shop, "Unattributed", "api.example.com").await;
        scene.expect_condition(&blog, "Kept", "lost its record").await;
        scene.expect_state("shop/web", "Serving").await;
    });
    assert_eq!(writes.await, [""; 0]);
    assert!(scene.berth.log().contains(&format!("clear spec.unattributed of ManagedLoadBalancer {blog}")));
    watches.into_iter().for_each(Watch::end);

    for record in [&shop, &blog] {
        scene.api.patch("ManagedLoadBalancer", record, json!({"spec": {"unattributed": null}})).await;
    }
    scene.expect("shop/web", &[("http://api.example.com/", "404"), ("http://web.example.com/", "shop/web")]).await;
    eventually("the unclaimed load balancer goes", || async { scene.aws.load_balancer(&unclaimed).is_none() }).await;
    scene.assert_nothing_leaks().await;
}
