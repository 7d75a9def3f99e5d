//! What a load balancer is to look like, given its members' configurations.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::Identity;
use super::gates::{self, Spot};
use super::names::Names;
use super::{Layout, Standing, WantedListener, WantedRule, mutual_tls};
use crate::model::{
    Action, Arn, ClaimId, Config, Destination, Forward, ListenerSpec, LoadBalancerId, LoadBalancerSpec, Matcher, Port,
    Protection, Protocol, Redirect, ServiceRef, Snapshot, Split, TargetGroupName, Tls, Transforms, setting,
};
use crate::routing::{Redirects, arrange};

/// The most senior first: it wins wherever two disagree.
type Members<'a> = [(&'a ClaimId, &'a Config)];

pub fn not_found() -> Action {
    Action::respond(404, "")
}

fn to_https(port: u16) -> Action {
    Action::Redirect(Redirect::to_https(port))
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
        let listener =
            if protocol.is_http() { drawing.listener(port, protocol) } else { drawing.relay(port, protocol) };
        drawing.layout.listeners.extend(listener.map(|listener| (port, listener)));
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

/// What a claim answers with, before its authentication is put in front.
struct Answer<'a> {
    claim: &'a ClaimId,
    action: Action,
    protection: Option<Protection>,
}

impl<'a> Drawing<'a> {
    fn listener(&mut self, port: u16, protocol: Protocol) -> Option<WantedListener> {
        let (tls, certificates) = match protocol.is_secure() {
            false => (None, BTreeSet::new()),
            true => self.tls(port, protocol).map(|(tls, others)| (Some(tls), others))?,
        };
        let redirects = Redirects::on(port, self.members);
        let listener = Port { port, protocol };
        let default = self.default_action(listener, &redirects);
        let default_action = default.as_ref().map(|default| self.finish(default, listener, None));
        let default_action = redirects.of_all().map(to_https).or(default_action).unwrap_or_else(not_found);
        Some(WantedListener {
            rules: self.rules(listener, default.as_ref(), &redirects),
            spec: ListenerSpec { protocol, tls, default_action },
            certificates,
            default_from: default.as_ref().map(|default| default.claim.clone()),
            default_is_protected: default.is_some_and(|default| default.protection.is_some()),
        })
    }

    /// A Network Load Balancer can only forward, so a port whose backend cannot be served has no listener.
    fn relay(&mut self, port: u16, protocol: Protocol) -> Option<WantedListener> {
        let (claim, config) = self.listening(port).next()?;
        for (other, _) in self.listening(port).filter(|(other, own)| *other != claim && !own.proxied) {
            self.warn(other, format!("port {port} leads to {claim}"));
        }
        let relay = config.relay(port);
        let (tls, certificates) = match protocol.is_secure() {
            false => (None, BTreeSet::new()),
            true => {
                let (tls, others) = self.tls(port, protocol)?;
                (Some(Tls { alpn: relay.and_then(|relay| relay.alpn.clone()), ..tls }), others)
            }
        };
        for (claim, config) in self.listening(port).filter(|(_, config)| config.proxied) {
            self.target_group(claim, Identity::of_nodes(self.snapshot, config));
        }
        let default_action = match config.proxied {
            true => Action::forward(&self.names.name(&Identity::of_nodes(self.snapshot, config))),
            false => self.action(port, claim, config, &relay?.to, &Transforms::default()),
        };
        default_action.forwarding()?;
        Some(WantedListener {
            rules: Vec::new(),
            spec: ListenerSpec { protocol, tls, default_action },
            certificates,
            default_from: Some(claim.clone()),
            default_is_protected: false,
        })
    }

    fn listening(&self, port: u16) -> impl Iterator<Item = (&'a ClaimId, &'a Config)> + use<'a> {
        self.members.iter().copied().filter(move |(_, config)| config.listens_on(port))
    }

    fn tls(&mut self, port: u16, protocol: Protocol) -> Option<(Tls, BTreeSet<Arn>)> {
        let mut all: BTreeSet<Arn> = certificates(self.members, port).cloned().collect();
        let holdings = self.snapshot.inventory.holdings.get(self.id);
        let live = holdings.and_then(|held| held.load_balancer.as_ref()?.listeners.get(&port)?.spec.tls.as_ref());
        // Members with no certificate keep that of the neighbour who has left, unless they await their own.
        let borrows = all.is_empty() && self.listening(port).any(|(_, config)| !config.awaits_certificate());
        let staying = live.map(|tls| &tls.default_certificate).filter(|arn| borrows || all.contains(*arn));
        let Some(default) = staying.or_else(|| certificates(self.members, port).next()) else {
            for (claim, _) in self.listening(port).filter(|(_, config)| !config.awaits_certificate()) {
                self.warn(claim, format!("{protocol} port {port} has no certificate, so it has no listener"));
            }
            return None;
        };
        all.remove(default);
        let policy = setting::ssl_policy(&self.spec.settings).to_owned();
        let mutual = mutual_tls::wanted(self.spec, self.members, port, live);
        Some((Tls { policy, default_certificate: default.clone(), mutual, alpn: None }, all))
    }

    fn default_action(&mut self, listener: Port, redirects: &Redirects) -> Option<Answer<'a>> {
        let (port, mut first) = (listener.port, None::<Answer>);
        for (claim, config) in self.listening(port).filter(|(_, config)| !config.challenge) {
            let loops = |to: &&Destination| to.redirect().is_some_and(|redirect| redirect.loops(listener, None));
            let redirect = redirects.of(config).map(to_https);
            let (action, protection) = match (config.default_backend.as_ref().filter(|to| !loops(to)), &first) {
                _ if config.proxied => {
                    let name = self.target_group(claim, Identity::of_nodes(self.snapshot, config));
                    (redirect.unwrap_or_else(|| Action::forward(&name)), None)
                }
                (Some(to), None) => (
                    redirect.unwrap_or_else(|| self.action(port, claim, config, to, &Transforms::default())),
                    gates::asked(self.snapshot, claim.namespace(), to, config.default_protection.as_ref()),
                ),
                (Some(_), Some(Answer { claim: winner, .. })) => {
                    self.warn(claim, format!("defaultBackend is never used on port {port}: {winner} has one there"));
                    continue;
                }
                (None, _) => continue,
            };
            first.get_or_insert(Answer { claim, action, protection });
        }
        first
    }

    /// The action with its authentication, for the rule with these conditions or else as the default.
    fn finish(&mut self, answer: &Answer, listener: Port, matcher: Option<&Matcher>) -> Action {
        let Answer { claim, action, protection } = answer;
        let Some(protection) = protection.as_ref().filter(|_| action.upgrades_to().is_none()) else {
            return action.clone();
        };
        let spot = Spot { snapshot: self.snapshot, id: self.id, listener, matcher };
        let (action, warning) = spot.protect(claim.namespace(), protection, action.clone());
        warning.into_iter().for_each(|warning| self.warn(claim, warning));
        action
    }

    fn rules(&mut self, listener: Port, default: Option<&Answer>, redirects: &Redirects) -> Vec<WantedRule> {
        let arrangement = arrange(self.members, listener.port);
        let mut rules: Vec<WantedRule> = Vec::new();
        for entry in &arrangement.entries {
            let (claim, config, matcher) = (entry.claim, entry.config, entry.matcher());
            let own = entry.route.map(|route| Answer {
                claim,
                action: (redirects.of(config).map(to_https))
                    .unwrap_or_else(|| self.action(listener.port, claim, config, &route.backend, &route.transforms)),
                protection: match entry.is_stopgap {
                    true => Some(gates::stopgap(route, &matcher)),
                    false => gates::asked(self.snapshot, claim.namespace(), &route.backend, route.protection.as_ref()),
                },
            });
            let answer = own.as_ref().or(default);
            let action = answer.map_or_else(not_found, |answer| self.finish(answer, listener, Some(&matcher)));
            let protected = answer.is_some_and(|answer| answer.protection.is_some());
            rules.push(WantedRule { matcher, action, claim: claim.clone(), route: entry.route.cloned(), protected });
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

    fn action(
        &mut self,
        port: u16,
        claim: &ClaimId,
        config: &Config,
        to: &Destination,
        transforms: &Transforms,
    ) -> Action {
        let mut forward = match to {
            _ if config.proxied => {
                return Action::forward(&self.target_group(claim, Identity::of_nodes(self.snapshot, config)));
            }
            Destination::Respond { respond } => return Action::Respond(respond.clone()),
            Destination::Redirect { redirect } => return Action::Redirect(redirect.clone()),
            Destination::Split { split } => self.split(port, claim, config, split),
            Destination::Service(service) => {
                let fate = if config.relays.is_empty() { "its routes answer 503" } else { "its port has no listener" };
                let name = self.service(port, claim, config, service, fate);
                Forward { own: name.map(|name| (name, 1)).into_iter().collect(), ..Forward::default() }
            }
        };
        if forward.shares().all(|(_, weight)| weight == 0) {
            return Action::respond(503, "The backend service is not available");
        }
        forward.transforms = transforms.clone();
        forward.into()
    }

    /// Two entries may stand for one target group, as a port's name and its number do.
    fn split(&mut self, port: u16, claim: &ClaimId, config: &Config, split: &Split) -> Forward {
        let mut forward = Forward { stickiness_seconds: split.stickiness_seconds, ..Forward::default() };
        let sum = |so_far: Option<&u16>, weight: u16| {
            weight.saturating_add(so_far.copied().unwrap_or(0)).min(Forward::HIGHEST_WEIGHT)
        };
        for share in &split.services {
            let fate = match config.relays.is_empty() {
                true => "its share goes to the others of its action, or gets 503 if they have no weight",
                false => {
                    "its share goes to the others of its action, and its port has no listener if they have no weight"
                }
            };
            if let Some(name) = self.service(port, claim, config, &share.to, fate) {
                forward.own.insert(name.clone(), sum(forward.own.get(&name), share.weight));
            }
        }
        for share in &split.target_groups {
            forward.existing.insert(share.to.clone(), sum(forward.existing.get(&share.to), share.weight));
        }
        forward
    }

    fn service(
        &mut self,
        port: u16,
        claim: &ClaimId,
        config: &Config,
        to: &ServiceRef,
        fate: &str,
    ) -> Option<TargetGroupName> {
        let protocol = config.ports.iter().find(|own| own.port == port).map(|own| own.protocol).unwrap_or_default();
        let settings = config.settings_on(port, &to.service);
        let identity = Identity::of_service(self.snapshot, claim.namespace(), config, to, settings);
        match identity.and_then(|identity| identity.behind(protocol, &self.spec.settings)) {
            Ok(identity) => Some(self.target_group(claim, identity)),
            Err(problem) => {
                self.warn(claim, format!("{problem}; {fate}"));
                None
            }
        }
    }

    fn target_group(&mut self, claim: &ClaimId, identity: Identity) -> TargetGroupName {
        let name = self.names.name(&identity);
        self.layout.target_groups.entry(name.clone()).or_insert_with(|| self.names.target_group(&identity));
        self.standing(claim).target_groups.insert(name.clone());
        name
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
