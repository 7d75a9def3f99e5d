//! Security groups and their rules, as the inventory holds them.

use std::collections::BTreeSet;
use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Pairs, SecurityGroupId, Transport};

/// AWS's limit for one load balancer.
pub(crate) const MAX_SECURITY_GROUPS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SecurityGroup {
    pub name: String,
    pub tags: Pairs,
    /// Its inbound rules of each [`Transport`] from ranges, prefix lists and groups.
    pub rules: Vec<SecurityGroupRule>,
    /// How much of its quota its remaining inbound IPv4 rules take.
    pub other_rules: usize,
    /// The groups that its rules name, of any protocol and direction, leaving out the rules that are ours.
    pub refers_to: BTreeSet<SecurityGroupId>,
}

impl SecurityGroup {
    /// How much of its quota it takes. AWS counts the rules of each IP family apart.
    pub fn used(&self, ipv6: bool) -> usize {
        let own = self.rules.iter().filter(|rule| rule.permission.source.is_ipv6() == ipv6).count();
        if ipv6 { own } else { own + self.other_rules }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecurityGroupRule {
    pub permission: Permission,
    /// It has [`super::tags::rule_description`].
    pub ours: bool,
    /// A read has shown it. One that we have only just granted is not confirmed.
    pub confirmed: bool,
}

/// Inbound traffic to a range of ports. For ICMP the two numbers are a type and a code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    pub source: Source,
    pub from_port: u16,
    pub to_port: u16,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub transport: Transport,
}

impl Permission {
    pub fn covers(&self, port: u16) -> bool {
        (self.from_port..=self.to_port).contains(&port)
    }

    pub fn tcp(source: Source, from_port: u16, to_port: u16) -> Self {
        Self { source, from_port, to_port, transport: Transport::Tcp }
    }

    /// The message that tells a sender that its packets are too big.
    pub fn path_mtu(source: Source) -> Self {
        let (transport, kind, code) =
            if source.is_ipv6() { (Transport::IcmpV6, 2, 0) } else { (Transport::Icmp, 3, 4) };
        Self { source, from_port: kind, to_port: code, transport }
    }

    /// Its lowest. ICMP has none.
    pub fn port(&self) -> Option<u16> {
        matches!(self.transport, Transport::Tcp | Transport::Udp).then_some(self.from_port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Range(IpNet),
    Group(SecurityGroupId),
    PrefixList(String),
}

impl Source {
    /// A prefix list is taken for IPv4.
    pub fn is_ipv6(&self) -> bool {
        matches!(self, Self::Range(IpNet::V6(_)))
    }

    /// Whether it is known to admit all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range(outer), Self::Range(inner)) => outer.contains(inner),
            (Self::Range(IpNet::V4(outer)), Self::PrefixList(_)) => outer.prefix_len() == 0,
            _ => self == other,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => range.fmt(f),
            Self::Group(group) => group.fmt(f),
            Self::PrefixList(list) => list.fmt(f),
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)?;
        match self.transport {
            Transport::Tcp => write!(f, " to port {}", self.from_port)?,
            Transport::Udp => write!(f, " to UDP port {}", self.from_port)?,
            icmp => return write!(f, " with {icmp} type {} code {}", self.from_port, self.to_port),
        }
        if self.to_port != self.from_port {
            write!(f, "-{}", self.to_port)?;
        }
        Ok(())
    }
}
