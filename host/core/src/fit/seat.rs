//! Seats claims: edits where they are, then everyone who needs a place.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::admit::Founding;
use super::bin::Bin;
use super::{Fitter, Misfit, fixed, settings};
use crate::model::{ClaimId, LoadBalancerId, Overflow, setting};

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
            // A named group changes its load balancer as one.
            Err(misfit @ Misfit::Fixed { .. }) if self.bins[at].spec.overflow == Overflow::Refuse => {
                members.iter().map(|id| (id.clone(), misfit.clone())).collect()
            }
            Err(_) => {
                let here = |this: &mut Self, ids: &[ClaimId]| this.try_in(at, ids);
                let first: Vec<_> = self.try_each(members, here).into_iter().map(|(id, _)| id).collect();
                // A later edit may have made the room that an earlier one needs.
                self.try_each(&first, here).into_iter().collect()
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
        let mut by_home: BTreeMap<_, Vec<ClaimId>> = BTreeMap::new();
        members.iter().for_each(|id| by_home.entry(self.home(id)).or_default().push(id.clone()));
        let residents_of = |at| by_home.get(&Some(at)).map_or(&[][..], Vec::as_slice);
        let own = self.of_group(index).to_vec();
        for at in &own {
            self.edit_or_unseat(at, residents_of(at));
        }
        // Members on another unwanted load balancer join the rest if they all fit, and otherwise keep it.
        let mut homes: Vec<_> = self.spare_homes(self.group(index)).into_iter().collect();
        homes.sort_by_key(|(_, residents)| Reverse(residents.len()));
        for (home, residents) in &homes {
            let movers = self.seekers(&self.askers(residents));
            if !movers.is_empty() && !self.try_existing(index, &movers) {
                self.hand_over(home, index);
                self.mark_members(home);
                self.fit.kept_as_siblings.insert(home.clone(), index);
                self.edit_or_unseat(home, residents_of(home));
            }
        }
        let crowds = self.crowds(self.by_shared_hosts(self.seekers(&members)), self.of_group(index));
        let mut rest = &crowds[..];
        while let Some((crowd, later)) = rest.split_first() {
            rest = later;
            let (unit, is_several) = (&crowd.ids, crowd.ids.len() > 1);
            let settled =
                |id: &ClaimId| self.of_group(index).iter().any(|at| self.bins[at].has_a_host_of(self.asking[id]));
            let may_found = crowd.is_alike || (is_several && !unit.iter().any(settled));
            if is_several && (self.try_existing(index, unit) || (may_found && self.try_sibling(index, unit).is_ok())) {
                continue;
            }
            let mut anywhere = |this: &mut Self, id: &[ClaimId]| match this.try_existing(index, id) {
                true => Ok(()),
                false => this.try_sibling(index, id).map(drop),
            };
            for (id, misfit) in self.try_singly(crowd, &mut anywhere) {
                self.turn_away(&id, misfit, "a load balancer of its own");
            }
            rest = &rest[self.seat_followers(index, crowd, rest)..];
        }
    }

    /// Those that cannot stay are left without a seat, and look for one afterwards.
    fn edit_or_unseat(&mut self, at: &LoadBalancerId, residents: &[ClaimId]) {
        for (id, misfit) in self.edit(at, residents) {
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
        let home = homes.filter(|(_, at)| self.of_group(index).contains(at)).max().map(|(_, at)| at.clone());
        let legacy = home.as_ref().and_then(|at| self.edit_as_one(at, &members, &place));
        let seekers = self.seekers(&members);
        if seekers.is_empty() {
            return;
        }
        let founding = legacy.unwrap_or_else(|| self.anew(index, &seekers));
        let mut target = home.filter(|_| !founding.replaces).or_else(|| self.reuse(index, &founding));
        let mut join = |this: &mut Self, ids: &[ClaimId]| match target.clone() {
            Some(at) => this.try_in(&at, ids),
            None => this.try_new(index, ids, &founding).map(|at| target = Some(at)),
        };
        if join(self, &seekers).is_err() {
            // Those that inherit the scheme can join only after one that states it.
            let later: Vec<_> = self.try_each(&seekers, &mut join).into_iter().map(|(id, _)| id).collect();
            for (id, misfit) in self.try_each(&later, &mut join) {
                self.turn_away(&id, misfit, &place);
            }
        }
    }

    /// Gives what to take along, where the residents agree on what takes a new load balancer.
    fn edit_as_one(&mut self, at: &LoadBalancerId, members: &[ClaimId], place: &str) -> Option<Founding> {
        let residents = self.residents(at, members);
        let misfits = self.edit(at, &residents);
        let none_stays = misfits.len() == residents.len();
        let mut legacy = None;
        for (id, misfit) in misfits {
            match misfit {
                Misfit::Fixed { wanted, .. } if none_stays => legacy = Some(wanted),
                misfit => self.turn_away(&id, misfit, place),
            }
        }
        legacy
    }

    /// The type is the most senior claim's, and the scheme that of the most senior that states one. `ids` is not empty.
    fn anew(&self, index: usize, ids: &[ClaimId]) -> Founding {
        let load_balancer_type = self.asking[&ids[0]].load_balancer_type;
        let mut alike = ids.iter().map(|id| self.asking[id]).filter(|it| it.load_balancer_type == load_balancer_type);
        let config = alike.find(|it| it.settings.contains_key(setting::SCHEME)).unwrap_or(self.asking[&ids[0]]);
        let settings = settings::effective(self.snapshot, config, self.group(index).overrides_on(load_balancer_type));
        Founding { load_balancer_type, settings, replaces: false }
    }

    /// A load balancer that the group has already, and that spares founding one.
    fn reuse(&mut self, index: usize, founding: &Founding) -> Option<LoadBalancerId> {
        let Founding { load_balancer_type, settings, .. } = founding;
        let suits = |bin: &Bin| fixed::obstacle(&bin.spec, bin.built, *load_balancer_type, settings).is_none();
        let at = self.of_group(index).iter().find(|at| suits(&self.bins[*at]))?.clone();
        founding.bind(self.bins.get_mut(&at)?);
        Some(at)
    }

    /// Tries the group's load balancers: first one that it is leaving, then one that has its hosts. They wait for one
    /// that is paused, so that a pause leaves no sibling behind.
    fn try_existing(&mut self, index: usize, ids: &[ClaimId]) -> bool {
        let mut candidates = self.of_group(index).to_vec();
        candidates.retain(|at| ids.iter().all(|id| self.home(id) != Some(at)));
        candidates.sort_by_cached_key(|at| {
            let bin = &self.bins[at];
            let returns = ids.iter().any(|id| bin.occupants.contains_key(id));
            (!returns, !ids.iter().any(|id| bin.has_a_host_of(self.asking[id])), bin.spec.shard)
        });
        candidates.iter().any(|at| match self.try_in(at, ids) {
            Err(Misfit::Held(problem)) => {
                self.fit.problems.extend(ids.iter().map(|id| (id.clone(), problem.clone())));
                true
            }
            outcome => outcome.is_ok(),
        })
    }

    fn try_sibling(&mut self, index: usize, ids: &[ClaimId]) -> Result<LoadBalancerId, Misfit> {
        self.try_new(index, ids, &self.anew(index, ids))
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
