//! `make demo`, on the examples and on a user's own manifests.

use std::path::Path;
use std::process::Command;

use berth_testbed::scene::Ingress;
use berth_testbed::scratch_folder;

use crate::BERTH;

/// Gives the exit status, and standard output followed by standard error.
fn demo(manifests: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    // It belongs to the test bed, whose own tests make `cargo test --workspace` build it.
    let program = Path::new(BERTH).with_file_name("berth-demo");
    assert!(program.is_file(), "{} is missing: run `cargo test --workspace`", program.display());
    let output =
        Command::new(program).arg("--once").arg("--manifests").arg(manifests).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn demo_of(ingresses: &[Ingress], arguments: &[&str]) -> (Option<i32>, String) {
    let folder = scratch_folder();
    for (n, ingress) in ingresses.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{n}.json")), ingress.0.to_string()).unwrap();
    }
    demo(folder.path(), arguments)
}

#[track_caller]
fn assert_answered(output: &str, backends: &[&str]) {
    for backend in backends {
        assert!(output.contains(&format!(r#"{{"backend":"{backend}""#)), "{backend} did not answer:\n{output}");
    }
}

fn load_balancers(output: &str) -> usize {
    output.lines().filter(|line| line.starts_with("berth-") && line.contains(" Active ")).count()
}

#[test]
fn the_examples_are_served() {
    let (status, output) = demo(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/examples"), &[]);
    assert_eq!(status, Some(0), "{output}");
    assert!(output.contains("SIMULATED") && output.contains("$ curl"), "{output}");
    assert_answered(&output, &["default/hello", "shop/storefront", "shop/api", "blog/posts"]);
}

#[test]
fn a_users_manifests_are_served_under_another_policy_with_what_they_lack_made_up() {
    let certificate = "arn:aws:acm:us-east-1:111122223333:certificate/11111111-2222-4333-8444-555555555555";
    let ingresses = [
        Ingress::host("one/web", "one.example.org", "web:http").certificate(certificate).class("alb"),
        Ingress::host("two/web", "two.example.org", "web").certificate(certificate).with("target-type", "instance"),
        Ingress::host("three/web", "*.three.example.org", "web").tls(&["*.three.example.org"]).default_backend("rest"),
    ];
    let (status, output) = demo_of(&ingresses, &["--policy", "builtin:per-ingress"]);
    assert_eq!(status, Some(0), "{output}");
    assert_answered(&output, &["one/web", "two/web", "three/web", "three/rest"]);
    assert_eq!(load_balancers(&output), 3, "{output}");
}

#[test]
fn actions_conditions_and_regular_expressions_are_probed_as_far_as_they_can_be() {
    let split = r#"{"type": "forward", "forwardConfig": {"targetGroups": [
        {"serviceName": "blue", "servicePort": "http", "weight": 0}, {"serviceName": "green", "servicePort": 80, "weight": 1}]}}"#;
    let away = r#"{"Type": "redirect", "RedirectConfig": {"StatusCode": "HTTP_302", "Host": "new.example.org"}}"#;
    let beta = r#"[{"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-Track", "values": ["beta"]}}]"#;
    let ingress = Ingress::host("shop/web", "shop.example.org", "split:use-annotation")
        .prefix("shop.example.org", "/old", "away:use-annotation")
        .prefix("shop.example.org", "/", "beta")
        .path("shop.example.org", "ImplementationSpecific", "/^/v[0-9]", "beta");
    let ingress = ingress.with("actions.split", split).with("actions.away", away).with("conditions.beta", beta);
    let (status, output) = demo_of(&[ingress.with("use-regex-path-match", "true")], &[]);
    assert_eq!(status, Some(0), "{output}");
    assert_answered(&output, &["shop/green", "shop/beta"]);
    assert!(output.contains("302 Found") && output.contains("it has a regular expression"), "{output}");
}

#[test]
fn an_ingress_with_source_ranges_counts_as_served_and_its_warning_is_shown() {
    let office = Ingress::host("shop/web", "shop.example.org", "web").with("scheme", "internet-facing");
    let (status, output) = demo_of(&[office.with("inbound-cidrs", "192.0.2.0/24").with("target-typ", "ip")], &[]);
    assert_eq!(status, Some(0), "{output}");
    assert!(output.contains(r#""forwarded_for":"192.0.2.1""#), "{output}");
    assert!(output.lines().any(|line| line.starts_with("Berth warns") && line.contains("target-type")), "{output}");
}

#[test]
fn an_ingress_that_is_not_served_fails_the_demo_with_berths_reason() {
    let good = Ingress::host("shop/good", "good.example.org", "web");
    let (status, output) =
        demo_of(&[good, Ingress::host("shop/bad", "bad.example.org", "web").with("scheme", "x")], &[]);
    assert_eq!(status, Some(1), "{output}");
    assert_answered(&output, &["shop/web"]);
    assert!(output.contains("NOT SERVED") && output.contains("alb.ingress.kubernetes.io/scheme"), "{output}");
}

#[test]
fn services_of_type_load_balancer_are_served() {
    let (status, output) =
        demo(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/e2e/edge/manifests/proxy.yaml"), &[]);
    assert_eq!(status, Some(0), "{output}");
    assert_eq!(output.matches("listens on 80, 443.").count(), 2, "{output}");
}
