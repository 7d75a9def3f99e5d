//! The objects behind claims, and what their two kinds have in common.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ClaimId, Cluster, Ingress, Pairs, Service, Time};

/// What only a Service that may be a claim needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Front {
    pub uid: String,
    pub created: Time,
    /// It has a deletion timestamp.
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub labels: Pairs,
    /// Without `last-applied-configuration`.
    pub annotations: Pairs,
    /// `spec.loadBalancerClass`.
    pub class: Option<String>,
    /// `spec.loadBalancerSourceRanges`, as written.
    pub source_ranges: Vec<String>,
    /// `spec.loadBalancerIP`.
    pub requested_ip: Option<String>,
    /// `spec.externalTrafficPolicy` is `Local`.
    pub local: bool,
    pub health_check_node_port: Option<u16>,
    /// `spec.allocateLoadBalancerNodePorts` is false.
    pub without_node_ports: bool,
    pub has_sctp: bool,
    /// The host names and addresses in `status.loadBalancer`.
    pub addresses: Vec<String>,
}

/// The metadata and the status of either kind.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    pub created: Time,
    pub deleting: bool,
    pub finalizers: &'a [String],
    pub labels: &'a Pairs,
    pub annotations: &'a Pairs,
    pub addresses: &'a [String],
}

impl Ingress {
    pub fn head(&self) -> Head<'_> {
        let Self { created, deleting, finalizers, labels, annotations, addresses, .. } = self;
        Head { created: *created, deleting: *deleting, finalizers, labels, annotations, addresses }
    }
}

impl Front {
    pub fn head(&self) -> Head<'_> {
        let Self { created, deleting, finalizers, labels, annotations, addresses, .. } = self;
        Head { created: *created, deleting: *deleting, finalizers, labels, annotations, addresses }
    }
}

impl Service {
    pub fn is_load_balancer(&self) -> bool {
        self.service_type == "LoadBalancer"
    }

    pub fn head(&self) -> Option<Head<'_>> {
        self.front.as_deref().map(Front::head)
    }

    /// Gives out the ports that the API server would, and that manifests seldom have. Those of `old` stay.
    pub fn allocate_node_ports(&mut self, old: Option<&Self>, free: &mut impl Iterator<Item = u16>) {
        let earlier = old.into_iter().flat_map(|old| old.ports.iter().chain(&old.udp_ports));
        let mut given: Vec<(u16, u16)> = earlier.filter_map(|port| Some((port.port, port.node_port?))).collect();
        let allocates = self.service_type == "NodePort"
            || (self.is_load_balancer() && self.front.as_ref().is_none_or(|front| !front.without_node_ports));
        for port in self.ports.iter_mut().chain(&mut self.udp_ports).filter(|_| allocates) {
            // A TCP and a UDP port of one number get the same.
            let known = given.iter().find(|(number, _)| *number == port.port).map(|(_, node_port)| *node_port);
            port.node_port = port.node_port.or(known).or_else(|| free.next());
            given.extend(port.node_port.map(|node_port| (port.port, node_port)));
        }
        if let Some(front) = self.front.as_mut().filter(|front| front.local).map(Arc::make_mut) {
            let known = old.and_then(|old| old.front.as_ref()?.health_check_node_port);
            front.health_check_node_port = front.health_check_node_port.or(known).or_else(|| free.next());
        }
    }
}

impl Cluster {
    pub fn head(&self, id: &ClaimId) -> Option<Head<'_>> {
        match id.is_service() {
            true => self.services.get(&id.object())?.head(),
            false => self.ingresses.get(&id.object()).map(|object| object.head()),
        }
    }

    /// Every object that is or could be a claim.
    pub fn heads(&self) -> impl Iterator<Item = (ClaimId, Head<'_>)> {
        let ingresses = self.ingresses.iter().map(|(name, object)| (ClaimId::ingress(name), object.head()));
        let services = self.services.iter().filter_map(|(name, object)| Some((object.head()?, name)));
        ingresses.chain(services.map(|(head, name)| (ClaimId::service(name), head)))
    }
}
