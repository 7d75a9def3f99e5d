//! Whether a new policy may take over, and what its LoadBalancerPolicy says of it.

use crate::model::{PolicyObject, PolicyStamp, PolicyStatus, Preview, Snapshot, condition};
use crate::plan::{Conditions, Plan, Planner};
use crate::policy::Policy;
use crate::text::line;

#[derive(Clone, Debug)]
pub enum Standing {
    Loading,
    Active,
    Shadow(Preview),
    Failed(String),
    /// Holds the name of the older one that is Active too.
    Ignored(String),
}

/// Whether another policy, or this one with other settings, decided last. That is on record, so a restart spares no
/// policy its trial.
pub fn is_swap(snapshot: &Snapshot, policy: &PolicyStamp) -> bool {
    snapshot.records.ledger.policy.as_ref().is_some_and(|last| last != policy)
}

/// Plans once with the policy. It fails where it gives no usable answer, or none for a claim that has one today.
/// Refusing or moving claims is no failure: that is its job, and the budget bounds it.
pub fn try_out(planner: &mut Planner, snapshot: &Snapshot, policy: &dyn Policy) -> Result<(), String> {
    let fault = fault(snapshot, &planner.plan(snapshot, Ok(policy)));
    fault.map_or(Ok(()), |fault| Err(format!("on the live snapshot, {fault}")))
}

/// Why a policy whose first plan is this one fails its trial.
pub(crate) fn fault(snapshot: &Snapshot, plan: &Plan) -> Option<String> {
    let mut faults = plan.remarks.iter().filter_map(|(id, remarks)| {
        let fault = remarks.policy_fault.as_ref()?;
        let conditions = &snapshot.records.placements.get(id)?.status.conditions;
        let is_old = conditions.iter().any(|condition| is_policy_fault(&condition.reason));
        (!is_old).then(|| format!("{id}: {fault}"))
    });
    plan.policy_failure.clone().or_else(|| faults.next())
}

/// Whether a problem with this reason comes from an answer that does not count.
pub fn is_policy_fault(reason: &str) -> bool {
    ["BreaksPolicy", "WaitingForPolicy"].contains(&reason)
}

/// `policy` is the name and version of what was loaded, and its stamp.
pub fn status(
    snapshot: &Snapshot,
    object: &PolicyObject,
    standing: Standing,
    policy: Option<(String, PolicyStamp)>,
) -> PolicyStatus {
    let ledger = &snapshot.records.ledger;
    let failing = ledger.conditions.iter().find(|condition| condition.reason == "PolicyFailed");
    let (policy, stamp) = policy.unzip();
    let has_decided = ledger.policy == stamp;
    // Whoever waits for Ready and then looks for a plan must find this policy's, not the last one's.
    let standing = match standing {
        Standing::Active if !has_decided && failing.is_none() => Standing::Loading,
        other => other,
    };
    let digest = stamp.map(|stamp| stamp.digest);
    let mut status = PolicyStatus { observed_generation: object.generation, policy, digest, ..PolicyStatus::default() };
    let (state, message) = match standing {
        // A restart loads it again, and that is no news.
        Standing::Loading if object.status.observed_generation == object.generation => return object.status.clone(),
        Standing::Loading => ("Loading", String::new()),
        Standing::Active => {
            status.waiting_plan = ledger.waiting_plan.clone().filter(|_| has_decided);
            status.last_error = failing.map(|condition| condition.message.clone());
            ("Active", status.last_error.clone().unwrap_or_default())
        }
        Standing::Shadow(preview) => {
            status.preview = Some(preview);
            ("Shadow", String::new())
        }
        Standing::Failed(error) => {
            status.last_error = Some(line(&error, 2000));
            ("Failed", error)
        }
        Standing::Ignored(older) => ("Ignored", format!("the LoadBalancerPolicy {older} is Active too, and is older")),
    };
    let mut conditions = Conditions::after(&object.status.conditions, snapshot.now);
    conditions.set(
        condition::READY,
        ["Active", "Shadow"].contains(&state) && status.last_error.is_none(),
        state,
        &message,
    );
    if let Some(plan) = &status.waiting_plan {
        let message =
            format!("{}; run `berth policy approve {id}`, or set spec.approvedPlan to {id}", plan.reason, id = plan.id);
        conditions.set("WaitingForApproval", true, "WaitingForApproval", &message);
    }
    PolicyStatus { state: state.to_owned(), conditions: conditions.finish(), ..status }
}
