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
mod services;
mod spelling;
mod syntax;
pub mod table;
pub(crate) mod tags;
mod tls_policies;
mod unsupported;
mod values;

pub(crate) use actions::Weights;
pub(crate) use conditions::Conditions;
pub use reference::reference;
pub use syntax::Syntax;
use table::{Annotation, Scope};
use unsupported::Support;
pub(crate) use values::Values;

use crate::model::{Pairs, Settings, mapping, setting};
use crate::text::{list, quote};

/// Reads the annotations of an Ingress. The error names every fault.
pub(crate) fn read(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, Place::Ingress)
}

/// Likewise those of a Service that is a claim, with the source ranges of its spec.
pub(crate) fn read_service(annotations: &Pairs, ranges: &[String]) -> Result<Values, String> {
    let mut annotations = annotations.clone();
    if !ranges.is_empty() {
        let stated = Syntax::Ranges.read(&ranges.join(",")).and_then(|it| it.value.ok_or("it has no range".into()));
        let stated = stated.map_err(|cause| format!("spec.loadBalancerSourceRanges: {cause}"))?;
        annotations.insert(table::services::RANGES_KEY.to_owned(), stated);
    }
    read_rows(&annotations, Place::Service)
}

/// Reads the keys of one kind, out of some that speak of both.
fn read_part(annotations: &Pairs, of_services: bool) -> Result<Values, String> {
    let mut own = annotations.clone();
    own.retain(|key, _| match of_services {
        true => unsupported::is_of_services(key) || find(table::of_services(), key).is_some(),
        false => !unsupported::is_of_services(key),
    });
    read_rows(&own, if of_services { Place::Service } else { Place::Ingress })
}

/// Reads what the operator writes of one kind, where a warning would reach nobody who can act on it.
pub(crate) fn read_strictly(annotations: &Pairs, of_services: bool) -> Result<Values, String> {
    if let Some(key) = annotations.keys().find(|key| !unsupported::is_ours(key)) {
        return Err(spelling::unknown(key));
    }
    let values = read_part(annotations, of_services)?;
    let faults = table::rows().filter(|row| row.closes_routes()).filter_map(|row| values.fault(row.name));
    let first = faults.chain(values.warnings.iter().map(String::as_str)).next().map(str::to_owned);
    first.map_or(Ok(values), Err)
}

/// Checks the annotations of a Service that is a claim's backend.
pub(crate) fn read_backend(annotations: &Pairs) -> Result<Values, String> {
    read_rows(annotations, Place::Backend)
}

/// Reads those about authentication alone, which works whatever is wrong with the others.
pub(crate) fn read_authentication(annotations: &Pairs) -> Values {
    let mut values = Values::default();
    table::authentication::ROWS.iter().for_each(|row| values.take_or_note_fault(row, annotations));
    values
}

/// Reads what a policy imposes on a group's Application and on its Network Load Balancers. An Ingress's key holds for
/// both where it can, so that no claim escapes it by its kind.
pub(crate) fn read_overrides(annotations: &Pairs) -> Result<[Settings; 2], String> {
    let allowed = || table::settings().filter(|row| !mapping::SETTINGS.contains(&row.name));
    if let Some(key) = annotations.keys().find(|key| find(allowed(), key).is_none()) {
        let keys = allowed().flat_map(|row| row.keys).map(|(key, _)| *key);
        let alike = keys.filter(|other| unsupported::is_of_services(other) == unsupported::is_of_services(key));
        return Err(format!("{} is not one of: {}", quote(key), list(alike)));
    }
    let (application, network) = (read_part(annotations, false)?, read_part(annotations, true)?);
    if let Some(doubt) = application.warnings.iter().chain(&network.warnings).next() {
        return Err(doubt.clone());
    }
    Ok([application.settings(), network.over(&application.only(crate::claims::suits_network)).settings()])
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Ingress,
    /// A Service, as the backend of an Ingress.
    Backend,
    /// A Service, as a claim.
    Service,
}

fn read_rows(annotations: &Pairs, place: Place) -> Result<Values, String> {
    let mut values = Values::default();
    if annotations.is_empty() {
        return Ok(values);
    }
    let wanted: Vec<_> = match place {
        Place::Service => table::of_services().collect(),
        _ => table::of_ingresses().filter(|row| place == Place::Ingress || row.scope == Scope::Backend).collect(),
    };
    let (closing, rows): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|row| row.closes_routes());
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
    if find(table::of_services(), key).is_some() && place == Place::Service {
        return Ok(None);
    }
    if let Some(row) = find(table::of_ingresses(), key) {
        // A Service that is a claim may be a backend too.
        let is_read = place == Place::Ingress || row.scope == Scope::Backend || row.name == setting::TAGS;
        let twin = table::of_services().find(|twin| twin.name == row.name).filter(|_| place == Place::Service);
        let meant = twin.and_then(|twin| twin.keys.iter().min_by_key(|(other, _)| !other.ends_with(row.name)));
        let instead = |(meant, _): &(&str, _)| format!("{} has no effect on a Service; its key is {meant}", quote(key));
        return Ok((!is_read).then(|| meant.map_or_else(misplaced, instead)));
    }
    if find(table::of_services(), key).is_some() {
        return Ok(Some(format!(
            "{} has no effect on an Ingress; it is for Services of type LoadBalancer",
            quote(key)
        )));
    }
    match unsupported::support(key, value) {
        Support::Needed(_) if place != Place::Ingress => Ok(Some(format!("{} has no effect on a Service", quote(key)))),
        Support::Needed(why) => {
            Err(format!("{} is not supported, and it is not safe to serve without it: {why}", quote(key)))
        }
        Support::Ignored(why) => Ok(Some(format!("{} is not supported, and ignored: {why}", quote(key)))),
        Support::Moot => Ok(None),
        Support::Unknown => Ok(Some(spelling::unknown(key))),
    }
}

fn find(mut rows: impl Iterator<Item = &'static Annotation>, key: &str) -> Option<&'static Annotation> {
    rows.find(|row| row.keys.iter().any(|(known, _)| covers(known, key)))
}

/// Whether `key` is the known one, or of its family.
fn covers(known: &str, key: &str) -> bool {
    key == known || (known.ends_with('.') && key.starts_with(known))
}
