//! What a target group should hold.

use std::collections::{BTreeMap, BTreeSet};

use super::group::Group;
use super::pods::SilentNodes;
use super::{View, nodes, pods};
use crate::model::{Backend, ObjectName, Target, TargetMode, TargetType};

#[derive(Default)]
pub struct Wanted {
    /// The targets that are ours to register, each with its zone.
    pub targets: BTreeMap<Target, Option<String>>,
    /// The targets that an Auto Scaling group registers, or will once it is attached.
    pub managed: BTreeSet<Target>,
    /// Registered targets that are not ours to remove.
    pub spared: BTreeSet<Target>,
    /// The targets that the quota has no room for.
    pub left_out: BTreeSet<Target>,
    /// Each gated pod in the Service's slices, with its target unless it lacks the port.
    pub gated: BTreeMap<String, Option<Target>>,
    pub problem: Option<String>,
}

impl Wanted {
    pub fn of(group: &Group, view: &View, silent: &SilentNodes) -> Option<Self> {
        match (&group.backend, group.found.spec.target_type) {
            (Some(Backend::Service(service, _)), _) if is_out_of_view(service, view) => Some(Self::left_alone(group)),
            (Some(Backend::Service(service, port)), TargetType::Ip) => {
                Some(pods::wanted(service, *port, &group.found.spec, &group.tracked, view.workloads?, silent))
            }
            (Some(Backend::Service(..)), TargetType::Instance) => Some(nodes::for_node_port(group, view.workloads?)),
            (Some(Backend::Nodes), TargetType::Instance) => nodes::for_proxy(group, view),
            (Some(Backend::Nodes), TargetType::Ip) | (None, _) => Some(Self::left_alone(group)),
        }
    }

    fn left_alone(group: &Group) -> Self {
        Self { spared: group.tracked.held().cloned().collect(), ..Self::default() }
    }

    /// The targets that should be registered, by whomever.
    pub fn expected(&self) -> impl Iterator<Item = &Target> {
        self.targets.keys().chain(&self.managed)
    }

    pub fn keeps(&self, target: &Target) -> bool {
        self.targets.contains_key(target) || self.managed.contains(target) || self.spared.contains(target)
    }
}

/// `nodes` mode need not watch Services, and the groups of an earlier mode serve until they are replaced.
fn is_out_of_view(service: &ObjectName, view: &View) -> bool {
    let is_unseen = || view.workloads.is_some_and(|workloads| !workloads.services.contains_key(service));
    !view.options.watches(&service.namespace) || (view.options.target_mode == TargetMode::Nodes && is_unseen())
}
