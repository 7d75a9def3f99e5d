//! What one zone holds for one host, sorted into ours and others'.

use std::collections::BTreeSet;

use super::marker::{self, Marker, marked_host};
use crate::model::{Installation, LoadBalancer, RecordData, RecordEdit, RecordSet, RecordType, Zone};

/// For each host that has a marker of this installation's, the edit that takes away all that is ours.
pub fn removals<'a>(installation: &'a Installation, zone: &'a Zone) -> impl Iterator<Item = RecordEdit> {
    Held::all(installation, zone).map(|held| held.removal())
}

pub(super) struct Held<'a> {
    installation: &'a Installation,
    zone: &'a Zone,
    pub host: String,
    /// Present only if it is ours.
    pub marker: Option<Marker>,
    /// The address records that are still as the marker says.
    pub ours: BTreeSet<RecordType>,
}

impl<'a> Held<'a> {
    pub fn read(installation: &'a Installation, zone: &'a Zone, host: &str) -> Self {
        let marker = zone.get(&marker::name(host), RecordType::Txt).and_then(|data| Marker::read(installation, data));
        let is_ours = |kind: &RecordType| {
            let target = zone.get(host, *kind).and_then(RecordData::target);
            marker.as_ref().is_some_and(|marker| marker.types.contains(kind) && target == Some(&marker.target))
        };
        let ours = [RecordType::A, RecordType::Aaaa].into_iter().filter(is_ours).collect();
        Self { installation, zone, host: host.to_owned(), marker, ours }
    }

    /// Each host that has a marker of ours.
    pub fn all(installation: &'a Installation, zone: &'a Zone) -> impl Iterator<Item = Self> {
        let names = zone.records.range(marker::PREFIX.to_owned()..).map(|(name, _)| name);
        let hosts = names.take_while(|name| name.starts_with(marker::PREFIX)).filter_map(|name| marked_host(name));
        hosts.map(move |host| Self::read(installation, zone, &host)).filter(|held| held.marker.is_some())
    }

    /// Whether a record of ours leads to this DNS name.
    pub fn leads_to(&self, address: &str) -> bool {
        !self.ours.is_empty() && self.marker.as_ref().is_some_and(|marker| marker.target == address)
    }

    pub fn is_foreign(&self, kind: RecordType) -> bool {
        self.zone.get(&self.host, kind).is_some() && !self.ours.contains(&kind)
    }

    pub fn foreign_record(&self, kind: RecordType) -> String {
        let (host, zone) = (&self.host, &self.zone.name);
        format!("the {kind} record of {host} in the zone {zone} is not Berth's; delete it, and Berth makes its own")
    }

    /// Why a host that has no record of ours cannot get one.
    pub fn obstacle(&self) -> Option<String> {
        let (host, zone, name) = (&self.host, self.zone, marker::name(&self.host));
        let parents = std::iter::successors(Some(host.as_str()), |name| Some(name.split_once('.')?.1));
        let mut parents = parents.take_while(|parent| *parent != zone.name);
        if let Some(parent) = parents.find(|parent| zone.get(parent, RecordType::Ns).is_some()) {
            return Some(format!("the zone {} delegates {parent}; add that zone to --route53-zone", zone.name));
        }
        let is_taken = [RecordType::Txt, RecordType::Cname].into_iter().any(|kind| zone.get(&name, kind).is_some());
        if is_taken && self.marker.is_none() {
            return Some(format!("{name} in the zone {} marks {host} as someone else's", zone.name));
        }
        let mut kinds = [RecordType::A, RecordType::Aaaa, RecordType::Cname].into_iter();
        kinds.find(|kind| self.is_foreign(*kind)).map(|kind| self.foreign_record(kind))
    }

    /// Absent where all is as wanted. The marker is replaced even if it stays the same, to prove that it is still ours.
    pub fn pointing(&self, namespace: &str, types: BTreeSet<RecordType>, to: &LoadBalancer) -> Option<RecordEdit> {
        let kept = if self.leads_to(&to.dns_name) { &self.ours & &types } else { BTreeSet::new() };
        let marker = Marker { namespace: namespace.to_owned(), types, target: to.dns_name.clone() };
        if self.marker.as_ref() == Some(&marker) && kept == marker.types {
            return None;
        }
        let (dns_name, hosted_zone_id) = (to.dns_name.clone(), to.hosted_zone_id.clone());
        let alias = RecordData::Alias { dns_name, hosted_zone_id, evaluate_health: false };
        let mut edit = self.removal();
        edit.delete.retain(|set| !kept.contains(&set.kind));
        for &kind in marker.types.difference(&kept) {
            edit.create.push(RecordSet { name: self.host.clone(), kind, data: alias.clone() });
        }
        let data = marker.write(self.installation);
        edit.create.push(RecordSet { name: marker::name(&self.host), kind: RecordType::Txt, data });
        Some(edit)
    }

    pub fn removal(&self) -> RecordEdit {
        let marker = self.marker.as_ref().map(|_| (marker::name(&self.host), RecordType::Txt));
        let sets = self.ours.iter().map(|kind| (self.host.clone(), *kind)).chain(marker);
        let as_read = |(name, kind): (String, RecordType)| {
            Some(RecordSet { data: self.zone.get(&name, kind)?.clone(), name, kind })
        };
        RecordEdit { host: self.host.clone(), delete: sets.filter_map(as_read).collect(), create: Vec::new() }
    }
}

/// The edits by which the records that `from` has for this DNS name become those of `to`. Only markers change.
pub(crate) fn hand_over(zone: &Zone, from: &Installation, to: &Installation, address: &str) -> Vec<RecordEdit> {
    let edit = |held: Held| {
        let (name, kind) = (marker::name(&held.host), RecordType::Txt);
        let old = RecordSet { data: zone.get(&name, kind)?.clone(), name: name.clone(), kind };
        let new = RecordSet { data: held.marker?.write(to), name, kind };
        Some(RecordEdit { host: held.host, delete: vec![old], create: vec![new] })
    };
    Held::all(from, zone).filter(|held| held.leads_to(address)).filter_map(edit).collect()
}
