//! Watches a world, write by write, for a broken promise.

use std::collections::{BTreeMap, BTreeSet};

use berth_core::model::*;
use ipnet::{IpNet, Ipv4Net};

use crate::manifests::{CERTIFICATE, CIDRS, GROUP, Manifest, PUBLIC, SCHEME, id, object_name};
use crate::world::World;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    claim: String,
    port: u16,
    host: String,
    path: String,
}

/// The widest access that one version of an Ingress allows.
#[derive(Clone, Debug, PartialEq)]
struct Access {
    public: bool,
    ranges: Vec<IpNet>,
}

impl Access {
    fn new(scheme: Option<&String>, names_group: bool, ranges: Option<&String>) -> Self {
        let ranges = setting::ranges(ranges.map_or(setting::ANYWHERE, String::as_str));
        Self { public: scheme.map_or(names_group, |scheme| scheme == PUBLIC), ranges }
    }

    fn of(config: &Config) -> Self {
        let stated = |name| config.settings.get(name);
        Self::new(stated(setting::SCHEME), config.group.is_some(), stated(setting::INBOUND_CIDRS))
    }

    fn allows(&self, scheme: Scheme, ranges: &[Ipv4Net]) -> bool {
        (self.public || scheme == Scheme::Internal)
            && ranges.iter().all(|range| self.ranges.iter().any(|outer| outer.contains(&IpNet::V4(*range))))
    }
}

#[derive(Default)]
pub struct Promises {
    wanted: BTreeSet<Request>,
    /// Each request that has been served at an address, and the last time when its Ingress showed that address.
    served: BTreeMap<(Request, String), Time>,
    /// What each Ingress has asked for, back to the oldest version that AWS may still serve.
    asked: BTreeMap<String, Vec<Access>>,
}

impl Promises {
    pub fn applied(&mut self, Manifest { name, object }: &Manifest) {
        let (claim, stated) = (name.to_string(), |key| object.annotations.get(key));
        let port = if stated(CERTIFICATE).is_some() { 443 } else { 80 };
        let ours = object.rules.iter().filter(|_| object.class_name.as_deref() == Some("berth"));
        let requests = ours.map(|rule| Request {
            claim: claim.clone(),
            port,
            host: rule.host.clone().unwrap(),
            path: rule.paths[0].path.clone(),
        });
        self.want(&claim, requests.collect());
        self.asked.entry(claim).or_default().push(Access::new(stated(SCHEME), stated(GROUP).is_some(), stated(CIDRS)));
    }

    pub fn deleted(&mut self, claim: &str) {
        self.want(claim, Vec::new());
    }

    fn want(&mut self, claim: &str, requests: Vec<Request>) {
        self.wanted.retain(|request| request.claim != claim);
        self.wanted.extend(requests);
        self.served.retain(|(request, _), _| self.wanted.contains(request));
    }

    /// Once no write is due, only the recorded versions and the newest excuse anything.
    pub fn caught_up(&mut self, world: &World) {
        let is_held_up = world.snapshot.inventory.holdings.values().any(|has| has.unknown.is_some());
        let keeps = world.snapshot.records.load_balancers.values().any(|one| !one.spec.unattributed.is_empty());
        if is_held_up || keeps || !world.snapshot.live.setbacks.is_empty() {
            return;
        }
        for (claim, asked) in &mut self.asked {
            asked.drain(..asked.len() - 1);
            let Some(placement) = world.snapshot.records.placements.get(&id(claim)) else { continue };
            let spec = &placement.spec;
            let left = spec.leaving.iter().filter_map(|old| old.serving.as_ref());
            asked.splice(..0, spec.accepted.iter().chain(&spec.applying).chain(left).map(|config| Access::of(config)));
        }
    }

    pub fn check(&mut self, world: &World) {
        self.check_service(world);
        for (at, has) in &world.snapshot.inventory.holdings {
            let Some(existing) = &has.load_balancer else { continue };
            self.check_access(world, has, existing);
            let rules: usize = existing.listeners.values().map(|listener| listener.rules.len()).sum();
            assert!(rules <= world.snapshot.quotas().limit(Quota::Rules), "{at} has {rules} rules");
        }
        assert!(world.count() <= world.snapshot.quotas().limit(Quota::LoadBalancers), "too many load balancers");
    }

    fn check_service(&mut self, world: &World) {
        let (now, records) = (world.snapshot.now, &world.snapshot.records);
        let works = |request: &Request, address: &str| {
            world.get(address, Some(request.port), &request.host, &request.path) == Some(object_name(&request.claim))
        };
        let is_evicted = |claim: &str| {
            records.placements.get(&id(claim)).is_some_and(|one| {
                one.spec.published.is_none() && one.status.conditions.iter().any(|it| it.reason == "Evicted")
            })
        };
        self.served.retain(|(request, _), _| !is_evicted(&request.claim));
        for ((request, address), seen) in &self.served {
            let shown = world.address(&request.claim);
            assert!(works(request, &shown), "{request:?} fails at {shown:?} after: {:?}", world.writes.last());
            let drains = *seen + world.snapshot.options.move_drain > now;
            assert!(!drains || works(request, address), "{request:?} fails at {address}, which it had at {seen}");
        }
        for request in &self.wanted {
            let address = world.address(&request.claim);
            if is_recorded(world, request) && works(request, &address) {
                self.served.insert((request.clone(), address), now);
            }
        }
    }

    fn check_access(&self, world: &World, has: &Holdings, existing: &LoadBalancer) {
        let rules = existing.listeners.iter().flat_map(|(port, one)| one.rules.values().map(move |rule| (*port, rule)));
        for (port, name) in rules.filter_map(|(port, rule)| Some((port, rule.action.serving()?))) {
            let ranges = world.admitted(existing, port);
            let claim = has.target_groups[name].tags[tags::BACKEND].trim_end_matches(":80");
            // Two versions' ranges are admitted together while one replaces the other.
            let asked = &self.asked[claim];
            let allowed = |ranges: &[Ipv4Net]| asked.iter().any(|access| access.allows(existing.scheme, ranges));
            assert!(
                allowed(&[]) && ranges.chunks(1).all(allowed),
                "{claim} asked for {asked:?}, and is on {} ({}, {ranges:?}) after: {:?}",
                existing.name,
                existing.scheme,
                world.writes.last()
            );
        }
    }
}

/// Whether every side has accepted the request. Any other may be on its way out, or be taken back if AWS rejects it.
fn is_recorded(world: &World, request: &Request) -> bool {
    let Some(placement) = world.snapshot.records.placements.get(&id(&request.claim)) else { return false };
    let has = |config: &Config| {
        config.listens_on(request.port)
            && config
                .routes
                .iter()
                .any(|route| route.host.as_ref() == Some(&request.host) && route.path == request.path)
    };
    let spec = &placement.spec;
    spec.published.is_some()
        && spec.accepted.is_some()
        && spec.accepted.iter().chain(&spec.applying).all(|config| has(config))
        && spec.leaving.iter().all(|old| old.serving.as_deref().is_some_and(has))
}
