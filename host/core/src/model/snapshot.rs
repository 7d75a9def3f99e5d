//! All that one pass of the planner is given.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Cluster, Installation, Inventory, Lane, LoadBalancer, LoadBalancerId, Network, ObjectName, OidcClient, Options,
    Quotas, Records, Setback, TargetReport, Time,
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

impl Snapshot {
    pub fn quotas(&self) -> Quotas {
        self.inventory.quotas.overridden_by(&self.options.quotas)
    }

    /// As AWS was last seen to hold it.
    pub fn load_balancer(&self, id: &LoadBalancerId) -> Option<&LoadBalancer> {
        self.inventory.holdings.get(id)?.load_balancer.as_ref()
    }

    /// What AWS holds or, while that is unknown, what it last held.
    pub(crate) fn dns_name(&self, id: &LoadBalancerId) -> Option<&str> {
        let recorded = || self.records.load_balancers.get(id)?.status.dns_name.as_deref();
        self.load_balancer(id).map(|live| live.dns_name.as_str()).or_else(recorded)
    }

    /// Whether the inventory of this load balancer can be believed, also where it shows nothing.
    pub(crate) fn is_known(&self, id: &LoadBalancerId) -> bool {
        self.inventory.region.get().is_ok() && self.inventory.holdings.get(id).is_none_or(|has| has.unknown.is_none())
    }

    /// It is known, and no lane is changing it.
    pub(crate) fn is_settled(&self, id: &LoadBalancerId) -> bool {
        self.is_known(id) && !self.live.busy.contains(&Lane::LoadBalancer(id.clone()))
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
