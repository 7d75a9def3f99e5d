//! Puts some claims on one load balancer, existing or new, if it and the region have room.

use super::bin::{Admission, Bin, Occupant, Occupants, Role};
use super::{Fitter, Misfit, Seat, lost, settings};
use crate::claims::Problem;
use crate::model::{ClaimId, LoadBalancerId, LoadBalancerType, Quota, Settings, Snapshot, setting};

/// What a load balancer with nobody on it starts from.
#[derive(Clone, Debug)]
pub(super) struct Founding {
    pub load_balancer_type: LoadBalancerType,
    pub settings: Settings,
    /// The settings are those of a load balancer that it replaces, and the guarded ones bind.
    pub replaces: bool,
}

impl Founding {
    pub fn bind(&self, bin: &mut Bin) {
        if self.replaces && bin.occupants.is_empty() {
            (bin.spec.settings, bin.inherited) = (self.settings.clone(), true);
        }
    }
}

impl Fitter<'_> {
    pub(super) fn try_new(
        &mut self,
        index: usize,
        ids: &[ClaimId],
        founding: &Founding,
    ) -> Result<LoadBalancerId, Misfit> {
        let (at, mut bin) = self.new_bin(index, founding.load_balancer_type, settings::scheme(&founding.settings));
        founding.bind(&mut bin);
        let admission = bin.admit(self.snapshot, &self.arrivals(&at, &bin, ids))?;
        self.check_addresses(&at, ids, &admission.resolved.settings)?;
        self.check_new(index, &at, founding.load_balancer_type, &admission.resolved.settings)?;
        self.check_region(0, &admission)?;
        self.bins.insert(at.clone(), bin);
        self.by_group.entry(index).or_default().push(at.clone());
        self.commit(&at, ids, admission);
        Ok(at)
    }

    fn check_new(
        &self,
        index: usize,
        at: &LoadBalancerId,
        kind: LoadBalancerType,
        settings: &Settings,
    ) -> Result<(), Misfit> {
        let wait = |reason, message: String| Misfit::Wait(Problem::new(reason, message));
        if let Some(fault) = self.limits.nameless.get(&index) {
            return Err(wait("WaitingForPolicy", fault.clone()));
        }
        let region = self.snapshot.inventory.region.get();
        region.map_err(|why| wait("WaitingForAWS", format!("load balancers cannot be listed: {why}")))?;
        // A new record would take the place of a lost one, and know nothing of what it guarded.
        if let Some(why) = self.snapshot.inventory.holdings.get(at).and_then(|has| has.unknown.as_ref()) {
            return Err(wait("WaitingForAWS", format!("what AWS holds of {at} is unknown: {why}")));
        }
        if !settings.contains_key(setting::SUBNETS) {
            let discovered = self.snapshot.network.subnets(setting::scheme(settings)).get();
            discovered.map_err(|why| wait("WaitingForSubnets", why.to_owned()))?;
        }
        let (inventory, quota) = (&self.snapshot.inventory, Quota::LoadBalancers.on(kind));
        let limit = self.snapshot.quotas().limit(quota);
        let exists = |id: &LoadBalancerId| inventory.holdings.get(id).is_some_and(|has| has.load_balancer.is_some());
        let planned = self.bins.iter().filter(|(id, bin)| bin.spec.load_balancer_type == kind && !exists(id)).count();
        match inventory.load_balancers(kind) + planned + usize::from(!exists(at)) <= limit {
            true => Ok(()),
            false => Err(region_full(quota, limit)),
        }
    }

    fn check_region(&mut self, had: usize, admission: &Admission) -> Result<(), Misfit> {
        let added = admission.usage.get(&Quota::TargetGroups).copied().unwrap_or(0).saturating_sub(had);
        if added == 0 {
            return Ok(());
        }
        let snapshot = self.snapshot;
        let used = self.region_target_groups.get_or_insert_with(|| {
            let others = snapshot.inventory.region.get().map_or(0, |region| region.target_groups);
            others + self.bins.values_mut().map(|bin| target_groups(bin, snapshot)).sum::<usize>()
        });
        let limit = snapshot.quotas().limit(Quota::RegionTargetGroups);
        if *used + added > limit {
            return Err(region_full(Quota::RegionTargetGroups, limit));
        }
        *used += added;
        Ok(())
    }

    pub(super) fn try_in(&mut self, at: &LoadBalancerId, ids: &[ClaimId]) -> Result<(), Misfit> {
        let arrivals = self.arrivals(at, &self.bins[at], ids);
        let Some(bin) = self.bins.get_mut(at) else { return Ok(()) };
        let had = target_groups(bin, self.snapshot);
        let admission = bin.admit(self.snapshot, &arrivals)?;
        self.check_the_found(at, ids, &admission.resolved.settings)?;
        self.check_addresses(at, ids, &admission.resolved.settings)?;
        self.hold(at).map_or(Ok(()), |problem| Err(Misfit::Held(problem)))?;
        self.check_region(had, &admission)?;
        self.commit(at, ids, admission);
        Ok(())
    }

    /// A claim that has lost its Placement and is not seated is no occupant, and yet keeps its ports and its protection.
    fn check_the_found(&self, at: &LoadBalancerId, ids: &[ClaimId], settings: &Settings) -> Result<(), Misfit> {
        let bin = &self.bins[at];
        if !bin.inherited {
            return Ok(());
        }
        let is_unseated = |id: &ClaimId| !bin.occupants.contains_key(id) && !ids.contains(id);
        let clash = |id: &ClaimId, what: String| Err(Misfit::Clash(format!("{id} has lost its Placement, and {what}")));
        let mut rivals = ids.iter().flat_map(|id| lost::rivals(self.snapshot, at, id, self.asking[id]));
        if let Some((port, rival)) = rivals.find(|(_, rival)| is_unseated(rival)) {
            return clash(rival, format!("may have port {port}"));
        }
        let Some(name) = settings::widens(self.snapshot, &bin.spec.settings, settings) else { return Ok(()) };
        let unseated = lost::found(self.snapshot, at).find(|id| is_unseated(id));
        unseated.map_or(Ok(()), |id| clash(id, format!("may rely on {name}")))
    }

    fn arrivals(&self, at: &LoadBalancerId, bin: &Bin, ids: &[ClaimId]) -> Occupants {
        let arrival = |id: &ClaimId| {
            let config = self.asking[id].clone();
            let is_found = self.home(id) == Some(at) && lost::is_in_place(self.snapshot, id, &config);
            match bin.occupants.get(id).filter(|_| self.home(id) == Some(at)) {
                Some(old) => Occupant { config, ..old.clone() },
                None => Occupant {
                    config,
                    role: if is_found { Role::Found } else { Role::Newcomer },
                    age: (self.snapshot.now, self.claims.all[id].created()),
                    member: self.belongs(id, bin),
                    elsewhere: self.record(id).and_then(|record| record.latest().cloned()),
                },
            }
        };
        ids.iter().map(|id| (id.clone(), arrival(id))).collect()
    }

    fn commit(&mut self, at: &LoadBalancerId, ids: &[ClaimId], mut admission: Admission) {
        for (id, warning) in std::mem::take(&mut admission.warnings) {
            self.fit.warnings.entry(id).or_default().push(warning);
        }
        self.bins.entry(at.clone()).and_modify(|bin| bin.take(admission));
        for id in ids {
            let old = self.home(id).filter(|home| *home != at).and_then(|home| self.bins.get_mut(home));
            if let Some(occupant) = old.and_then(|bin| bin.occupants.get_mut(id)) {
                (occupant.role, occupant.member) = (Role::Departing, false);
            }
        }
        self.record_seats(at, ids);
    }

    pub(super) fn record_seats(&mut self, at: &LoadBalancerId, ids: &[ClaimId]) {
        let bin = &self.bins[at];
        for id in ids {
            let Occupant { config, member, .. } = &bin.occupants[id];
            let key = bin.group.filter(|_| *member).map(|index| self.group(index).key.clone());
            self.fit.seats.insert(id.clone(), Seat { at: at.clone(), config: config.clone(), key });
        }
    }
}

fn target_groups(bin: &mut Bin, snapshot: &Snapshot) -> usize {
    bin.usage(snapshot).get(&Quota::TargetGroups).copied().unwrap_or(0)
}

fn region_full(quota: Quota, limit: usize) -> Misfit {
    let message = format!("the region's quota {quota} ({limit}) is used up; ask AWS to raise it");
    Misfit::Wait(Problem::new("WaitingForQuota", message))
}
