//! The text of an id that many maps are keyed by.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What most ids start with, in order. It would only use up the key.
const COMMON_STARTS: [&str; 2] = ["Ingress/", "Service/"];
const KEY_WORDS: usize = 3;

/// It orders as its text does. Most comparisons are settled by the start of that, which it holds in place.
#[derive(Clone)]
pub(super) struct Sortable {
    key: [u64; KEY_WORDS],
    text: Arc<str>,
}

impl From<&str> for Sortable {
    fn from(text: &str) -> Self {
        let passed = COMMON_STARTS.iter().take_while(|start| **start <= text).count();
        let rest = passed.checked_sub(1).and_then(|last| text.strip_prefix(COMMON_STARTS[last]));
        let mut bytes = [0; 8 * KEY_WORDS];
        bytes[0] = 2 * passed as u8 + u8::from(rest.is_none());
        bytes[1..].iter_mut().zip(rest.unwrap_or(text).bytes()).for_each(|(place, byte)| *place = byte);
        let (words, _) = bytes.as_chunks();
        Self { key: std::array::from_fn(|at| u64::from_be_bytes(words[at])), text: text.into() }
    }
}

impl From<String> for Sortable {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Default for Sortable {
    fn default() -> Self {
        "".into()
    }
}

impl std::ops::Deref for Sortable {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Ord for Sortable {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let ([a, b, c], [x, y, z]) = (self.key, other.key);
        let by_text =
            || if Arc::ptr_eq(&self.text, &other.text) { Ordering::Equal } else { self.text.cmp(&other.text) };
        (a, b, c).cmp(&(x, y, z)).then_with(by_text)
    }
}

impl PartialOrd for Sortable {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sortable {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Sortable {}

impl Hash for Sortable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Serialize for Sortable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Sortable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::Sortable;

    #[test]
    fn it_orders_as_its_text_does() {
        let starts = ["", "A", "Ingress", "Ingress/", "Ingress0", "Pod/", "Service/", "Service0", "berth-"];
        let long = "a".repeat(22);
        let ends = [
            "",
            "\0",
            "a",
            "a-b/c",
            "a/c",
            "é",
            &long,
            &format!("{long}a"),
            &format!("{long}aa"),
            &format!("{long}ab"),
        ];
        let texts: Vec<String> = starts.iter().flat_map(|start| ends.map(|end| format!("{start}{end}"))).collect();
        for (one, other) in texts.iter().flat_map(|one| texts.iter().map(move |other| (one.as_str(), other.as_str()))) {
            assert_eq!(Sortable::from(one).cmp(&other.into()), one.cmp(other), "{one:?} and {other:?}");
        }
    }
}
