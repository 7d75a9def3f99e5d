//! Manifests, beds and waits that the topics share.

use std::path::Path;

use berth_simulator::{Call, Config, LoadBalancer, Snapshot};
use berth_testbed::json::{condition, id_of, split_id, text};
use berth_testbed::{ApiServer, Bed, Berth, Output, eventually};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
pub const CERTIFICATE: &str = "zalando.org/aws-load-balancer-ssl-cert";
pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
pub const DELETE_AT_ONCE: &str = r#"{"keepEmptySeconds": 0}"#;
pub const PROXY_PORT: u16 = 9999;

/// An Ingress of the class `berth` that sends `/` of its own host to the Service `web`.
#[derive(Clone)]
pub struct Ingress(pub Value);

pub fn ingress(id: &str) -> Ingress {
    let (namespace, name) = split_id(id);
    let object = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"ingressClassName": "berth", "rules": [{"host": host(id), "http": {"paths": []}}]},
    });
    Ingress(object).path("/", "web")
}

impl Ingress {
    pub fn class(mut self, class: &str) -> Self {
        self.0["spec"]["ingressClassName"] = class.into();
        self
    }

    pub fn classless(mut self) -> Self {
        self.0["spec"].as_object_mut().unwrap().remove("ingressClassName");
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn certificate(self, arn: &str) -> Self {
        self.annotation(CERTIFICATE, arn)
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn path(mut self, prefix: &str, service: &str) -> Self {
        let backend = json!({"service": {"name": service, "port": {"number": 80}}});
        let paths = self.0["spec"]["rules"][0]["http"]["paths"].as_array_mut().unwrap();
        paths.push(json!({"path": prefix, "pathType": "Prefix", "backend": backend}));
        self
    }

    pub async fn apply(&self, api: &ApiServer) {
        api.apply_json(&self.0).await;
    }
}

pub fn host(id: &str) -> String {
    format!("{}.example.com", id.replace('/', "-"))
}

pub fn https(id: &str, path: &str) -> String {
    format!("https://{}{path}", host(id))
}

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

/// A new certificate that fits every [`host`].
pub fn certificate(bed: &Bed) -> String {
    bed.certificate(&["*.example.com"])
}

/// Waits until the cluster's proxy answers for an Ingress, and gives its load balancer.
pub async fn until_proxied(bed: &Bed, id: &str) -> LoadBalancer {
    bed.expect_backend(id, &https(id, "/"), Bed::PROXY).await;
    load_balancer_of(bed, id).await
}

/// Waits until a Service in the Ingress's namespace answers this path.
pub async fn until_routed(bed: &Bed, id: &str, path: &str, service: &str) {
    bed.expect_backend(id, &https(id, path), &format!("{}/{service}", split_id(id).0)).await;
}

pub async fn load_balancer_of(bed: &Bed, id: &str) -> LoadBalancer {
    bed.aws.load_balancer(&bed.address(id).await).expect("the address is a load balancer's")
}

pub fn load_balancer_names(bed: &Bed) -> Vec<String> {
    bed.aws.load_balancers().into_iter().map(|one| one.name).collect()
}

pub async fn until_gone(api: &ApiServer, kind: &str, id: &str) {
    eventually(&format!("{kind} {id} is gone"), || async { api.get(kind, id).await.map_or(Ok(()), Err) }).await;
}

/// Deletes an Ingress, and waits until the controller lets it go.
pub async fn delete(api: &ApiServer, id: &str) {
    api.delete("Ingress", id).await;
    until_gone(api, "Ingress", id).await;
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

pub async fn until_logged(berth: &Berth, part: &str) {
    eventually(&format!("the log has {part:?}"), || async { berth.log().contains(part) }).await;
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

/// The actions of the writes to AWS after the first `skipped`.
pub fn writes_after(bed: &Bed, skipped: usize) -> Vec<String> {
    bed.aws.writes().into_iter().skip(skipped).map(|call| call.action).collect()
}

#[track_caller]
pub fn assert_mentions(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "{part:?} is missing from:\n{said}");
    }
}

#[track_caller]
pub fn assert_bad_input(output: &Output, parts: &[&str]) {
    assert_eq!((output.status, output.stdout.as_str()), (Some(2), ""), "{}", output.stderr);
    assert_mentions(&output.stderr, parts);
}

/// Writes a file and the folders above it, and gives its path.
pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().to_owned()
}

/// The status that the controller's HTTP port gives for a path, if it answers.
pub async fn probe(berth: &Berth, path: &str) -> Option<u16> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    Some(client.get(berth.http_url() + path).send().await.ok()?.status().as_u16())
}

pub async fn until_ready(berth: &Berth) {
    eventually("the controller is ready", || async { probe(berth, "/readyz").await == Some(200) }).await;
}

/// Waits until the running controller has listed the region's load balancers this many more times.
pub async fn let_it_sweep(bed: &Bed, times: usize) {
    let is_sweep = |call: &&Call| call.action == "DescribeLoadBalancers" && !call.mentions("member");
    let sweeps = || bed.aws.calls().iter().filter(is_sweep).count();
    let before = sweeps();
    eventually("the controller sweeps", || async { sweeps() >= before + times }).await;
}
