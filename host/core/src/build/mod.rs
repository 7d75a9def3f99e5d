//! From the stored records to the writes that make AWS match them.
//!
//! `wanted` says what a load balancer is to look like. `lane` then drafts the steps, each on a copy of the inventory
//! that holds the effect of those before it.

mod access;
mod addressing;
mod apply;
mod attributes;
mod backends;
mod capacity;
mod closing;
mod dangling;
mod draft;
mod finished;
mod gates;
mod health;
mod imports;
mod lane;
mod layout;
mod listeners;
mod mutual_tls;
mod names;
mod priorities;
mod private_link;
mod probes;
mod relays;
mod rules;
mod shared;
mod site;
mod standing;
mod table;
mod tagging;
mod target_groups;
mod tuning;
mod usage;
mod waf;
mod wanted;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use apply::apply;
pub(crate) use draft::taken;
use draft::{Draft, Spent};
pub(crate) use finished::Finished;
use finished::Kept;
pub use layout::*;
pub(crate) use probes::is_probe;
pub(crate) use shared::new_backend_group;
use site::Site;
pub use usage::usage;

use crate::model::{Lane, LoadBalancerId, Snapshot, tags};
use crate::text::list;

pub fn build(snapshot: &Snapshot) -> Build {
    build_again(snapshot, &mut Finished::default())
}

pub(crate) fn build_again(snapshot: &Snapshot, finished: &mut Finished) -> Build {
    let (mut build, mut spent) = (Build::default(), Spent::default());
    let (mut earlier, mut members) = (std::mem::take(finished), site::members(snapshot));
    let (mut sites, mut needs_backend_group) = (Vec::new(), false);
    for (id, record) in &snapshot.records.load_balancers {
        let members = members.remove(id).unwrap_or_default();
        let kept = earlier.take(snapshot, id, &members);
        let site = || Site::new(snapshot, id, &record.spec, members.clone());
        let Some(kept) = kept else {
            sites.push(site());
            continue;
        };
        debug_assert!(is_finished_as(site(), &kept), "a stale layout of {id}");
        needs_backend_group |= kept.needs_backend_group;
        build.layouts.insert(id.clone(), kept.layout.clone());
        finished.keep(id, kept);
    }

    let mut shared = Draft::new(snapshot, Lane::Shared, &mut spent);
    shared::plan(&mut shared, needs_backend_group || sites.iter().any(Site::needs_backend_group));
    let shared_trouble = shared.blocked.clone();
    build.warnings.extend(shared_trouble.iter().map(|trouble| format!("backend security group: {trouble}")));
    dangling::plan(&mut shared);
    build.warnings.append(&mut shared.troubles);
    shared.hand_to(&mut build);

    for site in sites {
        let (id, needs_backend_group) = (site.id, site.needs_backend_group());
        let placements = site.members.iter().map(|member| member.placement.clone()).collect();
        let mut draft = Draft::new(snapshot, Lane::LoadBalancer(id.clone()), &mut spent);
        let layout = Arc::new(plan_site(&mut draft, site, shared_trouble.as_deref()));
        let has_all = !needs_backend_group || shared::backend_group(snapshot).is_some();
        if let Some(kept) = Kept::of(&draft, id, placements, &layout, needs_backend_group).filter(|_| has_all) {
            finished.keep(id, kept);
        }
        build.layouts.insert(id.clone(), layout);
        draft.hand_to(&mut build);
    }
    plan_unrecorded(snapshot, &mut spent, &mut build);
    crate::dns::plan(snapshot, &mut build);
    imports::plan(snapshot, &mut build);
    build.warnings.extend(snapshot.missing_worker_groups().iter().map(|name| {
        format!("--auto-scaling-group {name}: the region has no such group; none is detached until the flag is mended")
    }));
    build
}

fn is_finished_as(site: Site, kept: &Kept) -> bool {
    let mut spent = Spent::default();
    let mut draft = Draft::new(site.snapshot, Lane::LoadBalancer(site.id.clone()), &mut spent);
    site.needs_backend_group() == kept.needs_backend_group
        && plan_site(&mut draft, site, None) == *kept.layout
        && draft.is_idle()
        && draft.watch_health.is_empty()
}

fn plan_site(draft: &mut Draft, site: Site, shared_trouble: Option<&str>) -> Layout {
    if let Some(reason) = unknown(site.snapshot, site.id) {
        return Layout { blocked: Some(format!("what AWS holds is unknown: {reason}")), ..site.wanted };
    }
    draft.unseen = site.unseen();
    draft.unattributed.clone_from(&site.spec.unattributed);
    let mut tables = table::all(&site, draft);
    let built = standing::built(&site, draft, &tables);
    let gone = site.is_deleting() && draft.holds_nothing();
    lane::plan(draft, &site, &mut tables);
    if site.needs_backend_group() && shared::backend_group(site.snapshot).is_none() {
        draft.blocked = draft.blocked.take().or(shared_trouble.map(str::to_owned));
    }
    if let Some(why) = site.snapshot.records.hold(site.id) {
        draft.withhold(&why);
    }
    let troubles = std::mem::take(&mut draft.troubles);
    if draft.is_busy() {
        return Layout { troubles, ..site.wanted };
    }
    let mut layout = Layout { gone, blocked: draft.blocked.clone(), troubles, ..site.wanted };
    for (claim, standing) in &mut layout.members {
        standing.built = built.contains(claim);
        standing.waiting = draft.waiting(claim, standing.built);
        standing.is_failing = draft.failing.contains(claim);
    }
    layout
}

/// Why nothing can be planned for this load balancer.
fn unknown<'a>(snapshot: &'a Snapshot, id: &LoadBalancerId) -> Option<&'a str> {
    let inventory = &snapshot.inventory;
    let holdings = inventory.holdings.get(id).and_then(|holdings| holdings.unknown.as_deref());
    inventory.region.get().err().or(inventory.security_groups.get().err()).or(holdings)
}

/// Deals with what carries our tag and has no record.
fn plan_unrecorded(snapshot: &Snapshot, spent: &mut Spent, build: &mut Build) {
    let inventory = &snapshot.inventory;
    let (Ok(region), Ok(groups)) = (inventory.region.get(), inventory.security_groups.get()) else { return };
    if !region.lookalikes.is_empty() {
        build.warnings.push(format!(
            "another installation with this cluster id and controller id made {}; Berth leaves them alone",
            list(&region.lookalikes)
        ));
    }
    let owners = groups.values().filter_map(|group| tags::owner(&snapshot.installation, &group.tags));
    let ids: BTreeSet<_> = inventory.holdings.keys().cloned().chain(owners).collect();
    for id in ids {
        let records = &snapshot.records;
        if records.load_balancers.contains_key(&id) || records.hold(&id).is_some() || unknown(snapshot, &id).is_some() {
            continue;
        }
        let mut draft = Draft::new(snapshot, Lane::LoadBalancer(id.clone()), spent);
        if let Some(found) = draft.load_balancer() {
            build.warnings.push(format!(
                "load balancer {} is ours, but its ManagedLoadBalancer {id} is missing; it is kept as it is",
                found.name
            ));
            continue;
        }
        lane::delete_remains(&mut draft);
        build.warnings.extend(draft.blocked.iter().map(|trouble| format!("what is left of {id}: {trouble}")));
        draft.hand_to(build);
    }
}
