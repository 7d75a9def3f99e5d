//! Builds what a policy is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError};

use super::{ClaimView, Cost, GroupRequest, LoadBalancerView, NamespaceView, PlacementView, QuotasView};
use crate::build;
use crate::claims::{Claim, Claims};
use crate::fit::settings;
use crate::model::{ClaimId, Config, LoadBalancerId, LoadBalancerSpec, PlacementSpec, Quota, Snapshot, digest};

pub(crate) fn group_request(snapshot: &Snapshot, claims: &Claims, policy: &str) -> GroupRequest {
    let mut views: Vec<_> =
        claims.all.iter().filter_map(|(id, claim)| claim_view(snapshot, id, claim, policy)).collect();
    // In the order of their ids, a namespace's claims are neighbours.
    let mut names: Vec<&str> = views.iter().map(|view| view.id.namespace()).collect();
    names.dedup();
    let namespaces = BTreeSet::from_iter(names).into_iter().map(|name| {
        let object = snapshot.cluster.namespaces.get(name).map(|object| (**object).clone()).unwrap_or_default();
        NamespaceView { name: name.to_owned(), labels: object.labels, annotations: object.annotations }
    });
    let namespaces = namespaces.collect();
    views.sort_by_cached_key(|view| view.created);

    let mut members: BTreeMap<&LoadBalancerId, Vec<ClaimId>> = BTreeMap::new();
    for view in &views {
        if let Some(placement) = &view.placement {
            members.entry(&placement.load_balancer).or_default().push(view.id.clone());
        }
    }
    let records = snapshot.records.load_balancers.iter();
    let load_balancers =
        records.map(|(id, record)| load_balancer_view(id, &record.spec, members.remove(id).unwrap_or_default()));
    let load_balancers = load_balancers.collect();

    let quotas = snapshot.quotas();
    let quotas = QuotasView {
        per_load_balancer: cost(|quota| quotas.limit(quota)),
        usable: cost(|quota| quotas.for_newcomers(quota)),
        load_balancers: narrow(quotas.limit(Quota::LoadBalancers)),
    };
    GroupRequest { claims: views, namespaces, load_balancers, quotas }
}

pub(crate) fn load_balancer_view(
    id: &LoadBalancerId,
    spec: &LoadBalancerSpec,
    members: Vec<ClaimId>,
) -> LoadBalancerView {
    LoadBalancerView {
        id: id.clone(),
        name: spec.name.clone(),
        key: spec.key.clone(),
        shard: spec.shard,
        load_balancer_type: spec.load_balancer_type,
        scheme: spec.scheme,
        created: spec.created,
        members,
        tags: spec.tags.clone(),
    }
}

/// Absent for a removed claim, and for an unreadable one that has never had a configuration.
fn claim_view(snapshot: &Snapshot, id: &ClaimId, claim: &Claim, policy: &str) -> Option<Arc<ClaimView>> {
    let record = snapshot.records.placements.get(id).map(|placement| &placement.spec);
    let config = claim.wanted().or_else(|| record?.latest()).filter(|_| !claim.is_removed())?;
    let placement = record.and_then(|record| placement_view(snapshot, record, policy));
    if claim.wanted().is_none() {
        return Some(Arc::new(ClaimView { placement, ..unplaced_view(snapshot, id, claim, config) }));
    }
    let mut kept = claim.derived.view.lock().unwrap_or_else(PoisonError::into_inner);
    let view = kept.get_or_insert_with(|| Arc::new(unplaced_view(snapshot, id, claim, config)));
    if view.placement != placement {
        Arc::make_mut(view).placement = placement;
    }
    debug_assert_eq!(ClaimView { placement: None, ..(**view).clone() }, unplaced_view(snapshot, id, claim, config));
    Some(view.clone())
}

fn unplaced_view(snapshot: &Snapshot, id: &ClaimId, claim: &Claim, config: &Config) -> ClaimView {
    let settings = settings::own(snapshot, config);
    let usage = build::usage(snapshot, &settings, &[(id, config)]);
    let certificates = config.certificates().collect::<BTreeSet<_>>().len();
    let ports = match config.relays.is_empty() {
        true if config.proxied => crate::text::list(&config.ports),
        true => String::new(),
        // Services share only with each other, and whether their ports clash is no matter of equality.
        false => "relayed".to_owned(),
    };
    let mut seen = BTreeSet::new();
    let discovered = config.discovered_certificates.iter().filter(|found| seen.insert(&found.arn));
    ClaimView {
        id: id.clone(),
        class: claim.class.clone(),
        created: claim.created(),
        labels: claim.head().map(|head| head.labels.clone()).unwrap_or_default(),
        annotations: claim.head().map(|head| head.annotations.clone()).unwrap_or_default(),
        hosts: config.hosts.clone(),
        named_certificates: config.named_certificates.iter().map(ToString::to_string).collect(),
        discovered_certificates: discovered.map(|found| found.arn.to_string()).collect(),
        load_balancer_type: config.load_balancer_type,
        scheme: settings::scheme(&settings),
        ports: config.ports.iter().map(|port| port.port).collect(),
        requested_group: config.group.clone(),
        shares: !config.alone,
        compatibility: digest(&[&format!("{settings:?}"), &ports], 12),
        // Alone, one certificate would be the default and cost nothing. Beside others it may cost in full.
        cost: Cost { certificates: narrow(certificates), ..cost(|quota| usage.get(&quota).copied().unwrap_or(0)) },
        unreadable: claim.wanted().is_none(),
        placement: None,
    }
}

fn placement_view(snapshot: &Snapshot, record: &PlacementSpec, policy: &str) -> Option<PlacementView> {
    let note = record.note.as_ref().filter(|note| note.policy == policy);
    let at = record.load_balancer.as_ref()?;
    Some(PlacementView {
        load_balancer: at.clone(),
        key: record.key.clone().or_else(|| Some(snapshot.records.load_balancers.get(at)?.spec.key.clone()))?,
        note: note.map(|note| note.text.clone()).unwrap_or_default(),
    })
}

fn cost(amount: impl Fn(Quota) -> usize) -> Cost {
    Cost {
        rules: narrow(amount(Quota::Rules)),
        certificates: narrow(amount(Quota::Certificates)),
        target_groups: narrow(amount(Quota::TargetGroups)),
    }
}

fn narrow(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}
