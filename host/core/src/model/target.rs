//! What a target group sends requests to.

use std::fmt;
use std::net::IpAddr;

use super::InstanceId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub id: TargetId,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetId {
    Address(IpAddr),
    Instance(InstanceId),
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Instance(instance) => instance.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetState {
    Initial,
    Healthy,
    /// Also `unavailable`.
    Unhealthy,
    Unused,
    /// Also `unhealthy.draining`. It is no longer registered.
    Draining,
}
