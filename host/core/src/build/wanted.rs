//! What a load balancer is to look like, given its members' configurations.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::Identity;
use super::names::Names;
use super::{Layout, Standing, WantedListener, WantedRule};
use crate::model::{
    Action, Arn, ClaimId, Config, ListenerSpec, LoadBalancerId, LoadBalancerSpec, Protocol, ServiceRef, Snapshot, Tls,
    setting,
};
use crate::routing::arrange;

/// The most senior first: it wins wherever two disagree.
type Members<'a> = [(&'a ClaimId, &'a Config)];

pub fn not_found() -> Action {
    Action::Respond { status: 404, body: String::new() }
}

pub fn ports(members: &Members) -> BTreeMap<u16, Protocol> {
    members.iter().rev().flat_map(|(_, config)| &config.ports).map(|port| (port.port, port.protocol)).collect()
}

pub fn certificates<'a>(members: &Members<'a>, port: u16) -> impl Iterator<Item = &'a Arn> {
    members.iter().filter(move |(_, config)| config.listens_on(port)).flat_map(|(_, config)| config.certificates())
}

pub fn layout(
    snapshot: &Snapshot,
    id: &LoadBalancerId,
    spec: &LoadBalancerSpec,
    names: &Names,
    members: &Members,
) -> Layout {
    let mut drawing = Drawing { snapshot, id, spec, members, names, layout: Layout::default() };
    for (port, protocol) in ports(members) {
        if let Some(listener) = drawing.listener(port, protocol) {
            drawing.layout.listeners.insert(port, listener);
        }
    }
    drawing.layout
}

struct Drawing<'a> {
    snapshot: &'a Snapshot,
    id: &'a LoadBalancerId,
    spec: &'a LoadBalancerSpec,
    members: &'a Members<'a>,
    names: &'a Names<'a>,
    layout: Layout,
}

impl<'a> Drawing<'a> {
    fn listener(&mut self, port: u16, protocol: Protocol) -> Option<WantedListener> {
        let (tls, certificates) = match protocol {
            Protocol::Http => (None, BTreeSet::new()),
            Protocol::Https => self.tls(port).map(|(tls, others)| (Some(tls), others))?,
        };
        let (default_from, default_action) = self.default_action(port).unzip();
        let default_action = default_action.unwrap_or_else(not_found);
        let rules = self.rules(port, &default_action);
        Some(WantedListener { spec: ListenerSpec { protocol, tls, default_action }, certificates, default_from, rules })
    }

    fn listening(&self, port: u16) -> impl Iterator<Item = (&'a ClaimId, &'a Config)> + use<'a> {
        self.members.iter().copied().filter(move |(_, config)| config.listens_on(port))
    }

    fn tls(&mut self, port: u16) -> Option<(Tls, BTreeSet<Arn>)> {
        let mut all: BTreeSet<Arn> = certificates(self.members, port).cloned().collect();
        let holdings = self.snapshot.inventory.holdings.get(self.id);
        let live = holdings.and_then(|held| held.load_balancer.as_ref()?.listeners.get(&port)?.spec.tls.as_ref());
        let staying = live.map(|tls| &tls.default_certificate).filter(|arn| all.contains(*arn));
        let Some(default) = staying.or_else(|| certificates(self.members, port).next()) else {
            for (claim, _) in self.listening(port) {
                self.warn(claim, format!("HTTPS port {port} has no certificate, so it has no listener"));
            }
            return None;
        };
        all.remove(default);
        let policy = setting::ssl_policy(&self.spec.settings).to_owned();
        Some((Tls { policy, default_certificate: default.clone() }, all))
    }

    fn default_action(&mut self, port: u16) -> Option<(ClaimId, Action)> {
        let mut first: Option<(ClaimId, Action)> = None;
        for (claim, config) in self.listening(port) {
            let action = match (&config.default_backend, &first) {
                _ if config.proxied => self.forward(claim, Identity::of_nodes(self.snapshot)),
                (Some(backend), None) => self.action(port, claim, config, backend),
                (Some(_), Some((winner, _))) => {
                    self.warn(claim, format!("defaultBackend is never used on port {port}: {winner} has one there"));
                    continue;
                }
                (None, _) => continue,
            };
            first.get_or_insert((claim.clone(), action));
        }
        first
    }

    fn rules(&mut self, port: u16, default_action: &Action) -> Vec<WantedRule> {
        let arrangement = arrange(self.members, port);
        let mut rules: Vec<WantedRule> = Vec::new();
        for entry in &arrangement.entries {
            let action = match entry.route {
                Some(route) => self.action(port, entry.claim, entry.config, &route.backend),
                None => default_action.clone(),
            };
            let (claim, route) = (entry.claim.clone(), entry.route.cloned());
            rules.push(WantedRule { matcher: entry.matcher(), action, claim, route });
        }
        let kept = arrangement.entries.iter().enumerate().filter(|(_, entry)| entry.is_original());
        for (at, entry) in kept.chain(arrangement.duplicates.iter().map(|entry| (rules.len(), entry))) {
            let matcher = entry.matcher();
            let winner = rules[..at].iter().find(|rule| rule.matcher.covers(&matcher));
            if let Some((route, WantedRule { claim, route: Some(first), .. })) = entry.route.zip(winner)
                && (claim, first) != (entry.claim, route)
            {
                self.warn(entry.claim, format!("{route} can never match: {first} of {claim} takes all its requests"));
            }
        }
        rules
    }

    fn action(&mut self, port: u16, claim: &ClaimId, config: &Config, backend: &ServiceRef) -> Action {
        let protocol = config.ports.iter().find(|own| own.port == port).map(|own| own.protocol).unwrap_or_default();
        let identity = Identity::of_service(self.snapshot, claim.namespace(), config, backend);
        match identity.and_then(|identity| identity.behind(protocol, &self.spec.settings)) {
            Ok(identity) => self.forward(claim, identity),
            Err(problem) => {
                self.warn(claim, format!("{problem}; its routes answer 503"));
                Action::Respond { status: 503, body: "The backend service is not available".to_owned() }
            }
        }
    }

    fn forward(&mut self, claim: &ClaimId, identity: Identity) -> Action {
        let name = self.names.name(&identity);
        self.layout.target_groups.entry(name.clone()).or_insert_with(|| self.names.target_group(&identity));
        self.standing(claim).target_groups.insert(name.clone());
        Action::forward(&name)
    }

    fn warn(&mut self, claim: &ClaimId, warning: String) {
        let warnings = &mut self.standing(claim).warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn standing(&mut self, claim: &ClaimId) -> &mut Standing {
        self.layout.members.entry(claim.clone()).or_default()
    }
}
