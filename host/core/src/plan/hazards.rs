//! Warns of what only shows once claims are placed.

use std::collections::{BTreeMap, HashMap};

use super::Pass;
use crate::changes::disputed;
use crate::exposure::Clients;
use crate::fit::settings;
use crate::model::{ClaimId, Config, LoadBalancerSpec, Placement, Port, Settings, Snapshot, setting};
use crate::text::{list, some};

impl Pass {
    /// Marks the claims that have routes where more is admitted than they now ask for, whatever keeps them there.
    pub(super) fn note_exposure(&mut self) {
        let records = &self.snapshot.records;
        let settings_of = |at| records.load_balancers.get(at).map(|one| &one.spec.settings);
        let mut last_safe = None;
        for (id, Placement { spec, .. }) in records.placements.iter().map(|(id, placement)| (id, &**placement)) {
            let home = spec.load_balancer.as_ref().and_then(settings_of);
            let Some((config, home)) = self.claims.all[id].wanted().or(spec.latest()).zip(home) else { continue };
            // Neighbours mostly state the same.
            let case = Some((home, &config.settings, config.default_scheme, config.group.is_some()));
            if spec.leaving.is_empty() && case == last_safe {
                continue;
            }
            let asked = settings::asked(&self.snapshot, config, home);
            let left = spec.leaving.iter().filter_map(|old| settings_of(&old.load_balancer));
            let is_there = spec.current().is_some() || spec.found_at().is_some();
            let mut sides = is_there.then_some(home).into_iter().chain(left);
            if sides.any(|side| settings::widens(&self.snapshot, &asked, side).is_some()) {
                self.remarks.entry(id.clone()).or_default().exposed = true;
            } else if is_there {
                last_safe = case;
            }
        }
    }

    pub(super) fn warn_of_hazards(&mut self) {
        let records = &self.snapshot.records;
        let placed = records.placements.iter().filter_map(|(id, placement)| {
            let at = records.load_balancers.get(placement.spec.load_balancer.as_ref()?)?;
            Some((id, &**placement.spec.current()?, &at.spec))
        });
        let placed: Vec<(&ClaimId, &Config, &LoadBalancerSpec)> = placed.collect();

        let hosts = placed.iter().flat_map(|(_, config, at)| config.hosts.iter().map(|host| (host.as_str(), &at.name)));
        let spread = disputed(hosts);
        let is_spread = |host: &&String| spread.contains(host.as_str());
        let mut by_host: HashMap<_, Vec<(&str, &ClaimId)>> = HashMap::new();
        let mut proxies: BTreeMap<_, &str> = BTreeMap::new();
        for (id, config, at) in &placed {
            for host in config.hosts.iter().filter(is_spread) {
                let sides = by_host.entry((host, at.scheme)).or_default();
                if let Err(place) = sides.binary_search_by_key(&at.name.as_str(), |(name, _)| name) {
                    sides.insert(place, (&at.name, id));
                }
            }
            if config.proxied {
                proxies.entry(&at.settings).or_insert(&at.name);
            }
        }
        for (id, config, at) in placed {
            let mut warnings = Vec::new();
            if let Some(asked) = config.settings.get(setting::NAME).filter(|asked| **asked != at.name) {
                warnings.push(format!(
                    "its load balancer is called {}, not {asked}: a name counts only when a load balancer is created, \
                     if it is free and the policy grants it",
                    at.name
                ));
            }
            if id.is_service() {
                warnings.extend(closed_ports(&self.snapshot, config, &at.settings));
            }
            for host in config.hosts.iter().filter(is_spread) {
                if let Some((name, other)) = by_host[&(host, at.scheme)].iter().find(|(name, _)| *name != at.name) {
                    warnings
                        .push(format!("{host} is also on {name}, for {other}, and DNS can lead to only one of them"));
                }
            }
            let wider =
                proxies.iter().find(|(theirs, _)| settings::widens(&self.snapshot, &at.settings, theirs).is_some());
            if let Some((_, name)) = wider.filter(|_| config.proxied) {
                warnings.push(format!(
                    "{name} admits more and reaches the same proxy, which must keep its hosts from there"
                ));
            }
            if !warnings.is_empty() {
                self.remarks.entry(id.clone()).or_default().warnings.extend(warnings);
            }
        }
    }
}

/// Groups that were made for Ingresses seldom admit a Service's ports, and its targets are healthy all the same.
fn closed_ports(snapshot: &Snapshot, config: &Config, settings: &Settings) -> Option<String> {
    let Clients::Groups(given) = Clients::of(&snapshot.network, settings) else { return None };
    let all = snapshot.inventory.security_groups.get().ok()?;
    // One of the other rules may admit all traffic.
    let groups = given.iter().map(|id| all.get(id).filter(|group| group.other_rules == 0));
    let groups: Vec<_> = groups.collect::<Option<_>>()?;
    let permissions = || groups.iter().flat_map(|group| &group.rules).map(|rule| &rule.permission);
    let is_open = |own: &Port| {
        let admits = |by| permissions().any(|it| it.transport == by && it.covers(own.port));
        own.protocol.transports().iter().copied().all(admits)
    };
    let closed = config.ports.iter().filter(|own| !is_open(own));
    let closed: Vec<_> = closed.map(|own| format!("{}:{}", own.protocol, own.port)).collect();
    (!closed.is_empty()).then(|| {
        format!(
            "no rule of {} admits clients to {}; add one, or have source ranges decide instead",
            list(&given),
            some(closed)
        )
    })
}
