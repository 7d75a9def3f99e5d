//! Whether claims can share listeners without taking each other's requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bin::{Occupants, Role, by_rank};
use super::hosts::{lets, lists};
use super::{Misfit, routed_hosts};
use crate::model::{ClaimId, Config, Overflow, Protocol, Route, may_be_presented};
use crate::routing::{intersect, is_ingress_host};

/// Claims of one namespace, or of one named group, answer for each other.
pub(super) fn trust(a: (&ClaimId, &Config), b: (&ClaimId, &Config)) -> bool {
    a.0.namespace() == b.0.namespace() || (a.1.group.is_some() && a.1.group == b.1.group)
}

/// Those who would live on one load balancer.
pub(super) struct Neighbours<'a> {
    overflow: Overflow,
    all: &'a Occupants,
    /// Without those whom [`pair`] cannot tell from an earlier one. In `nodes` mode that leaves a few of thousands.
    distinct: Vec<(&'a ClaimId, &'a Config)>,
    is_one_namespace: bool,
    /// All are Ingresses on the same ports that route exact hosts alone, so [`pair`] would find nothing.
    are_all_apart: bool,
}

impl<'a> Neighbours<'a> {
    pub fn of(overflow: Overflow, all: &'a Occupants) -> Self {
        let first = all.keys().next().map(ClaimId::namespace);
        let is_one_namespace = all.keys().all(|id| Some(id.namespace()) == first);
        let ports = all.values().next().map(|first| &first.config.ports);
        let are_all_apart =
            all.iter().all(|(id, one)| Some(&one.config.ports) == ports && keeps_apart(id, &one.config));
        let mut neighbours = Self { overflow, all, distinct: Vec::new(), is_one_namespace, are_all_apart };
        let mut seen = BTreeSet::new();
        for (id, config) in all.iter().map(|(id, occupant)| (id, &*occupant.config)) {
            let shape = (config.load_balancer_type, &config.ports, config.ssl_redirect, &config.group);
            if neighbours.minds_hosts(config) || seen.insert(shape) {
                neighbours.distinct.push((id, config));
            }
        }
        neighbours
    }

    fn minds_hosts(&self, config: &Config) -> bool {
        !config.proxied || !(config.imported_certificates.is_empty() || self.is_one_namespace)
    }

    pub fn check(&self, arrival: &ClaimId) -> Result<(), Misfit> {
        let occupant = &self.all[arrival];
        let ours = (arrival, &*occupant.config);
        let held = occupant.elsewhere.iter().filter(|_| occupant.role == Role::Newcomer);
        let mut held = held.flat_map(|old| old.existing_target_groups());
        if let Some(arn) = held.find(|arn| ours.1.existing_target_groups().any(|own| own == *arn)) {
            return Err(Misfit::Clash(format!(
                "the target group {} can serve only one load balancer, so it cannot move; forward to another while it does",
                arn.target_group_name()
            )));
        }
        let with =
            |theirs: (&ClaimId, &Config)| if theirs.0 == arrival { Ok(()) } else { pair(self.overflow, ours, theirs) };
        let outcome = match self.minds_hosts(ours.1) {
            true if self.are_all_apart => {
                debug_assert!(self.all.iter().all(|(id, other)| with((id, &other.config)).is_ok()));
                Ok(())
            }
            true => self.all.iter().try_for_each(|(id, other)| with((id, &other.config))),
            false => self.distinct.iter().copied().try_for_each(with),
        };
        outcome.map_err(Misfit::Clash)
    }
}

fn keeps_apart(id: &ClaimId, config: &Config) -> bool {
    let is_exact = |host: &String| !host.contains(['*', '?']);
    (!id.is_service() && !config.proxied && config.default_backend.is_none() && config.imported_certificates.is_empty())
        && config.hosts.iter().all(is_exact)
        && config.routes.iter().all(|route| route.host.as_ref().is_some_and(is_exact))
}

/// Whatever this reads of a proxied configuration, other than its hosts, is part of a shape in [`Neighbours::of`].
fn pair(overflow: Overflow, ours: (&ClaimId, &Config), theirs: (&ClaimId, &Config)) -> Result<(), String> {
    let (other, a, b) = (theirs.0, ours.1, theirs.1);
    // The type is the load balancer's own matter, since all its claims can change it together.
    if a.load_balancer_type != b.load_balancer_type {
        return Ok(());
    }
    if ours.0.is_service() != other.is_service() {
        return Err(format!("it is not of the kind of {other}"));
    }
    if other.is_service() {
        let taken = a.ports.iter().map(|own| own.port).find(|port| b.listens_on(*port));
        return taken.map_or(Ok(()), |port| Err(format!("{other} already has port {port}")));
    }
    if a.proxied != b.proxied {
        return Err(format!("{other} was placed in another target mode"));
    }
    // With no rules, a listener serves every member.
    if a.proxied && overflow == Overflow::Split && a.ports != b.ports {
        return Err(format!("{other} listens on other ports"));
    }
    for port in &a.ports {
        let Some(same) = b.ports.iter().find(|theirs| theirs.port == port.port) else { continue };
        if same.protocol != port.protocol {
            return Err(format!("it wants {port}, but {other} has {same}"));
        }
        let is_one_group = a.group.is_some() && a.group == b.group;
        if a.proxied && port.protocol == Protocol::Http && a.ssl_redirect != b.ssl_redirect && !is_one_group {
            return Err(format!("{other} has another ssl-redirect, and port {} serves both alike", port.port));
        }
        let equal = (&a.default_backend, &a.default_protection) == (&b.default_backend, &b.default_protection)
            && ours.0.namespace() == other.namespace();
        if a.default_backend.is_some() && b.default_backend.is_some() && !equal {
            return Err(format!("{other} already has the defaultBackend of port {}", port.port));
        }
    }
    if let Some((owner, host)) = certifies_for(ours, theirs).or_else(|| certifies_for(theirs, ours)) {
        return Err(format!("a Secret of {owner} has a certificate for {host}, which another namespace serves there"));
    }
    if a.proxied || trust(ours, theirs) {
        return Ok(());
    }
    if let Some(catcher) = catches(ours, theirs) {
        return Err(format!("its {catcher} would take requests that are meant for {other}"));
    }
    match catches(theirs, ours) {
        Some(catcher) => Err(format!("the {catcher} of {other} would take its requests")),
        None => Ok(()),
    }
}

/// A load balancer chooses among all its certificates, and the author of a Secret can write any name into one.
fn certifies_for<'a>(a: (&'a ClaimId, &Config), b: (&ClaimId, &'a Config)) -> Option<(&'a ClaimId, &'a String)> {
    a.1.imported_certificates.first()?;
    let has_leave = lets(b, a);
    let is_named = |host: &&String| a.1.imported_certificates.iter().any(|own| may_be_presented(&own.names, host));
    // Who may serve a host has been ruled on, or is the proxy's job.
    let serves = |host: &String| routed_hosts(a.1).any(|own| own == host) || (a.1.proxied && a.1.hosts.contains(host));
    let mut hosts = b.1.hosts.iter().filter(|host| !has_leave && is_named(host));
    hosts.find(|host| !serves(host)).map(|host| (a.0, host))
}

/// What in `a` would answer for a host of `b`.
fn catches(a: (&ClaimId, &Config), b: (&ClaimId, &Config)) -> Option<String> {
    if a.1.default_backend.is_some() {
        return Some("defaultBackend".to_owned());
    }
    if a.1.routes.iter().any(|route| route.host.is_none()) {
        return Some("rule without a host".to_owned());
    }
    if lists(b.1, a.0.namespace()) {
        return None;
    }
    let theirs = || b.1.routes.iter().filter_map(|route| route.host.as_deref());
    let mut patterns = a.1.routes.iter().filter_map(|route| route.host.as_deref()).filter(|it| !is_ingress_host(it));
    if let Some(pattern) = patterns.find(|pattern| theirs().any(|host| intersect(pattern, host))) {
        return Some(format!("host condition {pattern}"));
    }
    let covers = |suffix: &str, host: &String| {
        let labels = host.strip_suffix(suffix).filter(|labels| *labels != "*");
        labels.is_some_and(|labels| a.1.deep_wildcards || !labels.contains('.'))
    };
    let mut wildcards = a.1.hosts.iter().filter_map(|host| Some((host, host.strip_prefix('*')?)));
    wildcards
        .find(|(_, suffix)| b.1.hosts.iter().any(|host| covers(suffix, host)))
        .map(|(host, _)| format!("host {host}"))
}

/// For one host and path the incumbent wins: takes out of each arrival the routes that another has. `before` is
/// who lived there until now. Gives a warning for each such route.
pub(super) fn yield_routes(
    before: &Occupants,
    occupants: &mut Occupants,
    arrivals: &[ClaimId],
) -> Result<Vec<(ClaimId, String)>, Misfit> {
    let wanted = occupants.clone();
    let ranked = by_rank(&wanted);
    let mut askers: BTreeMap<_, Vec<(bool, &ClaimId, &Config)>> = BTreeMap::new();
    for (id, occupant) in &ranked {
        for route in &occupant.config.routes {
            askers.entry(route.key()).or_default().push((false, id, &occupant.config));
        }
    }
    let mut warnings = Vec::new();
    for (key, rivals) in askers.iter_mut().filter(|(_, rivals)| rivals.len() > 1) {
        let is_it = |route: &Route| route.key() == *key;
        for (is_new, id, _) in rivals.iter_mut() {
            let had_it = before.get(*id).is_some_and(|old| old.config.routes.iter().any(is_it));
            *is_new = !had_it && wanted[*id].role != Role::Found;
        }
        rivals.sort_by_key(|(is_new, ..)| *is_new);
        for (position, (_, id, config)) in rivals.iter().enumerate().filter(|(_, rival)| arrivals.contains(rival.1)) {
            let shared = |other: &Config| config.ports.iter().filter(|port| other.listens_on(port.port)).count();
            let Some((_, winner, theirs)) = rivals[..position].iter().find(|rival| shared(rival.2) > 0) else {
                continue;
            };
            let (Some(occupant), Some(route)) = (occupants.get_mut(*id), config.routes.iter().find(|r| is_it(r)))
            else {
                continue;
            };
            let serves_it = occupant.elsewhere.as_ref().is_some_and(|old| old.routes.iter().any(is_it));
            if occupant.role == Role::Newcomer && serves_it {
                return Err(Misfit::Clash(format!("it serves {route}, which {winner} has there")));
            }
            if shared(theirs) == config.ports.len() {
                Arc::make_mut(&mut occupant.config).routes.retain(|route| !is_it(route));
                warnings.push(((*id).clone(), format!("{route} is not served: {winner} had it first")));
            } else {
                warnings.push(((*id).clone(), format!("{winner} has {route} too; on a shared port only one serves")));
            }
        }
    }
    Ok(warnings)
}
