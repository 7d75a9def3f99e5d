//! A cluster of like Ingresses, each with a host, a Service and a pod of its own, and the calls that are made for it.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use berth_simulator::{Backend, Call, Config};
use berth_testbed::{Bed, eventually_within, scratch_folder};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use crate::Options;

const PATIENCE: Duration = Duration::from_secs(3 * 3600);
const QUIET: Duration = Duration::from_secs(4);
/// AWS's buckets are full again after this.
pub const REFILL: Duration = Duration::from_secs(10);
const PER_NAMESPACE: usize = 50;
const ENDPOINTS: usize = 5;
const PER_INSTANCE: usize = 250;

pub struct Fleet {
    pub bed: Bed,
    certificate: String,
    class: String,
    seen: Arc<Mutex<Vec<(Instant, Call)>>>,
    _folder: TempDir,
}

/// The id of an Ingress, and of its Service.
pub fn id(number: usize) -> String {
    format!("team-{}/app-{number}", number / PER_NAMESPACE)
}

pub fn ingress(number: usize, path: &str, class: &str, certificate: &str) -> Value {
    let id = id(number);
    let (namespace, name) = id.split_once('/').unwrap_or_default();
    let annotations = json!({
        "alb.ingress.kubernetes.io/scheme": "internet-facing",
        "alb.ingress.kubernetes.io/certificate-arn": certificate,
        "alb.ingress.kubernetes.io/target-type": "ip",
    });
    let backend = json!({"service": {"name": name, "port": {"number": 80}}});
    let http = json!({"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
        "spec": {"ingressClassName": class, "rules": [{"host": format!("{name}.example.com"), "http": http}]},
    })
}

/// Stands in for `berth`, and runs the command in place of `berth run`.
fn script(folder: &Path, berth: &Path) -> std::io::Result<PathBuf> {
    let path = folder.join("controller");
    std::os::unix::fs::symlink(std::fs::canonicalize(berth)?, folder.join("berth"))?;
    let text = "#!/bin/sh\n[ \"$1\" = run ] && exec sh -c \"exec $CONTROLLER\"\nexec \"${0%/*}/berth\" \"$@\"\n";
    std::fs::write(&path, text)?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700))?;
    Ok(path)
}

impl Fleet {
    /// AWS limits rates, and the controller will have its default flags. Nothing is started.
    pub async fn new(options: &Options, berth: &Path) -> anyhow::Result<Self> {
        let mut config = Config { throttling: true, ..Config::quick() };
        config.quotas.load_balancers = 1000;
        config.quotas.target_groups = 100_000 + options.unrelated;
        let folder = scratch_folder();
        let binary = if options.command.is_some() { script(folder.path(), berth)? } else { berth.to_owned() };
        let bed = Bed::new(binary, config).await;
        if options.command.is_some() {
            bed.trust_controller();
        }
        for flag in ["--aws-calls-per-second", "--aws-poll-interval", "--certificate-poll-interval", "--sweep-interval"]
        {
            bed.berth.omit_default(flag);
        }
        bed.berth.omit_default("--no-leader-election").set_default("--ingress-class", &options.ingress_class);
        bed.berth.env("CLUSTER_ID", Bed::CLUSTER_ID).env("VPC_ID", &bed.network.vpc);
        bed.berth.env("CONTROLLER", options.command.as_deref().unwrap_or_default());
        for number in 0..options.unrelated {
            let name = format!("unrelated-{number}");
            let group = [("Name", &*name), ("Protocol", "HTTP"), ("Port", "80"), ("VpcId", &bed.network.vpc)];
            bed.aws.by_hand("CreateTargetGroup", &group)?;
        }
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        bed.aws.observe(move |_, call| log.lock().expect("it never panics").push((Instant::now(), call.clone())));
        let (certificate, class) = (bed.certificate(&["*.example.com"]), options.ingress_class.clone());
        Ok(Self { bed, certificate, class, seen, _folder: folder })
    }

    pub async fn add(&self, numbers: impl IntoIterator<Item = usize>) {
        let add = async |number| {
            let id = id(number);
            let (namespace, name) = id.split_once('/').unwrap_or_default();
            self.bed.service(namespace, name, 80, 1).await;
            self.set_path(number, "/").await;
        };
        stream::iter(numbers).for_each_concurrent(8, add).await;
    }

    /// Like [`Self::add`], with five healthy endpoints each and no Pod objects, so watching those is not measured.
    pub async fn add_crowd(&self, numbers: Range<usize>) {
        let (bed, mut addresses) = (&self.bed, Vec::new());
        // The private subnets alone are too small.
        let subnets = bed.network.private_subnets.iter().flat_map(|id| [id; 5]).chain(&bed.network.public_subnets);
        for subnet in subnets.cycle().take((numbers.len() * ENDPOINTS).div_ceil(PER_INSTANCE)) {
            let instance = bed.aws.add_instance(subnet, &[&bed.node_security_group], &[]);
            addresses.extend(bed.aws.allocate_pod_addresses(&instance.id, PER_INSTANCE));
        }
        let add = async |(number, addresses): (usize, &[Ipv4Addr])| {
            let id = id(number);
            let (namespace, name) = id.split_once('/').unwrap_or_default();
            addresses.iter().for_each(|address| bed.aws.set_backend(address, Bed::POD_PORT, Backend::named(name)));
            let labels = json!({"kubernetes.io/service-name": name});
            let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
            let ports = json!([{"name": "http", "port": 80, "targetPort": Bed::POD_PORT}]);
            let spec = json!({"clusterIP": "None", "selector": {"app": name}, "ports": ports});
            let endpoint = |(at, address): (usize, &Ipv4Addr)| {
                let pod = json!({"kind": "Pod", "namespace": namespace, "name": format!("{name}-{at}")});
                json!({"addresses": [address.to_string()], "nodeName": "crowded", "targetRef": pod})
            };
            let slice = json!({
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": metadata,
                "addressType": "IPv4",
                "ports": [{"name": "http", "port": Bed::POD_PORT}],
                "endpoints": addresses.iter().enumerate().map(endpoint).collect::<Vec<_>>(),
            });
            bed.api
                .apply_json(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))
                .await;
            bed.api.apply_json(&slice).await;
            self.set_path(number, "/").await;
        };
        stream::iter(numbers.zip(addresses.chunks(ENDPOINTS))).for_each_concurrent(8, add).await;
    }

    pub async fn set_path(&self, number: usize, path: &str) {
        self.bed.api.apply_json(&ingress(number, path, &self.class, &self.certificate)).await;
    }

    /// Adds a pod, and gives what the call that registers it has to mention.
    pub async fn add_pod(&self, number: usize) -> String {
        let id = id(number);
        self.bed.scale(&id, self.bed.pods(&id).len() + 1).await;
        self.bed.pods(&id).last().map(|pod| format!(".Id={}", pod.address)).unwrap_or_default()
    }

    fn look<T>(&self, since: Instant, look: impl FnOnce(&[(Instant, Call)]) -> T) -> T {
        let seen = self.seen.lock().expect("it never panics");
        look(&seen[seen.partition_point(|(at, _)| *at < since)..])
    }

    pub fn calls_since(&self, since: Instant) -> Vec<Call> {
        self.look(since, |seen| seen.iter().map(|(_, call)| call.clone()).collect())
    }

    /// Waits until no load balancer's rules have been read for a while, as they are after a start.
    pub async fn until_read(&self) {
        loop {
            let since = Instant::now();
            sleep(3 * QUIET).await;
            if self.look(since, |seen| seen.iter().all(|(_, call)| call.action != "DescribeRules")) {
                return;
            }
        }
    }

    pub fn last_write(&self, since: Instant) -> Instant {
        self.look(since, |seen| seen.iter().rfind(|(_, call)| call.is_write).map_or(since, |(at, _)| *at))
    }

    /// Waits for the first write since then that AWS accepts and that has a parameter ending in this text.
    pub async fn write_of(&self, text: &str, since: Instant) -> anyhow::Result<Instant> {
        let is_it = |call: &Call| {
            let mut params = call.params.iter().map(|(name, value)| format!("{name}={value}"));
            call.is_write && call.error_code().is_none() && params.any(|param| param.ends_with(text))
        };
        let found = || async { self.look(since, |seen| seen.iter().find(|(_, call)| is_it(call)).map(|(at, _)| *at)) };
        eventually_within(Duration::from_secs(600), &format!("a write with {text}"), found).await
    }

    /// Waits until this many Ingresses have their rule and their address, and nothing is written any more.
    pub async fn until_built(&self, count: usize) -> anyhow::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let rules = || self.bed.aws.load_balancers().iter().flat_map(|it| &it.listeners).map(|it| it.rules.len()).sum();
        let is_published = |ingress: &Value| !ingress["status"]["loadBalancer"]["ingress"].is_null();
        while count > rules() || !self.bed.api.list("Ingress").await.iter().all(is_published) {
            ensure!(self.bed.berth.is_running(), "the controller has ended:\n{}", self.bed.berth.last_log_lines(20));
            ensure!(Instant::now() < deadline, "only {} of {count} rules were made", rules());
            sleep(QUIET).await;
        }
        self.rest().await;
        Ok(())
    }

    /// Has a controller build so many with no rate limits, and stops it.
    pub async fn build_quickly(&self, count: usize) -> anyhow::Result<()> {
        self.bed.aws.configure(|account| account.throttling = false);
        self.bed.berth.start(&["--aws-calls-per-second=5000"]);
        self.until_built(count).await?;
        self.bed.berth.stop().await;
        self.bed.aws.configure(|account| account.throttling = true);
        sleep(REFILL).await;
        Ok(())
    }

    /// Waits until nothing has been written to AWS or Kubernetes for a while.
    pub async fn rest(&self) {
        loop {
            let (since, before) = (Instant::now(), self.bed.api.controller_writes().len());
            sleep(QUIET).await;
            if self.last_write(since) == since && self.bed.api.controller_writes().len() == before {
                return;
            }
        }
    }

    /// Absent for another controller, which has no such metric.
    pub async fn policy_calls(&self) -> Option<f64> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().ok()?;
        let text = client.get(self.bed.berth.http_url() + "/metrics").send().await.ok()?.text().await.ok()?;
        let series = text.lines().filter(|line| line.starts_with("berth_policy_calls_total"));
        series.filter_map(|line| line.rsplit_once(' ')?.1.parse().ok()).reduce(|sum, count| sum + count)
    }

    /// The calls that a change causes, and the number of its writes to Kubernetes.
    pub async fn cost_of(&self, change: impl Future<Output = ()>) -> (Vec<Call>, usize) {
        let (since, before) = (Instant::now(), self.bed.api.controller_writes().len());
        change.await;
        self.rest().await;
        (self.calls_since(since), self.bed.api.controller_writes().len() - before)
    }
}
