//! Gets a target group checked that cannot stand in one action with the group that it is to replace.
//!
//! AWS checks only the groups that an action names, and may refuse an action whose groups differ in kind. A probe is
//! a rule that names one group and matches no request.

use super::draft::Draft;
use super::priorities::END;
use super::site::Site;
use super::tagging;
use crate::model::{Action, Change, Criterion, Forward, Matcher, Rule, TargetGroupName, target_attribute};

/// No path lacks its slash and no client has that address, so a probe is no way round a rule's authentication.
fn matcher() -> Matcher {
    Matcher {
        hosts: ["probe.berth.invalid".to_owned()].into(),
        paths: ["probe".to_owned()].into(),
        conditions: [Criterion::Sources(["192.0.2.0/32".to_owned()].into())].into(),
    }
}

pub fn is_probe(rule: &Rule) -> bool {
    rule.ours && rule.matcher.as_ref().is_some_and(|own| own.paths.contains("probe") && *own == matcher())
}

/// The port, priority and action of each probe.
fn all<'a>(draft: &'a Draft) -> impl Iterator<Item = (u16, u16, &'a Action)> {
    draft.listeners().flat_map(|(port, listener)| {
        let probes = listener.rules.iter().filter(|(_, rule)| is_probe(rule));
        probes.map(move |(priority, rule)| (port, *priority, &rule.action))
    })
}

fn names(action: &Action, name: &TargetGroupName) -> bool {
    action.target_groups().any(|own| own == name)
}

pub fn differ(draft: &Draft, one: &TargetGroupName, other: &TargetGroupName) -> bool {
    let kind =
        |name| draft.target_group(name).map(|it| (it.spec.protocol, it.spec.protocol_version, it.spec.ip_family));
    kind(one).zip(kind(other)).is_some_and(|(one, other)| one != other)
}

/// Makes `staged`, which adds idle groups to `live`, an action that AWS accepts.
pub fn adapt(draft: &Draft, live: &Forward, staged: &mut Forward) {
    let can_probe = |name: &TargetGroupName| draft.has_room_for_a_rule() || all(draft).any(|(.., it)| names(it, name));
    let is_odd = |name: &TargetGroupName| live.own.keys().any(|old| differ(draft, old, name));
    staged.own.retain(|name, _| live.own.contains_key(name) || !is_odd(name) || !can_probe(name));
    let is_sticky = |name: &TargetGroupName| {
        draft.sticky.contains(name)
            || draft
                .target_group(name)
                .is_some_and(|it| it.spec.protocol.is_http() && target_attribute::is_sticky(&it.attributes))
    };
    if staged.count() > 1 && staged.own.keys().any(is_sticky) {
        staged.stickiness_seconds.get_or_insert(1);
    }
}

/// For when the rules have been settled, and have asked for the health that they wait for.
pub fn add(draft: &mut Draft, site: &Site) {
    let watched = draft.watch_health.iter().cloned();
    let (used, idle): (Vec<_>, Vec<_>) = watched.partition(|name| draft.is_in_use(name));
    for name in idle {
        let is_for =
            |port: u16| site.wanted.listeners.get(&port).is_some_and(|it| it.actions().any(|to| names(to, &name)));
        let place = draft
            .listeners()
            .filter(|(port, live)| live.ours && live.spec.protocol.is_http() && is_for(*port))
            .find_map(|(port, live)| Some((port, (1..END).rev().find(|priority| !live.rules.contains_key(priority))?)));
        let is_due = draft.has_room_for_a_rule() && used.iter().any(|old| differ(draft, old, &name));
        if let Some((port, priority)) = place.filter(|_| is_due) {
            let (action, tags) = (Action::forward(&name), tagging::shared(site));
            let create = Change::CreateRule { port, priority, matcher: matcher(), action, tags };
            draft.push(create, format!("gets the targets of {name} checked first"));
        }
    }
}

/// Deletes each probe whose group another action names, or that its listener has no more use for.
pub fn tidy(draft: &mut Draft, site: &Site) {
    let is_needed = |port: u16, name: &TargetGroupName| {
        site.wanted.listeners.get(&port).is_some_and(|it| it.actions().any(|to| names(to, name)))
            && draft.actions().filter(|action| names(action, name)).count() == 1
    };
    let spent = all(draft).filter(|(port, _, action)| !action.target_groups().any(|name| is_needed(*port, name)));
    for change in spent.map(|(port, priority, _)| Change::DeleteRule { port, priority }).collect::<Vec<_>>() {
        draft.push(change, "it only got targets checked");
    }
}
