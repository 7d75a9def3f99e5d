//! A load balancer's subnets and its IP address type. Each is left alone unless an annotation gives it, or once did.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::site::Site;
use crate::model::{AddressType, Change, Config, LoadBalancer, SubnetId, setting};

/// The stated subnets, or else the discovered ones, or why there are none.
pub fn subnets<'a>(site: &Site<'a>) -> Result<Vec<SubnetId>, &'a str> {
    let stated: Vec<_> = setting::items(&site.spec.settings, setting::SUBNETS).map(SubnetId::from).collect();
    if stated.is_empty() { site.snapshot.network.subnets(site.spec.scheme).get().cloned() } else { Ok(stated) }
}

fn due_subnets(site: &Site, live: &LoadBalancer) -> Option<BTreeSet<SubnetId>> {
    site.spec.resets.get(setting::SUBNETS)?;
    Some(subnets(site).ok()?.into_iter().collect()).filter(|wanted| *wanted != live.subnets)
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
    first.is_none_or(|wanted| set_type(draft, site, wanted) || wanted != AddressType::DualStackWithoutPublicIpv4)
}

/// For when no unwanted route is left.
pub fn finish(draft: &mut Draft, site: &Site) {
    let Some(live) = draft.load_balancer() else { return };
    if let Some(wanted) = due_type(site, live).filter(|wanted| !comes_first(live, *wanted))
        && draft.may_remove()
        && set_type(draft, site, wanted)
    {
        set_subnets(draft, site);
    }
}

fn set_subnets(draft: &mut Draft, site: &Site) {
    if let Some(subnets) = draft.load_balancer().and_then(|live| due_subnets(site, live)) {
        draft.push_for(site.blame_setting(setting::SUBNETS), Change::SetSubnets { subnets }, "its subnets differ");
    }
}

fn set_type(draft: &mut Draft, site: &Site, address_type: AddressType) -> bool {
    let blame = site.blame_setting(setting::IP_ADDRESS_TYPE);
    draft.push_for(blame, Change::SetAddressType { address_type }, "its IP address type differs")
}
