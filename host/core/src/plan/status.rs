//! Says how each claim stands: its Placement's status, Events, and what its object is to show.

use std::sync::Arc;

use super::conditions::Conditions;
use super::progress::is_active;
use super::rides::address_due;
use super::{ObjectChanges, Pass, Remarks, ailments};
use crate::build::Build;
use crate::claims::Claim;
use crate::model::{
    ClaimId, Condition, Event, Lane, Placement, PlacementSpec, PlacementStatus, claim_state, condition,
};

const SERVED_AT: &str = "served at ";

/// The finalizer on the objects that have routes in AWS.
pub fn finalizer(controller_id: &str) -> String {
    format!("berth.dev/{controller_id}")
}

impl Pass {
    pub(super) fn report_on_claims(&mut self, build: &Build) -> (ObjectChanges, Vec<Event>) {
        let (mut changes, mut events) = (ObjectChanges::default(), Vec::new());
        let (no_remarks, mut gone, mut changed) = (Remarks::default(), Vec::new(), Vec::new());
        for (id, placement) in &self.snapshot.records.placements {
            let (claim, remarks) = (&self.claims.all[id], self.remarks.get(id).unwrap_or(&no_remarks));
            let shown = claim.head().map_or(&[][..], |head| head.addresses);
            if self.is_quietly_serving(claim, placement, remarks, shown) {
                debug_assert_eq!(
                    placement.status,
                    self.placement_status(claim, placement, remarks, self.address(placement, shown))
                );
                continue;
            }
            let address = self.address(placement, shown);
            let of_solver = claim.is_solver().then(|| self.solver_status(build, placement, shown));
            match (&placement.spec.published, &address) {
                _ if of_solver.is_some() => {
                    let due = of_solver.as_ref().and_then(|status| address_due(placement, status, shown));
                    changes.addresses.extend(due.map(|address| (id.clone(), address)));
                }
                (Some(_), Some(address)) if claim.object.is_some() && shown != [address.as_str()] => {
                    changes.addresses.insert(id.clone(), Some(address.clone()));
                }
                (None, Some(_)) => drop(changes.addresses.insert(id.clone(), None)),
                _ => {}
            }
            if claim.is_removed() && !placement.spec.holds_routes() && address.is_none() {
                gone.push(id.clone());
                continue;
            }
            let status = of_solver.unwrap_or_else(|| self.placement_status(claim, placement, remarks, address));
            if status != placement.status {
                if claim.object.is_some() {
                    events.extend(news(id, &placement.status.conditions, &status.conditions));
                }
                changed.push((id.clone(), Arc::new(Placement { spec: placement.spec.clone(), status })));
            }
        }
        gone.iter().for_each(|id| drop(self.snapshot.records.placements.remove(id)));
        changed.into_iter().for_each(|(id, placement)| drop(self.snapshot.records.placements.insert(id, placement)));
        self.set_finalizers(&mut changes);
        (changes, events)
    }

    /// Whether there is nothing to say of it but that it is served, and that is said. Most claims are spared the rest.
    fn is_quietly_serving(&self, claim: &Claim, placement: &Placement, remarks: &Remarks, shown: &[String]) -> bool {
        let (Placement { spec, status }, snapshot) = (placement, &self.snapshot);
        let (Some(at), [address], [accepted, ready]) = (&spec.published, shown, &status.conditions[..]) else {
            return false;
        };
        let says = |it: &Condition, kind, reason| it.kind == kind && it.status == "True" && it.reason == reason;
        claim.wanted().is_some()
            && remarks.are_none()
            && (spec.load_balancer.as_ref() == Some(at) && spec.applying.is_none() && spec.leaving.is_empty())
            && self.dns_verdicts.as_ref().is_none_or(|all| !all.contains_key(&spec.claim))
            && (snapshot.records.hold(at).is_none() && snapshot.dns_name(at) == Some(address))
            && (status.state == claim_state::SERVING && status.address.as_ref() == Some(address))
            && (says(accepted, condition::ACCEPTED, "Accepted") && accepted.message.is_empty())
            && (says(ready, condition::READY, "Serving") && ready.message.strip_prefix(SERVED_AT) == Some(address))
    }

    fn set_finalizers(&self, changes: &mut ObjectChanges) {
        let finalizer = finalizer(&self.snapshot.installation.controller_id);
        for (id, object) in
            self.snapshot.cluster.heads().filter(|(id, _)| self.snapshot.options.watches(id.namespace()))
        {
            let needs =
                self.snapshot.records.placements.get(&id).is_some_and(|placement| placement.spec.holds_routes());
            match (needs, object.finalizers.contains(&finalizer)) {
                (true, false) if !object.deleting => drop(changes.hold.insert(id)),
                (false, true) => drop(changes.release.insert(id)),
                _ => {}
            }
        }
    }

    /// A withdrawn address stays on record until the object no longer shows it.
    fn address(&self, placement: &Placement, shown: &[String]) -> Option<String> {
        let earlier = placement.status.address.clone();
        match &placement.spec.published {
            Some(at) if is_active(&self.snapshot, at) => self.snapshot.dns_name(at).map(str::to_owned),
            Some(_) => earlier,
            None => {
                let left = placement.spec.leaving.iter().filter_map(|old| self.snapshot.dns_name(&old.load_balancer));
                earlier.into_iter().chain(left.map(str::to_owned)).find(|address| shown.contains(address))
            }
        }
    }

    fn placement_status(
        &self,
        claim: &Claim,
        placement: &Placement,
        remarks: &Remarks,
        address: Option<String>,
    ) -> PlacementStatus {
        let (spec, id) = (&placement.spec, &placement.spec.claim);
        let mut conditions = Conditions::after(&placement.status.conditions, self.snapshot.now);
        if !claim.is_removed() {
            acceptance(spec, remarks, &mut conditions);
        }
        self.readiness(placement, remarks, address.as_deref(), &mut conditions);
        if let Some(message) = &remarks.ailment {
            conditions.set(condition::TARGETS_HEALTHY, false, ailments::REASON, message);
        }
        if let Some((reason, message)) = &remarks.moving {
            conditions.set(condition::MOVING, true, reason, message);
        }
        match &remarks.dns {
            // A restart loses the answers, and that is no news.
            Some(("NoAnswer", _)) if conditions.keep(condition::WAITING_FOR_DNS) => {}
            Some((reason, message)) => conditions.set(condition::WAITING_FOR_DNS, true, reason, message),
            None => {}
        }
        self.report_on_records(id, &mut conditions);
        self.report_on_pause(spec, &mut conditions);
        if remarks.exposed {
            conditions.set(
                condition::EXPOSED,
                true,
                "Exposed",
                "it still has routes on a load balancer that admits more than it now asks for",
            );
        }
        if !remarks.warnings.is_empty() {
            conditions.set(condition::WARNED, true, "Warning", &about(id, &remarks.warnings.join("; ")));
        }
        PlacementStatus { state: state(spec, remarks).to_owned(), address, conditions: conditions.finish() }
    }

    fn report_on_pause(&self, spec: &PlacementSpec, conditions: &mut Conditions) {
        let records = &self.snapshot.records;
        let Some((at, why)) = spec.sides().find_map(|at| Some((at, records.hold(at)?))) else { return };
        let reason = match spec.load_balancer.as_ref() == Some(at) {
            _ if records.unreadable.load_balancers.contains_key(at) => "UnreadableRecord",
            true => condition::PAUSED,
            false => "OldSidePaused",
        };
        conditions.set(condition::PAUSED, true, reason, &why);
    }

    fn readiness(&self, placement: &Placement, remarks: &Remarks, address: Option<&str>, conditions: &mut Conditions) {
        let spec = &placement.spec;
        let is_busy = spec.sides().any(|at| self.snapshot.live.busy.contains(&Lane::LoadBalancer(at.clone())));
        let was_blocked = placement.status.conditions.iter().any(|old| old.reason == "Blocked");
        let is_done = spec.applying.is_none() || spec.accepted.is_none();
        match (address.filter(|_| spec.published.is_some()), &remarks.blocked) {
            _ if !spec.holds_routes() => conditions.set(condition::READY, false, "NotPlaced", ""),
            // A failing step is being tried again.
            _ if is_busy && was_blocked && conditions.keep(condition::READY) => {}
            (_, Some(why)) if spec.applying.is_some() || spec.published.is_none() => {
                conditions.set(condition::READY, false, "Blocked", why)
            }
            (Some(address), _) if is_done => {
                conditions.set(condition::READY, true, "Serving", &format!("{SERVED_AT}{address}"))
            }
            _ if spec.load_balancer.is_none() => conditions.set(condition::READY, false, "Removing", ""),
            // A failing step is about to be tried again.
            _ if remarks.has_steps && was_blocked && conditions.keep(condition::READY) => {}
            _ => conditions.set(condition::READY, false, "Building", remarks.waiting.as_deref().unwrap_or_default()),
        }
    }
}

fn about(id: &ClaimId, message: &str) -> String {
    format!("{} {}: {message}", id.kind(), id.object())
}

fn acceptance(spec: &PlacementSpec, remarks: &Remarks, conditions: &mut Conditions) {
    let (reason, why) = match (&remarks.problem, &remarks.moving) {
        (Some(problem), _) => (problem.reason, &problem.message),
        (None, Some((_, why))) if remarks.is_unseated => ("WaitingToMove", why),
        _ => return conditions.set(condition::ACCEPTED, true, "Accepted", ""),
    };
    let is_stale = spec.latest().is_some() && remarks.is_unseated;
    let stays = if is_stale { "; the last accepted configuration stays in place" } else { "" };
    conditions.set(condition::ACCEPTED, false, reason, &about(&spec.claim, &format!("{why}{stays}")));
}

fn state(spec: &PlacementSpec, remarks: &Remarks) -> &'static str {
    let is_serving = spec.published.is_some();
    match &remarks.problem {
        _ if spec.load_balancer.is_none() && !spec.leaving.is_empty() => claim_state::REMOVING,
        Some(problem) if spec.latest().is_none() && problem.is_wait() => claim_state::PENDING,
        Some(_) if spec.latest().is_none() => claim_state::REFUSED,
        _ if spec.leaving.iter().any(|old| old.serving.is_some()) => claim_state::MOVING,
        Some(_) if is_serving && remarks.is_unseated => claim_state::STALE,
        _ if is_serving => claim_state::SERVING,
        _ => claim_state::BUILDING,
    }
}

/// An Event for each condition that says something new.
fn news<'a>(id: &'a ClaimId, old: &'a [Condition], new: &'a [Condition]) -> impl Iterator<Item = Event> {
    let is_old = |one: &Condition| {
        old.iter().any(|was| (&was.kind, &was.reason, &was.message) == (&one.kind, &one.reason, &one.message))
    };
    new.iter().filter(move |one| !one.message.is_empty() && !is_old(one)).filter_map(|one| {
        let (warning, reason) = match (one.kind.as_str(), one.reason.as_str()) {
            (condition::ACCEPTED, "WaitingToMove") => return None,
            (condition::MOVING, reason) | (condition::READY, reason @ ("Serving" | "Building")) => (false, reason),
            (condition::DNS_READY, reason @ ("RecordsInPlace" | "NoZone")) => (false, reason),
            (condition::WAITING_FOR_DNS, "NoAnswer") => (false, "CheckingDNS"),
            (condition::WAITING_FOR_DNS, _) => (true, "WaitingForDNS"),
            (_, reason) => (true, reason),
        };
        Some(Event { claim: id.clone(), warning, reason: reason.to_owned(), message: one.message.clone() })
    })
}
