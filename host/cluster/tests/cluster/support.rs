//! What the tests that need an API server share.

use berth_cluster::{Kubernetes, Scope, View, Watched, crds};
use berth_core::model::{ClaimId, Placement, PlacementSpec};
use berth_testbed::{ApiServer, eventually};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub async fn server() -> ApiServer {
    let api = ApiServer::lease().await;
    api.apply(&crds()).await;
    api
}

pub async fn connect(api: &ApiServer, controller_id: &str, namespaces: &[&str]) -> Kubernetes {
    let namespaces = namespaces.iter().map(ToString::to_string).collect();
    Kubernetes::from_client(api.controller_client().await, controller_id, &namespaces).unwrap()
}

pub async fn synced(kubernetes: &Kubernetes) -> Watched {
    let watched = kubernetes.watch(Scope::EVERYTHING);
    eventually("the first lists", || async { watched.view().and(watched.workloads()) }).await;
    watched
}

pub async fn watch(api: &ApiServer) -> Watched {
    synced(&connect(api, "berth", &[]).await).await
}

/// A handle that has listed a kind, and will hear no more of it.
pub async fn frozen(api: &ApiServer, kind: &str) -> Watched {
    api.deny("watch", kind).await;
    let watched = watch(api).await;
    api.deny("list", kind).await;
    watched
}

pub async fn until(watched: &Watched, what: &str, holds: impl Fn(&View) -> bool) -> View {
    eventually(what, || async { Some(watched.view().unwrap()).filter(&holds) }).await
}

pub fn claim(id: &str) -> ClaimId {
    format!("Ingress/{id}").into()
}

pub fn ingress(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}},
    })
}

pub fn placement(id: &str, load_balancer: Option<&str>) -> Placement {
    let (controller, load_balancer) = ("berth".to_owned(), load_balancer.map(Into::into));
    Placement {
        spec: PlacementSpec { controller, claim: claim(id), load_balancer, ..Default::default() },
        ..Default::default()
    }
}

/// A value with every field set, made from the type's schema so that it covers fields that are added later.
pub fn full<T: JsonSchema + DeserializeOwned>() -> T {
    let generator = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true).into_generator();
    serde_json::from_value(fill(generator.into_root_schema_for::<T>().as_value())).unwrap()
}

fn fill(schema: &Value) -> Value {
    if let Some(case) = schema["enum"].as_array().and_then(|cases| cases.iter().rfind(|case| !case.is_null())) {
        return case.clone();
    }
    if let Some(first) = ["allOf", "anyOf", "oneOf"].iter().find_map(|key| schema[key].get(0)) {
        return fill(first);
    }
    match (schema["type"].as_str().unwrap(), schema["format"].as_str()) {
        ("string", Some("date-time")) => json!("2031-02-03T04:05:06.789Z"),
        ("string", _) => json!("null <é> \"yes\"\n\u{0}"),
        ("integer", Some("uint16")) => json!(u16::MAX),
        ("integer", Some("uint32")) => json!(u32::MAX),
        ("integer", _) => json!(i32::MIN),
        ("boolean", _) => json!(true),
        ("array", _) => json!([fill(&schema["items"])]),
        _ => match schema["properties"].as_object() {
            Some(fields) => fields.iter().map(|(name, field)| (name.clone(), fill(field))).collect(),
            None => json!({"a/key.": fill(&schema["additionalProperties"])}),
        },
    }
}
