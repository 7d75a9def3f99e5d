//! What a set of members would take of one load balancer's quotas.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::Identity;
use super::{access, wanted};
use crate::model::{ClaimId, Config, Quota, Settings, Snapshot};
use crate::routing::arrange;

/// A backend that cannot be served yet counts as a target group, so that it fits when it can.
pub fn usage(snapshot: &Snapshot, settings: &Settings, members: &[(&ClaimId, &Config)]) -> BTreeMap<Quota, usize> {
    let ports = wanted::ports(members);
    let rules = ports.keys().map(|&port| arrange(members, port).entries.len()).sum();
    let secure = ports.iter().filter(|(_, protocol)| protocol.is_secure());
    // A place is kept for a first import, so that its arrival moves nobody.
    let awaited = |port| members.iter().filter(|(_, it)| it.listens_on(port) && it.awaits_certificate()).count();
    let present = |port| wanted::certificates(members, port).collect::<BTreeSet<_>>().len();
    let certificates = secure.map(|(&port, _)| (present(port) + awaited(port)).saturating_sub(1));

    let mut target_groups = BTreeSet::new();
    for (claim, config) in members {
        let namespace = claim.namespace();
        target_groups.extend(config.proxied.then(|| Ok(Identity::of_nodes(snapshot, config))));
        target_groups.extend(config.backends_with_settings().map(|(_, to, settings)| {
            Identity::of_service(snapshot, namespace, config, to, settings)
                .map_err(|_| (namespace, to, format!("{settings:?}")))
        }));
    }
    let existing: BTreeSet<_> = members.iter().flat_map(|(_, config)| config.existing_target_groups()).collect();
    let permissions = access::permissions(snapshot, settings, ports.iter().map(|(port, protocol)| (*port, *protocol)));
    let ipv6 = permissions.iter().filter(|permission| permission.source.is_ipv6()).count();
    let load_balancer_type = members.first().map(|(_, config)| config.load_balancer_type).unwrap_or_default();
    BTreeMap::from([
        (Quota::Rules, rules),
        (Quota::TargetGroups, target_groups.len() + existing.len()),
        (Quota::Certificates.on(load_balancer_type), certificates.sum()),
        (Quota::Listeners.on(load_balancer_type), ports.len()),
        (Quota::SecurityGroupRules, ipv6.max(permissions.len() - ipv6)),
    ])
}
