//! Notices a target group that gets requests and has no healthy target to send them to.

use std::time::Duration;

use super::View;
use super::group::Group;
use crate::model::{Ailment, Backend, TRAFFIC_PORT, TargetState, TargetType, Time};

/// A Service is without ready pods for a moment whenever it is new, so that much of a sweep interval is no news.
const GRACE_DIVISOR: u32 = 4;

/// An ailing group that is due to be read again. The least goes first, so what has been reported is kept true.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overdue {
    is_unconfirmed: bool,
    since: Time,
}

pub fn of(group: &mut Group, view: &View) -> Option<Ailment> {
    let earlier = group.tracked.ailing_since.take();
    let backend = group.backend.as_ref().filter(|_| group.serving)?;
    let (message, rests_on_a_read) = match no_pods(group, backend, view) {
        Some(message) => (message, false),
        None => (all_unhealthy(group, backend, earlier.is_some())?, true),
    };
    let (since, grace) = (earlier.unwrap_or(view.now), view.sweep_interval / GRACE_DIVISOR);
    group.tracked.ailing_since = Some(since);
    let is_sure = !rests_on_a_read || confirm(group, since, grace);
    Some(Ailment { message, lasts: group.clock.reached(since + grace) && is_sure })
}

/// Whether a later read has shown the same. Among many groups its next turn may be hours away, so it asks for reads at
/// doubling intervals: a short outage ends soon in the report too, and an abandoned backend costs few calls.
fn confirm(group: &mut Group, since: Time, grace: Duration) -> bool {
    let Some(read_at) = group.tracked.unchecked_since() else { return false };
    let (lasted, due) = (read_at.since(since), read_at + read_at.since(since).max(grace));
    let is_unconfirmed = lasted < grace / 2;
    group.overdue = group.clock.reached(due).then_some(Overdue { is_unconfirmed, since: due });
    !is_unconfirmed
}

fn no_pods(group: &Group, backend: &Backend, view: &View) -> Option<String> {
    let (Backend::Service(service, port), wanted, workloads) = (backend, group.wanted.as_ref()?, view.workloads?)
    else {
        return None;
    };
    let has_none = group.found.spec.target_type == TargetType::Ip
        && wanted.targets.is_empty()
        && wanted.left_out.is_empty()
        && !workloads.may_lack_endpoints
        && workloads.services.contains_key(service);
    has_none.then(|| format!("Service {service} has no ready pod for port {port}; check its selector and its pods"))
}

/// The message names no target, so that it stays the same while pods come and go. For the same reason a target
/// with no verdict yet ends no ailment.
fn all_unhealthy(group: &Group, backend: &Backend, was_ailing: bool) -> Option<String> {
    let states = || group.tracked.held().map(|target| group.tracked.state(target));
    let is_bad = |state| state == Some(TargetState::Unhealthy);
    if !states().any(is_bad) || states().any(|it| it == Some(TargetState::Healthy) || !(was_ailing || is_bad(it))) {
        return None;
    }
    let whose = match backend {
        Backend::Nodes => "the cluster's proxy".to_owned(),
        Backend::Service(..) => format!("Service {backend}"),
    };
    let check = &group.found.spec.health_check;
    let port = if check.port == TRAFFIC_PORT { "the traffic port".to_owned() } else { format!("port {}", check.port) };
    let asked = match check.path.as_str() {
        "" => format!("{} on {port}", check.protocol),
        path => format!("{} {path} on {port}, expecting {}", check.protocol, check.success_codes),
    };
    Some(format!(
        "every target of {whose} fails its health check ({asked}); mend the check or the backend, and see that \
         security groups admit the load balancer"
    ))
}
