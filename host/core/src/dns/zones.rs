//! The zones that `--route53-zone` names, and which of them a host belongs in.

use std::collections::BTreeMap;

use crate::model::{NOT_READ_YET, Scheme, Snapshot, Zone, ZoneId, ZoneRef};

/// A zone that the flag does not name is left as it is, whatever it holds.
pub(super) struct Zones<'a> {
    pub known: BTreeMap<&'a ZoneId, &'a Zone>,
    /// Each with the reason.
    unknown: Vec<(&'a ZoneRef, &'a str)>,
    missing: Vec<&'a ZoneRef>,
}

impl<'a> Zones<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let read = &*snapshot.inventory.hosted_zones;
        let mut zones = Self { known: BTreeMap::new(), unknown: Vec::new(), missing: Vec::new() };
        for wanted in &snapshot.options.route53_zones {
            match read.of(wanted) {
                Ok(ids) if ids.is_empty() => zones.missing.push(wanted),
                Ok(ids) => zones.known.extend(ids.iter().filter_map(|id| Some((id, &**read.zones.get(id)?)))),
                Err(why) => zones.unknown.push((wanted, why)),
            }
        }
        zones
    }

    /// The most specific one for this scheme. Several, where they have the same name.
    pub fn best(&self, host: &str, scheme: Scheme) -> Vec<&'a ZoneId> {
        let fitting = || self.known.iter().filter(|(_, zone)| serves(zone, scheme) && covers(&zone.name, host));
        let longest = fitting().map(|(_, zone)| zone.name.len()).max();
        fitting().filter(|(_, zone)| Some(zone.name.len()) == longest).map(|(id, _)| *id).collect()
    }

    /// Says which zone that may hold the host, or else any host, has never been read.
    pub fn unknown(&self, host: Option<&str>) -> Option<String> {
        let may_hold = |wanted: &ZoneRef| wanted.domain().zip(host).is_none_or(|(domain, host)| covers(domain, host));
        self.unknown.iter().find(|(wanted, _)| may_hold(wanted)).map(|(wanted, why)| unreadable(wanted, why))
    }

    /// Like [`Self::unknown`], and also for a zone that a failed write has left in doubt.
    pub fn uncertain(&self, host: Option<&str>) -> Option<String> {
        let mut zones = self.known.values().filter(|zone| host.is_none_or(|host| covers(&zone.name, host)));
        self.unknown(host).or_else(|| zones.find_map(|zone| Some(unreadable(&zone.name, zone.doubt.as_ref()?))))
    }

    /// Whether a first read is still under way.
    pub fn are_unread(&self) -> bool {
        self.unknown.iter().any(|(_, why)| *why == NOT_READ_YET)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let failing = self.unknown.iter().filter(|(_, why)| *why != NOT_READ_YET);
        let missing = self.missing.iter().map(|wanted| match wanted.id() {
            Some(_) => format!("--route53-zone {wanted}: the account has no such hosted zone"),
            None => format!("--route53-zone {wanted}: no public zone has this name, and no private one of this VPC"),
        });
        let doubted = self.known.values().filter_map(|zone| failing_read(zone));
        failing.map(|(wanted, why)| unreadable(wanted, why)).chain(missing).chain(doubted)
    }
}

/// Why a zone that is in doubt stays so.
pub(super) fn failing_read(zone: &Zone) -> Option<String> {
    zone.doubt.as_ref().filter(|why| *why != NOT_READ_YET).map(|why| unreadable(&zone.name, why))
}

fn unreadable(zone: &impl std::fmt::Display, why: &str) -> String {
    format!("what the zone {zone} holds is unknown: {why}")
}

pub(super) fn serves(zone: &Zone, scheme: Scheme) -> bool {
    zone.private == (scheme == Scheme::Internal)
}

/// The root, which has an empty name, covers every host.
fn covers(domain: &str, host: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.') || domain.is_empty())
}
