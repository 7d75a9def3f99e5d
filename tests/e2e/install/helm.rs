//! Installs the chart for real, and plays the kubelet for one of its pods.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_simulator::Config;
use berth_testbed::json::{items, text};
use berth_testbed::scene::Ingress;
use berth_testbed::{Bed, Berth, deploy, documents, eventually, free_port, scratch_folder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::BERTH;

pub const NAMESPACE: &str = "berth-system";
pub const WEB: &str = "shop/web";

/// With the Service `shop/web`, and no controller yet.
pub async fn bed() -> Bed {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.service("shop", "web", 80, 1).await;
    bed
}

/// Applies an Ingress for the Service `web` of its namespace, and waits until that answers.
pub async fn serve(bed: &Bed, id: &str, class: &str) {
    let (namespace, name) = id.split_once('/').unwrap();
    let host = format!("{name}.{namespace}.example.com");
    Ingress::host(id, &host, "web").class(class).apply(bed).await;
    bed.expect_backend(id, &format!("http://{host}/"), &format!("{namespace}/web")).await;
}

pub fn kubectl(bed: &Bed, arguments: &[&str]) -> anyhow::Result<String> {
    deploy::client("kubectl", Some(&bed.api.kubeconfig()), arguments)
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("there is no {kind}"))
}

/// What makes a test quick, and keeps it on loopback.
pub fn test_config(bed: &Bed) -> Value {
    json!({
        "cluster-id": Bed::CLUSTER_ID, "vpc-id": bed.network.vpc, "aws-calls-per-second": 5000,
        "aws-poll-interval": "200ms", "certificate-poll-interval": "1s", "secret-poll-interval": "200ms",
        "sweep-interval": "2s", "move-dns-check": "off",
    })
}

pub struct Release<'a> {
    bed: &'a Bed,
    namespace: String,
    pub objects: Vec<Value>,
    files: TempDir,
}

impl<'a> Release<'a> {
    /// Installs or upgrades, and starts the bed's controller as its pod.
    pub async fn start(bed: &'a Bed, values: Value) -> Self {
        let release = Self::install(bed, NAMESPACE, values).await.unwrap();
        release.run(&bed.berth).await;
        release
    }

    pub async fn install(bed: &'a Bed, namespace: &str, values: Value) -> anyhow::Result<Self> {
        let mut all = json!({
            "aws": {"region": bed.aws.config().region},
            "config": test_config(bed),
            "http": {"address": "127.0.0.1", "port": free_port()},
        });
        json_patch::merge(&mut all, &values);
        let kubeconfig = Some(bed.api.kubeconfig());
        let install = ["upgrade", "--install", "--create-namespace", "--namespace", namespace, "berth"];
        deploy::with_chart(kubeconfig.as_deref(), &install, &all)?;
        let manifest = deploy::client("helm", kubeconfig.as_deref(), &["get", "manifest", "-n", namespace, "berth"])?;
        Ok(Self::of(bed, namespace, documents(&manifest)?).await)
    }

    /// For objects that are applied already. Waits until the authorizer knows their roles.
    pub async fn of(bed: &'a Bed, namespace: &str, objects: Vec<Value>) -> Self {
        let release = Self { bed, namespace: namespace.into(), objects, files: scratch_folder() };
        for role in &release.objects {
            let Some(rule) = items(&role["rules"]).last() else { continue };
            let resource = text(&rule["resources"][0]);
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let asked = json!({
                "verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": resource, "subresource": subresource,
                "name": rule["resourceNames"][0], "namespace": role["metadata"]["namespace"],
            });
            eventually(&format!("it may {asked}"), || release.may(asked.clone())).await;
        }
        release
    }

    pub fn uninstall(self) {
        deploy::client("helm", Some(&self.bed.api.kubeconfig()), &["uninstall", "-n", &self.namespace, "berth"])
            .unwrap();
    }

    pub fn pod(&self) -> &Value {
        &of_kind(&self.objects, "Deployment")["spec"]["template"]["spec"]
    }

    /// Asks the authorizer about the ServiceAccount.
    pub async fn may(&self, attributes: Value) -> bool {
        let user = format!("system:serviceaccount:{}:{}", self.namespace, text(&self.pod()["serviceAccountName"]));
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let request = http::Request::post("/apis/authorization.k8s.io/v1/subjectaccessreviews");
        let request = request.header("content-type", "application/json").body(review.to_string().into()).unwrap();
        self.bed.api.client().request::<Value>(request).await.unwrap()["status"]["allowed"] == true
    }

    /// Stops what `berth` is running, and starts it with the container's arguments, variables and volumes, and a token
    /// of the ServiceAccount.
    pub async fn run(&self, berth: &Berth) {
        if berth.is_running() {
            berth.stop().await;
        }
        let container = &self.pod()["containers"][0];
        self.mount().await;
        berth.unset("AWS_REGION").env("KUBECONFIG", self.log_in());
        for variable in items(&container["env"]) {
            berth.env(text(&variable["name"]), self.relocated(text(&variable["value"])));
        }
        berth.start_exactly(&items(&container["args"]).iter().map(|it| self.relocated(text(it))).collect::<Vec<_>>());
    }

    /// Writes each ConfigMap's files, as a kubelet does at the start and after a change.
    pub async fn mount(&self) {
        for mount in self.mounts() {
            assert!(mount["subPath"].is_null(), "a kubelet never updates {mount}");
            let volume = items(&self.pod()["volumes"]).iter().find(|it| it["name"] == mount["name"]).unwrap();
            let id = format!("{}/{}", self.namespace, text(&volume["configMap"]["name"]));
            let map = self.bed.api.get("ConfigMap", &id).await.unwrap();
            let folder = self.relocated(text(&mount["mountPath"]));
            fs::create_dir_all(&folder).unwrap();
            for (name, content) in map["data"].as_object().into_iter().flatten() {
                fs::write(format!("{folder}/{name}"), self.relocated(text(content))).unwrap();
            }
            for (name, content) in map["binaryData"].as_object().into_iter().flatten() {
                fs::write(format!("{folder}/{name}"), BASE64_STANDARD.decode(text(content)).unwrap()).unwrap();
            }
        }
    }

    /// The body of a 200 from the container's port of this name.
    pub async fn fetch(&self, port: &Value, path: &Value) -> reqwest::Result<String> {
        let ports = items(&self.pod()["containers"][0]["ports"]);
        let number = &ports.iter().find(|it| it["name"] == *port).unwrap()["containerPort"];
        let request =
            reqwest::Client::builder().no_proxy().build()?.get(format!("http://127.0.0.1:{number}{}", text(path)));
        request.send().await?.error_for_status()?.text().await
    }

    pub async fn until_ready(&self) {
        for probe in ["livenessProbe", "readinessProbe"] {
            let get = &self.pod()["containers"][0][probe]["httpGet"];
            eventually(probe, || async {
                assert!(self.bed.berth.is_running(), "berth has ended");
                self.fetch(&get["port"], &get["path"]).await
            })
            .await;
        }
    }

    fn mounts(&self) -> &[Value] {
        items(&self.pod()["containers"][0]["volumeMounts"])
    }

    /// There is no container, so the volumes are under a temporary folder.
    fn relocated(&self, content: &str) -> String {
        let paths = self.mounts().iter().map(|mount| text(&mount["mountPath"]));
        paths.fold(content.into(), |all, path| all.replace(path, &format!("{}{path}", self.files.path().display())))
    }

    fn log_in(&self) -> std::path::PathBuf {
        let account = text(&self.pod()["serviceAccountName"]);
        let token = kubectl(self.bed, &["create", "token", "-n", &self.namespace, account]).unwrap();
        let mut config: Value = serde_json::from_slice(&fs::read(self.bed.api.kubeconfig()).unwrap()).unwrap();
        config["users"][0]["user"] = json!({"token": token.trim()});
        config["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        let path = self.files.path().join("kubeconfig");
        fs::write(&path, config.to_string()).unwrap();
        path
    }
}
