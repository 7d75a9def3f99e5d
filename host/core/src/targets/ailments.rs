//! Notices a target group that gets requests and has no healthy target to send them to. It causes no read of its own.

use super::View;
use super::group::Group;
use crate::model::{Ailment, Backend, TargetState, TargetType};

/// A Service is without ready pods for a moment whenever it is new, so that much of a sweep interval is no news.
const GRACE_DIVISOR: u32 = 4;

pub fn of(group: &mut Group, view: &View) -> Option<Ailment> {
    let message = group.backend.as_ref().filter(|_| group.serving);
    let message = message.and_then(|backend| no_pods(group, backend, view).or_else(|| all_unhealthy(group, backend)));
    let since = message.as_ref().map(|_| group.tracked.ailing_since.unwrap_or(view.now));
    group.tracked.ailing_since = since;
    Some(Ailment { message: message?, lasts: group.clock.reached(since? + view.sweep_interval / GRACE_DIVISOR) })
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

/// The message names no target, so that it stays the same while pods come and go.
fn all_unhealthy(group: &Group, backend: &Backend) -> Option<String> {
    let tracked = &group.tracked;
    tracked.held().next()?;
    if tracked.held().any(|target| tracked.state(target) != Some(TargetState::Unhealthy)) {
        return None;
    }
    let whose = match backend {
        Backend::Nodes => "the cluster's proxy".to_owned(),
        Backend::Service(..) => format!("Service {backend}"),
    };
    let check = &group.found.spec.health_check;
    let port =
        if check.port == "traffic-port" { "the traffic port".to_owned() } else { format!("port {}", check.port) };
    let asked = match check.path.as_str() {
        "" => format!("{} on {port}", check.protocol),
        path => format!("{} {path} on {port}, expecting {}", check.protocol, check.success_codes),
    };
    Some(format!(
        "every target of {whose} fails its health check ({asked}); mend the check or the backend, and see that \
         security groups admit the load balancer"
    ))
}
