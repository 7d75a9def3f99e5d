//! Writes that hold only for the version in the cache, and whose results go into the cache at once.

mod claims;
mod finalizers;
mod pods;
mod records;

use kube::api::Preconditions;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::api::{Address, Wire, Write};
use crate::kinds::{Kind, Trimmed};
use crate::table::{Entry, Outcome, ordinal};
use crate::{Error, Watched};

const ATTEMPTS: usize = 5;

/// Which changes by others leave a write as right as it was.
#[derive(Clone, Copy)]
enum Holds {
    /// Those that the trimmed struct does not show.
    WhileUnchanged,
    /// All but a deletion.
    WhileItExists,
}

impl<T> Entry<T> {
    /// Metadata that makes a patch fail on any other version or object.
    fn guard(&self) -> Value {
        json!({"uid": self.uid, "resourceVersion": self.version.to_string()})
    }

    fn preconditions(&self) -> Preconditions {
        Preconditions { uid: Some(self.uid.clone()), resource_version: Some(self.version.to_string()) }
    }

    fn gone(&self) -> Outcome<T> {
        Outcome::Gone { uid: self.uid.clone(), version: self.version }
    }
}

/// The others' finalizers in their order, with ours or without it.
fn finalizers(present: &[String], ours: String, wanted: bool) -> Vec<String> {
    let mut all: Vec<_> = present.iter().filter(|name| wanted || **name != ours).cloned().collect();
    if wanted && !all.contains(&ours) {
        all.push(ours);
    }
    all
}

fn conflict(address: &Address) -> Error {
    Error::Conflict { object: address.to_string() }
}

/// The write that takes the last finalizer off a deleted object is answered with that object, though it is gone.
fn is_finalized(object: &impl Wire) -> bool {
    let metadata = object.metadata();
    metadata.deletion_timestamp.is_some()
        && metadata.deletion_grace_period_seconds.unwrap_or_default() == 0
        && metadata.finalizers.as_ref().is_none_or(Vec::is_empty)
}

impl Watched {
    /// Fails where the cache cannot tell whether the object exists.
    fn cached<O, T: Trimmed>(&self, kind: &Kind<O, T>, address: &Address) -> Result<Option<Entry<T>>, Error> {
        let unknown = |problem: String| Error::Untouchable { object: address.to_string(), problem };
        let mut cache = self.store.lock();
        let shard = (kind.table)(&mut cache).covering(&address.name.namespace);
        let shard = shard.ok_or_else(|| unknown("it is not watched".to_owned()))?;
        shard.synced().map_err(|reason| unknown(reason.0))?;
        Ok(shard.get(&address.name).cloned())
    }

    fn learn<O, T: Trimmed>(&self, kind: &Kind<O, T>, address: &Address, outcome: Outcome<T>) {
        let name = &address.name;
        self.store.edit(kind, |table| table.covering(&name.namespace).is_some_and(|shard| shard.learn(name, outcome)));
    }

    /// Caches an object that the API server answered with.
    fn take<O: Wire, T: Trimmed>(&self, kind: &Kind<O, T>, address: &Address, object: O) -> Option<Entry<T>> {
        if is_finalized(&object) {
            let uid = object.metadata().uid.clone().unwrap_or_default();
            self.learn(kind, address, Outcome::Gone { uid, version: ordinal(object.version()) });
            return None;
        }
        let entry = kind.entry(object, self.kubernetes.controller_id())?;
        self.learn(kind, address, Outcome::Present(entry.clone()));
        Some(entry)
    }

    /// Makes the write that `decide` gives for an object, if any. When the version turns out to be stale it reads the
    /// object and, as far as `holds` allows, tries again: no change may be signalled that would make the caller do so.
    async fn amend<O: Wire, T: Trimmed>(
        &self,
        kind: &Kind<O, T>,
        address: &Address,
        mut entry: Entry<T>,
        holds: Holds,
        decide: impl Fn(&Entry<T>) -> Option<Write>,
    ) -> Result<Amended<T>, Error> {
        for _ in 0..ATTEMPTS {
            let Some(write) = decide(&entry) else { return Ok(Amended::Now(entry)) };
            let refusal = match self.send(kind, address, &entry, write).await {
                Ok(after) => return Ok(after.map_or(Amended::Deleted, Amended::Now)),
                // Another UID in a patch is refused as an invalid change.
                Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => error,
                Err(error) => return Err(error),
            };
            let fresh = address.get(self.kubernetes.client()).await?;
            let Some(fresh) =
                fresh.and_then(|object| self.take(kind, address, object)).filter(|new| new.uid == entry.uid)
            else {
                self.learn(kind, address, entry.gone());
                return Ok(Amended::WasGone);
            };
            if fresh.version == entry.version {
                return Err(refusal);
            }
            if matches!(holds, Holds::WhileUnchanged) && fresh.value != entry.value {
                break;
            }
            entry = fresh;
        }
        Err(conflict(address))
    }

    /// Gives what is left of the object.
    async fn send<O: Wire, T: Trimmed>(
        &self,
        kind: &Kind<O, T>,
        address: &Address,
        entry: &Entry<T>,
        write: Write,
    ) -> Result<Option<Entry<T>>, Error> {
        let client = self.kubernetes.client();
        let held = entry.metadata.iter().flat_map(|metadata| &metadata.finalizers).any(|all| !all.is_empty());
        if matches!(write, Write::Delete(_)) && !held {
            address.write::<IgnoredAny>(client, write).await?;
            self.learn(kind, address, entry.gone());
            return Ok(None);
        }
        Ok(self.take(kind, address, address.write(client, write).await?))
    }
}

enum Amended<T> {
    Now(Entry<T>),
    /// The write was made, and ended the object.
    Deleted,
    /// Nothing was written: the object was gone, or another had taken its name.
    WasGone,
}
