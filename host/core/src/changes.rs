//! Finds what differs between two pictures of the same things.

use std::cmp::Ordering;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The keys that only one map has, or that have different values, in order. It walks both once, with no look-up.
pub fn differing<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    std::iter::from_fn(move || {
        loop {
            let order = match (old.peek(), new.peek()) {
                (Some((was, _)), Some((is, _))) => was.cmp(is),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (was, is) = (old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge()));
            let (key, _) = was.or(is)?;
            if was.map(|(_, value)| value) != is.map(|(_, value)| value) {
                return Some(key);
            }
        }
    })
}

/// The keys that come with more than one value.
pub(crate) fn disputed<'a, V: PartialEq>(pairs: impl Iterator<Item = (&'a str, V)>) -> BTreeSet<&'a str> {
    let (mut first, mut disputed) = (HashMap::with_hasher(foldhash::fast::RandomState::default()), BTreeSet::new());
    for (key, value) in pairs {
        match first.entry(key) {
            Entry::Occupied(earlier) => disputed.extend((*earlier.get() != value).then_some(key)),
            Entry::Vacant(place) => drop(place.insert(value)),
        }
    }
    disputed
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_came_went_or_changed_differs() {
        let (old, new) = ([(1, 'a'), (2, 'b'), (3, 'c'), (6, 'f')].into(), [(0, 'z'), (2, 'b'), (3, 'x')].into());
        assert_eq!(super::differing(&old, &new).copied().collect::<Vec<_>>(), [0, 1, 3, 6]);
        assert_eq!(super::differing(&new, &old).copied().collect::<Vec<_>>(), [0, 1, 3, 6]);
        assert_eq!(super::differing(&old, &old).count(), 0);
    }
}
