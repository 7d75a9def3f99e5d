//! What the watches show, and when they signal.

use std::sync::Arc;

use berth_cluster::{Error, Kubernetes, Scope, manifests};
use berth_core::model::{Config, Endpoint, Ingress, ObjectName, Placement, ServiceRef};
use berth_testbed::eventually;
use futures::{StreamExt, stream};
use serde_json::json;

use crate::support::{connect, frozen, ingress, placement, server, synced, until, watch};

const WORKLOADS: &str = "
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-4, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 8080}, {name: dns, port: 53, protocol: UDP}]
endpoints:
- {addresses: [10.0.0.1], nodeName: a, zone: z, targetRef: {kind: Pod, name: gated}}
- {addresses: [10.0.0.2], conditions: {ready: false, terminating: true}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-6, labels: {kubernetes.io/service-name: web}}
addressType: IPv6
endpoints: [{addresses: ['fd00::1']}]
---
{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec: {containers: [{name: a, image: a}], readinessGates: [{conditionType: berth.dev/target-health}]}
---
apiVersion: v1
kind: Node
metadata: {name: a}
spec: {providerID: 'aws:///eu-west-1a/i-0abc', taints: [{key: special, effect: NoSchedule}]}
---
{apiVersion: v1, kind: Node, metadata: {name: b}, spec: {providerID: 'aws:///eu-west-1a/0f/fargate-ip-10-0-0-9'}}
";

#[tokio::test]
async fn a_watch_and_a_manifest_give_the_same_structs() {
    let api = server().await;
    api.apply(crate::manifests::SHOP).await;
    let watched = watch(&api).await;
    let (live, offline) = (watched.view().unwrap().cluster, manifests::parse("shop", crate::manifests::SHOP).unwrap());
    let name = ObjectName::new("shop", "web");
    let stored = Ingress::clone(&live.ingresses[&name]);
    assert!(!stored.uid.is_empty() && stored.created.seconds() > 0);
    assert_eq!(
        Ingress { uid: String::new(), created: Default::default(), ..stored },
        *offline.cluster.ingresses[&name]
    );
    assert_eq!(live.services[&name], offline.cluster.services[&name]);
    assert_eq!(live.classes, offline.cluster.classes);
    assert_eq!(live.namespaces["shop"].labels["team"], "sales");

    let uid = watched.kubernetes().cluster_uid().await.unwrap();
    assert_eq!(api.get("Namespace", "kube-system").await.unwrap()["metadata"]["uid"], uid);
}

#[tokio::test]
async fn workloads_are_trimmed_and_never_wake_the_planner() {
    let api = server().await;
    let watched = watch(&api).await;
    let (changes, workload_changes) = (watched.changes(), watched.workload_changes());
    api.apply(WORKLOADS).await;
    api.patch_status("Node", "b", json!({"conditions": [{"type": "Ready", "status": "Unknown"}]})).await;
    let other = synced(&connect(&api, "other", &[]).await).await;
    let mut theirs: Placement = placement("default/theirs", Some("a"));
    let default_backend = Some(ServiceRef { service: "api".to_owned(), port: "80".to_owned() }.into());
    theirs.spec.controller = "other".to_owned();
    theirs.spec.accepted = Some(Arc::new(Config { default_backend, ..Config::default() }));
    other.put_placement(&theirs.spec.claim, &theirs).await.unwrap();

    let workloads = eventually("they all arrive", || async {
        watched.workloads().ok().filter(|all| {
            let unknown = all.nodes.get("b").is_some_and(|node| node.ready.is_none());
            let has_slices = all.slices.values().any(|slices| slices.len() == 2);
            unknown && has_slices && !all.gated_pods.is_empty() && !all.foreign_backends.is_empty()
        })
    })
    .await;
    let slices = &workloads.slices[&ObjectName::new("default", "web")];
    assert_eq!(Vec::from_iter(slices.keys()), ["web-4", "web-6"]);
    assert_eq!(slices["web-4"].ports, [("http".to_owned(), 8080), ("dns".to_owned(), 53)].into());
    let (pod, node, zone) = (Some("gated".to_owned()), Some("a".to_owned()), Some("z".to_owned()));
    let ready = Endpoint { address: [10, 0, 0, 1].into(), ready: true, terminating: false, pod, node, zone };
    let going =
        Endpoint { address: [10, 0, 0, 2].into(), ready: false, terminating: true, pod: None, node: None, zone: None };
    assert_eq!(slices["web-4"].endpoints, [ready, going]);
    assert_eq!(Vec::from_iter(workloads.gated_pods.keys()), [&ObjectName::new("default", "gated")]);
    let (a, b) = (&workloads.nodes["a"], &workloads.nodes["b"]);
    assert_eq!((&a.instance, a.ready, &a.taints), (&Some("i-0abc".into()), Some(false), &vec!["special".to_owned()]));
    assert_eq!(b.instance, None);
    assert_eq!(workloads.foreign_backends, [ObjectName::new("default", "api")].into());
    assert!(other.workloads().unwrap().foreign_backends.is_empty());

    assert!(Arc::ptr_eq(&workloads, &watched.workloads().unwrap()));
    assert!(workload_changes.has_changed().unwrap());
    assert!(!changes.has_changed().unwrap());
}

#[tokio::test]
async fn a_change_that_trimming_drops_is_not_signalled() {
    let api = server().await;
    api.apply_json(&ingress("default", "web")).await;
    let watched = frozen(&api, "ingresses").await;
    let mut changes = watched.changes();
    let annotate = async |key: &str| {
        api.patch("Ingress", "default/web", json!({"metadata": {"annotations": {key: "{}"}}})).await;
    };
    annotate("kubectl.kubernetes.io/last-applied-configuration").await;
    // The refused write makes the handle read the object again, so the change has certainly been seen.
    watched.set_address(&crate::support::claim("default/web"), Some("not a name")).await.unwrap_err();
    assert!(!changes.has_changed().unwrap());

    annotate("example.com/seen").await;
    api.allow_all().await;
    eventually("a signal", || async { changes.has_changed().unwrap() }).await;
    changes.mark_unchanged();
    let web = watched.view().unwrap().cluster.ingresses.values().next().cloned().unwrap();
    assert_eq!(Vec::from_iter(web.annotations.keys()), ["example.com/seen"]);
}

#[tokio::test]
async fn a_forbidden_list_is_not_an_empty_one() {
    let api = server().await;
    api.apply_json(&ingress("default", "web")).await;
    api.deny("list", "ingresses").await;
    let kubernetes = connect(&api, "berth", &[]).await;
    assert_eq!(kubernetes.read_once(Scope::EVERYTHING).await.unwrap_err().code(), Some(403));

    let watched = kubernetes.watch(Scope::EVERYTHING);
    let refused = |reason: &berth_cluster::NotSynced| reason.0.starts_with("cannot list ingresses: ");
    eventually("the refusal is the reason", || async { watched.view().err().filter(refused) }).await;
    eventually("workloads do not wait for it", || async { watched.workloads() }).await;
    api.allow_all().await;
    assert_eq!(eventually("it is listed", || async { watched.view() }).await.cluster.ingresses.len(), 1);
}

#[tokio::test]
async fn a_broken_watch_of_services_shows_until_it_is_open_again() {
    let api = server().await;
    let watched = frozen(&api, "services").await;
    until(&watched, "the failure shows", |view| view.cluster.may_lack_services).await;
    assert!(watched.workloads().unwrap().may_lack_endpoints);
    api.allow_all().await;
    until(&watched, "it is watched again", |view| !view.cluster.may_lack_services).await;
    assert!(!watched.workloads().unwrap().may_lack_endpoints);
}

#[tokio::test]
async fn a_new_list_of_several_pages_replaces_the_old_one_whole() {
    let api = server().await;
    api.apply_json(&ingress("default", "old")).await;
    let watched = frozen(&api, "ingresses").await;
    let create = async |number| drop(api.apply_json(&ingress("default", &format!("new-{number}"))).await);
    stream::iter(0..501).for_each_concurrent(8, create).await;
    api.delete("Ingress", "default/old").await;
    assert_eq!(watched.view().unwrap().cluster.ingresses.len(), 1);

    api.allow_all().await;
    let view = until(&watched, "it is listed again", |view| view.cluster.ingresses.len() != 1).await;
    assert_eq!(view.cluster.ingresses.len(), 501);
    assert!(!view.cluster.ingresses.contains_key(&ObjectName::new("default", "old")));
}

#[tokio::test]
async fn only_the_given_namespaces_are_read_with_their_labels_where_allowed() {
    let api = server().await;
    for namespace in ["a", "b", "c"] {
        api.apply_json(&ingress(namespace, "web")).await;
    }
    let kubernetes = connect(&api, "berth", &["a", "b"]).await;
    let cluster = synced(&kubernetes).await.view().unwrap().cluster;
    assert_eq!(Vec::from_iter(cluster.ingresses.keys().map(ToString::to_string)), ["a/web", "b/web"]);
    assert_eq!(Vec::from_iter(cluster.namespaces.keys()), ["a", "b"]);

    api.deny("list", "namespaces").await;
    let view = synced(&kubernetes).await.view().unwrap();
    assert_eq!((view.cluster.ingresses.len(), view.cluster.namespaces.len()), (2, 0));
    assert_eq!(kubernetes.read_once(Scope::EVERYTHING).await.unwrap(), view);
    assert_eq!(connect(&api, "berth", &[]).await.read_once(Scope::EVERYTHING).await.unwrap_err().code(), Some(403));

    let misnamed = Kubernetes::from_client(api.client(), "Not valid", &[].into());
    assert!(matches!(misnamed, Err(Error::InvalidName { .. })));
}

#[tokio::test]
async fn without_services_only_nodes_are_read() {
    let api = server().await;
    api.apply(WORKLOADS).await;
    for kind in ["services", "endpointslices", "pods"] {
        api.deny("list", kind).await;
    }
    let watched = connect(&api, "berth", &[]).await.watch(Scope { workloads: true, services: false });
    let workloads = eventually("the first lists", || async { watched.view().and(watched.workloads()) }).await;
    assert_eq!((workloads.nodes.len(), workloads.slices.len(), workloads.gated_pods.len()), (2, 0, 0));
}
