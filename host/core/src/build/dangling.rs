//! Takes target groups that someone else has deleted off the Auto Scaling groups, which launch no instance while they
//! name one. No tag is left to go by, so only the name shows that it was ours.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::model::{Arn, Change, TargetGroupName};

pub fn plan(draft: &mut Draft) {
    let (inventory, installation) = (&draft.snapshot.inventory, &draft.snapshot.installation);
    let (Ok(region), Ok(all)) = (inventory.region.get(), inventory.auto_scaling_groups.get()) else { return };
    // One that is merely in doubt still shows its target groups.
    if inventory.holdings.values().any(|has| has.unknown.is_some() && has.load_balancer.is_none()) {
        return;
    }
    let is_deleted = |arn: &&Arn| {
        let name = TargetGroupName::from(arn.target_group_name());
        installation.may_have_named(name.as_str())
            && !region.named_like_ours.contains(*arn)
            && inventory.holdings.values().filter_map(|has| has.target_groups.get(&name)).all(|live| live.arn != **arn)
    };
    let attached: BTreeSet<&Arn> = all.groups.values().flat_map(|group| &group.target_groups).collect();
    for arn in attached.into_iter().filter(is_deleted) {
        for (name, _) in all.groups.iter().filter(|(_, group)| group.target_groups.contains(arn)) {
            let detach = Change::DetachDeleted { target_group: arn.clone(), auto_scaling_group: name.clone() };
            draft.attempt(detach, "no read finds it, and a deleted one keeps the group from launching instances");
        }
    }
}
