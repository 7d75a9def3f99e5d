//! The cached objects of one kind: what the watches have told, overlaid with Berth's own newer writes.
//!
//! Resource versions are compared as numbers, which Kubernetes allows among objects of one kind.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::{ObjectName, Shared};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::NotSynced;

pub(crate) fn ordinal(version: &str) -> u64 {
    version.parse().unwrap_or_default()
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    pub uid: String,
    pub version: u64,
    /// Kept for Berth's own kinds, which are replaced whole and must keep what others put there.
    pub metadata: Option<Arc<ObjectMeta>>,
    pub value: T,
}

impl<T> Entry<T> {
    pub fn is_deleting(&self) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.deletion_timestamp.is_some())
    }
}

/// What an answer of the API server showed of an object.
#[derive(Debug)]
pub(crate) enum Outcome<T> {
    Present(Entry<T>),
    /// The object with this UID existed at this version, and no longer does.
    Gone {
        uid: String,
        version: u64,
    },
}

impl<T> Outcome<T> {
    fn supersedes(&self, earlier: &Self) -> bool {
        let identity = |outcome: &Self| match outcome {
            Self::Present(Entry { uid, version, .. }) | Self::Gone { uid, version } => (uid.clone(), *version),
        };
        let ((uid, version), (earlier_uid, earlier_version)) = (identity(self), identity(earlier));
        match (self, earlier) {
            (_, Self::Gone { .. }) if uid == earlier_uid => false,
            (Self::Gone { .. }, _) if uid == earlier_uid => true,
            _ => version >= earlier_version,
        }
    }
}

#[derive(Debug)]
struct Overlay<T> {
    outcome: Outcome<T>,
    /// A list began after it, and that list will know at least as much.
    before_list: bool,
}

/// What one watch covers. Its methods that change it tell whether any value differs afterwards.
#[derive(Debug)]
pub(crate) struct Shard<T> {
    /// Why there has been no complete list yet.
    unsynced: Option<String>,
    /// A list has failed.
    failed: bool,
    /// It has been listed, and its watch is broken.
    pub is_behind: bool,
    /// The version up to which `watched` is complete.
    seen: u64,
    watched: BTreeMap<ObjectName, Entry<T>>,
    written: BTreeMap<ObjectName, Overlay<T>>,
}

impl<T: Clone + PartialEq> Shard<T> {
    pub fn new(unsynced: String) -> Self {
        let (watched, written) = Default::default();
        Self { unsynced: Some(unsynced), failed: false, is_behind: false, seen: 0, watched, written }
    }

    pub fn synced(&self) -> Result<(), NotSynced> {
        self.unsynced.clone().map_or(Ok(()), |reason| Err(NotSynced(reason)))
    }

    pub fn get(&self, name: &ObjectName) -> Option<&Entry<T>> {
        match self.written.get(name).map(|overlay| &overlay.outcome) {
            Some(Outcome::Present(entry)) => Some(entry),
            Some(Outcome::Gone { .. }) => None,
            None => self.watched.get(name),
        }
    }

    fn value(&self, name: &ObjectName) -> Option<&T> {
        self.get(name).map(|entry| &entry.value)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&ObjectName, &Entry<T>)> {
        let watched = self.watched.iter().filter(|(name, _)| !self.written.contains_key(name));
        watched.chain(self.written.keys().filter_map(|name| Some((name, self.get(name)?))))
    }

    fn values(&self) -> impl Iterator<Item = (&ObjectName, &T)> {
        self.entries().map(|(name, entry)| (name, &entry.value))
    }

    /// Tells whether the reason for being unsynced is a new one.
    pub fn fail(&mut self, reason: String) -> bool {
        self.failed = true;
        self.unsynced.as_mut().is_some_and(|unsynced| std::mem::replace(unsynced, reason) != *unsynced)
    }

    pub fn begin_list(&mut self) {
        self.written.values_mut().for_each(|overlay| overlay.before_list = true);
    }

    pub fn finish_list(&mut self, listed: BTreeMap<ObjectName, Entry<T>>, version: u64) -> bool {
        let before: Vec<_> = self.values().map(|(name, value)| (name.clone(), value.clone())).collect();
        (self.watched, self.seen) = (listed, version);
        // Versions go backwards when etcd is restored, so they alone would not retire every overlay.
        self.written.retain(|_, overlay| !overlay.before_list);
        for name in self.written.keys().cloned().collect::<Vec<_>>() {
            self.retire(&name);
        }
        let same =
            before.len() == self.values().count() && before.iter().all(|(name, old)| self.value(name) == Some(old));
        self.unsynced.take().is_some() || !same
    }

    /// Takes a watch event. No entry means that the object is gone, or of no interest.
    pub fn observe(&mut self, name: &ObjectName, entry: Option<Entry<T>>, version: u64) -> bool {
        self.change(name, |shard| {
            shard.seen = version;
            match entry {
                Some(entry) => shard.watched.insert(name.clone(), entry),
                None => shard.watched.remove(name),
            };
        })
    }

    /// Takes the answer to a request, which may be ahead of the watch or behind it.
    pub fn learn(&mut self, name: &ObjectName, outcome: Outcome<T>) -> bool {
        self.change(name, |shard| {
            if shard.written.get(name).is_none_or(|earlier| outcome.supersedes(&earlier.outcome)) {
                shard.written.insert(name.clone(), Overlay { outcome, before_list: false });
            }
        })
    }

    fn change(&mut self, name: &ObjectName, edit: impl FnOnce(&mut Self)) -> bool {
        let is_deleting = |shard: &Self| shard.get(name).is_some_and(Entry::is_deleting);
        let (before, was_deleting) = (self.value(name).cloned(), is_deleting(self));
        edit(self);
        self.retire(name);
        before.as_ref() != self.value(name) || was_deleting != is_deleting(self)
    }

    /// Drops an overlay once the watch has caught up with it.
    fn retire(&mut self, name: &ObjectName) {
        let caught_up = self.written.get(name).is_some_and(|overlay| match &overlay.outcome {
            Outcome::Present(entry) => self.seen >= entry.version,
            Outcome::Gone { uid, version } => {
                self.seen >= *version && self.watched.get(name).is_none_or(|entry| entry.uid != *uid)
            }
        });
        if caught_up {
            self.written.remove(name);
        }
    }
}

/// A shard for each watched namespace, or one under the empty name for all. A kind that is not watched has none.
#[derive(Debug)]
pub(crate) struct Table<T> {
    pub shards: BTreeMap<String, Shard<T>>,
    /// What [`Self::by_object`] last gave. Whoever changes a value drops it.
    pub drawn: OnceCell<Shared<BTreeMap<ObjectName, T>>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { shards: BTreeMap::new(), drawn: OnceCell::new() }
    }
}

impl<T: Clone + PartialEq> Table<T> {
    pub fn covering(&mut self, namespace: &str) -> Option<&mut Shard<T>> {
        let key = if self.shards.contains_key(namespace) { namespace } else { "" };
        self.shards.get_mut(key)
    }

    pub fn values(&self) -> Result<impl Iterator<Item = (&ObjectName, &T)>, NotSynced> {
        self.shards.values().try_for_each(Shard::synced)?;
        Ok(self.shards.values().flat_map(Shard::values))
    }

    /// Those that were written last, the latest first.
    pub fn latest(&self, count: usize) -> Vec<(&ObjectName, &T)> {
        let entries = self.shards.values().flat_map(Shard::entries);
        let mut all: Vec<_> = entries.map(|(name, entry)| (Reverse(entry.version), name, &entry.value)).collect();
        if all.len() > count {
            all.select_nth_unstable_by_key(count, |(version, name, _)| (*version, *name));
            all.truncate(count);
        }
        all.sort_by_key(|(version, name, _)| (*version, *name));
        all.into_iter().map(|(_, name, value)| (name, value)).collect()
    }

    pub fn is_behind(&self) -> bool {
        self.shards.values().any(|shard| shard.is_behind)
    }

    pub fn has_failed(&self) -> bool {
        self.shards.values().any(|shard| shard.failed)
    }

    pub fn by_object(&self) -> Result<Shared<BTreeMap<ObjectName, T>>, NotSynced> {
        let values = self.values()?;
        Ok(self.drawn.get_or_init(|| values.map(|(name, value)| (name.clone(), value.clone())).collect()).clone())
    }

    /// For a cluster-scoped kind.
    pub fn by_name(&self) -> Result<BTreeMap<String, T>, NotSynced> {
        Ok(self.values()?.map(|(name, value)| (name.name.to_string(), value.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name() -> ObjectName {
        ObjectName::new("shop", "web")
    }

    fn entry(uid: &str, version: u64, value: &'static str) -> Entry<&'static str> {
        Entry { uid: uid.to_owned(), version, metadata: None, value }
    }

    fn gone(uid: &str, version: u64) -> Outcome<&'static str> {
        Outcome::Gone { uid: uid.to_owned(), version }
    }

    fn empty_at(version: u64) -> Shard<&'static str> {
        let mut shard = Shard::new("not listed".to_owned());
        assert!(shard.finish_list(BTreeMap::new(), version));
        shard
    }

    #[test]
    fn a_write_outlasts_older_events_and_yields_to_newer_ones() {
        let mut shard = empty_at(1);
        assert!(shard.learn(&name(), Outcome::Present(entry("a", 5, "written"))));
        assert!(!shard.observe(&name(), Some(entry("a", 3, "older")), 3));
        assert!(!shard.observe(&name(), Some(entry("a", 5, "written")), 5));
        assert!(shard.written.is_empty());
        assert!(shard.observe(&name(), Some(entry("a", 6, "newer")), 6));
        assert!(!shard.learn(&name(), Outcome::Present(entry("a", 5, "written"))));
        assert_eq!(shard.value(&name()), Some(&"newer"));
    }

    #[test]
    fn a_deletion_outlasts_the_events_of_that_object_only() {
        let mut shard = empty_at(1);
        shard.learn(&name(), Outcome::Present(entry("a", 2, "first")));
        assert!(shard.learn(&name(), gone("a", 2)));
        assert!(!shard.learn(&name(), Outcome::Present(entry("a", 3, "a late answer"))));
        assert!(!shard.observe(&name(), Some(entry("a", 2, "first")), 2));
        assert!(!shard.observe(&name(), None, 4));
        assert!(shard.observe(&name(), Some(entry("b", 5, "second")), 5));
        assert!(!shard.learn(&name(), gone("a", 2)));
        assert!(shard.written.is_empty());
    }

    #[test]
    fn a_list_undoes_only_the_writes_that_it_is_newer_than() {
        for (list_version, expected) in [(4, Some(&"written")), (6, None)] {
            let mut shard = empty_at(1);
            shard.begin_list();
            shard.learn(&name(), Outcome::Present(entry("a", 5, "written")));
            assert_eq!(shard.finish_list(BTreeMap::new(), list_version), expected.is_none());
            assert_eq!(shard.value(&name()), expected);
        }
    }

    #[test]
    fn a_list_does_not_bring_back_what_was_deleted_meanwhile() {
        let mut shard = empty_at(1);
        shard.observe(&name(), Some(entry("a", 2, "first")), 2);
        shard.begin_list();
        shard.learn(&name(), gone("a", 2));
        assert!(!shard.finish_list([(name(), entry("a", 2, "first"))].into(), 3));
        assert_eq!(shard.values().count(), 0);
    }

    #[test]
    fn a_list_from_a_restored_etcd_wins() {
        let mut shard = empty_at(90);
        shard.learn(&name(), Outcome::Present(entry("a", 99, "lost")));
        shard.begin_list();
        assert!(shard.finish_list([(name(), entry("a", 7, "restored"))].into(), 8));
        assert_eq!(shard.value(&name()), Some(&"restored"));
    }
}
