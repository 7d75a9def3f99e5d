//! The text of an id that many maps are keyed by.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What most ids start with, in order. It would only use up the key.
const COMMON_STARTS: [&str; 2] = ["Ingress/", "Service/"];
const KEY_WORDS: usize = 5;
/// A key is a byte for the common start, so many of the text, and one for the text's length.
const KEY_TEXT: usize = 8 * KEY_WORDS - 2;
/// The length of any text that the key does not hold whole.
const LONGER: u8 = KEY_TEXT as u8 + 1;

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
        let rest = rest.unwrap_or(text);
        bytes[1..=KEY_TEXT].iter_mut().zip(rest.bytes()).for_each(|(place, byte)| *place = byte);
        bytes[KEY_TEXT + 1] = rest.len().min(LONGER.into()) as u8;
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
        let ([a, b, c, d, e], [v, w, x, y, z]) = (self.key, other.key);
        (a, b, c, d, e).cmp(&(v, w, x, y, z)).then_with(|| {
            let is_same = e as u8 != LONGER || Arc::ptr_eq(&self.text, &other.text);
            if is_same { Ordering::Equal } else { self.text.cmp(&other.text) }
        })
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
    use super::{KEY_TEXT, Sortable};

    #[test]
    fn it_orders_as_its_text_does() {
        let starts = ["", "A", "Ingress", "Ingress/", "Ingress0", "Pod/", "Service/", "Service0", "berth-"];
        let long = "a".repeat(KEY_TEXT - 1);
        let ends = [
            "",
            "\0",
            "a",
            "a-b/c",
            "a/c",
            "é",
            &long,
            &format!("{long}\0"),
            &format!("{long}\0\0"),
            &format!("{long}a"),
            &format!("{long}aaz"),
            &format!("{long}aa"),
            &format!("{long}ab"),
        ];
        let texts: Vec<String> = starts.iter().flat_map(|start| ends.map(|end| format!("{start}{end}"))).collect();
        for (one, other) in texts.iter().flat_map(|one| texts.iter().map(move |other| (one.as_str(), other.as_str()))) {
            assert_eq!(Sortable::from(one).cmp(&other.into()), one.cmp(other), "{one:?} and {other:?}");
        }
    }
}
