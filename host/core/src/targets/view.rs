//! All that one pass of target sync is given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Clients;
use crate::model::{
    Installation, Inventory, LoadBalancerId, ObjectName, Options, Quotas, TargetGroupName, Time, Workloads,
};

/// What the planner tells target sync.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wishes {
    pub watch_health: BTreeSet<TargetGroupName>,
    /// The Auto Scaling groups that hold the workers of `nodes` mode. Absent while they are unknown.
    pub worker_groups: Option<BTreeSet<String>>,
    pub quotas: Quotas,
    /// See [`super::ungrouped`].
    pub ungrouped: BTreeMap<LoadBalancerId, Clients>,
    /// See [`crate::plan::unread_backends`].
    pub unread: Arc<BTreeMap<ObjectName, BTreeSet<LoadBalancerId>>>,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Time,
    pub installation: &'a Installation,
    pub options: &'a Options,
    /// How often a target group is read while something waits for its health.
    pub poll_interval: Duration,
    /// How often a target group is read to find what others have changed, while there are few.
    pub sweep_interval: Duration,
    pub inventory: &'a Inventory,
    /// Absent until the caches have synced.
    pub workloads: Option<&'a Arc<Workloads>>,
    pub wishes: &'a Wishes,
}

impl View<'_> {
    /// The wishes are empty until the planner's first pass, and a raised quota must hold before that.
    pub(super) fn quotas(&self) -> Quotas {
        self.inventory.quotas.overridden_by(&self.options.quotas).overridden_by(&self.wishes.quotas)
    }

    /// Whether a target group that the inventory does not list does not exist.
    pub(super) fn lists_every_group(&self) -> bool {
        self.inventory.holds_everything()
    }
}
