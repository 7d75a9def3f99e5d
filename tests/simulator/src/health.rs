//! Whether a load balancer can reach a target, and the target health that follows.
//!
//! Health is worked out when asked for. Past `initial` it follows the network at once, with no thresholds.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use crate::model::*;
use crate::traffic::Backend;
use crate::world::{Registration, TargetKey, World};

/// Why a connection to a target fails.
pub(crate) enum Failure {
    /// No running instance has the address, or its security groups drop the packets.
    Timeout,
    /// Nothing listens on the port.
    Refused,
}

impl World {
    /// Whether `groups` let packets in on a port from all of `range`, or from a member of `members`.
    pub fn admits(
        &self,
        groups: &BTreeSet<String>,
        transport: Transport,
        port: u16,
        range: IpNet,
        members: &BTreeSet<String>,
    ) -> bool {
        groups.iter().filter_map(|id| self.security_groups.get(id)).flat_map(|group| &group.rules).any(|rule| {
            let from_there = match &rule.source {
                Source::Cidr(cidr) => cidr.contains(&range),
                Source::Group(id) => members.contains(id),
                Source::PrefixList(id) => self.prefix_lists[id].entries.iter().any(|entry| entry.contains(&range)),
            };
            let carried = ["-1", transport.as_str()].contains(&rule.protocol.as_str());
            from_there && carried && rule.ports.is_none_or(|(from, to)| (from..=to).contains(&port))
        })
    }

    pub fn connect(&self, lb: &LoadBalancer, family: Family, id: &str, port: u16) -> Result<&Backend, Failure> {
        self.connect_as(None, Transport::Tcp, lb, family, id, port)
    }

    /// With `client`, the packets keep that source address. A rule for the load balancer's group admits them even so.
    pub fn connect_as(
        &self,
        client: Option<IpAddr>,
        transport: Transport,
        lb: &LoadBalancer,
        family: Family,
        id: &str,
        port: u16,
    ) -> Result<&Backend, Failure> {
        let interface = self.interface_of(&lb.vpc, id).ok_or(Failure::Timeout)?;
        let running = match &interface.owner {
            InterfaceOwner::Instance { id, .. } => self.instances[id].state == InstanceState::Running,
            InterfaceOwner::LoadBalancer { .. } => false,
        };
        // A load balancer's addresses change, so a CIDR rule has to admit each of its subnets whole.
        let mut ranges = lb.subnets.iter().filter_map(|subnet| self.subnets[subnet].range(family));
        let admits = |range| self.admits(&interface.security_groups, transport, port, range, &lb.security_groups);
        if !running || !client.map_or_else(|| ranges.all(admits), |client| admits(client.into())) {
            return Err(Failure::Timeout);
        }
        self.backends.get(&(transport, (id.to_owned(), port))).ok_or(Failure::Refused)
    }

    fn interface_of(&self, vpc: &str, id: &str) -> Option<&Interface> {
        let Ok(address) = id.parse() else {
            return self.interfaces.get(&self.instances.get(id)?.primary_interface);
        };
        self.interfaces.values().find(|found| found.holds(address) && self.subnets[&found.subnet].vpc == vpc)
    }

    /// `None` for an address outside the VPC's subnets.
    pub fn zone_of(&self, vpc: &str, id: &str) -> Option<&str> {
        let Ok(address) = id.parse::<IpAddr>() else {
            return Some(&self.instances.get(id)?.zone);
        };
        let subnet = self.subnets.values().find(|subnet| subnet.contains(address) && subnet.vpc == vpc)?;
        Some(&subnet.zone)
    }

    pub fn targets(&self, group: &TargetGroup) -> Vec<Target> {
        let targets = self.registrations_in(&group.arn).map(|(key, registration)| {
            let (health, reason) = self.health(group, key, registration);
            Target { id: key.0.clone(), port: key.1, health, reason }
        });
        targets.collect()
    }

    fn health(&self, group: &TargetGroup, key: &TargetKey, entry: &Registration) -> (Health, Option<&'static str>) {
        let (id, port) = key;
        let with_usual_reason = |health| match health {
            Health::Healthy => (health, None),
            Health::Initial => (health, Some("Elb.InitialHealthChecking")),
            Health::Unhealthy => (health, Some("Target.FailedHealthChecks")),
            Health::Unused => (health, Some("Target.NotInUse")),
            Health::Draining => (health, Some("Target.DeregistrationInProgress")),
        };
        if entry.drained_at.is_some() {
            return with_usual_reason(Health::Draining);
        }
        let Some(lb) = group.load_balancer.as_ref().and_then(|arn| self.load_balancers.get(arn)) else {
            return with_usual_reason(Health::Unused);
        };
        let enabled = |zone: &str| lb.subnets.iter().any(|subnet| self.subnets[subnet].zone == zone);
        if !self.zone_of(&group.vpc, id).is_none_or(enabled) {
            return with_usual_reason(Health::Unused);
        }
        if self.instances.get(id).is_some_and(|instance| instance.state != InstanceState::Running) {
            return (Health::Unused, Some("Target.InvalidState"));
        }
        if let Some(&forced) = self.forced_health.get(key) {
            return with_usual_reason(forced);
        }
        let in_use_since = self.use_changed.get(&group.arn).map_or(lb.active_at, |&at| at.max(lb.active_at));
        if self.now < entry.since.max(in_use_since) + self.config.delays.health {
            return with_usual_reason(Health::Initial);
        }
        match self.connect(lb, group.family, id, group.health_check.port.unwrap_or(*port)) {
            Ok(backend) if backend.passes_check(group) => with_usual_reason(Health::Healthy),
            Err(Failure::Timeout) if lb.kind == Kind::Application => (Health::Unhealthy, Some("Target.Timeout")),
            _ => with_usual_reason(Health::Unhealthy),
        }
    }
}

/// Whether an address is in RFC 1918 or 100.64.0.0/10.
pub(crate) fn is_private(address: Ipv4Addr) -> bool {
    address.is_private() || matches!(address.octets(), [100, 64..=127, ..])
}
