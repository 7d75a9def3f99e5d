//! Group keys that all built-in policies agree on, so that swapping one for another leaves these groups in place.

use crate::naming::sha1_hex;
use crate::{Claim, GroupRequest};

const NAMED_GROUP: &str = "group/";
const MAX_LENGTH: usize = 256;

/// The key of the group that claims ask for by this name.
pub fn named_group(name: &str) -> String {
    shortened(&format!("{NAMED_GROUP}{name}"))
}

pub fn is_named_group(key: &str) -> bool {
    key.starts_with(NAMED_GROUP)
}

/// The key of a claim that is alone.
pub fn alone(claim_id: &str) -> String {
    shortened(claim_id)
}

/// `tenant/VALUE` if the claim's namespace has this label, else `namespace/NAME`.
pub fn tenant(request: &GroupRequest, claim: &Claim, label: Option<&str>) -> String {
    match label.and_then(|label| request.namespace_of(claim)?.label(label)).filter(|value| !value.is_empty()) {
        Some(value) => format!("tenant/{value}"),
        None => format!("namespace/{}", claim.namespace),
    }
}

/// What one of these keys says after its kind: the group, tenant or namespace, or a claim's namespace and name.
pub fn subject(key: &str) -> &str {
    key.split_once('/').map_or(key, |(_, subject)| subject)
}

/// Makes a key short enough for the host, and keeps it distinct. A claim's id alone can be too long.
pub fn shortened(key: &str) -> String {
    if key.len() <= MAX_LENGTH {
        return key.to_owned();
    }
    let hash = sha1_hex(key);
    let room = MAX_LENGTH - hash.len();
    let start = key.char_indices().take_while(|(index, character)| index + character.len_utf8() <= room);
    start.map(|(_, character)| character).chain(hash.chars()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_keys_fit_and_stay_distinct() {
        let [one, two] = ["1", "2"].map(|end| shortened(&format!("x{}{end}", "é".repeat(200))));
        assert!(one.len() <= MAX_LENGTH && one.starts_with("xé"));
        assert_ne!(one, two);
        assert_eq!(shortened(&one), one);
    }
}
