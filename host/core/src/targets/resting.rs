//! The load balancers that a pass leaves out, so that one pod's change costs the same in a cluster of any size.
//!
//! One rests when none of its target groups has a call under way or waits for another's. It wakes when something that
//! it depends on changes, or at the first deadline that it has named.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::View;
use super::ailments::Overdue;
use super::clock::Clock;
use super::grants::Share;
use super::group::Group;
use super::pods::SilentNodes;
use super::tracked::Tracked;
use super::view::Wishes;
use crate::model::{
    Ailment, Arn, Backend, Holdings, Inventory, LoadBalancerId, ObjectName, Options, TargetGroupName, TargetId, Time,
    Workloads,
};

#[derive(Default)]
pub struct Resting {
    /// Nothing depends on their order.
    all: HashMap<LoadBalancerId, Rest>,
    last: Option<(Backdrop, Arc<Workloads>)>,
}

struct Rest {
    holdings: Arc<Holdings>,
    services: BTreeSet<ObjectName>,
    until: Option<Time>,
    unchecked_since: Option<Time>,
    overdue: Option<Overdue>,
    share: Share,
    problems: Vec<(TargetGroupName, String)>,
    ailments: Vec<(TargetGroupName, Ailment)>,
    kept: Woken,
}

/// What a load balancer takes into its rest, and gets back.
pub struct Woken {
    pub tracked: Vec<(Arn, Tracked)>,
    pub targets: Vec<TargetId>,
}

/// What any load balancer may depend on.
#[derive(PartialEq)]
struct Backdrop {
    options: Options,
    /// Only the parts that target sync reads, and no holdings.
    inventory: Inventory,
    lists_every_group: bool,
    /// Without `watch_health` and `unread`.
    wishes: Wishes,
    silent: Vec<String>,
}

impl Backdrop {
    fn of(view: &View, silent: &SilentNodes) -> Self {
        let Inventory { security_groups, auto_scaling_groups, extras, quotas, .. } = view.inventory.clone();
        Self {
            options: view.options.clone(),
            inventory: Inventory { security_groups, auto_scaling_groups, extras, quotas, ..Inventory::default() },
            lists_every_group: view.lists_every_group(),
            wishes: Wishes { watch_health: BTreeSet::new(), unread: Arc::default(), ..view.wishes.clone() },
            silent: silent.names().cloned().collect(),
        }
    }
}

impl Resting {
    pub fn contains(&self, id: &LoadBalancerId) -> bool {
        self.all.contains_key(id)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn shares(&self) -> impl Iterator<Item = &Share> {
        self.all.values().map(|rest| &rest.share)
    }

    pub fn problems(&self) -> impl Iterator<Item = (TargetGroupName, String)> {
        self.all.values().flat_map(|rest| rest.problems.clone())
    }

    pub fn ailments(&self) -> impl Iterator<Item = (TargetGroupName, Ailment)> {
        self.all.values().flat_map(|rest| rest.ailments.clone())
    }

    /// The one with the target group that has gone longest without a read, and since when.
    pub fn least_checked(&self) -> Option<(Time, LoadBalancerId)> {
        let (since, id) = self.all.iter().filter_map(|(id, rest)| Some((rest.unchecked_since?, id))).min()?;
        Some((since, id.clone()))
    }

    /// The one with the ailing target group that is to be read next.
    pub fn most_overdue(&self) -> Option<LoadBalancerId> {
        self.all.iter().filter_map(|(id, rest)| Some((rest.overdue?, id))).min().map(|(_, id)| id.clone())
    }

    /// Wakes those that have a reason to, and those in `called`.
    pub fn wake(
        &mut self,
        view: &View,
        silent: &SilentNodes,
        called: &[LoadBalancerId],
        clock: &Clock,
    ) -> Vec<(LoadBalancerId, Woken)> {
        let now = view.workloads.map(|workloads| (Backdrop::of(view, silent), workloads.clone()));
        let last = std::mem::replace(&mut self.last, now);
        let news = match last.as_ref().zip(self.last.as_ref()) {
            Some(((was, old), (is, new))) if was == is && old.nodes == new.nodes => Some(News::between(old, new)),
            _ => None,
        };
        let wakes = |id: &LoadBalancerId, rest: &mut Rest| {
            news.as_ref().is_none_or(|news| news.concern(&rest.services))
                || called.contains(id)
                || view.inventory.holdings.get(id) != Some(&rest.holdings)
                || view.wishes.watch_health.iter().any(|name| rest.holdings.target_groups.contains_key(name))
                || rest.until.is_some_and(|until| clock.reached(until))
        };
        self.all.extract_if(wakes).map(|(id, rest)| (id, rest.kept)).collect()
    }

    pub fn wake_all(&mut self) -> impl Iterator<Item = (Arn, Tracked)> + use<> {
        std::mem::take(self).all.into_values().flat_map(|rest| rest.kept.tracked)
    }

    /// `groups` are all of one load balancer's, at the end of a pass.
    pub fn add(&mut self, id: &LoadBalancerId, holdings: &Arc<Holdings>, groups: Vec<Group>) {
        let targets: BTreeSet<_> = groups.iter().flat_map(Group::targets).map(|target| &target.id).collect();
        let mut rest = Rest {
            holdings: holdings.clone(),
            services: BTreeSet::new(),
            until: groups.iter().filter_map(|group| group.clock.next_deadline()).min(),
            unchecked_since: groups.iter().filter_map(|group| group.tracked.unchecked_since()).min(),
            overdue: groups.iter().filter_map(|group| group.overdue).min(),
            share: Share::default(),
            problems: groups.iter().filter_map(Group::problem).collect(),
            ailments: groups.iter().filter_map(|group| group.ailment.clone()).collect(),
            kept: Woken { tracked: Vec::with_capacity(groups.len()), targets: targets.into_iter().cloned().collect() },
        };
        for group in groups {
            if let Some(Backend::Service(service, _)) = group.backend {
                rest.services.insert(service);
            }
            rest.share.add(group.share);
            rest.kept.tracked.push((group.found.arn.clone(), group.tracked));
        }
        self.all.insert(id.clone(), rest);
    }
}

#[derive(Default)]
struct News<'a> {
    services: Vec<&'a ObjectName>,
    /// Those where a pod with a readiness gate has changed, or waits for it to open.
    namespaces: BTreeSet<&'a str>,
}

impl<'a> News<'a> {
    fn between(old: &'a Workloads, new: &'a Workloads) -> Self {
        let mut news = Self::default();
        news.services.extend(old.slices.differing(&new.slices).chain(old.services.differing(&new.services)));
        news.namespaces.extend(old.gated_pods.differing(&new.gated_pods).map(|pod| pod.namespace.as_str()));
        let closed = new.gated_pods.iter().filter(|(_, pod)| !pod.open && !pod.deleting);
        news.namespaces.extend(closed.map(|(pod, _)| pod.namespace.as_str()));
        news
    }

    fn concern(&self, services: &BTreeSet<ObjectName>) -> bool {
        let has = |namespace: &&str| {
            services.range(ObjectName::new(namespace, "")..).next().is_some_and(|it| it.namespace == *namespace)
        };
        self.services.iter().any(|service| services.contains(*service)) || self.namespaces.iter().any(has)
    }
}
