//! The calls that target sync asks for, and what came of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Arn, ObjectName, Permission, SecurityGroupId, Target, TargetId, TargetState};

/// No two tasks for one target group, one security group or one pod are ever under way at once.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Read a target group's targets and their health.
    Read(Arn),
    Register(Arn, Vec<Target>),
    Deregister(Arn, Vec<Target>),
    /// Find the security groups of each target's network interface.
    Locate(BTreeSet<TargetId>),
    Grant(SecurityGroupId, Vec<Permission>),
    Revoke(SecurityGroupId, Vec<Permission>),
    OpenGate {
        pod: ObjectName,
        uid: String,
    },
}

/// An error is the sentence for the user. A write that failed may still have taken effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Read(Arn, Result<BTreeMap<Target, TargetState>, String>),
    /// Holds the targets that AWS calls invalid, each with its reason. The rest are registered.
    Registered(Arn, Result<BTreeMap<Target, String>, String>),
    Deregistered(Arn, Result<(), String>),
    /// Leaves out a target that has no interface in the VPC.
    Located(Result<BTreeMap<TargetId, BTreeSet<SecurityGroupId>>, String>),
    /// Of a grant or a revocation. The inventory of the next pass must show one that succeeded.
    RulesChanged(SecurityGroupId, Result<(), String>),
    GateOpened {
        uid: String,
        result: Result<(), String>,
    },
}
