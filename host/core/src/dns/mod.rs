//! Alias records in Route 53: from the stored records to each zone's steps.
//!
//! A record follows the address that a claim has published. What is ours is written in the zones alone, in a
//! [`marker`] beside each host, so no Placement or finalizer has to outlast a record.

mod askers;
mod batches;
mod held;
mod holds;
mod marker;
mod zones;

use std::collections::{BTreeMap, BTreeSet};

use askers::{Asker, Unseen};
use batches::Batches;
use held::Held;
pub(crate) use held::hand_over;
pub use held::removals;
pub(crate) use holds::{Hold, has_let_go};
pub use marker::marked_host;
pub(crate) use marker::owners;
use zones::Zones;

use crate::build::Build;
use crate::model::{
    AddressType, ClaimId, LoadBalancerId, LoadBalancerState, RecordEdit, RecordType, Scheme, Snapshot, ZoneId,
    is_domain,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dns {
    /// By host and zone.
    pub entries: BTreeMap<(String, ZoneId), Entry>,
    /// How the hosts of each claim stand. Absent while nothing can be said yet.
    pub verdicts: Option<BTreeMap<ClaimId, BTreeSet<Verdict>>>,
}

/// Where a host is to lead.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: LoadBalancerId,
    /// Those that serve it there.
    pub claims: Vec<ClaimId>,
    /// The records of ours that do lead there.
    pub types: BTreeSet<RecordType>,
}

/// From the best to the worst. The first holds the host, and the others a sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    InPlace(String),
    NoZone(String),
    Pending,
    Failing(String),
    Conflict(String),
}

pub(crate) fn plan(snapshot: &Snapshot, build: &mut Build) {
    let zones = Zones::of(snapshot);
    build.warnings.extend(zones.warnings());
    if snapshot.options.route53_zones.is_empty() {
        build.dns.verdicts = Some(BTreeMap::new());
        return;
    }
    if zones.are_unread() || snapshot.inventory.region.get().is_err() {
        return;
    }
    let mut draft = Draft {
        snapshot,
        unseen: Unseen::new(snapshot),
        batches: zones.known.keys().map(|id| (*id, Batches::new(snapshot, id))).collect(),
        zones,
        entries: BTreeMap::new(),
        verdicts: BTreeMap::new(),
        unsettled: BTreeSet::new(),
    };
    for (host, askers) in askers::by_host(snapshot) {
        draft.place(host, askers);
    }
    build.warnings.extend(draft.remove_the_rest());
    let certain = draft.batches.into_iter().filter(|(id, _)| draft.zones.known[id].doubt.is_none());
    build.lanes.extend(certain.filter_map(|(_, batches)| batches.into_lane()));
    build.dns = Dns { entries: draft.entries, verdicts: Some(draft.verdicts) };
}

struct Draft<'a> {
    snapshot: &'a Snapshot,
    zones: Zones<'a>,
    unseen: Unseen<'a>,
    batches: BTreeMap<&'a ZoneId, Batches<'a>>,
    entries: BTreeMap<(String, ZoneId), Entry>,
    verdicts: BTreeMap<ClaimId, BTreeSet<Verdict>>,
    /// The hosts that have a record still to come. Until then, those in other zones stay.
    unsettled: BTreeSet<&'a str>,
}

impl<'a> Draft<'a> {
    fn say(&mut self, host: &'a str, claim: &ClaimId, verdict: Verdict) {
        if matches!(verdict, Verdict::Pending | Verdict::Failing(_)) {
            self.unsettled.insert(host);
        }
        self.verdicts.entry(claim.clone()).or_default().insert(verdict);
    }

    fn place(&mut self, host: &'a str, mut askers: Vec<Asker<'a>>) {
        if self.snapshot.options.host_ownership && askers.len() > 1 {
            let held = self.zones.known.values().map(|zone| Held::read(&self.snapshot.installation, zone, host));
            let marked = held.filter_map(|held| Some(held.marker?.namespace)).collect();
            for (claim, owner) in askers::turn_away(&mut askers, &marked) {
                let (theirs, ours) = (owner.namespace(), claim.namespace());
                let why = format!(
                    "the host {host} belongs to the namespace {theirs}; {owner} can share it with \
                     berth.dev/share-hosts-with: {ours}"
                );
                self.say(host, claim, Verdict::Conflict(why));
            }
        }
        for (scheme, kind) in [(Scheme::InternetFacing, "public"), (Scheme::Internal, "private")] {
            let askers: Vec<_> = askers.iter().filter(|asker| asker.scheme == scheme).collect();
            let best = self.zones.best(host, scheme);
            for asker in askers.iter().filter(|_| best.is_empty()) {
                let none = || Verdict::NoZone(format!("--route53-zone names no {kind} zone for {host}"));
                let verdict = self.zones.unknown(Some(host)).map_or_else(none, Verdict::Failing);
                self.say(host, asker.claim, verdict);
            }
            best.into_iter().for_each(|zone| self.place_in(zone, host, &askers));
        }
    }

    fn place_in(&mut self, zone: &'a ZoneId, host: &'a str, askers: &[&Asker<'a>]) {
        let snapshot = self.snapshot;
        let held = Held::read(&snapshot.installation, self.zones.known[zone], host);
        let Some((owner, chosen)) = askers::choose(askers, held.marker.as_ref()) else { return };
        let verdict = self.point(zone, &held, owner.namespace, chosen.at);
        let mut claims = Vec::new();
        for asker in askers {
            let verdict = if asker.at == chosen.at {
                claims.push(asker.claim.clone());
                verdict.clone()
            } else if chosen.is_moving_to(asker) || asker.is_moving_to(chosen) {
                Verdict::Pending
            } else {
                Verdict::Conflict(format!("{host} can lead to one load balancer, and that is {}'s", chosen.claim))
            };
            self.say(host, asker.claim, verdict);
        }
        let is_there = snapshot.dns_name(chosen.at).is_some_and(|address| held.leads_to(address));
        let types = if is_there { held.ours } else { BTreeSet::new() };
        self.entries.insert((host.to_owned(), zone.clone()), Entry { at: chosen.at.clone(), claims, types });
    }

    fn point(&mut self, zone: &ZoneId, held: &Held, namespace: &str, at: &LoadBalancerId) -> Verdict {
        let host = &held.host;
        if !is_domain(&marker::name(host)) {
            return Verdict::Conflict(format!("{host} is too long for a record and its marker, or is not a DNS name"));
        }
        if held.ours.is_empty() {
            // The zone that is unknown may be the more specific one.
            let unknown = || self.zones.unknown(Some(host)).map(Verdict::Failing);
            if let Some(verdict) = held.obstacle().map(Verdict::Conflict).or_else(unknown) {
                return verdict;
            }
        }
        let live = self.snapshot.load_balancer(at).filter(|live| live.state == LoadBalancerState::Active);
        let Some(live) = live else { return Verdict::Pending };
        let ipv6 = (live.address_type != AddressType::Ipv4).then_some(RecordType::Aaaa);
        let (foreign, types): (BTreeSet<_>, BTreeSet<_>) =
            [RecordType::A].into_iter().chain(ipv6).partition(|kind| held.is_foreign(*kind));
        let edit = if types.is_empty() { Some(held.removal()) } else { held.pointing(namespace, types, live) };
        let verdict = match edit {
            None => Verdict::InPlace(host.clone()),
            Some(_) if self.unseen.needs(held) && held.marker.as_ref().is_some_and(|it| it.target != live.dns_name) => {
                Verdict::Pending
            }
            Some(edit) => self.add(zone, edit).map_or(Verdict::Pending, Verdict::Failing),
        };
        foreign.first().map_or(verdict, |kind| Verdict::Conflict(held.foreign_record(*kind)))
    }

    /// Gives the reason, where the edit is known not to get through.
    fn add(&mut self, zone: &ZoneId, edit: RecordEdit) -> Option<String> {
        self.batches.get_mut(zone)?.add(edit).or_else(|| zones::failing_read(self.zones.known[zone]))
    }

    /// Gives a sentence for what fails, since there is no claim to tell.
    fn remove_the_rest(&mut self) -> Option<String> {
        let (snapshot, mut errors) = (self.snapshot, BTreeSet::new());
        for (id, zone) in self.zones.known.clone() {
            for held in Held::all(&snapshot.installation, zone) {
                let is_wanted = self.entries.contains_key(&(held.host.clone(), id.clone()));
                let stays = self.unsettled.contains(held.host.as_str()) || self.unseen.is_obscure(&held);
                if !is_wanted && !stays && !self.unseen.needs(&held) {
                    errors.extend(self.add(id, held.removal()));
                }
            }
        }
        (!errors.is_empty()).then(|| crate::text::some(errors))
    }
}
