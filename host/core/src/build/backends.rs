//! Which target group stands for a backend.

use super::WantedTargetGroup;
use crate::model::{
    Backend, Config, HealthCheck, Holdings, LoadBalancerId, ObjectName, ServiceRef, Snapshot, TargetGroupName,
    TargetGroupSpec, TargetType,
};

const TARGET_TYPE: &str = "alb.ingress.kubernetes.io/target-type";
const TRAFFIC_PORT: &str = "traffic-port";
/// A named targetPort may differ from pod to pod. Each target is registered with its own.
const PORT_OF_EACH_TARGET: u16 = 1;

/// What cannot change in a target group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    backend: Backend,
    target_type: TargetType,
    port: u16,
}

impl Identity {
    pub fn of_nodes(snapshot: &Snapshot) -> Self {
        Self { backend: Backend::Nodes, target_type: TargetType::Instance, port: snapshot.options.node_port }
    }

    /// Fails with the reason why the backend cannot be served.
    pub fn of_service(snapshot: &Snapshot, namespace: &str, config: &Config, to: &ServiceRef) -> Result<Self, String> {
        let name = ObjectName::new(namespace, &to.service);
        let service = snapshot.cluster.services.get(&name).ok_or_else(|| format!("Service {name} does not exist"))?;
        if service.service_type == "ExternalName" {
            return Err(format!("Service {name} is of type ExternalName, which has no targets"));
        }
        let port = service.port(&to.port).ok_or_else(|| format!("Service {name} has no TCP port {}", to.port))?;
        // A bad value makes the claim unreadable, which must not take down what it serves.
        let stated = service.annotations.get(TARGET_TYPE).and_then(|value| value.parse().ok());
        let (target_type, number) = match (stated.or(config.target_type), port.node_port) {
            (Some(TargetType::Instance) | None, Some(node_port)) => (TargetType::Instance, node_port),
            (Some(TargetType::Instance), None) => {
                return Err(format!("Service {name} has no NodePort; give it one, or use target type ip"));
            }
            _ => (TargetType::Ip, port.target_port.parse().unwrap_or(PORT_OF_EACH_TARGET)),
        };
        Ok(Self { backend: Backend::Service(name, port.port), target_type, port: number })
    }

    /// One that exists keeps its name, whatever prefix it was given.
    pub fn name(&self, snapshot: &Snapshot, id: &LoadBalancerId, prefix: &str) -> TargetGroupName {
        let fields = [id.as_str(), &self.backend.to_string(), self.target_type.as_str(), &self.port.to_string()];
        let suffix = snapshot.installation.resource_name("", &fields);
        let existing =
            |holdings: &Holdings| holdings.target_groups.keys().find(|name| name.as_str().ends_with(&suffix)).cloned();
        let found = snapshot.inventory.holdings.get(id).and_then(|holdings| existing(holdings));
        found.unwrap_or_else(|| snapshot.installation.resource_name(prefix, &fields).into())
    }

    pub fn target_group(&self, snapshot: &Snapshot) -> WantedTargetGroup {
        let options = &snapshot.options;
        let (port, path, interval_seconds) = match self.backend {
            Backend::Nodes => (options.node_health_check_port, options.node_health_check_path.as_str(), 10),
            Backend::Service(..) => (None, "/", 15),
        };
        let health_check = HealthCheck {
            port: port.map_or(TRAFFIC_PORT.to_owned(), |port| port.to_string()),
            path: path.to_owned(),
            interval_seconds,
            timeout_seconds: 5,
            healthy_threshold: 2,
            unhealthy_threshold: 2,
            success_codes: "200".to_owned(),
        };
        let spec = TargetGroupSpec { target_type: self.target_type, port: self.port, health_check };
        WantedTargetGroup { spec, backend: self.backend.clone() }
    }
}
