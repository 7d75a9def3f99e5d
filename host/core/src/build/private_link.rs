//! Whether a Network Load Balancer holds connections through PrivateLink to its security groups. That begins before
//! listeners change, and ends after.

use super::draft::Draft;
use super::site::Site;
use crate::model::{Change, setting};

/// What it is to become, if that is a change. It is left alone unless an annotation gives it, or once did.
fn due(draft: &Draft, site: &Site) -> Option<bool> {
    site.spec.resets.get(setting::PRIVATE_LINK_RULES)?;
    let live = draft.load_balancer().filter(|live| !live.security_groups.is_empty())?;
    Some(setting::exempts_private_link(&site.spec.settings)).filter(|exempt| *exempt != live.exempts_private_link)
}

/// Whether it lets in no more than is asked.
pub fn is_built(draft: &Draft, site: &Site) -> bool {
    due(draft, site) != Some(false)
}

/// False if new listeners have to wait.
pub fn narrow(draft: &mut Draft, site: &Site) -> bool {
    is_built(draft, site) || draft.push(Change::SetPrivateLink { exempt: false }, "no member exempts it")
}

/// For when no unwanted listener is left.
pub fn widen(draft: &mut Draft, site: &Site) {
    if due(draft, site) == Some(true) {
        draft.attempt(Change::SetPrivateLink { exempt: true }, "a member asks for that");
    }
}
