//! An installation with one of everything, whose controller has been stopped.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_simulator::{CertificateSpec, Config, Family, KeyType, LoadBalancer, RecordSet, RecordType, Snapshot};
use berth_testbed::json::{id_of, items, text};
use berth_testbed::scene::Ingress;
use berth_testbed::{Bed, Output, eventually};
use serde_json::{Value, json};

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
pub const FLAGS: [&str; 3] = ["--route53-zone=example.com", "--import-tls-secrets", "--default-scheme=internet-facing"];
pub const FINALIZER: &str = "berth.dev/berth";

pub struct RemovalScene {
    pub bed: Bed,
    pub id: String,
    /// What AWS held before the installation began.
    pub before: Snapshot,
}

/// Sends `NAME.example.com` to the Service `web`.
pub fn ingress(name: &str, class: &str) -> Value {
    Ingress::site(name, "web").class(class).0
}

/// With a zone and a Service. Nothing is started.
pub async fn bed() -> Bed {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.berth.env("BERTH_AWS_CALLS_PER_SECOND", "5000");
    bed.service("shop", "web", 80, 1).await;
    let zone = bed.aws.add_hosted_zone("example.com");
    bed.aws.add_record(&zone, RecordSet::plain("mail.example.com", RecordType::A, &["192.0.2.1"]));
    bed
}

pub async fn until_served(bed: &Bed, name: &str, scheme: &str, backend: &str) {
    let host = format!("{name}.example.com");
    bed.expect_backend(&format!("shop/{name}"), &format!("{scheme}://{host}/"), backend).await;
    eventually(&format!("{host} has a record"), || async { !bed.aws.lookup(&host, Family::Ipv4).is_empty() }).await;
}

impl RemovalScene {
    /// Takes note of what is there, and starts nothing.
    pub async fn on(bed: Bed) -> Self {
        Self { id: bed.api.installation_id().await, before: bed.aws.snapshot(), bed }
    }

    /// The Ingresses `plain` and `secure`, the second with an imported certificate, and the Service `edge`. Each has a
    /// load balancer of its own.
    pub async fn built(bed: Bed) -> Self {
        let scene = Self::on(bed).await;
        let Bed { api, aws, berth, .. } = &scene.bed;
        let pem = aws.issue_pem(CertificateSpec::new(["secure.example.com"]).key_type(KeyType::EcP256));
        let [chain, key] = [pem.full_chain(), pem.key].map(|text| BASE64_STANDARD.encode(text));
        api.apply_json(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": "shop", "name": "tls"},
            "type": "kubernetes.io/tls",
            "data": {"tls.crt": chain, "tls.key": key},
        }))
        .await;
        let mut secure = ingress("secure", "berth");
        secure["spec"]["tls"] = json!([{"hosts": ["secure.example.com"], "secretName": "tls"}]);
        api.apply_json(&secure).await;
        api.apply_json(&ingress("plain", "berth")).await;
        api.apply_json(&json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": "shop", "name": "edge"},
            "spec": {"type": "LoadBalancer", "loadBalancerClass": "berth.dev/nlb", "ports": [{"port": 5432}]},
        }))
        .await;

        berth.start(&FLAGS);
        until_served(&scene.bed, "plain", "http", "shop/web").await;
        until_served(&scene.bed, "secure", "https", "shop/web").await;
        let is_published = || async { scene.traces().await.contains("address of Service shop/edge") };
        eventually("the Service has an address", is_published).await;
        scene.bed.settle().await;
        berth.stop().await;
        scene
    }

    pub async fn cleanup(&self, flags: &[&str]) -> Output {
        self.bed.berth.command(&[&["cleanup", "--installation", &self.id], flags].concat()).await
    }

    /// The JSON of a run that is to end with this status.
    pub async fn report(&self, status: i32, flags: &[&str]) -> Value {
        let output = self.cleanup(&[flags, &["-o", "json"]].concat()).await;
        assert_eq!(output.status, Some(status), "{}\n{}", output.stdout, output.stderr);
        serde_json::from_str(&output.stdout).unwrap()
    }

    /// The errors of a run that is to fail, and to write nothing.
    pub async fn refusal(&self, flags: &[&str]) -> String {
        let before = (self.bed.aws.snapshot(), self.traces().await);
        let output = self.cleanup(flags).await;
        assert_eq!(output.status, Some(1), "{}\n{}", output.stdout, output.stderr);
        assert_eq!((self.bed.aws.snapshot(), self.traces().await), before, "{}", output.stderr);
        output.stderr
    }

    pub async fn load_balancer(&self, name: &str) -> LoadBalancer {
        self.bed.aws.load_balancer(&self.bed.address(&format!("shop/{name}")).await).unwrap()
    }

    /// Every record, finalizer and address in the cluster, whosever it is.
    pub async fn traces(&self) -> BTreeSet<String> {
        let mut traces = BTreeSet::new();
        for kind in ["Placement", "ManagedLoadBalancer", "BerthInstallation"] {
            traces.extend(self.bed.api.list(kind).await.iter().map(|one| format!("{kind} {}", id_of(one))));
        }
        for kind in ["Ingress", "Service"] {
            for object in self.bed.api.list(kind).await {
                let id = id_of(&object);
                let finalizers = items(&object["metadata"]["finalizers"]).iter();
                traces.extend(finalizers.map(|name| format!("{} on {kind} {id}", text(name))));
                let has_address = !items(&object["status"]["loadBalancer"]["ingress"]).is_empty();
                traces.extend(has_address.then(|| format!("address of {kind} {id}")));
            }
        }
        traces
    }

    pub async fn assert_nothing_is_left(&self) {
        assert_eq!(self.bed.aws.snapshot(), self.before);
        assert_eq!(self.traces().await, BTreeSet::new());
    }
}

/// The kinds of the resources in this state.
pub fn kinds<'a>(report: &'a Value, state: &str) -> BTreeSet<&'a str> {
    items(&report["resources"]).iter().filter(|one| one["state"] == state).map(|one| text(&one["kind"])).collect()
}

/// Why the resource with this id stays.
#[track_caller]
pub fn reason<'a>(report: &'a Value, id: &str) -> &'a str {
    let found = items(&report["resources"]).iter().find(|one| one["id"] == id);
    text(&found.unwrap_or_else(|| panic!("{id} is not in {report:#}"))["reason"])
}
