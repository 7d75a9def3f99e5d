//! Closes what is open and now asks for authentication. This waits for nothing, and comes before all else in a lane.

use super::draft::Draft;
use super::gates::forbidden;
use super::site::Site;
use super::table::{self, Live, Table};
use crate::model::{Action, Change, ClaimId, Config, Gate, ListenerSpec, Matcher, Protection, Protocol};

const REASON: &str = "it asks for authentication";

pub fn close(draft: &mut Draft, site: &Site, table: &mut Table) {
    let Some(spec) = draft.listener(table.port).map(|live| live.spec.clone()) else { return };
    let (port, wanted_protocol) = (table.port, table.listener.map(|wanted| wanted.spec.protocol));
    let closed = |live: &Action, wanted: Option<&Action>| match (wanted, wanted.and_then(Action::gate)) {
        // AWS lets no listener with such an action turn to plain HTTP.
        _ if live.gate().is_some() && wanted_protocol == Some(Protocol::Http) => Some(forbidden()),
        (_, Some(gate)) if live.gate().is_some() && gate.closes(live.gate()) => {
            Some(live.last().clone().behind(gate.clone()))
        }
        (Some(wanted), None) if is_optional(live) && *wanted == forbidden() => Some(forbidden()),
        _ if !live.is_open() => None,
        // The backend changes later, as any other does.
        (_, Some(gate)) if spec.protocol == Protocol::Https => Some(live.clone().behind(gate.clone())),
        (_, Some(_)) => Some(forbidden()),
        (wanted, None) => wanted.cloned(),
    };
    let refusal = forbidden();
    let mut changes = Vec::new();
    for (&priority, live) in table.live.iter().filter(|(_, live)| live.matcher != Matcher::default()) {
        let wanted = match table.slots.iter().position(|slot| *slot == Some(priority)).map(|at| &table.wanted[at]) {
            Some(rule) if rule.protected => Some(&rule.action),
            Some(_) => None,
            None => has_protected_heir(site, port, &live.matcher, &live.action)
                .then(|| gated_heir(site, table, live).unwrap_or(&refusal)),
        };
        let change = |action| Change::ModifyRule { port, priority, matcher: live.matcher.clone(), action };
        changes.extend(closed(&live.action, wanted).map(change));
    }
    let wanted = match table.listener {
        Some(listener) if listener.default_is_protected => Some(&listener.spec.default_action),
        Some(listener) if listener.spec.default_action.is_open() => None,
        _ => {
            let config = site.accepted_default_owner(port).and_then(|owner| config_of(site, owner));
            let config = config.filter(|it| !may_stay_optional(&spec.default_action, it));
            config.filter(|it| it.default_protection.is_some() || protects_all(it)).map(|_| &refusal)
        }
    };
    if let Some(default_action) = closed(&spec.default_action, wanted) {
        changes.push(Change::ModifyListener { port, spec: ListenerSpec { default_action, ..spec.clone() } });
    }
    if changes.into_iter().filter(|change| draft.push(change.clone(), REASON)).count() > 0 {
        table.refresh(draft);
        table.find_warming(draft, &table::warm(site, draft));
    }
}

/// The action that is to get a stale rule's requests, if its authentication will do for that rule's backend too.
fn gated_heir<'a>(site: &Site, table: &Table<'a>, stale: &Live) -> Option<&'a Action> {
    let owner = site.accepted_owner(table.port, &stale.matcher)?;
    let heir = table.wanted.iter().find(|rule| rule.claim == *owner && rule.matcher.overlaps(&stale.matcher))?;
    let mut all = config_of(site, owner)?.protections().filter(|(to, _)| !to.upgrades()).map(|(_, asked)| asked);
    let first = all.next()?;
    (heir.action.gate().is_some() && all.all(|other| other == first)).then_some(&heir.action)
}

/// For a stale rule: the edit that asks for authentication may also have changed its path, conditions or port.
fn has_protected_heir(site: &Site, port: u16, matcher: &Matcher, action: &Action) -> bool {
    let accepted = site.accepted().rule(port, matcher);
    let Some((old, config)) = accepted.and_then(|rule| rule.route.as_ref().zip(config_of(site, &rule.claim))) else {
        return action.is_open() && site.wanted.shields(action);
    };
    if may_stay_optional(action, config) {
        return false;
    }
    let mut same_backend = config.protections().filter(|(to, _)| **to == old.backend).peekable();
    protects_all(config)
        || config.routes.iter().any(|new| new.protection.is_some() && new.key() == old.key())
        || (same_backend.peek().is_some() && same_backend.all(|(_, protection)| protection.is_some()))
}

fn is_optional(action: &Action) -> bool {
    action.gate().is_some_and(Gate::is_optional)
}

fn may_stay_optional(live: &Action, config: &Config) -> bool {
    is_optional(live) && config.protections().any(|(_, protection)| protection.is_some_and(Protection::is_optional))
}

fn config_of<'a>(site: &Site<'a>, claim: &ClaimId) -> Option<&'a Config> {
    site.members.iter().filter(|member| member.claim == claim).find_map(|member| member.config)
}

fn protects_all(config: &Config) -> bool {
    config.protections().any(|(_, protection)| protection.is_some())
        && config.protections().all(|(to, protection)| protection.is_some() || to.upgrades())
}
