//! A load balancer's subnets, its addresses in them and its IP address type. Each is left alone unless an annotation gives it, or once did.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::site::Site;
use crate::model::{AddressType, Change, Config, LoadBalancer, SubnetId, Zones, mapping, setting};

/// The stated subnets, or else the discovered ones, or why there are none.
fn subnets<'a>(site: &Site<'a>) -> Result<BTreeSet<SubnetId>, &'a str> {
    let stated: BTreeSet<_> = setting::items(&site.spec.settings, setting::SUBNETS).map(SubnetId::from).collect();
    let discovered = || Ok(site.snapshot.network.subnets(site.spec.scheme).get()?.iter().cloned().collect());
    if stated.is_empty() { discovered() } else { Ok(stated) }
}

fn zones(site: &Site, subnets: BTreeSet<SubnetId>, source_nat: bool) -> Zones {
    let mut mappings = mapping::stated(&site.spec.settings);
    mappings.values_mut().filter(|_| !source_nat).for_each(|mapping| mapping.source_nat_prefix = None);
    mappings.retain(|subnet, mapping| subnets.contains(subnet) && *mapping != Default::default());
    Zones { subnets, mappings, source_nat }
}

fn wants_source_nat(site: &Site) -> bool {
    setting::is_on(&site.spec.settings, setting::SOURCE_NAT) && setting::is_dual_stack(&site.spec.settings)
}

/// Where a new load balancer is to stand, or why it cannot yet.
pub fn first_zones(site: &Site) -> Result<Zones, String> {
    let asked = mapping::exclusive(&site.spec.settings);
    for other in site.snapshot.inventory.holdings.values().filter_map(|held| held.load_balancer.as_ref()) {
        let mut held = other.mappings.values().flat_map(|mapping| mapping.values()).flatten();
        if let Some(taken) = held.find(|value| asked.contains(value)) {
            let name = &other.name;
            return Err(format!("{taken} can be on one load balancer at a time; it is free once {name} is deleted"));
        }
    }
    Ok(zones(site, subnets(site)?, wants_source_nat(site)))
}

fn due_subnets(site: &Site, live: &LoadBalancer) -> Option<BTreeSet<SubnetId>> {
    site.spec.resets.get(setting::SUBNETS)?;
    subnets(site).ok().filter(|wanted| *wanted != live.subnets)
}

fn due_type(site: &Site, live: &LoadBalancer) -> Option<AddressType> {
    site.spec.resets.get(setting::IP_ADDRESS_TYPE)?;
    Some(setting::address_type(&site.spec.settings)).filter(|wanted| *wanted != live.address_type)
}

/// Whether the load balancer has what this member states, as far as that does not wait for the member itself.
pub fn is_built(site: &Site, draft: &Draft, config: &Config) -> bool {
    let Some(live) = draft.load_balancer() else { return false };
    let has_type = due_type(site, live).is_none_or(|wanted| !comes_first(live, wanted));
    let is_silent = |name| !config.settings.contains_key(name);
    (has_type || is_silent(setting::IP_ADDRESS_TYPE))
        && (live.source_nat || !wants_source_nat(site) || is_silent(setting::SOURCE_NAT))
        && (due_subnets(site, live).is_none() || is_silent(setting::SUBNETS))
}

/// IPv6 comes before the routes to IPv6 targets and goes after them. A public IPv4 address goes before new routes.
fn comes_first(live: &LoadBalancer, wanted: AddressType) -> bool {
    live.address_type == AddressType::Ipv4 || wanted == AddressType::DualStackWithoutPublicIpv4
}

/// The steps that come before any route. False if new routes have to wait.
pub fn prepare(draft: &mut Draft, site: &Site) -> bool {
    let Some(live) = draft.load_balancer() else { return true };
    let due = due_type(site, live);
    let first = due.filter(|wanted| comes_first(live, *wanted));
    // While it has IPv6 addresses, it cannot move to subnets without.
    if due != Some(AddressType::Ipv4) {
        set_subnets(draft, site);
    }
    let is_hidden = |wanted| set_type(draft, site, wanted) || wanted != AddressType::DualStackWithoutPublicIpv4;
    let ready = first.is_none_or(is_hidden);
    set_source_nat(draft, site, true);
    ready
}

/// For when no unwanted route is left.
pub fn finish(draft: &mut Draft, site: &Site) {
    set_source_nat(draft, site, false);
    let Some(live) = draft.load_balancer() else { return };
    if let Some(wanted) = due_type(site, live).filter(|wanted| !comes_first(live, *wanted))
        && draft.may_remove()
        && set_type(draft, site, wanted)
    {
        set_subnets(draft, site);
    }
}

fn set_subnets(draft: &mut Draft, site: &Site) {
    let due = |live: &LoadBalancer| Some(zones(site, due_subnets(site, live)?, live.source_nat));
    if let Some(zones) = draft.load_balancer().and_then(due) {
        draft.push_for(site.blame_setting(setting::SUBNETS), Change::SetSubnets { zones }, "its subnets differ");
    }
}

/// Switches it to `on`, if that is wanted. It comes after IPv6 and before UDP listeners, and goes in the other order.
fn set_source_nat(draft: &mut Draft, site: &Site, on: bool) {
    let is_wanted = site.spec.resets.contains_key(setting::SOURCE_NAT) && wants_source_nat(site) == on;
    let is_due = |live: &&LoadBalancer| is_wanted && live.source_nat != on && live.address_type != AddressType::Ipv4;
    let Some(live) = draft.load_balancer().filter(is_due) else { return };
    let change = Change::SetSubnets { zones: zones(site, live.subnets.clone(), on) };
    if on || draft.may_remove() {
        draft.push_for(site.blame_setting(setting::SOURCE_NAT), change, "its source NAT differs");
    }
}

fn set_type(draft: &mut Draft, site: &Site, address_type: AddressType) -> bool {
    let blame = site.blame_setting(setting::IP_ADDRESS_TYPE);
    draft.push_for(blame, Change::SetAddressType { address_type }, "its IP address type differs")
}
