//! What Berth remembers. These types are the schemas of its CRDs: a field can be added with a default, and none
//! can be renamed or dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Arn, ClaimId, Config, GroupKey, LoadBalancerId, LoadBalancerType, Overflow, Pairs, Scheme, Settings, Time,
    is_default,
};

/// The records of one installation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Records {
    pub load_balancers: BTreeMap<LoadBalancerId, Arc<LoadBalancerRecord>>,
    pub placements: super::Shared<BTreeMap<ClaimId, Arc<Placement>>>,
    pub ledger: Ledger,
    #[serde(skip)]
    pub unreadable: Unreadable,
}

/// The annotation by which an operator pauses a ManagedLoadBalancer.
pub const PAUSE: &str = "berth.dev/paused";

impl Records {
    /// Why nothing may be written to this load balancer, and nobody may join or leave it.
    pub fn hold(&self, id: &LoadBalancerId) -> Option<String> {
        if let Some(fault) = self.unreadable.load_balancers.get(id) {
            return Some(format!("{fault}; only its targets change until that is mended or deleted"));
        }
        self.load_balancers.get(id).filter(|record| record.paused).map(|_| {
            format!("ManagedLoadBalancer {id} is paused; only its targets change until its annotation {PAUSE} goes")
        })
    }
}

/// The records that exist and cannot be read, each with a sentence that names it and the field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unreadable {
    pub load_balancers: BTreeMap<LoadBalancerId, String>,
    pub placements: BTreeMap<ClaimId, UnreadablePlacement>,
    pub ledger: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnreadablePlacement {
    pub fault: String,
    /// The load balancers that it names, as far as that can be made out.
    pub sides: BTreeSet<LoadBalancerId>,
}

/// A ManagedLoadBalancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadBalancerRecord {
    pub spec: LoadBalancerSpec,
    pub status: LoadBalancerStatus,
    /// It has the annotation [`PAUSE`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerSpec {
    /// The controller id of the installation that it belongs to.
    pub controller: String,
    /// Absent in this release's. A later one raises it where ignoring a new field would be unsafe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: u32,
    pub key: GroupKey,
    /// Tells apart the siblings of one key.
    #[serde(default)]
    pub shard: u32,
    pub overflow: Overflow,
    /// Its name in AWS.
    pub name: String,
    /// The attempt at which the policy gave that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    #[serde(rename = "type")]
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arn: Option<Arn>,
    pub created: Time,
    /// Who made it, if it was adopted. The policy moves nobody off it without approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_from: Option<String>,
    /// The target groups that came with it and are still there. Their names do not show that they are ours.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub adopted_target_groups: BTreeSet<super::TargetGroupName>,
    /// The load-balancer-wide settings in force. One that is absent has its default.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
    /// The member that each setting came from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set_by: BTreeMap<String, ClaimId>,
    /// The settings that the policy imposes.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub overrides: Settings,
    /// The policy's tags.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub tags: Pairs,
    /// Keys that the policy no longer gives, and that may still be on a resource.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub dropped_tags: BTreeSet<String>,
    /// The settings that Berth may have written and must undo when they go. An attribute has the value to go back to.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub resets: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web_acl_seen: Option<WebAclSeen>,
    /// Starts the names of new target groups and security groups.
    pub resource_prefix: String,
    /// The namespaces of its members. While one of them is not watched, nothing is removed from it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub namespaces: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty_since: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_members: Vec<ClaimId>,
    /// The policy said `delete`, and the deletion budget had room.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleting: bool,
    /// The rules, listeners and certificates, or the load balancer itself, that no claim has accounted for since
    /// records were lost. They are kept until one does, or an operator clears this.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unattributed: BTreeSet<Arn>,
}

impl LoadBalancerSpec {
    /// Whether it was rebuilt from AWS, and no claim has been served on it since.
    pub fn is_unattributed(&self) -> bool {
        self.arn.as_ref().is_some_and(|arn| self.unattributed.contains(arn))
    }
}

/// Since when AWS has shown the wanted web ACL on the load balancer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebAclSeen {
    pub arn: Arn,
    pub since: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerStatus {
    /// Pending, Provisioning, Active, Failed, Empty, Deleting or Paused.
    #[serde(default)]
    pub state: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dns_name: Option<String>,
    #[serde(default)]
    pub members: u32,
    #[serde(default)]
    pub rules: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub spec: PlacementSpec,
    pub status: PlacementStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlacementSpec {
    /// The controller id of the installation that it belongs to.
    pub controller: String,
    /// Absent in this release's. A later one raises it where ignoring a new field would be unsafe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: u32,
    pub claim: ClaimId,
    /// The class that the object named when it was last claimed. Only a change of that releases it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Digests of the object and its defaults as last seen, which tell its own edits from other causes of a move.
    #[serde(default)]
    pub revision: String,
    /// The group that it was last placed in. Absent after a record was lost, until the policy leaves it where it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<GroupKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
    /// Where it is, or where it is moving to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<LoadBalancerId>,
    /// When it was given that load balancer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The last configuration that was wholly built on that load balancer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Arc<Config>>,
    /// The configuration that is being built. If AWS rejects it, the accepted one comes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applying: Option<Arc<Config>>,
    /// The load balancer whose address belongs in the object's status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<LoadBalancerId>,
    /// The old sides of a move, and the load balancers that its routes are being removed from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaving: Vec<Departure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingMove>,
    /// Hosts that it serves by leave of another namespace.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub guest_hosts: BTreeSet<String>,
    /// Only for an HTTP-01 solver, which has no load balancer of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ride: Option<super::Ride>,
}

impl PlacementSpec {
    /// What its load balancer is to serve.
    pub fn current(&self) -> Option<&Arc<Config>> {
        self.applying.as_ref().or(self.accepted.as_ref())
    }

    /// The newest configuration that is being served or built anywhere.
    pub fn latest(&self) -> Option<&Arc<Config>> {
        self.current().or_else(|| self.leaving.iter().rev().find_map(|old| old.serving.as_ref()))
    }

    /// Its load balancer, and those that it is leaving.
    pub fn sides(&self) -> impl Iterator<Item = &LoadBalancerId> {
        self.load_balancer.iter().chain(self.leaving.iter().map(|old| &old.load_balancer))
    }

    /// Every configuration that it holds.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        let old_sides = self.leaving.iter().filter_map(|old| old.serving.as_ref());
        self.applying.iter().chain(&self.accepted).chain(old_sides).map(|config| &**config)
    }

    /// The load balancer that it was found on after its Placement was lost, until what it serves there is known again.
    pub fn found_at(&self) -> Option<&LoadBalancerId> {
        self.load_balancer.as_ref().filter(|_| self.key.is_none() && self.current().is_none())
    }

    /// Whether AWS may hold routes of this claim.
    pub fn holds_routes(&self) -> bool {
        self.load_balancer.is_some() || !self.leaving.is_empty()
    }
}

/// What a policy wants to be reminded of about a claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub policy: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Departure {
    pub load_balancer: LoadBalancerId,
    /// What it still serves there. Absent once its routes are to be removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serving: Option<Arc<Config>>,
    /// When the object's status was first seen to hold another address or, if DNS held it up, when that followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draining_since: Option<Time>,
    /// A host still led here after the drain, so the drain begins again once none does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_by_dns: bool,
}

impl Departure {
    /// One that serves nothing.
    pub fn new(load_balancer: LoadBalancerId) -> Self {
        Self { load_balancer, serving: None, draining_since: None, held_by_dns: false }
    }
}

/// A move or an eviction that has not begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingMove {
    /// The group that it is to join. Absent for an eviction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<GroupKey>,
    pub since: Time,
    /// An edit of the claim itself caused it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_edit: bool,
    /// The id of the plan whose approval it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlacementStatus {
    /// Pending, Refused, Building, Serving, Stale, Moving or Removing.
    #[serde(default)]
    pub state: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// What holds for the installation as a whole: the status of its Installation object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// The policy that last decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyStamp>,
    /// The deletions of the last hour.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub deletions: BTreeMap<String, Time>,
    /// The moves and evictions of the last hour that drew on the budget.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_plan: Option<WaitingPlan>,
    /// The Auto Scaling groups that the controller has run in.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub auto_scaling_groups: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStamp {
    pub name: String,
    /// `sha256:` and the hex digest of the module.
    pub digest: String,
    /// A digest of its settings.
    pub settings_digest: String,
}

/// Moves and evictions that wait for `berth policy approve`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingPlan {
    pub id: String,
    pub reason: String,
    pub count: u32,
    /// The first 100, a line each.
    pub changes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Time,
}

/// A Kubernetes Event on a claim's object.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub claim: ClaimId,
    pub warning: bool,
    pub reason: String,
    pub message: String,
}
