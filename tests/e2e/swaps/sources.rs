//! Each source of a policy is followed with no restart, and the secrets that reach it stay secret.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_sandbox::source::{Credentials, push};
use berth_testbed::{Download, Registry, scratch_folder};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use crate::scene::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn assert_kept_secret(scene: &SwapScene, secrets: &[&str]) {
    let mut said = vec![("the log", scene.berth.log()), ("a snapshot", scene.live(&["snapshot"]).await)];
    for kind in ["BerthInstallation", "Placement", "ManagedLoadBalancer", "Event"] {
        said.push((kind, json!(scene.api.list(kind).await).to_string()));
    }
    said.extend(scene.api.list(POLICY).await.iter().map(|object| (POLICY, object["status"].to_string())));
    for (place, text) in said {
        secrets.iter().for_each(|secret| assert!(!text.contains(secret), "{secret} is in {place}"));
    }
}

#[tokio::test]
async fn a_file_is_followed_when_it_is_rewritten_renamed_over_or_relinked() {
    let folder = scratch_folder();
    let path = |name: &str| folder.path().join(name);
    // The layout of a mounted ConfigMap.
    let publish = |version: &str, policy: &[u8]| {
        fs::create_dir(path(version)).unwrap();
        fs::write(path(version).join("policy.wasm"), policy).unwrap();
        symlink(version, path("..next")).unwrap();
        fs::rename(path("..next"), path("..data")).unwrap();
    };
    publish("..1", builtin("by-certificate"));
    let file = path("policy.wasm");
    symlink("..data/policy.wasm", &file).unwrap();
    let (scene, clients) = SwapScene::serving(&FOUR, &["--policy", file.to_str().unwrap()]).await;

    publish("..2", builtin("by-namespace"));
    scene.expect_grouped(by_namespace).await;

    fs::write(path("new"), gzip(builtin("pack"))).unwrap();
    fs::rename(path("new"), &file).unwrap();
    scene.expect_in_force(builtin("pack")).await;

    fs::write(&file, &builtin("by-certificate")[..1000]).unwrap();
    scene.berth.expect_logged("stays in force").await;
    scene.add("shop/c").await;
    scene.expect_served("shop/c").await;
    scene.expect_grouped(together).await;

    fs::write(&file, builtin("by-certificate")).unwrap();
    scene.expect_in_force(builtin("by-certificate")).await;
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_config_map_is_followed_from_before_it_exists_until_after_it_is_gone() {
    let (scene, clients) = SwapScene::serving(&FOUR, &[]).await;
    let store = async |key: &str, policy: &[u8]| {
        let (metadata, data) = (json!({"namespace": "ops", "name": "policy"}), json!({key: STANDARD.encode(policy)}));
        scene
            .api
            .apply_json(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}))
            .await;
    };
    scene.offer("main", from("configmap://ops/policy/wasm")).await;
    scene.expect_failure("main", "configmap://ops/policy/wasm").await;
    store("misspelt", b"x").await;
    scene.expect_failure("main", "misspelt").await;

    store("wasm", &gzip(builtin("by-namespace"))).await;
    scene.expect_in_force(builtin("by-namespace")).await;
    store("wasm", builtin("pack")).await;
    scene.expect_in_force(builtin("pack")).await;

    scene.api.delete("ConfigMap", "ops/policy").await;
    scene.expect_policy_state("main", "Failed").await;
    scene.add("shop/c").await;
    scene.expect_served("shop/c").await;
    scene.expect_grouped(together).await;
    clients.assert_none_failed();
}

#[tokio::test]
async fn a_tag_in_a_private_registry_is_followed_and_a_digest_stays() {
    let registry = Registry::start(true).await;
    let tag = format!("oci://{}/ops/policy:stable", registry.address());
    let credentials = Credentials::basic(Registry::USER, Registry::PASSWORD);
    let publish = async |name| push(&tag.parse().unwrap(), builtin(name), Some(&credentials)).await.unwrap();
    let pinned = publish("by-namespace").await.to_string();

    let scene = SwapScene::new(&["shop/a"]).await;
    scene.berth.env("BERTH_LOG", "trace");
    scene.serve(&["--policy-poll-interval", "200ms"]).await;
    let set_password = async |password| {
        scene
            .api
            .apply_json(&json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": "ops", "name": "pull"},
                "type": "kubernetes.io/dockerconfigjson",
                "stringData": {".dockerconfigjson": registry.docker_config(password)},
            }))
            .await;
    };
    set_password("last-years-password").await;
    scene.offer("main", json!({"source": tag, "pullSecret": "ops/pull"})).await;
    scene.expect_failure("main", &tag).await;
    assert_kept_secret(&scene, &["last-years-password"]).await;
    set_password(Registry::PASSWORD).await;
    scene.expect_in_force(builtin("by-namespace")).await;

    scene.offer("pinned", json!({"source": pinned, "pullSecret": "ops/pull", "mode": "Shadow"})).await;
    scene.expect_policy_state("pinned", "Shadow").await;
    publish("pack").await;
    scene.expect_in_force(builtin("pack")).await;
    let shadow = scene.expect_policy_state("pinned", "Shadow").await;
    assert_eq!(shadow["status"]["digest"], digest(builtin("by-namespace")));

    registry.stop();
    scene.berth.expect_logged("cannot tell whether").await;
    scene.add("shop/b").await;
    scene.expect_served("shop/b").await;
    scene.expect_policy_state("main", "Active").await;
    let header = STANDARD.encode(format!("{}:{}", Registry::USER, Registry::PASSWORD));
    let stored = STANDARD.encode(registry.docker_config(Registry::PASSWORD));
    assert_kept_secret(&scene, &[Registry::PASSWORD, &header, &stored]).await;
}

#[tokio::test]
async fn a_url_is_used_only_with_its_digest_and_its_query_stays_secret() {
    const QUERY: &str = "signature=do-not-repeat";
    let served = gzip(builtin("pack"));
    let download = Download::start(served.clone(), QUERY).await;
    let url = |pinned: &[u8]| format!("{}/pack.wasm?{QUERY}#{}", download.url(), digest(pinned).replace(':', "="));
    let (scene, _) = SwapScene::serving(&["shop/a"], &[]).await;

    scene.offer("main", from(&url(b"another file"))).await;
    scene.expect_failure("main", &digest(&served)["sha256:".len()..]).await;
    scene.expect_in_force(builtin("by-certificate")).await;
    assert_kept_secret(&scene, &[QUERY]).await;

    scene.offer("main", from(url(&served).split('#').next().unwrap())).await;
    scene.expect_failure("main", "#sha256=").await;
    assert_kept_secret(&scene, &[QUERY]).await;

    scene.offer("main", from(&url(&served))).await;
    scene.expect_in_force(builtin("pack")).await;
    scene.expect_policy_state("main", "Active").await;

    let unreachable = url(b"a third file");
    drop(download);
    scene.offer("main", from(&unreachable)).await;
    scene.expect_policy_state("main", "Failed").await;
    assert_kept_secret(&scene, &[QUERY]).await;
}
