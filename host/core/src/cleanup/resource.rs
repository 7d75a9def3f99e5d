//! The things that can be removed.

use std::fmt;

use crate::model::{Arn, ClaimId, ObjectName, Permission, RecordEdit, SecurityGroupId, ZoneId};

/// In the order of removal: each comes after all that it can have to wait for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// With its listeners and rules.
    LoadBalancer(Arn),
    /// A host's alias records and their marker.
    DnsRecords {
        zone: ZoneId,
        edit: RecordEdit,
    },
    Attachment {
        auto_scaling_group: String,
        target_group: Arn,
    },
    /// In someone else's group.
    Rule {
        group: SecurityGroupId,
        permission: Permission,
    },
    TargetGroup(Arn),
    SecurityGroup(SecurityGroupId),
    Certificate(Arn),
    Address {
        claim: ClaimId,
        address: String,
    },
    Finalizer(ClaimId),
    Record(RecordKind, ObjectName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordKind {
    Placement,
    ManagedLoadBalancer,
    BerthInstallation,
    Lease,
}

pub(super) const LOAD_BALANCER: &str = "LoadBalancer";
pub(super) const DNS_RECORDS: &str = "DnsRecords";
pub(super) const ATTACHMENT: &str = "AutoScalingAttachment";
pub(super) const RULE: &str = "SecurityGroupRule";
pub(super) const TARGET_GROUP: &str = "TargetGroup";
pub(super) const SECURITY_GROUP: &str = "SecurityGroup";
pub(super) const CERTIFICATE: &str = "Certificate";

impl Resource {
    /// The JSON output has these words, so none can change.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::LoadBalancer(_) => LOAD_BALANCER,
            Self::DnsRecords { .. } => DNS_RECORDS,
            Self::Attachment { .. } => ATTACHMENT,
            Self::Rule { .. } => RULE,
            Self::TargetGroup(_) => TARGET_GROUP,
            Self::SecurityGroup(_) => SECURITY_GROUP,
            Self::Certificate(_) => CERTIFICATE,
            Self::Address { .. } => "Address",
            Self::Finalizer(_) => "Finalizer",
            Self::Record(RecordKind::Placement, _) => "Placement",
            Self::Record(RecordKind::ManagedLoadBalancer, _) => "ManagedLoadBalancer",
            Self::Record(RecordKind::BerthInstallation, _) => "BerthInstallation",
            Self::Record(RecordKind::Lease, _) => "Lease",
        }
    }

    /// Its ARN or id or, for an entry in something, that of the thing which holds it.
    pub fn id(&self) -> String {
        match self {
            Self::LoadBalancer(arn) | Self::TargetGroup(arn) | Self::Certificate(arn) => arn.to_string(),
            Self::DnsRecords { zone, .. } => zone.to_string(),
            Self::Attachment { auto_scaling_group, .. } => auto_scaling_group.clone(),
            Self::Rule { group, .. } | Self::SecurityGroup(group) => group.to_string(),
            Self::Address { claim, .. } | Self::Finalizer(claim) => claim.to_string(),
            Self::Record(_, name) if name.namespace.is_empty() => name.name.to_string(),
            Self::Record(_, name) => name.to_string(),
        }
    }

    pub fn is_in_cluster(&self) -> bool {
        matches!(self, Self::Address { .. } | Self::Finalizer(_) | Self::Record(..))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.id())?;
        match self {
            Self::DnsRecords { edit, .. } => write!(f, " ({})", edit.host),
            Self::Attachment { target_group, .. } => write!(f, " ({})", target_group.target_group_name()),
            Self::Rule { permission, .. } => write!(f, " ({permission})"),
            _ => Ok(()),
        }
    }
}
