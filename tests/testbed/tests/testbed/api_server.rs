//! The leased API server.

use berth_testbed::json::id_of;
use berth_testbed::{ApiServer, eventually};
use serde_json::{Value, json};

const LEFTOVERS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buoys.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Buoy, plural: buoys}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Buoy, metadata: {name: red, finalizers: [example.com/hold]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: shop}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, finalizers: [example.com/hold]}
spec: {nodeName: a, containers: [{name: web, image: web}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}
";

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

async fn ids(api: &ApiServer, kind: &str) -> Vec<String> {
    api.list(kind).await.iter().map(id_of).collect()
}

/// The status of a request by the controller's user.
async fn as_controller(api: &ApiServer, method: &str, path: &str, body: Value) -> u16 {
    let request = http::Request::builder().method(method).uri(path).header("content-type", "application/json");
    match api.controller_client().await.request_text(request.body(body.to_string().into()).unwrap()).await {
        Ok(_) => 200,
        Err(kube::Error::Api(status)) => status.code,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_lease_holds_nothing_of_the_last_one() {
    // Other tests share the pool, so go on until a server comes round again.
    let mut used = Vec::new();
    loop {
        let server = runtime().block_on(async {
            let api = ApiServer::lease().await;
            assert_eq!(ids(&api, "Namespace").await, ["default", "kube-node-lease", "kube-public", "kube-system"]);
            assert_eq!(ids(&api, "Pod").await, [""; 0]);
            assert!(!ids(&api, "Service").await.contains(&"shop/web".into()));
            assert_eq!(api.get("Namespace", "default").await.unwrap()["metadata"]["labels"]["team"], Value::Null);
            if used.contains(&api.kubeconfig()) {
                assert_eq!(ids(&api, "Buoy").await, [""; 0]);
            }
            assert_eq!(as_controller(&api, "GET", "/api/v1/pods", Value::Null).await, 200);

            api.apply(LEFTOVERS).await;
            api.deny("list", "pods").await;
            api.kubeconfig()
        });
        if used.contains(&server) {
            break;
        }
        used.push(server);
    }
}

#[tokio::test]
async fn only_the_controllers_writes_are_counted() {
    let api = ApiServer::lease().await;
    api.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: by-admin}}").await;
    let lease = json!({"metadata": {"name": "leader"}});
    assert_eq!(as_controller(&api, "POST", "/apis/coordination.k8s.io/v1/namespaces/default/leases", lease).await, 200);
    assert_eq!(as_controller(&api, "GET", "/api/v1/configmaps", Value::Null).await, 200);

    let about = json!({"kind": "ConfigMap", "namespace": "default", "name": "by-admin"});
    let event = json!({"metadata": {"name": "seen"}, "involvedObject": about, "reason": "Seen"});
    assert_eq!(as_controller(&api, "POST", "/api/v1/namespaces/default/events", event).await, 200);

    eventually("the write is logged", || async { !api.controller_writes().is_empty() }).await;
    let writes: Vec<_> = api.controller_writes().iter().map(ToString::to_string).collect();
    assert_eq!(writes, ["create /api/v1/namespaces/default/events: 201"]);
    assert_eq!(api.events("ConfigMap", "by-admin").await[0]["reason"], "Seen");
    assert!(api.events("ConfigMap", "another").await.is_empty());
}

#[tokio::test]
async fn a_denial_covers_one_verb_on_one_kind() {
    let api = ApiServer::lease().await;
    let status = async |path| as_controller(&api, "GET", path, Value::Null).await;
    api.deny("list", "ingresses").await;
    assert_eq!(status("/apis/networking.k8s.io/v1/ingresses").await, 403);
    assert_eq!(status("/apis/networking.k8s.io/v1/namespaces/default/ingresses/absent").await, 404);
    assert_eq!(status("/apis/networking.k8s.io/v1/ingressclasses").await, 200);
    api.allow_all().await;
    assert_eq!(status("/apis/networking.k8s.io/v1/ingresses").await, 200);
}

#[tokio::test]
async fn a_finalizer_holds_until_deletion_is_forced() {
    let api = ApiServer::lease().await;
    api.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: a, finalizers: [a.example/b]}}")
        .await;
    api.delete("ConfigMap", "a/held").await;
    assert!(api.get("cm", "a/held").await.unwrap()["metadata"]["deletionTimestamp"].is_string());
    api.force_delete("ConfigMap", "a/held").await;
    assert_eq!(api.get("ConfigMap", "a/held").await, None);
}
