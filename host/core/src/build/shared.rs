//! The backend security group: the one source that nodes and pods admit, whichever load balancer is calling.

use super::access;
use super::draft::Draft;
use super::site::Site;
use crate::model::{Change, Lane, SecurityGroupId, Snapshot, tags};

pub fn backend_group(snapshot: &Snapshot) -> Option<&SecurityGroupId> {
    snapshot.inventory.backend_group(&snapshot.installation)
}

pub fn plan(draft: &mut Draft, sites: &[Site]) {
    let snapshot = draft.snapshot;
    if snapshot.inventory.region.get().is_err() || snapshot.inventory.security_groups.get().is_err() {
        return;
    }
    match (backend_group(snapshot), sites.iter().any(Site::needs_backend_group)) {
        (None, true) => {
            let create = Change::CreateSecurityGroup {
                name: snapshot.installation.resource_name("berth-backend", &["backend"]),
                description: "Marks traffic from the load balancers of Berth to nodes and pods".to_owned(),
                tags: tags::ownership(&snapshot.installation, None),
            };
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
