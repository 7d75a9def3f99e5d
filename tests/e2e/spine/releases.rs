//! What a release leaves behind, and every later one has to take as it is.

use std::path::Path;

use berth_core::model::{Live, Snapshot};
use berth_core::plan::Planner;
use berth_sandbox::{DEFAULT_BUILTIN, Sandbox, builtin};
use berth_testbed::json::{id_of, items, text};
use berth_testbed::{eventually, scratch_folder};
use serde_json::{Value, json};

use crate::support::*;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/releases");
const KINDS: [&str; 3] = ["BerthInstallation", "ManagedLoadBalancer", "Placement"];

fn load(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap()
}

/// A field that has been renamed would otherwise load as its default, with no error.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(all) => all.iter().for_each(|(key, old)| assert_holds(&new[key], old, &format!("{path}.{key}"))),
        Value::Array(all) => {
            assert_eq!(new.as_array().map_or(0, Vec::len), all.len(), "{path}");
            all.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old, &format!("{path}[{at}]")));
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

async fn check(folder: &Path) {
    let (bed, saved) = (bed().await, &load(folder, "snapshot.json")["state"]);
    let state: Snapshot = serde_json::from_value(saved.clone()).unwrap();
    assert_holds(&json!(state), saved, "state");

    let [policy, file] = ["policy.wasm", "snapshot.json"].map(|name| folder.join(name).display().to_string());
    let plan = bed.berth.command(&["plan", "--snapshot", &file, "--policy", &policy, "--strict", "-o", "json"]).await;
    let plan: Value = serde_json::from_str(&plan.success()).unwrap();
    assert_eq!((&plan["steps"], &plan["loadBalancersAfter"]), (&json!([]), &json!(4)), "{plan:#}");

    let policy = Sandbox::new().unwrap().compile(&std::fs::read(policy).unwrap()).unwrap().configure("{}").unwrap();
    let state = Snapshot { live: Live { assumes_secrets: true, ..Live::default() }, ..state };
    let records = Planner::default().plan(&state, Ok(&policy)).records;
    for (id, placement) in &state.records.placements {
        assert_eq!(records.placements[id].spec, placement.spec);
    }

    bed.api.apply_json(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})).await;
    for record in items(&load(folder, "records.json")) {
        // Only some kinds take their status along with the rest.
        if bed.api.apply_json(record).await["status"].is_null() {
            bed.api.patch_status(text(&record["kind"]), &id_of(record), record["status"].clone()).await;
        }
    }
    let restored: Value = serde_json::from_str(&bed.live(&["snapshot"]).await).unwrap();
    assert_holds(&restored["state"]["records"], &saved["records"], "records");
}

#[tokio::test]
async fn what_each_release_left_opens_whole_and_needs_no_change() {
    let folders: Vec<_> = std::fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        check(&folder).await;
    }
}

#[tokio::test]
async fn so_does_what_this_one_leaves() {
    let scratch = scratch_folder();
    let folder = std::env::var_os("BERTH_KEEP_RELEASE").map_or(scratch.path().to_owned(), Into::into);
    std::fs::create_dir_all(&folder).unwrap();
    leave(&folder).await;
    check(&folder).await;
}

async fn leave(folder: &Path) {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    bed.service("shop", "next", 80, 1).await;
    bed.api.apply(&include_str!("manifests/release.yaml").replace("CERTIFICATE", &certificate(&bed))).await;
    bed.berth.start(&["--move-settle=0s"]);
    bed.address("shop/shop").await;
    let before = bed.address("shop/staff").await;
    let scheme = json!({"metadata": {"annotations": {SCHEME: "internet-facing"}}});
    bed.api.patch("Ingress", "shop/staff", scheme).await;
    eventually("it has moved", || async { bed.address("shop/staff").await != before }).await;
    bed.settle().await;
    bed.berth.stop().await;

    let mut records = Vec::new();
    for kind in KINDS {
        records.extend(bed.api.list(kind).await.iter().map(|record| {
            let mut metadata = record["metadata"].clone();
            metadata.as_object_mut().unwrap().retain(|key, _| ["namespace", "name", "labels"].contains(&key.as_str()));
            let (spec, status) = (&record["spec"], &record["status"]);
            json!({"apiVersion": "berth.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec, "status": status})
        }));
    }
    write(folder, "records.json", format!("{:#}\n", json!(records)));
    write(folder, "snapshot.json", bed.live(&["snapshot"]).await);
    write(folder, "policy.wasm", builtin(DEFAULT_BUILTIN).unwrap());
}
