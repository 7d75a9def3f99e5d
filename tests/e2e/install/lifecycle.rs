//! Installing, upgrading and uninstalling, as docs/install.md has them.

use std::fs;

use berth_testbed::json::{items, text};
use berth_testbed::{Bed, Berth, deploy, documents, eventually};
use serde_json::{Value, json};

use crate::BERTH;
use crate::helm::{NAMESPACE, Release, WEB, bed, kubectl, of_kind, serve, test_config};

const HOME_PAGE: &str = "http://web.shop.example.com/";
const BALANCED: &str = "{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: db},
    spec: {type: LoadBalancer, loadBalancerClass: berth.dev/nlb, selector: {app: db}, ports: [{port: 5432}]}}";
const POLICY: &str = "{apiVersion: berth.dev/v1alpha1, kind: LoadBalancerPolicy, metadata: {name: main},
    spec: {source: 'builtin:by-certificate', settings: {keepEmptySeconds: 0}}}";

fn apply_crds(bed: &Bed) {
    let crds = deploy::path("chart/crds").display().to_string();
    kubectl(bed, &["apply", "--server-side", "--force-conflicts", "-f", &crds]).unwrap();
}

#[tokio::test]
async fn the_default_chart_and_the_base_iam_policy_serve_claims_from_first_to_last() {
    let bed = bed().await;
    bed.api.remove_crds().await;
    let narrowed = crate::iam::narrowed("controller", &bed.api.installation_id().await);
    bed.aws.restrict("BERTH*", vec![narrowed]);
    let before = bed.aws.snapshot();
    let release = Release::start(&bed, json!({})).await;
    release.until_ready().await;

    bed.api.apply(POLICY).await;
    bed.api.apply(BALANCED).await;
    bed.back("shop/db", 1).await;
    serve(&bed, WEB, "berth").await;
    bed.address("Service/shop/db").await;
    let pod = bed.add_gated_pod(WEB).await;
    eventually("the gate opens", || bed.gate_is_open(&pod)).await;
    eventually("there is an Event", || async { !bed.api.events("Ingress", WEB).await.is_empty() }).await;
    assert!(bed.api.get("Lease", &format!("{NAMESPACE}/berth.berth.dev")).await.is_some());

    // As by `kubectl exec`: with the pod's variables, and no argument.
    let report: Value = serde_json::from_str(&bed.berth.command(&["doctor", "-o", "json"]).await.success()).unwrap();
    assert!(report["ok"] == true && items(&report["findings"]).iter().all(|it| it["status"] == "ok"), "{report:#}");

    bed.api.delete("Ingress", WEB).await;
    bed.api.delete("Service", "shop/db").await;
    eventually("no record is left", || async { bed.api.list("mlb").await.is_empty() }).await;
    eventually("no security group is left", || async { bed.aws.snapshot().security_groups == before.security_groups })
        .await;
    assert!(bed.api.list("Ingress").await.is_empty() && bed.aws.load_balancers().is_empty());
    assert_eq!(bed.berth.stop().await.code(), Some(0));

    for (verb, group, resource, namespace) in [
        ("get", "", "secrets", "shop"),
        ("get", "", "secrets", NAMESPACE),
        ("get", "", "configmaps", NAMESPACE),
        ("patch", "", "pods", "shop"),
        ("update", "coordination.k8s.io", "leases", "kube-system"),
        ("update", "berth.dev", "loadbalancerpolicies", ""),
    ] {
        let asked = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        assert!(!release.may(asked.clone()).await, "it may {asked}");
    }
}

#[tokio::test]
async fn the_pod_is_admitted_as_restricted_and_its_budget_covers_it() {
    let bed = bed().await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    bed.api
        .apply_json(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}),
        )
        .await;
    let release = Release::install(&bed, NAMESPACE, json!({})).await.unwrap();
    let pod = |name: &str, spec: &Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": NAMESPACE, "name": name}, "spec": spec});
    let mut lax = release.pod().clone();
    lax["securityContext"] = Value::Null;
    let refusal = bed.api.try_apply(&pod("lax", &lax)).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("PodSecurity"), "{refusal:#}");
    let stored = bed.api.apply_json(&pod("berth", release.pod())).await;
    assert_eq!(stored["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);

    let deployment = bed.api.get("Deployment", &format!("{NAMESPACE}/berth")).await.unwrap();
    let budget = bed.api.get("PodDisruptionBudget", &format!("{NAMESPACE}/berth")).await.unwrap();
    assert_eq!([&deployment["spec"]["replicas"], &budget["spec"]["maxUnavailable"]], [2, 1]);
    assert_eq!(budget["spec"]["selector"], deployment["spec"]["selector"]);
}

#[tokio::test]
#[should_panic(expected = "patch /apis/networking.k8s.io/v1/namespaces/shop/ingresses/web/status")]
async fn a_missing_permission_fails_the_test_that_needs_it() {
    let bed = bed().await;
    let release = Release::install(&bed, NAMESPACE, json!({})).await.unwrap();
    let mut rules = items(&of_kind(&release.objects, "ClusterRole")["rules"]).to_vec();
    rules.retain(|rule| rule["resources"] != json!(["ingresses/status"]));
    bed.api.patch("ClusterRole", "berth", json!({"rules": rules})).await;
    release.run(&bed.berth).await;
    serve(&bed, WEB, "berth").await;
}

#[tokio::test]
async fn an_upgrade_and_an_uninstall_leave_traffic_and_records_and_cleanup_ends_them() {
    let bed = bed().await;
    bed.api.remove_crds().await;
    let first = Release::start(&bed, json!({})).await;
    serve(&bed, WEB, "berth").await;

    apply_crds(&bed);
    let defaults = json!({"defaults": {"alb.ingress.kubernetes.io/tags": "team=edge"}});
    Release::install(&bed, NAMESPACE, json!({"config": {"annotations": defaults}})).await.unwrap();
    first.mount().await;
    let is_tagged = || async { bed.aws.load_balancers()[0].tags.contains_key("team") };
    eventually("the running pod takes the new default", is_tagged).await;
    bed.settle().await;

    bed.berth.stop().await;
    let (records, writes) = (bed.api.list("mlb").await, bed.aws.writes().len());
    first.uninstall();
    assert!(bed.api.list("Deployment").await.is_empty() && bed.api.list("IngressClass").await.is_empty());
    assert_eq!(bed.api.list("mlb").await, records);
    bed.expect_backend(WEB, HOME_PAGE, WEB).await;

    let second = Release::start(&bed, json!({"config": {"annotations": defaults}})).await;
    second.until_ready().await;
    bed.settle().await;
    assert_eq!(bed.aws.writes().len(), writes);

    bed.berth.stop().await;
    second.uninstall();
    let operator = Berth::new(BERTH);
    operator.env("KUBECONFIG", bed.api.kubeconfig()).use_aws(&bed.server.endpoint(), &bed.aws.config().region);
    operator.command(&["cleanup", "--installation", &bed.api.installation_id().await, "--apply"]).await.success();
    assert!(items(&bed.api.get("Ingress", WEB).await.unwrap()["metadata"]["finalizers"]).is_empty());
    assert!(bed.aws.load_balancers().is_empty() && bed.api.list("Placement").await.is_empty());
}

#[tokio::test]
async fn the_plain_manifests_serve_an_ingress() {
    let bed = bed().await;
    let file = deploy::path("manifests/berth.yaml");
    kubectl(&bed, &["create", "namespace", NAMESPACE]).unwrap();
    apply_crds(&bed);
    kubectl(&bed, &["apply", "-f", &file.display().to_string()]).unwrap();

    let mut objects = documents(&fs::read_to_string(file).unwrap()).unwrap();
    let flags = test_config(&bed).as_object().unwrap().clone().into_iter();
    let shipped = text(&of_kind(&objects, "ConfigMap")["data"]["config.yaml"]).to_owned();
    let config = flags.fold(shipped, |all, (flag, value)| format!("{all}{flag}: {value}\n"));
    bed.api.patch("ConfigMap", &format!("{NAMESPACE}/berth"), json!({"data": {"config.yaml": config}})).await;
    // A test listens on loopback only, and has no EKS to give it the region.
    let deployment = objects.iter_mut().find(|object| object["kind"] == "Deployment").unwrap();
    deployment["spec"]["template"]["spec"]["containers"][0]["args"][1] = json!("--http-addr=127.0.0.1:0");
    bed.berth.env("AWS_DEFAULT_REGION", bed.aws.config().region);

    let release = Release::of(&bed, NAMESPACE, objects).await;
    release.run(&bed.berth).await;
    serve(&bed, WEB, "berth").await;
}
