//! Mutual TLS on a listener. It tightens before routes change, and loosens after the routes that asked for it.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::site::Site;
use crate::model::{Change, ClaimId, Config, ListenerSpec, LoadBalancerSpec, MutualTls, Tls, setting};

/// The strictest that the settings or a member state. Where none ever did, the listener keeps what it has.
pub fn wanted(spec: &LoadBalancerSpec, members: &[(&ClaimId, &Config)], port: u16, live: Option<&Tls>) -> MutualTls {
    let all = members.iter().map(|(_, config)| &config.settings).chain([&spec.settings]);
    let stated = all.filter_map(|settings| setting::mutual_tls(settings, port)).max_by_key(|mutual| mutual.mode);
    let others = live.filter(|_| !spec.resets.contains_key(&setting::of_port(port))).map(|tls| tls.mutual.clone());
    stated.or(others).unwrap_or_default()
}

fn of(spec: &ListenerSpec) -> MutualTls {
    spec.tls.as_ref().map(|tls| tls.mutual.clone()).unwrap_or_default()
}

pub fn loosens(live: &ListenerSpec, wanted: &ListenerSpec) -> bool {
    is_looser(&of(wanted), &of(live))
}

/// Of two trust stores, neither is.
fn is_looser(one: &MutualTls, other: &MutualTls) -> bool {
    one.admits_more_than(other) && !other.admits_more_than(one)
}

/// Whether the listener asks of clients what is wanted, or more.
pub fn is_built(live: &ListenerSpec, wanted: &ListenerSpec) -> bool {
    of(live) == of(wanted) || loosens(live, wanted)
}

/// False if new routes have to wait.
pub fn all_built(draft: &Draft, site: &Site) -> bool {
    let mut wanted = site.wanted.listeners.iter();
    wanted.all(|(port, wanted)| draft.listener(*port).is_none_or(|live| is_built(&live.spec, &wanted.spec)))
}

/// `unsettled` are the ports that still serve something unwanted.
pub fn loosen(draft: &mut Draft, site: &Site, unsettled: &BTreeSet<u16>) {
    for (&port, wanted) in site.wanted.listeners.iter().filter(|(port, _)| !unsettled.contains(port)) {
        let Some(live) = draft.listener(port).filter(|live| loosens(&live.spec, &wanted.spec)) else { continue };
        let mutual = of(&wanted.spec);
        let mut accepted = site.members.iter().filter_map(|it| setting::mutual_tls(&it.accepted?.settings, port));
        // An edit may still be rejected until it is accepted. One to plain HTTP is accepted only after this step.
        let may_return = accepted.any(|stated| is_looser(&mutual, &stated));
        let tls = live.spec.tls.clone().filter(|_| wanted.spec.tls.is_some()).map(|tls| Tls { mutual, ..tls });
        let spec = ListenerSpec { protocol: wanted.spec.protocol, tls, ..live.spec.clone() };
        if !(may_return && spec.tls.is_some()) && draft.may_remove() {
            draft.push(Change::ModifyListener { port, spec }, "no member wants its mutual TLS");
        }
    }
}
