//! Asks the policy to name the load balancers that need a name.

use std::collections::{BTreeMap, BTreeSet};

use super::Fitter;
use super::bin::{Bin, by_rank};
use crate::model::{LoadBalancerId, setting};
use crate::policy::{Asker, Group, NameRequest};

impl Fitter<'_> {
    /// Gives the groups whose new load balancer could not be named, and why.
    pub(super) fn name(&mut self, asker: &mut Asker) -> BTreeMap<usize, String> {
        let Ok(region) = self.snapshot.inventory.region.get() else { return BTreeMap::new() };
        let holdings = &self.snapshot.inventory.holdings;
        // Someone may take a name between the record and the create call.
        let is_lost = |id: &LoadBalancerId, bin: &Bin| {
            holdings.get(id).is_none_or(|has| has.unknown.is_none() && has.load_balancer.is_none())
                && region.names.contains(&bin.spec.name.to_ascii_lowercase())
        };
        let needy = self.bins.iter().filter(|(id, bin)| bin.spec.name.is_empty() || is_lost(id, bin));
        let needy: Vec<_> = needy.filter_map(|(id, bin)| Some((id.clone(), bin.group?))).collect();
        if needy.is_empty() {
            return BTreeMap::new();
        }
        let existing = holdings.values().filter_map(|has| Some(&has.load_balancer.as_ref()?.name));
        let ours = self.bins.values().map(|bin| &bin.spec.name).chain(existing);
        let mut taken: BTreeSet<String> = ours.map(|name| name.to_ascii_lowercase()).collect();

        let mut faults = BTreeMap::new();
        for (id, index) in needy {
            let is_taken = |name: &str| {
                let name = name.to_ascii_lowercase();
                taken.contains(&name) || region.names.contains(&name)
            };
            let group = self.group(index);
            let Some(bin) = self.bins.get_mut(&id) else { continue };
            match asker.name(request(group, bin), is_taken) {
                Ok((name, attempt)) => {
                    taken.insert(name.to_ascii_lowercase());
                    (bin.spec.name, bin.spec.attempt) = (name, attempt);
                }
                Err(fault) if bin.fresh => drop(faults.insert(index, fault)),
                Err(fault) => self.fit.troubles.push(format!("ManagedLoadBalancer {id} needs a new name: {fault}")),
            }
        }
        faults
    }

    /// The name that the policy would give each load balancer that keeps another.
    pub(super) fn other_names(&self, asker: &mut Asker) -> BTreeMap<LoadBalancerId, String> {
        let kept = self.bins.iter().filter(|(_, bin)| !bin.fresh && !bin.occupants.is_empty());
        let asked = kept.filter_map(|(id, bin)| {
            let (name, _) = asker.name(request(self.group(bin.group?), bin), |_| false).ok()?;
            (name != bin.spec.name).then(|| (id.clone(), name))
        });
        asked.collect()
    }
}

fn request(group: &Group, bin: &Bin) -> NameRequest {
    let mut seen = BTreeSet::new();
    let members = by_rank(&bin.occupants).into_iter().filter(|(_, occupant)| occupant.member);
    let certificates = members.flat_map(|(_, occupant)| occupant.config.certificates()).filter(|arn| seen.insert(*arn));
    NameRequest {
        group: group.raw.clone(),
        certificates: certificates.map(ToString::to_string).collect(),
        load_balancer_type: bin.spec.load_balancer_type,
        scheme: bin.spec.scheme,
        shard: bin.spec.shard,
        attempt: bin.spec.attempt,
        max_length: 0,
        requested_name: bin.spec.settings.get(setting::NAME).cloned(),
    }
}
