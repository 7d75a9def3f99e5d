//! The backend security group: the one source that nodes and pods admit, whichever load balancer is calling.

use super::access;
use super::draft::Draft;
use crate::model::{Change, Installation, Lane, SecurityGroupId, Snapshot, tags};

pub fn backend_group(snapshot: &Snapshot) -> Option<&SecurityGroupId> {
    snapshot.inventory.backend_group(&snapshot.installation)
}

/// Its name, and the call that makes it.
pub fn new_backend_group(installation: &Installation) -> (String, Change) {
    let name = installation.resource_name("berth-backend", &["backend"]);
    let description = "Marks traffic from the load balancers of Berth to nodes and pods".to_owned();
    (name.clone(), Change::CreateSecurityGroup { name, description, tags: tags::ownership(installation, None) })
}

pub fn plan(draft: &mut Draft, is_needed: bool) {
    let snapshot = draft.snapshot;
    if snapshot.inventory.region.get().is_err() || snapshot.inventory.security_groups.get().is_err() {
        return;
    }
    match (backend_group(snapshot), is_needed) {
        (None, true) => {
            let (_, create) = new_backend_group(&snapshot.installation);
            draft.push(create, "nodes and pods admit load balancers by this group");
        }
        (Some(group), false) if !may_be_attached(snapshot, group) => {
            access::delete_group(draft, group, "no load balancer needs the backend security group");
        }
        _ => {}
    }
}

fn may_be_attached(snapshot: &Snapshot, group: &SecurityGroupId) -> bool {
    snapshot.live.busy.iter().any(|lane| matches!(lane, Lane::LoadBalancer(_)))
        || !snapshot.inventory.holds_everything()
        || (snapshot.inventory.holdings.values())
            .any(|holdings| holdings.load_balancer.as_ref().is_some_and(|it| it.security_groups.contains(group)))
}
