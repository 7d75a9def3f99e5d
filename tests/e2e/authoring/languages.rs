//! A new project in each language passes its own tests, builds, and decides through the host.
//!
//! Each command compiles the policy again, which for Python takes long. So only the others are also published.

use std::fs;

use berth_testbed::{Bed, Berth, Registry, assert_mentions, eventually_within, scratch_folder};
use serde_json::{Value, json};

use crate::support::*;

/// Beside the project's own cases: the SDK turns an exception into a message.
const BAD_SETTINGS: &str = "cases: [{name: bad settings, settings: {label: 1}, expect: {settingsError: 'CAUSE'}}]";

fn ingress(namespace: &str, team: &str) -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let http = json!({"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": "web", "labels": {"team": team}},
        "spec": {"ingressClassName": "berth", "rules": [{"host": format!("{namespace}.example.com"), "http": http}]},
    })
}

/// Follows the project's README. `ran` shows that the unit tests were found.
async fn author(language: &str, unit_test: &[&str], ran: &str, settings_error: &str) -> Project {
    let project = Project::new(language).await;
    let fresh = project.contents();
    assert_mentions(fs::read_to_string(project.file("README.md")).unwrap(), &[&unit_test.join(" ")]);
    assert_mentions(exited(0, project.run(unit_test[0], &unit_test[1..]).await), &[ran]);

    assert_mentions(project.run(BERTH, &["policy", "build"]).await.success(), &["sha256:"]);
    assert_eq!(project.changed_since(&fresh), ["policy.wasm"]);

    fs::write(project.file("more.yaml"), BAD_SETTINGS.replace("CAUSE", settings_error)).unwrap();
    let test = ["policy", "test", "policy.wasm", "cases.yaml", "more.yaml", "--settings", "{}", "--rounds", "10"];
    let printed = project.run(BERTH, &test).await.success();
    assert!(printed.starts_with("by-team 0.1.0 (sha256:"), "{printed}");
    assert_mentions(&printed, &["11 passed, 0 failed"]);
    project
}

/// Pushes the policy, and has a controller that is already serving take it from the registry.
async fn publish_and_run(project: &Project) {
    let facts = project.run(BERTH, &["policy", "inspect", "policy.wasm", "-o", "json"]).await.success();
    let facts: Value = serde_json::from_str(&facts).unwrap();
    assert_eq!((&facts["name"], &facts["fitsConfigMap"]), (&json!("by-team"), &json!(true)));
    assert_eq!(facts["settingsSchema"]["properties"]["label"]["type"], "string");

    let registry = Registry::start(false).await;
    let tag = format!("oci://{}/by-team:0.1.0", registry.address());
    let pinned = project.run(BERTH, &["policy", "push", "policy.wasm", &tag]).await.success();

    let bed = Bed::start(BERTH, &[]).await;
    let add = async |namespace: &str| {
        bed.service(namespace, "web", 80, 1).await;
        bed.api.apply_json(&ingress(namespace, "red")).await;
        let id = format!("{namespace}/web");
        bed.expect_backend(&id, &format!("http://{namespace}.example.com/"), &id).await;
        bed.address(&id).await
    };
    let address = add("shop").await;
    let (metadata, spec) = (json!({"name": "main"}), json!({"source": pinned.trim()}));
    let kind = "LoadBalancerPolicy";
    bed.api
        .apply_json(&json!({"apiVersion": "berth.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}))
        .await;
    eventually_within(LIMIT, "the policy is in force", || async {
        let status = bed.api.get(kind, "main").await.unwrap()["status"].take();
        if status["state"] == "Active" && status["digest"] == facts["digest"] { Ok(()) } else { Err(status) }
    })
    .await
    .unwrap();
    // The default policy would keep the two apart.
    assert_eq!(add("blog").await, address);
}

#[tokio::test]
async fn rust() {
    let project = author("rust", &["cargo", "test"], "2 passed", "label: invalid type").await;
    publish_and_run(&project).await;
}

#[tokio::test]
async fn javascript() {
    let project = author("js", &["npm", "test"], "pass 1", "label must be a string (policy.js, line ").await;
    publish_and_run(&project).await;

    fs::write(project.file("policy.js"), "export default class {").unwrap();
    let before = project.contents();
    let printed = exited(1, project.run(BERTH, &["policy", "build"]).await);
    assert_mentions(&printed, &["policy.js"]);
    assert_eq!(project.changed_since(&before), [""; 0], "a failed build keeps the last policy");
}

#[tokio::test]
async fn python() {
    let unit_test = ["python3", "-m", "unittest"];
    let project = author("python", &unit_test, "Ran 1 test", "label must be a string (policy.py, line ").await;

    let items = [ingress("shop", "red"), ingress("blog", "red"), ingress("wiki", "blue")];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    fs::write(project.file("all.json"), list.to_string()).unwrap();
    let plan = ["plan", "-f", "all.json", "--policy", "policy.wasm", "--cluster-id", "prod", "-o", "json"];
    let plan: Value = serde_json::from_str(&project.run(BERTH, &plan).await.success()).unwrap();
    let all = plan["loadBalancers"].as_array().unwrap().iter();
    let found: Value = all.map(|one| (one["name"].as_str().unwrap(), one["members"].clone())).collect();
    assert_eq!(found, json!({"prod-red": ["Ingress/blog/web", "Ingress/shop/web"], "prod-blue": ["Ingress/wiki/web"]}));
}

#[tokio::test]
async fn new_overwrites_nothing() {
    let project = Project::new("python").await;
    let before = project.contents();
    assert_mentions(exited(2, policy(&["new", text(&project.folder)]).await), &["it is not empty"]);
    assert_eq!(project.contents(), before);
}

#[tokio::test]
async fn build_says_what_is_missing() {
    let empty = scratch_folder();
    assert_mentions(exited(2, policy(&["build", text(empty.path())]).await), &["it has no src/lib.rs"]);

    let berth = Berth::new(BERTH);
    berth.env("PATH", empty.path());
    for (language, advice) in [("rust", "rustup"), ("python", "pip install"), ("js", "npm install")] {
        let project = Project::new(language).await;
        assert_mentions(exited(1, berth.command(&["policy", "build", text(&project.folder)]).await), &[advice]);
    }
}

#[tokio::test]
async fn the_policy_in_the_readme_builds_and_groups_as_it_says() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let (shown, _) = readme.split_once("```rust\n").unwrap().1.split_once("```").unwrap();
    let project = Project::named("from-readme", "rust").await;
    let rest = "use berth_policy::*;\n#[derive(serde::Deserialize)]\npub struct ByTeam {}\nexport!(ByTeam);\n";
    fs::write(project.file("src/lib.rs"), format!("{rest}{shown}")).unwrap();
    project.run(BERTH, &["policy", "build"]).await.success();

    let mut unlabelled = ingress("c", "");
    unlabelled["metadata"]["labels"] = json!({});
    let items =
        json!({"apiVersion": "v1", "kind": "List", "items": [ingress("a", "red"), ingress("b", "red"), unlabelled]});
    fs::write(project.file("all.json"), items.to_string()).unwrap();
    let plan = project.run(BERTH, &["plan", "-f", "all.json", "--policy", "policy.wasm", "-o", "json"]).await;
    let plan: Value = serde_json::from_str(&plan.success()).unwrap();
    let groups = plan["loadBalancers"].as_array().unwrap().iter();
    let groups: Value = groups.map(|one| (one["tags"]["team"].as_str().unwrap(), one["members"].clone())).collect();
    assert_eq!(groups, json!({"red": ["Ingress/a/web", "Ingress/b/web"], "c": ["Ingress/c/web"]}));
}
