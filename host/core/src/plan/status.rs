//! Says how things stand: the records' statuses, Events, and what each Ingress is to show.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::conditions::Conditions;
use super::progress::{dns_name, is_active, load_balancer};
use super::retire::{is_settled, members};
use super::{ObjectChanges, Pass, Remarks};
use crate::build::{Build, Layout};
use crate::model::{
    ClaimId, Condition, Event, Lane, LoadBalancerId, LoadBalancerRecord, LoadBalancerState, LoadBalancerStatus,
    Placement, PlacementSpec, PlacementStatus,
};

/// The finalizer on the objects that have routes in AWS.
pub fn finalizer(controller_id: &str) -> String {
    format!("berth.dev/{controller_id}")
}

impl Pass {
    pub(super) fn report_on_claims(&mut self) -> (ObjectChanges, Vec<Event>) {
        let (mut changes, mut events) = (ObjectChanges::default(), Vec::new());
        let finalizer = finalizer(&self.snapshot.installation.controller_id);
        let no_remarks = Remarks::default();
        for (id, placement) in self.snapshot.records.placements.clone() {
            let claim = &self.claims.all[&id];
            let shown = claim.object.as_ref().map_or(&[][..], |object| &object.addresses);
            let address = self.address(&placement, shown);
            match (&placement.spec.published, &address) {
                (Some(_), Some(address)) if claim.object.is_some() && shown != [address.as_str()] => {
                    changes.addresses.insert(id.clone(), Some(address.clone()));
                }
                (None, Some(_)) => drop(changes.addresses.insert(id.clone(), None)),
                _ => {}
            }
            if claim.is_removed() && !placement.spec.holds_routes() && address.is_none() {
                self.snapshot.records.placements.remove(&id);
                continue;
            }
            let status = self.placement_status(&id, &placement, self.remarks.get(&id).unwrap_or(&no_remarks), address);
            if status != placement.status {
                if claim.object.is_some() {
                    events.extend(news(&id, &placement.status.conditions, &status.conditions));
                }
                self.snapshot
                    .records
                    .placements
                    .insert(id, Arc::new(Placement { spec: placement.spec.clone(), status }));
            }
        }
        for (name, object) in
            self.snapshot.cluster.ingresses.iter().filter(|(name, _)| self.snapshot.options.watches(&name.namespace))
        {
            let id = ClaimId::ingress(name);
            let needs =
                self.snapshot.records.placements.get(&id).is_some_and(|placement| placement.spec.holds_routes());
            match (needs, object.finalizers.contains(&finalizer)) {
                (true, false) if !object.deleting => drop(changes.hold.insert(id)),
                (false, true) => drop(changes.release.insert(id)),
                _ => {}
            }
        }
        (changes, events)
    }

    /// A withdrawn address stays on record until the object no longer shows it.
    fn address(&self, placement: &Placement, shown: &[String]) -> Option<String> {
        let earlier = placement.status.address.clone();
        match &placement.spec.published {
            Some(at) if is_active(&self.snapshot, at) => dns_name(&self.snapshot, at).map(str::to_owned),
            Some(_) => earlier,
            None => {
                let left = placement.spec.leaving.iter().filter_map(|old| dns_name(&self.snapshot, &old.load_balancer));
                earlier.into_iter().chain(left.map(str::to_owned)).find(|address| shown.contains(address))
            }
        }
    }

    fn placement_status(
        &self,
        id: &ClaimId,
        placement: &Placement,
        remarks: &Remarks,
        address: Option<String>,
    ) -> PlacementStatus {
        let spec = &placement.spec;
        let mut conditions = Conditions::after(&placement.status.conditions, self.snapshot.now);
        let is_serving = spec.published.is_some();
        let is_removing = spec.load_balancer.is_none() && !spec.leaving.is_empty();
        let about = |message: &str| format!("{} {}: {message}", id.kind(), id.object());
        let stays = if spec.latest().is_some() && !remarks.is_seated {
            "; the last accepted configuration stays in place"
        } else {
            ""
        };
        match (&remarks.problem, &remarks.moving) {
            (Some(problem), _) => {
                conditions.set("Accepted", false, problem.reason, &about(&format!("{}{stays}", problem.message)))
            }
            (None, Some((_, why))) if !remarks.is_seated => {
                conditions.set("Accepted", false, "WaitingToMove", &about(&format!("{why}{stays}")))
            }
            _ if self.claims.all[id].is_removed() => {}
            _ => conditions.set("Accepted", true, "Accepted", ""),
        }
        self.readiness(spec, remarks, address.as_deref(), &mut conditions);
        if let Some((reason, message)) = &remarks.moving {
            conditions.set("Moving", true, reason, message);
        }
        match &remarks.dns {
            // A restart loses the answers, and that is no news.
            Some(("NoAnswer", _)) if conditions.keep("WaitingForDNS") => {}
            Some((reason, message)) => conditions.set("WaitingForDNS", true, reason, message),
            None => {}
        }
        if remarks.exposed {
            conditions.set(
                "Exposed",
                true,
                "Exposed",
                "its old load balancer admits more than it now asks for, until the move is over",
            );
        }
        if !remarks.warnings.is_empty() {
            conditions.set("Warned", true, "Warning", &about(&remarks.warnings.join("; ")));
        }
        let state = match &remarks.problem {
            _ if is_removing => "Removing",
            Some(problem) if spec.latest().is_none() => {
                if problem.is_wait() {
                    "Pending"
                } else {
                    "Refused"
                }
            }
            _ if spec.leaving.iter().any(|old| old.serving.is_some()) => "Moving",
            Some(_) if is_serving && !remarks.is_seated => "Stale",
            _ if is_serving => "Serving",
            _ => "Building",
        };
        PlacementStatus { state: state.to_owned(), address, conditions: conditions.finish() }
    }

    fn readiness(&self, spec: &PlacementSpec, remarks: &Remarks, address: Option<&str>, conditions: &mut Conditions) {
        let sides = spec.load_balancer.iter().chain(spec.leaving.iter().map(|old| &old.load_balancer));
        let is_busy = sides.into_iter().any(|at| self.snapshot.live.busy.contains(&Lane::LoadBalancer(at.clone())));
        let was_blocked =
            self.snapshot.records.placements[&spec.claim].status.conditions.iter().any(|old| old.reason == "Blocked");
        let is_done = spec.applying.is_none() || spec.accepted.is_none();
        match (address.filter(|_| spec.published.is_some()), &remarks.blocked) {
            _ if !spec.holds_routes() => conditions.set("Ready", false, "NotPlaced", ""),
            // A failing step is being tried again.
            _ if is_busy && was_blocked && conditions.keep("Ready") => {}
            (_, Some(why)) if spec.applying.is_some() || spec.published.is_none() => {
                conditions.set("Ready", false, "Blocked", why)
            }
            (Some(address), _) if is_done => conditions.set("Ready", true, "Serving", &format!("served at {address}")),
            _ if spec.load_balancer.is_none() => conditions.set("Ready", false, "Removing", ""),
            _ => conditions.set("Ready", false, "Building", remarks.waiting.as_deref().unwrap_or_default()),
        }
    }

    pub(super) fn report_on_load_balancers(&mut self, build: &Build) {
        let records = self.snapshot.records.clone();
        let members = members(&records);
        for (id, record) in &records.load_balancers {
            let Some(layout) = build.layouts.get(id) else { continue };
            let status = self.load_balancer_status(id, record, layout, members.get(id).map_or(0, BTreeSet::len));
            if status != record.status {
                let record = LoadBalancerRecord { spec: record.spec.clone(), status };
                self.snapshot.records.load_balancers.insert(id.clone(), Arc::new(record));
            }
        }
    }

    fn load_balancer_status(
        &self,
        id: &LoadBalancerId,
        record: &LoadBalancerRecord,
        layout: &Layout,
        members: usize,
    ) -> LoadBalancerStatus {
        let existing = load_balancer(&self.snapshot, id);
        let is_settled = is_settled(&self.snapshot, id);
        let state = match existing.map(|existing| existing.state) {
            _ if record.spec.deleting => "Deleting",
            _ if record.spec.empty_since.is_some() => "Empty",
            Some(LoadBalancerState::Active) => "Active",
            Some(LoadBalancerState::Provisioning) => "Provisioning",
            Some(LoadBalancerState::Failed) => "Failed",
            None if is_settled || record.status.state.is_empty() => "Pending",
            None => &record.status.state,
        };
        let mut conditions = Conditions::after(&record.status.conditions, self.snapshot.now);
        conditions.set("Ready", state == "Active", state, "");
        match &layout.blocked {
            Some(why) => conditions.set("Blocked", true, "Blocked", why),
            None if !is_settled => drop(conditions.keep("Blocked")),
            None => {}
        }
        match self.kept.get(id) {
            Some((reason, message)) => conditions.set("Kept", true, reason, message),
            None if !is_settled && state == "Empty" => drop(conditions.keep("Kept")),
            None => {}
        }
        let rules: usize =
            existing.iter().flat_map(|existing| existing.listeners.values()).map(|one| one.rules.len()).sum();
        let recorded = &record.status;
        LoadBalancerStatus {
            state: state.to_owned(),
            dns_name: dns_name(&self.snapshot, id).filter(|_| existing.is_some() || !is_settled).map(str::to_owned),
            members: u32::try_from(members).unwrap_or(u32::MAX),
            rules: if is_settled { u32::try_from(rules).unwrap_or(u32::MAX) } else { recorded.rules },
            conditions: conditions.finish(),
        }
    }

    pub(super) fn report_on_installation(&mut self, failure: Option<&str>, build: &Build) {
        let ledger = &mut self.snapshot.records.ledger;
        ledger.auto_scaling_groups.extend(self.snapshot.network.own_auto_scaling_group.clone());
        let mut conditions = Conditions::after(&ledger.conditions, self.snapshot.now);
        match failure {
            Some(failure) => conditions.set("PolicyWorks", false, "PolicyFailed", failure),
            None => conditions.set("PolicyWorks", true, "PolicyWorks", ""),
        }
        self.troubles.extend(build.warnings.iter().cloned());
        if !self.troubles.is_empty() {
            conditions.set("Warned", true, "Warning", &self.troubles.join("; "));
        }
        ledger.conditions = conditions.finish();
    }
}

/// An Event for each condition that says something new.
fn news<'a>(id: &'a ClaimId, old: &'a [Condition], new: &'a [Condition]) -> impl Iterator<Item = Event> {
    let is_old = |one: &Condition| {
        old.iter().any(|was| (&was.kind, &was.reason, &was.message) == (&one.kind, &one.reason, &one.message))
    };
    new.iter().filter(move |one| !one.message.is_empty() && !is_old(one)).filter_map(|one| {
        let (warning, reason) = match (one.kind.as_str(), one.reason.as_str()) {
            ("Accepted", "WaitingToMove") => return None,
            ("Moving", reason) | ("Ready", reason @ ("Serving" | "Building")) => (false, reason),
            ("WaitingForDNS", "NoAnswer") => (false, "CheckingDNS"),
            ("WaitingForDNS", _) => (true, "WaitingForDNS"),
            (_, reason) => (true, reason),
        };
        Some(Event { claim: id.clone(), warning, reason: reason.to_owned(), message: one.message.clone() })
    })
}
