//! Writes where claims are to be into the records. What is written here is built only once it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::follow::follow;
use super::gate::{Gate, Keeper};
use super::{Pass, Remarks, sides, unattributed};
use crate::claims::{Claim, State};
use crate::exposure;
use crate::fit::{self, Fit, Limits, Seat};
use crate::model::{
    ClaimId, Config, Departure, LoadBalancerId, LoadBalancerRecord, Note, PlacementSpec, Records, Snapshot, Time,
};
use crate::policy::{Asker, Decisions, Verdict};

/// Changes one Placement's spec, and keeps the shared record where nothing changes.
pub(super) fn edit_placement(records: &mut Records, id: &ClaimId, change: impl FnOnce(&mut PlacementSpec)) {
    let stored = records.placements.get(id).map(|placement| &placement.spec);
    let spec = edited(stored.cloned().unwrap_or_default(), change);
    if stored != Some(&spec) {
        Arc::make_mut(records.placements.entry(id.clone()).or_default()).spec = spec;
    }
}

fn edited(mut spec: PlacementSpec, change: impl FnOnce(&mut PlacementSpec)) -> PlacementSpec {
    change(&mut spec);
    spec
}

impl Pass {
    /// What needs no policy: removed claims give up their routes, and a configuration that AWS rejects is dropped.
    pub(super) fn withdraw(&mut self) {
        for (id, claim) in &self.claims.all {
            let stored = self.snapshot.records.placements.get(id).map(|one| &one.spec);
            let applying = stored.and_then(|spec| spec.applying.as_ref());
            let rejected = applying.is_some_and(|config| fit::rejection(&self.snapshot, id, config).is_some());
            let is_unaccepted = rejected && unrecorded_home(&self.snapshot, id).is_some();
            let controller = &self.snapshot.installation.controller_id;
            let is_current =
                |it: &PlacementSpec| (&it.controller, &it.claim, &it.class) == (controller, id, &claim.class);
            if !rejected && !claim.is_removed() && stored.is_some_and(is_current) {
                continue;
            }
            edit_placement(&mut self.snapshot.records, id, |spec| {
                (spec.controller, spec.claim) = (controller.clone(), id.clone());
                if rejected {
                    spec.applying = None;
                }
                // It has no accepted configuration to go back to, so it is as when it was found.
                if is_unaccepted && spec.accepted.is_none() {
                    spec.key = None;
                }
                if claim.is_removed() {
                    take_down(spec);
                } else if !claim.is_out_of_view() {
                    spec.class = claim.class.clone();
                }
            });
        }
    }

    pub(super) fn place(&mut self, decisions: Result<&Decisions, &str>, mut asker: Option<&mut Asker>) {
        let limits = Limits { compare_names: self.compare_names, ..Limits::default() };
        let mut fit = fit::fit(&self.snapshot, &self.claims, decisions, asker.as_deref_mut(), limits.clone());
        let stamp = asker.as_ref().map(|asker| asker.stamp());
        let mut gate = Gate::default();
        if let Some((decisions, policy)) = decisions.ok().zip(stamp) {
            let mut ledger = self.snapshot.records.ledger.clone();
            gate = Keeper { snapshot: &self.snapshot, claims: &self.claims, decisions, fit: &fit, policy }
                .decide(&mut ledger);
            ledger.policy = Some(policy.clone());
            self.snapshot.records.ledger = ledger;
        }
        if !gate.held.is_empty() {
            let placed = self.snapshot.records.placements.iter().filter(|(_, one)| one.spec.load_balancer.is_some());
            let held: BTreeSet<_> = placed.map(|(id, _)| id).filter(|id| !gate.open.contains(*id)).cloned().collect();
            fit.problems.retain(|id, _| held.contains(id));
            let problems = fit.problems;
            fit = fit::fit(
                &self.snapshot,
                &self.claims,
                decisions,
                asker,
                Limits { held, kept_as_siblings: fit.kept_as_siblings, ..limits },
            );
            for (id, problem) in
                problems.into_iter().filter(|(id, _)| fit.seats.get(id).is_none_or(|seat| seat.key.is_none()))
            {
                fit.problems.entry(id).or_insert(problem);
            }
        }
        self.wake_at.append(&mut gate.wake_at);
        self.record_placements(&mut fit, &gate, decisions.ok(), stamp.map(|stamp| stamp.name.as_str()));
        self.record_load_balancers(fit);
        // What was kept for a claim that is evicted has to go before the claim can count as gone.
        if gate.open.iter().any(|id| self.snapshot.records.placements[id].spec.load_balancer.is_none()) {
            unattributed::update(&mut self.snapshot, false);
        }
    }

    fn record_placements(&mut self, fit: &mut Fit, gate: &Gate, decisions: Option<&Decisions>, policy: Option<&str>) {
        let now = self.snapshot.now;
        for (id, claim) in self.claims.all.iter().filter(|(_, claim)| !claim.is_removed()) {
            let verdict = decisions.and_then(|decisions| decisions.verdicts.get(id));
            let (seat, hold) = (fit.seats.get(id), gate.held.get(id));
            let evicted = matches!(verdict, Some(Verdict::Evict(_))) && gate.open.contains(id);
            let stored = self.snapshot.records.placements.get(id).map(|one| &one.spec);
            let stays = |seat: &&Seat| {
                stored.is_some_and(|it| it.load_balancer.as_ref() == Some(&seat.at) && it.leaving.is_empty())
            };
            let moving = seat.filter(|seat| !stays(seat));
            let wider = moving.map(|seat| wider_sides(&self.snapshot, fit, id, seat)).unwrap_or_default();
            let found = moving.and_then(|seat| found_side(&self.snapshot, id, seat));
            let note = decisions.and_then(|decisions| decisions.notes.get(id)).zip(policy);
            let guest = fit.guest_hosts.remove(id).unwrap_or_default();
            let record = |spec: &mut PlacementSpec| {
                if found.is_some() {
                    (spec.accepted, spec.applying, spec.published) = (found, None, spec.load_balancer.clone());
                }
                if let Some(seat) = seat {
                    take_seat(spec, seat, &wider, now);
                }
                if let Some(key) = seat.and_then(|seat| seat.key.clone()) {
                    spec.note = note.map(|(text, policy)| Note { policy: policy.to_owned(), text: text.clone() });
                    spec.key = Some(key);
                }
                if evicted {
                    take_down(spec);
                }
                // An edit counts as seen once what it causes is on record.
                let refused = claim.wanted().is_some() && matches!(verdict, Some(Verdict::Refuse(_)));
                if hold.is_some() || refused || seat.is_some_and(|seat| seat.key.is_some()) {
                    claim.revision().clone_into(&mut spec.revision);
                }
                if hold.is_some()
                    || (claim.wanted().is_some() && matches!(verdict, Some(Verdict::Member(_) | Verdict::Refuse(_))))
                {
                    spec.pending = hold.map(|hold| hold.pending.clone());
                }
                let served =
                    spec.latest().into_iter().filter(|_| !guest.is_empty()).flat_map(|it| fit::routed_hosts(it));
                spec.guest_hosts = served.filter(|host| guest.contains(*host)).map(str::to_owned).collect();
            };
            let is_plain = hold.is_none() && !evicted && guest.is_empty();
            match stored.zip(seat).filter(|(spec, seat)| is_plain && is_on_record(spec, claim, seat, note)) {
                Some((spec, _)) => debug_assert_eq!(*spec, edited(spec.clone(), record)),
                None => edit_placement(&mut self.snapshot.records, id, record),
            }
            let remarks = Remarks { is_unseated: seat.is_none(), ..remarks(id, claim, verdict, fit, gate) };
            if !remarks.are_none() {
                self.remarks.insert(id.clone(), remarks);
            }
        }
    }

    fn record_load_balancers(&mut self, fit: Fit) {
        let mut namespaces: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for (id, placement) in &self.snapshot.records.placements {
            for at in placement.spec.sides() {
                namespaces.entry(at).or_default().insert(id.namespace());
            }
        }
        for (id, mut spec) in fit.load_balancers {
            spec.namespaces.retain(|namespace| !self.snapshot.options.watches(namespace));
            spec.namespaces.extend(namespaces.remove(&id).into_iter().flatten().map(str::to_owned));
            if !spec.namespaces.is_empty() {
                (spec.empty_since, spec.deleting) = (None, false);
            }
            let record = self.snapshot.records.load_balancers.entry(id).or_default();
            if record.spec != spec {
                *record = Arc::new(LoadBalancerRecord { spec, status: record.status.clone(), paused: record.paused });
            }
        }
        self.troubles.extend(fit.troubles);
        self.other_names = fit.other_names;
    }
}

/// Whether it stays as it is, and its record says so. Most claims are spared a copy of that.
fn is_on_record(spec: &PlacementSpec, claim: &Claim, seat: &Seat, note: Option<(&String, &str)>) -> bool {
    (spec.load_balancer.as_ref(), spec.accepted.as_ref(), &spec.key) == (Some(&seat.at), Some(&seat.config), &seat.key)
        && (spec.applying.is_none() && spec.leaving.is_empty() && spec.pending.is_none() && spec.guest_hosts.is_empty())
        && spec.note.as_ref().map(|it| (&it.text, it.policy.as_str())) == note
        && spec.revision == claim.revision()
}

fn remarks(id: &ClaimId, claim: &Claim, verdict: Option<&Verdict>, fit: &mut Fit, gate: &Gate) -> Remarks {
    let mut warnings = claim.warnings.clone();
    warnings.extend(fit.warnings.remove(id).unwrap_or_default());
    let problem = match (&claim.state, verdict) {
        (_, Some(Verdict::Evict(problem))) if !claim.is_out_of_view() => Some(problem.clone()),
        (State::Unreadable(problem), _) => Some(problem.clone()),
        _ => fit.problems.remove(id).or_else(|| claim.fault.clone()),
    };
    if let (Some(Verdict::Void(void)), None) = (verdict, &problem) {
        warnings.push(format!("{}, so it stays where it is", void.message));
    }
    let void = if let Some(Verdict::Void(void)) = verdict { Some(void) } else { None };
    let policy_fault = void.or(problem.as_ref()).filter(|fault| crate::swap::is_policy_fault(fault.reason));
    let hold = gate.held.get(id);
    Remarks {
        policy_fault: policy_fault.map(|fault| fault.message.clone()),
        problem,
        warnings,
        moving: hold.map(|hold| ("MovePending", hold.why.clone())),
        ..Remarks::default()
    }
}

/// What a claim serves where it was found again, if it leaves before that is on record.
fn found_side(snapshot: &Snapshot, id: &ClaimId, seat: &Seat) -> Option<Arc<Config>> {
    sides::served(snapshot, id, &seat.config, unrecorded_home(snapshot, id).filter(|home| **home != seat.at)?)
}

/// The claim's load balancer, if its object shows that address and its Placement, being made again, does not yet.
fn unrecorded_home<'a>(snapshot: &'a Snapshot, id: &ClaimId) -> Option<&'a LoadBalancerId> {
    let spec = &snapshot.records.placements.get(id)?.spec;
    let home = spec.load_balancer.as_ref().filter(|_| spec.published.is_none())?;
    (snapshot.cluster.head(id)?.addresses == [snapshot.dns_name(home)?]).then_some(home)
}

/// The load balancers that a claim leaves and that admit more than it now asks for.
fn wider_sides(snapshot: &Snapshot, fit: &Fit, id: &ClaimId, seat: &Seat) -> BTreeSet<LoadBalancerId> {
    let settings_of = |at: &LoadBalancerId| fit.load_balancers.get(at).map(|spec| &spec.settings);
    let is_wider = |side: &&LoadBalancerId| {
        settings_of(&seat.at).zip(settings_of(side)).is_none_or(|(home, side)| {
            exposure::widens(snapshot, &fit::settings::asked(snapshot, &seat.config, home), side).is_some()
        })
    };
    let record = snapshot.records.placements.get(id).into_iter().map(|placement| &placement.spec);
    let sides = record.flat_map(|it| it.sides());
    sides.filter(|side| **side != seat.at).filter(is_wider).cloned().collect()
}

fn take_seat(spec: &mut PlacementSpec, seat: &Seat, wider: &BTreeSet<LoadBalancerId>, now: Time) {
    if spec.load_balancer.as_ref() != Some(&seat.at) {
        // Nobody can be using a side whose address was never given out.
        let serving = spec.current().filter(|_| spec.accepted.is_some() && spec.published.is_some()).cloned();
        if let Some(load_balancer) = spec.load_balancer.replace(seat.at.clone()) {
            spec.leaving.push(Departure { serving, ..Departure::new(load_balancer) });
        }
        let back = spec.leaving.iter().position(|old| old.load_balancer == seat.at);
        spec.accepted = back.and_then(|position| spec.leaving.remove(position).serving);
        spec.since = Some(now);
    }
    spec.applying = Some(seat.config.clone()).filter(|config| spec.accepted.as_ref() != Some(config));
    for old in &mut spec.leaving {
        let Some(serving) = &mut old.serving else { continue };
        let followed = follow(serving, &seat.config, wider.contains(&old.load_balancer));
        if followed != **serving {
            *serving = Arc::new(followed);
        }
    }
}

fn take_down(spec: &mut PlacementSpec) {
    let left = spec.load_balancer.take().map(Departure::new);
    spec.leaving.extend(left);
    spec.leaving.iter_mut().for_each(|old| old.serving = None);
    (spec.accepted, spec.applying, spec.published, spec.pending, spec.since) = (None, None, None, None, None);
    spec.guest_hosts.clear();
}
