//! The writes that a plan is made of.
//!
//! A change names target groups, listeners and rules by what the planner knows before they exist: name, port and
//! priority. The executor looks their ARNs up in the inventory, which it keeps current as it goes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::attribute::Holder;
use super::mapping::Mappings;
use super::{
    Action, AddressType, Arn, ClaimId, HealthCheck, ListenerSpec, LoadBalancerId, LoadBalancerType, Matcher, Pairs,
    Permission, Scheme, SecurityGroupId, SubnetId, TargetGroupName, TargetGroupSpec, Time,
};
use crate::text::list;

/// Steps run in order within a lane, and lanes run side by side.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lane {
    /// The backend security group, the rules that admit it to nodes and pods, and attachments of deleted target groups.
    Shared,
    LoadBalancer(LoadBalancerId),
    /// The records in one hosted zone.
    Zone(super::ZoneId),
    /// What is imported from one Secret.
    Certificate(super::ObjectName),
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shared => f.write_str("shared"),
            Self::LoadBalancer(id) => id.fmt(f),
            Self::Zone(id) => id.fmt(f),
            Self::Certificate(secret) => write!(f, "Secret {secret}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub change: Change,
    pub reason: String,
    /// The claims whose new configuration asks for it, each with that configuration's digest. If AWS rejects the
    /// step, they go back to their last accepted configuration.
    pub blame: BTreeMap<ClaimId, String>,
}

/// A step that failed, and when to try it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Setback {
    pub lane: Lane,
    pub step: Step,
    /// The call, AWS's error code and its message.
    pub error: String,
    /// AWS refused what was asked, so asking again soon will not help.
    pub rejected: bool,
    pub retry_at: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SecurityGroupRef {
    Id(SecurityGroupId),
    /// One of ours that an earlier step creates, by its name.
    New(String),
}

impl fmt::Display for SecurityGroupRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::New(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Tagged {
    LoadBalancer,
    Listener(u16),
    /// By its listener's port and its priority.
    Rule(u16, u16),
    TargetGroup(TargetGroupName),
    SecurityGroup(SecurityGroupId),
}

/// Where a load balancer stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Zones {
    pub subnets: BTreeSet<SubnetId>,
    pub mappings: Mappings,
    pub source_nat: bool,
}

impl fmt::Display for Zones {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each =
            |id: &SubnetId| self.mappings.get(id).map_or_else(|| id.to_string(), |mapping| format!("{id} ({mapping})"));
        f.write_str(&list(self.subnets.iter().map(each)))?;
        f.write_str(if self.source_nat { ", with prefixes for source NAT" } else { "" })
    }
}

/// One write to AWS. Listeners and rules get the ownership tags of their lane. A variant's name is its `call` in the
/// JSON of `berth plan`, so none can be renamed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "call", rename_all_fields = "camelCase")]
pub enum Change {
    CreateSecurityGroup {
        name: String,
        description: String,
        tags: Pairs,
    },
    DeleteSecurityGroup {
        group: SecurityGroupId,
    },
    Grant {
        group: SecurityGroupRef,
        permissions: Vec<Permission>,
    },
    Revoke {
        group: SecurityGroupId,
        permissions: Vec<Permission>,
    },

    CreateLoadBalancer {
        name: String,
        load_balancer_type: LoadBalancerType,
        scheme: Scheme,
        address_type: AddressType,
        zones: Zones,
        security_groups: BTreeSet<SecurityGroupRef>,
        tags: Pairs,
    },
    SetSecurityGroups {
        security_groups: BTreeSet<SecurityGroupRef>,
    },
    SetPrivateLink {
        exempt: bool,
    },
    SetSubnets {
        zones: Zones,
    },
    /// Zero gives the reservation up.
    ReserveCapacity {
        units: u32,
    },
    SetAddressType {
        address_type: AddressType,
    },
    SetAttributes {
        holder: Holder,
        attributes: Pairs,
    },
    /// Replaces any other, with no gap.
    AssociateWebAcl {
        web_acl: Arn,
    },
    DisassociateWebAcl,
    /// Holds only if a fresh read finds it ours, unprotected and without listeners.
    DeleteLoadBalancer,
    AddTags {
        resource: Tagged,
        tags: Pairs,
    },
    RemoveTags {
        resource: Tagged,
        keys: BTreeSet<String>,
    },

    CreateTargetGroup {
        name: TargetGroupName,
        spec: TargetGroupSpec,
        tags: Pairs,
    },
    SetHealthCheck {
        name: TargetGroupName,
        health_check: HealthCheck,
    },
    /// The attributes that it leaves out stay as they are.
    SetTargetGroupAttributes {
        name: TargetGroupName,
        attributes: Pairs,
    },
    DeleteTargetGroup {
        name: TargetGroupName,
    },
    Attach {
        name: TargetGroupName,
        auto_scaling_group: String,
    },
    Detach {
        name: TargetGroupName,
        auto_scaling_group: String,
    },
    DetachDeleted {
        target_group: Arn,
        auto_scaling_group: String,
    },

    CreateListener {
        port: u16,
        spec: ListenerSpec,
        tags: Pairs,
    },
    ModifyListener {
        port: u16,
        spec: ListenerSpec,
    },
    DeleteListener {
        port: u16,
    },
    AddCertificate {
        port: u16,
        certificate: Arn,
    },
    RemoveCertificate {
        port: u16,
        certificate: Arn,
    },

    /// It holds no key: the executor reads that from the Secret. `over` is the ARN to keep.
    ImportCertificate {
        secret: super::ObjectName,
        leaf: super::Leaf,
        over: Option<Arn>,
    },
    DeleteCertificate {
        certificate: Arn,
    },

    CreateRule {
        port: u16,
        priority: u16,
        matcher: Matcher,
        action: Action,
        tags: Pairs,
    },
    ModifyRule {
        port: u16,
        priority: u16,
        matcher: Matcher,
        action: Action,
    },
    DeleteRule {
        port: u16,
        priority: u16,
    },
    /// From old priority to new. Every new one is free before the call.
    SetPriorities {
        port: u16,
        moves: BTreeMap<u16, u16>,
    },

    /// All or nothing.
    ChangeRecords {
        zone: super::ZoneId,
        edits: Vec<super::RecordEdit>,
    },
}

impl Change {
    pub fn is_same_call(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateSecurityGroup { name, .. } => write!(f, "create security group {name}"),
            Self::DeleteSecurityGroup { group } => write!(f, "delete security group {group}"),
            Self::Grant { group, permissions } => write!(f, "let {group} admit {}", list(permissions)),
            Self::Revoke { group, permissions } => write!(f, "make {group} stop admitting {}", list(permissions)),
            Self::CreateLoadBalancer { name, load_balancer_type: LoadBalancerType::Network, scheme, zones, .. } => {
                write!(f, "create {scheme} network load balancer {name} in {zones}")
            }
            Self::CreateLoadBalancer { name, scheme, .. } => write!(f, "create {scheme} load balancer {name}"),
            Self::SetSecurityGroups { security_groups } => write!(f, "set security groups {}", list(security_groups)),
            Self::SetPrivateLink { exempt: true } => f.write_str("let PrivateLink go round the security groups"),
            Self::SetPrivateLink { exempt: false } => f.write_str("hold PrivateLink to the security groups"),
            Self::SetSubnets { zones } => write!(f, "set subnets {zones}"),
            Self::ReserveCapacity { units } => write!(f, "reserve {units} capacity units"),
            Self::SetAddressType { address_type } => write!(f, "set the IP address type {address_type}"),
            Self::SetAttributes { holder, attributes } => {
                write!(f, "set {} on {holder}", list(attributes.iter().map(|(key, value)| format!("{key}={value}"))))
            }
            Self::AssociateWebAcl { web_acl } => write!(f, "associate web ACL {web_acl}"),
            Self::DisassociateWebAcl => f.write_str("disassociate the web ACL"),
            Self::DeleteLoadBalancer => f.write_str("delete the load balancer"),
            Self::AddTags { resource, tags } => write!(f, "tag {resource} with {}", list(tags.keys())),
            Self::RemoveTags { resource, keys } => write!(f, "untag {} from {resource}", list(keys)),
            Self::CreateTargetGroup { name, spec, .. } => write!(f, "create {} target group {name}", spec.target_type),
            Self::SetHealthCheck { name, .. } => write!(f, "set the health check of {name}"),
            Self::SetTargetGroupAttributes { name, attributes } => {
                write!(f, "set {} on {name}", list(attributes.iter().map(|(key, value)| format!("{key}={value}"))))
            }
            Self::DeleteTargetGroup { name } => write!(f, "delete target group {name}"),
            Self::Attach { name, auto_scaling_group } => write!(f, "attach {name} to {auto_scaling_group}"),
            Self::Detach { name, auto_scaling_group } => write!(f, "detach {name} from {auto_scaling_group}"),
            Self::DetachDeleted { target_group, auto_scaling_group } => {
                write!(f, "detach {target_group} from {auto_scaling_group}")
            }
            Self::CreateListener { port, spec, .. } => write!(f, "create listener {}:{port}", spec.protocol),
            Self::ModifyListener { port, spec } => write!(f, "modify listener {}:{port}", spec.protocol),
            Self::DeleteListener { port } => write!(f, "delete listener {port}"),
            Self::AddCertificate { port, certificate } => write!(f, "add {certificate} to listener {port}"),
            Self::RemoveCertificate { port, certificate } => write!(f, "remove {certificate} from listener {port}"),
            Self::ImportCertificate { secret, over: None, .. } => write!(f, "import Secret {secret} into ACM"),
            Self::ImportCertificate { secret, over: Some(arn), .. } => write!(f, "import Secret {secret} over {arn}"),
            Self::DeleteCertificate { certificate } => write!(f, "delete certificate {certificate}"),
            Self::CreateRule { port, priority, matcher, action, .. } => {
                write!(f, "create rule {port}/{priority}: {matcher}: {action}")
            }
            Self::ModifyRule { port, priority, matcher, action } => {
                write!(f, "modify rule {port}/{priority}: {matcher}: {action}")
            }
            Self::DeleteRule { port, priority } => write!(f, "delete rule {port}/{priority}"),
            Self::SetPriorities { port, moves } => {
                let moves = moves.iter().map(|(from, to)| format!("{from} to {to}"));
                write!(f, "renumber rules of listener {port}: {}", list(moves))
            }
            Self::ChangeRecords { edits, .. } => f.write_str(&list(edits)),
        }
    }
}

impl fmt::Display for Tagged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoadBalancer => f.write_str("the load balancer"),
            Self::Listener(port) => write!(f, "listener {port}"),
            Self::Rule(port, priority) => write!(f, "rule {port}/{priority}"),
            Self::TargetGroup(name) => name.fmt(f),
            Self::SecurityGroup(id) => id.fmt(f),
        }
    }
}
