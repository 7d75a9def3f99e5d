//! What is not taken over, and that nothing is written then.

use std::time::SystemTime;

use berth_simulator::{Request, Scheme};
use berth_testbed::Bed;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;

use crate::builder::forward;
use crate::controller::{Controller, ingress};
use crate::scene::{LIKE_BEFORE, MigrationScene, about, assert_says};

#[tokio::test]
async fn each_load_balancer_that_would_break_or_open_is_refused_with_its_reason() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let web = |name: &str| ingress(&format!("shop/{name}")).prefix(&format!("{name}.test"), "/", "web");
    let sound = old.serve(&[web("sound")]).await;
    let unclaimed = old.serve(&[web("member").group("mixed"), web("stranger").group("mixed").class("other")]).await;
    let invalid = old.serve(&[web("invalid").with("healthcheck-timeout-seconds", "never")]).await;
    let internal = old.serve(&[web("internal").with("scheme", "internal")]).await;
    let elsewhere = scene.aws.add_network(&[]);
    let elsewhere =
        scene.aws.add_foreign_load_balancer("elsewhere", Scheme::Internal, &elsewhere.private_subnets, &[], &[]);
    let missing = format!("{}0", &sound.arn[..sound.arn.len() - 1]).replace("/k8s-", "/no-");
    scene.watch_requests(vec![(Request::http(&internal.dns_name, "internal.test", "/"), &["shop/web"])]).await.end();
    berth_testbed::eventually("all are active", || async { scene.aws.is_active(&elsewhere.arn) }).await;

    let arns = [&sound.arn, &unclaimed.arn, &invalid.arn, &internal.arn, &elsewhere.arn, &missing].map(String::as_str);
    let report = scene.refusal(&LIKE_BEFORE, &arns).await;
    assert_eq!((&about(&report, &sound.arn)["refused"], &report["steps"]), (&json!(false), &json!([])));
    let reasons = |arn| &about(&report, arn)["refusals"];
    assert_says(reasons(&unclaimed.arn), &["Ingress/shop/stranger is not claimed", "--ingress-class other"]);
    assert_says(reasons(&invalid.arn), &["Ingress/shop/invalid would be refused", "healthcheck-timeout-seconds"]);
    assert_says(reasons(&internal.arn), &["scheme would be internal"]);
    assert_says(reasons(&elsewhere.arn), &[&elsewhere.vpc]);
    assert_says(&report["refusals"], &[&missing]);

    for arguments in [&["not-an-arn"][..], &["--member=Ingress/shop/sound"], &[&sound.arn, "--member=shop/sound"]] {
        assert_eq!(scene.adopt(arguments, &[]).await.status, Some(2), "{arguments:?}");
    }
}

#[tokio::test]
async fn nothing_is_taken_from_a_controller_that_still_runs() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let built = old.serve(&[ingress("shop/web").prefix("shop.test", "/", "web")]).await;
    scene.watch_requests(vec![(Request::http(&built.dns_name, "shop.test", "/"), &["shop/web"])]).await.end();

    let lease = "aws-load-balancer-controller-leader";
    let now = MicroTime(SystemTime::now().try_into().unwrap());
    let hook = json!({
        "name": "vtargetgroupbinding.elbv2.k8s.aws",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "kube-system", "name": "aws-load-balancer-webhook-service"}},
    });
    let labels = json!({"app.kubernetes.io/name": "aws-load-balancer-controller"});
    for object in [
        json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"namespace": "ingress", "name": lease},
            "spec": {"holderIdentity": "controller-0", "leaseDurationSeconds": 86400, "renewTime": now},
        }),
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": "ingress", "name": "controller-0", "labels": labels},
            "spec": {"containers": [{"name": "controller", "image": "stand-in"}]},
        }),
        // With no rules it matches no request, and is never called.
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "aws-load-balancer-webhook"},
            "webhooks": [hook],
        }),
    ] {
        scene.api.apply_json(&object).await;
    }
    let report = scene.refusal(&LIKE_BEFORE, &[]).await;
    assert_says(&report["refusals"], &["holds the Lease", lease]);
    assert_says(&report["refusals"], &["ingress/controller-0", "scale it to zero"]);
    assert_says(&report["refusals"], &["ValidatingWebhookConfiguration aws-load-balancer-webhook", "delete it"]);

    let lapsed = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
    scene.api.patch("Lease", &format!("ingress/{lease}"), lapsed).await;
    scene.api.delete("Pod", "ingress/controller-0").await;
    scene.api.delete("ValidatingWebhookConfiguration", "aws-load-balancer-webhook").await;
    scene.adopt(&LIKE_BEFORE, &["--apply"]).await.success();
    old.assert_gone().await;
}

#[tokio::test]
async fn requests_that_would_go_elsewhere_have_to_be_accepted() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    for name in ["web", "api"] {
        scene.service("shop", name, 80, 1).await;
    }
    // There the first rule that is written wins, and in Berth the most specific.
    let built =
        old.serve(&[ingress("shop/web").prefix("shop.test", "/", "web").prefix("shop.test", "/api", "api")]).await;
    let at = |path| Request::http(&built.dns_name, "shop.test", path);
    let watch = scene.watch_requests(vec![(at("/"), &["shop/web"]), (at("/api"), &["shop/web", "shop/api"])]).await;

    let report = scene.refusal(&LIKE_BEFORE, &[]).await;
    assert_says(
        &about(&report, &built.arn)["changes"],
        &["shop.test/api", r#"gets "shop/web:80""#, r#"get "shop/api:80""#],
    );

    scene.adopt(&LIKE_BEFORE, &["--accept-changes", "--apply"]).await.success();
    scene.berth.start(&LIKE_BEFORE);
    scene.expect_backend("shop/web", "http://shop.test/api", "shop/api").await;
    scene.converge(2).await;
    watch.end();
}

#[tokio::test]
async fn the_targets_of_someone_elses_group_have_to_go_on_admitting_it() {
    let scene = MigrationScene::new().await;
    let (old, none) = (Controller::new(&scene).await, Vec::new());
    for name in ["web", "legacy"] {
        scene.service("shop", name, 80, 1).await;
    }
    let web = ingress("shop/web").prefix("shop.test", "/", "web");
    let built = old.serve(std::slice::from_ref(&web)).await;
    let pod = scene.pods("shop/legacy")[0].address.to_string();
    let theirs = old.aws.target_group("legacy", "HTTP", Bed::POD_PORT, &[pod], &none).await;
    let live = scene.aws.load_balancer(&built.arn).unwrap();
    old.aws.rule(&live.listeners[0].arn, 2, ("legacy.test", "/"), forward(&theirs), &none).await;
    let action = json!({"type": "forward", "targetGroupARN": theirs}).to_string();
    web.prefix("legacy.test", "/", "legacy:use-annotation").with("actions.legacy", &action).apply(&scene).await;
    let watch =
        scene.watch_requests(vec![(Request::http(&built.dns_name, "legacy.test", "/"), &["shop/legacy"])]).await;

    let flags = [&LIKE_BEFORE[..], &["--allow-target-group=legacy"]].concat();
    let report = scene.refusal(&flags, &["--accept-changes"]).await;
    assert_says(&about(&report, &built.arn)["refusals"], &["the targets of legacy", "no longer admit it"]);

    let frontend = live.security_groups.iter().find(|id| **id != old.backend_group).unwrap();
    old.aws.admit(&scene.node_security_group, frontend, (Bed::POD_PORT, Bed::POD_PORT), None).await;
    scene.adopt(&flags, &["--apply"]).await.success();
    watch.end();
    assert!(scene.aws.target_groups().iter().any(|group| group.arn == theirs && group.tags.is_empty()));
}
