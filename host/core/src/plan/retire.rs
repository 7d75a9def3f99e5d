//! Keeps each load balancer's record current, and decides when an empty one goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Pass;
use super::budget::Budget;
use crate::build::Build;
use crate::model::{ClaimId, LoadBalancerId, LoadBalancerSpec, Records, Time, condition, tags};
use crate::policy::{Asker, RetireRequest, load_balancer_view};

const MAX_FORMER_MEMBERS: usize = 100;

/// A create call whose reply was lost may take this long to show in a list.
const VISIBILITY: Duration = Duration::from_secs(120);

/// The claims that are placed on each load balancer, or have routes on it still, in order.
pub(super) fn members(records: &Records) -> BTreeMap<&LoadBalancerId, Vec<&ClaimId>> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, placement) in &records.placements {
        for at in placement.spec.sides() {
            members.entry(at).or_default().push(id);
        }
    }
    members.values_mut().for_each(Vec::dedup);
    members
}

impl Pass {
    /// `asker` is absent while the policy is failing.
    pub(super) fn retire(&mut self, stored: &Records, build: &Build, mut asker: Option<&mut Asker>) {
        self.date_deletions();
        let records = self.snapshot.records.clone();
        let (before, after) = (members(stored), members(&records));
        let nobody = Vec::new();
        for (id, record) in &records.load_balancers {
            let mut spec = record.spec.clone();
            let present = after.get(id).unwrap_or(&nobody);
            remember(&mut spec, before.get(id).unwrap_or(&nobody), present);
            self.observe(id, &mut spec);
            if present.is_empty() && spec.namespaces.iter().all(|namespace| self.snapshot.options.watches(namespace)) {
                if build.layouts.get(id).is_some_and(|layout| layout.gone) {
                    self.snapshot.records.load_balancers.remove(id);
                    continue;
                }
                spec.namespaces.clear();
                let since = *spec.empty_since.get_or_insert(self.snapshot.now);
                if self.snapshot.is_settled(id) {
                    let kept = self.reason_to_keep(id, &spec, since, asker.as_deref_mut());
                    spec.deleting = kept.is_none();
                    self.kept.extend(kept.map(|reason| (id.clone(), reason)));
                }
            }
            if let Some(record) = self.snapshot.records.load_balancers.get_mut(id).filter(|record| record.spec != spec)
            {
                Arc::make_mut(record).spec = spec;
            }
        }
        if let Some(asker) = asker {
            asker.forget_retirements_but(|id| records.load_balancers.contains_key(id) && !after.contains_key(id));
        }
    }

    /// A deletion can come long after it was drawn for, so its hour begins again when it is first seen done.
    fn date_deletions(&mut self) {
        let records = self.snapshot.records.load_balancers.iter();
        let due = records.filter(|(_, record)| record.spec.deleting && record.status.dns_name.is_some());
        let done = due.filter(|(id, _)| self.snapshot.is_settled(id) && self.snapshot.load_balancer(id).is_none());
        let arns: Vec<_> = done.filter_map(|(_, record)| record.spec.arn.as_ref().map(ToString::to_string)).collect();
        self.snapshot.records.ledger.deletions.extend(arns.into_iter().map(|arn| (arn, self.snapshot.now)));
    }

    fn observe(&self, id: &LoadBalancerId, spec: &mut LoadBalancerSpec) {
        let inventory = &self.snapshot.inventory;
        if let Some(existing) = self.snapshot.load_balancer(id) {
            (spec.arn, spec.name) = (Some(existing.arn.clone()), existing.name.clone());
        }
        if self.snapshot.is_settled(id) {
            let held = inventory.holdings.get(id);
            spec.adopted_target_groups.retain(|name| held.is_some_and(|held| held.target_groups.contains_key(name)));
        }
        let Ok(groups) = inventory.security_groups.get() else { return };
        if spec.dropped_tags.is_empty() || !self.snapshot.is_settled(id) {
            return;
        }
        let holdings = inventory.holdings.get(id).into_iter();
        let on_elb = holdings.flat_map(|has| {
            has.load_balancer.iter().map(|one| &one.tags).chain(has.target_groups.values().map(|one| &one.tags))
        });
        let ours = |tags: &&_| tags::owner(&self.snapshot.installation, tags).as_ref() == Some(id);
        let tagged: Vec<_> = on_elb.chain(groups.values().map(|group| &group.tags).filter(ours)).collect();
        spec.dropped_tags.retain(|key| tagged.iter().any(|tags| tags.contains_key(key)));
    }

    /// Draws on the deletion budget where there is none.
    fn reason_to_keep(
        &mut self,
        id: &LoadBalancerId,
        spec: &LoadBalancerSpec,
        empty_since: Time,
        asker: Option<&mut Asker>,
    ) -> Option<(&'static str, String)> {
        let now = self.snapshot.now;
        if let Some(why) = self.snapshot.records.hold(id) {
            return Some((condition::PAUSED, why));
        }
        if !spec.unattributed.is_empty() {
            return Some(("Unattributed", "it may serve a claim that has lost its record".to_owned()));
        }
        let Some(existing) = self.snapshot.load_balancer(id) else {
            if spec.deleting || spec.arn.is_some() || now >= empty_since + VISIBILITY {
                return None;
            }
            self.wake_at.push(empty_since + VISIBILITY);
            return Some((
                "NeverSeen",
                "the record stays for a while, in case AWS made the load balancer after all".to_owned(),
            ));
        };
        let Some(asker) = asker else {
            return Some(("WaitingForPolicy", "nothing is deleted while the policy is failing".to_owned()));
        };
        let view = load_balancer_view(id, spec, Vec::new());
        let answer = asker.retire(RetireRequest {
            load_balancer: view,
            empty_since,
            former_members: spec.former_members.clone(),
        });
        if !answer.delete {
            return Some(("KeptByPolicy", answer.reason));
        }
        if existing.deletion_protection {
            return Some((
                "DeletionProtection",
                "deletion protection is on, and Berth never switches it off".to_owned(),
            ));
        }
        let key = existing.arn.to_string();
        let limit = self.snapshot.options.max_deletions_per_hour;
        let mut budget = Budget { drawn: &mut self.snapshot.records.ledger.deletions, limit, now };
        if budget.draw(&[key]) {
            return None;
        }
        self.wake_at.extend(budget.grows_at());
        Some(("DeletionBudget", format!("--max-deletions-per-hour ({limit}) is used up")))
    }
}

fn remember(spec: &mut LoadBalancerSpec, before: &[&ClaimId], present: &[&ClaimId]) {
    let lacks = |all: &[&ClaimId], id: &ClaimId| all.binary_search(&id).is_err();
    spec.former_members.retain(|id| lacks(present, id) && lacks(before, id));
    spec.former_members.extend(before.iter().copied().filter(|id| lacks(present, id)).cloned());
    let excess = spec.former_members.len().saturating_sub(MAX_FORMER_MEMBERS);
    spec.former_members.drain(..excess);
}
