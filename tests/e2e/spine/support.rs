//! Beds and waits that the topics share.

use std::path::Path;

use berth_simulator::{Config, LoadBalancer, Snapshot};
use berth_testbed::json::{condition, id_of, text};
pub use berth_testbed::scene::Ingress;
pub use berth_testbed::sites::*;
use berth_testbed::{ApiServer, Bed, eventually};
pub use berth_testbed::{assert_bad_input, assert_mentions};
use serde_json::Value;
use sha1::{Digest, Sha1};

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
pub const DELETE_AT_ONCE: &str = r#"{"keepEmptySeconds": 0}"#;
pub const PROXY_PORT: u16 = 9999;

/// What the default policy is to call the load balancer of a certificate, worked out apart from it.
pub fn name_for(cluster_id: &str, certificate: &str) -> String {
    let hex: String = Sha1::digest(certificate).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{cluster_id}-{}", &hex[hex.len() - 7..])
}

/// A bed whose controller, once started, deletes an empty load balancer at once.
pub async fn bed() -> Bed {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.berth.set_default("--policy-settings", DELETE_AT_ONCE);
    bed
}

/// Like [`bed`], for a cluster whose own proxy routes.
pub async fn proxied_bed() -> Bed {
    let bed = bed().await;
    bed.run_proxy(PROXY_PORT);
    bed.berth.set_default("--preset", "zalando");
    bed.berth.set_default("--security-group", &bed.add_stack_security_group(PROXY_PORT));
    bed
}

/// Waits until the cluster's proxy answers for an Ingress, and gives its load balancer.
pub async fn until_proxied(bed: &Bed, id: &str) -> LoadBalancer {
    bed.expect_backend(id, &https(id, "/"), Bed::PROXY).await;
    load_balancer_of(bed, id).await
}

pub fn load_balancer_names(bed: &Bed) -> Vec<String> {
    bed.aws.load_balancers().into_iter().map(|one| one.name).collect()
}

/// Deletes an Ingress, and waits until the controller lets it go.
pub async fn delete(api: &ApiServer, id: &str) {
    api.delete("Ingress", id).await;
    api.expect_gone("Ingress", id).await;
}

/// What is left of Ingresses and their records.
pub async fn leftovers(api: &ApiServer) -> Vec<Value> {
    [api.list("Ingress").await, api.list("Placement").await, api.list("mlb").await].concat()
}

/// Waits until no record is left, and AWS is as it was.
pub async fn until_restored(bed: &Bed, before: &Snapshot) {
    eventually("no Ingress or record is left", || async { leftovers(&bed.api).await.pop().map_or(Ok(()), Err) }).await;
    let is_restored = || async { Some(bed.aws.snapshot()).filter(|now| now != before).map_or(Ok(()), Err) };
    eventually("AWS is as it was", is_restored).await;
}

/// Waits until some record of this kind that `is_it` picks has the condition, with `part` in `reason: message`.
async fn until_condition(
    api: &ApiServer,
    kind: &str,
    is_it: impl Fn(&Value) -> bool,
    name: &str,
    part: &str,
) -> String {
    eventually(&format!("the condition {name} of a {kind} says {part:?}"), || async {
        let records: Vec<_> = api.list(kind).await.into_iter().filter(&is_it).collect();
        let conditions = records.iter().filter_map(|record| condition(record, name));
        let mut said = conditions.map(|one| format!("{}: {}", text(&one["reason"]), text(&one["message"])));
        let found = said.find(|line| line.contains(part));
        found.ok_or_else(|| records.iter().map(|one| format!("{}: {}", id_of(one), one["status"])).collect::<Vec<_>>())
    })
    .await
}

pub async fn until_claim_says(api: &ApiServer, id: &str, condition: &str, part: &str) -> String {
    until_condition(api, "Placement", |one| one["spec"]["claim"] == format!("Ingress/{id}"), condition, part).await
}

pub async fn until_load_balancer_says(api: &ApiServer, name: &str, condition: &str, part: &str) -> String {
    until_condition(api, "mlb", |one| one["spec"]["name"] == name, condition, part).await
}

pub async fn until_installation_says(api: &ApiServer, condition: &str, part: &str) -> String {
    until_condition(api, "BerthInstallation", |_| true, condition, part).await
}

/// Writes a file and the folders above it, and gives its path.
pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().to_owned()
}
