//! The load balancers that exist, who lives on them, and which group takes over which.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::bin::{Bin, Occupant, Role};
use super::{Fitter, settings};
use crate::claims::Claims;
use crate::model::{
    ClaimId, Config, GroupKey, Lane, LoadBalancerId, LoadBalancerSpec, LoadBalancerType, Overflow, Scheme, Settings,
    Snapshot, digest, setting,
};
use crate::policy::{Group, Verdict};

pub(super) type Bins = BTreeMap<LoadBalancerId, Bin>;

pub(super) fn bins(snapshot: &Snapshot, claims: &Claims) -> Bins {
    let mut bins = Bins::new();
    for (id, record) in &snapshot.records.load_balancers {
        let whole =
            snapshot.inventory.holdings.get(id).is_some_and(|has| has.unknown.is_none() && has.load_balancer.is_some());
        let mut bin = Bin::new(record.spec.clone());
        bin.closed = record.spec.deleting && (!whole || snapshot.live.busy.contains(&Lane::LoadBalancer(id.clone())));
        bin.built = record.spec.arn.is_some()
            || snapshot.inventory.holdings.get(id).is_some_and(|has| has.load_balancer.is_some())
            || !snapshot.is_settled(id);
        // Its record was rebuilt with no claim to go by, so it does not show what is fixed for life.
        bin.built &= !record.spec.is_unattributed();
        bins.insert(id.clone(), bin);
    }
    for (id, placement) in &snapshot.records.placements {
        let (spec, claim) = (&placement.spec, &claims.all[id]);
        let here = spec.load_balancer.iter().map(|at| (at, spec.current(), Role::Incumbent));
        let left = spec.leaving.iter().filter(|old| old.serving.is_some());
        let left = left.map(|old| (&old.load_balancer, old.serving.as_ref(), Role::Departing));
        for (at, config, role) in here.chain(left) {
            let Some(bin) = bins.get_mut(at) else { continue };
            // Only a Placement that was made again from an address has no key.
            bin.inherited |= config.is_none() && spec.key.is_none();
            let Some(config) = config.cloned() else { continue };
            let (age, member) = ((spec.since.unwrap_or_default(), claim.created()), role == Role::Incumbent);
            bin.occupants.insert(id.clone(), Occupant { config, role, age, member, elsewhere: None });
        }
    }
    bins
}

pub(super) fn blank(snapshot: &Snapshot, key: GroupKey, settings: Settings) -> LoadBalancerSpec {
    LoadBalancerSpec {
        controller: snapshot.installation.controller_id.clone(),
        key,
        scheme: settings::scheme(&settings),
        created: snapshot.now,
        settings,
        resource_prefix: "berth".to_owned(),
        ..LoadBalancerSpec::default()
    }
}

impl<'a> Fitter<'a> {
    /// Gives each group the load balancers with its key or, failing that, the unwanted one that holds most of it.
    pub(super) fn take_over(&mut self, groups: &'a [Group]) {
        let by_key: BTreeMap<&GroupKey, usize> =
            groups.iter().enumerate().map(|(index, one)| (&one.key, index)).collect();
        let open: Vec<LoadBalancerId> =
            self.bins.iter().filter(|(_, bin)| !bin.closed).map(|(id, _)| id.clone()).collect();
        for id in &open {
            if let Some(index) = by_key.get(&self.bins[id].spec.key) {
                self.hand_over(id, *index);
            }
        }
        let undecided = self.verdicts().filter(|(_, verdict)| matches!(verdict, Verdict::Void(_)));
        let kept: BTreeSet<&LoadBalancerId> = undecided.filter_map(|(id, _)| self.home(id)).collect();
        self.spare = open.into_iter().filter(|id| self.bins[id].group.is_none() && !kept.contains(id)).collect();

        let mut bids = Vec::new();
        for (index, group) in groups.iter().enumerate().filter(|(index, _)| self.of_group(*index).is_empty()) {
            for (id, members) in self.spare_homes(group) {
                bids.push((Reverse(members.len()), self.bins[&id].spec.created, id, index));
            }
        }
        bids.sort();
        for (.., id, index) in bids {
            if self.spare.contains(&id) && self.of_group(index).is_empty() {
                self.hand_over(&id, index);
            }
        }
        for (id, index) in &self.limits.kept_as_siblings {
            if self.spare.contains(id) {
                self.hand_over(id, *index);
            }
        }
    }

    /// The group's members on each load balancer that nobody wants, where they could stay.
    pub(super) fn spare_homes(&self, group: &Group) -> BTreeMap<LoadBalancerId, Vec<ClaimId>> {
        let mut homes: BTreeMap<LoadBalancerId, Vec<ClaimId>> = BTreeMap::new();
        for id in group.members.iter().take_while(|_| !self.spare.is_empty()) {
            let Some(home) = self.home(id).filter(|home| self.spare.contains(*home)) else { continue };
            let bin = &self.bins[home];
            let config = self.asking.get(id).copied().or(bin.occupants.get(id).map(|occupant| &occupant.config));
            if config.is_some_and(|config| self.can_have(group, config, &bin.spec)) {
                homes.entry(home.clone()).or_default().push(id.clone());
            }
        }
        homes
    }

    fn can_have(&self, group: &Group, config: &Config, spec: &LoadBalancerSpec) -> bool {
        let (scheme, overrides) = (spec.scheme, group.overrides_on(spec.load_balancer_type));
        let stated = [overrides, &config.settings].iter().any(|settings| settings.contains_key(setting::SCHEME));
        let inherits = group.overflow == Overflow::Refuse && (config.group.is_some() || scheme == Scheme::Internal);
        let has_scheme = settings::scheme(&settings::effective(self.snapshot, config, overrides)) == scheme;
        config.load_balancer_type == spec.load_balancer_type && ((inherits && !stated) || has_scheme)
    }

    pub(super) fn hand_over(&mut self, id: &LoadBalancerId, index: usize) {
        let group = self.group(index);
        let shard = self.free_shard(index);
        self.spare.remove(id);
        self.by_group.entry(index).or_default().push(id.clone());
        let Some(bin) = self.bins.get_mut(id) else { return };
        if bin.spec.key != group.key {
            (bin.spec.key, bin.spec.shard) = (group.key.clone(), shard);
        }
        bin.group = Some(index);
        govern(&mut bin.spec, group);
    }

    /// A load balancer for the group that is not yet among the bins, and has no name.
    pub(super) fn new_bin(&self, index: usize, kind: LoadBalancerType, scheme: Scheme) -> (LoadBalancerId, Bin) {
        let group = self.group(index);
        let mut spec =
            blank(self.snapshot, group.key.clone(), [(setting::SCHEME.to_owned(), scheme.to_string())].into());
        (spec.load_balancer_type, spec.shard) = (kind, self.free_shard(index));
        govern(&mut spec, group);
        let installation = &self.snapshot.installation;
        let mut nonce = 0_u64;
        let id = loop {
            let fields =
                [&installation.id(), group.key.as_str(), &spec.shard.to_string(), scheme.as_str(), &nonce.to_string()];
            let id = LoadBalancerId::from(format!("{}-{}", installation.controller_id, digest(&fields, 10)));
            // What AWS holds under this id without a record is taken up again, if it is of the right kind.
            let orphan = self.snapshot.load_balancer(&id);
            if !self.bins.contains_key(&id)
                && !self.snapshot.records.unreadable.load_balancers.contains_key(&id)
                && orphan.is_none_or(|it| (it.load_balancer_type, it.scheme) == (kind, scheme))
            {
                spec.name = orphan.map(|orphan| orphan.name.clone()).unwrap_or_default();
                break id;
            }
            nonce += 1;
        };
        let mut bin = Bin::new(spec);
        (bin.group, bin.fresh, bin.built) = (Some(index), true, false);
        (id, bin)
    }

    fn free_shard(&self, index: usize) -> u32 {
        let used: BTreeSet<u32> = self.of_group(index).iter().map(|id| self.bins[id].spec.shard).collect();
        (0..).find(|shard| !used.contains(shard)).unwrap_or_default()
    }
}

fn govern(spec: &mut LoadBalancerSpec, group: &Group) {
    spec.dropped_tags.extend(spec.tags.keys().cloned());
    spec.dropped_tags.retain(|key| !group.tags.contains_key(key));
    spec.tags = group.tags.clone();
    spec.overflow = group.overflow;
    spec.overrides = group.overrides_on(spec.load_balancer_type).clone();
    spec.resource_prefix = group.resource_prefix.clone();
}
