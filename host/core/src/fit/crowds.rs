//! Seats together the claims that would each fare alike.
//!
//! A try costs time in proportion to the load balancer's occupants, and in `nodes` mode thousands can share. Where
//! claims differ in little but their hosts, one try can answer for many.

use std::collections::{BTreeMap, BTreeSet};

use super::bin::rejection;
use super::{Fitter, Misfit};
use crate::model::{
    Arn, ClaimId, Config, Destination, LoadBalancerId, LoadBalancerType, Port, Route, Scheme, Settings,
};

/// All of a proxied configuration that bears on where it fits, but for its hosts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    kind: (LoadBalancerType, Scheme, &'a Option<String>),
    settings: (&'a Settings, &'a BTreeSet<String>),
    listeners: (&'a [Port], Option<u16>),
    certificates: BTreeSet<&'a Arn>,
}

/// Absent for one that takes something of a quota for itself.
fn likeness(config: &Config) -> Option<Likeness<'_>> {
    (config.proxied && !config.awaits_certificate()).then(|| outline(config))
}

fn outline(config: &Config) -> Likeness<'_> {
    Likeness {
        kind: (config.load_balancer_type, config.default_scheme, &config.group),
        settings: (&config.settings, &config.defaulted),
        listeners: (&config.ports, config.ssl_redirect),
        certificates: config.certificates().collect(),
    }
}

/// Fewer followers than this are tried one by one.
const FEW: usize = 8;
const MOST_FOLLOWERS: usize = 128;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lot<'a> {
    asks: Likeness<'a>,
    has: Option<Likeness<'a>>,
    home: Option<&'a LoadBalancerId>,
    rejection: Option<&'a str>,
    /// For each load balancer to choose from, whether it is on it, and whether one of its hosts is.
    ties: Vec<(bool, bool)>,
}

/// Claims that are tried together.
pub(super) struct Crowd {
    pub ids: Vec<ClaimId>,
    /// There are several, and they differ only in their hosts.
    pub is_alike: bool,
}

impl<'a> Fitter<'a> {
    /// Joins the units whose claims are all alike, each crowd where its first stood.
    pub(super) fn crowds(&self, units: Vec<Vec<ClaimId>>, choice: &[LoadBalancerId]) -> Vec<Crowd> {
        let (mut crowds, mut places) = (Vec::<Crowd>::new(), BTreeMap::new());
        for unit in units {
            let mut lots = unit.iter().map(|id| self.lot(id, choice));
            let lot = lots.next().flatten().filter(|first| lots.all(|other| other.as_ref() == Some(first)));
            let place = lot.map(|lot| *places.entry(lot).or_insert(crowds.len()));
            match place.and_then(|place| crowds.get_mut(place)) {
                Some(crowd) => {
                    crowd.ids.extend(unit);
                    crowd.is_alike = true;
                }
                None => crowds.push(Crowd { ids: unit, is_alike: false }),
            }
        }
        crowds
    }

    /// Seats beside `leader` as many of the next as fit, if they are new and like it in all but their hosts and
    /// backends: the load balancers that it passed over would hardly have them either. Gives their number.
    pub(super) fn seat_followers(&mut self, index: usize, leader: &Crowd, next: &[Crowd]) -> usize {
        let Some((id, config)) = self.plain_newcomer(leader).filter(|_| next.len() >= FEW) else { return 0 };
        let Some(at) = self.fit.seats.get(id).map(|seat| seat.at.clone()) else { return 0 };
        let (asks, bins) = ((outline(config), config.routes.len()), self.of_group(index));
        let has_a_tie = |config| bins.iter().any(|at| self.bins[at].has_a_host_of(config));
        let is_alike = |it: &'a Config| (outline(it), it.routes.len()) == asks && !has_a_tie(it);
        let followers = next.iter().map_while(|crowd| self.plain_newcomer(crowd).filter(|(_, it)| is_alike(it)));
        let followers: Vec<ClaimId> = followers.take(MOST_FOLLOWERS).map(|(id, _)| id.clone()).collect();
        let (mut seated, mut step) = (0, if followers.len() < FEW { 0 } else { followers.len() });
        while step > 0 {
            if self.try_in(&at, &followers[seated..seated + step]).is_ok() {
                seated += step;
            }
            step = (step / 2).min(followers.len() - seated);
        }
        seated
    }

    /// One claim that has never been placed, and that routes only hosts of its own to Services.
    fn plain_newcomer<'c>(&self, crowd: &'c Crowd) -> Option<(&'c ClaimId, &'a Config)> {
        let [id] = &crowd.ids[..] else { return None };
        let config: &'a Config = self.asking[id];
        let is_exact = |host: &String| !host.contains(['*', '?']);
        let is_plain =
            |it: &Route| it.host.as_ref().is_some_and(is_exact) && matches!(it.backend, Destination::Service(_));
        let is_plain = !config.routes.is_empty() && config.routes.iter().all(is_plain);
        let is_new = self.record(id).is_none_or(|record| !record.holds_routes());
        (is_new && is_plain && config.default_backend.is_none() && config.tls_secrets.is_empty())
            .then_some((id, config))
    }

    /// Comes to the same as an attempt for each claim alone. Gives those that fail, in order of their crowds.
    pub(super) fn try_each(
        &mut self,
        ids: &[ClaimId],
        mut attempt: impl FnMut(&mut Self, &[ClaimId]) -> Result<(), Misfit>,
    ) -> Vec<(ClaimId, Misfit)> {
        let mut failed = Vec::new();
        for crowd in self.crowds(ids.chunks(1).map(<[_]>::to_vec).collect(), &[]) {
            if !(crowd.is_alike && attempt(self, &crowd.ids).is_ok()) {
                failed.extend(self.try_singly(&crowd, &mut attempt));
            }
        }
        failed
    }

    /// For a crowd that has failed together. Gives those that fail alone too.
    pub(super) fn try_singly(
        &mut self,
        crowd: &Crowd,
        attempt: &mut impl FnMut(&mut Self, &[ClaimId]) -> Result<(), Misfit>,
    ) -> Vec<(ClaimId, Misfit)> {
        // An imported certificate keeps out some hosts and not others.
        let shares_fate = crowd.is_alike && !self.snapshot.options.import_tls_secrets;
        let mut failed = Vec::new();
        for (position, id) in crowd.ids.iter().enumerate() {
            match attempt(self, std::slice::from_ref(id)) {
                Err(misfit) if shares_fate && position == 0 => {
                    return crowd.ids.iter().map(|id| (id.clone(), misfit.clone())).collect();
                }
                outcome => failed.extend(outcome.err().map(|misfit| (id.clone(), misfit))),
            }
        }
        failed
    }

    fn lot(&self, id: &ClaimId, choice: &[LoadBalancerId]) -> Option<Lot<'a>> {
        let config: &'a Config = self.asking[id];
        let asks = likeness(config)?;
        let has = match self.record(id).and_then(|record| record.latest()) {
            Some(latest) => Some(likeness(latest)?),
            None => None,
        };
        let bins = choice.iter().map(|at| &self.bins[at]);
        let ties = bins.map(|bin| (bin.occupants.contains_key(id), bin.has_a_host_of(config))).collect();
        Some(Lot { asks, has, home: self.home(id), rejection: rejection(self.snapshot, id, config), ties })
    }
}
