//! What a target group sends requests to.

use std::fmt;
use std::net::IpAddr;

use super::{InstanceId, ObjectName, Pairs};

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

/// What a target group stands for. It is written in the tag [`super::tags::BACKEND`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Backend {
    /// The cluster's own proxy, on every worker.
    Nodes,
    /// A Service, and the number of one of its ports.
    Service(ObjectName, u16),
}

impl Backend {
    pub fn of(tags: &Pairs) -> Option<Self> {
        Self::from_tag(tags.get(super::tags::BACKEND)?)
    }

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
