//! Which target group a backend needs.

use super::WantedTargetGroup;
use crate::model::{
    Backend, BackendSettings, Config, HealthCheck, IpFamily, LoadBalancerType, ObjectName, Pairs, Protocol,
    ProtocolVersion, ServiceRef, Settings, Snapshot, TRAFFIC_PORT, TargetGroup, TargetGroupSpec, TargetType, digest,
    setting, tags,
};

/// A named targetPort may differ from pod to pod. Each target is registered with its own.
const PORT_OF_EACH_TARGET: u16 = 1;

/// Equal for backends that share a target group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub fixed: Fixed,
    /// A digest of the health check and the attributes, which can change in place. Empty for the defaults.
    pub variant: String,
    health_check: HealthCheck,
    attributes: Pairs,
}

/// What a target group keeps for life.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fixed {
    backend: Backend,
    target_type: TargetType,
    port: u16,
    protocol: Protocol,
    protocol_version: ProtocolVersion,
    ip_family: IpFamily,
    /// Changed in place, they would swap the targets for some that are not healthy yet.
    node_labels: String,
}

impl Identity {
    pub fn of_nodes(snapshot: &Snapshot, config: &Config) -> Self {
        let options = &snapshot.options;
        let protocol = match config.load_balancer_type {
            LoadBalancerType::Application => Protocol::Http,
            LoadBalancerType::Network => Protocol::Tcp,
        };
        let (protocol_version, ip_family, node_labels) = Default::default();
        let (backend, target_type, port) = (Backend::Nodes, TargetType::Instance, options.node_port);
        Self {
            fixed: Fixed { backend, target_type, port, protocol, protocol_version, ip_family, node_labels },
            variant: String::new(),
            health_check: HealthCheck {
                port: options.node_health_check_port.map_or(TRAFFIC_PORT.to_owned(), |port| port.to_string()),
                path: options.node_health_check_path.clone(),
                interval_seconds: 10,
                ..BackendSettings::default().health_check()
            },
            attributes: Pairs::new(),
        }
    }

    /// Fails with the reason why the backend cannot be served.
    pub fn of_service(
        snapshot: &Snapshot,
        namespace: &str,
        config: &Config,
        to: &ServiceRef,
        settings: &BackendSettings,
    ) -> Result<Self, String> {
        let name = ObjectName::new(namespace, &to.service);
        let service = snapshot.cluster.services.get(&name).ok_or_else(|| format!("Service {name} does not exist"))?;
        if service.service_type == "ExternalName" {
            return Err(format!("Service {name} is of type ExternalName, which has no targets"));
        }
        // They may ask for TLS or for authentication.
        if config.missing_services.contains(&to.service) && !service.annotations.is_empty() {
            return Err(format!("Service {name} is new, and its annotations have not been accepted"));
        }
        let mut ports = service.ports_for(settings.protocol).iter();
        let port = ports.find(|own| own.name == to.port || to.port.parse() == Ok(own.port)).ok_or_else(|| {
            let transport = if settings.protocol == Protocol::Udp { "UDP" } else { "TCP" };
            format!("Service {name} has no {transport} port {}", to.port)
        })?;
        let (target_type, number) = match (settings.target_type, port.node_port) {
            (Some(TargetType::Instance) | None, Some(node_port)) => (TargetType::Instance, node_port),
            (Some(TargetType::Instance), None) => {
                return Err(format!("Service {name} has no NodePort; give it one, or use target type ip"));
            }
            _ => (TargetType::Ip, port.target_port.parse().unwrap_or(PORT_OF_EACH_TARGET)),
        };
        let mut health_check = settings.health_check_of(service, target_type);
        let checked = settings.health_check.port_name().and_then(|name| service.port(name));
        let resolved = checked.and_then(|checked| match target_type {
            TargetType::Instance => checked.node_port.map(|port| port.to_string()),
            TargetType::Ip if checked.target_port.parse::<u16>().is_ok() => Some(checked.target_port.clone()),
            TargetType::Ip => (checked == port).then(|| TRAFFIC_PORT.to_owned()),
        });
        health_check.port = resolved.unwrap_or(health_check.port);
        let by_nodes = target_type == TargetType::Instance;
        let fixed = Fixed {
            backend: Backend::Service(name, port.port),
            target_type,
            port: number,
            protocol: settings.protocol,
            protocol_version: settings.protocol_version,
            ip_family: service.ip_family,
            node_labels: if by_nodes { tags::node_labels(&settings.node_labels) } else { String::new() },
        };
        Ok(Self { fixed, variant: variant(settings), health_check, attributes: settings.attributes.clone() })
    }

    /// Fails where a listener of this protocol, on a load balancer with these settings, cannot forward to it.
    pub fn behind(self, listener: Protocol, settings: &Settings) -> Result<Self, String> {
        let Fixed { backend, protocol_version, ip_family, .. } = &self.fixed;
        if *protocol_version != ProtocolVersion::Http1 && listener == Protocol::Http {
            return Err(format!("Service {backend} speaks {protocol_version}, which an HTTP listener cannot carry"));
        }
        if *ip_family == IpFamily::V6 && !setting::is_dual_stack(settings) {
            return Err(format!("Service {backend} is IPv6 only, which needs {} dualstack", setting::IP_ADDRESS_TYPE));
        }
        Ok(self)
    }

    pub fn target_group(&self, live: Option<&TargetGroup>) -> WantedTargetGroup {
        let Fixed { backend, target_type, port, protocol, protocol_version, ip_family, node_labels } =
            self.fixed.clone();
        let mut health_check = self.health_check.clone();
        // The Service has lost the port that is named. That is the claim's fault to report, and changes nothing here.
        if health_check.port.parse::<u16>().is_err() && health_check.port != TRAFFIC_PORT {
            health_check.port = live.map_or(TRAFFIC_PORT.to_owned(), |live| live.spec.health_check.port.clone());
        }
        WantedTargetGroup {
            spec: TargetGroupSpec { target_type, port, protocol, protocol_version, ip_family, health_check },
            backend,
            node_labels,
            variant: self.variant.clone(),
            attributes: self.attributes.clone(),
        }
    }
}

impl Fixed {
    /// What its name is a digest of.
    pub fn fields(&self) -> Vec<String> {
        let Self { backend, target_type, port, protocol, protocol_version, ip_family, node_labels } = self;
        let mut fields = vec![backend.to_string(), target_type.to_string(), port.to_string()];
        if (*protocol, *protocol_version, *ip_family) != Default::default() || !node_labels.is_empty() {
            fields.extend([protocol.to_string(), protocol_version.to_string(), ip_family.to_string()]);
            fields.push(node_labels.clone());
        }
        fields
    }

    pub fn describes(&self, live: &TargetGroup, backend: Option<&Backend>) -> bool {
        let spec = &live.spec;
        backend == Some(&self.backend)
            && (spec.target_type, spec.port, spec.ip_family) == (self.target_type, self.port, self.ip_family)
            && (spec.protocol, spec.protocol_version) == (self.protocol, self.protocol_version)
            && live.tags.get(tags::NODE_LABELS).map_or("", String::as_str) == self.node_labels
    }
}

fn variant(settings: &BackendSettings) -> String {
    let BackendSettings { protocol, protocol_version, .. } = *settings;
    let check = settings.health_check();
    let usual = BackendSettings { protocol, protocol_version, ..BackendSettings::default() }.health_check();
    if check == usual && settings.attributes.is_empty() {
        return String::new();
    }
    digest(&[&serde_json::to_string(&(check, &settings.attributes)).unwrap_or_default()], 16)
}
