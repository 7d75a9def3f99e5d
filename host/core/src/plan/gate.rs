//! Decides which moves and evictions may begin: the settling time, the budget, pins and approval.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::budget::Budget;
use crate::claims::Claims;
use crate::fit::{Fit, fixed, settings};
use crate::model::{
    ClaimId, GroupKey, Ledger, LoadBalancerId, PendingMove, PlacementSpec, PolicyStamp, Snapshot, Time, WaitingPlan,
    digest,
};
use crate::policy::{Decisions, Verdict};
use crate::text::{count, quote, some};

/// A claim that tightens its access waits only long enough for one `kubectl apply` to reach its neighbours too.
const SHORT_SETTLE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Gate {
    pub open: BTreeSet<ClaimId>,
    pub held: BTreeMap<ClaimId, Hold>,
    pub wake_at: Vec<Time>,
}

pub(super) struct Hold {
    pub pending: PendingMove,
    pub why: String,
}

struct Candidate<'a> {
    id: &'a ClaimId,
    record: &'a PlacementSpec,
    from: &'a LoadBalancerId,
    pending: PendingMove,
    /// How long it waits after the last edit that makes someone leave its load balancer.
    settle: Duration,
    pinned: bool,
    /// Its move tightens its access.
    exposed: bool,
}

pub(super) struct Keeper<'a> {
    pub snapshot: &'a Snapshot,
    pub claims: &'a Claims,
    pub decisions: &'a Decisions,
    /// The fit in which every claim may move.
    pub fit: &'a Fit,
    pub policy: &'a PolicyStamp,
}

impl<'a> Keeper<'a> {
    pub fn decide(&self, ledger: &mut Ledger) -> Gate {
        let mut gate = Gate::default();
        let candidates = self.candidates(&mut gate);
        let mut last_edit: BTreeMap<&LoadBalancerId, Time> = BTreeMap::new();
        for candidate in candidates.iter().filter(|candidate| candidate.pending.by_edit) {
            let last = last_edit.entry(candidate.from).or_default();
            *last = candidate.pending.since.max(*last);
        }
        let mut plan = Vec::new();
        for mut candidate in candidates {
            let last = last_edit.get(candidate.from).filter(|_| !candidate.exposed).unwrap_or(&candidate.pending.since);
            let ready_at = *last + candidate.settle;
            let approved = self.plan_of(&candidate).is_some_and(|id| self.snapshot.approved_plans.contains(id));
            if !approved && ready_at > self.snapshot.now {
                gate.wake_at.push(ready_at);
                candidate.pending.plan = None;
                gate.hold(candidate, format!("waits until {ready_at} (--move-settle), in case its neighbours follow"));
            } else if approved || (candidate.pending.by_edit && !candidate.pinned) {
                gate.open.insert(candidate.id.clone());
            } else {
                plan.push(candidate);
            }
        }
        ledger.waiting_plan = self.weigh(plan, ledger, &mut gate);
        gate
    }

    fn candidates(&self, gate: &mut Gate) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for (id, placement) in &self.snapshot.records.placements {
            let record = &placement.spec;
            let Some(from) = &record.load_balancer else { continue };
            if self.snapshot.records.hold(from).is_some() {
                continue;
            }
            let seat = self.fit.seats.get(id).filter(|seat| seat.at != *from);
            // Of a claim that is out of view the policy may have seen too little to judge it.
            let evicted = matches!(self.decisions.verdicts.get(id), Some(Verdict::Evict(_)));
            if seat.is_none() && (!evicted || self.claims.all[id].is_out_of_view()) {
                continue;
            }
            // Going back before the new address is out changes no DNS name. A move that was under way when its
            // Placement was lost has been let through before.
            let resumes = |at| record.found_at().is_some() && record.leaving.iter().any(|it| it.load_balancer == at);
            if seat.is_some_and(|seat| record.published.as_ref() == Some(&seat.at) || resumes(seat.at.clone())) {
                gate.open.insert(id.clone());
                continue;
            }
            let pending = self.pending(id, record, seat.and_then(|seat| seat.key.clone()));
            let sides =
                seat.and_then(|seat| self.fit.load_balancers.get(from).zip(self.fit.load_balancers.get(&seat.at)));
            let exposed =
                sides.is_some_and(|(old, new)| settings::widens(self.snapshot, &new.settings, &old.settings).is_some());
            // Settling lets a load balancer be kept, which a new scheme, type or address rules out.
            let keepable = record.published.is_some()
                && sides.is_some_and(|(old, new)| {
                    fixed::obstacle(old, true, new.load_balancer_type, &new.settings).is_none()
                });
            let settle = match (pending.by_edit && keepable, exposed) {
                (false, _) => Duration::ZERO,
                (true, true) => self.snapshot.options.move_settle.min(SHORT_SETTLE),
                (true, false) => self.snapshot.options.move_settle,
            };
            let pinned = self.claims.all[id].wanted().or(record.latest()).is_some_and(|config| config.pinned)
                || (!pending.by_edit && self.fit.load_balancers.get(from).is_some_and(|it| it.adopted_from.is_some()));
            candidates.push(Candidate { id, record, from, pending, settle, pinned, exposed });
        }
        candidates
    }

    fn pending(&self, id: &ClaimId, record: &PlacementSpec, key: Option<GroupKey>) -> PendingMove {
        let edited = record.key.is_some() && self.claims.all[id].is_edited_since(&record.revision);
        let same_policy = self.snapshot.records.ledger.policy.as_ref() == Some(self.policy);
        let fresh = PendingMove { key, since: self.snapshot.now, by_edit: edited && same_policy, plan: None };
        record.pending.clone().filter(|pending| pending.key == fresh.key).unwrap_or(fresh)
    }

    /// Lets the whole plan through on the budget, or holds all of it.
    fn weigh(&self, plan: Vec<Candidate>, ledger: &mut Ledger, gate: &mut Gate) -> Option<WaitingPlan> {
        let limit = self.snapshot.options.auto_approve_moves;
        let mut budget = Budget { drawn: &mut ledger.moves, limit, now: self.snapshot.now };
        let keys: Vec<String> = plan.iter().map(Candidate::budget_key).collect();
        let pinned: Vec<_> = plan.iter().filter(|candidate| candidate.pinned).map(|candidate| candidate.id).collect();
        let found: Vec<_> = plan.iter().filter(|one| one.record.key.is_none()).map(|candidate| candidate.id).collect();
        if pinned.is_empty() && found.is_empty() && budget.draw(&keys) {
            gate.open.extend(plan.iter().map(|candidate| candidate.id.clone()));
            return None;
        }
        gate.wake_at.extend(budget.grows_at());
        let reason = match pinned.is_empty() {
            true if !found.is_empty() => format!("it moves what has lost a record: {}", some(found)),
            true => {
                format!("it has {}, and --auto-approve-moves has {} left", count(plan.len(), "move"), budget.left())
            }
            false => format!("it moves what is pinned or was adopted: {}", some(pinned)),
        };
        let changes: Vec<String> = plan.iter().map(|candidate| self.describe(candidate)).collect();
        let id = self.plan_id(&plan);
        let waiting = WaitingPlan {
            id: id.clone(),
            reason,
            count: u32::try_from(changes.len()).unwrap_or(u32::MAX),
            changes: changes.into_iter().take(100).collect(),
        };
        for mut candidate in plan {
            candidate.pending.plan = Some(id.clone());
            gate.hold(candidate, format!("waits for approval: berth policy approve {id}"));
        }
        Some(waiting)
    }

    /// A plan that has only lost moves keeps its id, so that an approval on its way through review still counts.
    fn plan_id(&self, plan: &[Candidate]) -> String {
        let earlier = self.snapshot.records.ledger.waiting_plan.as_ref().map(|waiting| &waiting.id);
        if let Some(id) = earlier.filter(|id| plan.iter().all(|one| self.plan_of(one) == Some(id))) {
            return id.clone();
        }
        let asked = plan.iter().map(|one| format!("{} {:?} {}", one.budget_key(), one.pending.key, one.pending.since));
        digest(&[&asked.collect::<Vec<_>>().join("\n")], 10) + &self.policy_mark()
    }

    /// The plan that it was last in, unless another policy made that: one key can stand for quite another group there.
    fn plan_of<'c>(&self, candidate: &'c Candidate) -> Option<&'c String> {
        candidate.pending.plan.as_ref().filter(|id| id.ends_with(&self.policy_mark()))
    }

    /// Ends a plan's id, so a Placement tells whose plan it waits for even where a crash left the ledger ahead of it.
    fn policy_mark(&self) -> String {
        digest(&[&self.policy.name, &self.policy.digest, &self.policy.settings_digest], 6)
    }

    fn describe(&self, candidate: &Candidate) -> String {
        let from = self.fit.load_balancers.get(candidate.from).map_or(candidate.from.as_str(), |spec| &spec.name);
        match &candidate.pending.key {
            Some(key) => format!("move {} from {from} to the group {}", candidate.id, quote(key.as_str())),
            None => format!("evict {} from {from}", candidate.id),
        }
    }
}

impl Candidate<'_> {
    fn budget_key(&self) -> String {
        format!("{} {} {}", self.id, self.from, self.record.since.unwrap_or_default().millis())
    }
}

impl Gate {
    fn hold(&mut self, candidate: Candidate, why: String) {
        let what = match &candidate.pending.key {
            Some(key) => format!("its move to another load balancer, in the group {},", quote(key.as_str())),
            None => "its eviction".to_owned(),
        };
        let hold = Hold { pending: candidate.pending, why: format!("{what} {why}") };
        self.held.insert(candidate.id.clone(), hold);
    }
}
