//! This is the JSON of `berth adopt`: a field can be added, and none can be renamed or dropped.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Step, Takeover};
use crate::model::{Arn, ClaimId, LoadBalancerId, LoadBalancerType, Pairs, Scheme};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// By name.
    pub load_balancers: Vec<LoadBalancerReport>,
    /// Those that concern no one load balancer.
    pub refusals: Vec<String>,
    /// Empty while anything is refused.
    pub steps: Vec<StepReport>,
    /// The moves that the policy would then ask for, a line each.
    pub needs_approval: Vec<String>,
    pub warnings: Vec<String>,
    /// The tags that the steps remove or overwrite, by ARN or security group id.
    pub former_tags: BTreeMap<String, Pairs>,
    pub applied: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerReport {
    pub name: String,
    pub arn: Arn,
    pub dns_name: String,
    #[serde(rename = "type")]
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    /// As the tag `berth.dev/adopted-from` holds it.
    pub from: String,
    /// The name of its ManagedLoadBalancer.
    pub id: LoadBalancerId,
    pub members: Vec<ClaimId>,
    /// It has refusals, or changes that are not accepted.
    pub refused: bool,
    #[serde(flatten)]
    pub findings: Findings,
}

/// A sentence each.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    pub refusals: Vec<String>,
    /// What clients or targets would notice.
    pub changes: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct StepReport {
    pub call: &'static str,
    pub change: String,
}

impl Report {
    pub fn is_refused(&self) -> bool {
        !self.refusals.is_empty() || self.load_balancers.iter().any(|it| it.refused)
    }

    pub(super) fn describe(&mut self, takeovers: &[Takeover], steps: &[Step], accept_changes: bool) {
        self.load_balancers.extend(takeovers.iter().map(|Takeover { id, origin, live, members, findings, .. }| {
            LoadBalancerReport {
                name: live.name.clone(),
                arn: live.arn.clone(),
                dns_name: live.dns_name.clone(),
                load_balancer_type: live.load_balancer_type,
                scheme: live.scheme,
                from: origin.to_string(),
                id: id.clone(),
                members: members.iter().cloned().collect(),
                refused: !findings.refusals.is_empty() || !(accept_changes || findings.changes.is_empty()),
                findings: findings.clone(),
            }
        }));
        self.load_balancers.sort_by(|a, b| a.name.cmp(&b.name));
        if self.is_refused() {
            return self.former_tags.clear();
        }
        self.steps = steps.iter().map(|step| StepReport { call: step.call(), change: step.to_string() }).collect();
    }
}
