//! Which members AWS already serves as they ask.

use std::collections::{BTreeMap, BTreeSet};

use super::access::Access;
use super::draft::Draft;
use super::site::{Member, Site};
use super::table::Table;
use super::{Standing, addressing, mutual_tls, private_link, target_groups, waf};
use crate::model::{Action, Backend, ClaimId, Config, ListenerSpec, Port};

/// To be asked before the draft has any step.
pub fn built(site: &Site, draft: &Draft, tables: &BTreeMap<u16, Table>) -> BTreeSet<ClaimId> {
    let access = Access::new(site);
    let open: BTreeSet<u16> = tables.keys().copied().filter(|&port| access.is_built(draft, port)).collect();
    let leftovers: Vec<_> = tables.values().flat_map(|table| leftovers(site, table)).collect();
    let is_inspected = waf::is_built(site) && private_link::is_built(draft, site);
    let is_built = |member: &Member| {
        let claim = member.claim;
        let Some(config) = member.config else {
            return !leftovers.iter().any(|left| left.owner.is_none() && may_be_of(draft, left.action, claim));
        };
        let serves = |port: &Port| open.contains(&port.port) && serves(draft, &tables[&port.port], claim, config);
        let attached = |standing: &Standing| {
            site.snapshot.worker_groups().is_ok()
                && standing.target_groups.iter().all(|name| target_groups::unattached(draft, name).is_empty())
        };
        let is_due = |port: &&Port| site.wanted.listeners.contains_key(&port.port) || !config.awaits_certificate();
        config.ports.iter().filter(is_due).all(serves)
            && target_groups::are_tuned(draft, site, claim)
            && is_inspected
            && addressing::is_built(site, draft, config)
            && (!config.proxied || site.wanted.members.get(claim).is_some_and(attached))
            && !leftovers.iter().any(|left| left.owner == Some(claim))
    };
    let mut built: BTreeSet<ClaimId> = site.wanted.members.keys().cloned().collect();
    for member in &site.members {
        if !site.snapshot.options.watches(member.claim.namespace()) || !is_built(member) {
            built.remove(member.claim);
        }
    }
    built
}

fn serves(draft: &Draft, table: &Table, claim: &ClaimId, config: &Config) -> bool {
    let (Some(wanted), Some(live)) = (table.listener, draft.listener(table.port)) else { return false };
    let policy =
        |spec: &ListenerSpec| (spec.protocol, spec.tls.as_ref().map(|tls| (tls.policy.clone(), tls.alpn.clone())));
    let has_rules = wanted.rules.iter().any(|rule| rule.claim == *claim);
    let redirects_all = !has_rules && wanted.spec.default_action.upgrades_to().is_some();
    let gives_default = config.proxied || redirects_all || wanted.default_from.as_ref() == Some(claim);
    let mut rules = table.wanted.iter().enumerate().filter(|(_, rule)| rule.claim == *claim);
    // A guard's action follows the default, which may be a neighbour's.
    rules
        .all(|(index, rule)| table.is_done(index) || (rule.route.is_none() && !gives_default && table.is_placed(index)))
        && policy(&live.spec) == policy(&wanted.spec)
        && mutual_tls::is_built(&live.spec, &wanted.spec)
        && (wanted.spec.tls.is_none() || config.certificates().all(|arn| live.presents(arn)))
        && if gives_default { table.has_default_action() } else { config.relay(table.port).is_none() }
}

/// Something that AWS serves and that its claim has given up.
struct Leftover<'a> {
    /// The claim whose accepted configuration has it. Records do not keep the routes of a claim that has left.
    owner: Option<&'a ClaimId>,
    action: &'a Action,
}

fn leftovers<'a>(site: &'a Site, table: &'a Table) -> Vec<Leftover<'a>> {
    let mut found = Vec::new();
    for (priority, live) in table.live.iter().filter(|(priority, _)| !table.kept.contains(priority)) {
        let heir = table.slots.iter().position(|slot| *slot == Some(*priority)).map(|index| &table.wanted[index]);
        if heir.is_some_and(|heir| !live.action.serves_beyond(Some(&heir.action))) {
            continue;
        }
        // A guard that merely lags behind the default action is no fault of the claim with the wildcard.
        let lagging_guard = heir.is_some_and(|heir| heir.route.is_none());
        let owner = site.accepted_owner(table.port, &live.matcher).filter(|_| !lagging_guard);
        let counts = match live.action.forwarding() {
            Some(_) => !lagging_guard || live.action.serves_beyond(table.default_action.as_ref()),
            // A fixed response or redirect leads to no claim and might be any claim's, so it holds them only if it is about to go.
            None => owner.is_some() || table.can_spare(*priority, None),
        };
        found.extend(counts.then_some(Leftover { owner, action: &live.action }));
    }
    let wanted = table.listener.map(|listener| &listener.spec.default_action);
    if let Some(action) = table.default_action.as_ref().filter(|live| live.serves_beyond(wanted)) {
        let owner = site.accepted_default_owner(table.port);
        found.push(Leftover { owner, action });
    }
    found
}

/// A claim routes only to its own namespace.
fn may_be_of(draft: &Draft, action: &Action, claim: &ClaimId) -> bool {
    let backend = action.serving().and_then(|name| Backend::of(&draft.target_group(name)?.tags));
    !matches!(backend, Some(Backend::Service(service, _)) if service.namespace != claim.namespace())
}
