//! The web ACL. No route is written until it reads back and has had time to spread, and it goes only after the routes
//! that asked for it.

use super::draft::Draft;
use super::site::Site;
use crate::exposure;
use crate::model::{Association, Change, LoadBalancerState, NOT_READ_YET, setting};

fn wanted<'a>(site: &Site<'a>) -> Option<&'a str> {
    exposure::web_acl(&site.spec.settings, site.configs())
}

/// What was last read. A load balancer that is not active takes no web ACL yet.
fn association<'a>(site: &Site<'a>) -> Result<&'a Association, &'a str> {
    let inventory = &site.snapshot.inventory;
    let live = site.snapshot.load_balancer(site.id);
    let live = live.filter(|live| live.state == LoadBalancerState::Active).ok_or(NOT_READ_YET)?;
    inventory.extras.association_of(&live.arn)
}

fn has(association: &Association, web_acl: &str) -> bool {
    association.web_acl.as_ref().is_some_and(|arn| arn.as_str() == web_acl)
}

fn is_ours(site: &Site, web_acl: &str) -> bool {
    site.spec.resets.contains_key(&setting::entry(setting::WEB_ACL, web_acl))
}

/// Whether every request is inspected as asked.
pub fn is_built(site: &Site) -> bool {
    let Some(wanted) = wanted(site) else { return true };
    let seen = site.spec.web_acl_seen.as_ref().filter(|seen| seen.arn.as_str() == wanted);
    association(site).is_ok_and(|association| association.confirmed && has(association, wanted))
        && seen.is_some_and(|seen| seen.since + site.snapshot.options.waf_delay <= site.snapshot.now)
}

/// The step that comes before any route. False if new routes have to wait.
pub fn narrow(draft: &mut Draft, site: &Site) -> bool {
    let Some(wanted) = wanted(site).filter(|_| !is_built(site)) else { return true };
    match association(site) {
        Err(NOT_READ_YET) => {}
        Err(why) => draft.block(format!("no route is written while its web ACL cannot be read: {why}")),
        // A time that is still on record would pass for this association's.
        Ok(found) if !has(found, wanted) && is_ours(site, wanted) && site.spec.web_acl_seen.is_none() => {
            let associate = Change::AssociateWebAcl { web_acl: wanted.into() };
            draft.push_for(site.blame_setting(setting::WEB_ACL), associate, "its requests are to be inspected");
        }
        Ok(_) => {}
    }
    for member in site.members.iter().filter(|member| member.config.is_some()) {
        draft.wait(member.claim, format!("its routes follow once the web ACL {wanted} has spread (--waf-delay)"));
    }
    false
}

/// For when no unwanted route is left. An edit that gives the web ACL up may still be rejected until it is accepted.
pub fn release(draft: &mut Draft, site: &Site) {
    let mut accepted = site.members.iter().filter_map(|member| member.accepted);
    if wanted(site).is_some() || accepted.any(|config| setting::web_acl(&config.settings).is_some()) {
        return;
    }
    let asks_for_none = site.spec.settings.contains_key(setting::WEB_ACL);
    match association(site) {
        Ok(Association { web_acl: Some(arn), .. }) if asks_for_none || is_ours(site, arn.as_str()) => {
            if draft.may_remove() {
                draft.attempt(Change::DisassociateWebAcl, "no member wants its web ACL");
            }
        }
        Ok(_) | Err(NOT_READ_YET) => {}
        Err(why) => draft.report(format!("cannot read its web ACL: {why}")),
    }
}
