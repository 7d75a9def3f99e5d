//! Reads the objects of Berth's own kinds. They arrive as plain JSON, so that a bad one spoils no list or watch.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::model::{
    ClaimId, Ledger, LoadBalancerId, LoadBalancerRecord, ObjectName, PAUSE, Placement, PlacementSpec, PolicyObject,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Object, Wire};
use crate::names::placement_name;
use crate::trim::created;

pub(crate) type RecordObject = Object<Value, Value>;

pub(crate) type Parsed<T> = Result<Arc<T>, Fault>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    /// Says which field is wrong, and how.
    Unreadable(String),
    /// The same of a Placement, with the claim that its name stands for and the load balancers that it names.
    OfClaim(String, ClaimId, BTreeSet<LoadBalancerId>),
    /// See [`is_copy`].
    Copy,
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        Self::Unreadable(problem)
    }
}

impl Fault {
    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Unreadable(problem) | Self::OfClaim(problem, ..) => Some(problem),
            Self::Copy => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InstallationSpec {
    /// The id of a waiting plan. Setting it approves that plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_plan: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InstallationRecord {
    pub spec: InstallationSpec,
    pub ledger: Ledger,
}

fn part<T: DeserializeOwned>(field: &str, value: Option<Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(value.unwrap_or_else(|| serde_json::json!({}))).map_err(|error| {
        match error.path().iter().next() {
            Some(_) => format!("{field}.{}: {}", error.path(), error.inner()),
            None => format!("{field}: {}", error.inner()),
        }
    })
}

/// The controller id that its spec names.
pub(crate) fn controller(object: &RecordObject) -> Option<&str> {
    object.spec.as_ref()?.get("controller")?.as_str()
}

/// A record of a later format may hold a restriction that this release would pass over, and then erase.
fn require_readable(object: &RecordObject, ours: &str) -> Result<(), String> {
    if let Some(format @ 1..) = object.spec.as_ref().and_then(|spec| spec["format"].as_u64()) {
        return Err(format!("spec.format is {format}, so a later release of Berth wrote it"));
    }
    match controller(object) {
        Some(other) if other != ours => Err(format!("spec.controller is {other:?}, but its label says {ours:?}")),
        _ => Ok(()),
    }
}

pub(crate) fn load_balancer(object: RecordObject, controller_id: &str) -> Parsed<LoadBalancerRecord> {
    require_readable(&object, controller_id)?;
    let paused = is_paused(&object.metadata);
    Ok(Arc::new(LoadBalancerRecord {
        spec: part("spec", object.spec)?,
        status: part("status", object.status)?,
        paused,
    }))
}

/// A misspelt `true` pauses too: whoever wrote it is about to work on the load balancer by hand.
pub(crate) fn is_paused(metadata: &ObjectMeta) -> bool {
    metadata
        .annotations
        .as_ref()
        .and_then(|all| all.get(PAUSE))
        .is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

fn claim(object: &RecordObject) -> Option<ClaimId> {
    object.spec.as_ref()?["claim"].as_str().map(ClaimId::from)
}

/// Whether it was created with another's claim, as when a backup is restored under a new name. Berth creates no such
/// Placement, so it records nothing. One that was edited into this may be the only record of a claim.
pub(crate) fn is_copy(object: &RecordObject, controller_id: &str) -> bool {
    // A deletion that waits for finalizers counts as a generation too.
    let unedited = 1 + i64::from(object.metadata.deletion_timestamp.is_some());
    object.metadata.generation == Some(unedited)
        && claim(object).is_some_and(|claim| placement_name(&claim, controller_id) != object.name())
}

pub(crate) fn placement(object: RecordObject, controller_id: &str) -> Parsed<Placement> {
    if is_copy(&object, controller_id) {
        return Err(Fault::Copy);
    }
    let name = object.name();
    let stem = ObjectName::new(&name.namespace, name.name.rsplitn(3, '.').last().unwrap_or_default());
    let mut candidates = claim(&object).into_iter().chain([ClaimId::ingress(&stem), ClaimId::service(&stem)]);
    let owner = candidates.find(|claim| placement_name(claim, controller_id) == name);
    let spec = object.spec.iter();
    let sides = spec.flat_map(|spec| spec["leaving"].as_array().into_iter().flatten().chain([spec]));
    let sides = sides.filter_map(|side| side["loadBalancer"].as_str()).map(LoadBalancerId::from).collect();
    read_placement(object, controller_id).map_err(|problem| match owner {
        Some(claim) => Fault::OfClaim(problem, claim, sides),
        None => Fault::Unreadable(problem),
    })
}

fn read_placement(object: RecordObject, controller_id: &str) -> Result<Arc<Placement>, String> {
    require_readable(&object, controller_id)?;
    let name = object.name();
    let spec: PlacementSpec = part("spec", object.spec)?;
    // Otherwise whoever may write Placements in one namespace could speak for the claims of another.
    let expected = placement_name(&spec.claim, controller_id);
    if name != expected {
        return Err(format!("spec.claim is {:?}, whose Placement is {:?}", spec.claim, expected.to_string()));
    }
    Ok(Arc::new(Placement { spec, status: part("status", object.status)? }))
}

pub(crate) fn installation(object: RecordObject) -> Parsed<InstallationRecord> {
    Ok(Arc::new(InstallationRecord { spec: part("spec", object.spec)?, ledger: part("status", object.status)? }))
}

pub(crate) fn policy(object: RecordObject) -> Parsed<PolicyObject> {
    Ok(Arc::new(PolicyObject {
        created: created(&object.metadata),
        generation: object.metadata.generation.unwrap_or_default(),
        spec: part("spec", object.spec)?,
        // Nothing is remembered in a policy's status, so a bad one is simply written again.
        status: part("status", object.status).unwrap_or_default(),
    }))
}

/// The names of the Services that another installation's Placement routes to. That installation may be of another
/// version, so only the backends are looked at.
pub(crate) fn backends(object: &RecordObject) -> BTreeSet<String> {
    fn services(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(services).collect(),
            Value::Object(fields) => {
                value["service"].as_str().into_iter().chain(fields.values().flat_map(services)).collect()
            }
            _ => Vec::new(),
        }
    }
    object.spec.iter().flat_map(services).map(str::to_owned).collect()
}
