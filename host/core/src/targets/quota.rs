//! Shares one load balancer's target quota between its target groups, and each group's share between zones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::group::Group;
use crate::model::{Quota, Quotas, Target, TargetState};

/// Cuts what the groups of one load balancer want down to its quota, and returns how many more targets it can
/// take before any is removed.
pub fn fit(groups: &mut [Group], quotas: &Quotas) -> usize {
    let used: usize = groups.iter().map(Group::usage).sum();
    let quota =
        groups.first().map_or(Quota::Targets, |it| Quota::Targets.on(it.found.spec.protocol.load_balancer_type()));
    let limit = match quotas.0.get(&quota) {
        Some(&known) => known,
        // More than the default proves that the quota was raised.
        None => quotas.limit(quota).max(used),
    };
    let beyond_reach = |group: &Group| match &group.wanted {
        Some(wanted) => wanted.managed.len() + wanted.spared.len(),
        None => group.usage(),
    };
    let room = limit.saturating_sub(groups.iter().map(beyond_reach).sum());
    let demands: Vec<_> = groups
        .iter()
        .map(|group| demand(group, group.wanted.iter().flat_map(|wanted| wanted.targets.keys())))
        .collect();
    for ((group, demand), share) in groups.iter_mut().zip(&demands).zip(shares(room, &demands)) {
        if share < demand.wants {
            cut(group, share);
            group.problems.push(format!(
                "only {share} of {} targets fit under the load balancer's quota of {limit} targets; \
                 raise the quota, or put fewer backends on this load balancer",
                demand.wants
            ));
        }
    }
    limit.saturating_sub(used)
}

struct Demand {
    wants: usize,
    holds: usize,
}

fn demand<'a>(group: &Group, targets: impl Iterator<Item = &'a Target>) -> Demand {
    targets.fold(Demand { wants: 0, holds: 0 }, |sum, target| Demand {
        wants: sum.wants + 1,
        holds: sum.holds + usize::from(group.tracked.may_hold(target)),
    })
}

/// Equal shares, but none above its demand. What does not divide evenly stays with those who hold it.
fn shares(mut room: usize, demands: &[Demand]) -> Vec<usize> {
    let mut shares = vec![0; demands.len()];
    let mut open: Vec<usize> = (0..demands.len()).collect();
    open.sort_by_key(|&index| Reverse(demands[index].wants));
    while let Some(&smallest) = open.last().filter(|&&index| demands[index].wants <= room / open.len()) {
        shares[smallest] = demands[smallest].wants;
        room -= shares[smallest];
        open.pop();
    }
    open.sort_by_key(|&index| (Reverse(demands[index].holds), index));
    for (rank, &index) in open.iter().enumerate() {
        shares[index] = room / open.len() + usize::from(rank < room % open.len());
    }
    shares
}

fn cut(group: &mut Group, share: usize) {
    let Some(mut wanted) = group.wanted.take() else { return };
    let mut zones: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (target, zone) in &wanted.targets {
        zones.entry(zone).or_default().push(target.clone());
    }
    let demands: Vec<_> = zones.values().map(|targets| demand(group, targets.iter())).collect();
    for (mut targets, share) in zones.into_values().zip(shares(share, &demands)) {
        targets.sort_by_cached_key(|target| rank(group, target));
        wanted.left_out.extend(targets.drain(share..));
    }
    wanted.targets.retain(|target, _| !wanted.left_out.contains(target));
    group.wanted = Some(wanted);
}

/// Registered targets come first. The hash keeps the groups from all choosing the same few nodes.
fn rank(group: &Group, target: &Target) -> (bool, bool, u64) {
    let mut hasher = DefaultHasher::new();
    (group.name, target).hash(&mut hasher);
    (!group.tracked.may_hold(target), group.tracked.state(target) == Some(TargetState::Unhealthy), hasher.finish())
}
