//! What a claim asks of the target groups of its backends.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Config, HealthCheck, Pairs, Protocol, ProtocolVersion, TargetType, is_default};

/// Stands for the port that a target takes requests on.
pub const TRAFFIC_PORT: &str = "traffic-port";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendSettings {
    /// Absent where the Service decides, by having a NodePort or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_type: Option<TargetType>,
    /// The labels that a node needs to be an `instance` target.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub node_labels: Pairs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(default, skip_serializing_if = "is_default")]
    pub protocol_version: ProtocolVersion,
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_check: HealthCheckSettings,
    /// Target group attributes.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub attributes: Pairs,
}

/// What is absent has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckSettings {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// `traffic-port`, a number, or the name of one of the Service's ports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval_seconds: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_threshold: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unhealthy_threshold: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success_codes: Option<String>,
}

impl HealthCheckSettings {
    /// The Service port that it names, if it names one.
    pub fn port_name(&self) -> Option<&str> {
        self.port.as_deref().filter(|port| *port != TRAFFIC_PORT && port.parse::<u16>().is_err())
    }

    /// `numbers` are the default interval, timeout and threshold. A TCP check has neither a path nor codes.
    fn over(&self, protocol: Protocol, port: &str, path: &str, codes: &str, numbers: [u16; 3]) -> HealthCheck {
        let ([interval, timeout, threshold], protocol) = (numbers, self.protocol.unwrap_or(protocol));
        let of_http = |stated: &Option<String>, default: &str| match protocol.is_http() {
            true => stated.as_deref().unwrap_or(default).to_owned(),
            false => String::new(),
        };
        HealthCheck {
            protocol,
            port: self.port.as_deref().unwrap_or(port).to_owned(),
            path: of_http(&self.path, path),
            interval_seconds: self.interval_seconds.unwrap_or(interval),
            timeout_seconds: self.timeout_seconds.unwrap_or(timeout),
            healthy_threshold: self.healthy_threshold.unwrap_or(threshold),
            unhealthy_threshold: self.unhealthy_threshold.unwrap_or(threshold),
            success_codes: of_http(&self.success_codes, codes),
        }
    }
}

impl BackendSettings {
    /// Under `externalTrafficPolicy: Local`, only a node that has a pod is to pass.
    pub(crate) fn health_check_of(&self, service: &super::Service, target_type: TargetType) -> HealthCheck {
        let to_nodes = target_type == TargetType::Instance && !self.protocol.is_http();
        let Some(port) = service.local_check_port().filter(|_| to_nodes) else { return self.health_check() };
        let (stated, check) = (&self.health_check, self.local_health_check(port));
        let is_proxied =
            self.attributes.get(super::target_attribute::PROXY_PROTOCOL).is_some_and(|value| value == "true");
        let is_stated = stated.protocol.is_some() || stated.port.is_some() || stated.path.is_some();
        // Health checks carry the PROXY header too, which kube-proxy cannot read. A node with no pod drops connections.
        if is_proxied && !is_stated && self.protocol != Protocol::Udp {
            let (port, path, success_codes) = (TRAFFIC_PORT.to_owned(), String::new(), String::new());
            return HealthCheck { protocol: Protocol::Tcp, port, path, success_codes, ..check };
        }
        check
    }

    /// With the defaults filled in. Its port may still be a name.
    pub fn health_check(&self) -> HealthCheck {
        let (protocol, path, codes, numbers) = match self.protocol_version {
            _ if !self.protocol.is_http() => (Protocol::Tcp, "/", "200-399", [10, 10, 3]),
            ProtocolVersion::Grpc => (self.protocol, "/AWS.ALB/healthcheck", "12", [15, 5, 2]),
            ProtocolVersion::Http1 | ProtocolVersion::Http2 => (self.protocol, "/", "200", [15, 5, 2]),
        };
        self.health_check.over(protocol, TRAFFIC_PORT, path, codes, numbers)
    }

    /// The same for `instance` targets under `externalTrafficPolicy: Local`. On the Service's `healthCheckNodePort`
    /// each node says whether it has a pod.
    pub fn local_health_check(&self, node_port: u16) -> HealthCheck {
        self.health_check.over(Protocol::Http, &node_port.to_string(), "/healthz", "200-399", [10, 6, 2])
    }
}

impl Config {
    pub fn settings_of(&self, service: &str) -> &BackendSettings {
        self.service_settings.get(service).unwrap_or(&self.backend_settings)
    }

    /// Takes on what `new` asks of each Service that both use.
    pub fn follow_backend_settings(&mut self, new: &Self) {
        self.follow_relays(new);
        let (mut settings, mut missing) = (BTreeMap::new(), self.missing_services.clone());
        for service in self.backends().map(|backend| &backend.service) {
            let source = if new.backends().any(|other| other.service == *service) { new } else { &*self };
            if *source.settings_of(service) != new.backend_settings {
                settings.insert(service.clone(), source.settings_of(service).clone());
            }
            match source.missing_services.contains(service) {
                true => missing.insert(service.clone()),
                false => missing.remove(service),
            };
        }
        self.backend_settings = new.backend_settings.clone();
        (self.service_settings, self.missing_services) = (settings, missing);
    }
}
