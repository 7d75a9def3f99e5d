//! Puts on record what Berth is about to set in AWS, so that it is undone when its annotation goes, also after a
//! crash, and so that nobody else's setting ever is. Also times how long a web ACL has had to spread.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Pass;
use crate::exposure;
use crate::model::attribute::Attribute;
use crate::model::{
    AddressType, Config, Listener, LoadBalancer, LoadBalancerId, LoadBalancerSpec, Lookups, MutualMode, Nameable,
    Pairs, Records, Snapshot, WebAclSeen, setting, tags,
};

impl Pass {
    pub(super) fn record_resets(&mut self) {
        let records = self.snapshot.records.clone();
        let configs = configs(&records);
        for (id, record) in &records.load_balancers {
            let members = configs.get(id).map_or(&[][..], Vec::as_slice);
            let mut spec = record.spec.clone();
            let view = View { snapshot: &self.snapshot, id, live: self.snapshot.load_balancer(id) };
            let web_acl = exposure::web_acl(&record.spec.settings, members.iter().copied());
            view.update(&mut spec, &stated(&record.spec, members, web_acl));
            spec.web_acl_seen = view.web_acl_seen(&spec, web_acl);
            self.wake_at.extend(spec.web_acl_seen.as_ref().map(|seen| seen.since + self.snapshot.options.waf_delay));
            if !members.is_empty() {
                view.ask(&spec, &mut self.claims.lookups);
            }
            if let Some(record) = self.snapshot.records.load_balancers.get_mut(id).filter(|old| old.spec != spec) {
                Arc::make_mut(record).spec = spec;
            }
        }
    }
}

/// What each load balancer is to serve.
fn configs(records: &Records) -> BTreeMap<&LoadBalancerId, Vec<&Config>> {
    let mut configs: BTreeMap<_, Vec<&Config>> = BTreeMap::new();
    for spec in records.placements.values().map(|placement| &placement.spec) {
        let left = spec.leaving.iter().filter_map(|old| Some((&old.load_balancer, old.serving.as_ref()?)));
        for (at, config) in spec.load_balancer.as_ref().zip(spec.current()).into_iter().chain(left) {
            configs.entry(at).or_default().push(config);
        }
    }
    configs
}

/// The names of all that is to be set and would otherwise be left alone.
fn stated(spec: &LoadBalancerSpec, members: &[&Config], web_acl: Option<&str>) -> BTreeSet<String> {
    const OWN: [&str; 2] = [setting::TAGS, setting::MUTUAL_TLS];
    const SHARED: [&str; 7] = [
        setting::ATTRIBUTES,
        setting::LISTENER_ATTRIBUTES,
        setting::SUBNETS,
        setting::IP_ADDRESS_TYPE,
        setting::SOURCE_NAT,
        setting::PRIVATE_LINK_RULES,
        setting::MINIMUM_CAPACITY,
    ];
    let is_of = |rows: &[&str], name: &str| rows.contains(&name.split(':').next().unwrap_or(name));
    let shared = spec.settings.keys().filter(|name| is_of(&SHARED, name) || is_of(&OWN, name));
    let own = members.iter().flat_map(|config| config.settings.keys()).filter(|name| is_of(&OWN, name));
    let of_services = members.iter().flat_map(|config| config.service_tags.values()).flat_map(Pairs::keys);
    let of_services = of_services.map(|key| setting::entry(setting::TAGS, key));
    let web_acl = web_acl.map(|arn| setting::entry(setting::WEB_ACL, arn));
    shared.chain(own).cloned().chain(of_services).chain(web_acl).collect()
}

/// One load balancer in AWS.
struct View<'a> {
    snapshot: &'a Snapshot,
    id: &'a LoadBalancerId,
    live: Option<&'a LoadBalancer>,
}

impl View<'_> {
    fn update(&self, spec: &mut LoadBalancerSpec, stated: &BTreeSet<String>) {
        for name in stated {
            if !spec.resets.contains_key(name) {
                spec.resets.extend(self.reset_value(spec, name).map(|value| (name.clone(), value)));
            }
        }
        if self.snapshot.is_settled(self.id) {
            let is_done =
                |(name, value): &(&String, &String)| !stated.contains(*name) && self.is_reset(spec, name, value);
            let done: Vec<String> = spec.resets.iter().filter(is_done).map(|(name, _)| name.clone()).collect();
            spec.resets.retain(|name, _| !done.contains(name));
        }
    }

    /// An attribute that Berth does not know goes back to what it was, so that has to be read first.
    fn reset_value(&self, spec: &LoadBalancerSpec, name: &str) -> Option<String> {
        let Some(attribute) = Attribute::of_setting(name) else { return Some(String::new()) };
        attribute.on(spec.load_balancer_type).default(spec.scheme).map(str::to_owned).or_else(|| {
            let held = self.snapshot.inventory.extras.attributes_of(self.live?.arn_of(attribute.holder)?).ok()?;
            Some(held.get(attribute.key).cloned().unwrap_or_default())
        })
    }

    /// Whether AWS is known to hold nothing of this setting.
    fn is_reset(&self, spec: &LoadBalancerSpec, name: &str, value: &str) -> bool {
        let (row, entry) = name.split_once(':').unwrap_or((name, ""));
        if row == setting::TAGS {
            return !self.may_carry_tag(entry);
        }
        // The reply to its creation may have been lost.
        let Some(live) = self.live else { return false };
        let extras = &self.snapshot.inventory.extras;
        if let Some(attribute) = Attribute::of_setting(name).map(|it| it.on(spec.load_balancer_type)) {
            let is_back = |held: &Pairs| held.get(attribute.key).is_none_or(|own| own == value);
            return !attribute.can_be_reset()
                || live.arn_of(attribute.holder).is_none_or(|arn| extras.attributes_of(arn).is_ok_and(is_back));
        }
        match row {
            setting::IP_ADDRESS_TYPE => live.address_type == AddressType::Ipv4,
            setting::SOURCE_NAT => !live.source_nat,
            setting::PRIVATE_LINK_RULES => !live.exempts_private_link,
            setting::MINIMUM_CAPACITY => extras.capacity_of(&live.arn) == Ok(0),
            setting::SUBNETS => {
                let discovered = self.snapshot.network.subnets(spec.scheme).get();
                discovered.is_ok_and(|subnets| live.subnets == subnets.iter().cloned().collect())
            }
            setting::MUTUAL_TLS => {
                let tls = entry.parse().ok().and_then(|port| live.listeners.get(&port)?.spec.tls.as_ref());
                tls.is_none_or(|tls| tls.mutual.mode == MutualMode::Off)
            }
            setting::WEB_ACL => extras.association_of(&live.arn).is_ok_and(|association| {
                association.confirmed && association.web_acl.as_ref().is_none_or(|arn| arn.as_str() != entry)
            }),
            _ => false,
        }
    }

    fn may_carry_tag(&self, key: &str) -> bool {
        let inventory = &self.snapshot.inventory;
        let Ok(groups) = inventory.security_groups.get() else { return true };
        let is_own = |tags: &&Pairs| tags::owner(&self.snapshot.installation, tags).as_ref() == Some(self.id);
        let target_groups = inventory.holdings.get(self.id).into_iter().flat_map(|held| held.target_groups.values());
        let on_listener = |listener: &Listener| {
            listener.tags.contains_key(key) || listener.rules.values().any(|rule| rule.tags.contains_key(key))
        };
        let mut others =
            groups.values().map(|group| &group.tags).filter(is_own).chain(target_groups.map(|it| &it.tags));
        others.any(|tags| tags.contains_key(key))
            || self.live.is_some_and(|live| live.tags.contains_key(key) || live.listeners.values().any(on_listener))
    }

    /// The time on record holds for as long as no read says otherwise.
    fn web_acl_seen(&self, spec: &LoadBalancerSpec, wanted: Option<&str>) -> Option<WebAclSeen> {
        let earlier = spec.web_acl_seen.clone().filter(|seen| Some(seen.arn.as_str()) == wanted);
        let association = self.live.and_then(|live| self.snapshot.inventory.extras.association_of(&live.arn).ok());
        let Some(association) = association else { return earlier };
        let arn = association.web_acl.clone().filter(|arn| association.confirmed && Some(arn.as_str()) == wanted)?;
        earlier.or(Some(WebAclSeen { arn, since: self.snapshot.now }))
    }

    fn ask(&self, spec: &LoadBalancerSpec, lookups: &mut Lookups) {
        // Its targets admit its subnets' ranges.
        lookups.lists.extend((!setting::has_security_groups(&spec.settings)).then_some(Nameable::Subnet));
        let Some(live) = self.live else { return };
        lookups.capacities.extend(spec.resets.contains_key(setting::MINIMUM_CAPACITY).then(|| live.arn.clone()));
        for name in spec.settings.keys().chain(spec.resets.keys()) {
            lookups.attributes.extend(Attribute::of_setting(name).and_then(|it| live.arn_of(it.holder)).cloned());
            if name.split(':').next() == Some(setting::WEB_ACL) {
                lookups.associations.insert(live.arn.clone());
            }
        }
    }
}
