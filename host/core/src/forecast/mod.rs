//! Runs the planner ahead, in memory, to show where things would end: for `berth plan` and for a shadow policy.

mod assume;
mod dns;
mod imports;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use assume::ASSUMED_SUBNET;
pub use assume::{assume, assume_extras, assume_unread, offline};
pub use dns::RecordReport;
pub use imports::ImportReport;
pub use report::*;

use crate::build::{self, Layout};
use crate::model::{GroupKey, Health, Live, LoadBalancerId, Nameable, Records, Snapshot, WebAclSeen};
use crate::plan::{Plan, Planner, finalizer};
use crate::policy::Policy;
use crate::swap;

/// Waits that end within this time are run through: settling, draining, and keeping an empty load balancer.
const HORIZON: Duration = Duration::from_secs(24 * 3600);

/// Only a policy that keeps changing its mind needs more.
const MAX_REGROUPINGS: usize = 50;

/// A policy may ask to be woken every second while it keeps an empty load balancer.
const MAX_PASSES: usize = 1000;

pub struct Forecast {
    pub report: Report,
    /// How things stand at the end.
    pub snapshot: Snapshot,
    pub layouts: BTreeMap<LoadBalancerId, Arc<Layout>>,
}

/// Takes it that AWS accepts every step, that targets turn healthy, that DNS follows and that plans are approved.
pub fn forecast(start: &Snapshot, policy: &dyn Policy) -> Forecast {
    let mut snapshot = Snapshot { live: Live { assumes_secrets: true, ..Live::default() }, ..start.clone() };
    snapshot.live.leaves.clone_from(&start.live.leaves);
    snapshot.options.move_dns_check = false;
    let unread = Nameable::ALL.into_iter().filter(|kind| start.inventory.extras.is_unread(*kind));
    snapshot.inventory.extras.assumed.extend(unread);
    let mut planner = Planner::comparing_names();
    let mut report = Report::default();
    let (mut passes, mut regroupings) = (0, 0);
    let plan = loop {
        passes += 1;
        let plan = planner.plan(&snapshot, Ok(policy));
        report.note_pass(start, &plan);
        if passes == 1 && report.policy_error.is_none() && swap::is_swap(start, policy.stamp()) {
            let fault = swap::fault(start, &plan);
            report.policy_error =
                fault.map(|fault| format!("the policy would fail its trial and not take over: {fault}"));
        }
        regroupings += usize::from(!seats(&snapshot.records).eq(seats(&plan.records)));
        if regroupings == MAX_REGROUPINGS {
            report.warnings.push(Remark::general("things do not come to rest: the policy keeps changing its mind"));
            break plan;
        }
        if passes == MAX_PASSES {
            report.warnings.push(Remark::general(&format!("this looks ahead only as far as {}", snapshot.now)));
            break plan;
        }
        if carry_out(&mut snapshot, &plan) | imports::assume(&mut snapshot, &mut report.assumptions) {
            continue;
        }
        match plan.wake_at.filter(|time| *time <= start.now + HORIZON && is_waiting(&snapshot)) {
            Some(time) => snapshot.now = time,
            None => break plan,
        }
    };
    report.assumptions.extend(assume::assumed_secrets(&plan.needs.secrets));
    report.imports = imports::report(start, &snapshot);
    report.conclude(start, &snapshot, &plan);
    Forecast { report, snapshot, layouts: plan.build.layouts }
}

/// Changes the snapshot as a controller would change the world. False where there was nothing to do.
pub fn carry_out(snapshot: &mut Snapshot, plan: &Plan) -> bool {
    let mut changed = snapshot.records != plan.records || !plan.build.lanes.is_empty();
    snapshot.records = plan.records.clone();
    for (lane, steps) in &plan.build.lanes {
        for step in steps {
            build::apply(&mut snapshot.inventory, &snapshot.installation, lane, &step.change);
        }
    }
    if let Some(waiting) = &plan.records.ledger.waiting_plan {
        changed |= snapshot.approved_plans.insert(waiting.id.clone());
    }
    snapshot.live.targets.lapses = snapshot.inventory.lapses.clone();
    for name in &plan.needs.health {
        let healthy = Health { healthy: 1, ..Health::default() };
        changed |= snapshot.live.targets.health.insert(name.clone(), healthy).is_none();
    }
    changed |= assume_extras(snapshot, &plan.needs.lookups);
    edit_objects(snapshot, plan) || changed
}

/// Makes a plan's writes to the claims' objects. False where there were none.
pub fn edit_objects(snapshot: &mut Snapshot, plan: &Plan) -> bool {
    let finalizer = finalizer(&snapshot.installation.controller_id);
    let changes = &plan.objects;
    let ids: BTreeSet<_> = changes.hold.iter().chain(changes.addresses.keys()).chain(&changes.release).collect();
    for id in &ids {
        // Tells whether that ends the object.
        let edit = |deleting: bool, finalizers: &mut Vec<String>, addresses: &mut Vec<String>| {
            finalizers.extend(changes.hold.contains(*id).then(|| finalizer.clone()));
            finalizers.retain(|other| *other != finalizer || !changes.release.contains(*id));
            if let Some(address) = changes.addresses.get(*id) {
                *addresses = address.iter().cloned().collect();
            }
            deleting && finalizers.is_empty()
        };
        let (cluster, name) = (&mut snapshot.cluster, id.object());
        if id.is_service() {
            let front = cluster.services.get_mut(&name).and_then(|service| Arc::make_mut(service).front.as_mut());
            if front.map(Arc::make_mut).is_some_and(|it| edit(it.deleting, &mut it.finalizers, &mut it.addresses)) {
                cluster.services.remove(&name);
            }
        } else if let Some(object) = cluster.ingresses.get_mut(&name).map(Arc::make_mut)
            && edit(object.deleting, &mut object.finalizers, &mut object.addresses)
        {
            cluster.ingresses.remove(&name);
        }
    }
    !ids.is_empty()
}

fn seats(records: &Records) -> impl Iterator<Item = (&Option<GroupKey>, &Option<LoadBalancerId>)> {
    records.placements.values().map(|one| (&one.spec.key, &one.spec.load_balancer))
}

fn is_waiting(snapshot: &Snapshot) -> bool {
    let records = &snapshot.records;
    let spreads = |seen: &WebAclSeen| seen.since + snapshot.options.waf_delay > snapshot.now;
    records.load_balancers.values().any(|one| one.spec.web_acl_seen.as_ref().is_some_and(spreads))
        || records.placements.values().any(|one| one.spec.pending.is_some() || !one.spec.leaving.is_empty())
        || records.load_balancers.values().any(|one| one.spec.empty_since.is_some())
}
