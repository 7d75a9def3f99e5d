//! The load balancers that an earlier pass found nothing to do for. See [`crate::memory`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Layout;
use super::draft::Draft;
use super::site::Member;
use crate::model::{Holdings, Lane, LoadBalancerId, LoadBalancerRecord, Placement, Snapshot};

#[derive(Clone, Default)]
pub(crate) struct Finished(BTreeMap<LoadBalancerId, Kept>);

#[derive(Clone)]
pub(super) struct Kept {
    pub layout: Arc<Layout>,
    pub needs_backend_group: bool,
    record: Arc<LoadBalancerRecord>,
    holdings: Arc<Holdings>,
    placements: Vec<Arc<Placement>>,
}

impl Finished {
    /// Drops those with a member in `namespaces`, or all.
    pub fn forget(&mut self, namespaces: &BTreeSet<String>, all: bool) {
        if all {
            self.0.clear();
        } else if !namespaces.is_empty() {
            self.0.retain(|_, kept| kept.layout.members.keys().all(|id| !namespaces.contains(id.namespace())));
        }
    }

    /// Takes out what was kept of it, and gives that if it still holds.
    pub(super) fn take(&mut self, snapshot: &Snapshot, id: &LoadBalancerId, members: &[Member]) -> Option<Kept> {
        let is_same =
            |(old, new): (&Arc<Placement>, &Member)| Arc::ptr_eq(old, new.placement) || old.spec == new.placement.spec;
        self.0.remove(id).filter(|kept| {
            is_undisturbed(snapshot, id)
                && snapshot.records.load_balancers.get(id).is_some_and(|record| record.spec == kept.record.spec)
                && snapshot.inventory.holdings.get(id) == Some(&kept.holdings)
                && kept.placements.len() == members.len()
                && kept.placements.iter().zip(members).all(is_same)
        })
    }

    pub(super) fn keep(&mut self, id: &LoadBalancerId, kept: Kept) {
        self.0.insert(id.clone(), kept);
    }
}

impl Kept {
    /// Absent unless nothing is left to do or to wait for, so that neither time nor health can change the layout.
    pub fn of(
        draft: &Draft,
        id: &LoadBalancerId,
        placements: Vec<Arc<Placement>>,
        layout: &Arc<Layout>,
        needs_backend_group: bool,
    ) -> Option<Self> {
        let snapshot = draft.snapshot;
        let is_finished = is_undisturbed(snapshot, id)
            && draft.is_idle()
            && draft.watch_health.is_empty()
            && draft.full.is_empty()
            && draft.spent.attachments.is_empty()
            && layout.blocked.is_none()
            && !layout.members.is_empty()
            && layout.members.values().all(|standing| standing.built);
        let record = snapshot.records.load_balancers.get(id).filter(|_| is_finished)?.clone();
        let holdings = snapshot.inventory.holdings.get(id)?.clone();
        Some(Self { layout: layout.clone(), needs_backend_group, record, holdings, placements })
    }
}

fn is_undisturbed(snapshot: &Snapshot, id: &LoadBalancerId) -> bool {
    let (live, lane) = (&snapshot.live, Lane::LoadBalancer(id.clone()));
    !live.busy.contains(&lane)
        && live.setbacks.iter().chain(&live.streaks).all(|setback| setback.lane != lane)
        && snapshot.records.hold(id).is_none()
}
