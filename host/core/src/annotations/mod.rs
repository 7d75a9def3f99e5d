//! Reads annotations by the table in [`table`].

mod actions;
mod authentication;
mod backends;
pub(crate) mod class_parameters;
mod conditions;
mod elb_attributes;
mod json;
mod network;
mod protection;
mod reference;
mod spelling;
mod syntax;
pub mod table;
pub(crate) mod tags;
mod tls_policies;
mod unsupported;
mod values;

pub(crate) use conditions::Conditions;
pub use reference::reference;
pub use syntax::Syntax;
use table::Scope;
use unsupported::Support;
pub(crate) use values::Values;

use crate::model::{Pairs, Settings, list, setting};
use crate::text::quote;

/// Reads the annotations of a claim's object. The error names every fault.
pub(crate) fn read(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, Place::Claim)
}

/// Reads what the operator writes, where a warning would reach nobody who can act on it.
pub(crate) fn read_strictly(annotations: &Pairs) -> Result<Values, String> {
    if let Some(key) = annotations.keys().find(|key| !unsupported::is_ours(key)) {
        return Err(spelling::unknown(key));
    }
    let values = read(annotations)?;
    let faults = table::rows().filter(|row| row.closes_routes()).filter_map(|row| values.fault(row.name));
    let first = faults.chain(values.warnings.iter().map(String::as_str)).next().map(str::to_owned);
    first.map_or(Ok(values), Err)
}

/// Checks the annotations of a Service that is a claim's backend.
pub(crate) fn read_backend(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, Place::Service)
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

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Claim,
    Service,
}

fn read_rows(annotations: &Pairs, place: Place) -> Result<Values, String> {
    let mut values = Values::default();
    let wanted = table::rows().filter(|row| place == Place::Claim || row.scope == Scope::Backend);
    let (closing, rows): (Vec<_>, Vec<_>) = wanted.partition(|row| row.closes_routes());
    closing.into_iter().for_each(|row| values.take_or_note_fault(row, annotations));
    let mut faults: Vec<String> = rows.into_iter().filter_map(|row| values.take(row, annotations).err()).collect();
    let mut remarks = Vec::new();
    for (key, value) in annotations {
        match judge(key, value, place) {
            Ok(remark) => remarks.extend(remark),
            Err(fault) => faults.push(fault),
        }
    }
    values.warnings.extend(remarks.into_iter().take(20));
    faults.truncate(20);
    if faults.is_empty() { Ok(values) } else { Err(faults.join("; ")) }
}

/// What there is to say of a key that has no effect in this place.
fn judge(key: &str, value: &str, place: Place) -> Result<Option<String>, String> {
    let misplaced = || format!("{} has no effect on a Service; put it on the Ingress", quote(key));
    if !unsupported::is_ours(key) {
        return Ok(spelling::of_prefix(key));
    }
    if let Some(row) = table::rows().find(|row| row.keys.iter().any(|(known, _)| covers(known, key))) {
        let is_read = place == Place::Claim || row.scope == Scope::Backend || row.name == setting::TAGS;
        return Ok((!is_read).then(misplaced));
    }
    match unsupported::support(key, value) {
        Support::Needed(_) if place == Place::Service => Ok(Some(format!("{} has no effect on a Service", quote(key)))),
        Support::Needed(why) => {
            Err(format!("{} is not supported, and it is not safe to serve without it: {why}", quote(key)))
        }
        Support::Ignored(why) => Ok(Some(format!("{} is not supported, and ignored: {why}", quote(key)))),
        Support::Moot => Ok(None),
        Support::Unknown => Ok(Some(spelling::unknown(key))),
    }
}

/// Whether `key` is the known one, or of its family.
fn covers(known: &str, key: &str) -> bool {
    key == known || (known.ends_with('.') && key.starts_with(known))
}
