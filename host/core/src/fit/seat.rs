//! Seats claims: edits where they are, then everyone who needs a place.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::bin::{Admission, Bin, Occupant, Occupants, Role};
use super::{Fitter, Misfit, Seat, settings};
use crate::claims::Problem;
use crate::model::{ClaimId, LoadBalancerId, Overflow, Quota, Scheme, Settings, setting};

impl Fitter<'_> {
    /// Applies the edits of the members that live on a load balancer. Gives those that cannot stay as they ask.
    pub(super) fn edit(&mut self, at: &LoadBalancerId, members: &[ClaimId]) -> BTreeMap<ClaimId, Misfit> {
        let bin = &self.bins[at];
        let is_unchanged = |id: &ClaimId| bin.occupants.get(id).is_some_and(|old| old.config == *self.asking[id]);
        let resolved = members.iter().all(is_unchanged).then(|| bin.resolve(self.snapshot, &bin.occupants, members));
        let together = match resolved {
            Some(Ok(resolved)) if resolved.settings == bin.spec.settings => {
                self.bins.entry(at.clone()).and_modify(|bin| bin.apply(resolved));
                self.record_seats(at, members);
                Ok(())
            }
            _ => self.try_in(at, members),
        };
        match together {
            Ok(()) => BTreeMap::new(),
            // A named group changes its scheme as one.
            Err(misfit @ Misfit::Scheme { .. }) if self.bins[at].spec.overflow == Overflow::Refuse => {
                members.iter().map(|id| (id.clone(), misfit.clone())).collect()
            }
            Err(_) => {
                let mut singly = |id: &ClaimId| self.try_in(at, std::slice::from_ref(id)).err();
                let first: Vec<_> = members.iter().filter(|id| singly(id).is_some()).collect();
                // A later edit may have made the room that an earlier one needs.
                first.into_iter().filter_map(|id| Some((id.clone(), singly(id)?))).collect()
            }
        }
    }

    pub(super) fn seat_group(&mut self, index: usize) {
        match self.group(index).overflow {
            Overflow::Split => self.seat_split(index),
            Overflow::Refuse => self.seat_as_one(index),
        }
    }

    fn seat_split(&mut self, index: usize) {
        let members = self.askers(&self.group(index).members);
        for at in self.of_group(index).to_vec() {
            self.edit_or_unseat(&at, &members);
        }
        // Members on another unwanted load balancer join the rest if they all fit, and otherwise keep it.
        let mut homes: Vec<_> = self.spare_homes(self.group(index)).into_iter().collect();
        homes.sort_by_key(|(_, residents)| Reverse(residents.len()));
        for (home, residents) in homes {
            let movers = self.seekers(&self.askers(&residents));
            if !movers.is_empty() && !self.try_existing(index, &movers) {
                self.hand_over(&home, index);
                self.mark_members(&home);
                self.fit.adopted.insert(home.clone(), index);
                self.edit_or_unseat(&home, &members);
            }
        }
        for unit in self.by_shared_hosts(self.seekers(&members)) {
            let settled =
                |id: &ClaimId| self.of_group(index).iter().any(|at| self.bins[at].has_a_host_of(self.asking[id]));
            let is_new = unit.len() > 1 && !unit.iter().any(settled);
            if unit.len() > 1
                && (self.try_existing(index, &unit) || (is_new && self.try_new(index, &unit, None).is_ok()))
            {
                continue;
            }
            for id in unit.chunks(1) {
                if !self.try_existing(index, id)
                    && let Err(misfit) = self.try_new(index, id, None)
                {
                    self.turn_away(&id[0], misfit, "a load balancer of its own");
                }
            }
        }
    }

    /// Those that cannot stay are left without a seat, and look for one afterwards.
    fn edit_or_unseat(&mut self, at: &LoadBalancerId, members: &[ClaimId]) {
        let residents = self.residents(at, members);
        for (id, misfit) in self.edit(at, &residents) {
            if matches!(misfit, Misfit::Rejected(_)) {
                self.turn_away(&id, misfit, "");
            }
        }
    }

    fn seat_as_one(&mut self, index: usize) {
        let group = self.group(index);
        let members = self.askers(&group.members);
        let place = format!("the group {}", crate::text::quote(group.key.as_str()));
        // After a change of scheme the members' newest home is the group's one load balancer.
        let homes = group.members.iter().filter_map(|id| Some((self.record(id)?.since, self.home(id)?)));
        let lived_in = homes.filter(|(_, at)| self.of_group(index).contains(at)).max().map(|(_, at)| at.clone());
        let (mut target, mut legacy) = (lived_in.clone(), None);
        if let Some(at) = &lived_in {
            let residents = self.residents(at, &members);
            for (id, misfit) in self.edit(at, &residents) {
                match misfit {
                    Misfit::Scheme { wanted, .. } if residents.iter().all(|id| !self.fit.seats.contains_key(id)) => {
                        (target, legacy) = (None, Some(wanted));
                    }
                    misfit => self.turn_away(&id, misfit, &place),
                }
            }
        }
        let seekers = self.seekers(&members);
        let Some(first) = seekers.first() else { return };
        if target.is_none() {
            let stated = seekers.iter().find(|id| self.asking[*id].settings.contains_key(setting::SCHEME));
            let own = settings::effective(self.snapshot, self.asking[stated.unwrap_or(first)], &group.overrides);
            let scheme = settings::scheme(legacy.as_ref().unwrap_or(&own));
            target = self.of_group(index).iter().find(|at| self.bins[*at].spec.scheme == scheme).cloned();
            if let Some((bin, legacy)) = target.as_ref().and_then(|at| self.bins.get_mut(at)).zip(legacy.as_ref())
                && bin.occupants.is_empty()
            {
                (bin.spec.settings, bin.inherited) = (legacy.clone(), true);
            }
            legacy = legacy.or_else(|| Some([(setting::SCHEME.to_owned(), scheme.to_string())].into()));
        }
        let founding = legacy.map(|settings| (settings, lived_in.is_some()));
        let mut join = |this: &mut Self, ids: &[ClaimId]| match target.clone() {
            Some(at) => this.try_in(&at, ids),
            None => this.try_new(index, ids, founding.clone()).map(|at| target = Some(at)),
        };
        if join(self, &seekers).is_err() {
            // Those that inherit the scheme can join only after one that states it.
            let later: Vec<_> = seekers.chunks(1).filter(|id| join(self, id).is_err()).collect();
            for id in later {
                if let Err(misfit) = join(self, id) {
                    self.turn_away(&id[0], misfit, &place);
                }
            }
        }
    }

    /// Tries the group's load balancers: first one that it is leaving or whose address it shows, then one that has its hosts.
    fn try_existing(&mut self, index: usize, ids: &[ClaimId]) -> bool {
        let mut candidates = self.of_group(index).to_vec();
        candidates.retain(|at| ids.iter().all(|id| self.home(id) != Some(at)));
        candidates.sort_by_cached_key(|at| {
            let bin = &self.bins[at];
            let returns = ids.iter().any(|id| bin.occupants.contains_key(id) || self.shows_address(id, at));
            (!returns, !ids.iter().any(|id| bin.has_a_host_of(self.asking[id])), bin.spec.shard)
        });
        candidates.iter().any(|at| self.try_in(at, ids).is_ok())
    }

    /// That is all that tells where a claim was, once its Placement is lost.
    fn shows_address(&self, id: &ClaimId, at: &LoadBalancerId) -> bool {
        let existing = self.snapshot.inventory.holdings.get(at).and_then(|has| has.load_balancer.as_ref());
        let both = self.claims.all[id].object.as_ref().zip(existing);
        both.is_some_and(|(object, existing)| object.addresses.contains(&existing.dns_name))
    }

    /// `founding` gives the settings to start from, and whether they bind.
    fn try_new(
        &mut self,
        index: usize,
        ids: &[ClaimId],
        founding: Option<(Settings, bool)>,
    ) -> Result<LoadBalancerId, Misfit> {
        let own = || settings::effective(self.snapshot, self.asking[&ids[0]], &self.group(index).overrides);
        let (settings, inherited) = founding.unwrap_or_else(|| (own(), false));
        let (at, mut bin) = self.found(index, settings::scheme(&settings));
        if inherited {
            (bin.spec.settings, bin.inherited) = (settings, true);
        }
        let admission = bin.admit(self.snapshot, &self.arrivals(&at, &bin, ids))?;
        self.check_new(index, &at, bin.spec.scheme)?;
        self.check_region(0, &admission)?;
        self.bins.insert(at.clone(), bin);
        self.by_group.entry(index).or_default().push(at.clone());
        self.commit(&at, ids, admission);
        Ok(at)
    }

    fn check_new(&self, index: usize, at: &LoadBalancerId, scheme: Scheme) -> Result<(), Misfit> {
        let wait = |reason, message: String| Misfit::Wait(Problem::new(reason, message));
        if let Some(fault) = self.limits.nameless.get(&index) {
            return Err(wait("WaitingForPolicy", fault.clone()));
        }
        let region = self.snapshot.inventory.region.get();
        let region = region.map_err(|why| wait("WaitingForAWS", format!("load balancers cannot be listed: {why}")))?;
        self.snapshot.network.subnets(scheme).get().map_err(|why| wait("WaitingForSubnets", why.to_owned()))?;
        let limit = self.snapshot.quotas().limit(Quota::LoadBalancers);
        let existing = self.snapshot.inventory.holdings.iter().filter(|(_, has)| has.load_balancer.is_some());
        let unrecorded = existing.filter(|(id, _)| *id != at && !self.bins.contains_key(*id)).count();
        match region.application_load_balancers + self.bins.len() + unrecorded < limit {
            true => Ok(()),
            false => Err(region_full(Quota::LoadBalancers, limit)),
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
        self.check_region(had, &admission)?;
        self.commit(at, ids, admission);
        Ok(())
    }

    fn arrivals(&self, at: &LoadBalancerId, bin: &Bin, ids: &[ClaimId]) -> Occupants {
        let arrival = |id: &ClaimId| {
            let config = self.asking[id].clone();
            match bin.occupants.get(id).filter(|_| self.home(id) == Some(at)) {
                Some(old) => Occupant { config, ..old.clone() },
                None => Occupant {
                    config,
                    role: Role::Newcomer,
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

    fn record_seats(&mut self, at: &LoadBalancerId, ids: &[ClaimId]) {
        for id in ids {
            let Occupant { config, member, .. } = &self.bins[at].occupants[id];
            let key = self.bins[at].group.filter(|_| *member).map(|index| self.group(index).key.clone());
            self.fit.seats.insert(id.clone(), Seat { at: at.clone(), config: config.clone(), key });
        }
    }

    /// Splits claims into the sets that are linked by a host, keeping their order.
    fn by_shared_hosts(&self, ids: Vec<ClaimId>) -> Vec<Vec<ClaimId>> {
        let mut leader: Vec<usize> = (0..ids.len()).collect();
        let root = |leader: &[usize], mut at: usize| {
            while leader[at] != at {
                at = leader[at];
            }
            at
        };
        let mut first_with = BTreeMap::new();
        for (position, id) in ids.iter().enumerate() {
            for host in &self.asking[id].hosts {
                let (a, b) = (root(&leader, *first_with.entry(host).or_insert(position)), root(&leader, position));
                leader[a.max(b)] = a.min(b);
            }
        }
        let mut units: BTreeMap<usize, Vec<ClaimId>> = BTreeMap::new();
        for (position, id) in ids.into_iter().enumerate() {
            units.entry(root(&leader, position)).or_default().push(id);
        }
        units.into_values().collect()
    }
}

fn target_groups(bin: &mut Bin, snapshot: &crate::model::Snapshot) -> usize {
    bin.usage(snapshot).get(&Quota::TargetGroups).copied().unwrap_or(0)
}

fn region_full(quota: Quota, limit: usize) -> Misfit {
    let message = format!("the region's quota {quota} ({limit}) is used up; ask AWS to raise it");
    Misfit::Wait(Problem::new("WaitingForQuota", message))
}
