//! Suggests the key that was meant.

use super::{table, unsupported};
use crate::text::{line, quote};

const LONGEST: usize = 128;

pub(super) fn unknown(key: &str) -> String {
    let prefixed = || unsupported::PREFIXES.iter().filter_map(|prefix| nearest(&format!("{prefix}{key}"))).min();
    match nearest(key).or_else(prefixed) {
        Some((_, meant)) => format!("unknown annotation {}; did you mean {}?", quote(key), line(&meant, 2 * LONGEST)),
        None => format!("unknown annotation {}", quote(key)),
    }
}

/// For a key with none of our prefixes, which is someone else's unless it nearly has one.
pub(super) fn of_prefix(key: &str) -> Option<String> {
    let (domain, _) = key.split_once('/').filter(|(domain, _)| domain.len() <= 32)?;
    // Other controllers' prefixes are but a letter or two from the first one, and they differ at its start.
    let is_near = |prefix: &&str| {
        let known = prefix.split('/').next().unwrap_or_default();
        domain.get(..3) == known.get(..3) && strsim::osa_distance(domain, known) <= 2
    };
    let could_be_ours = unsupported::PREFIXES.iter().any(is_near);
    (could_be_ours && nearest(key).is_some_and(|(distance, _)| distance <= 2)).then(|| unknown(key))
}

/// A family is compared up to the member's name, which the suggestion keeps.
fn nearest(key: &str) -> Option<(usize, String)> {
    let key: String = key.chars().take(LONGEST).collect();
    let name = key.find('/').unwrap_or(0);
    let (family, member) = key.split_at(key[name..].find('.').map_or(key.len(), |dot| name + dot + 1));
    let member = if member.is_empty() { "NAME" } else { member };
    let known = table::rows().flat_map(|row| row.keys).map(|(known, _)| *known).chain(unsupported::keys());
    let distance = |written: &str, known| strsim::osa_distance(&written.to_lowercase(), known);
    let candidates = known.map(|known| match known.ends_with('.') {
        true => (distance(family, known), format!("{known}{member}")),
        false => (distance(&key, known), known.to_owned()),
    });
    candidates.min().filter(|(distance, _)| *distance <= 3)
}
