//! The writes that an adoption is made of.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::model::{
    Arn, Change, ClaimId, Lane, LoadBalancerId, LoadBalancerRecord, ObjectName, Pairs, Permission, Placement,
    SecurityGroupId, SecurityGroupRef, Transport,
};
use crate::text::list;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Aws(AwsWrite),
    Kubernetes(ClusterWrite),
    /// Gives the writes before it time to take effect everywhere.
    Wait,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// A load balancer, listener, rule or target group.
    Elb(Arn),
    SecurityGroup(SecurityGroupId),
}

/// But for the first two, these change what is not ours yet, so the controller never makes them.
#[derive(Clone, Debug, PartialEq)]
pub enum AwsWrite {
    Own(Lane, Box<Change>),
    /// In the first group, admits the second to a span of ports for each transport.
    Admit(SecurityGroupId, SecurityGroupRef, Vec<(Transport, RangeInclusive<u16>)>),
    Tag(Resource, Pairs),
    Untag(Resource, BTreeSet<String>),
    TagCertificate(Arn, Pairs),
    SetSecurityGroups(Arn, BTreeSet<SecurityGroupRef>),
    /// Gives the rules our description.
    TakeRules(SecurityGroupId, Vec<Permission>),
    Revoke(SecurityGroupId, Vec<Permission>),
    DeleteSecurityGroup(SecurityGroupId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterWrite {
    RecordLoadBalancer(LoadBalancerId, Arc<LoadBalancerRecord>),
    RecordPlacement(ClaimId, Arc<Placement>),
    /// Puts our finalizer in the place of these.
    SwapFinalizers(ClaimId, BTreeSet<String>),
    /// A pod, and the type of its condition.
    OpenGate(ObjectName, String),
    /// Its finalizer goes first. The controller would deregister every target.
    DeleteBinding(ObjectName),
}

impl From<AwsWrite> for Step {
    fn from(write: AwsWrite) -> Self {
        Self::Aws(write)
    }
}

impl From<ClusterWrite> for Step {
    fn from(write: ClusterWrite) -> Self {
        Self::Kubernetes(write)
    }
}

impl Step {
    /// One word for its kind. It is part of the JSON output.
    pub fn call(&self) -> &'static str {
        match self {
            Self::Aws(AwsWrite::Own(Lane::Zone(_), _)) => "ChangeRecords",
            Self::Aws(AwsWrite::Own(..)) => "CreateSecurityGroup",
            Self::Aws(AwsWrite::Admit(..)) => "Grant",
            Self::Aws(AwsWrite::Tag(..) | AwsWrite::TagCertificate(..)) => "AddTags",
            Self::Aws(AwsWrite::Untag(..)) => "RemoveTags",
            Self::Aws(AwsWrite::SetSecurityGroups(..)) => "SetSecurityGroups",
            Self::Aws(AwsWrite::TakeRules(..)) => "TakeRules",
            Self::Aws(AwsWrite::Revoke(..)) => "Revoke",
            Self::Aws(AwsWrite::DeleteSecurityGroup(_)) => "DeleteSecurityGroup",
            Self::Kubernetes(ClusterWrite::RecordLoadBalancer(..)) => "RecordLoadBalancer",
            Self::Kubernetes(ClusterWrite::RecordPlacement(..)) => "RecordPlacement",
            Self::Kubernetes(ClusterWrite::SwapFinalizers(..)) => "SwapFinalizers",
            Self::Kubernetes(ClusterWrite::OpenGate(..)) => "OpenGate",
            Self::Kubernetes(ClusterWrite::DeleteBinding(_)) => "DeleteBinding",
            Self::Wait => "Wait",
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elb(arn) => arn.fmt(f),
            Self::SecurityGroup(id) => id.fmt(f),
        }
    }
}

/// Without the account and the region.
fn short(resource: &impl ToString) -> String {
    resource.to_string().splitn(6, ':').last().unwrap_or_default().to_owned()
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Aws(write) => write.fmt(f),
            Self::Kubernetes(write) => write.fmt(f),
            Self::Wait => f.write_str("wait for that to take effect"),
        }
    }
}

impl fmt::Display for AwsWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(_, change) => match &**change {
                Change::ChangeRecords { zone, edits } => {
                    write!(f, "in {zone}, mark the records of {} as ours", list(edits.iter().map(|edit| &edit.host)))
                }
                change => change.fmt(f),
            },
            Self::Admit(group, source, spans) => {
                let spans = spans.iter().map(|(by, ports)| format!("{by} {}-{}", ports.start(), ports.end()));
                write!(f, "in {group}, admit {source} to {}", list(spans))
            }
            Self::Tag(resource, tags) => write!(f, "tag {} with {}", short(resource), list(tags.keys())),
            Self::TagCertificate(arn, tags) => write!(f, "tag {} with {}", short(arn), list(tags.keys())),
            Self::Untag(resource, keys) => write!(f, "untag {} from {}", list(keys), short(resource)),
            Self::SetSecurityGroups(arn, groups) => {
                write!(f, "give {} the security groups {}", short(arn), list(groups))
            }
            Self::TakeRules(group, rules) => write!(f, "in {group}, mark as ours what admits {}", list(rules)),
            Self::Revoke(group, rules) => write!(f, "in {group}, stop admitting {}", list(rules)),
            Self::DeleteSecurityGroup(group) => write!(f, "delete security group {group}"),
        }
    }
}

impl fmt::Display for ClusterWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RecordLoadBalancer(id, record) => {
                write!(f, "record {} as ManagedLoadBalancer {id}", record.spec.name)
            }
            Self::RecordPlacement(claim, _) => write!(f, "record the Placement of {claim}"),
            Self::SwapFinalizers(claim, old) if old.is_empty() => write!(f, "give {claim} our finalizer"),
            Self::SwapFinalizers(claim, old) => write!(f, "give {claim} our finalizer in place of {}", list(old)),
            Self::OpenGate(pod, gate) => write!(f, "open the gate {gate} of Pod {pod}, which is a healthy target"),
            Self::DeleteBinding(name) => write!(f, "delete TargetGroupBinding {name}, and keep its targets"),
        }
    }
}
