//! The objects, and the log of their changes. A resource version is a position in that log.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::clock;

/// The kinds whose status is written with the rest.
const WITHOUT_SUBRESOURCE: [&str; 2] = ["managedloadbalancers", "placements"];
const SERVERS_OWN: [&str; 6] =
    ["uid", "namespace", "creationTimestamp", "deletionTimestamp", "generation", "resourceVersion"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(plural: &str, namespace: &str, name: &str) -> Self {
        Self { plural: plural.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(plural: &str, object: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
        Self::new(plural, field("namespace"), field("name"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.plural, self.namespace, self.name)
    }
}

/// An HTTP status and Kubernetes' reason.
#[derive(Clone, Copy, Debug)]
pub struct Refusal(pub u16, pub &'static str);

pub type Answer = Result<Arc<Value>, Refusal>;

#[derive(Clone)]
pub struct Change {
    pub kind: &'static str,
    pub key: Key,
    pub object: Arc<Value>,
    pub at: Instant,
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Arc<Value>>,
    log: Vec<Change>,
    compacted: usize,
}

fn finalizers(object: &Value) -> &[Value] {
    object["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn copy_field(from: &Value, to: &mut Value, name: &str) {
    match from.get(name) {
        Some(value) => to[name] = value.clone(),
        None => drop(to.as_object_mut().unwrap().remove(name)),
    }
}

fn next_generation(object: &mut Value) {
    object["metadata"]["generation"] = (object["metadata"]["generation"].as_i64().unwrap_or_default() + 1).into();
}

fn require(conditions: &Value, object: &Value) -> Result<(), Refusal> {
    let holds = |name: &str| conditions[name].is_null() || conditions[name] == object["metadata"][name];
    (holds("uid") && holds("resourceVersion")).then_some(()).ok_or(Refusal(409, "Conflict"))
}

impl Store {
    pub fn version(&self) -> usize {
        self.log.len()
    }

    pub fn compact(&mut self) {
        self.log.push(Change { kind: "", key: Key::new("", "", ""), object: Arc::default(), at: Instant::now() });
        self.compacted = self.version();
    }

    /// The change that follows a version, if there has been one.
    pub fn after(&self, version: usize) -> Result<Option<&Change>, Refusal> {
        if version < self.compacted { Err(Refusal(410, "Expired")) } else { Ok(self.log.get(version)) }
    }

    pub fn get(&self, key: &Key) -> Answer {
        self.objects.get(key).cloned().ok_or(Refusal(404, "NotFound"))
    }

    pub fn all(&self, plural: &str) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects.iter().filter(move |(key, _)| key.plural == plural)
    }

    pub fn create(&mut self, key: Key, mut object: Value) -> Answer {
        if self.objects.contains_key(&key) {
            return Err(Refusal(409, "AlreadyExists"));
        }
        let metadata = &mut object["metadata"];
        metadata["uid"] = format!("00000000-0000-4000-8000-{:012}", self.version()).into();
        metadata["creationTimestamp"] = clock::date().to_string().into();
        if !key.namespace.is_empty() {
            metadata["namespace"] = key.namespace.clone().into();
        }
        next_generation(&mut object);
        Ok(self.record("ADDED", key, object))
    }

    /// Replaces the object or, through its subresource, the status alone.
    pub fn update(&mut self, key: &Key, given: Value, is_status: bool) -> Answer {
        let old = self.get(key)?;
        require(&given["metadata"], &old)?;
        let (mut new, status) = if is_status { (Value::clone(&old), &given) } else { (given.clone(), &*old) };
        if !WITHOUT_SUBRESOURCE.contains(&key.plural.as_str()) {
            copy_field(status, &mut new, "status");
        }
        self.replace(key, &old, new)
    }

    pub fn apply(&mut self, key: Key, given: &Value) {
        let Ok(old) = self.get(&key) else { return drop(self.create(key, given.clone())) };
        let mut new = Value::clone(&old);
        let parts = given.as_object().unwrap().keys().filter(|name| *name != "metadata");
        parts.for_each(|name| copy_field(given, &mut new, name));
        copy_field(&given["metadata"], &mut new["metadata"], "annotations");
        self.replace(&key, &old, new).unwrap();
    }

    fn replace(&mut self, key: &Key, old: &Arc<Value>, mut new: Value) -> Answer {
        SERVERS_OWN.iter().for_each(|name| copy_field(&old["metadata"], &mut new["metadata"], name));
        if is_deleting(old) && finalizers(&new).iter().any(|name| !finalizers(old).contains(name)) {
            return Err(Refusal(422, "Invalid"));
        }
        if new == **old {
            return Ok(old.clone());
        }
        let counts_status = WITHOUT_SUBRESOURCE.contains(&key.plural.as_str());
        if new["spec"] != old["spec"] || (counts_status && new["status"] != old["status"]) {
            next_generation(&mut new);
        }
        let kind = if is_deleting(&new) && finalizers(&new).is_empty() { "DELETED" } else { "MODIFIED" };
        Ok(self.record(kind, key.clone(), new))
    }

    pub fn delete(&mut self, key: &Key, preconditions: &Value) -> Answer {
        let old = self.get(key)?;
        require(preconditions, &old)?;
        let mut new = Value::clone(&old);
        if finalizers(&old).is_empty() {
            return Ok(self.record("DELETED", key.clone(), new));
        }
        if is_deleting(&old) {
            return Ok(old);
        }
        new["metadata"]["deletionTimestamp"] = clock::date().to_string().into();
        next_generation(&mut new);
        Ok(self.record("MODIFIED", key.clone(), new))
    }

    fn record(&mut self, kind: &'static str, key: Key, mut object: Value) -> Arc<Value> {
        object["metadata"]["resourceVersion"] = json!((self.version() + 1).to_string());
        let object = Arc::new(object);
        match kind {
            "DELETED" => self.objects.remove(&key),
            _ => self.objects.insert(key.clone(), object.clone()),
        };
        self.log.push(Change { kind, key, object: object.clone(), at: Instant::now() });
        object
    }
}
