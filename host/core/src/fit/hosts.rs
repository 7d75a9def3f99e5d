//! A host belongs to the namespace that served it first.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::lost;
use super::neighbours::trust;
use crate::changes::disputed;
use crate::claims::{Claims, Problem};
use crate::model::{ClaimId, Config, Snapshot};

#[derive(Default)]
pub(super) struct Ruling {
    /// Each claim that asks for another's host, and the claim that has it.
    pub refused: BTreeMap<ClaimId, (Problem, ClaimId)>,
    /// The hosts that each claim has, or asks for, in another namespace's name.
    pub guest_hosts: BTreeMap<ClaimId, BTreeSet<String>>,
    /// For the owners of hosts that another namespace serves without their leave.
    pub warnings: BTreeMap<ClaimId, Vec<String>>,
}

/// The claims of the owning namespace, for each host.
#[derive(Default)]
struct Owners<'a>(HashMap<&'a str, Vec<(&'a ClaimId, &'a Config)>>);

impl<'a> Owners<'a> {
    /// Makes the claim an owner of the host, unless another namespace has it.
    fn offer(&mut self, host: &'a str, id: &'a ClaimId, config: &'a Config) -> bool {
        let owners = self.0.entry(host).or_default();
        let free = owners.first().is_none_or(|(owner, _)| owner.namespace() == id.namespace());
        if free {
            owners.push((id, config));
        }
        free
    }

    /// The owner, where it does not let this claim serve the host.
    fn objection(&self, host: &str, id: &ClaimId, config: &Config) -> Option<&'a ClaimId> {
        let owners = self.0.get(host)?;
        owners.first().filter(|_| !owners.iter().any(|owner| lets(*owner, (id, config)))).map(|(owner, _)| *owner)
    }
}

/// Rules on the wanted configurations of `asking`, which is in order of seniority.
pub(super) fn rule(snapshot: &Snapshot, claims: &Claims, asking: &[(&ClaimId, &Config)]) -> Ruling {
    let mut ruling = Ruling::default();
    if !is_any_disputed(snapshot, asking) {
        return ruling;
    }
    let (unknown, mut owners) = (Config::default(), Owners::default());
    let wanted = |id: &ClaimId| claims.all[id].wanted().map(|config| &**config);

    let sharing: Vec<_> = asking.iter().map(|(_, it)| *it).filter(|it| !it.share_hosts_with.is_empty()).collect();

    let mut served = Vec::new();
    for (id, placement) in &snapshot.records.placements {
        // With its record lost, AWS shows what it serves, and those who share a host show who their guests are.
        for host in placement.spec.found_at().into_iter().flat_map(|at| lost::hosts(snapshot, at, id.namespace())) {
            let mut inviting = sharing.iter().filter(|owner| lists(owner, id.namespace()));
            let is_guest = inviting.any(|owner| routed_hosts(owner).any(|own| own == host));
            let config = wanted(id).unwrap_or(&unknown);
            if wanted(id).is_none() || routed_hosts(config).any(|own| own == host) {
                served.push(((is_guest, claims.all[id].created(), id), host, config));
            }
        }
        let Some(config) = placement.spec.latest() else { continue };
        let claim = &claims.all[id];
        let rank = |host| (placement.spec.guest_hosts.contains(host), claim.created(), id);
        // Whom an owner trusts is read from what it says now.
        served.extend(routed_hosts(config).map(|host| (rank(host), host, &**claim.wanted().unwrap_or(config))));
    }
    served.sort_by_key(|(rank, ..)| *rank);
    served.retain(|&((_, _, id), host, config)| !owners.offer(host, id, config));
    for ((_, _, id), host, config) in served {
        ruling.guest_hosts.entry(id.clone()).or_default().insert(host.to_owned());
        if let Some(owner) = owners.objection(host, id, config).filter(|_| snapshot.options.host_ownership) {
            let warning = format!(
                "{id} still serves {host} without leave; share the host with {} again, or have that {} edited or deleted",
                id.namespace(),
                id.kind()
            );
            let warnings = ruling.warnings.entry(owner.clone()).or_default();
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }
    }

    for &(id, config) in asking {
        let mut objections = routed_hosts(config).filter_map(|host| Some((host, owners.objection(host, id, config)?)));
        if let Some((host, owner)) = objections.next().filter(|_| snapshot.options.host_ownership) {
            let message = format!(
                "the host {host} belongs to the namespace {}; {owner} can share it with berth.dev/share-hosts-with: {}",
                owner.namespace(),
                id.namespace()
            );
            ruling.refused.insert(id.clone(), (Problem::new("HostTaken", message), owner.clone()));
            continue;
        }
        for host in routed_hosts(config) {
            if !owners.offer(host, id, config) {
                ruling.guest_hosts.entry(id.clone()).or_default().insert(host.to_owned());
            }
        }
    }
    ruling
}

/// Whether two namespaces may have, or ask for, one host.
fn is_any_disputed(snapshot: &Snapshot, asking: &[(&ClaimId, &Config)]) -> bool {
    let placements = &snapshot.records.placements;
    let served = placements.iter().filter_map(|(id, one)| Some((id, &**one.spec.latest()?)));
    let all = served.chain(asking.iter().copied());
    placements.values().any(|one| one.spec.found_at().is_some())
        || !disputed(all.flat_map(|(id, config)| routed_hosts(config).map(|host| (host, id.namespace())))).is_empty()
}

/// Whether the other claim may serve the owner's hosts.
pub(crate) fn lets(owner: (&ClaimId, &Config), other: (&ClaimId, &Config)) -> bool {
    trust(owner, other) || lists(owner.1, other.0.namespace())
}

pub(super) fn lists(owner: &Config, namespace: &str) -> bool {
    owner.share_hosts_with.iter().any(|name| name == namespace)
}

/// In `nodes` mode there are none: who may serve a host is then the proxy's job.
pub(crate) fn routed_hosts(config: &Config) -> impl Iterator<Item = &str> {
    config.routes.iter().filter_map(|route| route.host.as_deref())
}
