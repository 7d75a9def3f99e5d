//! Makes lost records again from AWS's tags and the published addresses, and stands in for those that cannot be read.
//!
//! A claim that is found again has a load balancer and no key. It gets a key once the policy leaves it there, and
//! until then it moves only with approval.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::place::edit_placement;
use super::status::finalizer;
use super::{ObjectChanges, Pass, sides, unattributed};
use crate::claims::{self, Problem, State};
use crate::fit::lost;
use crate::model::{
    ClaimId, Config, Event, Head, LoadBalancerId, LoadBalancerRecord, Placement, PlacementSpec, Records, Snapshot,
    Time, condition,
};
use crate::text::some;

pub(super) struct Search {
    pub has_lost: bool,
    /// Some other object shows one of our addresses, and may turn out to be a claim.
    has_others: bool,
}

/// Gives a Placement to each object whose finalizer, or unreadable Placement, shows that it had one. This comes before
/// the claims are read, since the object may be out of view.
pub(super) fn find_held(snapshot: &mut Snapshot) -> Search {
    for id in snapshot.records.unreadable.placements.keys().cloned().collect::<Vec<_>>() {
        let stand_in = Placement { spec: blank(snapshot, &id), ..Placement::default() };
        snapshot.records.placements.insert(id, Arc::new(stand_in));
    }
    find_worker_groups(snapshot);
    let unreadable = snapshot.records.unreadable.placements.clone();
    let finalizer = finalizer(&snapshot.installation.controller_id);
    let (found, has_others) =
        find(snapshot, |id, head| head.finalizers.contains(&finalizer) || unreadable.contains_key(id));
    Search { has_lost: found.iter().any(|id| !unreadable.contains_key(id)), has_others }
}

/// The ledger alone knows that Auto Scaling groups without the cluster's tag hold workers. Every pass writes a
/// condition there, so a ledger without one is new.
fn find_worker_groups(snapshot: &mut Snapshot) {
    let Snapshot { records, inventory, options, .. } = snapshot;
    let Ok(all) = inventory.auto_scaling_groups.get() else { return };
    if records.ledger.conditions.is_empty() && options.auto_scaling_groups.is_empty() {
        let ours: BTreeSet<_> =
            inventory.holdings.values().flat_map(|has| has.target_groups.values()).map(|group| &group.arn).collect();
        let untagged = all.groups.iter().filter(|(_, group)| !group.in_cluster);
        let serving = untagged.filter(|(_, group)| group.target_groups.iter().any(|arn| ours.contains(arn)));
        records.ledger.auto_scaling_groups.extend(serving.map(|(name, _)| name.clone()));
    }
}

fn blank(snapshot: &Snapshot, id: &ClaimId) -> PlacementSpec {
    let stored = snapshot.records.placements.get(id).map(|placement| placement.spec.class.clone());
    PlacementSpec {
        controller: snapshot.installation.controller_id.clone(),
        claim: id.clone(),
        class: stored.unwrap_or_else(|| claims::class_of(snapshot, id)),
        ..PlacementSpec::default()
    }
}

/// Our load balancers by their DNS names.
fn addresses(snapshot: &Snapshot) -> HashMap<&str, &LoadBalancerId, foldhash::fast::RandomState> {
    let recorded = snapshot.records.load_balancers.iter();
    let recorded = recorded.filter_map(|(id, record)| Some((record.status.dns_name.as_deref()?, id)));
    let held = snapshot.inventory.holdings.iter().filter(|(id, _)| id.is_legal());
    recorded.chain(held.filter_map(|(id, has)| Some((has.load_balancer.as_ref()?.dns_name.as_str(), id)))).collect()
}

/// Puts each object that `is_ours` picks on the load balancer whose address it shows, unless its Placement knows
/// better. Gives those, and whether it passed any over.
fn find(snapshot: &mut Snapshot, is_ours: impl Fn(&ClaimId, &Head) -> bool) -> (Vec<ClaimId>, bool) {
    let (addresses, mut found, mut has_others) = (addresses(snapshot), Vec::new(), false);
    for (id, head) in snapshot.cluster.heads().filter(|(id, _)| snapshot.options.watches(id.namespace())) {
        let [address] = head.addresses else { continue };
        let Some(&at) = addresses.get(address.as_str()) else { continue };
        let stored = snapshot.records.placements.get(&id);
        // The namespace of one that is being deleted may take no new Placement, and its finalizer would never go.
        if head.deleting || stored.is_some_and(|one| !is_blank(one) && !is_outdated(snapshot, &one.spec, at)) {
            continue;
        }
        if is_ours(&id, &head) {
            let (load_balancer, since) = (Some(at.clone()), Some(head.created));
            found.push(PlacementSpec { load_balancer, since, ..blank(snapshot, &id) });
        } else {
            has_others = true;
        }
    }
    let ids = found.iter().map(|spec| spec.claim.clone()).collect();
    for spec in found {
        snapshot.records.placements.insert(spec.claim.clone(), Arc::new(Placement { spec, ..Placement::default() }));
    }
    (ids, has_others)
}

/// An address on record is one that is being withdrawn, or that a solver has borrowed.
fn is_blank(placement: &Placement) -> bool {
    placement.spec.key.is_none() && !placement.spec.holds_routes() && placement.status.address.is_none()
}

/// Whether it is from before a move to `shown`, as one from a backup may be. AWS has to bear the address out, since
/// anyone who may write a status could have put it there.
fn is_outdated(snapshot: &Snapshot, spec: &PlacementSpec, shown: &LoadBalancerId) -> bool {
    let Some(published) = spec.published.as_ref().filter(|at| *at != shown) else { return false };
    let is_side =
        spec.load_balancer.as_ref() == Some(shown) || spec.leaving.iter().any(|it| it.load_balancer == *shown);
    let serves = |id: &LoadBalancerId| {
        let has = snapshot.inventory.holdings.get(id);
        has.and_then(|has| has.load_balancer.as_ref()).is_some_and(|live| !live.listeners.is_empty())
    };
    let is_deserted = snapshot.is_known(published) && !serves(published);
    serves(shown) && (is_deserted || (!is_side && unattributed::may_serve(snapshot, shown, spec.claim.namespace())))
}

impl Pass {
    /// For when the claims are read. `held` is what [`find_held`] said.
    pub(super) fn rebuild(&mut self, held: Search) {
        let claims = &self.claims.all;
        let is_claimed = |id: &ClaimId, _: &Head| claims.get(id).is_some_and(|it| !it.is_solver() && !it.is_removed());
        let has_lost = (held.has_others && !find(&mut self.snapshot, is_claimed).0.is_empty()) || held.has_lost;
        self.hold_the_unreadable();
        self.hold_the_unfound();
        self.release_the_taken();
        self.withdraw();
        self.rebuild_load_balancers();
        unattributed::update(&mut self.snapshot, has_lost);
        sides::find(&mut self.snapshot, &self.claims);
    }

    fn hold_the_unreadable(&mut self) {
        let unreadable = self.snapshot.records.unreadable.clone();
        for (id, placement) in unreadable.placements {
            self.troubles.push(format!("{}; {id} stays as it is until that is mended or deleted", placement.fault));
            self.leave_alone(id, Problem::new("UnreadableRecord", placement.fault));
        }
        let records = &self.snapshot.records;
        self.troubles.extend(unreadable.load_balancers.keys().filter_map(|id| records.hold(id)));
        if let Some(fault) = unreadable.ledger {
            self.troubles.push(format!("{fault}; both hourly budgets count as spent until that is mended or deleted"));
            (self.snapshot.options.max_deletions_per_hour, self.snapshot.options.auto_approve_moves) = (0, 0);
        }
    }

    /// While a load balancer has neither been read nor a record, any address may be its own.
    fn hold_the_unfound(&mut self) {
        let Snapshot { inventory, records, cluster, installation, .. } = &self.snapshot;
        let unrecorded = inventory.holdings.iter().filter(|(id, _)| !records.load_balancers.contains_key(*id));
        let mut unread = unrecorded.filter_map(|(_, has)| has.unknown.as_deref());
        let Some(why) = inventory.region.get().err().or_else(|| unread.next()) else { return };
        let finalizer = finalizer(&installation.controller_id);
        let may_be_lost = |(id, head): &(ClaimId, Head)| {
            let is_claimed = self.claims.all.get(id).is_some_and(|claim| !claim.is_solver() && !claim.is_removed());
            (is_claimed || head.finalizers.contains(&finalizer))
                && !head.addresses.is_empty()
                && !head.deleting
                && records.placements.get(id).is_none_or(|one| is_blank(one))
        };
        let ids: Vec<ClaimId> = cluster.heads().filter(may_be_lost).map(|(id, _)| id).collect();
        let problem = Problem::new("WaitingForAWS", format!("its load balancer cannot be looked for: {why}"));
        if !ids.is_empty() {
            self.troubles
                .push(format!("{} cannot be placed until AWS shows whose address each has: {why}", some(&ids)));
        }
        ids.into_iter().for_each(|id| self.leave_alone(id, problem.clone()));
    }

    fn leave_alone(&mut self, id: ClaimId, problem: Problem) {
        if let Some(claim) = self.claims.all.get_mut(&id) {
            claim.state = State::Unreadable(problem);
        }
        self.left_alone.insert(id);
    }

    /// A lost Placement no longer tells whether its object has changed its class. Another controller's address does.
    fn release_the_taken(&mut self) {
        let addresses = addresses(&self.snapshot);
        for (id, claim) in self.claims.all.iter_mut().filter(|(_, claim)| claim.is_out_of_view()) {
            let at = self.snapshot.records.placements.get(id).and_then(|one| one.spec.found_at());
            let shown = claim.head().and_then(|head| head.addresses.first());
            let is_taken = shown.is_some_and(|shown| !addresses.contains_key(shown.as_str()));
            if is_taken && at.is_some_and(|at| self.snapshot.is_known(at)) {
                claim.state = State::Removed;
            }
        }
    }

    fn rebuild_load_balancers(&mut self) {
        let Records { load_balancers, placements, .. } = &self.snapshot.records;
        let held = self.snapshot.inventory.holdings.iter().filter(|(_, has)| has.load_balancer.is_some());
        let homes = placements.values().filter_map(|one| one.spec.load_balancer.as_ref());
        let is_due = |id: &&LoadBalancerId| load_balancers.get(*id).is_none_or(|one| one.spec.is_unattributed());
        let due: BTreeSet<LoadBalancerId> = held.map(|(id, _)| id).chain(homes).filter(is_due).cloned().collect();
        for id in due.iter().filter(|id| id.is_legal()) {
            self.rebuild_load_balancer(id);
        }
        // A side that has neither a record nor a load balancer serves nobody, and is not to be built again.
        let records = self.snapshot.records.clone();
        for (id, placement) in &records.placements {
            for (index, old) in placement.spec.leaving.iter().enumerate().filter(|(_, old)| old.serving.is_some()) {
                let at = &old.load_balancer;
                let is_held = self.snapshot.inventory.holdings.get(at).is_some_and(|has| has.load_balancer.is_some());
                if !records.load_balancers.contains_key(at) && !is_held && self.snapshot.is_known(at) {
                    edit_placement(&mut self.snapshot.records, id, |it| it.leaving[index].serving = None);
                }
            }
        }
    }

    /// Until a claim is served on it, its settings are worked out anew in each pass: one may yet become readable.
    fn rebuild_load_balancer(&mut self, id: &LoadBalancerId) {
        let placements = self.snapshot.records.placements.values();
        let mut members: Vec<_> = placements.filter(|one| one.spec.load_balancer.as_ref() == Some(id)).collect();
        members.sort_by_key(|one| one.spec.since);
        let config = |one: &&Arc<Placement>| {
            one.spec.current().or_else(|| self.claims.all.get(&one.spec.claim)?.wanted()).cloned()
        };
        let old_sides = self.snapshot.records.placements.values().flat_map(|one| &one.spec.leaving);
        let old_sides = old_sides.filter(|old| old.load_balancer == *id).filter_map(|old| old.serving.clone());
        let configs: Vec<Arc<Config>> = members.iter().filter_map(config).chain(old_sides).collect();
        let key = members.iter().find_map(|one| one.spec.key.clone());
        let Some(mut spec) = lost::record(&self.snapshot, id, key, &configs) else { return };
        let is_served = members.iter().any(|one| one.spec.current().is_some());
        let paused = members.iter().flat_map(|one| &one.status.conditions).any(|it| it.reason == condition::PAUSED);
        let members: Vec<ClaimId> = members.iter().map(|one| one.spec.claim.clone()).collect();

        let records = &mut self.snapshot.records;
        if let Some(record) = records.load_balancers.get_mut(id) {
            if !is_served && !configs.is_empty() && record.spec.settings != spec.settings {
                Arc::make_mut(record).spec.settings = spec.settings;
            }
            return;
        }
        let is_stand_in = records.unreadable.load_balancers.contains_key(id);
        if is_stand_in {
            // The policy is shown this, and is asked again whenever it differs.
            spec.created = Time::default();
        } else {
            // The policy may be lost with it, and another would regroup them.
            members.iter().for_each(|member| edit_placement(records, member, |it| it.key = None));
        }
        let record = LoadBalancerRecord { spec, paused: paused && !is_stand_in, ..LoadBalancerRecord::default() };
        records.load_balancers.insert(id.clone(), Arc::new(record));
    }

    /// Tells the claims that were found again why nothing is done for them.
    pub(super) fn report_on_the_found(&mut self) {
        let found = self.snapshot.records.placements.iter().filter(|(_, one)| one.spec.found_at().is_some());
        for (id, _) in found {
            let why = format!("{id} has lost its Placement; what AWS holds for it stays as it is until it is accepted");
            self.remarks.entry(id.clone()).or_default().blocked = Some(why);
        }
    }

    /// Takes the stand-ins out of what is to be written.
    pub(super) fn drop_stand_ins(&mut self, stored: &Records, objects: &mut ObjectChanges, events: &mut Vec<Event>) {
        let records = &mut self.snapshot.records;
        records.load_balancers.retain(|id, _| !stored.unreadable.load_balancers.contains_key(id));
        if stored.unreadable.ledger.is_some() {
            records.ledger = stored.ledger.clone();
        }
        for id in &self.left_alone {
            records.placements.remove(id);
            records.placements.extend(stored.placements.get(id).map(|one| (id.clone(), one.clone())));
            objects.hold.remove(id);
            objects.addresses.remove(id);
            objects.release.remove(id);
        }
        events.retain(|event| !self.left_alone.contains(&event.claim));
    }
}
