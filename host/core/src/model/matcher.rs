//! The conditions and the action of a listener rule.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::TargetGroupName;

/// A rule's conditions as ALB patterns. An empty set is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Matcher {
    pub hosts: BTreeSet<String>,
    pub paths: BTreeSet<String>,
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &BTreeSet<String>| values.iter().map(String::as_str).collect::<Vec<_>>().join(" or ");
        match (self.hosts.is_empty(), self.paths.is_empty()) {
            (false, false) => write!(f, "host {}, path {}", list(&self.hosts), list(&self.paths)),
            (false, true) => write!(f, "host {}", list(&self.hosts)),
            (true, _) => write!(f, "path {}", list(&self.paths)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Weights by target group. A lone target group has weight 1.
    Forward(std::collections::BTreeMap<TargetGroupName, u16>),
    /// A fixed `text/plain` response. The body may be empty.
    Respond { status: u16, body: String },
    /// Read from AWS, and nothing that Berth would write.
    Other,
}

impl Action {
    pub fn forward(to: &TargetGroupName) -> Self {
        Self::Forward([(to.clone(), 1)].into())
    }

    /// Every target group that it names, with traffic or without.
    pub fn target_groups(&self) -> impl Iterator<Item = &TargetGroupName> {
        self.weights().map(|(name, _)| name)
    }

    /// The target group that gets the traffic.
    pub fn serving(&self) -> Option<&TargetGroupName> {
        self.weights().max_by_key(|(_, weight)| **weight).map(|(name, _)| name)
    }

    fn weights(&self) -> impl Iterator<Item = (&TargetGroupName, &u16)> {
        let weights = if let Self::Forward(weights) = self { Some(weights) } else { None };
        weights.into_iter().flatten()
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward(weights) => {
                let each = |(name, weight)| match weights.len() {
                    1 => format!("{name}"),
                    _ => format!("{name} (weight {weight})"),
                };
                write!(f, "forward to {}", weights.iter().map(each).collect::<Vec<_>>().join(" and "))
            }
            Self::Respond { status, .. } => write!(f, "answer {status}"),
            Self::Other => f.write_str("an action that Berth did not write"),
        }
    }
}
