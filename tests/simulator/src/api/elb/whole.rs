//! The checks that span a whole load balancer. Listener and rule calls edit a copy and commit it here.

use std::collections::BTreeSet;

use super::*;
use crate::model::*;

/// A copy of the load balancer that has the listener, and the listener's index in it.
pub(super) fn edit_listener(world: &World, arn: &str) -> Result<(LoadBalancer, usize)> {
    let found = world.load_balancers.values().find_map(|lb| {
        let index = lb.listeners.iter().position(|listener| listener.arn == arn)?;
        Some((lb.clone(), index))
    });
    found.ok_or_else(|| ApiError::not_found(arn))
}

/// A target counts once for each group it is in.
pub(super) fn target_count(world: &World, lb: &LoadBalancer) -> usize {
    lb.target_groups().into_iter().map(|arn| world.registered_in(arn).count()).sum()
}

pub(super) fn most_targets(world: &World, lb: &LoadBalancer) -> usize {
    match lb.kind {
        Kind::Application => world.config.quotas.targets_per_load_balancer,
        Kind::Network => world.config.quotas.targets_per_network_load_balancer,
    }
}

/// Replaces a load balancer with its edited copy, unless that breaks a rule or a quota.
pub(super) fn commit(world: &mut World, mut new: LoadBalancer) -> Result<()> {
    new.listeners.sort_by_key(|listener| listener.port);
    if let Some(pair) = new.listeners.windows(2).find(|pair| pair[0].port == pair[1].port) {
        return Err(ApiError::new("DuplicateListener", format!("a listener already exists on port {}", pair[0].port)));
    }
    for listener in &mut new.listeners {
        listener.rules.sort_by_key(|rule| rule.priority);
        if let Some(pair) = listener.rules.windows(2).find(|pair| pair[0].priority == pair[1].priority) {
            return Err(ApiError::new("PriorityInUse", format!("priority '{}' is in use", pair[0].priority)));
        }
    }
    for listener in &new.listeners {
        let mut authentications = listener.rules.iter().map(|rule| &rule.authentication);
        let authenticates = listener.default_authentication.is_some() || authentications.any(Option::is_some);
        let secure = listener.protocol == Protocol::Https;
        ensure!(secure || !authenticates, INVALID_ACTION, "authentication needs an HTTPS listener");
        listener.actions().try_for_each(|action| check_action(world, &new, listener, action))?;
        if new.kind == Kind::Network {
            nlb::check_listener(world, &new, listener)?;
        }
    }
    let old = &world.load_balancers[&new.arn];
    check_quotas(world, old, &new)?;

    for &arn in old.certificates().difference(&new.certificates()) {
        world.releasing.insert((arn.clone(), new.arn.clone()), world.now + world.config.delays.certificate_release);
    }
    let (before, after) = (old.target_groups(), new.target_groups());
    for &arn in before.symmetric_difference(&after) {
        if let Some(group) = world.target_groups.get_mut(arn) {
            group.load_balancer = after.contains(arn).then(|| new.arn.clone());
            world.use_changed.insert(arn.into(), world.now);
        }
    }
    world.load_balancers.insert(new.arn.clone(), new);
    Ok(())
}

/// An action that spreads requests over several groups has to be sticky before any of those groups can be.
pub(super) fn forbids_sticky_targets(action: &Action) -> bool {
    matches!(action, Action::Forward { weights, stickiness_seconds: None } if weights.len() > 1)
}

fn check_action(world: &World, lb: &LoadBalancer, listener: &Listener, action: &Action) -> Result<()> {
    for arn in action.target_groups() {
        let group = world.target_group(arn)?;
        let free = group.load_balancer.as_ref().is_none_or(|user| *user == lb.arn);
        ensure!(free, "TargetGroupAssociationLimit", "'{arn}' is in use by another load balancer");
        ensure!(group.vpc == lb.vpc, INVALID_CONFIGURATION, "'{arn}' is in another VPC than the load balancer");
        let reachable = group.family == Family::Ipv4 || lb.address_type != AddressType::Ipv4;
        ensure!(reachable, INVALID_CONFIGURATION, "'{arn}' has IPv6 targets, so the load balancer must be dual-stack");
        let (from, to) = (listener.protocol, group.protocol);
        ensure!(from.forwards_to(to), "IncompatibleProtocols", "a {from} listener cannot forward to a {to} group");
        let compatible =
            ["", "HTTP1"].contains(&group.protocol_version.as_str()) || listener.protocol == Protocol::Https;
        ensure!(compatible, INVALID_ACTION, "{} targets need an HTTPS listener", group.protocol_version);
    }
    let groups = || action.target_groups().map(|arn| &world.target_groups[arn]);
    if forbids_sticky_targets(action) {
        let none_sticky = groups().all(|group| group.attributes[attributes::STICKY] == "false");
        ensure!(none_sticky, INVALID_CONFIGURATION, "a target group has stickiness, so the action needs it too");
    }
    if world.config.refuse_mixed_forwards {
        let protocols: BTreeSet<_> = groups().map(|group| (group.protocol, &group.protocol_version)).collect();
        ensure!(protocols.len() <= 1, INVALID_ACTION, "the action's target groups differ in protocol");
    }
    if let Action::Redirect(redirect) = action {
        let downgrade = listener.protocol == Protocol::Https && redirect.protocol == "HTTP";
        ensure!(!downgrade, INVALID_ACTION, "a redirect cannot go from HTTPS to HTTP");
        let loops = ["#{protocol}", listener.protocol.as_str()].contains(&redirect.protocol.as_str())
            && (redirect.port == "#{port}" || redirect.port == listener.port.to_string())
            && redirect.host == "#{host}"
            && redirect.path == "/#{path}";
        ensure!(!loops, INVALID_ACTION, "a redirect must change the protocol, host, port or path");
    }
    Ok(())
}

/// A load balancer that is over a quota, because the quota was lowered, may stay as it is or shrink.
fn check_quotas(world: &World, old: &LoadBalancer, new: &LoadBalancer) -> Result<()> {
    let check = |code, what, most, count: &dyn Fn(&LoadBalancer) -> usize| {
        let wanted = count(new);
        ensure!(wanted <= most || wanted <= count(old), code, "a load balancer can have at most {most} {what}");
        Ok(())
    };
    let quotas = &world.config.quotas;
    let (listeners, certificates) = match new.kind {
        Kind::Application => (quotas.listeners_per_load_balancer, quotas.certificates_per_load_balancer),
        Kind::Network => (quotas.listeners_per_network_load_balancer, quotas.certificates_per_network_load_balancer),
    };
    check("TooManyListeners", "listeners", listeners, &|lb| lb.listeners.len())?;
    check("TooManyRules", "rules", quotas.rules_per_load_balancer, &|lb| {
        lb.listeners.iter().map(|listener| listener.rules.len()).sum()
    })?;
    check("TooManyCertificates", "certificates", certificates, &|lb| {
        lb.listeners.iter().map(|listener| listener.certificates.len()).sum()
    })?;
    if new.kind == Kind::Network {
        let busiest = |lb: &LoadBalancer| nlb::busiest_zone(world, lb, std::iter::empty());
        check("TooManyTargets", "targets in a zone", quotas.targets_per_zone, &busiest)?;
    } else {
        let most = quotas.target_groups_per_load_balancer;
        check("TooManyUniqueTargetGroupsPerLoadBalancer", "target groups", most, &|lb| lb.target_groups().len())?;
    }
    check("TooManyTargets", "targets", most_targets(world, new), &|lb| target_count(world, lb))
}
