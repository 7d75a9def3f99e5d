//! Recognises the Ingress by which cert-manager answers an HTTP-01 challenge, and reads its one route.

use super::class;
use super::ingress::host;
use crate::model::{Ingress, IngressBackend, ObjectName, PathType, PlacementSpec, Route, Snapshot};
use crate::routing;

const LABEL: &str = "acme.cert-manager.io/http01-solver";
const CHALLENGES: &str = "/.well-known/acme-challenge/";

/// An issuer that names no class makes its solvers for whichever controller has the host.
pub(super) fn is_ours(
    snapshot: &Snapshot,
    name: &ObjectName,
    object: &Ingress,
    record: Option<&PlacementSpec>,
) -> bool {
    if !snapshot.options.import_tls_secrets || object.labels.get(LABEL).is_none_or(|value| value != "true") {
        return false;
    }
    let class = class::of(object);
    let has_its_host = || {
        let neighbours = snapshot.records.placements.iter().filter(|(id, _)| id.namespace() == name.namespace);
        let mut configs = neighbours.filter_map(|(_, placement)| placement.spec.latest());
        let asked = object.rules.first().and_then(|rule| host(rule.host.as_deref()));
        asked.is_some_and(|asked| configs.any(|config| config.lists_host(&asked)))
    };
    let is_for_anyone = || class.is_none() && snapshot.options.watches(&name.namespace);
    !object.deleting
        && !record.is_some_and(PlacementSpec::holds_routes)
        && (class::claims(snapshot, name, class).is_ok() || (is_for_anyone() && (record.is_some() || has_its_host())))
}

/// The path is matched exactly, whatever its type says. No annotation counts.
pub(super) fn route(object: &Ingress) -> Result<Route, String> {
    let unlike = || {
        format!(
            "with the label {LABEL} it may have only one host, no wildcard, and one path {CHALLENGES}TOKEN to a \
             Service; remove the label to have it served as it is"
        )
    };
    let ([rule], None) = (&object.rules[..], &object.default_backend) else { return Err(unlike()) };
    let ([path], Some(host)) = (&rule.paths[..], host(rule.host.as_deref())) else { return Err(unlike()) };
    let is_token = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_challenge = path.path.strip_prefix(CHALLENGES).is_some_and(is_token) && !host.contains('*');
    let (IngressBackend::Service(service), true) = (&path.backend, is_challenge) else { return Err(unlike()) };
    service.check()?;
    routing::check_host(&host)?;
    let route = Route::new(Some(host), PathType::Exact, &path.path, service.clone());
    routing::check_route(&route).map(|()| route)
}
