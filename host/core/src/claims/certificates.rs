//! Chooses a certificate for a host.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::annotations::{Values, table};
use crate::imports::{Imports, in_use};
use crate::model::{Arn, Certificate, Listener, LoadBalancer, Records, Snapshot, Time};

/// With less than this left, a certificate gives way to one that lasts longer.
const NEAR_EXPIRY: Duration = Duration::from_secs(7 * 24 * 3600);

/// What the claims want of certificate discovery.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Search {
    pub used: bool,
    /// Hosts that wait for a certificate.
    pub missing: BTreeSet<String>,
}

/// The next moment at which a certificate nears its expiry or reaches it.
pub(crate) fn next_turn(snapshot: &Snapshot) -> Option<Time> {
    let all = snapshot.inventory.certificates.get().ok()?.iter().map(|certificate| certificate.expires);
    let near = |expires: Time| snapshot.now + expires.since(snapshot.now + NEAR_EXPIRY);
    all.flat_map(|expires| [near(expires), expires]).filter(|time| *time > snapshot.now).min()
}

pub(super) struct Catalogue<'a> {
    by_name: BTreeMap<&'a str, Vec<&'a Certificate>>,
    /// Why the certificates are not known.
    pub unknown: Option<&'a str>,
    pub imports: Imports<'a>,
    /// The imports that the records show, which is known even while ACM is not.
    served: OnceCell<BTreeSet<Arn>>,
    records: &'a Records,
    now: Time,
}

impl<'a> Catalogue<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let listed = snapshot.inventory.certificates.get();
        let mut by_name: BTreeMap<&str, Vec<&Certificate>> = BTreeMap::new();
        for certificate in listed.iter().flat_map(|all| all.iter()).filter(|one| one.expires > snapshot.now) {
            for name in &certificate.names {
                by_name.entry(name).or_default().push(certificate);
            }
        }
        let (imports, served) = (Imports::new(snapshot), OnceCell::new());
        Self { by_name, unknown: listed.err(), imports, served, records: &snapshot.records, now: snapshot.now }
    }

    /// A named certificate is taken on trust. An import named so would serve any namespace, and be presented to the
    /// clients of any neighbour whose host its author wrote into it.
    pub fn check_named(&self, own: &Values) -> Result<(), String> {
        let mut named = own.items(table::listeners::CERTIFICATES).map(Arn::from);
        let served = || self.served.get_or_init(|| in_use(self.records));
        named.find(|arn| self.imports.contains(arn) || served().contains(arn)).map_or(Ok(()), |arn| {
            Err(format!(
                "the certificate {arn} was imported from a Secret, so only an Ingress's spec.tls can ask for it"
            ))
        })
    }

    /// The certificates for a host, each with whether it names that very host.
    fn matches(&self, host: &str) -> Vec<(bool, &'a Certificate)> {
        let named = |name: &str| self.by_name.get(name).into_iter().flatten().copied();
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}")).unwrap_or_default();
        named(host).map(|found| (true, found)).chain(named(&wildcard).map(|found| (false, found))).collect()
    }

    /// The likeliest choice of a claim that has lost its record: the best that its load balancer presents.
    pub fn presented(&self, host: &str, live: &LoadBalancer) -> Option<&'a Arn> {
        let presented: BTreeSet<_> = live.listeners.values().flat_map(Listener::presented).collect();
        let known = self.matches(host).into_iter().filter(|(_, found)| presented.contains(&found.arn));
        known.max_by_key(|(exact, found)| (*exact, found.expires)).map(|(_, found)| &found.arn)
    }

    /// The earlier choice stays while it works, and also when nothing is listed, since a list can be wrong.
    pub fn choose(&self, host: &str, earlier: Option<&Arn>) -> Option<Arn> {
        let all = self.matches(host);
        let matches = || all.iter().copied();
        let lasts = |certificate: &Certificate| certificate.expires > self.now + NEAR_EXPIRY;
        let best = matches().max_by_key(|(exact, found)| (lasts(found), *exact, found.expires, Reverse(&found.arn)));
        let kept = matches().find(|(_, found)| Some(&found.arn) == earlier);
        match (kept, best) {
            (Some((_, kept)), Some((_, best))) if lasts(kept) || !lasts(best) => Some(kept.arn.clone()),
            (_, Some((_, best))) => Some(best.arn.clone()),
            (_, None) => earlier.filter(|arn| !self.imports.contains(arn)).cloned(),
        }
    }
}
