//! How much of each quota AWS is known to hold. Targets are left out, since no inventory lists them.

use crate::build::taken;
use crate::model::{LoadBalancerId, LoadBalancerType, Quota, SecurityGroupId, Snapshot, tags};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder<'a> {
    /// Others' resources count too.
    Region,
    LoadBalancer(&'a LoadBalancerId),
    SecurityGroup(&'a SecurityGroupId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Use<'a> {
    pub quota: Quota,
    pub holder: Holder<'a>,
    pub used: usize,
}

/// Of the region, of each of our load balancers, and of each security group that Berth writes rules in. What is
/// unknown is absent.
pub fn uses(snapshot: &Snapshot) -> Vec<Use<'_>> {
    let (inventory, mut all) = (&snapshot.inventory, Vec::new());
    if inventory.region.get().is_ok() && !inventory.awaits_holdings() {
        let counts = [
            (Quota::LoadBalancers, inventory.load_balancers(LoadBalancerType::Application)),
            (Quota::NetworkLoadBalancers, inventory.load_balancers(LoadBalancerType::Network)),
            (Quota::RegionTargetGroups, inventory.target_groups()),
        ];
        all.extend(counts.map(|(quota, used)| Use { quota, holder: Holder::Region, used }));
    }
    for (id, held) in &inventory.holdings {
        let Some(found) = &held.load_balancer else { continue };
        let quotas = Quota::ON_A_LOAD_BALANCER.map(|quota| quota.on(found.load_balancer_type));
        all.extend(quotas.map(|quota| Use { quota, holder: Holder::LoadBalancer(id), used: taken(found, quota) }));
    }
    for (id, group) in inventory.security_groups.get().into_iter().flat_map(|groups| groups.iter()) {
        if tags::is_ours(&snapshot.installation, &group.tags) || group.rules.iter().any(|rule| rule.ours) {
            let used = group.used(false).max(group.used(true));
            all.push(Use { quota: Quota::SecurityGroupRules, holder: Holder::SecurityGroup(id), used });
        }
    }
    all
}
