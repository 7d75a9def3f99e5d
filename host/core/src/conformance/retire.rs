//! Follows a policy's verdicts on an empty load balancer through time.

use std::time::Duration;

use crate::policy::{Context, LoadBalancerView, Policy, RetireRequest, Retirement, no_extra};
use crate::text::quote;

/// A policy that wants to be asked more often than this is asked once more, at the end.
const MAX_QUESTIONS: usize = 100;

/// The verdict that stands when the load balancer, emptied now, has been empty for `after`. As in the controller,
/// the policy is asked again only at the times that it names.
pub fn retirement(
    policy: &dyn Policy,
    context: &Context,
    load_balancer: &LoadBalancerView,
    after: Duration,
) -> Result<Retirement, String> {
    let mut load_balancer = load_balancer.clone();
    let former_members = std::mem::take(&mut load_balancer.members);
    let request = RetireRequest { load_balancer, empty_since: context.now, former_members };
    let ask = |now| {
        let answer = policy.retire(&Context { now, ..context.clone() }, &request).map_err(|error| error.to_string());
        answer.and_then(usable).map_err(|fault| format!("asked about an empty load balancer, the policy {fault}"))
    };
    let (mut now, end) = (context.now, context.now + after);
    for _ in 0..MAX_QUESTIONS {
        let answer = ask(now)?;
        match answer.ask_again_at.map(|time| time.max(now + Duration::from_secs(1))) {
            Some(time) if answer.verdict == "keep" && time <= end => now = time,
            _ => return Ok(answer),
        }
    }
    ask(end)
}

fn usable(answer: Retirement) -> Result<Retirement, String> {
    no_extra(&answer.extra)?;
    match answer.verdict.as_str() {
        "keep" | "delete" => Ok(answer),
        other => Err(format!("gave the unknown verdict {}", quote(other))),
    }
}
