//! Which targets a forward action may choose, by weight, health and stickiness.

use std::collections::BTreeMap;

use super::{Outcome, Request};
use crate::health::Failure;
use crate::model::*;
use crate::world::World;

impl World {
    /// An empty group keeps its share of the requests: an ALB does not fail over between target groups.
    /// A client stays with its group as long as the action names it, even at weight 0.
    pub(super) fn forward(
        &self,
        lb: &LoadBalancer,
        weights: &BTreeMap<String, u32>,
        sticky: bool,
        request: &Request,
    ) -> Vec<(Outcome, f64)> {
        let kept = self.kept_group(request).filter(|arn| sticky && weights.contains_key(arn));
        let weights = kept.map_or_else(|| weights.clone(), |arn| [(arn, 1)].into());
        let mut outcomes = Vec::new();
        for (arn, &weight) in weights.iter().filter(|(_, weight)| **weight > 0) {
            let group = &self.target_groups[arn];
            let mut targets = self.rotation(self.targets(group));
            let kept = self.kept_target(request, group);
            if let Some(index) = targets.iter().position(|target| kept == Some((target.id.clone(), target.port))) {
                targets = vec![targets.swap_remove(index)];
            }
            if targets.is_empty() {
                let reason = format!("{} has no target in rotation", group.name);
                outcomes.push((Outcome::Error { status: 503, reason }, f64::from(weight)));
            }
            let chance = f64::from(weight) / targets.len() as f64;
            outcomes.extend(targets.into_iter().map(|target| (self.outcome_at(lb, group, target), chance)));
        }
        if outcomes.is_empty() {
            outcomes.push((Outcome::Error { status: 503, reason: "every weight is zero".into() }, 1.0));
        }
        outcomes
    }

    fn outcome_at(&self, lb: &LoadBalancer, group: &TargetGroup, Target { id, port, .. }: Target) -> Outcome {
        match self.connect(lb, group.family, &id, port).cloned() {
            Ok(backend) => Outcome::Backend { target_group: group.arn.clone(), target: id, port, backend },
            Err(Failure::Timeout) => Outcome::Error { status: 504, reason: format!("cannot reach {id}:{port}") },
            Err(Failure::Refused) => Outcome::Error { status: 502, reason: format!("nothing is at {id}:{port}") },
        }
    }

    /// The healthy targets, or failing those the unhealthy ones.
    pub(super) fn rotation(&self, mut targets: Vec<Target>) -> Vec<Target> {
        let fail_open = targets.iter().all(|target| target.health != Health::Healthy);
        targets.retain(|target| match target.health {
            Health::Healthy => true,
            Health::Unhealthy => fail_open,
            Health::Initial | Health::Unused | Health::Draining => false,
        });
        targets
    }
}
