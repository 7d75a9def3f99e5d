//! `--apply` is killed after each write in turn, beside a controller that is running.

use std::sync::Arc;

use berth_simulator::{Fault, Request};
use serde_json::json;
use tokio::sync::Notify;

use crate::controller::{Controller, ingress};
use crate::scene::MigrationScene;

const FLAGS: [&str; 2] = ["--ingress-class=alb", "--apply"];
/// The access key id of every command but `run`.
const COMMAND: &str = "BERTHCOMMAND";

#[tokio::test]
async fn it_can_be_killed_after_any_write_and_run_again() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let built = old.serve(&[ingress("shop/web").prefix("shop.test", "/", "web")]).await;
    let watch = scene.watch_requests(vec![(Request::http(&built.dns_name, "shop.test", "/"), &["shop/web"])]).await;
    scene.berth.start(&[]);
    scene.settle().await;

    let written = Arc::new(Notify::new());
    let signal = written.clone();
    scene.aws.observe(move |_, call| {
        if call.is_write && call.caller == COMMAND {
            signal.notify_one();
        }
    });
    let mut kills = 0;
    let last = loop {
        // To drop the command kills its process.
        tokio::select! {
            biased;
            () = written.notified() => kills += 1,
            output = scene.adopt(&FLAGS, &[]) => break output,
        }
        assert!(kills < 60, "it gets no further");
    };
    last.success();
    assert!(kills > 1);
    old.assert_gone().await;

    scene.api.patch("Ingress", "shop/web", json!({"spec": {"ingressClassName": "berth"}})).await;
    scene.converge(1).await;
    scene.assert_silent().await;
    assert_eq!(scene.address("shop/web").await, built.dns_name);
    assert_eq!(scene.aws.load_balancers().len(), 1);
    watch.end();
    scene.assert_no_claim_leaks().await;
}

#[tokio::test]
async fn a_controller_leaves_an_unfinished_adoption_alone_and_says_so() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let built = old.serve(&[ingress("shop/web").prefix("shop.test", "/", "web")]).await;
    let watch = scene.watch_requests(vec![(Request::http(&built.dns_name, "shop.test", "/"), &["shop/web"])]).await;

    for (verb, kind) in [("create", "placements"), ("patch", "ingresses"), ("delete", "targetgroupbindings")] {
        scene.api.deny(verb, kind).await;
        let output = scene.adopt(&FLAGS, &[]).await;
        assert!(output.status == Some(1) && output.stderr.contains("run the same command again"), "{output:?}");
        scene.api.allow_all().await;
    }
    scene.berth.start(&["--ingress-class=alb"]);
    scene.berth.expect_logged("adoption has not ended").await;
    scene.settle().await;
    let own: Vec<_> = scene.aws.writes().into_iter().filter(|call| call.caller == scene.berth.caller()).collect();
    assert_eq!(own, []);

    let lost = scene.aws.inject(Fault::lost_reply("SetSecurityGroups").times(1));
    scene.adopt(&FLAGS, &[]).await.success();
    assert_eq!(scene.aws.fault_hits(lost), 1);
    old.assert_gone().await;
    scene.converge(1).await;
    assert_eq!(scene.address("shop/web").await, built.dns_name);
    watch.end();
    scene.assert_no_claim_leaks().await;
}
