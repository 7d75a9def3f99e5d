//! Finds the other side of a move whose Placement was lost, and reads from AWS what a side serves.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::place::edit_placement;
use super::unattributed::{namespace, own_listeners, own_rules, users};
use crate::claims::Claims;
use crate::model::{
    Action, ClaimId, Config, Departure, Destination, Holdings, Listener, LoadBalancerId, Matcher, ObjectName, Port,
    Route, Rule, ServiceRef, Snapshot,
};
use crate::routing::arrange;

/// A side is a load balancer with a rule or default action of the claim's that nobody there asks for. It drains like
/// any other, unless the policy wants the claim there.
pub(super) fn find(snapshot: &mut Snapshot, claims: &Claims) {
    let wanted = |id: &ClaimId| claims.all.get(id)?.wanted().map(|config| &**config);
    let placements = snapshot.records.placements.iter().filter(|(_, one)| one.spec.leaving.is_empty());
    let found = placements.filter_map(|(id, one)| Some((id, one.spec.found_at()?, wanted(id)?)));
    let found: Vec<_> = found.filter(|(.., config)| !config.proxied).collect();
    if found.is_empty() {
        return;
    }
    let (mut users, mut sides) = (users(&snapshot.records, wanted), Vec::new());
    for (at, holdings) in snapshot.inventory.holdings.iter().filter(|(at, _)| snapshot.is_known(at)) {
        let users = users.remove(at).unwrap_or_default();
        let (mut rules, mut defaults) = (BTreeSet::new(), BTreeSet::new());
        for (port, listener) in holdings.load_balancer.iter().flat_map(own_listeners) {
            let (asked, default) = (users.matchers(port), &listener.spec.default_action);
            let named = |(_, rule): (_, &Rule)| namespace(holdings, &rule.action).zip(rule.matcher.clone());
            rules.extend(own_rules(listener).filter_map(named).filter(|(_, matcher)| !asked.contains(matcher)));
            if !users.explain_default(port, default) {
                defaults.extend(holdings.services(default).map(|(service, _)| service));
            }
        }
        if rules.is_empty() && defaults.is_empty() {
            continue;
        }
        for &(id, _, config) in
            found.iter().filter(|(id, home, _)| *home != at && !users.obscure.contains(id.namespace()))
        {
            let own = id.namespace().to_owned();
            let has_rule = matchers(id, config).any(|(_, matcher)| rules.contains(&(own.clone(), matcher)));
            let unrouted = config.default_backend.iter().chain(config.relays.iter().map(|relay| &relay.to));
            let mut services = unrouted.flat_map(Destination::services);
            if has_rule || services.any(|to| defaults.contains(&ObjectName::new(&own, &to.service))) {
                sides.extend(served(snapshot, id, config, at).map(|serving| (id.clone(), at.clone(), serving)));
            }
        }
    }
    for (id, at, serving) in sides {
        let side = Departure { serving: Some(serving), ..Departure::new(at) };
        edit_placement(&mut snapshot.records, &id, |spec| spec.leaving.push(side));
    }
}

fn matchers<'a>(id: &'a ClaimId, config: &'a Config) -> impl Iterator<Item = (&'a Route, Matcher)> {
    let entries = config.ports.iter().flat_map(move |port| arrange(&[(id, config)], port.port).entries);
    entries.filter_map(|entry| Some((entry.route?, entry.matcher())))
}

/// The part of `wanted` that the load balancer serves, with the settings, certificates and backends that it has there.
/// So an old side gains nothing of the edit that caused the move.
pub(super) fn served(snapshot: &Snapshot, id: &ClaimId, wanted: &Config, at: &LoadBalancerId) -> Option<Arc<Config>> {
    let (holdings, record) = (snapshot.inventory.holdings.get(at)?, snapshot.records.load_balancers.get(at)?);
    let live = holdings.load_balancer.as_ref()?;
    let mut config = Config { routes: Vec::new(), default_backend: None, ports: Vec::new(), ..wanted.clone() };
    (config.load_balancer_type, config.settings) = (live.load_balancer_type, record.spec.settings.clone());
    let mut used: Vec<&Listener> = Vec::new();
    for (port, listener) in own_listeners(live) {
        let mut is_used = wanted.listens_on(port);
        for (route, matcher) in matchers(id, wanted) {
            let rule = own_rules(listener).find(|(_, rule)| rule.matcher.as_ref() == Some(&matcher));
            let Some((_, rule)) = rule.filter(|(_, it)| it.action.gate().is_none() || route.protection.is_some())
            else {
                continue;
            };
            let Some(backend) = backend(holdings, id, &route.backend, &rule.action) else { continue };
            is_used = true;
            if config.routes.iter().all(|other| other.key() != route.key()) {
                config.routes.push(Route { backend, ..route.clone() });
            }
        }
        let default = &listener.spec.default_action;
        if is_used
            && config.default_backend.is_none()
            && (default.gate().is_none() || wanted.default_protection.is_some())
        {
            config.default_backend = wanted.default_backend.as_ref().and_then(|to| backend(holdings, id, to, default));
        }
        if is_used {
            config.ports.push(Port { port, protocol: listener.spec.protocol });
            used.push(listener);
        }
    }
    let ports: BTreeSet<u16> = config.ports.iter().map(|own| own.port).collect();
    config.relays.retain(|relay| ports.contains(&relay.port));
    config.ssl_redirect = config.ssl_redirect.filter(|port| ports.contains(port));
    let presented: BTreeSet<_> = used.iter().flat_map(|listener| listener.presented()).collect();
    if wanted.certificates().next().is_none() || !wanted.certificates().all(|arn| presented.contains(arn)) {
        config.named_certificates = presented.into_iter().cloned().collect();
        (config.discovered_certificates, config.imported_certificates, config.tls_secrets) = Default::default();
    }
    Some(Arc::new(config))
}

/// `wanted` if the action leads to all its Services, and otherwise the one Service that the action does lead to.
fn backend(holdings: &Holdings, id: &ClaimId, wanted: &Destination, action: &Action) -> Option<Destination> {
    let live: Vec<_> = holdings.services(action).filter(|(service, _)| service.namespace == id.namespace()).collect();
    match &live[..] {
        _ if wanted.services().all(|to| live.iter().any(|(service, _)| service.name == to.service)) => {
            Some(wanted.clone())
        }
        [(service, port)] => Some(ServiceRef { service: service.name.to_string(), port: port.to_string() }.into()),
        _ => None,
    }
}
