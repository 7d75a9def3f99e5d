//! Whom the security group of a target has to admit, and to which ports.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::View;
use super::group::Group;
use crate::model::{
    IpFamily, LoadBalancer, LoadBalancerId, LoadBalancerType, Scheme, SecurityGroupId, Snapshot, Source, Transport,
    setting, tags, target_attribute,
};

/// What the rules for several ports can have in common.
pub type Channel = (Source, Transport);

/// Who uses a load balancer that has no security group.
#[derive(Clone, Debug, PartialEq)]
pub enum Clients {
    Ranges(Vec<IpNet>),
    /// Someone else writes the rules of its targets.
    Unmanaged,
}

/// The clients of each load balancer that has no security group. Without stated ranges they are anyone, or the VPC
/// for an internal one.
pub fn ungrouped(snapshot: &Snapshot) -> BTreeMap<LoadBalancerId, Clients> {
    let records = snapshot.records.load_balancers.iter().map(|(id, record)| (id, &record.spec));
    let ungrouped = records.filter(|(_, spec)| !setting::has_security_groups(&spec.settings));
    let all = ungrouped.map(|(id, spec)| {
        let ranges = setting::inbound_cidrs(&spec.settings).unwrap_or_else(|| match spec.scheme {
            Scheme::InternetFacing => vec![Ipv4Net::default().into(), Ipv6Net::default().into()],
            Scheme::Internal => snapshot.network.vpc_cidrs.iter().copied().map(IpNet::V4).collect(),
        });
        let is_managed = spec.settings.get(setting::MANAGE_BACKEND_RULES).is_none_or(|value| value != "false");
        (id.clone(), if is_managed { Clients::Ranges(ranges) } else { Clients::Unmanaged })
    });
    all.collect()
}

/// Where the packets come from that reach one target group's targets.
#[derive(Default)]
pub struct Senders {
    traffic: BTreeSet<Source>,
    checks: BTreeSet<Source>,
}

impl Senders {
    /// Absent while they are unknown. `managed` are the load balancers for which Berth has a security group: each
    /// gets the backend group along with it.
    pub fn of(
        group: &Group,
        backend: Option<&SecurityGroupId>,
        managed: &BTreeSet<LoadBalancerId>,
        view: &View,
    ) -> Option<Self> {
        let is_bare =
            |it: &&LoadBalancer| it.load_balancer_type == LoadBalancerType::Network && it.security_groups.is_empty();
        if let Some(found) = group.load_balancer.filter(is_bare) {
            return Self::by_range(group, found, view);
        }
        let sends = |backend: &&SecurityGroupId| {
            managed.contains(group.owner) || group.load_balancer.is_some_and(|it| it.security_groups.contains(*backend))
        };
        let checks: BTreeSet<_> = backend.filter(sends).cloned().map(Source::Group).into_iter().collect();
        Some(Self { traffic: checks.clone(), checks })
    }

    fn by_range(group: &Group, found: &LoadBalancer, view: &View) -> Option<Self> {
        let Clients::Ranges(clients) = view.wishes.ungrouped.get(group.owner)? else { return Some(Self::default()) };
        let (spec, subnets) = (&group.found.spec, view.inventory.extras.subnets.get().ok()?);
        let own: Vec<_> = found.subnets.iter().map(|id| subnets.get(id)).collect::<Option<_>>()?;
        let source = |range: &IpNet| {
            (range.addr().is_ipv6() == (spec.ip_family == IpFamily::V6)).then_some(Source::Range(*range))
        };
        let checks: BTreeSet<_> = own.iter().flat_map(|subnet| &subnet.ranges).filter_map(source).collect();
        let (marks, attributes) = (group.found.tags.get(tags::ATTRIBUTES), &group.found.attributes);
        // Its attributes are yet to be set or read, and the default might open more than they do.
        if marks.is_some() && attributes.is_empty() {
            return None;
        }
        let preserves = target_attribute::preserves_clients(attributes, spec.protocol, spec.target_type);
        let mut traffic: BTreeSet<_> = clients.iter().filter(|_| preserves).filter_map(source).collect();
        // A client of the other IP family comes from the load balancer's own address in any case.
        if !preserves || found.address_type != Default::default() {
            traffic.extend(checks.iter().cloned());
        }
        Some(Self { traffic, checks })
    }

    pub fn is_empty(&self) -> bool {
        self.traffic.is_empty() && self.checks.is_empty()
    }

    /// What has to be open for a target of this group on `port`. Health checks are TCP, whatever the traffic is.
    pub fn openings(&self, group: &Group, port: u16) -> Vec<(Channel, u16)> {
        let spec = &group.found.spec;
        let checked = spec.health_check.port.parse().unwrap_or(port);
        let mut all: Vec<_> = self.checks.iter().map(|source| ((source.clone(), Transport::Tcp), checked)).collect();
        for &transport in spec.protocol.transports() {
            all.extend(self.traffic.iter().map(|source| ((source.clone(), transport), port)));
        }
        all
    }
}
