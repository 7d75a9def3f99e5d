//! All that one pass of the planner is given.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Cluster, Installation, Inventory, Lane, Network, ObjectName, OidcClient, Options, Quotas, Records, Setback,
    TargetGroupName, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub now: Time,
    pub installation: Installation,
    pub options: Options,
    pub network: Network,
    pub cluster: Cluster,
    pub records: Records,
    pub inventory: Inventory,
    /// The ids of the plans that an operator has approved.
    #[serde(default)]
    pub approved_plans: BTreeSet<String>,
    #[serde(skip)]
    pub live: Live,
}

/// What only a running controller knows. None of it needs to survive a restart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    /// The lanes whose steps are being carried out, so that their inventory is changing.
    pub busy: BTreeSet<Lane>,
    pub setbacks: Vec<Setback>,
    /// Each is the last of several steps of one kind that failed in a row, and holds back that kind in its lane.
    pub streaks: Vec<Setback>,
    pub targets: TargetReport,
    /// Where each name that the last plan asked about leads: itself, the names that it is an alias of, and its
    /// addresses. Absent while there is no fresh answer.
    pub dns: BTreeMap<String, BTreeSet<String>>,
    pub oidc_clients: OidcClients,
    pub leaves: super::Leaves,
    /// No Secret is read, and each is taken to be as it should.
    pub assumes_secrets: bool,
    /// Why `--config`, as it now stands, is not wholly in force.
    pub config_trouble: Option<String>,
}

/// What each Secret that has been read holds, or what is wrong with it.
pub type OidcClients = BTreeMap<ObjectName, Result<OidcClient, String>>;

/// What target sync tells the planner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetReport {
    /// Only for the target groups that the last plan asked about, and only from a read made since it asked.
    pub health: BTreeMap<TargetGroupName, Health>,
    /// Why a target group lacks targets that it should have, or why they cannot be reached.
    pub problems: BTreeMap<TargetGroupName, String>,
    pub ailments: BTreeMap<TargetGroupName, Ailment>,
}

impl TargetReport {
    /// Whether it is worth a pass of the planner. A new ailment is not, until it lasts.
    pub fn is_news_after(&self, last: &Self) -> bool {
        let is_news = |name| match (last.ailments.get(name), self.ailments.get(name)) {
            (was, Some(is)) => is.lasts || was.is_some_and(|was| was.message != is.message),
            (_, None) => true,
        };
        (&self.health, &self.problems) != (&last.health, &last.problems)
            || crate::changes::differing(&last.ailments, &self.ailments).any(is_news)
    }
}

/// Why a target group that gets requests has no healthy target.
#[derive(Clone, Debug, PartialEq)]
pub struct Ailment {
    pub message: String,
    /// It has been so for long enough to tell.
    pub lasts: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub healthy: usize,
    /// Targets whose verdict is still to come: `initial`, `unused`, or wanted and not registered so far.
    pub pending: usize,
    pub unhealthy: usize,
}

impl Health {
    /// Whether this group has no healthy target, and its requests would fare no worse in `new`. A load balancer sends
    /// them to the unhealthy targets when it has no others, and those may well answer. Pending targets may be
    /// healthy ones that a read has left out.
    pub fn is_no_better_than(self, new: Option<Self>) -> bool {
        let gets_requests = |new: Self| new.healthy > 0 || (new.unhealthy > 0 && new.pending == 0);
        self.healthy == 0 && (self.unhealthy + self.pending == 0 || new.is_some_and(gets_requests))
    }
}

/// What a target group stands for. It is written in the tag [`super::tags::BACKEND`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Backend {
    /// The cluster's own proxy, on every worker.
    Nodes,
    /// A Service, and the number of one of its ports.
    Service(ObjectName, u16),
}

impl Backend {
    pub fn from_tag(value: &str) -> Option<Self> {
        if value == "nodes" {
            return Some(Self::Nodes);
        }
        let (service, port) = value.rsplit_once(':')?;
        Some(Self::Service(service.to_owned().try_into().ok()?, port.parse().ok()?))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes => f.write_str("nodes"),
            Self::Service(service, port) => write!(f, "{service}:{port}"),
        }
    }
}

impl Snapshot {
    pub fn quotas(&self) -> Quotas {
        self.inventory.quotas.overridden_by(&self.options.quotas)
    }

    /// The Auto Scaling groups that hold the workers of `nodes` mode: those that the flag names, or else those that
    /// carry the cluster's tag or that the controller has ever run in. The reason, where they are unknown.
    pub fn worker_groups(&self) -> Result<BTreeSet<String>, &str> {
        let all = &self.inventory.auto_scaling_groups.get()?.groups;
        let flagged = &self.options.auto_scaling_groups;
        let ran_in = |name: &String| {
            self.records.ledger.auto_scaling_groups.contains(name)
                || self.network.own_auto_scaling_group.as_ref() == Some(name)
        };
        let chosen = all.iter().filter(|(name, group)| match flagged.is_empty() {
            true => group.in_cluster || ran_in(name),
            false => flagged.contains(*name),
        });
        let mut chosen: BTreeSet<String> = chosen.map(|(name, _)| name.clone()).collect();
        if chosen.is_empty() && !flagged.is_empty() {
            return Err("--auto-scaling-group names no group that the region has");
        }
        // A misspelt name or cluster id must not take away the groups that are serving.
        if chosen.is_empty() || chosen.len() < flagged.len() {
            let held = self.inventory.holdings.values().flat_map(|holdings| holdings.target_groups.values());
            let ours: BTreeSet<_> = held.map(|group| &group.arn).collect();
            let serving = all.iter().filter(|(_, group)| group.target_groups.iter().any(|arn| ours.contains(arn)));
            chosen.extend(serving.map(|(name, _)| name.clone()));
        }
        Ok(chosen)
    }

    /// The names in `--auto-scaling-group` that the region is known not to have.
    pub fn missing_worker_groups(&self) -> Vec<&String> {
        let Ok(all) = self.inventory.auto_scaling_groups.get() else { return Vec::new() };
        self.options.auto_scaling_groups.iter().filter(|name| !all.groups.contains_key(*name)).collect()
    }
}
