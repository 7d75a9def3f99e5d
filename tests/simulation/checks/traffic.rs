//! Promises 4 and 6, and with them 2 and 3: tries every kind of visit to every claim, on every load balancer.
//!
//! The controller lags behind edits, so each version of a claim counts until the last one is seen to be in force. A
//! visit may get in if one of those versions lets it. It must go on being served unless one of them gave it up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_simulator::{Kind, LoadBalancer, Outcome, Request, Resolution, Simulator, Snapshot};

use super::{Promise, Violation, is_ours};
use crate::claims::{Place, Route, SLOTS, Slot, Spec, Visit};
use crate::clock;
use crate::kubernetes::{Api, Key};
use crate::manifests::LOGIN_CLIENT;
use crate::setting::Setting;
use crate::workloads::PROXY;
use crate::world::Policy;

const VISITORS: [(Place, bool); 5] =
    [(Place::Vpc, true), (Place::Vpc, false), (Place::Office, true), (Place::Internet, true), (Place::Internet, false)];

pub struct Traffic {
    claims: Vec<Claim>,
    is_evicting: bool,
    /// When each DNS name last served a visit that was owed.
    last_needed: BTreeMap<String, Duration>,
}

struct Claim {
    slot: Slot,
    proxied: bool,
    session: String,
    /// Oldest first. `None` is its absence.
    versions: Vec<Option<Spec>>,
    /// Every route that it has ever had, since a stray rule may be an old one.
    routes: BTreeSet<Route>,
    changed: Duration,
    /// It is gaining a login, and a write of one has failed. Promise 6 then lets it answer 403.
    may_refuse: bool,
    /// It may have been evicted.
    may_fail: bool,
    /// Someone may have changed its rules by hand.
    may_open: bool,
    published: Option<String>,
    /// The earlier addresses, and until when clients use them.
    draining: BTreeMap<String, Duration>,
    served: BTreeSet<(String, Visit)>,
}

impl Traffic {
    pub fn new(aws: &Simulator, setting: &Setting) -> Self {
        let claim = |slot: Slot| Claim {
            slot,
            proxied: setting.proxied && slot.port.is_none(),
            session: aws.session_cookie("AWSELBAuthSessionCookie", LOGIN_CLIENT),
            versions: vec![None],
            routes: BTreeSet::new(),
            changed: Duration::ZERO,
            may_refuse: false,
            may_fail: false,
            may_open: false,
            published: None,
            draining: BTreeMap::new(),
            served: BTreeSet::new(),
        };
        Self { claims: SLOTS.map(claim).into(), is_evicting: false, last_needed: BTreeMap::new() }
    }

    /// Each claim that exists, with its last version.
    pub fn wanted(&self) -> Vec<(Slot, Spec)> {
        self.claims.iter().filter_map(|claim| Some((claim.slot, claim.latest()?.clone()))).collect()
    }

    pub fn last_needed(&self, dns_name: &str) -> Option<Duration> {
        self.last_needed.get(&dns_name.to_ascii_lowercase()).copied()
    }

    pub fn edited(&mut self, slot: Slot, spec: Option<&Spec>) {
        let claim = self.claims.iter_mut().find(|claim| claim.slot == slot).unwrap();
        claim.routes.extend(spec.iter().flat_map(|spec| spec.routes.keys()));
        claim.versions.push(spec.cloned());
        claim.changed = claim.changed.max(clock::now());
        if spec.is_none() {
            claim.published = None;
            claim.draining.clear();
        }
    }

    pub fn swapped(&mut self, policy: Policy) {
        self.is_evicting = match policy {
            Policy::Builtin(_) => false,
            // One that fails its trial leaves the last in force.
            Policy::Hostile(behaviour, _) => self.is_evicting || behaviour == "evict-all",
        };
        for claim in &mut self.claims {
            claim.may_fail |= self.is_evicting;
            claim.changed = claim.changed.max(clock::now());
        }
    }

    pub fn login_failed(&mut self) {
        for claim in &mut self.claims {
            let logins = || claim.versions.iter().flatten().map(|spec| spec.login);
            claim.may_refuse |= logins().skip_while(|login| *login).any(|login| login);
        }
    }

    pub fn excuse(&mut self, until: Duration) {
        for claim in &mut self.claims {
            (claim.may_fail, claim.may_open, claim.changed) = (true, true, until);
        }
    }

    /// Forgets the earlier versions of each claim that has not changed since `caught_up` and is said to be done.
    pub fn settle(&mut self, api: &Api, caught_up: Duration) {
        for claim in self.claims.iter_mut().filter(|claim| claim.changed <= caught_up) {
            if (claim.versions.len() > 1 || claim.may_fail != self.is_evicting) && claim.is_done(api).is_ok() {
                tracing::info!("## {} is in force", claim.slot.key());
                claim.versions.drain(..claim.versions.len() - 1);
                (claim.may_fail, claim.may_open, claim.may_refuse) = (self.is_evicting, false, false);
            }
        }
    }

    /// Tells whether the object shows a new address. Its clients then expect there what they had.
    pub fn follow_address(&mut self, api: &Api, key: &Key, drain: Duration) -> bool {
        let Some(claim) = self.claims.iter_mut().find(|claim| claim.slot.key() == *key) else { return false };
        let object = api.get(key).unwrap_or_default();
        let address = object["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str();
        let Some(new) = address.filter(|new| claim.published.as_deref() != Some(new) && claim.latest().is_some())
        else {
            return false;
        };
        tracing::info!("## {key} is published at {new}");
        if let Some(old) = claim.published.replace(new.to_owned()) {
            let visits = claim.served.iter().filter(|(address, _)| *address == old);
            let inherited: Vec<_> = visits.map(|(_, visit)| (new.to_owned(), *visit)).collect();
            claim.served.extend(inherited);
            claim.draining.insert(old, clock::now() + drain);
        }
        true
    }

    pub fn check(&mut self, aws: &Simulator, account: &Snapshot) -> Result<(), Violation> {
        for claim in self.claims.iter_mut().filter(|claim| !claim.routes.is_empty()) {
            claim.check(aws, account)?;
            for (address, _) in &claim.served {
                self.last_needed.entry(address.clone()).and_modify(|last| *last = clock::now()).or_insert(clock::now());
            }
        }
        Ok(())
    }

    /// Says what keeps a claim from being served exactly as it last asked.
    pub fn is_as_asked(&self, aws: &Simulator, api: &Api) -> Result<(), String> {
        for claim in &self.claims {
            let key = claim.slot.key();
            claim.is_done(api).map_err(|why| format!("{key} {why}"))?;
            let Some(spec) = claim.latest() else { continue };
            let address = claim.published.as_ref().ok_or(format!("{key} has no address"))?;
            for visit in claim.visits().filter(|visit| spec.wants(*visit)) {
                let found = aws.resolve(&claim.request(address, visit));
                if found.as_ref().ok().and_then(Resolution::backend) != claim.backend(spec, visit.route).as_deref() {
                    return Err(format!("{key}: {visit:?} gets {:?}", found.map(|found| found.outcomes)));
                }
            }
        }
        Ok(())
    }
}

impl Claim {
    fn latest(&self) -> Option<&Spec> {
        self.versions.last()?.as_ref()
    }

    /// By Berth's own account.
    fn is_done(&self, api: &Api) -> Result<(), String> {
        let placement = api.get(&self.slot.placement());
        let is_done = match (self.latest(), &placement) {
            (None, _) => placement.is_none() && api.get(&self.slot.key()).is_none(),
            (_, None) => false,
            (_, Some(placement)) => {
                placement["status"]["state"] == "Serving"
                    && ["applying", "leaving", "pending"].iter().all(|field| placement["spec"][field].is_null())
            }
        };
        is_done.then_some(()).ok_or_else(|| format!("is not done: {}", placement.unwrap_or_default()["status"]))
    }

    fn visits(&self) -> impl Iterator<Item = Visit> {
        let ports = self.routes.iter().flat_map(|&route| self.slot.ports().map(|port| (route, port)));
        ports.flat_map(|(route, port)| VISITORS.map(|(from, signed_in)| Visit { route, port, from, signed_in }))
    }

    fn request(&self, address: &str, visit: Visit) -> Request {
        let (host, path) = (self.slot.host(visit.route).replace('*', "any"), self.slot.path(visit.route));
        let request = if visit.port == 443 {
            Request::https(address, &host, &path)
        } else {
            Request::http(address, &host, &path)
        };
        let request = request.port(visit.port).client(visit.from.address());
        if visit.signed_in { request.cookie(&self.session) } else { request }
    }

    fn backend(&self, spec: &Spec, route: Route) -> Option<String> {
        let service = self.slot.backend(spec.backend(route)?);
        Some(if self.proxied { PROXY.to_owned() } else { format!("{}/{service}", self.slot.namespace) })
    }

    /// Whether the last version wants it, as has each since the first that did.
    fn owes(&self, visit: Visit) -> bool {
        let wants = self.versions.iter().map(|spec| spec.as_ref().is_some_and(|spec| spec.wants(visit)));
        !self.may_fail && wants.skip_while(|wanted| !wanted).min() == Some(true)
    }

    fn is_used(&self, address: &str) -> bool {
        self.published.as_deref() == Some(address) || self.draining.get(address).is_some_and(|end| clock::now() < *end)
    }

    /// Spares the visits that could only get a 404.
    fn may_be_on(&self, balancer: &LoadBalancer) -> bool {
        let hosts: Vec<_> = self.routes.iter().map(|route| self.slot.host(*route)).collect();
        let mut rules = balancer.listeners.iter().flat_map(|listener| &listener.rules);
        (balancer.kind == Kind::Network) == self.slot.port.is_some()
            && (balancer.listeners.iter().any(|listener| listener.default_action.target_groups().next().is_some())
                || rules.any(|rule| rule.hosts.is_empty() || rule.hosts.iter().any(|host| hosts.contains(host))))
    }

    fn check(&mut self, aws: &Simulator, account: &Snapshot) -> Result<(), Violation> {
        let (mut served, mut refused) = (BTreeSet::new(), BTreeSet::new());
        for balancer in account.load_balancers.iter().filter(|one| is_ours(&one.tags) && self.may_be_on(one)) {
            let address = balancer.dns_name.to_ascii_lowercase();
            for visit in self.visits().filter(|visit| balancer.listener(visit.port).is_some()) {
                let Ok(found) = aws.resolve(&self.request(&address, visit)) else { continue };
                if let Some(backend) = self.intrusion(visit, &found) {
                    let message = format!("{}: {visit:?} reaches {backend} through {address}", self.slot.key());
                    return Err(Violation::new(Promise::AccessNeverWidens, message));
                }
                // From a 403 that is excused it starts afresh, as a new route does.
                if self.may_refuse && matches!(found.outcomes[..], [Outcome::Fixed { status: 403, .. }]) {
                    refused.insert((address.clone(), visit));
                } else if self.is_used(&address) && self.owes(visit) && self.is_served(visit, &found) {
                    served.insert((address.clone(), visit));
                }
            }
        }
        let before = &std::mem::replace(&mut self.served, served) - &refused;
        match before.difference(&self.served).find(|(address, visit)| self.is_used(address) && self.owes(*visit)) {
            Some((address, visit)) => {
                let now = aws.resolve(&self.request(address, *visit)).map(|found| found.outcomes);
                let message = format!("{}: {visit:?} to {address} gets {now:?}", self.slot.key());
                Err(Violation::new(Promise::MakeBeforeBreak, message))
            }
            None => Ok(()),
        }
    }

    fn is_served(&self, visit: Visit, found: &Resolution) -> bool {
        let right: Vec<_> = self.versions.iter().flatten().filter_map(|spec| self.backend(spec, visit.route)).collect();
        found.outcomes.iter().all(|outcome| right.iter().any(|name| Some(name.as_str()) == outcome.backend()))
    }

    /// A backend that the visit reaches, although no version lets it. In `nodes` mode that is the proxy's to prevent.
    fn intrusion<'a>(&self, visit: Visit, found: &'a Resolution) -> Option<&'a str> {
        let is_own = |backend: &&str| {
            let mut own = (0..2).map(|index| format!("{}/{}", self.slot.namespace, self.slot.backend(index)));
            visit.route != Route::Shared || own.any(|name| name == *backend)
        };
        let lets_in = |spec: &Spec, backend: &str| {
            spec.admits(visit)
                && (!spec.web_acl || found.web_acl.is_some())
                && spec.routes.keys().any(|route| {
                    self.slot.host(*route) == self.slot.host(visit.route)
                        && self.backend(spec, *route).as_deref() == Some(backend)
                })
        };
        let mut reached = found.outcomes.iter().filter_map(|outcome| outcome.backend()).filter(is_own);
        let intruded = reached.find(|backend| !self.versions.iter().flatten().any(|spec| lets_in(spec, backend)));
        intruded.filter(|_| !self.proxied && !self.may_open)
    }
}
