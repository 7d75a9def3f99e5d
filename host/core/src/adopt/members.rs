//! Whom a load balancer serves, and whether Berth would serve them too.

use std::collections::{BTreeMap, BTreeSet};

use super::origin::{GROUP_FINALIZER, INGRESS_STACK, Origin, SERVICE_STACK};
use super::{Survey, Takeover};
use crate::claims::{Claims, State};
use crate::model::{
    Backend, ClaimId, Config, LoadBalancer, LoadBalancerType, ObjectName, PlacementSpec, Snapshot, setting,
};

pub(super) fn find(
    takeover: &mut Takeover,
    snapshot: &Snapshot,
    claims: &Claims,
    survey: &Survey,
    named: &BTreeSet<ClaimId>,
) {
    let placed = snapshot.records.placements.iter();
    let placed = placed.filter(|(_, placement)| placement.spec.load_balancer.as_ref() == Some(&takeover.id));
    let mut members: BTreeSet<ClaimId> = placed.map(|(id, _)| id.clone()).chain(named.iter().cloned()).collect();
    members.extend(showing(snapshot, claims, takeover.live));
    match takeover.origin {
        Origin::LoadBalancerController { .. } => members.extend(of_stack(snapshot, claims, takeover.live)),
        Origin::Berth { .. } if named.is_empty() => members.extend(restored(takeover, snapshot, claims, survey)),
        _ => {}
    }
    members.retain(|id| claims.all.get(id).is_none_or(|claim| !claim.is_solver()));
    let objections =
        members.iter().filter_map(|id| Some(format!("{id} {}", objection(takeover, snapshot, claims, id)?)));
    let mut objections: Vec<String> = objections.collect();
    if members.is_empty() {
        let why = "no Ingress or Service is known to use it, and the policy would retire it; name one with --member";
        objections.push(why.to_owned());
    }
    takeover.findings.refusals.extend(objections);
    takeover.members = members;
}

/// Those whose status has its address. A proxy's Ingresses show that of the proxy's Service, and are no members.
fn showing(snapshot: &Snapshot, claims: &Claims, live: &LoadBalancer) -> Vec<ClaimId> {
    let shows = |address: &String| address.eq_ignore_ascii_case(&live.dns_name);
    let all = snapshot.cluster.heads().filter(|(_, head)| head.addresses.iter().any(shows)).map(|(id, _)| id);
    let may_use = |id: &ClaimId| {
        live.load_balancer_type == LoadBalancerType::Application || id.is_service() || claims.all.contains_key(id)
    };
    all.filter(may_use).collect()
}

/// Those that the AWS Load Balancer Controller built it for.
fn of_stack(snapshot: &Snapshot, claims: &Claims, live: &LoadBalancer) -> Vec<ClaimId> {
    let object = |stack: &String| ObjectName::try_from(stack.clone()).ok();
    let alone = match (live.tags.get(SERVICE_STACK), live.tags.get(INGRESS_STACK)) {
        (Some(stack), _) => object(stack).map(|name| ClaimId::service(&name)),
        (None, Some(group)) if !group.contains('/') => {
            let finalizer = format!("{GROUP_FINALIZER}{group}");
            let asks = |id: &ClaimId| {
                let config = claims.all.get(id).and_then(|claim| claim.wanted());
                !id.is_service() && config.is_some_and(|config| config.group.as_ref() == Some(group))
            };
            let heads = snapshot.cluster.heads();
            return heads
                .filter(|(id, head)| head.finalizers.contains(&finalizer) || asks(id))
                .map(|it| it.0)
                .collect();
        }
        (None, stack) => stack.and_then(object).map(|name| ClaimId::ingress(&name)),
    };
    alone.into_iter().filter(|id| snapshot.cluster.head(id).is_some()).collect()
}

/// In a rebuilt cluster no status has an address, so the members are those whose routes the load balancer has.
fn restored(takeover: &Takeover, snapshot: &Snapshot, claims: &Claims, survey: &Survey) -> Vec<ClaimId> {
    let live = takeover.live;
    let groups = survey.target_groups.values().filter(|it| takeover.origin.has_made_for(&live.tags, &it.tags));
    let backends: BTreeSet<Backend> = groups.filter_map(|it| Backend::of(&it.tags)).collect();
    let rules = live.listeners.values().flat_map(|listener| listener.rules.values());
    let hosts: BTreeSet<&String> = rules.filter_map(|rule| rule.matcher.as_ref()).flat_map(|it| &it.hosts).collect();
    let is_served = |id: &ClaimId, config: &Config| {
        if config.proxied {
            let mut certificates = config.certificates().peekable();
            let is_presented = match certificates.peek() {
                Some(_) => certificates.any(|arn| live.presents(arn)),
                None => live.listeners.values().all(|listener| listener.spec.tls.is_none()),
            };
            return backends.contains(&Backend::Nodes) && is_presented;
        }
        let is_backend = |name: &str| {
            let service = ObjectName::new(id.namespace(), name);
            backends.iter().any(|backend| matches!(backend, Backend::Service(own, _) if *own == service))
        };
        let has_host = id.is_service() || config.hosts.is_empty() || config.hosts.iter().any(|it| hosts.contains(it));
        let only_answers = config.backends().next().is_none() && !id.is_service() && !config.hosts.is_empty();
        has_host && (only_answers || config.backends().any(|to| is_backend(&to.service)))
    };
    let fits = |config: &Config| {
        let stated = config.settings.contains_key(setting::SCHEME) || config.group.is_none();
        config.load_balancer_type == live.load_balancer_type
            && (!stated || setting::scheme(&crate::fit::settings::own(snapshot, config)) == live.scheme)
    };
    let bare = claims.all.iter().filter(|(_, claim)| claim.head().is_some_and(|head| head.addresses.is_empty()));
    let served = bare.filter(|(id, claim)| claim.wanted().is_some_and(|config| fits(config) && is_served(id, config)));
    served.map(|(id, _)| id.clone()).collect()
}

/// Reads on from the claim's id.
fn objection(takeover: &Takeover, snapshot: &Snapshot, claims: &Claims, id: &ClaimId) -> Option<String> {
    let Some(head) = snapshot.cluster.head(id) else { return Some("does not exist, or is not watched".to_owned()) };
    if head.deleting {
        return Some("is being deleted; let the old controller finish that".to_owned());
    }
    let is_elsewhere = |spec: &&PlacementSpec| spec.holds_routes() && spec.load_balancer.as_ref() != Some(&takeover.id);
    if snapshot.records.placements.get(id).map(|placement| &placement.spec).filter(is_elsewhere).is_some() {
        return Some("is served by this installation already, on another load balancer".to_owned());
    }
    match claims.all.get(id).map(|claim| &claim.state) {
        Some(State::Wanted(_)) => None,
        Some(State::Unreadable(problem)) => Some(format!("would be refused: {}", problem.message)),
        _ => Some(format!("is not claimed: {}", claims.unclaimed.get(id).map_or("it is not Berth's", String::as_str))),
    }
}

/// A claim has one load balancer. One that was moving, or that matches two, cannot be given either by a guess.
pub(super) fn refuse_shared(takeovers: &mut [Takeover]) {
    let mut homes: BTreeMap<ClaimId, Vec<String>> = BTreeMap::new();
    for takeover in takeovers.iter() {
        for id in &takeover.members {
            homes.entry(id.clone()).or_default().push(takeover.live.name.clone());
        }
    }
    for takeover in takeovers {
        for id in takeover.members.iter().filter(|id| homes[*id].len() > 1) {
            let all = crate::text::list(&homes[id]);
            takeover.findings.refusals.push(format!("{id} fits each of {all}; name one by its ARN, with --member"));
        }
    }
}

/// The AWS Load Balancer Controller derives its names from the objects, and AWS may answer a create call with what has
/// that name already. No tag prevents that.
pub(super) fn still_claimed(takeovers: &[Takeover]) -> Option<String> {
    let theirs = takeovers.iter().filter(|it| matches!(it.origin, Origin::LoadBalancerController { .. }));
    let members: Vec<&ClaimId> = theirs.flat_map(|takeover| &takeover.members).collect();
    (!members.is_empty()).then(|| {
        format!(
            "do not start the AWS Load Balancer Controller again while it would claim {}: it would build anew, under \
             the same names",
            crate::text::some(members)
        )
    })
}

/// A sentence for each claim that is served elsewhere and that Berth, with these flags, would serve anew.
pub(super) fn left_out(snapshot: &Snapshot, claims: &Claims, takeovers: &[Takeover]) -> Vec<String> {
    let is_placed = |id: &ClaimId| {
        takeovers.iter().any(|takeover| takeover.members.contains(id))
            || snapshot.records.placements.get(id).is_some_and(|placement| placement.spec.holds_routes())
    };
    let others = claims.all.iter().filter(|(id, claim)| claim.wanted().is_some() && !is_placed(id));
    let served = others.filter_map(|(id, claim)| Some((id, claim.head()?.addresses.first()?)));
    let warn = |(id, address): (&ClaimId, &String)| {
        format!("{id} is served at {address}, which is not adopted; run with these flags, Berth gives it a new address")
    };
    served.map(warn).collect()
}
