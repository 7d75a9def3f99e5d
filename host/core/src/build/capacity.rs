//! Reserved capacity. It is left alone unless an annotation gives it, or once did, and no route waits for it.

use super::draft::Draft;
use super::site::Site;
use crate::model::{Change, LoadBalancerState, NOT_READ_YET, setting};

pub fn sync(draft: &mut Draft, site: &Site) {
    let is_ours = site.spec.resets.contains_key(setting::MINIMUM_CAPACITY) && !site.is_empty();
    let Some(live) = draft.load_balancer().filter(|live| is_ours && live.state == LoadBalancerState::Active) else {
        return;
    };
    let units = setting::minimum_capacity(&site.spec.settings);
    match site.snapshot.inventory.extras.capacity_of(&live.arn) {
        Ok(held) if held != units => draft.attempt(Change::ReserveCapacity { units }, "its reserved capacity differs"),
        Ok(_) | Err(NOT_READ_YET) => {}
        Err(why) => draft.report(format!("cannot read its reserved capacity: {why}")),
    }
}
