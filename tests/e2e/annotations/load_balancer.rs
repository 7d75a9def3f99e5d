//! Attributes, tags, the name, and the settings of listeners.

use berth_simulator::{CertificateSpec, Fault, Tags};
use berth_testbed::eventually;
use berth_testbed::scene::{Scene, condition_messages};
use serde_json::json;

use crate::support::{WEB, only, web};

const ATTRIBUTES: &str = "load-balancer-attributes";
const IDLE: &str = "idle_timeout.timeout_seconds";
const FRAMES: &str = "routing.http.response.x_frame_options.header_value";

#[tokio::test]
async fn attributes_are_set_changed_and_reset_even_across_a_crash() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    scene.aws.add_bucket("logs");
    let read = || {
        let values = only(&scene, |it| {
            let keys = [IDLE, "access_logs.s3.enabled", "deletion_protection.enabled", "routing.http2.enabled"];
            let own = keys.map(|key| it.attributes[key].as_str()).join(" ");
            Some(format!("{own} {:?}", it.listener(80)?.attributes[FRAMES]))
        });
        values.unwrap_or_default()
    };
    let stated = format!("{IDLE}=600,access_logs.s3.enabled=true,access_logs.s3.bucket=logs,access_logs.s3.prefix=a/b");
    let first = web().with(ATTRIBUTES, &stated).with("listener-attributes.HTTP-80", &format!("{FRAMES}=DENY"));
    let first = first.with("zalando.org/aws-load-balancer-http2", "false").with("scheme", "internal");
    scene.edit(&first, read, r#"600 true false false "DENY""#).await;
    let answer = scene.expect_backend(WEB, "http://shop.example.com/", WEB).await;
    assert_eq!(answer.header("x-frame-options"), Some("DENY"));

    let arn = scene.load_balancer(WEB).await.arn;
    let theirs = "routing.http.preserve_host_header.enabled";
    let by_hand =
        [("LoadBalancerArn", &*arn), ("Attributes.member.1.Key", theirs), ("Attributes.member.1.Value", "true")];
    scene.aws.by_hand("ModifyLoadBalancerAttributes", &by_hand).unwrap();
    let second =
        web().with(ATTRIBUTES, &format!("{IDLE}=30,deletion_protection.enabled=true")).with("scheme", "internal");
    let second = second.with("listener-attributes.HTTP-80", &format!("{FRAMES}=SAMEORIGIN"));
    scene.edit(&second, read, r#"30 false true true "SAMEORIGIN""#).await;
    scene.assert_silent_during(scene.berth.restart(&[])).await;

    scene.berth.kill();
    let plain = web().with("scheme", "internal");
    plain.apply(&scene).await;
    scene.berth.resume().await;
    scene.edit(&plain, read, r#"60 false false true """#).await;
    assert_eq!(scene.load_balancer(WEB).await.attributes[theirs], "true");
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_wrong_log_bucket_is_reported_and_holds_up_neither_targets_nor_routes() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let stated = format!("access_logs.s3.enabled=true,access_logs.s3.bucket=wrong,{IDLE}=5");
    let ingress = web().with(ATTRIBUTES, &stated);
    ingress.apply(&scene).await;
    scene.expect_warning(WEB, &["access_logs.s3.bucket=wrong", "InvalidConfigurationRequest"]).await;
    eventually("the record names the failure", || async {
        let said = condition_messages(&scene.api.list("ManagedLoadBalancer").await[0]);
        if said.contains("access_logs.s3.bucket=wrong") { Ok(()) } else { Err(said) }
    })
    .await;

    let old = scene.pods(WEB)[0].address;
    scene.scale(WEB, 2).await;
    scene.scale(WEB, 1).await;
    let new = scene.pods(WEB)[0].address;
    assert_ne!(old, new);
    scene.expect_targets(WEB, [new]).await;
    ingress.prefix("more.example.com", "/", "web").apply(&scene).await;
    scene.expect_backend(WEB, "http://more.example.com/", WEB).await;
    scene.expect_state(WEB, "Serving").await;
    eventually("the other attribute is set", || async { scene.load_balancer(WEB).await.attributes[IDLE] == "5" }).await;
}

#[tokio::test]
async fn tags_reach_every_resource_and_only_ours_go() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let read = || {
        let shown = only(&scene, |it| {
            let groups = it.security_groups.iter().filter_map(|id| scene.aws.security_group(id));
            let frontend = groups.into_iter().find(|group| group.tags.contains_key("berth.dev/load-balancer"))?;
            let (listener, target_group) = (it.listener(80)?, scene.aws.target_groups().pop()?);
            let all = [&it.tags, &frontend.tags, &listener.tags, &listener.rules.first()?.tags, &target_group.tags];
            Some(all.map(|tags: &Tags| tags.get("team").map_or("-", String::as_str)).join(" "))
        });
        shown.unwrap_or_default()
    };
    scene.edit(&web().with("tags", "team=red").with("load-balancer-name", "shop"), read, "red red red red red").await;
    assert!(scene.aws.writes().iter().all(|call| call.action != "AddTags"), "each is tagged as it is made");
    let made = scene.load_balancer(WEB).await;
    assert_eq!(made.name, "shop");

    let rule = &made.listeners[0].rules[0].arn;
    let tag = [("ResourceArns.member.1", &**rule), ("Tags.member.1.Key", "else"), ("Tags.member.1.Value", "theirs")];
    scene.aws.by_hand("AddTags", &tag).unwrap();
    let annotate = |tags| json!({"metadata": {"annotations": {"alb.ingress.kubernetes.io/tags": tags}}});
    scene.api.patch("Service", WEB, annotate(json!("team=own"))).await;
    let renamed = web().with("tags", "team=blue").with("load-balancer-name", "Other");
    scene.edit(&renamed, read, "blue blue blue blue own").await;
    scene.expect_warning(WEB, &["called shop, not Other"]).await;

    scene.api.patch("Service", WEB, annotate(json!(null))).await;
    scene.edit(&web(), read, "- - - - -").await;
    let left = scene.load_balancer(WEB).await;
    assert_eq!((left.arn, left.listeners[0].rules[0].tags["else"].as_str()), (made.arn.clone(), "theirs"));
}

#[tokio::test]
async fn an_iam_certificate_and_a_tls_policy_need_no_optional_call() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let optional = ["GetWebACLForResource", "ListWebACLs", "DescribeTrustStores", "DescribeListenerAttributes"];
    let faults = optional.map(|call| scene.aws.inject(Fault::error(call, "AccessDenied")));
    let iam = scene.aws.add_server_certificate("legacy", CertificateSpec::new(["shop.example.com"]));
    let secure = || web().certificate(&iam);
    let read = || only(&scene, |it| it.listener(443)?.ssl_policy.clone()).unwrap_or_default();
    for policy in ["ELBSecurityPolicy-2016-08", "ELBSecurityPolicy-TLS13-1-3-2021-06"] {
        scene.edit(&secure().with("ssl-policy", policy), read, policy).await;
    }
    scene.edit(&secure(), read, "ELBSecurityPolicy-TLS13-1-2-Res-2021-06").await;
    scene.expect_backend(WEB, "https://shop.example.com/", WEB).await;
    assert_eq!(faults.map(|fault| scene.aws.fault_hits(fault)), [0; 4]);
}
