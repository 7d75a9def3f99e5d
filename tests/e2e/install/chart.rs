//! What the chart renders, with no cluster.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use berth_testbed::json::text;
use berth_testbed::{Berth, deploy, documents, scratch_folder, tool};
use serde_json::{Value, json};

use crate::BERTH;
use crate::helm::of_kind;

/// The chart sets these itself, or its roles and replicas rule them out.
const NOT_VALUES: [&str; 5] = ["config", "help", "http-addr", "lease-namespace", "no-leader-election"];

fn read(name: &str) -> String {
    fs::read_to_string(deploy::path(name)).unwrap()
}

fn pod(values: Value) -> Value {
    of_kind(&deploy::render(&values).unwrap(), "Deployment")["spec"]["template"].clone()
}

#[test]
fn the_crds_and_the_plain_manifests_are_current() {
    let folder = scratch_folder();
    let mut render = Command::new(deploy::path("render.sh"));
    assert!(render.arg(BERTH).arg(tool("helm").unwrap()).arg(folder.path()).status().unwrap().success());
    for name in ["chart/crds/berth.yaml", "manifests/berth.yaml"] {
        let current = fs::read_to_string(folder.path().join(name)).unwrap();
        assert!(read(name) == current, "deploy/{name} is stale; run `make manifests`");
    }
}

#[test]
fn the_charts_version_is_the_binarys() {
    let chart = &documents(&read("chart/Chart.yaml")).unwrap()[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[tokio::test]
async fn the_schema_has_each_flag() {
    let help = Berth::new(BERTH).command(&["run", "--help"]).await.success();
    let heads = help.lines().filter_map(|line| line.strip_prefix("      --").or_else(|| line.strip_prefix("  -h, --")));
    let flags = heads.filter_map(|head| head.split([' ', '[', '=']).next());
    let flags: BTreeSet<_> = flags.filter(|flag| !NOT_VALUES.contains(flag)).collect();
    let schema: Value = serde_json::from_str(&read("chart/values.schema.json")).unwrap();
    let keys = schema["properties"]["config"]["properties"].as_object().unwrap().keys().map(String::as_str).collect();
    let differing: Vec<_> = flags.symmetric_difference(&keys).collect();
    assert!(
        differing.is_empty(),
        "`berth run` and `config` in deploy/chart/values.schema.json differ in {differing:?}"
    );
}

#[test]
fn bad_values_are_refused_by_name() {
    for (values, words) in [
        (json!({"replica": 2}), "replica"),
        (json!({"replicas": "two"}), "/replicas"),
        (json!({"image": {"repository": ""}}), "image.repository is required"),
        (json!({"image": {"repository": "berth:1"}}), "/image/repository"),
        (json!({"config": {"clusterId": "prod"}}), "clusterId"),
        (json!({"config": {"no-leader-election": true}}), "no-leader-election"),
        (json!({"config": {"controller-id": "Team A"}}), "/config/controller-id"),
        (json!({"config": {"controller-id": "a".repeat(41)}}), "/config/controller-id"),
        (json!({"config": {"namespace": "shop"}}), "/config/namespace"),
        (json!({"config": {"move-drain": 300}}), "/config/move-drain"),
        (json!({"config": {"policy": "https://policies.invalid/p.wasm"}}), "/config/policy"),
        (json!({"config": {"import-tls-secrets": true}}), "needs rbac.secrets"),
        (json!({"rbac": {"secrets": ["login"]}}), "/rbac/secrets/0"),
        (json!({"aws": {"roleArn": "berth"}}), "/aws/roleArn"),
        (json!({"serviceAccount": {"create": false, "annotations": {"a": "b"}}}), "need serviceAccount.create"),
        (json!({"readinessGate": {"inject": true}}), "needs MutatingAdmissionPolicy"),
    ] {
        let error = deploy::render(&values).err().unwrap_or_else(|| panic!("{values} is accepted")).to_string();
        assert!(error.contains(words), "{values}: {error}");
    }
}

#[test]
fn the_pods_are_replaced_for_a_flag_and_not_for_annotations() {
    let plain = pod(json!({}));
    assert_ne!(pod(json!({"config": {"move-drain": "1m"}})), plain);
    assert_ne!(pod(json!({"aws": {"roleArn": "arn:aws:iam::123456789012:role/berth"}})), plain);
    assert_eq!(pod(json!({"config": {"annotations": {"defaults": {"a": "b"}}}})), plain);
}

#[test]
fn the_pod_takes_its_values() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let pod = pod(json!({
        "image": {"repository": "registry.invalid:5000/berth", "digest": digest, "pullSecrets": ["pull"]},
        "http": {"address": "::", "port": 9090},
        "serviceAccount": {"create": false, "name": "own"},
        "podLabels": {"team": "edge", "app.kubernetes.io/name": "other"},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
    }));
    let (labels, spec) = (&pod["metadata"]["labels"], &pod["spec"]);
    assert_eq!([&labels["team"], &labels["app.kubernetes.io/name"]], ["edge", "berth"]);
    assert_eq!(text(&spec["containers"][0]["image"]), format!("registry.invalid:5000/berth@{digest}"));
    assert_eq!(spec["containers"][0]["args"], json!(["run", "--http-addr=[::]:9090"]));
    assert_eq!([&spec["serviceAccountName"], &spec["imagePullSecrets"][0]["name"]], ["own", "pull"]);
    assert_eq!(
        [&spec["priorityClassName"], &spec["tolerations"][0]["operator"]],
        ["system-cluster-critical", "Exists"]
    );
}
