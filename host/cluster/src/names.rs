//! The names that Berth gives to things in Kubernetes, and the rules that names must follow.

use berth_core::model::{ClaimId, ObjectName, digest};
pub use berth_core::plan::finalizer;

use crate::Error;

pub(crate) const GROUP: &str = "berth.dev";
pub(crate) const VERSION: &str = "v1alpha1";
pub(crate) const API_VERSION: &str = "berth.dev/v1alpha1";

/// The label on every record. Its value is the controller id.
pub const CONTROLLER_LABEL: &str = "berth.dev/controller";

const MAX_LABEL_LENGTH: usize = 63;
const MAX_NAME_LENGTH: usize = 253;
const HASH_LENGTH: usize = 16;

/// The name of a claim's Placement. Existing records are found by it, so it can never change.
pub fn placement_name(claim: &ClaimId, controller_id: &str) -> ObjectName {
    let suffix = format!(".{}.{controller_id}", claim.kind().to_ascii_lowercase());
    let room = MAX_NAME_LENGTH.saturating_sub(suffix.len());
    let mut name = claim.name().to_owned();
    if name.len() > room {
        let start = cut(claim.name(), room.saturating_sub(HASH_LENGTH + 1)).trim_end_matches(['.', '-']);
        name = format!("{start}-{}", digest(&[claim.name()], HASH_LENGTH));
    }
    ObjectName::new(claim.namespace(), &(name + &suffix))
}

/// At most the first `bytes` of a text.
pub(crate) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Whether it can name a namespace.
pub(crate) fn is_label(name: &str) -> bool {
    name.len() <= MAX_LABEL_LENGTH && is_word(name)
}

/// Whether it can name an Ingress.
pub(crate) fn is_subdomain(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && name.split('.').all(is_word)
}

fn is_word(word: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !word.is_empty() && word.bytes().all(allowed) && !word.starts_with('-') && !word.ends_with('-')
}

/// For a name that becomes part of a URL or a selector.
pub(crate) fn require_label(what: &'static str, name: &str) -> Result<(), Error> {
    if is_label(name) { Ok(()) } else { Err(Error::InvalidName { what, name: name.to_owned() }) }
}
