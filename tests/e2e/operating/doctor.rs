//! `berth doctor` on a healthy installation, and on each thing that can be wrong with one.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use berth_simulator::{CertificateSpec, CertificateStatus, Config, Fault, Routing};
use berth_testbed::json::{items, text};
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Bed, Berth, assert_mentions, documents, eventually};
use serde_json::Value;

use crate::BERTH;

const DAY: Duration = Duration::from_secs(24 * 3600);

struct Report(Value);

impl Report {
    /// Also holds the output to its shape, and the exit status to the findings.
    async fn of(berth: &Berth, flags: &[&str]) -> Self {
        let output = berth.command(&[&["doctor", "-o", "json"], flags].concat()).await;
        let report = Self(serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")));
        for finding in items(&report.0["findings"]) {
            let needs_mending = ["warning", "failed"].contains(&text(&finding["status"]));
            assert_eq!(finding["mend"].as_str().is_some_and(|mend| mend.len() > 10), needs_mending, "{finding}");
        }
        let is_ok = report.checks("failed").is_empty();
        assert_eq!((report.0["ok"].as_bool(), output.status), (Some(is_ok), Some(i32::from(!is_ok))), "{output:?}");
        report
    }

    fn checks(&self, status: &str) -> Vec<&str> {
        let findings = items(&self.0["findings"]).iter().filter(|it| it["status"] == status);
        findings.map(|it| text(&it["check"])).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn has(&self, check: &str, status: &str, words: &[&str]) -> bool {
        items(&self.0["findings"]).iter().any(|it| {
            let said = format!("{} {}", text(&it["message"]), it["mend"]);
            it["check"] == check && it["status"] == status && words.iter().all(|word| said.contains(word))
        })
    }

    #[track_caller]
    fn assert(&self, check: &str, status: &str, words: &[&str]) -> &Self {
        assert!(self.has(check, status, words), "no {check} finding is {status} with {words:?}: {:#}", self.0);
        self
    }
}

async fn scene() -> Scene {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.berth.env("BERTH_CLUSTER_ID", Bed::CLUSTER_ID).env("BERTH_VPC_ID", &scene.network.vpc);
    scene.berth.env("BERTH_AWS_CALLS_PER_SECOND", "5000");
    // The API server publishes the schemas of new CRDs a moment after it serves them.
    let request = || http::Request::get("/openapi/v3/apis/berth.dev/v1alpha1").body(Vec::new()).unwrap();
    let kinds = ["ManagedLoadBalancer", "Placement", "BerthInstallation", "LoadBalancerPolicy"];
    eventually("the CRDs' schemas are published", || async {
        let document = scene.api.client().request_text(request()).await;
        document.is_ok_and(|it| kinds.iter().all(|kind| it.contains(&format!("v1alpha1.{kind}\""))))
    })
    .await;
    scene
}

fn site(name: &str) -> Ingress {
    Ingress::site(name, "web")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_healthy_installation_passes_and_each_denied_read_is_named() {
    let scene = scene().await;
    Report::of(&scene.berth, &[]).await.assert("aws-permissions", "ok", &["could not be tried"]);
    scene.services("shop", &["web"]).await;
    scene.certificate(&["a.example.com"]);
    site("a").tls(&["a.example.com"]).apply(&scene).await;
    scene.berth.start(&[]);
    scene.expect("shop/a", &[("https://a.example.com/", "shop/web")]).await;
    scene.settle().await;
    scene.berth.stop().await;
    site("not-built-yet").apply(&scene).await;
    let writes = || (scene.aws.writes().len(), scene.api.controller_writes().len());
    let before = writes();

    let report = Report::of(&scene.berth, &[]).await;
    assert_eq!((report.checks("ok").len(), items(&report.0["findings"]).len()), (12, 13), "{:#}", report.0);
    assert!(!report.has("aws-permissions", "ok", &["could not be tried"]));
    report.assert("quotas", "ok", &["load-balancers 1 of 50"]).assert("claims", "ok", &["2 claims"]);
    let shown = scene.berth.command(&["doctor"]).await;
    assert_eq!(shown.stderr, "");
    assert_mentions(shown.success(), &["ok       subnets: internal: subnet-", "0 failures, 0 warnings"]);

    let zone = scene.aws.add_hosted_zone("example.com");
    scene.aws.inject(Fault::error("ListResourceRecordSets", "AccessDenied"));
    let report = Report::of(&scene.berth, &["--route53-zone", &zone]).await;
    report.assert("aws-permissions", "failed", &["ListResourceRecordSets", "allow"]);

    for action in ["DescribeRules", "DescribeNetworkInterfaces", "DescribeAccountLimits", "ListCertificates"] {
        scene.aws.inject(Fault::error(action, "AccessDenied"));
    }
    scene.aws.inject(Fault::error("DescribeAutoScalingGroups", "AccessDenied"));
    scene.aws.inject(Fault::error("ListHostedZones", "AccessDenied"));
    scene.api.deny("watch", "endpointslices").await;
    scene.api.deny("list", "nodes").await;
    scene.api.deny("get", "leases").await;
    let report = Report::of(&scene.berth, &[]).await;
    for action in ["elasticloadbalancing:DescribeRules", "ec2:DescribeNetworkInterfaces", "acm:ListCertificates"] {
        report.assert("aws-permissions", "failed", &[&format!("allow {action}")]);
    }
    report.assert("aws-permissions", "warning", &["DescribeAccountLimits", "--quota"]);
    for what in ["watch on endpointslices", "list on nodes", "get on Lease"] {
        report.assert("kubernetes-permissions", "failed", &[what]);
    }
    assert!(!report.has("aws-permissions", "failed", &["autoscaling"]));
    report.assert("subnets", "ok", &[]).assert("certificates", "skipped", &[]);
    let report = Report::of(&scene.berth, &["--target-mode", "nodes", "--route53-zone", "example.com"]).await;
    report.assert("aws-permissions", "failed", &["autoscaling:"]).assert("aws-permissions", "failed", &["route53:"]);
    assert_eq!(writes(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_side_is_checked_though_the_other_cannot_be_reached() {
    let alone = Berth::new(BERTH);
    let report = Report::of(&alone, &[]).await;
    report.assert("kubernetes-credentials", "failed", &["KUBECONFIG"]).assert("policy", "ok", &["by-certificate"]);
    report.assert("aws-credentials", "failed", &["AWS_ENDPOINT_URL"]).assert("subnets", "skipped", &[]);
    alone.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "");
    let report = Report::of(&alone, &["--policy", "missing.wasm"]).await;
    report.assert("aws-credentials", "failed", &["no AWS credentials", "IRSA"]);
    report.assert("policy", "failed", &["missing.wasm", "--policy"]);
    assert_eq!(alone.command(&["doctor", "--policy", "ftp://policy"]).await.status, Some(2));

    let scene = scene().await;
    scene.aws.inject(Fault::error("*", "ExpiredToken"));
    let report = Report::of(&scene.berth, &[]).await;
    report.assert("aws-credentials", "failed", &["ExpiredToken", "renew"]).assert("crds", "ok", &[]);
    scene.aws.clear_faults();
    scene.berth.env("KUBECONFIG", "missing");
    let report = Report::of(&scene.berth, &[]).await;
    assert_eq!(report.checks("failed"), ["kubernetes-credentials"]);
    assert_eq!(report.checks("skipped"), ["claims", "crds", "kubernetes-permissions"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn outdated_and_missing_crds_are_told_apart() {
    let scene = scene().await;
    let crds = documents(&scene.berth.command(&["crds"]).await.success()).unwrap();
    scene.api.remove_crds().await;
    for mut crd in crds.into_iter().filter(|crd| crd["spec"]["names"]["kind"] != "LoadBalancerPolicy") {
        let spec = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        if let Some(fields) = spec.pointer_mut("/leaving/items/properties") {
            fields.as_object_mut().unwrap().remove("heldByDns").unwrap();
        }
        scene.api.apply_json(&crd).await;
    }
    let report = eventually("the old CRDs are found", || async {
        Some(Report::of(&scene.berth, &[]).await)
            .filter(|it| it.has("crds", "failed", &["lacks LoadBalancerPolicy"]))
            .filter(|it| {
                it.has("crds", "failed", &["Placement is outdated", ".spec.leaving[*].heldByDns", "berth crds"])
            })
    })
    .await;
    assert_eq!(report.checks("failed"), ["crds"]);
    assert!(!report.has("crds", "failed", &["ManagedLoadBalancer"]));
    scene.api.remove_crds().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn faults_of_the_network_are_found_side_by_side() {
    let scene = scene().await;
    let report = Report::of(&scene.berth, &["--subnet", "subnet-0123", "--security-group", "sg-0123"]).await;
    report.assert("subnets", "failed", &["subnet-0123", "name one that it has"]);
    report.assert("security-groups", "failed", &["sg-0123", "--security-group"]).assert("quotas", "ok", &[]);
    let report = Report::of(&scene.berth, &["--vpc-id", "vpc-0123"]).await;
    report.assert("discovery", "failed", &["vpc-0123", "--vpc-id"]).assert("aws-permissions", "ok", &[]);

    let (vpc, region) = (scene.aws.add_vpc("10.9.0.0/16", &[]), scene.aws.config().region);
    let subnet = |zone, range| scene.aws.add_subnet(&vpc, &format!("{region}{zone}"), range, Routing::Private, &[]);
    let (roomy, small) = (subnet("a", "10.9.0.0/24"), subnet("b", "10.9.1.0/28"));
    let shut = scene.aws.add_security_group(&vpc, "shut", &[]);
    for _ in 0..4 {
        scene.aws.add_instance(&small, &[&shut], &[]);
    }
    let report = Report::of(&scene.berth, &["--vpc-id", &vpc, "--target-mode", "nodes"]).await;
    report.assert("subnets", "failed", &["an internal load balancer", &small, "tag more subnets"]);
    report.assert("subnets", "warning", &["an internet-facing load balancer", "found none"]);
    report.assert("security-groups", "warning", &["admits everyone", "--security-group"]);
    let named = ["--subnet", &roomy, "--subnet", &small, "--security-group", &shut];
    let report = Report::of(&scene.berth, &[&named[..], &["--vpc-id", &vpc, "--preset", "zalando"]].concat()).await;
    report.assert("subnets", "failed", &[&small, "7 free addresses"]);
    report.assert("subnets", "failed", &[&roomy, "no route to an internet gateway"]);
    report.assert("security-groups", "failed", &[&shut, "admits nobody"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_that_are_missing_unissued_or_expiring_are_found() {
    let scene = scene().await;
    let add = |change: fn(CertificateSpec) -> CertificateSpec| {
        scene.aws.add_certificate(change(CertificateSpec::new(["other.example.com"])))
    };
    let expiring = add(|it| it.not_after(SystemTime::now() + 3 * DAY));
    let expired = add(|it| it.not_after(SystemTime::now() - DAY));
    let pending = add(|it| it.status(CertificateStatus::PendingValidation));
    let good = add(|it| it);
    for (name, arn) in [("expiring", &expiring), ("expired", &expired), ("pending", &pending), ("good", &good)] {
        site(name).certificate(arn).apply(&scene).await;
    }
    site("none").tls(&["none.example.com"]).apply(&scene).await;
    // The tag hides the named ones from discovery, which does not make them missing.
    let report = Report::of(&scene.berth, &["--certificate-tag", "team=red"]).await;
    report.assert("certificates", "warning", &[&expiring, "Ingress/shop/expiring", "expires at", "renew"]);
    report.assert("certificates", "failed", &[&expired, "Ingress/shop/expired", "expired at"]);
    report.assert("certificates", "failed", &[&pending, "not an issued certificate", "validation"]);
    report.assert("certificates", "failed", &["Ingress/shop/none", "none.example.com", "request or import"]);
    report.assert("claims", "warning", &["1 of 5 claims", "Ingress/shop/none"]);
    assert!(!report.0.to_string().contains(&good));
}

#[tokio::test(flavor = "multi_thread")]
async fn tight_and_full_quotas_and_a_failing_policy_are_found() {
    let scene = scene().await;
    scene.services("shop", &["web"]).await;
    for name in ["a", "b", "c", "d"] {
        site(name).group("all").apply(&scene).await;
    }
    Report::of(&scene.berth, &["--ingress-class", "alb"]).await.assert("claims", "warning", &["--ingress-class"]);
    scene.berth.start(&[]);
    scene.expect("shop/d", &[("http://d.example.com/", "shop/web")]).await;
    scene.settle().await;
    scene.berth.stop().await;

    let report = Report::of(&scene.berth, &["--quota", "rules=5,security-group-rules=1"]).await;
    report.assert("quotas", "warning", &[&scene.load_balancer("shop/a").await.name, "rules 4 of 5", "another group"]);
    report.assert("quotas", "warning", &[&scene.node_security_group, "security-group-rules"]);
    assert_eq!(report.checks("failed"), [""; 0]);

    scene.aws.configure(|config| config.quotas.load_balancers = 1);
    site("late").apply(&scene).await;
    let report = Report::of(&scene.berth, &[]).await;
    report.assert("quotas", "failed", &["the region uses load-balancers 1 of 1", "Service Quotas"]);
    report.assert("quotas", "failed", &["no room for Ingress/shop/late"]);

    let trapping = ["--policy", berth_sandbox::fixtures::MISBEHAVING, "--policy-settings", r#"{"behaviour": "trap"}"#];
    Report::of(&scene.berth, &trapping).await.assert("policy", "failed", &["trapped", "berth plan --live"]);
}
