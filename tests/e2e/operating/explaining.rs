//! kubectl alone says why a claim does not work, and says it once.

use std::collections::BTreeSet;

use berth_simulator::{Config, Fault, Health};
use berth_testbed::json::{condition, text};
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Bed, assert_mentions, eventually};

use crate::scrape::Scrape;
use crate::tools::kubectl;

fn row(table: &str, part: &str) -> String {
    table.lines().find(|row| row.contains(part)).unwrap_or_else(|| panic!("no row has {part}:\n{table}")).to_owned()
}

/// Both the Ingress's warning Events and its row among the Placements have these words.
async fn assert_explained(scene: &Scene, name: &str, state: &str, words: &[&str]) {
    scene.expect_warning(&format!("shop/{name}"), words).await;
    let described = kubectl(scene, &["describe", "ingress", "--namespace", "shop", name]);
    let events = described.split_once("Events:").unwrap().1;
    assert!(
        events.lines().any(|line| line.contains("Warning") && words.iter().all(|it| line.contains(it))),
        "{events}"
    );
    let table = kubectl(scene, &["get", "mlb,placements", "--all-namespaces"]);
    assert_mentions(row(&table, &format!("Ingress/shop/{name} ")), &[words, &[state]].concat());
}

/// Through failing retries, sweeps and a restart.
async fn assert_no_event_repeats(scene: &Scene) {
    scene.settle().await;
    let events = async || {
        let all = scene.api.list("Event").await;
        let said = all.iter().filter(|it| it["involvedObject"]["kind"] == "Ingress");
        let mut said: Vec<_> = said.map(|it| format!("{}: {}", it["involvedObject"]["name"], it["message"])).collect();
        said.sort();
        said
    };
    let before = events().await;
    assert!(!before.is_empty() && BTreeSet::from_iter(&before).len() == before.len(), "{before:#?}");
    scene.berth.resume().await;
    let passes = || async { Scrape::of(&scene.berth).await.find("berth_last_plan_timestamp_seconds") > Some(0.0) };
    eventually("it plans again", passes).await;
    scene.settle().await;
    assert_eq!(events().await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_wrong_with_a_manifest_is_explained() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.services("shop", &["web"]).await;
    Ingress::site("typo", "web").with("healthcheck-timeout-seconds", "soon").apply(&scene).await;
    Ingress::site("lonely", "absent").apply(&scene).await;
    Ingress::site("insecure", "web").tls(&["insecure.example.com"]).apply(&scene).await;
    Ingress::site("public", "web").with("scheme", "internet-facing").apply(&scene).await;
    scene.berth.start(&["--policy", "builtin:tenancy", "--policy-settings", r#"{"publicNamespaces": ["www"]}"#]);

    assert_explained(&scene, "typo", "Refused", &["healthcheck-timeout-seconds", "\"soon\""]).await;
    assert_explained(&scene, "insecure", "Pending", &["no issued certificate for insecure.example.com", "import"])
        .await;
    assert_explained(&scene, "public", "Refused", &["the policy refuses it", "publicNamespaces"]).await;
    scene.expect_state("shop/lonely", "Serving").await;
    assert_explained(&scene, "lonely", "Serving", &["Service", "absent", "503"]).await;
    assert_no_event_repeats(&scene).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rejection_and_a_failing_rule_are_told_once_though_they_are_tried_again() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let gone = scene.certificate(&["named.example.com"]);
    scene.aws.remove_certificate(&gone).unwrap();
    Ingress::site("named", "web").certificate(&gone).apply(&scene).await;
    let denial = scene.aws.inject(Fault::error("CreateRule", "AccessDenied").containing("denied.example.com"));
    Ingress::site("denied", "web").apply(&scene).await;
    assert_explained(&scene, "named", "Refused", &["CertificateNotFound", &gone]).await;
    assert_explained(&scene, "denied", "Building", &["CreateRule", "AccessDenied", "IAM policy"]).await;

    let rejections =
        || scene.aws.writes().iter().filter(|call| call.error_code() == Some("CertificateNotFound")).count();
    eventually("both are tried again", || async { rejections() >= 2 && scene.aws.fault_hits(denial) >= 3 }).await;
    scene.settle().await;
    for id in ["shop/named", "shop/denied"] {
        let events = scene.api.events("Ingress", id).await;
        assert_eq!(events.len(), 1, "{events:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_and_a_full_quota_are_explained() {
    let mut config = Config::quick();
    config.quotas.load_balancers = 1;
    let scene = Scene::unstarted(config).await;
    scene.services("shop", &["web"]).await;
    let denial = scene.aws.inject(Fault::error("CreateLoadBalancer", "AccessDenied"));
    Ingress::site("denied", "web").apply(&scene).await;
    scene.berth.start(&[]);
    let words = ["CreateLoadBalancer", "AccessDenied", "IAM policy"];
    assert_explained(&scene, "denied", "Building", &words).await;
    assert_mentions(row(&kubectl(&scene, &["get", "mlb"]), "Pending"), &words);

    Ingress::site("late", "web").apply(&scene).await;
    assert_explained(&scene, "late", "Pending", &["quota load-balancers (1)", "raise"]).await;
    eventually("the step is tried again", || async { scene.aws.fault_hits(denial) >= 3 }).await;
    assert_no_event_repeats(&scene).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backend_with_no_healthy_target_is_explained_until_it_has_one() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.service("shop", "idle", 80, 0).await;
    scene.services("shop", &["sick", "well"]).await;
    let pod = scene.pods("shop/sick")[0].address;
    scene.aws.force_health(pod, Bed::POD_PORT, Some(Health::Unhealthy));
    for name in ["idle", "sick", "well"] {
        Ingress::site(name, name).group("all").with("healthcheck-path", "/live").apply(&scene).await;
    }
    scene.berth.start(&[]);
    assert_explained(&scene, "idle", "Serving", &["Service shop/idle has no ready pod", "selector"]).await;
    assert_explained(&scene, "sick", "Serving", &["Service shop/sick:80 fails its health check", "/live", "200"]).await;
    Scrape::showing(&scene.berth, &[("berth_claims_troubled trouble=no_healthy_targets", 2.0)]).await;
    assert_no_event_repeats(&scene).await;
    assert_eq!(scene.warnings("shop/well").await, [""; 0]);

    // An edit that waits for a target group does not keep the condition from going.
    scene.aws.inject(Fault::error("CreateTargetGroup", "AccessDenied"));
    scene.services("shop", &["later"]).await;
    let mut edited = Ingress::site("idle", "idle").group("all").with("healthcheck-path", "/live");
    let later = Ingress::site("later", "later").0["spec"]["rules"][0].clone();
    edited.0["spec"]["rules"].as_array_mut().unwrap().push(later);
    edited.apply(&scene).await;
    scene.expect_warning("shop/idle", &["AccessDenied"]).await;
    scene.scale("shop/idle", 1).await;
    scene.aws.force_health(pod, Bed::POD_PORT, None);
    for id in ["shop/idle", "shop/sick"] {
        eventually("the condition goes", || async {
            let placement = scene.placement(id).await.unwrap();
            condition(&placement, "TargetsHealthy").map_or(Ok(()), |it| Err(text(&it["message"]).to_owned()))
        })
        .await;
    }
}
