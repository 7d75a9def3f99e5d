//! Finds the CRDs that are missing, or older than this Berth.

use serde_json::Value;

use super::{Check, Finding};
use crate::text::{list, some};

const MEND: &str = "berth crds | kubectl apply -f -";

pub struct Crd {
    pub kind: &'static str,
    /// OpenAPI schemas.
    pub wanted: Value,
    pub served: Option<Value>,
}

pub fn crds(all: &[Crd]) -> Vec<Finding> {
    let mut faults = Vec::new();
    let missing: Vec<_> = all.iter().filter(|crd| crd.served.is_none()).map(|crd| crd.kind).collect();
    if !missing.is_empty() {
        faults.push(Check::Crds.failed(format!("the cluster lacks {}", list(missing)), MEND));
    }
    for Crd { kind, wanted, served } in all {
        let lacks = served.iter().flat_map(|served| lacking(wanted, served, "")).collect::<Vec<_>>();
        if !lacks.is_empty() {
            faults.push(Check::Crds.failed(format!("{kind} is outdated: it lacks {}", some(lacks)), MEND));
        }
    }
    Check::Crds.unless(faults, format!("all {} have every field that this Berth writes", all.len()))
}

/// The fields that the API server would drop, and the values that it would refuse. A newer CRD lacks none.
fn lacking(wanted: &Value, served: &Value, path: &str) -> Vec<String> {
    let mut lacks = Vec::new();
    if served["x-kubernetes-preserve-unknown-fields"] == true {
        return lacks;
    }
    for (name, field) in wanted["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match served["properties"].get(name) {
            Some(served) => lacks.extend(lacking(field, served, &path)),
            None => lacks.push(path),
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| wanted[inner].is_object()) {
        lacks.extend(lacking(&wanted[inner], &served[inner], &format!("{path}[*]")));
    }
    if let Some((wanted, served)) = wanted["enum"].as_array().zip(served["enum"].as_array()) {
        let refused = wanted.iter().filter(|value| !value.is_null() && !served.contains(value));
        lacks.extend(refused.map(|value| format!("{path}={value}")));
    }
    lacks
}
