//! `berth plan` and `berth crds`, which need no cluster and no AWS.

use std::process::{Command, Stdio};

use berth_sandbox::fixtures;
use berth_testbed::json::{items, text};
use berth_testbed::{Berth, Output, documents, scratch_folder};
use serde_json::{Value, json};

use crate::support::*;

const ARN: &str = "arn:aws:acm:eu-central-1:123456789012:certificate/f4bd7ed6-bf23-11e6-8db1-ef7ba1500c61";
const SHOP: &str = include_str!("manifests/shop.yaml");

async fn plan(input: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    Berth::new(BERTH).command_with_input(&[&["plan", "-f", "-"], flags].concat(), input).await
}

async fn plan_json(input: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    serde_json::from_str(&plan(input, &[&["-o", "json"], flags].concat()).await.success()).unwrap()
}

fn list(ingresses: impl IntoIterator<Item = Ingress>) -> String {
    let objects: Vec<_> = ingresses.into_iter().map(|one| one.0).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[tokio::test]
async fn crds_prints_every_kind_of_record() {
    let crds = documents(&Berth::new(BERTH).command(&["crds"]).await.success()).unwrap();
    let kinds: Vec<_> =
        crds.iter().map(|crd| [&crd["spec"]["names"]["kind"], &crd["spec"]["scope"]].map(text)).collect();
    for kind in [["ManagedLoadBalancer", "Cluster"], ["Placement", "Namespaced"], ["BerthInstallation", "Cluster"]] {
        assert!(kinds.contains(&kind), "{kinds:?}");
    }
}

#[tokio::test]
async fn the_default_policy_gives_the_names_that_existing_clusters_have() {
    for (cluster_id, certificate, name) in [
        ("playground", ARN, "playground-7cf27d0"),
        ("test/with-invalid+chars", "bar", "test-with-invalid-chars-1f01f4d"),
        ("-apparently-valid-name", "bar", "apparently-valid-name-1f01f4d"),
        ("valid-----name", "bar", "valid-name-1f01f4d"),
        ("very long cluster id needs to be truncated", "bar", "id-needs-to-be-truncated-1f01f4d"),
    ] {
        let input = list([ingress("default/shop").classless().zalando_certificate(certificate)]);
        let plan = plan_json(input, &["--preset", "zalando", &format!("--cluster-id={cluster_id}")]).await;
        let [one] = items(&plan["loadBalancers"]) else { panic!("{plan:#}") };
        let shown = ["name", "group", "type", "scheme", "members"].map(|field| &one[field]);
        assert_eq!(
            json!(shown),
            json!([name, certificate, "application", "internet-facing", ["Ingress/default/shop"]])
        );
    }
}

#[tokio::test]
async fn a_name_that_aws_would_refuse_is_mended() {
    for cluster_id in ["internal-tools", "+++"] {
        let plan =
            plan_json(list([ingress("shop/web").zalando_certificate("bar")]), &["--cluster-id", cluster_id]).await;
        let name = text(&plan["loadBalancers"][0]["name"]);
        assert!(name.ends_with("1f01f4d") && !name.starts_with('-') && !name.starts_with("internal-"), "{name}");
    }
}

#[tokio::test]
async fn the_text_shows_load_balancers_steps_assumptions_and_refusals() {
    for (name, flags) in [("routed", &[][..]), ("zalando", &["--preset", "zalando", "--cluster-id", "playground"])] {
        insta::assert_snapshot!(name, plan(SHOP, flags).await.success());
    }
}

#[tokio::test]
async fn manifests_are_read_as_people_keep_them() {
    let expected = plan_json(SHOP, &[]).await;
    assert_eq!(items(&expected["loadBalancers"]).len(), 1);
    let objects = documents(SHOP).unwrap();
    let as_list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let stream: Vec<_> = objects.iter().map(|object| format!("{object:#}\n")).collect();
    for input in [
        format!("\u{feff}{}", SHOP.replace('\n', "\r\n")),
        format!("---\n# Nothing here.\n---\n{SHOP}---\n"),
        format!("\u{feff}{as_list:#}"),
        stream.concat(),
    ] {
        assert_eq!(plan_json(&input, &[]).await, expected, "{input}");
    }

    let folder = scratch_folder();
    let names = ["a.yaml", "b.yml", "deep/er/c.json"].into_iter().cycle().zip(0..);
    let files = names.zip(&stream).map(|((name, n), object)| write(folder.path(), &format!("{n}/{name}"), object));
    let files: Vec<_> = files.collect();
    write(folder.path(), "README.md", "# Not a manifest: {");
    write(folder.path(), ".git/config.yaml", "{");
    let one_by_one = files.iter().flat_map(|file| ["-f", file]).collect();
    for paths in [vec!["-f", folder.path().to_str().unwrap()], one_by_one] {
        let output = Berth::new(BERTH).command(&[&["plan", "-o", "json"], &paths[..]].concat()).await;
        assert_eq!(serde_json::from_str::<Value>(&output.success()).unwrap(), expected);
    }
}

#[tokio::test]
async fn an_error_names_the_file_the_object_and_the_field() {
    let (berth, folder) = (Berth::new(BERTH), scratch_folder());
    let changed = |pointer: &str, value: Value| {
        let mut object = ingress("shop/web").with(SCHEME, "internal").0;
        *object.pointer_mut(pointer).unwrap() = value;
        object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        object.to_string()
    };
    let port = "/spec/rules/0/http/paths/0/backend/service/port/number";
    for (content, field) in [
        (changed("/apiVersion", Value::Null), "apiVersion: is missing"),
        (changed("/apiVersion", json!("extensions/v1beta1")), "apiVersion: extensions/v1beta1 was removed"),
        (changed("/spec", Value::Null), "spec: is missing"),
        (changed("/spec", json!({"rule": []})), "spec.rule: is not a field of an Ingress; did you mean rules?"),
        (changed(port, json!("http")), "spec.rules[0].http.paths[0].backend.service.port.number"),
        (changed("/metadata/annotations", json!({"on": true})), "metadata.annotations[\"on\"]"),
    ] {
        let file = write(folder.path(), "bad.json", content);
        assert_bad_input(&berth.command(&["plan", "-f", &file]).await, &[&file, "Ingress shop/web", field]);
    }

    assert_bad_input(&plan("kind: Ingress\nspec: [\n", &[]).await, &["standard input:"]);
    assert_bad_input(&plan([0xFF, 0xFE, b'a', 0], &[]).await, &["standard input", "UTF-16"]);
    assert_bad_input(&plan("# Nothing.\n", &["--strict"]).await, &["no Kubernetes object"]);
    let empty = scratch_folder();
    for path in [empty.path().to_owned(), empty.path().join("missing.yaml")] {
        let path = path.to_str().unwrap();
        assert_bad_input(&berth.command(&["plan", "-f", path]).await, &[path]);
    }
}

#[tokio::test]
async fn strict_fails_on_a_refusal_and_still_prints_the_plan() {
    let output = plan(SHOP, &["--strict", "-o", "json"]).await;
    assert_eq!(output.status, Some(1));
    assert_mentions(&output.stderr, &["1 claim refused"]);
    let plan_shown: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(plan_shown["refused"][0]["claim"], "Ingress/shop/typo");
    assert_mentions(text(&plan_shown["refused"][0]["reason"]), &[SCHEME, "public"]);
    plan(list([ingress("shop/web")]), &["--strict"]).await.success();
}

#[tokio::test]
async fn the_flag_that_an_unclaimed_ingress_is_listed_with_claims_it() {
    let input =
        list([ingress("shop/nginx").class("nginx"), ingress("shop/classless").classless(), ingress("blog/web")]);
    let before = plan_json(&input, &["--namespace", "shop"]).await;
    assert_eq!((items(&before["loadBalancers"]).len(), items(&before["unclaimed"]).len()), (0, 3));

    let mut flags = vec!["--namespace", "shop", "--ingress-class", "berth"];
    for unclaimed in items(&before["unclaimed"]) {
        let advice = text(&unclaimed["reason"]).rsplit("; ").next().unwrap();
        flags.extend(advice.strip_suffix(" would claim it").unwrap().split(' '));
    }
    let after = plan_json(&input, &flags).await;
    assert_eq!((items(&after["loadBalancers"]).len(), items(&after["unclaimed"]).len()), (3, 0));
}

#[tokio::test]
async fn a_policy_that_fails_fails_the_plan() {
    let output =
        plan(SHOP, &["--policy", fixtures::MISBEHAVING, "--policy-settings", r#"{"behaviour": "error"}"#]).await;
    assert_eq!(output.status, Some(1));
    assert_mentions(&output.stderr, &["told to fail"]);
    assert_bad_input(&plan(SHOP, &["--policy", "missing.wasm"]).await, &["missing.wasm"]);
    assert_bad_input(&plan(SHOP, &["--policy", "builtin:by-colour"]).await, &["by-colour", "by-certificate"]);
    assert_bad_input(&plan(SHOP, &["--policy-settings", r#"{"keep": 1}"#]).await, &["keepEmptySeconds"]);
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let folder = scratch_folder();
    let file = write(folder.path(), "shop.yaml", SHOP);
    for arguments in [&["crds"][..], &["plan", "-f", &file], &["plan", "-f", &file, "-o", "json"], &["--help"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let output =
            Command::new(BERTH).args(arguments).env_clear().stdin(Stdio::null()).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{arguments:?}");
    }
}
