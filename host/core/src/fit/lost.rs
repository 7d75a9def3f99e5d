//! Works out again what records held that somebody has deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::settings;
use super::stock::blank;
use crate::model::{
    Action, ClaimId, Config, Destination, GroupKey, LoadBalancer, LoadBalancerId, LoadBalancerSpec, LoadBalancerType,
    ObjectName, Overflow, PlacementSpec, Rule, Scheme, Settings, Snapshot, Source, TargetGroupName, setting, tags,
};
use crate::routing::{Entry, arrange};

/// The hosts whose requests the load balancer sends to a namespace.
pub(super) fn hosts<'a>(snapshot: &'a Snapshot, at: &LoadBalancerId, namespace: &str) -> BTreeSet<&'a str> {
    let Some(holdings) = snapshot.inventory.holdings.get(at) else { return BTreeSet::new() };
    let leads_there = |rule: &&Rule| holdings.services(&rule.action).any(|(to, _)| to.namespace == namespace);
    let listeners = holdings.load_balancer.iter().flat_map(|found| found.listeners.values());
    let rules = listeners.flat_map(|listener| listener.rules.values()).filter(|rule| rule.ours).filter(leads_there);
    rules.filter_map(|rule| rule.matcher.as_ref()).flat_map(|matcher| &matcher.hosts).map(String::as_str).collect()
}

/// The scheme that a claim which was found again has by default. Only internal can be taken from AWS: one that is
/// public may have been on its way to internal.
pub(crate) fn default_scheme(snapshot: &Snapshot, record: Option<&PlacementSpec>) -> Option<Scheme> {
    let live = snapshot.load_balancer(record?.found_at()?)?;
    (live.scheme == Scheme::Internal).then_some(Scheme::Internal)
}

/// Whether the claim was found again, and asks for no request that its load balancer sends to other Services. Those may
/// be a neighbour's, which had them first.
pub(super) fn is_in_place(snapshot: &Snapshot, id: &ClaimId, config: &Config) -> bool {
    let at = snapshot.records.placements.get(id).and_then(|placement| placement.spec.found_at());
    let Some(holdings) = at.and_then(|at| snapshot.inventory.holdings.get(at)) else { return false };
    let goes_elsewhere = |action: &Action, to: &Destination| {
        let is_own = |it: &ObjectName| it.namespace == id.namespace() && to.services().any(|to| to.service == it.name);
        holdings.services(action).any(|(service, _)| !is_own(&service))
    };
    !holdings.load_balancer.iter().flat_map(|live| &live.listeners).any(|(&port, listener)| {
        let unrouted = config.relay(port).map(|relay| &relay.to).or(config.default_backend.as_ref());
        let is_taken = |entry: &Entry| {
            let matcher = Some(entry.matcher());
            let rule = listener.rules.values().find(|rule| rule.matcher == matcher);
            rule.zip(entry.route).is_some_and(|(rule, route)| goes_elsewhere(&rule.action, &route.backend))
        };
        (config.listens_on(port) && unrouted.is_some_and(|to| goes_elsewhere(&listener.spec.default_action, to)))
            || arrange(&[(id, config)], port).entries.iter().any(is_taken)
    })
}

/// The claims that were found again on this load balancer.
pub(super) fn found<'a>(snapshot: &'a Snapshot, at: &LoadBalancerId) -> impl Iterator<Item = &'a ClaimId> {
    snapshot.records.placements.iter().filter(move |(_, one)| one.spec.found_at() == Some(at)).map(|(id, _)| id)
}

/// Those of [`found`] that may have a port's default action that `config` asks for. Ingresses of one namespace answer
/// for each other; a Service has its ports to itself.
pub(super) fn rivals<'a>(
    snapshot: &'a Snapshot,
    at: &LoadBalancerId,
    id: &ClaimId,
    config: &Config,
) -> Vec<(u16, &'a ClaimId)> {
    let Some(holdings) = snapshot.inventory.holdings.get(at) else { return Vec::new() };
    let listeners = holdings.load_balancer.iter().flat_map(|live| &live.listeners);
    let asks = |port: u16| config.listens_on(port) && (id.is_service() || config.default_backend.is_some());
    let mut rivals = Vec::new();
    for (&port, listener) in listeners.filter(|(port, _)| asks(**port)) {
        for (service, _) in holdings.services(&listener.spec.default_action) {
            let may_have_it = |other: &&ClaimId| match other.is_service() {
                true => other.object() == service,
                false => other.namespace() == service.namespace && other.namespace() != id.namespace(),
            };
            rivals.extend(found(snapshot, at).filter(may_have_it).map(|other| (port, other)));
        }
    }
    rivals
}

/// The ManagedLoadBalancer for what AWS holds under this id. `configs` are its members', the most senior first.
/// Absent while what AWS holds is unknown, and where there is nothing to go by.
pub(crate) fn record(
    snapshot: &Snapshot,
    id: &LoadBalancerId,
    key: Option<GroupKey>,
    configs: &[Arc<Config>],
) -> Option<LoadBalancerSpec> {
    snapshot.inventory.region.get().ok()?;
    let holdings = snapshot.inventory.holdings.get(id);
    if holdings.is_some_and(|holdings| holdings.unknown.is_some()) {
        return None;
    }
    let existing = holdings.and_then(|holdings| holdings.load_balancer.as_ref());
    let kind = existing.map(|it| it.load_balancer_type).or(configs.first().map(|it| it.load_balancer_type))?;
    let tagged = existing.and_then(|existing| existing.tags.get(tags::KEY)).map(|key| tags::unescape(key).into());
    let stated = configs.iter().rev().flat_map(|config| config.settings.clone()).collect();
    let senior = Config { settings: stated, ..configs.first().map(|it| (**it).clone()).unwrap_or_default() };
    let key = key.or(tagged).unwrap_or_else(|| id.as_str().into());
    let mut spec = blank(snapshot, key, settings::own(snapshot, &senior));
    let siblings = snapshot.records.load_balancers.values().filter(|other| other.spec.key == spec.key);
    spec.shard = siblings.map(|other| other.spec.shard.saturating_add(1)).max().unwrap_or_default();
    // Under `refuse` the guarded settings hold until the policy says how the members share.
    (spec.overflow, spec.load_balancer_type) = (Overflow::Refuse, kind);
    let sources = sources(snapshot, id, existing)?;
    if !sources.is_empty() {
        spec.settings.retain(|name, _| !setting::SOURCES.contains(&name.as_str()));
        spec.settings.extend(sources);
    }
    if let Some(existing) = existing {
        (spec.name, spec.scheme) = (existing.name.clone(), existing.scheme);
        (spec.arn, spec.unattributed) = (Some(existing.arn.clone()), [existing.arn.clone()].into());
        spec.adopted_from = existing.tags.get(tags::ADOPTED_FROM).cloned();
        let groups = holdings.into_iter().flat_map(|holdings| holdings.target_groups.keys());
        let is_adopted = |name: &&TargetGroupName| !snapshot.installation.may_have_named(name.as_str());
        spec.adopted_target_groups = groups.filter(is_adopted).cloned().collect();
        spec.settings.insert(setting::SCHEME.to_owned(), existing.scheme.to_string());
        // These may be imposed, or inherited from a member that has left.
        if kind == LoadBalancerType::Network {
            spec.settings
                .insert(setting::NO_SECURITY_GROUPS.to_owned(), existing.security_groups.is_empty().to_string());
        }
        spec.settings.fill(setting::IP_ADDRESS_TYPE, || existing.address_type.to_string());
        if let Some(tls) = existing.listeners.values().filter(|it| it.ours).find_map(|it| it.spec.tls.as_ref()) {
            spec.settings.fill(setting::SSL_POLICY, || tls.policy.clone());
        }
    }
    spec.settings = settings::without_defaults(snapshot, spec.settings);
    Some(spec)
}

/// Whom the load balancer admits, spelt as settings.
fn sources(snapshot: &Snapshot, id: &LoadBalancerId, existing: Option<&LoadBalancer>) -> Option<Settings> {
    let groups = snapshot.inventory.security_groups.get().ok()?;
    let own = groups.values().filter(|group| tags::owner(&snapshot.installation, &group.tags).as_ref() == Some(id));
    let rules = own.flat_map(|group| &group.rules).filter(|rule| rule.ours);
    let mut found: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for source in rules.map(|rule| &rule.permission.source).collect::<BTreeSet<_>>() {
        match source {
            Source::Range(range) => found.entry(setting::INBOUND_CIDRS).or_default().push(range.to_string()),
            Source::PrefixList(list) => found.entry(setting::PREFIX_LISTS).or_default().push(list.clone()),
            Source::Group(_) => {}
        }
    }
    let attached = existing.into_iter().flat_map(|existing| &existing.security_groups);
    let (ours, given): (Vec<_>, Vec<_>) = attached
        .partition(|id| groups.get(*id).is_some_and(|group| tags::is_ours(&snapshot.installation, &group.tags)));
    if found.is_empty() && !given.iter().all(|id| snapshot.network.security_groups.contains(id)) {
        found.insert(setting::SECURITY_GROUPS, given.iter().map(ToString::to_string).collect());
        found.insert(setting::MANAGE_BACKEND_RULES, vec![(!ours.is_empty()).to_string()]);
    }
    Some(found.into_iter().map(|(name, items)| (name.to_owned(), items.join(","))).collect())
}
