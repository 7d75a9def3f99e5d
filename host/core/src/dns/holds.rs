//! What must wait for a record: the drain of a move, and the deletion of a load balancer.

use super::Dns;
use super::askers::scheme;
use super::held::Held;
use super::zones::{Zones, serves};
use crate::model::{ClaimId, Config, Departure, Lane, LoadBalancerId, Snapshot};
use crate::text::{list, some};

/// Why the old side of a move must go on serving.
pub(crate) enum Hold {
    /// A record of ours leads there.
    Leads(String),
    /// One may.
    Unknown(String),
}

impl Dns {
    /// `wanted` is what the claim serves on `new`.
    pub(crate) fn hold(
        &self,
        snapshot: &Snapshot,
        claim: &ClaimId,
        old: &Departure,
        (new, wanted): (&LoadBalancerId, &Config),
    ) -> Option<Hold> {
        let (zones, serving) = (Zones::of(snapshot), old.serving.as_ref()?);
        let (old_address, new_scheme) = (snapshot.dns_name(&old.load_balancer)?, scheme(snapshot, new)?);
        let hosts = || serving.hosts.iter().filter(|host| wanted.hosts.contains(host));
        let mut stuck = Vec::new();
        for (id, zone) in &zones.known {
            for host in hosts().filter(|host| Held::read(&snapshot.installation, zone, host).leads_to(old_address)) {
                let entry = self.entries.get(&(host.clone(), (*id).clone())).filter(|it| it.at == old.load_balancer);
                let others: Vec<_> = entry.iter().flat_map(|it| &it.claims).filter(|other| *other != claim).collect();
                match (others.is_empty(), serves(zone, new_scheme)) {
                    (true, _) => stuck.push(host.clone()),
                    (false, true) => stuck.push(format!("{host} (which stays there for {})", some(others))),
                    // The claim has changed its scheme, and this zone is no longer for it.
                    (false, false) => {}
                }
            }
        }
        if stuck.is_empty() {
            return hosts().find_map(|host| zones.uncertain(Some(host))).map(Hold::Unknown);
        }
        Some(Hold::Leads(format!("the drain starts once Route 53 no longer leads {} to {old_address}", list(stuck))))
    }
}

/// Whether no record of ours can lead to the load balancer. The error says why one may, unless that is about to pass.
pub(crate) fn has_let_go(snapshot: &Snapshot, address: &str) -> Result<(), Option<String>> {
    let zones = Zones::of(snapshot);
    if zones.are_unread() || snapshot.live.busy.iter().any(|lane| matches!(lane, Lane::Zone(_))) {
        return Err(None);
    }
    let held = zones.known.values().flat_map(|zone| Held::all(&snapshot.installation, zone));
    let hosts: Vec<_> = held.filter(|held| held.leads_to(address)).map(|held| held.host).collect();
    let why = if hosts.is_empty() { zones.uncertain(None) } else { Some(format!("{} leads here", some(hosts))) };
    why.map_or(Ok(()), |why| Err(Some(format!("its records in Route 53 go first: {why}"))))
}
