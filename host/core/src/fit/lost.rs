//! Works out again what records held that somebody has deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::settings;
use super::stock::{Bins, blank};
use crate::model::{
    Backend, ClaimId, Config, LoadBalancer, LoadBalancerId, LoadBalancerSpec, Overflow, Rule, Settings, Snapshot,
    Source, setting, tags,
};

/// The load balancer of ours whose address the object shows: all that tells where it is, without a Placement.
pub(crate) fn home(snapshot: &Snapshot, shown: &[String]) -> Option<LoadBalancerId> {
    let [address] = shown else { return None };
    let mut all = snapshot.inventory.holdings.iter();
    let found = all.find(|(_, has)| has.load_balancer.as_ref().is_some_and(|one| one.dns_name == *address));
    found.map(|(id, _)| id.clone())
}

/// The hosts whose requests the load balancer sends to a namespace.
pub(super) fn hosts<'a>(snapshot: &'a Snapshot, at: &LoadBalancerId, namespace: &str) -> BTreeSet<&'a str> {
    let Some(holdings) = snapshot.inventory.holdings.get(at) else { return BTreeSet::new() };
    let leads_there = |rule: &&Rule| {
        let tag = rule.action.serving().and_then(|name| holdings.target_groups.get(name)?.tags.get(tags::BACKEND));
        matches!(tag.and_then(|tag| Backend::from_tag(tag)), Some(Backend::Service(to, _)) if to.namespace == namespace)
    };
    let listeners = holdings.load_balancer.iter().flat_map(|found| found.listeners.values());
    let rules = listeners.flat_map(|listener| listener.rules.values()).filter(|rule| rule.ours).filter(leads_there);
    rules.filter_map(|rule| rule.matcher.as_ref()).flat_map(|matcher| &matcher.hosts).map(String::as_str).collect()
}

/// Stands in for the ManagedLoadBalancer that a claim is placed on. Absent while what AWS holds is unknown.
pub(super) fn record(
    snapshot: &Snapshot,
    id: &LoadBalancerId,
    claim: &ClaimId,
    config: &Config,
    others: &Bins,
) -> Option<LoadBalancerSpec> {
    snapshot.inventory.region.get().ok()?;
    let holdings = snapshot.inventory.holdings.get(id);
    if holdings.is_some_and(|holdings| holdings.unknown.is_some()) {
        return None;
    }
    let existing = holdings.and_then(|holdings| holdings.load_balancer.as_ref());
    let tagged = existing.and_then(|existing| existing.tags.get(tags::KEY)).map(|key| key.as_str().into());
    let key = snapshot.records.placements[claim].spec.key.clone().or(tagged).unwrap_or_else(|| claim.as_str().into());
    let mut spec = blank(snapshot, key, settings::own(snapshot, config));
    let siblings = others.values().filter(|bin| bin.spec.key == spec.key);
    spec.shard = siblings.map(|bin| bin.spec.shard.saturating_add(1)).max().unwrap_or_default();
    // Under `refuse` the guarded settings hold until the policy says how the members share.
    spec.overflow = Overflow::Refuse;
    spec.load_balancer_type = existing.map_or(config.load_balancer_type, |existing| existing.load_balancer_type);
    let sources = sources(snapshot, id, existing)?;
    if !sources.is_empty() {
        spec.settings.retain(|name, _| !setting::SOURCES.contains(&name.as_str()));
        spec.settings.extend(sources);
        spec.settings = settings::without_defaults(snapshot, spec.settings);
    }
    if let Some(existing) = existing {
        (spec.name, spec.scheme) = (existing.name.clone(), existing.scheme);
        spec.settings.insert(setting::SCHEME.to_owned(), existing.scheme.to_string());
    }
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
