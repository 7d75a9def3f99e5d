//! The chart's options that change what Berth may do, or add to the cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_sandbox::source::{Credentials, push};
use berth_simulator::{CertificateSpec, Config, KeyType};
use berth_testbed::json::items;
use berth_testbed::scene::Ingress;
use berth_testbed::{Bed, Berth, Download, Registry, eventually};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::BERTH;
use crate::helm::{NAMESPACE, Release, WEB, bed, of_kind, serve};
use crate::recipes;

const GATE: &str = "berth.dev/target-health";
/// It takes any spec, unlike the Prometheus Operator's.
const MONITOR_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - {name: v1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";

async fn put(bed: &Bed, kind: &str, (namespace, name): (&str, &str), mut object: Value) -> Value {
    let head = json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}});
    json_patch::merge(&mut object, &head);
    bed.api.apply_json(&object).await
}

fn about(verb: &str, resource: &str, namespace: &str, name: &str) -> Value {
    json!({"verb": verb, "resource": resource, "namespace": namespace, "name": name})
}

#[tokio::test]
async fn a_namespaced_installation_serves_beside_one_for_the_cluster() {
    let bed = bed().await;
    bed.service("payments", "web", 80, 1).await;
    let _first = Release::start(&bed, json!({})).await;
    let twin = Release::install(&bed, "elsewhere", json!({})).await.err().expect("both would lead");
    assert!(twin.to_string().contains("cannot be imported into the current release"), "{twin}");

    let second = Release::install(&bed, "payments-berth", recipes::values("second-installation")).await.unwrap();
    let other = Berth::new(BERTH);
    other.env("AWS_ENDPOINT_URL", bed.server.endpoint());
    second.run(&other).await;
    bed.api
        .apply(
            "{apiVersion: v1, kind: Service, metadata: {namespace: payments, name: db},
          spec: {type: LoadBalancer, loadBalancerClass: berth.dev/nlb, ports: [{port: 5432}]}}",
        )
        .await;
    serve(&bed, WEB, "berth").await;
    serve(&bed, "payments/web", "payments").await;
    bed.address("Service/payments/db").await;
    let pod = bed.add_gated_pod("payments/web").await;
    eventually("the gate opens", || bed.gate_is_open(&pod)).await;
    for (kind, id, owner) in
        [("Ingress", WEB, "berth"), ("Ingress", "payments/web", "payments"), ("Service", "payments/db", "berth")]
    {
        let object = bed.api.get(kind, id).await.unwrap();
        assert_eq!(object["metadata"]["finalizers"], json!([format!("berth.dev/{owner}")]));
    }

    assert!(second.may(about("list", "pods", "payments", "")).await);
    for asked in [
        about("list", "pods", "shop", ""),
        about("get", "services", "shop", "web"),
        about("get", "namespaces", "", "shop"),
    ] {
        assert!(!second.may(asked.clone()).await, "it may {asked}");
    }
    bed.api.delete("Ingress", "payments/web").await;
    eventually("its finalizer goes", || async { bed.api.get("Ingress", "payments/web").await.is_none() }).await;
}

#[tokio::test]
async fn oidc_and_imports_work_with_the_secrets_that_are_named_and_no_others() {
    let bed = bed().await;
    bed.aws.add_hosted_zone("example.com");
    let pem = bed.aws.issue_pem(CertificateSpec::new(["shop.example.com"]).key_type(KeyType::EcP256));
    let tls = json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": pem.full_chain(), "tls.key": pem.key}});
    put(&bed, "Secret", ("shop", "web-tls"), tls).await;
    put(&bed, "Secret", ("shop", "login"), json!({"stringData": {"clientID": "shop", "clientSecret": "hush"}})).await;
    let mut values = recipes::values("cert-manager");
    values["rbac"]["secrets"].as_array_mut().unwrap().push(json!("*/login"));
    let release = Release::start(&bed, values).await;

    let mut ingress = Ingress(of_kind(&recipes::objects("cert-manager"), "Ingress").clone());
    ingress.apply(&bed).await;
    bed.expect_backend(WEB, "https://shop.example.com/", WEB).await;
    ingress.0["metadata"] = of_kind(&recipes::objects("oidc"), "Ingress")["metadata"].clone();
    ingress.apply(&bed).await;
    bed.expect_status(WEB, "https://shop.example.com/", 302).await;

    for asked in [
        about("get", "secrets", "shop", "database"),
        about("get", "secrets", "blog", "web-tls"),
        about("list", "secrets", "shop", "login"),
    ] {
        assert!(!release.may(asked.clone()).await, "it may {asked}");
    }
}

#[tokio::test]
async fn a_policy_comes_from_each_source() {
    let bed = bed().await;
    let policy = |name| berth_sandbox::builtin(name).unwrap();
    let digest = |name| hex::encode(Sha256::digest(policy(name)));
    let stored = |name| json!({"binaryData": {"policy.wasm": BASE64_STANDARD.encode(policy(name))}});
    put(&bed, "ConfigMap", ("ops", "policy"), stored("pack")).await;
    put(&bed, "ConfigMap", (NAMESPACE, "mounted"), stored("per-ingress")).await;
    let download = Download::start(policy("tenancy"), "").await;
    let registry = Registry::start(true).await;
    let tag = format!("oci://{}/policy:v1", registry.address());
    let credentials = Credentials::basic(Registry::USER, Registry::PASSWORD);
    push(&tag.parse().unwrap(), policy("by-certificate"), Some(&credentials)).await.unwrap();
    let login = json!({".dockerconfigjson": registry.docker_config(Registry::PASSWORD)});
    put(&bed, "Secret", ("ops", "pull"), json!({"type": "kubernetes.io/dockerconfigjson", "stringData": login})).await;
    Ingress::host(WEB, "shop.example.com", "web").apply(&bed).await;

    let mounted = json!({
        "config": {"policy": "/policies/policy.wasm"},
        "volumes": [{"name": "policy", "configMap": {"name": "mounted"}}],
        "volumeMounts": [{"name": "policy", "mountPath": "/policies"}],
    });
    for (name, values) in [
        ("by-namespace", json!({"config": {"policy": "builtin:by-namespace"}})),
        ("pack", json!({"config": {"policy": "configmap://ops/policy/policy.wasm"}})),
        ("per-ingress", mounted),
        ("tenancy", json!({"config": {"policy": format!("{}/p.wasm#sha256={}", download.url(), digest("tenancy"))}})),
        ("by-certificate", json!({"config": {"policy": tag, "policy-pull-secret": "ops/pull"}})),
    ] {
        let _release = Release::start(&bed, values).await;
        eventually(&format!("{name} is in force"), || async {
            let status = bed.api.get("BerthInstallation", "berth").await.unwrap_or_default()["status"].take();
            if status["policy"]["digest"] == format!("sha256:{}", digest(name)) { Ok(()) } else { Err(status) }
        })
        .await;
        bed.expect_backend(WEB, "http://shop.example.com/", WEB).await;
        bed.berth.stop().await;
    }
}

#[tokio::test]
async fn the_service_monitor_leads_to_the_metrics_and_the_log_can_be_json() {
    let bed = bed().await;
    bed.api.apply(MONITOR_CRD).await;
    let values = json!({"serviceMonitor": {"create": true}, "config": {"log-format": "json"}});
    let release = Release::start(&bed, values).await;
    release.until_ready().await;

    let [monitor, service, deployment] =
        ["ServiceMonitor", "Service", "Deployment"].map(|kind| of_kind(&release.objects, kind));
    let selects = |selector: &Value, object: &Value| {
        selector.as_object().unwrap().iter().all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    assert!(selects(&monitor["spec"]["selector"]["matchLabels"], service));
    assert!(selects(&service["spec"]["selector"], &deployment["spec"]["template"]));
    let endpoint = &monitor["spec"]["endpoints"][0];
    let port = items(&service["spec"]["ports"]).iter().find(|port| port["name"] == endpoint["port"]).unwrap();
    let metrics = release.fetch(&port["targetPort"], &endpoint["path"]).await.unwrap();
    assert!(metrics.contains("\nberth_aws_calls_total{"), "{metrics}");
    assert!(serde_json::from_str::<Value>(bed.berth.log().lines().next().unwrap()).unwrap().is_object());
}

#[tokio::test]
async fn new_pods_in_labelled_namespaces_get_the_readiness_gate_once() {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.api.enable_mutating_policies().await;
    for (name, id) in [("shop", "berth"), ("unwatched", "berth"), ("others", "other"), ("plain", "")] {
        let metadata = json!({"name": name, "labels": {"berth.dev/readiness-gate": id}});
        bed.api.apply_json(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
    }
    let values = json!({"readinessGate": {"inject": true}, "config": {"namespace": ["shop", "others", "plain"]}});
    let release = Release::start(&bed, values).await;
    let gates = async |namespace: &str, app: &str, own: &[&str]| {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}});
        pod["metadata"] = json!({"generateName": "web-", "labels": {"app.kubernetes.io/name": app}});
        if !own.is_empty() {
            pod["spec"]["readinessGates"] = own.iter().map(|gate| json!({"conditionType": gate})).collect();
        }
        let request = http::Request::post(format!("/api/v1/namespaces/{namespace}/pods"));
        let request = request.header("content-type", "application/json").body(pod.to_string().into()).unwrap();
        let stored: Value = bed.api.client().request(request).await.unwrap();
        items(&stored["spec"]["readinessGates"]).iter().map(|gate| gate["conditionType"].clone()).collect::<Vec<_>>()
    };

    eventually("a pod gets the gate", || async { gates("shop", "web", &[]).await == [GATE] }).await;
    assert_eq!(gates("shop", "web", &["example.com/warm"]).await, ["example.com/warm", GATE]);
    assert_eq!(gates("shop", "web", &[GATE]).await, [GATE]);
    for (namespace, app) in [("shop", "berth"), ("unwatched", "web"), ("others", "web"), ("plain", "web")] {
        assert!(gates(namespace, app, &[]).await.is_empty(), "{app} in {namespace}");
    }
    bed.berth.stop().await;
    release.uninstall();
    eventually("pods get it no more", || async { gates("shop", "web", &[]).await.is_empty() }).await;
}
