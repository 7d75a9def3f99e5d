//! Writes to objects that others own: Ingresses and pods.

use berth_cluster::Error;
use berth_core::model::{Event, ObjectName};
use serde_json::{Value, json};

use crate::support::{claim, connect, frozen, ingress, server, synced, watch};

const WEB: &str = "default/web";

#[tokio::test]
async fn finalizers_of_others_stay_even_when_the_cache_is_behind() {
    let api = server().await;
    api.apply_json(&ingress("default", "web")).await;
    let watched = frozen(&api, "ingresses").await;
    let finalizers = async || api.get("Ingress", WEB).await.unwrap()["metadata"]["finalizers"].clone();
    let cached = || watched.view().unwrap().cluster.ingresses.values().next().cloned();

    api.patch("Ingress", WEB, json!({"metadata": {"finalizers": ["example.com/a"]}})).await;
    watched.add_finalizer(&claim(WEB)).await.unwrap();
    assert_eq!(finalizers().await, json!(["example.com/a", "berth.dev/berth"]));
    assert_eq!(json!(cached().unwrap().finalizers), finalizers().await);

    api.patch("Ingress", WEB, json!({"metadata": {"finalizers": ["berth.dev/berth", "example.com/b"]}})).await;
    watched.remove_finalizer(&claim(WEB)).await.unwrap();
    assert_eq!(finalizers().await, json!(["example.com/b"]));

    watched.add_finalizer(&claim(WEB)).await.unwrap();
    api.patch("Ingress", WEB, json!({"metadata": {"finalizers": ["berth.dev/berth"]}})).await;
    api.delete("Ingress", WEB).await;
    watched.remove_finalizer(&claim(WEB)).await.unwrap();
    assert_eq!((cached(), api.get("Ingress", WEB).await), (None, None));
    watched.remove_finalizer(&claim(WEB)).await.unwrap();
    watched.set_address(&claim(WEB), None).await.unwrap();
    assert!(watched.add_finalizer(&claim(WEB)).await.unwrap_err().is_conflict());
}

#[tokio::test]
async fn a_recreated_ingress_is_not_taken_for_the_old_one() {
    let api = server().await;
    let mut web = ingress("default", "web");
    api.apply_json(&web).await;
    let watched = frozen(&api, "ingresses").await;
    let recreate = async |object: &Value| {
        api.force_delete("Ingress", WEB).await;
        api.apply_json(object).await
    };

    let stored = recreate(&web).await;
    assert!(watched.add_finalizer(&claim(WEB)).await.unwrap_err().is_conflict());
    assert_eq!(api.get("Ingress", WEB).await, Some(stored));

    web["metadata"]["finalizers"] = json!(["berth.dev/berth"]);
    let stored = recreate(&web).await;
    assert!(watched.set_address(&claim(WEB), Some("a.example")).await.unwrap_err().is_conflict());
    assert_eq!(api.get("Ingress", WEB).await, Some(stored));

    let stored = recreate(&web).await;
    watched.remove_finalizer(&claim(WEB)).await.unwrap();
    assert_eq!(api.get("Ingress", WEB).await, Some(stored));
}

#[tokio::test]
async fn the_address_replaces_what_was_there_and_can_be_cleared() {
    let api = server().await;
    api.apply_json(&ingress("default", "web")).await;
    api.patch_status("Ingress", WEB, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})).await;
    let watched = watch(&api).await;
    let cached = || watched.view().unwrap().cluster.ingresses[&ObjectName::new("default", "web")].addresses.clone();
    assert_eq!(cached(), ["192.0.2.1"]);

    watched.set_address(&claim(WEB), Some("a.example")).await.unwrap();
    assert_eq!(cached(), ["a.example"]);
    let status = &api.get("Ingress", WEB).await.unwrap()["status"];
    assert_eq!(status["loadBalancer"], json!({"ingress": [{"hostname": "a.example"}]}));

    assert_eq!(watched.set_address(&claim(WEB), Some("not a name")).await.unwrap_err().code(), Some(422));
    watched.set_address(&claim(WEB), None).await.unwrap();
    assert!(cached().is_empty());
}

#[tokio::test]
async fn an_ingress_that_is_not_watched_is_not_taken_to_be_gone() {
    let api = server().await;
    let watched = synced(&connect(&api, "berth", &["shop"]).await).await;
    assert!(matches!(watched.remove_finalizer(&claim(WEB)).await, Err(Error::Untouchable { .. })));
}

#[tokio::test]
async fn an_event_names_the_object_and_fits_the_limit() {
    let api = server().await;
    let stored = api.apply_json(&ingress("default", "web")).await;
    let watched = watch(&api).await;
    let event = Event { claim: claim(WEB), warning: true, reason: "Refused".to_owned(), message: "é".repeat(900) };
    watched.publish(&event).await;
    // The API server refuses an Event without a reason.
    watched.publish(&Event { reason: String::new(), ..event }).await;

    let events = api.events("Ingress", WEB).await;
    assert_eq!(events.len(), 1);
    assert_eq!((&events[0]["type"], &events[0]["reason"]), (&json!("Warning"), &json!("Refused")));
    assert_eq!(events[0]["involvedObject"]["uid"], stored["metadata"]["uid"]);
    assert_eq!(events[0]["message"], "é".repeat(510) + "...");
}

#[tokio::test]
async fn a_gate_opens_on_that_very_pod_and_other_conditions_stay() {
    let api = server().await;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {
        "containers": [{"name": "web", "image": "web"}],
        "readinessGates": [{"conditionType": "berth.dev/target-health"}],
    }});
    let uid = |pod: Value| pod["metadata"]["uid"].as_str().unwrap().to_owned();
    let first = uid(api.apply_json(&pod).await);
    let (watched, name) = (frozen(&api, "pods").await, ObjectName::new("default", "web"));

    api.force_delete("Pod", WEB).await;
    let second = uid(api.apply_json(&pod).await);
    for _ in 0..2 {
        watched.open_gate(&name, &first).await.unwrap();
        assert_eq!(api.get("Pod", WEB).await.unwrap()["status"]["conditions"], Value::Null);
    }

    api.patch_status("Pod", WEB, json!({"conditions": [{"type": "ContainersReady", "status": "True"}]})).await;
    watched.open_gate(&name, &second).await.unwrap();
    let cached = watched.workloads().unwrap().gated_pods[&name].clone();
    assert!(cached.open && cached.containers_ready);
}
