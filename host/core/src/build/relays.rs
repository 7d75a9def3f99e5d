//! Gives a listener of a Network Load Balancer another protocol, or target groups of another kind.
//!
//! The old and the new groups cannot stand in one action, and there is no rule to name the new ones. So a probe names
//! them: a copy of the wanted listener, on a port that no client is admitted to. Once they are healthy, one call
//! changes protocol and action together.

use super::access::Access;
use super::draft::Draft;
use super::health::{self, Proof};
use super::site::{Blame, Site};
use super::table::Table;
use super::{listeners, probes, tagging};
use crate::model::{Action, AddressType, Change, Listener, ListenerSpec, TargetGroupName, Tls, tags};

/// Whether the listener on this port needs [`switch`].
pub fn changes_kind(draft: &Draft, site: &Site, port: u16) -> bool {
    let Some((live, wanted)) = draft.listener(port).zip(site.wanted.listeners.get(&port)) else { return false };
    let (live, wanted) = (&live.spec, &wanted.spec);
    let is_odd = |new: &TargetGroupName| live.default_action.receiving().any(|old| probes::differ(draft, old, new));
    !wanted.protocol.is_http() && (live.protocol != wanted.protocol || cold(live, wanted).any(is_odd))
}

fn cold<'a>(live: &'a ListenerSpec, wanted: &'a ListenerSpec) -> impl Iterator<Item = &'a TargetGroupName> {
    health::cold(&live.default_action, &wanted.default_action)
}

/// The claim whose new configuration has another relay on this port.
pub fn blame(site: &Site, port: u16) -> Blame {
    let mut members = site.members.iter().filter_map(|member| member.config);
    let relay = members.find_map(|config| config.relay(port));
    site.blame(|_, config| relay.is_some() && config.relay(port) == relay)
}

pub fn switch(draft: &mut Draft, site: &Site, access: &Access, table: &mut Table) {
    let port = table.port;
    let (Some(wanted), Some(live)) = (table.listener, draft.listener(port)) else { return };
    let Some(claim) = wanted.default_from.as_ref().filter(|claim| !site.has_left_behind(claim)) else { return };
    if !changes_kind(draft, site, port) || !wanted.spec.default_action.target_groups().all(|it| draft.is_usable(it)) {
        return;
    }
    let (live, mut spec) = (live.spec.clone(), wanted.spec.clone());
    // The default certificate changes later, as on any listener.
    if let Some((new, old)) = spec.tls.as_mut().zip(live.tls.as_ref()) {
        *new = Tls { default_certificate: old.default_certificate.clone(), ..new.clone() };
    }
    // A Service that turns from TCP to UDP has given its old clients up, and its new targets may never pass a check.
    let keeps_clients = live.protocol.transports().iter().any(|old| spec.protocol.transports().contains(old));
    let proof = Proof::of(keeps_clients && site.keeps_default(port));
    let cold: Vec<_> = cold(&live, &spec).cloned().collect();
    let unproven = cold.iter().filter(|new| !health::is_ready(draft, new, &[&live.default_action], proof));
    let unproven: Vec<_> = unproven.collect();
    let blame = listeners::blame(site, port, &spec);

    if unproven.iter().any(|name| !draft.is_in_use(name)) {
        if let Some(spare) = access.spare_port(draft) {
            let mut tags = tagging::shared(site);
            tags.insert(tags::PROBE.to_owned(), port.to_string());
            let reason = format!("gets the new targets of listener {port} checked first; no client is admitted to it");
            draft.push_for(blame, Change::CreateListener { port: spare, spec, tags }, reason);
            return;
        }
        // Nothing can get them checked. A reading shows at least that they have been registered.
        if unproven.iter().any(|name| draft.health(name).is_none()) {
            return;
        }
    } else if !unproven.is_empty() {
        return health::report_wait(draft, claim, &spec.default_action);
    }
    let reason = format!("its connections are to go on as {}: {}", spec.protocol, spec.default_action);
    let is_dual_stack = draft.load_balancer().is_some_and(|live| live.address_type != AddressType::Ipv4);
    if !(is_dual_stack && spec.protocol.carries_udp() && spec.protocol != live.protocol) {
        draft.push_for(blame, Change::ModifyListener { port, spec }, reason);
    } else if !draft.closed && draft.push(Change::DeleteListener { port }, "with IPv6, a listener cannot turn to UDP") {
        draft.push_for(blame, Change::CreateListener { port, spec, tags: tagging::shared(site) }, reason);
    }
    table.refresh(draft);
}

/// Deletes each probe whose listener no longer waits for it, or whose port is no longer safe.
pub fn tidy(draft: &mut Draft, site: &Site) {
    let is_needed = |spare: u16, probe: &Listener| {
        let Some(port) = probe.tags.get(tags::PROBE).and_then(|port| port.parse().ok()) else { return false };
        let wanted: Option<&Action> = site.wanted.listeners.get(&port).map(|wanted| &wanted.spec.default_action);
        wanted == Some(&probe.spec.default_action)
            && changes_kind(draft, site, port)
            && Access::new(site).hides(draft, spare)
    };
    let spent = draft.listeners().filter(|(port, live)| live.is_probe() && !is_needed(*port, live));
    for port in spent.map(|(port, _)| port).collect::<Vec<_>>() {
        draft.push(Change::DeleteListener { port }, "it only got targets checked");
    }
}
