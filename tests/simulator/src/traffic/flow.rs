//! Follows a connection or a datagram as a Network Load Balancer would, with no I/O.

use std::net::{IpAddr, SocketAddr};

use super::{HeaderChanges, Outcome, ProxyHeader, Request, Resolution, Unreachable};
use crate::health::Failure;
use crate::model::*;
use crate::simulator::Simulator;
use crate::world::World;

/// The port that every client seems to use.
const CLIENT_PORT: u16 = 49_152;

/// A client's connection or datagram to a load balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Flow {
    pub(super) dns_name: String,
    pub(super) port: u16,
    pub(super) transport: Transport,
    pub(super) client: Option<IpAddr>,
    pub(super) server_name: Option<String>,
    pub(super) verify: bool,
    pub(super) zone: Option<String>,
    pub(super) private_link: bool,
}

impl Flow {
    pub fn tcp(dns_name: &str, port: u16) -> Self {
        Self {
            dns_name: dns_name.into(),
            port,
            transport: Transport::Tcp,
            client: None,
            server_name: None,
            verify: false,
            zone: None,
            private_link: false,
        }
    }

    pub fn udp(dns_name: &str, port: u16) -> Self {
        Self { transport: Transport::Udp, ..Self::tcp(dns_name, port) }
    }

    /// A connection that wants a TLS listener's certificate to be valid for this name. A TCP listener passes it on.
    pub fn tls(dns_name: &str, port: u16, server_name: &str) -> Self {
        Self { server_name: Some(server_name.into()), verify: true, ..Self::tcp(dns_name, port) }
    }

    /// The default is that of [`Request::client`].
    pub fn client(self, address: impl Into<IpAddr>) -> Self {
        Self { client: Some(address.into()), ..self }
    }

    /// Dials the load balancer's address in one zone, where by default DNS leads to the zones that can serve.
    pub fn zone(self, zone: &str) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Arrives through a VPC endpoint.
    pub fn private_link(self) -> Self {
        Self { private_link: true, ..self }
    }

    /// The connection that carries a request.
    pub(super) fn of(request: &Request) -> Self {
        let server_name = (request.protocol == Protocol::Https).then(|| request.host_name());
        let plain = Self::tcp(&request.dns_name, request.port);
        Self { client: request.client, server_name, verify: request.verify, ..plain }
    }
}

/// The way from a Network Load Balancer to one target.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Leg {
    /// Where the target sees the packets come from.
    pub peer: IpAddr,
    pub header: Option<ProxyHeader>,
    pub tls: bool,
}

impl Simulator {
    /// What a Network Load Balancer would do with this flow right now. It does no I/O, so observers can use it.
    pub fn resolve_flow(&self, flow: &Flow) -> Result<Resolution, Unreachable> {
        self.world(|world| world.resolve_flow(flow))
    }
}

impl World {
    pub(super) fn resolve_flow(&self, flow: &Flow) -> Result<Resolution, Unreachable> {
        let (lb, listener, client) = self.reach(flow)?;
        let (Kind::Network, Action::Forward { weights, .. }) = (lb.kind, &listener.default_action) else {
            return Err(Unreachable::WrongProtocol);
        };
        let certificate = self.present_certificate(listener, flow.server_name.as_deref(), flow.verify)?;
        let mut ways = Vec::new();
        for (arn, &weight) in weights.iter().filter(|(_, weight)| **weight > 0) {
            let group = &self.target_groups[arn];
            let targets = self.rotation(self.targets_from(lb, group, flow.zone.as_deref()));
            if targets.is_empty() {
                ways.push((Err(format!("{} has no target in rotation", group.name)), f64::from(weight)));
            }
            let chance = f64::from(weight) / targets.len() as f64;
            ways.extend(targets.into_iter().map(|target| (self.way(flow, client, lb, group, target), chance)));
        }
        if ways.is_empty() {
            ways.push((Err("every weight is zero".into()), 1.0));
        }
        let (ways, chances): (Vec<_>, _) = ways.into_iter().unzip();
        let split = |way| match way {
            Ok((outcome, leg)) => (outcome, Some(leg)),
            Err(reason) => (Outcome::Dropped { reason }, None),
        };
        let (outcomes, legs) = ways.into_iter().map(split).unzip();
        Ok(Resolution {
            certificate: certificate.map(|certificate| certificate.arn.clone()),
            web_acl: None,
            rule: None,
            authenticated: false,
            host: String::new(),
            path: String::new(),
            outcomes,
            chances,
            legs,
            group_stickiness: None,
            headers: HeaderChanges::default(),
        })
    }

    /// Without cross-zone balancing, a zone has only its own targets.
    fn targets_from(&self, lb: &LoadBalancer, group: &TargetGroup, zone: Option<&str>) -> Vec<Target> {
        const KEY: &str = "load_balancing.cross_zone.enabled";
        let crosses = group.attributes[KEY].parse::<bool>().unwrap_or(lb.attributes[KEY] == "true");
        let mut targets = self.targets(group);
        if let Some(zone) = zone.filter(|_| !crosses) {
            targets.retain(|target| self.zone_of(&group.vpc, &target.id).is_none_or(|own| own == zone));
        }
        targets
    }

    fn way(
        &self,
        flow: &Flow,
        client: IpAddr,
        lb: &LoadBalancer,
        group: &TargetGroup,
        Target { id, port, .. }: Target,
    ) -> Result<(Outcome, Leg), String> {
        let preserved = group.is_on("preserve_client_ip.enabled") && Family::of(client) == group.family;
        let preserved = (preserved && !flow.private_link).then_some(client);
        let backend = match self.connect_as(preserved, flow.transport, lb, group.family, &id, port) {
            Ok(backend) => backend.clone(),
            Err(Failure::Timeout) => return Err(format!("cannot reach {id}:{port}")),
            Err(Failure::Refused) => return Err(format!("nothing is at {id}:{port}")),
        };
        let zone = flow.zone.as_deref().or(self.zone_of(&lb.vpc, &id));
        let node =
            self.interfaces_of_load_balancer(&lb.arn).max_by_key(|it| Some(&*self.subnets[&it.subnet].zone) == zone);
        let node = node.ok_or("the load balancer has no interface")?;
        let own = |family| match (family, node.primary_ipv6_address) {
            (Family::Ipv6, Some(address)) => IpAddr::V6(address),
            _ => IpAddr::V4(node.address),
        };
        let header = group.is_on("proxy_protocol_v2.enabled").then(|| ProxyHeader {
            source: SocketAddr::new(client, CLIENT_PORT),
            destination: SocketAddr::new(own(Family::of(client)), flow.port),
        });
        let leg = Leg { peer: preserved.unwrap_or(own(group.family)), header, tls: group.protocol == Protocol::Tls };
        Ok((Outcome::Backend { target_group: group.arn.clone(), target: id, port, backend }, leg))
    }
}
