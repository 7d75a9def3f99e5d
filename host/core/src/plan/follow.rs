//! What the old side of a move serves. It gains nothing, but follows a change of backend where that is safe, and drops
//! what is no longer wanted.

use crate::model::{Config, Destination, Protection, Route, setting};
use crate::{exposure, routing};

/// `is_wider` says that the old side's load balancer admits more than `new` asks for.
pub(super) fn follow(old: &Config, new: &Config, is_wider: bool) -> Config {
    let mut config = old.clone();
    if old.proxied || new.proxied {
        return config;
    }
    if !old.relays.is_empty() {
        config.ports.retain(|port| new.listens_on(port.port));
        config.relays.retain(|relay| new.listens_on(relay.port));
        // Without security groups, its source ranges hold only while the targets see who connects.
        if !setting::has_security_groups(&old.settings) && !exposure::preserves_clients(new) {
            return config;
        }
    }
    // A target group serves one load balancer, and a new backend gets no request that lacks the protection it asks for.
    let is_protected = !is_wider && exposure::protects_less(&new.settings, &old.settings).is_none();
    let can_follow = |to: &Destination| is_protected && to.existing_target_groups().next().is_none();
    // The old side has no rule for these, so their requests go to whichever route of its own matches.
    let is_missing = |route: &&Route| route.protection.is_some() && old.routes.iter().all(|it| it.key() != route.key());
    let missing: Vec<&Route> = new.routes.iter().filter(is_missing).collect();

    config.routes.retain_mut(|route| match new.routes.iter().find(|other| other.key() == route.key()) {
        Some(same) => {
            let goes_round = |other: &&Route| other.protection != same.protection && routing::overlap(same, other);
            if can_follow(&same.backend) && !missing.iter().any(goes_round) {
                *route = same.clone();
            } else {
                protect(&mut route.protection, same.protection.as_ref(), same.backend == route.backend);
            }
            true
        }
        None => new.routes.iter().any(|other| routing::overlap(route, other)) || new.default_backend.is_some(),
    });
    if let (Some(had), Some(to)) = (&old.default_backend, &new.default_backend) {
        if can_follow(to) && missing.iter().all(|route| route.protection == new.default_protection) {
            config.default_backend = Some(to.clone());
            config.default_protection.clone_from(&new.default_protection);
        } else {
            protect(&mut config.default_protection, new.default_protection.as_ref(), had == to);
        }
    }
    config.follow_backend_settings(new);
    config
}

/// A backend that stays behind never loses its authentication, and takes on another's only where that closes it.
fn protect(held: &mut Option<Protection>, asked: Option<&Protection>, is_its_own: bool) {
    if let Some(asked) = asked.filter(|asked| is_its_own || asked.closes(held.as_ref())) {
        *held = Some(asked.clone());
    }
}
