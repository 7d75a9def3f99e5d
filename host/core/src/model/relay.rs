//! What one listener of a Network Load Balancer does with its connections.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackendSettings, Config, Destination, Protocol, Service, ServicePort, ServiceRef};

/// Stands for the duration of a Network Load Balancer's target group stickiness, which has none.
pub const STICKY_FLOWS: u32 = 0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Relay {
    /// The listener's. [`Config::ports`] has its protocol.
    pub port: u16,
    /// A Service or a split. The port of a Service is a UDP one where the target groups speak UDP, and both where
    /// they speak TCP_UDP.
    pub to: Destination,
    /// What holds for each backend whose Service is not in `serviceSettings`.
    pub settings: BackendSettings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_settings: BTreeMap<String, BackendSettings>,
    /// The ALPN policy of a TLS listener. Absent for `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpn: Option<String>,
}

impl Relay {
    pub fn new(port: u16, to: impl Into<Destination>, settings: BackendSettings) -> Self {
        Self { port, to: to.into(), settings, service_settings: BTreeMap::new(), alpn: None }
    }

    pub fn settings_of(&self, service: &str) -> &BackendSettings {
        self.service_settings.get(service).unwrap_or(&self.settings)
    }
}

impl Config {
    pub fn relay(&self, port: u16) -> Option<&Relay> {
        self.relays.iter().find(|relay| relay.port == port)
    }

    /// What holds for one of its Services behind the listener on this port.
    pub fn settings_on(&self, port: u16, service: &str) -> &BackendSettings {
        self.relay(port).map_or_else(|| self.settings_of(service), |relay| relay.settings_of(service))
    }

    /// Each of [`Self::backends`] with its settings, and with its relay's port or else 0.
    pub fn backends_with_settings(&self) -> impl Iterator<Item = (u16, &ServiceRef, &BackendSettings)> {
        let routed = self.protections().map(|(to, _)| (0, to));
        let all = routed.chain(self.relays.iter().map(|relay| (relay.port, &relay.to)));
        all.flat_map(move |(port, to)| to.services().map(move |to| (port, to, self.settings_on(port, &to.service))))
    }

    /// Takes on what `new` asks of the backends of each listener that both have alike.
    pub(super) fn follow_relays(&mut self, new: &Self) {
        let alike = self.ports.iter().filter(|port| new.ports.contains(port));
        for theirs in alike.filter_map(|port| new.relay(port.port)) {
            for ours in self.relays.iter_mut().filter(|ours| ours.port == theirs.port && ours.to == theirs.to) {
                ours.clone_from(theirs);
            }
        }
    }
}

impl Service {
    /// Those that target groups of this protocol stand for. With TCP_UDP, the UDP ones follow their TCP twins.
    pub fn ports_for(&self, protocol: Protocol) -> &[ServicePort] {
        if protocol == Protocol::Udp { &self.udp_ports } else { &self.ports }
    }

    /// The port on which each node says whether it has a pod, under `externalTrafficPolicy: Local`.
    pub fn local_check_port(&self) -> Option<u16> {
        self.front.as_ref().filter(|front| front.local)?.health_check_node_port
    }
}
