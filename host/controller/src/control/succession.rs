//! What the planner's loop does while another replica leads, and just after.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_core::model::{Lane, LoadBalancerId, Snapshot, Step};
use berth_core::plan::Plan;
use berth_core::policy::Policy;
use berth_core::swap;
use berth_sandbox::Ready;

use super::{Controller, secrets};
use crate::leadership::Role;

#[derive(Default)]
pub(super) struct Succession {
    has_stood_by: bool,
    /// The one that was in force at the takeover, until a plan has been carried out.
    policy: Option<Arc<Ready>>,
}

impl Controller {
    /// Whether this pass may write. Call it before anything is looked at, so that all is from after the takeover.
    pub(super) async fn leads(&mut self) -> bool {
        let role = *self.links.role.borrow_and_update();
        let stood_by = std::mem::replace(&mut self.succession.has_stood_by, role == Role::Standby);
        if stood_by && role != Role::Standby {
            self.succession.policy = self.links.policy.borrow().clone().and_then(Result::ok);
            self.waits.end();
            // The last leader may have seen a rotation that we have not, and we would put the old secret back.
            tokio::join!(
                secrets::read_again(&self.links.secrets, &mut self.links.oidc_clients),
                secrets::read_again(&self.links.tls_secrets, &mut self.links.leaves),
            );
        }
        role == Role::Leading
    }

    /// The policy in force, if the last leader decided by another. Its source may have changed unnoticed, and then it
    /// would undo the swap.
    pub(super) fn outdated_policy(&self, snapshot: &Snapshot, in_force: Option<&Arc<Ready>>) -> Option<Arc<Ready>> {
        let inherited = self.succession.policy.as_ref().filter(|it| in_force.is_some_and(|now| Arc::ptr_eq(it, now)));
        inherited.filter(|policy| swap::is_swap(snapshot, policy.stamp())).cloned()
    }

    /// Whether the plan is to be dropped. If so, it tells which holdings are worth reading.
    pub(super) fn holds_back(&mut self, leads: bool, snapshot: &Snapshot, plan: &Plan) -> bool {
        if !leads {
            self.site.account.follow_leader(plan.builds_on());
            return true;
        }
        let unverified = plan.rests_on_inherited(snapshot);
        if unverified.is_empty() {
            self.succession.policy = None;
            return false;
        }
        self.site.account.verify(&unverified);
        true
    }
}

/// Steps that were built anew have not been through [`Controller::holds_back`]. The next pass brings them there.
pub(super) fn verified(
    mut lanes: BTreeMap<Lane, Vec<Step>>,
    inherited: &BTreeSet<LoadBalancerId>,
) -> BTreeMap<Lane, Vec<Step>> {
    lanes.retain(|lane, _| !matches!(lane, Lane::LoadBalancer(id) if inherited.contains(id)));
    lanes
}
