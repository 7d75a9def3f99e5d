//! The order of one load balancer's steps: make first, break last.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{self, Access};
use super::draft::Draft;
use super::site::Site;
use super::table::Table;
use super::{
    addressing, attributes, capacity, closing, listeners, mutual_tls, private_link, probes, relays, rules, tagging,
    target_groups, waf,
};
use crate::model::{Change, Config, LoadBalancerState, Quota, setting};

pub fn plan(draft: &mut Draft, site: &Site, tables: &mut BTreeMap<u16, Table>) {
    probes::tidy(draft, site);
    relays::tidy(draft, site);
    if site.is_deleting() {
        return delete(draft, site, tables);
    }
    if draft.load_balancer().is_some_and(|found| found.state == LoadBalancerState::Failed) {
        draft.block("AWS reports that the load balancer has failed; delete it there and Berth creates it again");
    }
    tables.values_mut().for_each(|table| closing::close(draft, site, table));
    let access = Access::new(site);
    for table in tables.values_mut().filter(|table| table.listener.is_some()) {
        rules::delete_abandoned(draft, site, table);
    }
    // A certificate is issued only for a host that leads somewhere, so the address has to come first.
    if !site.wanted.listeners.is_empty() || site.configs().any(Config::awaits_certificate) {
        if draft.load_balancer().is_some() {
            clear_for_a_trade(draft, site, tables);
            draft.closed = !access.narrow(draft);
        } else if !create(draft, site, &access) {
            return;
        }
        let ready = [
            addressing::prepare(draft, site),
            attributes::narrow(draft, site),
            waf::narrow(draft, site),
            private_link::narrow(draft, site),
        ];
        draft.closed |= ready.contains(&false);
        target_groups::prepare(draft, site);
    }
    for (port, table) in tables.iter_mut() {
        listeners::prepare(draft, site, *port);
        table.refresh(draft);
    }
    draft.closed |= !mutual_tls::all_built(draft, site);
    // What a redirect to HTTPS leads to comes first.
    let mut in_turn: Vec<_> = tables.values_mut().collect();
    in_turn.sort_by_key(|table| table.upgrades());
    for table in in_turn {
        rules::settle(draft, site, table);
        relays::switch(draft, site, &access, table);
        listeners::set_default_action(draft, site, table);
    }
    probes::add(draft, site);
    probes::tidy(draft, site);
    relays::tidy(draft, site);
    for table in tables.values_mut().filter(|table| table.listener.is_some()) {
        rules::delete_stale(draft, site, table);
        listeners::remove_certificates(draft, site, table.port);
    }
    if !site.wanted.listeners.is_empty() {
        let unsettled = unsettled(site, tables);
        access.widen(draft, &unsettled);
        mutual_tls::loosen(draft, site, &unsettled);
    }
    for table in tables.values_mut() {
        listeners::remove_unwanted(draft, site, table);
    }
    access.tidy(draft);
    target_groups::detach_strays(draft, site);
    let released = target_groups::release(draft, Some(site));
    target_groups::delete(draft, released);
    let may_widen = !site.wanted.listeners.is_empty() && !draft.closed && unsettled(site, tables).is_empty();
    if may_widen {
        addressing::finish(draft, site);
        waf::release(draft, site);
        private_link::widen(draft, site);
    }
    tagging::sync(draft, site, tables);

    let is_full = draft.full.contains(&Quota::Rules) || draft.full.contains(&Quota::TargetGroups);
    if is_full && !draft.is_under_way() {
        tables.values_mut().any(|table| rules::make_room(draft, site, table));
    }
    let is_stuck = draft.is_idle() && draft.failing.is_empty() && draft.blocked.is_none();
    if is_stuck && draft.full.contains(&Quota::Certificates.on(site.spec.load_balancer_type)) {
        let ports = || tables.keys().copied();
        if !ports().any(|port| listeners::bring_in_as_default(draft, site, port)) {
            ports().any(|port| listeners::make_room(draft, site, port));
        }
    }
    attributes::sync(draft, site, may_widen);
    capacity::sync(draft, site);
}

/// The ports that still serve something unwanted.
fn unsettled(site: &Site, tables: &BTreeMap<u16, Table>) -> BTreeSet<u16> {
    tables.values().filter(|table| table.serves_unwanted(site)).map(|table| table.port).collect()
}

/// Routes that are given up go before the protection that they asked for is swapped for another.
fn clear_for_a_trade(draft: &mut Draft, site: &Site, tables: &mut BTreeMap<u16, Table>) {
    if site.trades_protection() {
        tables.values_mut().for_each(|table| rules::delete_stale(draft, site, table));
    }
}

fn create(draft: &mut Draft, site: &Site, access: &Access) -> bool {
    let (snapshot, spec) = (site.snapshot, site.spec);
    if spec.name.is_empty() {
        draft.block("its name was lost with its record, and it waits for the policy to give one");
        return false;
    }
    let zones = match addressing::first_zones(site) {
        Ok(zones) => zones,
        Err(reason) => {
            draft.block(reason);
            return false;
        }
    };
    if snapshot.inventory.region.get().is_ok_and(|region| region.names.contains(&spec.name.to_ascii_lowercase())) {
        draft.block(format!("someone else's load balancer is called {}", spec.name));
        return false;
    }
    let Some(security_groups) = access.narrow(draft).then(|| access.groups(draft)).flatten() else { return false };
    let (name, scheme, tags) = (spec.name.clone(), spec.scheme, tagging::of_load_balancer(site));
    let (load_balancer_type, address_type) = (spec.load_balancer_type, setting::address_type(&spec.settings));
    let create =
        Change::CreateLoadBalancer { name, load_balancer_type, scheme, address_type, zones, security_groups, tags };
    draft.push_for(site.blame(|_, _| true), create, format!("group {} needs it", spec.key))
}

fn delete(draft: &mut Draft, site: &Site, tables: &mut BTreeMap<u16, Table>) {
    for table in tables.values_mut() {
        listeners::remove_unwanted(draft, site, table);
    }
    let released = target_groups::release(draft, None);
    let protected = draft.load_balancer().map(|found| found.deletion_protection);
    let remaining = draft.listeners().next().map(|(port, listener)| (port, listener.ours));
    match (protected, remaining) {
        (None, _) => {}
        (_, Some((port, true))) => {
            draft.block(format!("listener {port} holds rules that are not Berth's; delete them"))
        }
        (_, Some((port, false))) => draft.block(format!("listener {port} is not Berth's; delete it")),
        (Some(true), None) => draft.block("deletion protection is on; switch it off in AWS to let the deletion go on"),
        (Some(false), None) => delete_load_balancer(draft),
    }
    target_groups::delete(draft, released);
    if draft.load_balancer().is_none() {
        delete_groups(draft);
    }
}

fn delete_load_balancer(draft: &mut Draft) {
    let Some(live) = draft.load_balancer() else { return };
    match crate::dns::has_let_go(draft.snapshot, &live.dns_name) {
        Ok(()) => drop(draft.push(Change::DeleteLoadBalancer, "it has no members, and the policy retired it")),
        Err(Some(why)) => draft.block(why),
        Err(None) => {}
    }
}

/// Deletes what was made for a load balancer that has neither a record nor a resource any more.
pub fn delete_remains(draft: &mut Draft) {
    let released = target_groups::release(draft, None);
    target_groups::delete(draft, released);
    delete_groups(draft);
}

fn delete_groups(draft: &mut Draft) {
    let own: Vec<_> = draft.own_security_groups().map(|(id, _)| id.clone()).collect();
    for group in own {
        access::delete_group(draft, &group, "its load balancer is gone");
    }
}
