//! Tries every check on one cluster. The real planner places the claims between the questions.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Check, Sample, retirement};
use crate::forecast::{assume, carry_out};
use crate::model::{ClaimId, Snapshot};
use crate::plan::{Planner, context, group_request};
use crate::policy::{
    Asker, Context, Decisions, GroupRequest, MAX_NAME_LENGTH, Memo, NameRequest, Policy, Verdict, check_grouping,
    check_name,
};
use crate::text::quote;

const EMPTY_FOR: Duration = Duration::from_secs(600);

type Results = BTreeMap<Check, Result<(), String>>;

/// A check is absent where it could not be tried.
pub(super) fn run(policy: &dyn Policy, sample: &Sample) -> Results {
    let mut results = Results::new();
    let answers = Trial::new(policy, sample).run(sample, &mut results);
    results.insert(Check::Answers, answers);
    results
}

struct Trial<'a> {
    policy: &'a dyn Policy,
    context: Context,
    snapshot: Snapshot,
}

impl<'a> Trial<'a> {
    fn new(policy: &'a dyn Policy, sample: &Sample) -> Self {
        let mut snapshot = sample.snapshot();
        assume(&mut snapshot);
        Self { policy, context: context(&snapshot), snapshot }
    }

    /// Stops at the first answer that the host would not accept.
    fn run(mut self, sample: &Sample, results: &mut Results) -> Result<(), String> {
        let whole = self.request();
        let answer = self.ask(&whole)?;
        results.insert(Check::Order, self.order(&whole, &answer)?);
        if !answer.groups.is_empty() {
            results.insert(Check::Names, self.names(&whole, &answer));
        }

        let newcomer =
            sample.ingresses.last().and_then(|last| self.snapshot.cluster.ingresses.remove_entry(&last.name));
        let first = self.ask(&self.request())?;
        let plan = Planner::default().plan(&self.snapshot, Ok(self.policy));
        carry_out(&mut self.snapshot, &plan);
        let placed = self.request();
        let again = self.ask(&placed)?;
        if let Some(load_balancer) = placed.load_balancers.first() {
            retirement(self.policy, &self.context, load_balancer, EMPTY_FOR)?;
        }
        // Only a claim that has a load balancer can be moved.
        let seated = placed.claims.iter().filter(|claim| claim.placement.is_some());
        let seated: Vec<_> = seated.map(|claim| &claim.id).collect();
        let Some((name, ingress)) = newcomer.filter(|_| !seated.is_empty()) else { return Ok(()) };
        let id = ClaimId::ingress(&name);
        results.insert(Check::Stable, unmoved(&seated, &first, &again, &format!("asked again, before {id} comes")));

        self.snapshot.cluster.ingresses.insert(name, ingress);
        let joined = self.ask(&self.request())?;
        results.insert(Check::Newcomer, unmoved(&seated, &again, &joined, &format!("when {id} comes")));
        Ok(())
    }

    fn request(&self) -> GroupRequest {
        group_request(&self.snapshot, &self.policy.stamp().name)
    }

    fn ask(&self, request: &GroupRequest) -> Result<Decisions, String> {
        let answer = self.policy.group(&self.context, request).map_err(|error| error.to_string());
        let decisions = answer.and_then(|answer| check_grouping(request, answer));
        let decisions = decisions.map_err(|fault| format!("the policy {fault}"))?;
        let void = decisions.verdicts.iter().find_map(|(id, verdict)| match verdict {
            Verdict::Void(problem) => Some(format!("for {id}, {}", problem.message)),
            _ => None,
        });
        void.map_or(Ok(decisions), Err)
    }

    fn order(&self, request: &GroupRequest, answer: &Decisions) -> Result<Result<(), String>, String> {
        let ids: Vec<_> = request.claims.iter().map(|claim| &claim.id).collect();
        let (mut reversed, mut rotated) = (request.clone(), request.clone());
        reversed.claims.reverse();
        rotated.claims.rotate_left(request.claims.len().min(1));
        let reversed = unmoved(&ids, answer, &self.ask(&reversed)?, "with the claims in reverse");
        Ok(reversed.and(unmoved(&ids, answer, &self.ask(&rotated)?, "with the first claim last")))
    }

    /// Names each group, and a sibling of the first, whose first choice may be taken.
    fn names(&self, request: &GroupRequest, answer: &Decisions) -> Result<(), String> {
        let mut memo = Memo::default();
        let mut asker = Asker::new(self.policy, self.context.clone(), &mut memo);
        for (position, group) in answer.groups.iter().enumerate() {
            let members: Vec<_> = request.claims.iter().filter(|claim| group.members.contains(&claim.id)).collect();
            let certificates =
                members.iter().flat_map(|claim| claim.named_certificates.iter().chain(&claim.discovered_certificates));
            let question = NameRequest {
                group: group.raw.clone(),
                certificates: certificates.cloned().collect(),
                scheme: members.first().map(|claim| claim.scheme).unwrap_or_default(),
                max_length: MAX_NAME_LENGTH as u32,
                ..NameRequest::default()
            };
            let about = |fault: String| format!("for the group {}, {fault}", quote(group.key.as_str()));
            let name = self.policy.name(&self.context, &question);
            let name = name.map_err(|error| about(format!("the policy {error}")))?;
            check_name(&name).map_err(about)?;
            if position == 0 {
                let sibling = asker.name(NameRequest { shard: 1, ..question }, |other| other == name);
                sibling.map_err(|fault| about(format!("{fault}; mix `shard` and `attempt` into the name")))?;
            }
        }
        Ok(())
    }
}

fn unmoved(claims: &[&ClaimId], before: &Decisions, after: &Decisions, when: &str) -> Result<(), String> {
    let place = |decisions: &Decisions, id| match decisions.verdicts.get(id) {
        Some(Verdict::Member(index)) => format!("the group {:?}", decisions.groups[*index].key),
        Some(Verdict::Evict(_)) => "an eviction".to_owned(),
        _ => "a refusal".to_owned(),
    };
    claims.iter().try_for_each(|id| match (place(before, *id), place(after, *id)) {
        (old, new) if old == new => Ok(()),
        (old, new) => Err(format!("{when}, {id} goes from {old} to {new}")),
    })
}
