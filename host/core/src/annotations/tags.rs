//! Reads the `tags` annotation.

use super::syntax::{self, Reading};
use crate::model::{Pairs, tags};
use crate::text::{quote, some};

pub(super) const KEY: &str = "alb.ingress.kubernetes.io/tags";

pub(super) fn read(text: &str) -> Result<Reading, String> {
    let (reserved, entries): (Pairs, Pairs) = syntax::map(text)?.into_iter().partition(|(key, _)| tags::is_berths(key));
    for (key, value) in &entries {
        let legal = |text: &str, limit| {
            text.chars().count() <= limit && text.chars().all(|c| c.is_alphanumeric() || tags::is_legal(c))
        };
        if key.to_ascii_lowercase().starts_with("aws:") {
            return Err(format!("the key {} is AWS's own", quote(key)));
        }
        if !legal(key, 128) || !legal(value, 256) {
            return Err(format!(
                "{}={} must be at most 128 and 256 letters, digits, spaces and _.:/=+-@",
                quote(key),
                quote(value)
            ));
        }
    }
    if entries.len() > tags::MAX_ADDED {
        return Err(format!("it has more than {} tags", tags::MAX_ADDED));
    }
    let doubt = (!reserved.is_empty())
        .then(|| format!("Berth's own tags stay as they are: {}", some(reserved.keys().map(|key| quote(key)))));
    Ok(Reading::of_map(entries).doubting(doubt))
}

/// The tags that a Service gives its target groups.
pub(crate) fn of_service(annotations: &Pairs) -> Result<Pairs, String> {
    let reading = annotations.get(KEY).map(|text| read(text)).transpose().map_err(|cause| format!("{KEY}: {cause}"))?;
    Ok(reading.unwrap_or_default().entries)
}
