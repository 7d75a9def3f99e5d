//! WAF and mutual TLS, with a look after every call to AWS for a route that is served without them.

use std::time::Duration;

use berth_simulator::{Block, Config, Fault, Request, Resolution};
use berth_testbed::scene::{Ingress, Scene, Watch};
use berth_testbed::{Visit, eventually};

use crate::support::{WEB, only, web};

const SECRET: &str = "secret.example.com";
const FLAGS: &[&str] = &["--waf-delay", "2s", "--move-drain", "1s"];

fn secret() -> Ingress {
    web().prefix(SECRET, "/", "web")
}

/// From now on, a listener that serves the secret host has to do so in a way that `is_protected` passes.
fn watch_secret(scene: &Scene, is_protected: fn(&Resolution) -> bool) -> Watch {
    Watch::of(&scene.aws, move |aws| {
        let all = aws.load_balancers().into_iter();
        let requests = all.flat_map(|one| [Request::http, Request::https].map(|it| it(&one.dns_name, SECRET, "/")));
        let served = requests.filter_map(|request| aws.resolve(&request).ok()).filter(|it| it.rule.is_some());
        served.filter(|it| !is_protected(it)).map(|it| format!("{it:?}")).collect()
    })
}

async fn with_slow_waf() -> Scene {
    let mut config = Config::quick();
    config.delays.waf_spreading = Duration::from_millis(1800);
    let scene = Scene::unstarted(config).await;
    scene.berth.start(FLAGS);
    scene.services("shop", &["web"]).await;
    scene
}

/// The wait for a web ACL to spread is quiet, and so would pass for the end.
async fn expect_accepted(scene: &Scene, web_acl: &str) {
    eventually(&format!("{web_acl} is accepted"), || async {
        let spec = scene.placement(WEB).await.unwrap_or_default()["spec"].clone();
        let is_done = spec["accepted"]["settings"]["web-acl"] == web_acl && spec["applying"].is_null();
        if is_done { Ok(()) } else { Err(scene.explain(WEB).await) }
    })
    .await;
}

#[tokio::test]
async fn a_route_that_asks_for_a_waf_is_never_served_uninspected() {
    let scene = with_slow_waf().await;
    let [one, two] = ["one", "two"].map(|name| scene.aws.add_web_acl(name, &[Block::path(&format!("/{name}"))]));
    let breaches = watch_secret(&scene, |resolution| resolution.web_acl.is_some());
    let read = || only(&scene, |it| it.web_acl.clone()).unwrap_or_default();

    scene.aws.inject(Fault::late_visibility("AssociateWebACL", Duration::from_secs(1)).times(1));
    for (ingress, arn, blocked) in [
        (secret().with("wafv2-acl-arn", &one), &one, "one"),
        (secret().with("wafv2-acl-arn", &one).with("wafv2-acl-name", "two"), &two, "two"),
    ] {
        ingress.apply(&scene).await;
        expect_accepted(&scene, arn).await;
        scene.edit(&ingress, read, arn.as_str()).await;
        scene.expect(WEB, &[(&format!("http://{SECRET}/"), WEB), (&format!("http://{SECRET}/{blocked}"), "403")]).await;
    }
    assert_eq!(scene.aws.writes().iter().filter(|call| call.action == "AssociateWebACL").count(), 2);
    scene.assert_silent_during(scene.berth.restart(FLAGS)).await;
    scene.edit(&web(), read, "").await;

    // Killed by the call that associates, it has to find out for itself how long to wait.
    let armed = scene.kill_at(|call| call.action == "AssociateWebACL");
    secret().with("zalando.org/aws-waf-web-acl-id", &one).apply(&scene).await;
    eventually("berth is killed", || async { !scene.berth.is_running() }).await;
    drop(armed);
    scene.berth.resume().await;
    scene.expect_backend(WEB, &format!("http://{SECRET}/"), WEB).await;

    let old = scene.address(WEB).await;
    secret().with("wafv2-acl-arn", &one).with("scheme", "internet-facing").apply(&scene).await;
    eventually("it has moved", || async {
        let all: Vec<_> = scene.aws.load_balancers().into_iter().map(|it| it.dns_name).collect();
        if all.len() == 1 && all[0] != old { Ok(()) } else { Err(scene.explain(WEB).await) }
    })
    .await;
    scene.expect_backend(WEB, &format!("http://{SECRET}/"), WEB).await;
    scene.assert_nothing_leaks().await;
    breaches.end();
}

#[tokio::test]
async fn someone_elses_web_acl_stays_until_none_is_asked_for_and_a_denial_opens_nothing() {
    let scene = with_slow_waf().await;
    let theirs = scene.aws.add_web_acl("theirs", &[]);
    web().apply(&scene).await;
    let arn = scene.load_balancer(WEB).await.arn;
    scene.aws.by_hand("AssociateWebACL", &[("WebACLArn", &theirs), ("ResourceArn", &arn)]).unwrap();
    let read = || only(&scene, |it| it.web_acl.clone()).unwrap_or_default();
    scene.edit(&web(), read, theirs.as_str()).await;
    scene.edit(&web().with("wafv2-acl-arn", "none"), read, "").await;

    let breaches = watch_secret(&scene, |resolution| resolution.web_acl.is_some());
    let denial = scene.aws.inject(Fault::error("AssociateWebACL", "AccessDeniedException"));
    secret().with("wafv2-acl-arn", &theirs).apply(&scene).await;
    eventually("the denial is reported", || async {
        let said = scene.explain(WEB).await;
        if said.concat().contains("AccessDeniedException") { Ok(()) } else { Err(said) }
    })
    .await;
    scene.expect(WEB, &[("http://shop.example.com/", WEB), (&format!("http://{SECRET}/"), "404")]).await;
    scene.aws.clear_fault(denial);
    scene.expect_backend(WEB, &format!("http://{SECRET}/"), WEB).await;
    breaches.end();
}

#[tokio::test]
async fn a_route_that_asks_for_mutual_tls_is_never_served_to_a_stranger() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    let [staff, partners] = ["staff", "partners"].map(|name| scene.aws.add_trust_store(name));
    let breaches = watch_secret(&scene, |_| false);
    let stating = |ingress: Ingress, fields: &str| {
        let ingress = ingress.certificate(&certificate).with("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
        ingress.with("mutual-authentication", &format!(r#"[{{"port": 443, {fields}}}]"#))
    };
    let read = || {
        let shown = only(&scene, |it| Some(it.listener(443)?.mutual_tls.clone()));
        shown.map(|it| (it.mode.as_str(), it.trust_store, it.ignore_expiry, it.advertise_ca_names))
    };
    let by_name = stating(secret(), r#""mode": "verify", "trustStore": "staff""#);
    scene.edit(&by_name, read, Some(("verify", Some(staff.clone()), false, false))).await;
    let visit =
        Visit::get(&format!("https://{SECRET}/")).client_certificate(&scene.aws.client_certificate(&staff, "a"));
    scene.expect_answer(WEB, &visit, "staff are served", |answer| answer.echo().is_some()).await;
    scene.expect_warning(WEB, &["not served on HTTP:80"]).await;

    let fields = format!(
        r#""mode": "verify", "trustStore": "{partners}", "ignoreClientCertificateExpiry": true,
            "advertiseTrustStoreCaNames": "on""#
    );
    scene.edit(&stating(secret(), &fields), read, Some(("verify", Some(partners), true, true))).await;
    assert!(scene.send(WEB, &visit).await.is_err(), "staff are no longer trusted");
    scene.edit(&stating(web(), r#""mode": "passthrough""#), read, Some(("passthrough", None, false, false))).await;
    scene.edit(&web().certificate(&certificate), read, Some(("off", None, false, false))).await;
    scene.expect_backend(WEB, "https://shop.example.com/", WEB).await;
    breaches.end();
}
