//! The tags of each resource. The policy's beat those of annotations, and Berth's own beat both.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Draft;
use super::site::Site;
use super::table::Table;
use super::target_groups;
use crate::model::{Backend, Change, ClaimId, Config, Pairs, Settings, Tagged, TargetGroupName, setting, tags};

/// For the load balancer, its security group and its listeners: those of all members.
pub fn shared(site: &Site) -> Pairs {
    finish(site, stated(&site.spec.settings))
}

pub fn of_rule(site: &Site, claim: &ClaimId) -> Pairs {
    let config = site.members.iter().filter(|member| member.claim == claim).find_map(|member| member.config);
    finish(site, config.map(|config| stated(&config.settings)).unwrap_or_default())
}

/// Those of the claims that use it, where the most senior wins, and over them the Service's.
pub fn of_target_group(site: &Site, name: &TargetGroupName, backend: &Backend) -> Pairs {
    let claims = site.users_of(name);
    let users: Vec<&Config> =
        site.members.iter().rev().filter(|it| claims.contains(it.claim)).filter_map(|it| it.config).collect();
    let mut asked: Pairs = users.iter().flat_map(|config| stated(&config.settings)).collect();
    if let Backend::Service(service, _) = backend {
        asked.extend(
            users.iter().filter_map(|config| config.service_tags.get(service.name.as_str())).flat_map(Pairs::clone),
        );
    }
    finish(site, asked)
}

/// Whether Berth may have put this key on a resource that is no longer to have it.
pub fn is_ours(site: &Site, key: &str) -> bool {
    site.spec.dropped_tags.contains(key) || is_recorded(site, key)
}

/// Says so where some of the shared tags find no room.
pub fn shortfall(site: &Site) -> Option<String> {
    let (asked, given) = (stated(&site.spec.settings), shared(site));
    let lost: Vec<_> = asked.keys().filter(|key| is_recorded(site, key) && !given.contains_key(*key)).collect();
    (!lost.is_empty()).then(|| format!("AWS allows 50 tags, so there is no room for {}", crate::text::some(lost)))
}

fn is_recorded(site: &Site, key: &str) -> bool {
    site.spec.resets.contains_key(&setting::entry(setting::TAGS, key))
}

fn stated(settings: &Settings) -> Pairs {
    setting::entries(settings, setting::TAGS).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn finish(site: &Site, mut asked: Pairs) -> Pairs {
    let (policy, imposed) = (&site.spec.tags, stated(&site.spec.overrides));
    asked.retain(|key, _| !imposed.contains_key(key));
    let mut room = 0..tags::MAX_ADDED.saturating_sub(policy.len());
    let recorded = imposed.into_iter().chain(asked).filter(|(key, _)| is_recorded(site, key));
    let given = recorded.filter_map(|(key, value)| match policy.get(&key) {
        Some(theirs) => Some((key, theirs.clone())),
        None => room.next().map(|_| (key, value)),
    });
    given.collect()
}

pub fn of_load_balancer(site: &Site) -> Pairs {
    let cluster_id = &tags::cluster_id(&site.snapshot.installation);
    site.tags([(tags::KEY, &tags::escape(site.spec.key.as_str())), tags::APPLICATION, (tags::CLUSTER_ID, cluster_id)])
}

pub fn sync(draft: &mut Draft, site: &Site, tables: &BTreeMap<u16, Table>) {
    let mut changes = Vec::new();
    let mut compare = |resource: Tagged, live: &Pairs, mut tags: Pairs| {
        let dropped = live.keys().filter(|key| !tags.contains_key(*key) && is_ours(site, key));
        let keys: BTreeSet<_> = dropped.cloned().collect();
        if !keys.is_empty() {
            changes.push(Change::RemoveTags { resource: resource.clone(), keys });
        }
        tags.retain(|key, value| live.get(key) != Some(value));
        if !tags.is_empty() {
            changes.push(Change::AddTags { resource, tags });
        }
    };
    if let Some(live) = draft.load_balancer() {
        compare(Tagged::LoadBalancer, &live.tags, of_load_balancer(site));
    }
    for (name, live) in draft.target_groups() {
        if let Some(wanted) = site.wanted.target_groups.get(name) {
            compare(Tagged::TargetGroup(name.clone()), &live.tags, target_groups::tags_of(site, name, wanted));
        }
    }
    for (id, live) in draft.own_security_groups() {
        compare(Tagged::SecurityGroup(id.clone()), &live.tags, site.tags([]));
    }
    for (&port, table) in tables.iter().filter(|(_, table)| table.listener.is_some()) {
        let Some(listener) = draft.listener(port) else { continue };
        compare(Tagged::Listener(port), &listener.tags, shared(site));
        for (wanted, priority) in table.wanted.iter().zip(&table.slots) {
            if let Some((priority, live)) = priority.and_then(|priority| listener.rules.get_key_value(&priority)) {
                compare(Tagged::Rule(port, *priority), &live.tags, of_rule(site, &wanted.claim));
            }
        }
    }
    for change in changes {
        draft.attempt(change, "its tags differ");
    }
    shortfall(site).into_iter().for_each(|trouble| draft.report(trouble));
}
