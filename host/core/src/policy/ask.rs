//! Calls the policy, but only when something that it can see has changed or a time that it named has come.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::check::{self, Decisions, MAX_NAME_LENGTH, MAX_REASON_LENGTH, Verdict};
use super::{ClaimView, Context, GroupRequest, NameRequest, Policy, PolicyError, RetireRequest};
use crate::claims::Problem;
use crate::model::{ClaimId, LoadBalancerId, PolicyStamp, Time};
use crate::text::{line, quote};

/// How many calls the search for claims that break the policy may take.
const SEARCH_CALLS: usize = 64;
const NAME_ATTEMPTS: u32 = 10;
/// How often a policy may change its answer on seeing nothing but the effect of its last one, before it must wait.
const FREE_ECHOES: u32 = 4;
const SOONEST: Duration = Duration::from_secs(1);
const AFTER_TIMEOUT: Duration = Duration::from_secs(30);

/// The last questions and their answers. Losing it costs only calls.
#[derive(Clone, Default)]
pub(crate) struct Memo {
    stamp: PolicyStamp,
    grouping: Option<Grouped>,
    /// Claims that break the policy all alone.
    culprits: BTreeMap<ClaimId, (Arc<ClaimView>, PolicyError)>,
    names: Vec<(NameRequest, Result<String, PolicyError>)>,
    retirements: BTreeMap<LoadBalancerId, (RetireRequest, Retired)>,
}

#[derive(Clone)]
struct Grouped {
    request: GroupRequest,
    answer: Result<Arc<Decisions>, String>,
    at: Time,
    again_at: Option<Time>,
    echoes: u32,
}

#[derive(Clone)]
pub(crate) struct Retired {
    pub delete: bool,
    pub reason: String,
    again_at: Option<Time>,
}

pub(crate) struct Asker<'a> {
    policy: &'a dyn Policy,
    context: Context,
    memo: &'a mut Memo,
    /// When to ask again though nothing has changed.
    pub wake_at: Vec<Time>,
}

impl<'a> Asker<'a> {
    pub fn new(policy: &'a dyn Policy, context: Context, memo: &'a mut Memo) -> Self {
        if memo.stamp != *policy.stamp() {
            *memo = Memo { stamp: policy.stamp().clone(), ..Memo::default() };
        }
        Self { policy, context, memo, wake_at: Vec::new() }
    }

    pub fn stamp(&self) -> &'a PolicyStamp {
        self.policy.stamp()
    }

    pub fn group(&mut self, request: GroupRequest) -> Result<Arc<Decisions>, String> {
        let now = self.context.now;
        let mut echoes = 0;
        if let Some(last) = self.memo.grouping.as_ref().filter(|last| last.again_at.is_none_or(|time| time > now)) {
            let pause = last.echoes.checked_sub(FREE_ECHOES).map_or(0, |excess| 1 << excess.min(9));
            let resume_at = last.at + Duration::from_secs(pause);
            let same = last.request == request;
            let echo = !same && is_echo(&last.request, &request);
            if same || (echo && resume_at > now) {
                self.wake_at.extend(last.again_at.into_iter().chain(echo.then_some(resume_at)));
                return last.answer.clone();
            }
            echoes = if echo { last.echoes + 1 } else { 0 };
        }
        self.memo.names.clear();
        let (answer, again_at) = match self.decide(&request) {
            Ok(Ok(decisions)) => {
                let again_at = decisions.ask_again_at.map(|time| time.max(now + SOONEST));
                (Ok(Arc::new(decisions)), again_at)
            }
            Ok(Err(fault)) => (Err(fault), None),
            Err(error) => {
                self.memo.culprits.clear();
                (Err(describe(&error)), self.retry_at(&error))
            }
        };
        let answer = answer.map_err(|fault| format!("the policy {} {fault}", quote(&self.stamp().name)));
        if self.memo.grouping.as_ref().is_some_and(|last| last.answer == answer) {
            echoes = 0;
        }
        self.wake_at.extend(again_at);
        self.memo.grouping = Some(Grouped { request, answer: answer.clone(), at: now, again_at, echoes });
        answer
    }

    /// Asks about all the claims, or failing that about those that do not break the policy alone.
    fn decide(&mut self, request: &GroupRequest) -> Result<Result<Decisions, String>, PolicyError> {
        let earlier = std::mem::take(&mut self.memo.culprits);
        let unchanged = request.claims.iter().filter_map(|view| earlier.get(&view.id).filter(|old| old.0 == *view));
        // Asked alone once more, since a namespace or the time may have been the cause.
        for (view, _) in unchanged {
            self.search(request, std::slice::from_ref(view), &mut 1);
        }
        let mut rest = self.without_culprits(request);
        let answer = match self.policy.group(&self.context, rest.as_ref().unwrap_or(request)) {
            Ok(answer) => answer,
            Err(error @ PolicyError::TimedOut(_)) => return Err(error),
            Err(error) => {
                if self.policy.group(&self.context, &only(request, &[])).is_err() {
                    return Err(error);
                }
                let known = self.memo.culprits.len();
                self.search(request, &rest.as_ref().unwrap_or(request).claims, &mut { SEARCH_CALLS });
                rest = self.without_culprits(request).filter(|_| self.memo.culprits.len() > known);
                let Some(rest) = &rest else { return Err(error) };
                self.policy.group(&self.context, rest)?
            }
        };
        let asked = rest.as_ref().unwrap_or(request);
        if let Some((_, error)) = self.memo.culprits.values().next().filter(|_| asked.claims.is_empty()) {
            return Err(error.clone());
        }
        Ok(check::grouping(asked, answer).map(|mut decisions| {
            for (id, (_, error)) in &self.memo.culprits {
                let message = format!("given this claim, the policy {}", describe(error));
                decisions.verdicts.insert(id.clone(), Verdict::Refuse(Problem::new("BreaksPolicy", message)));
            }
            decisions
        }))
    }

    fn search(&mut self, request: &GroupRequest, suspects: &[Arc<ClaimView>], calls: &mut usize) {
        if *calls == 0 || suspects.is_empty() {
            return;
        }
        *calls -= 1;
        match (self.policy.group(&self.context, &only(request, suspects)), suspects) {
            (Ok(_), _) => {}
            (Err(PolicyError::TimedOut(_)), _) => *calls = 0,
            (Err(error), [view]) => drop(self.memo.culprits.insert(view.id.clone(), (view.clone(), error))),
            (Err(_), _) => {
                let (first, second) = suspects.split_at(suspects.len() / 2);
                self.search(request, first, calls);
                self.search(request, second, calls);
            }
        }
    }

    fn without_culprits(&self, request: &GroupRequest) -> Option<GroupRequest> {
        let innocent = request.claims.iter().filter(|view| !self.memo.culprits.contains_key(&view.id));
        (!self.memo.culprits.is_empty()).then(|| only(request, &innocent.cloned().collect::<Vec<_>>()))
    }

    /// Gives the first legal name that is not taken, and its attempt.
    pub fn name(&mut self, mut request: NameRequest, taken: impl Fn(&str) -> bool) -> Result<(String, u32), String> {
        request.max_length = MAX_NAME_LENGTH as u32;
        let mut fault = String::new();
        for _ in 0..NAME_ATTEMPTS {
            let known = self.memo.names.iter().find(|(asked, _)| *asked == request).map(|(_, answer)| answer.clone());
            let answer = known.unwrap_or_else(|| {
                let answer = self.policy.name(&self.context, &request);
                match answer.as_ref().err().and_then(|error| self.retry_at(error)) {
                    Some(time) => self.wake_at.push(time),
                    None => self.memo.names.push((request.clone(), answer.clone())),
                }
                answer
            });
            let name = answer.map_err(|error| format!("asked for a name, the policy {}", describe(&error)))?;
            fault = match check::check_name(&name) {
                Err(fault) => fault,
                Ok(()) if taken(&name) => format!("{name} is taken"),
                Ok(()) => return Ok((name, request.attempt)),
            };
            request.attempt = request.attempt.saturating_add(1);
        }
        Err(format!("the policy gave no usable name in {NAME_ATTEMPTS} attempts: {fault}"))
    }

    /// Anything but a clear `delete` keeps the load balancer.
    pub fn retire(&mut self, request: RetireRequest) -> Retired {
        let now = self.context.now;
        let id = request.load_balancer.id.clone();
        let known = self.memo.retirements.get(&id);
        let known = known.filter(|(asked, answer)| *asked == request && answer.again_at.is_none_or(|time| time > now));
        let answer = known.map(|(_, answer)| answer.clone()).unwrap_or_else(|| self.ask_to_retire(&request));
        self.wake_at.extend(answer.again_at);
        self.memo.retirements.insert(id, (request, answer.clone()));
        answer
    }

    fn ask_to_retire(&self, request: &RetireRequest) -> Retired {
        let keep = |fault: String, again_at| Retired { delete: false, reason: format!("the policy {fault}"), again_at };
        let answer = match self.policy.retire(&self.context, request) {
            Ok(answer) => answer,
            Err(error) => return keep(describe(&error), self.retry_at(&error)),
        };
        let reason = line(&answer.reason, MAX_REASON_LENGTH);
        let again_at = answer.ask_again_at.map(|time| time.max(self.context.now + SOONEST));
        match (check::no_extra(&answer.extra), answer.verdict.as_str()) {
            (Err(fault), _) => keep(fault, None),
            (Ok(()), "delete") => Retired { delete: true, reason, again_at: None },
            (Ok(()), "keep") => keep(format!("keeps it: {reason}"), again_at),
            (Ok(()), other) => keep(format!("gave the unknown verdict {}", quote(other)), None),
        }
    }

    pub fn forget_retirements_but(&mut self, keep: impl Fn(&LoadBalancerId) -> bool) {
        self.memo.retirements.retain(|id, _| keep(id));
    }

    fn retry_at(&self, error: &PolicyError) -> Option<Time> {
        matches!(error, PolicyError::TimedOut(_)).then(|| self.context.now + AFTER_TIMEOUT)
    }
}

fn describe(error: &PolicyError) -> String {
    line(&error.to_string(), MAX_REASON_LENGTH)
}

/// The request as it would be with these claims and their namespaces alone.
fn only(request: &GroupRequest, claims: &[Arc<ClaimView>]) -> GroupRequest {
    let names: std::collections::BTreeSet<&str> = claims.iter().map(|view| view.id.namespace()).collect();
    GroupRequest {
        claims: claims.to_vec(),
        namespaces: request.namespaces.iter().filter(|view| names.contains(view.name.as_str())).cloned().collect(),
        load_balancers: request.load_balancers.clone(),
        quotas: request.quotas,
    }
}

/// Whether two requests differ only in where things are, which is the policy's own doing.
fn is_echo(old: &GroupRequest, new: &GroupRequest) -> bool {
    let unplaced = |view: &ClaimView| ClaimView { placement: None, ..view.clone() };
    (&old.namespaces, old.quotas, old.claims.len()) == (&new.namespaces, new.quotas, new.claims.len())
        && old.claims.iter().zip(&new.claims).all(|(old, new)| old == new || unplaced(old) == unplaced(new))
}
