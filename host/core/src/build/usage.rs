//! What a set of members would take of one load balancer's quotas.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::Identity;
use super::{access, wanted};
use crate::model::{ClaimId, Config, Protocol, Quota, ServiceRef, Settings, Snapshot};
use crate::routing::arrange;

/// A backend that cannot be served yet counts as a target group, so that it fits when it can.
pub fn usage(snapshot: &Snapshot, settings: &Settings, members: &[(&ClaimId, &Config)]) -> BTreeMap<Quota, usize> {
    let ports = wanted::ports(members);
    let rules = ports.keys().map(|&port| arrange(members, port).entries.len()).sum();
    let secure = ports.iter().filter(|(_, protocol)| **protocol == Protocol::Https);
    let certificates =
        secure.map(|(&port, _)| wanted::certificates(members, port).collect::<BTreeSet<_>>().len().saturating_sub(1));

    let mut target_groups = BTreeSet::new();
    for (claim, config) in members {
        let namespace = claim.namespace();
        let settings = |to: &ServiceRef| format!("{:?}", config.settings_of(&to.service));
        target_groups.extend(config.proxied.then(|| Ok(Identity::of_nodes(snapshot))));
        target_groups.extend(config.backends().map(|to| {
            Identity::of_service(snapshot, namespace, config, to).map_err(|_| (namespace, to, settings(to)))
        }));
    }
    let existing: BTreeSet<_> = members.iter().flat_map(|(_, config)| config.existing_target_groups()).collect();
    let sources = access::managed_sources(snapshot, settings).unwrap_or_default();
    let ipv6 = sources.iter().filter(|source| source.is_ipv6()).count();
    let ranges = ipv6.max(sources.len() - ipv6);
    BTreeMap::from([
        (Quota::Rules, rules),
        (Quota::TargetGroups, target_groups.len() + existing.len()),
        (Quota::Certificates, certificates.sum()),
        (Quota::Listeners, ports.len()),
        (Quota::SecurityGroupRules, ranges * ports.len()),
    ])
}
