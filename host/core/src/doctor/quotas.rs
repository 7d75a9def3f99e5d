//! Judges the room that is left under each quota.

use super::{Check, Finding, held_up};
use crate::headroom::{self, Holder, Use};
use crate::model::{Overflow, Snapshot};
use crate::plan::Plan;
use crate::text::{list, some};

const NEARLY_FULL_PERCENT: usize = 80;
const RAISE: &str = "ask AWS to raise it in Service Quotas";

/// Gives none while the region is unknown.
pub fn quotas(snapshot: &Snapshot, plan: Option<&Plan>) -> Vec<Finding> {
    let (limits, uses) = (snapshot.quotas(), headroom::uses(snapshot));
    let shown = |one: &Use| format!("{} {} of {}", one.quota, one.used, limits.limit(one.quota));
    let of_region: Vec<_> = uses.iter().filter(|one| one.holder == Holder::Region).map(shown).collect();
    if of_region.is_empty() {
        return Vec::new();
    }
    let is_tight = |one: &&Use| one.used > 0 && one.used * 100 >= limits.limit(one.quota) * NEARLY_FULL_PERCENT;
    let faults = uses.iter().filter(is_tight).filter_map(|one| {
        let (holder, otherwise) = match one.holder {
            Holder::Region => ("the region".to_owned(), "delete what is unused"),
            Holder::SecurityGroup(id) => (format!("security group {id}"), "remove rules from it"),
            Holder::LoadBalancer(id) => {
                // A group that splits is meant to fill its load balancers.
                let record =
                    snapshot.records.load_balancers.get(id).filter(|it| it.spec.overflow != Overflow::Split)?;
                (format!("load balancer {}", record.spec.name), "move members to another group")
            }
        };
        let fault = Check::Quotas.failed(format!("{holder} uses {}", shown(one)), format!("{RAISE}, or {otherwise}"));
        Some(fault.mattering(one.holder == Holder::Region && one.used >= limits.limit(one.quota)))
    });
    let mut faults: Vec<_> = faults.collect();
    let waiting: Vec<_> = held_up(plan, "WaitingForQuota").collect();
    if let Some((_, why)) = waiting.first() {
        let claims = some(waiting.iter().map(|(id, _)| id));
        faults.push(Check::Quotas.failed_with_advice(format!("there is no room for {claims}: {why}")));
    }
    Check::Quotas.unless(faults, format!("the region uses {}", list(of_region)))
}
