//! Says how each load balancer stands, and the installation as a whole.

use std::sync::Arc;

use super::Pass;
use super::conditions::Conditions;
use super::retire::members;
use crate::build::{Build, Layout};
use crate::model::{
    Lane, LoadBalancerId, LoadBalancerRecord, LoadBalancerState, LoadBalancerStatus, condition, load_balancer_state,
};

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
        let existing = self.snapshot.load_balancer(id);
        let is_settled = self.snapshot.is_settled(id);
        let state = match existing.map(|existing| existing.state) {
            _ if record.spec.deleting => load_balancer_state::DELETING,
            _ if record.spec.empty_since.is_some() => load_balancer_state::EMPTY,
            Some(LoadBalancerState::Active) => load_balancer_state::ACTIVE,
            Some(LoadBalancerState::Provisioning) => load_balancer_state::PROVISIONING,
            Some(LoadBalancerState::Failed) => load_balancer_state::FAILED,
            None if is_settled || ["", load_balancer_state::PAUSED].contains(&record.status.state.as_str()) => {
                load_balancer_state::PENDING
            }
            None => &record.status.state,
        };
        let mut conditions = Conditions::after(&record.status.conditions, self.snapshot.now);
        conditions.set(condition::READY, state == load_balancer_state::ACTIVE, state, "");
        match layout.blocked.as_ref().or(layout.troubles.first()) {
            Some(why) => conditions.set(condition::BLOCKED, true, "Blocked", why),
            // Among the steps may be the failing one, to be tried again.
            None if !is_settled || has_steps => drop(conditions.keep(condition::BLOCKED)),
            None => {}
        }
        match self.kept.get(id) {
            Some((reason, message)) => conditions.set(condition::KEPT, true, reason, message),
            None if !is_settled && state == load_balancer_state::EMPTY => drop(conditions.keep(condition::KEPT)),
            None => {}
        }
        if let Some(why) = self.snapshot.records.hold(id) {
            conditions.set(condition::PAUSED, true, condition::PAUSED, &why);
        }
        if let Some(what) = self.unattributed.get(id) {
            conditions.set(condition::UNATTRIBUTED, true, "Unattributed", what);
        }
        let rules: usize =
            existing.iter().flat_map(|existing| existing.listeners.values()).map(|one| one.rules.len()).sum();
        let recorded = &record.status;
        LoadBalancerStatus {
            state: if record.paused { load_balancer_state::PAUSED } else { state }.to_owned(),
            dns_name: self.snapshot.dns_name(id).filter(|_| existing.is_some() || !is_settled).map(str::to_owned),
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
            Some(failure) => conditions.set(condition::POLICY_WORKS, false, "PolicyFailed", failure),
            None => conditions.set(condition::POLICY_WORKS, true, "PolicyWorks", ""),
        }
        self.troubles.extend(build.warnings.iter().cloned());
        if !self.troubles.is_empty() {
            conditions.set(condition::WARNED, true, "Warning", &self.troubles.join("; "));
        }
        ledger.conditions = conditions.finish();
    }
}
