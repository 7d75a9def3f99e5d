//! Reads the user's manifests, and applies those that concern a load balancer controller.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use berth_testbed::json::{id_of, text};
use berth_testbed::{Bed, documents};
use serde_json::Value;

/// In the order in which they are applied.
const KINDS: [&str; 8] = [
    "Namespace",
    "ConfigMap",
    "Secret",
    "LoadBalancerPolicy",
    "IngressClassParams",
    "IngressClass",
    "Service",
    "Ingress",
];
/// An export from another cluster has these, and this one would refuse them or wait for them.
const FOREIGN_FIELDS: [(&str, &[&str]); 2] = [
    ("metadata", &["creationTimestamp", "finalizers", "generation", "managedFields", "resourceVersion", "uid"]),
    ("spec", &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]),
];

/// Objects as the API server stored them.
#[derive(Default)]
pub struct Applied {
    pub ingresses: Vec<Value>,
    pub services: Vec<Value>,
    /// The kind and id of each that it would not take.
    pub rejected: Vec<String>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Value>> {
    let cannot_read = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        return documents(&std::fs::read_to_string(path).with_context(cannot_read)?).with_context(cannot_read);
    }
    let entries = path.read_dir().with_context(cannot_read)?.map(|entry| entry.map(|entry| entry.path()));
    let mut objects = Vec::new();
    for entry in entries.collect::<Result<BTreeSet<_>, _>>().with_context(cannot_read)? {
        let hidden = entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let manifest = entry.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
        if !hidden && (manifest || entry.is_dir()) {
            objects.extend(read(&entry)?);
        }
    }
    Ok(objects)
}

pub async fn apply(bed: &Bed, objects: Vec<Value>) -> Applied {
    let mut applied = Applied::default();
    if objects.iter().any(|object| object["kind"] == "IngressClassParams") {
        bed.api.install_class_parameters().await;
    }
    for kind in KINDS {
        for object in objects.iter().filter(|object| object["kind"] == kind) {
            match bed.api.try_apply(&without_foreign_fields(object.clone())).await {
                Ok(stored) => {
                    println!("{kind} {}", id_of(&stored));
                    applied.keep(stored);
                }
                Err(error) => {
                    println!("{kind} {} was REJECTED by Kubernetes: {}", id_of(object), reason(&error));
                    applied.rejected.push(format!("{kind} {}", id_of(object)));
                }
            }
        }
    }
    let kinds = objects.iter().map(|object| object["kind"].as_str().unwrap_or("(no kind)"));
    let others: BTreeSet<_> = kinds.filter(|kind| !KINDS.contains(kind)).collect();
    if !others.is_empty() {
        println!("Left out, as nothing here runs them: {}", Vec::from_iter(others).join(", "));
    }
    applied
}

impl Applied {
    fn keep(&mut self, object: Value) {
        let list = match text(&object["kind"]) {
            "Ingress" => &mut self.ingresses,
            "Service" => &mut self.services,
            _ => return,
        };
        list.retain(|earlier| id_of(earlier) != id_of(&object));
        list.push(object);
    }
}

fn reason(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => format!("{error:#}"),
    }
}

fn without_foreign_fields(mut object: Value) -> Value {
    for (part, fields) in FOREIGN_FIELDS {
        if let Some(part) = object.get_mut(part).and_then(Value::as_object_mut) {
            part.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
    object
}
