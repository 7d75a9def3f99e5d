//! `berth policy inspect` and `push`.

use std::fs;

use berth_sandbox::builtin;
use berth_testbed::{Berth, Registry, assert_mentions, scratch_folder};
use sha2::{Digest, Sha256};

use crate::support::*;

#[tokio::test]
async fn push_logs_in_as_docker_does_and_prints_a_reference_to_the_same_bytes() {
    let (registry, folder, berth) = (Registry::start(true).await, scratch_folder(), Berth::new(BERTH));
    let file = folder.path().join("policy.wasm");
    let bytes = builtin("pack").unwrap();
    fs::write(&file, bytes).unwrap();
    let log_in = |password| fs::write(folder.path().join("config.json"), registry.docker_config(password)).unwrap();
    berth.env("DOCKER_CONFIG", folder.path());
    let tag = format!("oci://{}/ops/pack:1", registry.address());
    let push = ["policy", "push", text(&file), &tag];

    log_in("last-years-password");
    let printed = exited(1, berth.command(&push).await);
    assert_mentions(&printed, &[&format!("cannot push to {tag}")]);
    assert!(!printed.contains("last-years-password"), "{printed}");

    log_in(Registry::PASSWORD);
    let pinned = berth.command(&push).await.success();
    assert_mentions(&pinned, &["@sha256:"]);
    for reference in [pinned.trim(), &tag] {
        let facts = berth.command(&["policy", "inspect", reference]).await.success();
        assert_mentions(&facts, &["Name:       pack\n"]);
        assert_mentions(&facts, &[&format!("Digest:     sha256:{}\n", hex::encode(Sha256::digest(bytes)))]);
        assert_mentions(&facts, &["keepEmptySeconds"]);
    }
    exited(2, berth.command(&["policy", "push", text(&file), pinned.trim()]).await);
}

#[tokio::test]
async fn what_does_not_load_is_never_published() {
    let (registry, folder) = (Registry::start(false).await, scratch_folder());
    let file = folder.path().join("policy.wasm");
    fs::write(&file, &builtin("pack").unwrap()[..1000]).unwrap();
    let tag = format!("oci://{}/ops/pack:1", registry.address());
    assert_mentions(exited(2, policy(&["push", text(&file), &tag]).await), &["policy.wasm: "]);
    assert!(!registry.storage().join("docker").exists());
    assert_mentions(exited(2, policy(&["inspect", text(&file)]).await), &["policy.wasm: "]);
}
