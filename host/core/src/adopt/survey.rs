//! What an adoption needs to know beyond a snapshot, which shows nothing of what others own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::model::{
    Arn, Import, LoadBalancer, ObjectName, Pairs, Permission, SecurityGroupId, ServiceRef, Target, TargetGroup,
    TargetGroupName, TargetId, TargetState, Time,
};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Every one in the region, with its tags. Only those that [`super::choose`] gives have their listeners.
    pub load_balancers: Vec<Listed>,
    /// Of those listeners and their rules.
    pub tags: BTreeMap<Arn, Pairs>,
    /// Every one in the region, with its tags. Only those that the listeners use have their attributes.
    pub target_groups: BTreeMap<TargetGroupName, TargetGroup>,
    /// Of the target groups that the listeners use.
    pub targets: BTreeMap<TargetGroupName, BTreeMap<Target, TargetState>>,
    /// The security groups of each of those targets that is in the VPC.
    pub interfaces: BTreeMap<TargetId, BTreeSet<SecurityGroupId>>,
    /// Of the inbound rules in the VPC that have one.
    pub descriptions: BTreeMap<(SecurityGroupId, Permission), String>,
    /// The certificates on the listeners that the installation which made their load balancer has imported.
    pub imports: Vec<Import>,
    pub rivals: Rivals,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub load_balancer: LoadBalancer,
    pub vpc_id: String,
}

/// What other controllers have in the cluster.
#[derive(Clone, Debug, Default)]
pub struct Rivals {
    /// The Leases that have a holder: the AWS Load Balancer Controller's, and those of Berth's installations.
    pub leases: Vec<Lease>,
    /// The pods of the AWS Load Balancer Controller that have not ended.
    pub pods: Vec<ObjectName>,
    /// Its webhook configurations that fail closed, as `Kind name`.
    pub webhooks: Vec<String>,
    pub bindings: BTreeMap<ObjectName, Binding>,
}

#[derive(Clone, Debug)]
pub struct Lease {
    pub name: ObjectName,
    /// The controller id, if it is Berth's.
    pub controller: Option<String>,
    pub ends: Time,
}

/// A TargetGroupBinding.
#[derive(Clone, Debug)]
pub struct Binding {
    /// An ARN or a name.
    pub target_group: Arn,
    pub service: ServiceRef,
    /// The pods that its readiness gate holds back, each with its address.
    pub waiting: BTreeMap<ObjectName, Option<IpAddr>>,
}
