//! An ordered map for the few entries that each of thousands of objects has.
//!
//! A `BTreeMap` takes a node of some 500 bytes for its first entry. This takes what it holds, and a clone shares
//! that until either is changed. It orders, prints and serialises as the standard one does. An insert costs time in
//! proportion to the length, so what a user can make long is collected or extended, not inserted piece by piece.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Up to this length no room is kept for more.
const TIGHT: usize = 32;

/// Its entries are in the order of their keys. An empty one has none, so that the derived comparisons hold.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SmallMap<K, V>(Option<Arc<Vec<(K, V)>>>);

pub type Iter<'a, K, V> = std::iter::Map<std::slice::Iter<'a, (K, V)>, fn(&(K, V)) -> (&K, &V)>;
pub type Keys<'a, K, V> = std::iter::Map<std::slice::Iter<'a, (K, V)>, fn(&(K, V)) -> &K>;

impl<K, V> SmallMap<K, V> {
    pub const fn new() -> Self {
        Self(None)
    }

    pub fn entries(&self) -> &[(K, V)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> Keys<'_, K, V> {
        self.entries().iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + ExactSizeIterator + Clone {
        self.entries().iter().map(|(_, value)| value)
    }

    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        self.entries().binary_search_by(|(other, _)| other.borrow().cmp(key))
    }

    pub fn get_key_value<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        let (key, value) = &self.entries()[self.find(key).ok()?];
        Some((key, value))
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).is_ok()
    }
}

impl<K: Ord + Clone, V: Clone> SmallMap<K, V> {
    fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<(K, V)>) -> T) -> T {
        let entries = Arc::make_mut(self.0.get_or_insert_default());
        let result = change(entries);
        if entries.len() <= TIGHT {
            entries.shrink_to_fit();
        }
        self.0.take_if(|entries| entries.is_empty());
        result
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let place = self.find(&key);
        self.edit(|entries| match place {
            Ok(at) => Some(std::mem::replace(&mut entries[at].1, value)),
            Err(at) => {
                entries.reserve_exact(usize::from(entries.len() < TIGHT));
                entries.insert(at, (key, value));
                None
            }
        })
    }

    /// Inserts unless the key has a value.
    pub fn fill(&mut self, key: impl Into<K> + Borrow<str>, value: impl FnOnce() -> V)
    where
        K: Borrow<str>,
    {
        if !self.contains_key(key.borrow()) {
            self.insert(key.into(), value());
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().flat_map(Arc::make_mut).map(|(_, value)| value)
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let at = self.find(key).ok()?;
        Some(self.edit(|entries| entries.remove(at).1))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        let Some(first) = self.iter().position(|(key, value)| !keep(key, value)) else { return };
        let mut positions = 0..;
        self.edit(|entries| {
            entries.retain(|(key, value)| {
                positions.next().is_some_and(|at| at < first || (at > first && keep(key, value)))
            });
        });
    }

    pub fn into_keys(self) -> impl Iterator<Item = K> {
        self.into_iter().map(|(key, _)| key)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.into_iter().map(|(_, value)| value)
    }
}

/// Of two values for one key, the later stays.
impl<K: Ord + Clone, V: Clone> Extend<(K, V)> for SmallMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, more: I) {
        let mut more = more.into_iter().peekable();
        let Some(first) = more.next() else { return };
        // Callers extend by an `Option` in a loop, and each turn would sort everything again.
        if more.peek().is_none() {
            return drop(self.insert(first.0, first.1));
        }
        self.edit(|entries| {
            entries.extend([first].into_iter().chain(more));
            entries.sort_by(|(one, _), (other, _)| one.cmp(other));
            entries.dedup_by(|later, kept| {
                let is_same = later.0 == kept.0;
                if is_same {
                    std::mem::swap(later, kept);
                }
                is_same
            });
        });
    }
}

impl<K: Ord + Clone, V: Clone> FromIterator<(K, V)> for SmallMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K: Ord + Clone, V: Clone, const N: usize> From<[(K, V); N]> for SmallMap<K, V> {
    fn from(entries: [(K, V); N]) -> Self {
        Self::from_iter(entries)
    }
}

impl<K: Ord + Clone, V: Clone> From<BTreeMap<K, V>> for SmallMap<K, V> {
    fn from(entries: BTreeMap<K, V>) -> Self {
        Self::from_iter(entries)
    }
}

impl<K: Clone, V: Clone> IntoIterator for SmallMap<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().into_iter()
    }
}

impl<'a, K, V> IntoIterator for &'a SmallMap<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K: Borrow<Q>, Q: Ord + ?Sized, V> Index<&Q> for SmallMap<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("no entry has this key")
    }
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for SmallMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Serialize, V: Serialize> Serialize for SmallMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

impl<'de, K: Ord + Clone + Deserialize<'de>, V: Clone + Deserialize<'de>> Deserialize<'de> for SmallMap<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(Self::from)
    }
}

impl<K: JsonSchema, V: JsonSchema> JsonSchema for SmallMap<K, V> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<K, V>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<K, V>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_the_standard_map_does_and_a_clone_keeps_what_it_had() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut small, mut standard) = (SmallMap::new(), BTreeMap::new());
        for _ in 0..5000 {
            let (earlier, earlier_standard) = (small.clone(), standard.clone());
            let [key, value, other] = [(); 3].map(|()| random.u8(..6));
            match random.u8(..4) {
                0 => assert_eq!(small.insert(key, value), standard.insert(key, value)),
                1 => assert_eq!(small.remove(&key), standard.remove(&key)),
                2 => {
                    small.retain(|key, held| (key + held) % 3 < value);
                    standard.retain(|key, held| (key + *held) % 3 < value);
                }
                _ => {
                    let more = &[(key, value), (other, key), (key, other)][..random.usize(..4)];
                    small.extend(more.iter().copied());
                    standard.extend(more.iter().copied());
                }
            }
            assert_eq!(format!("{small:?} {earlier:?}"), format!("{standard:?} {earlier_standard:?}"));
            assert_eq!((small.get(&other), small.is_empty()), (standard.get(&other), standard.is_empty()));
            assert_eq!(
                (small.cmp(&earlier), small == earlier),
                (standard.cmp(&earlier_standard), standard == earlier_standard)
            );
            let json = serde_json::to_string(&small).unwrap();
            assert_eq!(json, serde_json::to_string(&standard).unwrap());
            assert_eq!(small, serde_json::from_str(&json).unwrap());
        }
    }
}
