//! Runs the controller ahead in memory, on the load balancers as they will be handed to it. No plan is approved.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Takeover;
use crate::forecast::carry_out;
use crate::model::{Holdings, Inventory, Known, LoadBalancerId, Pairs, Snapshot, TargetMode, tags};
use crate::plan::{Plan, Planner};
use crate::policy::Policy;

/// Far more than replacing every rule and target group takes.
const MAX_PASSES: usize = 300;

pub(super) struct End {
    /// What AWS holds once the load balancers are handed over, and before the controller has touched them.
    pub handed: Inventory,
    pub snapshot: Snapshot,
    /// The last one. Absent where there is nothing to rehearse.
    pub plan: Option<Plan>,
    pub policy_failure: Option<String>,
    pub needs_approval: Vec<String>,
}

impl End {
    /// Before and after.
    pub fn sides(&self, id: &LoadBalancerId) -> Option<(&Holdings, &Holdings)> {
        Some((self.handed.holdings.get(id)?, self.snapshot.inventory.holdings.get(id)?))
    }
}

/// Afterwards only those target groups stay that the controller would go on using.
pub(super) fn rehearse(start: &Snapshot, takeovers: &mut [Takeover], policy: &dyn Policy) -> End {
    let mut snapshot = start.clone();
    snapshot.approved_plans.clear();
    let options = &mut snapshot.options;
    (options.waf_delay, options.move_settle, options.move_dns_check) = (Duration::ZERO, Duration::ZERO, false);
    if options.target_mode != TargetMode::Nodes && snapshot.inventory.auto_scaling_groups.get().is_err() {
        snapshot.inventory.auto_scaling_groups = Known::Known(Arc::default());
    }
    let mut takeovers: Vec<_> = takeovers.iter_mut().filter(|it| it.findings.refusals.is_empty()).collect();
    takeovers.iter().for_each(|takeover| hand_over(&mut snapshot, takeover));
    let handed = snapshot.inventory.clone();
    let mut end = End { handed, snapshot, plan: None, policy_failure: None, needs_approval: Vec::new() };
    if takeovers.is_empty() {
        return end;
    }
    let mut planner = Planner::default();
    for _ in 0..MAX_PASSES {
        let mut plan = planner.plan(&end.snapshot, Ok(policy));
        end.needs_approval = plan.records.ledger.waiting_plan.take().map(|it| it.changes).unwrap_or_default();
        if !carry_out(&mut end.snapshot, &plan) {
            end.policy_failure.clone_from(&plan.policy_failure);
            for takeover in &mut takeovers {
                let kept = plan.build.layouts.get(&takeover.id).map(|layout| &layout.target_groups);
                for (name, group) in &mut takeover.parts.target_groups {
                    group.stays &= kept.is_some_and(|kept| kept.contains_key(*name));
                }
            }
            return End { plan: Some(plan), ..end };
        }
    }
    End { policy_failure: Some("things would not come to rest: the policy keeps changing its mind".to_owned()), ..end }
}

/// Leaves the snapshot as the steps would, but for the backend security group.
fn hand_over(snapshot: &mut Snapshot, takeover: &Takeover) {
    let Takeover { id, parts, records, .. } = takeover;
    let ownership = tags::ownership(&snapshot.installation, Some(id));
    let mut target_groups = BTreeMap::new();
    for (name, group) in &parts.target_groups {
        let mut taken = group.live.clone();
        taken.tags = ownership.clone();
        let backend = group.backend.as_ref().filter(|_| group.stays);
        taken.tags.extend(backend.map(|backend| (tags::BACKEND.to_owned(), backend.to_string())));
        target_groups.insert((*name).clone(), taken);
    }
    let mut live = takeover.live.clone();
    live.tags.remove(tags::ADOPTING);
    live.tags.extend(ownership.clone());
    let mark =
        |arn: &_| (parts.routes.contains_key(arn), parts.routes.get(arn).map_or(Pairs::new(), |it| (*it).clone()));
    for listener in live.listeners.values_mut() {
        (listener.ours, listener.tags) = mark(&listener.arn);
        for rule in listener.rules.values_mut() {
            (rule.ours, rule.tags) = mark(&rule.arn);
        }
    }
    live.recognise(&target_groups);
    let holdings = Holdings { load_balancer: Some(live), target_groups, unknown: None };
    snapshot.inventory.holdings.insert(id.clone(), Arc::new(holdings));

    if let Known::Known(groups) = &mut snapshot.inventory.security_groups {
        for (_, group) in Arc::make_mut(groups).iter_mut().filter(|(id, _)| parts.security_groups.contains(*id)) {
            group.tags.extend(ownership.clone());
            group.rules.iter_mut().for_each(|rule| rule.ours = true);
        }
    }
    snapshot.records.load_balancers.extend(records.load_balancers.clone());
    snapshot.records.placements.extend(records.placements.clone());
}
