//! What AWS serves that no claim accounts for after records were lost. It goes on record by ARN, and is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Pass;
use crate::build::is_probe;
use crate::model::{
    Action, Arn, ClaimId, Config, Holdings, Listener, LoadBalancer, LoadBalancerId, Matcher, Records, Rule, Snapshot,
};
use crate::routing::arrange;
use crate::text::some;

/// Who has, or may have, something on one load balancer.
#[derive(Default)]
pub(super) struct Users<'a> {
    configs: Vec<(&'a ClaimId, &'a Config)>,
    /// The namespaces of the claims of which it is unknown what they serve here.
    pub obscure: BTreeSet<&'a str>,
    /// The namespaces of the claims whose routes are being removed.
    leavers: BTreeSet<&'a str>,
    /// Those of `leavers` that had lost their records.
    found_leavers: BTreeSet<&'a str>,
}

/// `wanted` gives what to take a claim to serve that was found again.
pub(super) fn users<'a>(
    records: &'a Records,
    wanted: impl Fn(&ClaimId) -> Option<&'a Config>,
) -> BTreeMap<&'a LoadBalancerId, Users<'a>> {
    let mut all: BTreeMap<_, Users> = BTreeMap::new();
    for (id, placement) in &records.placements {
        let spec = &placement.spec;
        if let Some(at) = &spec.load_balancer {
            let users = all.entry(at).or_default();
            users.configs.extend(spec.applying.iter().chain(&spec.accepted).map(|config| (id, &**config)));
            match spec.found_at().map(|_| wanted(id)) {
                Some(Some(config)) => users.configs.push((id, config)),
                Some(None) => drop(users.obscure.insert(id.namespace())),
                None => {}
            }
        }
        for old in &spec.leaving {
            let users = all.entry(&old.load_balancer).or_default();
            users.configs.extend(old.serving.as_deref().map(|config| (id, config)));
            if old.serving.is_none() {
                users.leavers.insert(id.namespace());
                users.found_leavers.extend(spec.key.is_none().then(|| id.namespace()));
            }
        }
        for ride in spec.ride.iter() {
            ride.load_balancers.iter().for_each(|at| all.entry(at).or_default().configs.push((id, &ride.config)));
        }
    }
    for (id, placement) in &records.unreadable.placements {
        for at in &placement.sides {
            all.entry(at).or_default().obscure.insert(id.namespace());
        }
    }
    all
}

pub(super) fn own_listeners(live: &LoadBalancer) -> impl Iterator<Item = (u16, &Listener)> {
    live.listeners.iter().filter(|(_, it)| it.ours && !it.is_probe()).map(|(port, listener)| (*port, listener))
}

pub(super) fn own_rules(listener: &Listener) -> impl Iterator<Item = (u16, &Rule)> {
    listener.rules.iter().filter(|(_, it)| it.ours && !is_probe(it)).map(|(priority, rule)| (*priority, rule))
}

/// A claim routes only to its own namespace.
pub(super) fn namespace(holdings: &Holdings, action: &Action) -> Option<String> {
    holdings.services(action).next().map(|(service, _)| service.namespace.into())
}

impl Users<'_> {
    /// The conditions of the rules that they ask for, each alone and all together.
    pub fn matchers(&self, port: u16) -> BTreeSet<Matcher> {
        let sets = self.configs.chunks(1).chain([&self.configs[..]]);
        sets.flat_map(|set| arrange(set, port).entries).map(|entry| entry.matcher()).collect()
    }

    /// Whether one of them could have given the listener its default action.
    pub fn explain_default(&self, port: u16, action: &Action) -> bool {
        let gives = |it: &Config| it.proxied || it.default_backend.is_some() || it.relay(port).is_some();
        let mut listening = self.configs.iter().filter(|(_, config)| config.listens_on(port));
        listening.any(|(_, config)| action.forwarding().is_none() || gives(config))
    }

    /// A rule for a host that one of them has is left from before an edit, and would stand in that one's way. One that
    /// `leads_to` another namespace is not.
    fn have_host_of(&self, matcher: &Matcher, leads_to: Option<&str>) -> bool {
        let own = self.configs.iter().filter(|(id, _)| leads_to.is_none_or(|namespace| namespace == id.namespace()));
        let mut routes = own.flat_map(|(_, config)| &config.routes);
        routes.any(|route| route.host.as_ref().map_or(matcher.hosts.is_empty(), |host| matcher.hosts.contains(host)))
    }

    /// All that neither they nor `leavers` account for, each with its name.
    fn leave_out(&self, holdings: &Holdings, leavers: &BTreeSet<&str>) -> BTreeMap<Arn, String> {
        let mut rest = BTreeMap::new();
        let Some(live) = &holdings.load_balancer else { return rest };
        let is_clear = self.obscure.is_empty();
        for (port, listener) in own_listeners(live) {
            let asked = self.matchers(port);
            for (priority, rule) in own_rules(listener) {
                let matcher = rule.matcher.clone().unwrap_or_default();
                let leads_to = namespace(holdings, &rule.action);
                let is_left = match leads_to.as_deref() {
                    Some(own) => leavers.contains(own) && !self.obscure.contains(own),
                    None => is_clear && !leavers.is_empty(),
                };
                let is_outdated = || is_clear && self.have_host_of(&matcher, leads_to.as_deref());
                if !(is_left || asked.contains(&matcher) || is_outdated()) {
                    rest.insert(rule.arn.clone(), format!("rule {port}/{priority} ({matcher})"));
                }
            }
        }
        if is_clear && rest.is_empty() && !leavers.is_empty() {
            return rest;
        }
        let certificates: BTreeSet<_> = self.configs.iter().flat_map(|(_, config)| config.certificates()).collect();
        for (port, listener) in own_listeners(live) {
            let default = &listener.spec.default_action;
            let is_idle = !default.is_of_use() && !self.configs.is_empty();
            if !is_clear || !(is_idle || self.explain_default(port, default)) {
                rest.insert(listener.arn.clone(), format!("listener {port}"));
            }
            let others = listener.presented().filter(|arn| !is_clear || !certificates.contains(arn));
            rest.extend(others.map(|arn| (arn.clone(), format!("the certificate {arn}"))));
        }
        if self.configs.is_empty() {
            rest.insert(live.arn.clone(), "the load balancer itself".to_owned());
        }
        rest
    }
}

/// Whether the load balancer has something that no record accounts for, and that may be this namespace's.
pub(super) fn may_serve(snapshot: &Snapshot, id: &LoadBalancerId, own: &str) -> bool {
    let Some(holdings) = snapshot.inventory.holdings.get(id) else { return false };
    let users = users(&snapshot.records, |_| None).remove(id).unwrap_or_default();
    let may_be_own = |action| namespace(holdings, action).is_none_or(|found| found == own);
    !users.leavers.contains(own)
        && holdings.load_balancer.iter().flat_map(own_listeners).any(|(port, listener)| {
            let (asked, default) = (users.matchers(port), &listener.spec.default_action);
            let is_stray = |rule: &Rule| rule.matcher.as_ref().is_some_and(|matcher| !asked.contains(matcher));
            own_rules(listener).any(|(_, rule)| is_stray(rule) && may_be_own(&rule.action))
                || (default.forwarding().is_some() && !users.explain_default(port, default) && may_be_own(default))
        })
}

/// Puts on record what may belong to a claim that has lost its record, and strikes off what is accounted for or gone.
///
/// It goes by the configurations that are stored, and a load balancer's record is stored before its Placements. So
/// nothing is unguarded, wherever the storing stops. `has_lost` says that a Placement has just been lost, whose claim
/// may have had the other side of a move anywhere.
pub(super) fn update(snapshot: &mut Snapshot, has_lost: bool) {
    let Records { load_balancers, placements, unreadable, .. } = &snapshot.records;
    let has_obscure = !unreadable.placements.is_empty() || placements.values().any(|it| it.spec.found_at().is_some());
    if !has_lost && !has_obscure && load_balancers.values().all(|record| record.spec.unattributed.is_empty()) {
        return;
    }
    let records = snapshot.records.clone();
    let (users, nobody, nothing) = (users(&records, |_| None), Users::default(), Holdings::default());
    for (id, record) in &records.load_balancers {
        let (users, before) = (users.get(id).unwrap_or(&nobody), &record.spec.unattributed);
        let is_at_risk = has_lost || record.spec.is_unattributed() || !users.obscure.is_empty();
        if !is_at_risk && before.is_empty() {
            continue;
        }
        let holdings = snapshot.inventory.holdings.get(id).map_or(&nothing, |has| &**has);
        let mut after = before.clone();
        if snapshot.is_known(id) {
            let rest = users.leave_out(holdings, &users.found_leavers);
            after.retain(|arn| rest.contains_key(arn));
        }
        if is_at_risk {
            // A load balancer that has kept its record is known to be empty, if it is.
            let parts = users.leave_out(holdings, &users.leavers).into_keys();
            after.extend(parts.filter(|arn| holdings.load_balancer.as_ref().is_some_and(|live| live.arn != *arn)));
        }
        if let Some(record) = snapshot.records.load_balancers.get_mut(id).filter(|_| after != *before) {
            Arc::make_mut(record).spec.unattributed = after;
        }
    }
}

impl Pass {
    /// For when the claims have their places. What may be a found claim's is that claim's to report.
    pub(super) fn report_on_the_unattributed(&mut self) {
        let records = &self.snapshot.records;
        let mut marked = records.load_balancers.iter().filter(|(_, it)| !it.spec.unattributed.is_empty()).peekable();
        if marked.peek().is_none() {
            return;
        }
        let (users, nobody) = (users(records, |_| None), Users::default());
        for (id, record) in marked {
            let users = users.get(id).unwrap_or(&nobody);
            let Some(holdings) = self.snapshot.inventory.holdings.get(id) else { continue };
            let mut rest = users.leave_out(holdings, &users.found_leavers);
            rest.retain(|arn, _| record.spec.unattributed.contains(arn));
            if rest.is_empty() || !users.obscure.is_empty() {
                continue;
            }
            let mut names: Vec<String> = rest.into_values().collect();
            names.sort();
            let message = format!(
                "since records were lost, no claim accounts for {} of {}, so Berth keeps that; to let it go, clear \
                 spec.unattributed of ManagedLoadBalancer {id}",
                some(names),
                record.spec.name
            );
            self.troubles.push(message.clone());
            self.unattributed.insert(id.clone(), message);
        }
    }
}
