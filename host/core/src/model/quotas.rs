//! AWS's quotas, and the reserve that newcomers leave under them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::LoadBalancerType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quota {
    /// Application load balancers in the region.
    LoadBalancers,
    /// Target groups in the region.
    RegionTargetGroups,
    /// On one load balancer, as are the next four. Default rules do not count.
    Rules,
    TargetGroups,
    /// Default certificates do not count.
    Certificates,
    Listeners,
    Targets,
    /// Inbound rules of one security group, for each IP family.
    SecurityGroupRules,
    /// What a Network Load Balancer has in place of the four of these names.
    NetworkLoadBalancers,
    NetworkCertificates,
    NetworkListeners,
    NetworkTargets,
}

impl Quota {
    /// Those that the inventory shows of each load balancer. See [`Self::on`].
    pub(crate) const ON_A_LOAD_BALANCER: [Self; 4] =
        [Self::Rules, Self::TargetGroups, Self::Certificates, Self::Listeners];

    /// The quota that stands for this one with load balancers of that type.
    pub fn on(self, load_balancer_type: LoadBalancerType) -> Self {
        match (load_balancer_type, self) {
            (LoadBalancerType::Network, Self::LoadBalancers) => Self::NetworkLoadBalancers,
            (LoadBalancerType::Network, Self::Certificates) => Self::NetworkCertificates,
            (LoadBalancerType::Network, Self::Listeners) => Self::NetworkListeners,
            (LoadBalancerType::Network, Self::Targets) => Self::NetworkTargets,
            _ => self,
        }
    }
}

/// Each quota's name in `--quota` and in messages, and its value in a new account.
const TABLE: [(Quota, &str, usize); 12] = [
    (Quota::LoadBalancers, "load-balancers", 50),
    (Quota::RegionTargetGroups, "region-target-groups", 3000),
    (Quota::Rules, "rules", 100),
    (Quota::TargetGroups, "target-groups", 100),
    (Quota::Certificates, "certificates", 25),
    (Quota::Listeners, "listeners", 50),
    (Quota::Targets, "targets", 1000),
    (Quota::SecurityGroupRules, "security-group-rules", 60),
    (Quota::NetworkLoadBalancers, "network-load-balancers", 50),
    (Quota::NetworkCertificates, "network-certificates", 25),
    (Quota::NetworkListeners, "network-listeners", 50),
    (Quota::NetworkTargets, "network-targets", 3000),
];

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(TABLE[*self as usize].1)
    }
}

impl std::str::FromStr for Quota {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = TABLE.iter().find(|row| row.1 == text).map(|row| row.0);
        found.ok_or_else(|| format!("{text:?} is not one of: {}", TABLE.map(|row| row.1).join(", ")))
    }
}

/// The quotas that are known. Any other has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Quotas(pub BTreeMap<Quota, usize>);

impl Quotas {
    pub fn limit(&self, quota: Quota) -> usize {
        self.0.get(&quota).copied().unwrap_or(TABLE[quota as usize].2)
    }

    /// What an edit may fill. A target group, a certificate or a source range is replaced by adding the new one
    /// first, so one of each stays free. A rule can be rewritten in place.
    pub fn for_edits(&self, quota: Quota) -> usize {
        let limit = self.limit(quota);
        let replaced_by_adding = matches!(
            quota,
            Quota::TargetGroups | Quota::Certificates | Quota::NetworkCertificates | Quota::SecurityGroupRules
        );
        limit - usize::from(replaced_by_adding && limit > 1)
    }

    /// What newcomers may fill: they leave a twentieth.
    pub fn for_newcomers(&self, quota: Quota) -> usize {
        let limit = self.limit(quota);
        (limit - limit / 20).min(self.for_edits(quota))
    }

    pub fn overridden_by(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(&other.0).map(|(quota, limit)| (*quota, *limit)).collect())
    }
}
