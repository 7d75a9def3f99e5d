//! ConfigMaps and pull secrets.

use berth_cluster::Error;
use berth_testbed::eventually;
use serde_json::json;

use crate::support::{connect, server};

#[tokio::test]
async fn a_config_map_is_read_and_followed() {
    let api = server().await;
    let kubernetes = connect(&api, "berth", &[]).await;
    let read = async |key| kubernetes.config_map_bytes("default", "policy", key).await;
    let mut changes = kubernetes.watch_config_map("default", "policy");
    let mut changed = async || {
        eventually("a signal", || async { changes.has_changed().unwrap() }).await;
        changes.mark_unchanged();
    };
    changed().await;
    assert_eq!(read("a").await.unwrap_err().to_string(), "ConfigMap default/policy does not exist");

    api.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: policy}, binaryData: {a: AP8=}, data: {b: text}}")
        .await;
    changed().await;
    assert_eq!(read("a").await.unwrap(), [0, 255]);
    assert_eq!(read("b").await.unwrap(), b"text");
    let message = r#"ConfigMap default/policy has no key "c"; its keys are ["a", "b"]"#;
    assert_eq!(read("c").await.unwrap_err().to_string(), message);

    api.patch("ConfigMap", "default/policy", json!({"data": {"b": "new"}})).await;
    changed().await;
    api.delete("ConfigMap", "default/policy").await;
    changed().await;
    assert!(matches!(kubernetes.config_map_bytes("a/b", "policy", "a").await, Err(Error::InvalidName { .. })));
}

#[tokio::test]
async fn a_pull_secret_needs_only_get() {
    let api = server().await;
    api.apply("{apiVersion: v1, kind: Secret, metadata: {name: pull}, stringData: {.dockerconfigjson: '{}'}}").await;
    api.apply("{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {token: hunter2}}").await;
    api.deny("list", "secrets").await;
    api.deny("watch", "secrets").await;
    let kubernetes = connect(&api, "berth", &[]).await;
    assert_eq!(kubernetes.docker_config("default", "pull").await.unwrap(), b"{}");
    let message = r#"Secret default/other has no key ".dockerconfigjson"; its keys are ["token"]"#;
    assert_eq!(kubernetes.docker_config("default", "other").await.unwrap_err().to_string(), message);
}
