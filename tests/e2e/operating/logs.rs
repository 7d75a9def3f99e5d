//! The log has every write to AWS, and others' text stays text in it.

use berth_simulator::{Call, CertificateSpec, Config, Fault};
use berth_testbed::json::text;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Berth, assert_mentions};
use serde_json::{Value, json};

use crate::BERTH;
use crate::metrics::digest_of;

fn entries(log: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("this is not JSON: {line}"));
    let entries: Vec<Value> = log.lines().map(parse).collect();
    for entry in &entries {
        assert!(["timestamp", "level", "target", "message"].iter().all(|key| entry[key].is_string()), "{entry}");
    }
    entries
}

/// The log has one line for each of these calls, with its outcome, a reason and this digest.
#[track_caller]
fn assert_logged(log: &str, writes: &[Call], digest: &str) {
    let lines: Vec<_> = entries(log).into_iter().filter(|entry| entry["target"] == "berth::writes").collect();
    for line in &lines {
        let is_told = |key: &str| text(&line[key]).contains(' ');
        assert!(is_told("reason") && is_told("message") && line["policy_digest"] == digest, "{line}");
        assert_eq!(line["error"].is_string(), line["outcome"] != "ok", "{line}");
    }
    let mut logged: Vec<_> = lines.iter().map(|line| (text(&line["call"]), line["outcome"] == "ok")).collect();
    let passed = |call: &Call| call.outcome == berth_simulator::CallOutcome::Ok;
    let mut made: Vec<_> = writes.iter().map(|call| (call.action.as_str(), passed(call))).collect();
    logged.sort_unstable();
    made.sort_unstable();
    assert!(!made.is_empty());
    assert_eq!(logged, made);
}

#[track_caller]
fn assert_among(writes: &[Call], actions: &[&str]) {
    for action in actions {
        assert!(writes.iter().any(|call| call.action == *action), "there was no {action}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_write_of_the_controller_and_of_cleanup_is_logged_with_its_reason() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.service("shop", "web", 80, 2).await;
    let (zone, acl) = (scene.aws.add_hosted_zone("example.com"), scene.aws.add_web_acl("guard", &[]));
    let pem = scene.aws.issue_pem(CertificateSpec::new(["shop.example.com"]));
    let data = json!({"tls.crt": pem.full_chain(), "tls.key": pem.key});
    let metadata = json!({"namespace": "shop", "name": "tls"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "stringData": data});
    scene.api.apply_json(&secret).await;
    let mut shop = Ingress::host("shop/web", "shop.example.com", "web")
        .with("wafv2-acl-arn", &acl)
        .with("scheme", "internet-facing");
    shop.0["spec"]["tls"] = json!([{"hosts": ["shop.example.com"], "secretName": "tls"}]);
    shop.apply(&scene).await;
    scene.aws.inject(Fault::error("CreateRule", "Throttling").times(1));
    scene.aws.inject(Fault::lost_reply("CreateTargetGroup").times(1));
    scene.aws.inject(Fault::error_saying("ImportCertificate", "ThrottlingException", &pem.key).times(1));
    scene.berth.start(&["--log-format", "json", "--import-tls-secrets", "--route53-zone", &zone, "--waf-delay", "0s"]);
    scene.expect("shop/web", &[("https://shop.example.com/", "shop/web")]).await;
    scene.scale("shop/web", 1).await;
    scene.expect_targets("shop/web", [scene.pods("shop/web")[0].address]).await;
    scene.settle().await;
    scene.berth.stop().await;

    let (log, writes) = (scene.berth.log(), scene.aws.writes());
    assert_logged(&log, &writes, &digest_of("by-certificate"));
    let others = ["AssociateWebACL", "ChangeResourceRecordSets", "ImportCertificate", "AuthorizeSecurityGroupIngress"];
    assert_among(&writes, &[&others[..], &["CreateLoadBalancer", "RegisterTargets", "DeregisterTargets"]].concat());
    assert!(log.contains("(hidden)") && !log.contains(pem.key.lines().nth(1).unwrap()));
    let is_rule = |entry: &&Value| entry["call"] == "CreateRule";
    assert_mentions(entries(&log).iter().find(is_rule).unwrap().to_string(), &["Ingress/shop/web", "throttled"]);

    let id = scene.api.installation_id().await;
    let cleanup = scene.berth.command(&["cleanup", "--installation", &id, "--apply", "--log-format", "json"]).await;
    assert_eq!(cleanup.status, Some(0), "{cleanup:?}");
    let removals = &scene.aws.writes()[writes.len()..];
    assert_logged(&cleanup.stderr, removals, "none");
    assert_among(removals, &["DeleteLoadBalancer", "DeleteCertificate", "RevokeSecurityGroupIngress"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_to_auto_scaling_and_deletions_are_logged_too() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.run_proxy(9999);
    scene.berth.env("BERTH_LOG_FORMAT", "json").start(&["--preset", "zalando"]);
    let certificate = scene.certificate(&["shop.example.com"]);
    Ingress::host("shop/web", "shop.example.com", "web").certificate(&certificate).apply(&scene).await;
    scene.expect("shop/web", &[("https://shop.example.com/", berth_testbed::Bed::PROXY)]).await;
    scene.assert_nothing_leaks().await;
    scene.berth.stop().await;
    let writes = scene.aws.writes();
    assert_logged(&scene.berth.log(), &writes, &digest_of("by-certificate"));
    assert_among(&writes, &["AttachLoadBalancerTargetGroups", "DetachLoadBalancerTargetGroups", "DeleteLoadBalancer"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_line_break_or_an_escape_in_others_text_stays_text() {
    const AWKWARD: &str = "first\nsecond \u{1b}[31mred";
    let scene = Scene::unstarted(Config::quick()).await;
    scene.services("shop", &["web"]).await;
    Ingress::host("shop/odd", "odd.example.com", "web").with("scheme", AWKWARD).apply(&scene).await;
    Ingress::host("shop/web", "shop.example.com", "web").apply(&scene).await;
    scene.aws.inject(Fault::error("RegisterTargets", "Odd\nsecond").times(1));
    scene.berth.start(&[]);
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    scene.berth.expect_logged("first\\nsecond").await;
    scene.berth.stop().await;

    let log = scene.berth.log();
    assert!(!log.contains('\u{1b}') && log.lines().all(|line| line.starts_with("20")), "{log}");
    let write = log.lines().find(|line| line.contains("call=CreateLoadBalancer")).unwrap();
    assert_mentions(write, &["outcome=ok", "reason=\"", &format!("policy_digest={}", digest_of("by-certificate"))]);
    assert_mentions(&log, &["Odd\\nsecond"]);
}

#[tokio::test]
async fn the_cause_of_an_exit_is_json_too() {
    let berth = Berth::new(BERTH);
    let output = berth.env("BERTH_LOG", "berth=loud").command(&["run", "--log-format", "json"]).await;
    let entries = entries(&output.stderr);
    assert_eq!((output.status, entries.len()), (Some(1), 2), "{output:?}");
    assert_mentions(text(&entries[0]["message"]), &["BERTH_LOG is ignored"]);
    assert_mentions(entries[1].to_string(), &["ERROR", "KUBECONFIG"]);
}
