//! Puts each HTTP-01 solver on the load balancers that have its host, and says how it stands.
//!
//! A solver is no part of its carrier's configuration. So it moves nobody, the policy sees nothing of it, and a
//! certificate is renewed even while an edit of the carrier is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Pass;
use super::conditions::Conditions;
use super::place::edit_placement;
use super::progress::is_active;
use crate::build::{self, Build};
use crate::claims::{Problem, State};
use crate::fit::routed_hosts;
use crate::model::{
    BackendSettings, ClaimId, Config, Lane, LoadBalancerId, Placement, PlacementStatus, Port, Protocol, Ride, Route,
    Scheme, Snapshot, TargetType, claim_state, condition, setting,
};

const HTTP: Port = Port { port: 80, protocol: Protocol::Http };

type Members<'a> = Vec<(&'a ClaimId, &'a Config)>;

impl Pass {
    /// For when the other claims have their places. Solvers get the room that those leave, the oldest first.
    pub(super) fn seat_solvers(&mut self) {
        let solvers = self.claims.all.iter().filter_map(|(id, claim)| match &claim.state {
            State::Solver(route) => Some((claim.created(), id, route)),
            _ => None,
        });
        let mut solvers: Vec<_> = solvers.collect();
        solvers.sort_by_key(|(created, ..)| *created);
        let mut rides = BTreeMap::new();
        for (_, id, route) in solvers {
            let route = route.as_ref().map_err(|fault| Problem::new("Invalid", fault));
            match route.and_then(|route| Seating::new(&self.snapshot, &rides).find(id, route)) {
                Ok(ride) => drop(rides.insert(id.clone(), ride)),
                Err(problem) => self.remarks.entry(id.clone()).or_default().problem = Some(problem),
            }
        }
        let riding = self.snapshot.records.placements.iter().filter(|(_, one)| one.spec.ride.is_some());
        let ids: BTreeSet<ClaimId> = riding.map(|(id, _)| id).chain(rides.keys()).cloned().collect();
        for id in ids {
            edit_placement(&mut self.snapshot.records, &id, |spec| spec.ride = rides.remove(&id));
        }
    }

    /// It shows its carrier's address once its rule is there.
    pub(super) fn solver_status(&self, build: &Build, placement: &Placement, shown: &[String]) -> PlacementStatus {
        let (snapshot, id, earlier) = (&self.snapshot, &placement.spec.claim, &placement.status);
        let mut conditions = Conditions::after(&earlier.conditions, snapshot.now);
        let Some(ride) = &placement.spec.ride else {
            let problem = self.remarks.get(id).and_then(|remarks| remarks.problem.as_ref());
            let (reason, why) = problem.map_or(("", ""), |problem| (problem.reason, &problem.message));
            conditions.set(condition::ACCEPTED, false, reason, &format!("Ingress {}: {why}", id.object()));
            conditions.set(condition::READY, false, "NotPlaced", "");
            let state = if problem.is_some_and(Problem::is_wait) { claim_state::PENDING } else { claim_state::REFUSED }
                .to_owned();
            let address = earlier.address.clone().filter(|address| shown.contains(address));
            return PlacementStatus { state, address, conditions: conditions.finish() };
        };
        let standings = || ride.load_balancers.iter().filter_map(|at| build.layouts.get(at)?.members.get(id));
        let carrier = snapshot.records.placements.get(&ride.with).and_then(|one| one.spec.published.as_ref());
        let at = carrier.filter(|at| ride.load_balancers.contains(*at) && is_active(snapshot, at));
        let is_built = standings().all(|standing| standing.built);
        let address = at.filter(|_| is_built).and_then(|at| snapshot.dns_name(at)).map(str::to_owned);
        let is_busy = |at: &LoadBalancerId| snapshot.live.busy.contains(&Lane::LoadBalancer(at.clone()));
        let is_unchanged = earlier.state == claim_state::SERVING && ride.load_balancers.iter().any(is_busy);
        let address = address.or_else(|| earlier.address.clone().filter(|_| is_unchanged));
        conditions.set(condition::ACCEPTED, true, "Accepted", "");
        match &address {
            Some(address) => {
                conditions.set(condition::READY, true, "Serving", &format!("served at {address}, with {}", ride.with))
            }
            None => {
                let blocked = ride.load_balancers.iter().find_map(|at| build.layouts.get(at)?.blocked.as_deref());
                let waiting = standings().find_map(|standing| standing.waiting.as_deref());
                conditions.set(condition::READY, false, "Building", waiting.or(blocked).unwrap_or_default());
            }
        }
        let warnings: BTreeSet<_> = standings().flat_map(|standing| &standing.warnings).map(String::as_str).collect();
        if !warnings.is_empty() {
            let message = format!("Ingress {}: {}", id.object(), Vec::from_iter(warnings).join("; "));
            conditions.set(condition::WARNED, true, "Warning", &message);
        }
        let state = if address.is_some() { claim_state::SERVING } else { claim_state::BUILDING }.to_owned();
        PlacementStatus { state, address: address.or_else(|| earlier.address.clone()), conditions: conditions.finish() }
    }
}

/// What to write to a solver's status, if anything. One without a class may be another controller's too, whose address
/// then stays.
pub(super) fn address_due(old: &Placement, new: &PlacementStatus, shown: &[String]) -> Option<Option<String>> {
    let wanted = new.address.as_ref().filter(|_| old.spec.ride.is_some());
    let is_ours =
        |address: &String| [&old.status.address, &new.address].iter().any(|own| own.as_ref() == Some(address));
    let may_write = shown.iter().all(is_ours) || (wanted.is_some() && old.spec.class.is_some());
    (may_write && !shown.iter().eq(wanted)).then(|| wanted.cloned())
}

struct Seating<'a> {
    snapshot: &'a Snapshot,
    /// What each load balancer serves, the old sides of moves included: DNS may still lead there.
    members: BTreeMap<&'a LoadBalancerId, Members<'a>>,
    rides: &'a BTreeMap<ClaimId, Ride>,
}

impl<'a> Seating<'a> {
    fn new(snapshot: &'a Snapshot, rides: &'a BTreeMap<ClaimId, Ride>) -> Self {
        let mut members: BTreeMap<_, Members> = BTreeMap::new();
        for (id, Placement { spec, .. }) in snapshot.records.placements.iter().map(|(id, one)| (id, &**one)) {
            let left = spec.leaving.iter().filter_map(|old| Some((&old.load_balancer, old.serving.as_ref()?)));
            for (at, config) in spec.load_balancer.as_ref().zip(spec.current()).into_iter().chain(left) {
                members.entry(at).or_default().push((id, config));
            }
        }
        Self { snapshot, members, rides }
    }

    fn find(&self, id: &ClaimId, route: &Route) -> Result<Ride, Problem> {
        let host = route.host.as_deref().unwrap_or_default();
        let mut carriers: Vec<_> = self.carriers(id.namespace(), host).collect();
        carriers.sort_by_key(|(at, carrier, _)| {
            let scheme = self.snapshot.records.load_balancers.get(*at).map(|one| one.spec.scheme);
            let is_published = self.snapshot.records.placements[*carrier].spec.published.as_ref() == Some(at);
            (scheme != Some(Scheme::InternetFacing), !is_published)
        });
        let Some(&(first, with, carrier)) = carriers.first() else {
            let message = format!("no Ingress of its namespace is served as the owner of {host}");
            return Err(Problem::new("WaitingForIngress", message));
        };
        let config = config(route, carrier);
        self.check_room(first, id, &config)?;
        let alike = carriers.iter().filter(|(.., other)| other.proxied == carrier.proxied).map(|(at, ..)| *at);
        let load_balancers = alike.filter(|at| self.check_room(at, id, &config).is_ok()).cloned().collect();
        Ok(Ride { with: with.clone(), load_balancers, config: Arc::new(config) })
    }

    /// Only a host with routes has an owner. One that is merely listed counts where it can be nobody else's.
    fn carriers(
        &self,
        namespace: &str,
        host: &str,
    ) -> impl Iterator<Item = (&'a LoadBalancerId, &'a ClaimId, &'a Config)> {
        self.members.iter().filter_map(move |(at, members)| {
            let strangers = || members.iter().filter(|(id, _)| id.namespace() != namespace);
            let has_it = |id: &ClaimId, config: &Config| match routed_hosts(config).any(|own| own == host) {
                true => {
                    !self.snapshot.options.host_ownership
                        || !self.snapshot.records.placements[id].spec.guest_hosts.contains(host)
                }
                false => {
                    config.lists_host(host) && strangers().all(|(_, other)| other.proxied && !other.lists_host(host))
                }
            };
            let own = members.iter().filter(|(id, _)| id.namespace() == namespace);
            let mut own = own.filter(|(_, config)| config.ports.iter().all(|port| port.protocol.is_http()));
            own.find(|(id, config)| has_it(id, config)).map(|(id, config)| (*at, *id, *config))
        })
    }

    fn check_room(&self, at: &LoadBalancerId, id: &ClaimId, config: &Config) -> Result<(), Problem> {
        let mut members = self.members[at].clone();
        let clashes = |other: &Config| other.listens_on(HTTP.port) && !other.ports.contains(&HTTP);
        if let Some((other, _)) = members.iter().find(|(_, other)| clashes(other)) {
            return Err(Problem::new("Conflict", format!("it needs {HTTP}, but {other} has HTTPS on that port")));
        }
        let Some(record) = self.snapshot.records.load_balancers.get(at) else { return Ok(()) };
        let riding = self.rides.iter().filter(|(_, ride)| ride.load_balancers.contains(at));
        members.extend(riding.map(|(id, ride)| (id, &*ride.config)));
        let before = build::usage(self.snapshot, &record.spec.settings, &members);
        members.push((id, config));
        let quotas = self.snapshot.quotas();
        let mut after = build::usage(self.snapshot, &record.spec.settings, &members).into_iter();
        match after.find(|(quota, needs)| Some(needs) > before.get(quota) && *needs > quotas.for_edits(*quota)) {
            Some((quota, _)) => Err(Problem::new(
                "WaitingForQuota",
                format!("{} has no room under the quota {quota}", record.spec.name),
            )),
            None => Ok(()),
        }
    }
}

/// Of its carrier it takes the tags, and targets that are pods, since there may be no node to take a request.
fn config(route: &Route, carrier: &Config) -> Config {
    let tags = setting::entries(&carrier.settings, setting::TAGS);
    let target_type = carrier.backend_settings.target_type.filter(|kind| *kind == TargetType::Ip);
    Config {
        challenge: true,
        settings: tags.map(|(key, value)| (setting::entry(setting::TAGS, key), value.to_owned())).collect(),
        ports: vec![HTTP],
        proxied: carrier.proxied,
        routes: vec![route.clone()],
        order: i32::MIN,
        backend_settings: BackendSettings { target_type, ..BackendSettings::default() },
        ..Config::default()
    }
}
