//! Works out again what records held that somebody has deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::settings;
use super::stock::blank;
use crate::model::{
    Config, GroupKey, LoadBalancer, LoadBalancerId, LoadBalancerSpec, Overflow, Rule, Settings, Snapshot, Source,
    TargetGroupName, setting, tags,
};

/// The hosts whose requests the load balancer sends to a namespace.
pub(super) fn hosts<'a>(snapshot: &'a Snapshot, at: &LoadBalancerId, namespace: &str) -> BTreeSet<&'a str> {
    let Some(holdings) = snapshot.inventory.holdings.get(at) else { return BTreeSet::new() };
    let leads_there = |rule: &&Rule| holdings.services(&rule.action).any(|(to, _)| to.namespace == namespace);
    let listeners = holdings.load_balancer.iter().flat_map(|found| found.listeners.values());
    let rules = listeners.flat_map(|listener| listener.rules.values()).filter(|rule| rule.ours).filter(leads_there);
    rules.filter_map(|rule| rule.matcher.as_ref()).flat_map(|matcher| &matcher.hosts).map(String::as_str).collect()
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
        // These may be inherited from a member that has left.
        spec.settings.entry(setting::IP_ADDRESS_TYPE.to_owned()).or_insert_with(|| existing.address_type.to_string());
        if let Some(tls) = existing.listeners.values().filter(|it| it.ours).find_map(|it| it.spec.tls.as_ref()) {
            spec.settings.entry(setting::SSL_POLICY.to_owned()).or_insert_with(|| tls.policy.clone());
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
