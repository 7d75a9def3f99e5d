//! Reads annotations by the table in [`table`].

mod actions;
mod authentication;
mod backends;
mod conditions;
mod elb_attributes;
mod json;
mod network;
mod protection;
mod reference;
mod syntax;
pub mod table;
pub(crate) mod tags;
mod tls_policies;
mod unsupported;
mod values;

pub(crate) use conditions::Conditions;
pub use reference::reference;
pub use syntax::Syntax;
use table::{Annotation, Scope};
use unsupported::Support;
pub(crate) use values::Values;

use crate::model::{Pairs, Settings, list};
use crate::text::quote;

/// Reads the annotations of a claim's object. The error names every fault.
pub(crate) fn read(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, |_| true)
}

/// Checks the annotations of a Service that is a claim's backend.
pub(crate) fn read_backend(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, |row| row.scope == Scope::Backend)
}

/// Reads those about authentication alone, which works whatever is wrong with the others.
pub(crate) fn read_authentication(annotations: &Pairs) -> Values {
    let mut values = Values::default();
    table::authentication::ROWS.iter().for_each(|row| values.take_or_note_fault(row, annotations));
    values
}

/// Reads what a policy imposes on a group.
pub(crate) fn read_overrides(annotations: &Pairs) -> Result<Settings, String> {
    let allowed = || table::settings().flat_map(|row| row.keys).map(|(key, _)| *key);
    if let Some(key) = annotations.keys().find(|key| !allowed().any(|allowed| covers(allowed, key))) {
        return Err(format!("{} is not one of: {}", quote(key), list(allowed())));
    }
    let values = read(annotations)?;
    values.warnings.first().map_or_else(|| Ok(values.settings()), |doubt| Err(doubt.clone()))
}

fn read_rows(annotations: &Pairs, wanted: impl Fn(&Annotation) -> bool) -> Result<Values, String> {
    let mut values = Values::default();
    let (closing, rows): (Vec<_>, Vec<_>) =
        table::rows().filter(|row| wanted(row)).partition(|row| row.closes_routes());
    closing.into_iter().for_each(|row| values.take_or_note_fault(row, annotations));
    let mut faults: Vec<String> = rows.into_iter().filter_map(|row| values.take(row, annotations).err()).collect();
    let mut ignored = Vec::new();
    let ours = |key: &str| unsupported::PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    for (key, value) in annotations.iter().filter(|(key, _)| ours(key) && !table_keys().any(|known| covers(known, key)))
    {
        match unsupported::support(key, value) {
            Support::Needed => {
                faults.push(format!("{} is not supported, and it is not safe to serve without it", quote(key)));
            }
            Support::Ignored => ignored.push(quote(key)),
            Support::Moot => {}
            Support::Unknown if values.warnings.len() < 20 => values.warnings.push(unknown(key)),
            Support::Unknown => {}
        }
    }
    if !ignored.is_empty() {
        values.warnings.push(format!("not supported, and ignored: {}", list(ignored.iter().take(20))));
    }
    faults.truncate(20);
    if faults.is_empty() { Ok(values) } else { Err(faults.join("; ")) }
}

/// Whether `key` is the known one, or of its family.
fn covers(known: &str, key: &str) -> bool {
    key == known || (known.ends_with('.') && key.starts_with(known))
}

fn table_keys() -> impl Iterator<Item = &'static str> {
    table::rows().flat_map(|row| row.keys).map(|(key, _)| *key)
}

fn unknown(key: &str) -> String {
    let short: String = key.chars().take(128).collect::<String>().to_lowercase();
    let distances = table_keys().chain(unsupported::keys()).map(|known| (strsim::osa_distance(&short, known), known));
    match distances.min().filter(|(distance, _)| *distance <= 3) {
        Some((_, known)) => format!("unknown annotation {}; did you mean {known}?", quote(key)),
        None => format!("unknown annotation {}", quote(key)),
    }
}
