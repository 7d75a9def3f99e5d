//! Says how each load balancer stands, and the installation as a whole.

use std::sync::Arc;

use super::Pass;
use super::conditions::Conditions;
use super::progress::{dns_name, load_balancer};
use super::retire::{is_settled, members};
use super::status::PAUSED;
use crate::build::{Build, Layout};
use crate::model::{Lane, LoadBalancerId, LoadBalancerRecord, LoadBalancerState, LoadBalancerStatus};

impl Pass {
    pub(super) fn report_on_load_balancers(&mut self, build: &Build) {
        let records = self.snapshot.records.clone();
        let members = members(&records);
        for (id, record) in &records.load_balancers {
            let Some(layout) = build.layouts.get(id) else { continue };
            let has_steps = build.lanes.contains_key(&Lane::LoadBalancer(id.clone()));
            let status = self.load_balancer_status(id, record, layout, members.get(id).map_or(0, Vec::len), has_steps);
            if status != record.status {
                let record = LoadBalancerRecord { status, ..(**record).clone() };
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
        has_steps: bool,
    ) -> LoadBalancerStatus {
        let existing = load_balancer(&self.snapshot, id);
        let is_settled = is_settled(&self.snapshot, id);
        let state = match existing.map(|existing| existing.state) {
            _ if record.spec.deleting => "Deleting",
            _ if record.spec.empty_since.is_some() => "Empty",
            Some(LoadBalancerState::Active) => "Active",
            Some(LoadBalancerState::Provisioning) => "Provisioning",
            Some(LoadBalancerState::Failed) => "Failed",
            None if is_settled || ["", PAUSED].contains(&record.status.state.as_str()) => "Pending",
            None => &record.status.state,
        };
        let mut conditions = Conditions::after(&record.status.conditions, self.snapshot.now);
        conditions.set("Ready", state == "Active", state, "");
        match layout.blocked.as_ref().or(layout.troubles.first()) {
            Some(why) => conditions.set("Blocked", true, "Blocked", why),
            // Among the steps may be the failing one, to be tried again.
            None if !is_settled || has_steps => drop(conditions.keep("Blocked")),
            None => {}
        }
        match self.kept.get(id) {
            Some((reason, message)) => conditions.set("Kept", true, reason, message),
            None if !is_settled && state == "Empty" => drop(conditions.keep("Kept")),
            None => {}
        }
        if let Some(why) = self.snapshot.records.hold(id) {
            conditions.set(PAUSED, true, PAUSED, &why);
        }
        if let Some(what) = self.unattributed.get(id) {
            conditions.set("Unattributed", true, "Unattributed", what);
        }
        let rules: usize =
            existing.iter().flat_map(|existing| existing.listeners.values()).map(|one| one.rules.len()).sum();
        let recorded = &record.status;
        LoadBalancerStatus {
            state: if record.paused { PAUSED } else { state }.to_owned(),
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
