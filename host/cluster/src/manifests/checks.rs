//! Finds what Kubernetes would refuse in an object, or would silently drop from it.

use berth_core::text::line;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::MAX_PROBLEMS;
use super::documents::TEMPLATE;
use crate::names::{is_label, is_subdomain};

const MAX_PATH_LENGTH: usize = 400;

/// A kind, and the fields to suggest for a misspelt one.
pub(super) struct Fields(&'static str, &'static [&'static str]);

pub(super) const INGRESS: Fields = Fields("an Ingress", &INGRESS_FIELDS);
pub(super) const SERVICE: Fields = Fields("a Service", &SERVICE_FIELDS);

const SERVICE_FIELDS: [&str; 11] = [
    "annotations",
    "externalTrafficPolicy",
    "labels",
    "loadBalancerClass",
    "loadBalancerSourceRanges",
    "nodePort",
    "port",
    "ports",
    "protocol",
    "selector",
    "targetPort",
];

const INGRESS_FIELDS: [&str; 21] = [
    "annotations",
    "backend",
    "defaultBackend",
    "host",
    "hosts",
    "http",
    "ingressClassName",
    "labels",
    "metadata",
    "name",
    "namespace",
    "number",
    "path",
    "pathType",
    "paths",
    "port",
    "rules",
    "secretName",
    "service",
    "spec",
    "tls",
];

/// The faults of one object, each as a field and a message.
#[derive(Default)]
pub(super) struct Faults(pub Vec<(String, String)>);

impl Faults {
    pub fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        if self.0.len() <= MAX_PROBLEMS {
            self.0.push((field.into(), message.into()));
        }
    }

    pub fn api_version(&mut self, object: &Value, expected: &str) {
        match &object["apiVersion"] {
            Value::Null => self.add("apiVersion", format!("is missing; add `apiVersion: {expected}`")),
            Value::String(found) if found == expected => {}
            Value::String(old) if old.ends_with("/v1beta1") => {
                self.add(
                    "apiVersion",
                    format!("{old} was removed in Kubernetes 1.22; convert the object to {expected}"),
                );
            }
            other => self.add("apiVersion", format!("is {other}, and must be {expected}")),
        }
    }

    pub fn names(&mut self, object: &Value) {
        let metadata = &object["metadata"];
        match &metadata["name"] {
            Value::Null => self.add("metadata.name", "is missing"),
            Value::String(name) if !is_subdomain(name) => {
                self.add(
                    "metadata.name",
                    "must be at most 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end",
                );
            }
            _ => {}
        }
        if metadata["namespace"].as_str().is_some_and(|namespace| !is_label(namespace)) {
            self.add(
                "metadata.namespace",
                "must be at most 63 of a-z, 0-9 and '-', with a letter or digit at each end",
            );
        }
    }

    /// Reports the values of a map that are not text, and drops them, so that further faults can be found.
    pub fn text_values(&mut self, object: &mut Value, parent: &str, field: &str) {
        let Some(Value::Object(map)) = object.pointer_mut(&format!("/{parent}/{field}")) else { return };
        map.retain(|key, value| {
            let message = match value {
                Value::String(_) => return true,
                Value::Null => "has no value; write \"\" for an empty one".to_owned(),
                Value::Bool(_) => format!("is read as the boolean {value}, and must be a string; put it in quotes"),
                Value::Number(_) => format!("is read as the number {value}, and must be a string; put it in quotes"),
                _ => "is read as a list or a map, and must be a string; put it in single quotes".to_owned(),
            };
            self.add(format!("{parent}.{field}[{key:?}]"), message);
            false
        });
    }

    /// A template whose actions are all within quotes is valid YAML.
    pub fn templates(&mut self, value: &Value, path: &str) {
        // Other tools keep templates of their own in annotations.
        let is_helm =
            |text: &str| [".Values", ".Release", ".Chart", "include \""].iter().any(|word| text.contains(word));
        match value {
            Value::String(text)
                if text.contains("{{") && (is_helm(text) || !path.starts_with("metadata.annotations")) =>
            {
                self.add(path, TEMPLATE);
            }
            _ if !has_braces(value) => {}
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.templates(item, &format!("{path}[{index}]")));
            }
            Value::Object(fields) => fields.iter().for_each(|(key, value)| self.templates(value, &child(path, key))),
            _ => {}
        }
    }

    pub fn typed<T: DeserializeOwned>(&mut self, object: &Value) -> Option<T> {
        serde_path_to_error::deserialize(object)
            .map_err(|error| self.add(error.path().to_string(), in_plain_words(&error.inner().to_string())))
            .ok()
    }

    /// Reports each field of `written` that `understood`, the same value after parsing, lacks.
    pub fn unknown_fields(&mut self, kind: &Fields, written: &Value, understood: &Value, path: &str) {
        match written {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.unknown_fields(kind, item, &understood[index], &format!("{path}[{index}]"));
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    match understood.get(key) {
                        Some(known) => self.unknown_fields(kind, value, known, &child(path, key)),
                        None if value.is_null() => {}
                        None => self.add(child(path, key), unknown_field(kind, path, key)),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn service_ports(&mut self, service: &Value) {
        for (index, port) in service["spec"]["ports"].as_array().into_iter().flatten().enumerate() {
            let field = |name| format!("spec.ports[{index}].{name}");
            if port["port"].is_null() {
                self.add(field("port"), "is missing");
            }
            // Zero leaves the other two to their defaults.
            for (name, least) in [("port", 1), ("targetPort", 0), ("nodePort", 0)] {
                if let Some(number) = port[name].as_i64().filter(|number| !(least..=65535).contains(number)) {
                    self.add(field(name), format!("is {number}, and must be from 1 to 65535"));
                }
            }
            if port["protocol"].as_str().is_some_and(|protocol| !["", "TCP", "UDP", "SCTP"].contains(&protocol)) {
                self.add(field("protocol"), format!("is {}, and must be TCP, UDP or SCTP", port["protocol"]));
            }
        }
    }
}

/// Spares spelling out the path of every field.
fn has_braces(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Array(items) => items.iter().any(has_braces),
        Value::Object(fields) => fields.values().any(has_braces),
        _ => false,
    }
}

/// A path is copied for each value below it, so it is kept short.
fn child(path: &str, key: &str) -> String {
    let key = line(key, MAX_PATH_LENGTH.saturating_sub(path.len()));
    if path.is_empty() { key } else { format!("{path}.{key}") }
}

fn unknown_field(Fields(noun, fields): &Fields, path: &str, key: &str) -> String {
    let renamed = match key {
        "serviceName" => Some("service.name"),
        "servicePort" => Some("service.port.number or service.port.name"),
        "backend" if path == "spec" => Some("defaultBackend"),
        _ => None,
    };
    if let Some(renamed) = renamed.filter(|_| *noun == INGRESS.0) {
        return format!("is a field of v1beta1; in networking.k8s.io/v1 it is {renamed}");
    }
    if fields.contains(&key) {
        return "is not a field at this level; check the indentation".to_owned();
    }
    let distance = |known: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), &known.to_lowercase());
    let similar = fields.iter().copied().filter(|known| known.len().abs_diff(key.len()) <= 2);
    match similar.min_by_key(distance).filter(|known| distance(known) <= 2) {
        Some(known) => format!("is not a field of {noun}; did you mean {known}?"),
        None => format!("is not a field of {noun}"),
    }
}

/// The parser names Rust's types, which mean nothing to the author of a manifest.
fn in_plain_words(message: &str) -> String {
    let mismatch = ["invalid type: ", "invalid value: "].iter().find_map(|start| message.strip_prefix(start));
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return message.to_owned();
    };
    let wanted = match expected {
        "i32" | "i64" => "a whole number without quotes",
        "IntOrString" => "a number or a name",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") || expected.starts_with(char::is_uppercase) => "a map",
        _ => expected,
    };
    format!("must be {wanted}; found {}", if found == "sequence" { "list" } else { found })
}
