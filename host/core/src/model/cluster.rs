//! Kubernetes objects, trimmed to the fields that Berth reads.
//!
//! The JSON of rules and ports is digested into a Placement's `revision`. A new field has to be skipped where it has its
//! default, or every claim would look edited after an upgrade.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClassParameters, Front, InstanceId, IpFamily, ObjectName, Pairs, Shared, SmallMap, Time};
use crate::text::quote;

/// The readiness gate that Berth opens when AWS finds a pod healthy.
pub const READINESS_GATE: &str = "berth.dev/target-health";

/// What the planner sees of the cluster. Nothing in it changes with pods or nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Cluster {
    pub ingresses: Shared<BTreeMap<ObjectName, Arc<Ingress>>>,
    pub classes: BTreeMap<String, IngressClass>,
    pub class_parameters: BTreeMap<String, ClassParameters>,
    /// Why those cannot be listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_parameters_unknown: Option<String>,
    pub services: Shared<BTreeMap<ObjectName, Arc<Service>>>,
    /// Their watch is broken, so one that is missing may merely be new.
    #[serde(skip)]
    pub may_lack_services: bool,
    pub namespaces: BTreeMap<String, Arc<Namespace>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ingress {
    pub uid: String,
    pub created: Time,
    /// It has a deletion timestamp.
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub labels: Pairs,
    /// Without `last-applied-configuration`, which may hold anything.
    pub annotations: Pairs,
    /// `spec.ingressClassName`.
    pub class_name: Option<String>,
    pub default_backend: Option<IngressBackend>,
    pub rules: Vec<IngressRule>,
    /// The hosts of each entry of `spec.tls`.
    pub tls: Vec<Vec<String>>,
    /// The Secrets that those entries name, each with its hosts.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tls_secrets: BTreeMap<String, Vec<String>>,
    /// The host names and addresses in `status.loadBalancer`.
    pub addresses: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IngressRule {
    pub host: Option<String>,
    pub paths: Vec<IngressPath>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IngressPath {
    /// Empty when left out.
    pub path: String,
    /// As written. A manifest on disk may hold anything here.
    pub path_type: String,
    pub backend: IngressBackend,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IngressBackend {
    Service(ServiceRef),
    /// A `resource` backend or an incomplete one, and what is wrong with it.
    Unusable(String),
}

/// A port of a Service in the claim's own namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ServiceRef {
    pub service: String,
    /// A number or a name. Kubernetes wants a letter in every port name, so the two cannot be confused.
    pub port: String,
}

impl ServiceRef {
    /// Says why no Service can have this name and port.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let Self { service, port } = self;
        match [service, port].iter().all(|text| (1..=63).contains(&text.len()) && text.chars().all(is_legal)) {
            true => Ok(()),
            false => Err(format!("{} is not a Service's name and port", quote(&format!("{service}:{port}")))),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IngressClass {
    pub controller: String,
    pub is_default: bool,
    /// `spec.parameters`, as `IngressClassParams/name`, or for any other kind `Kind.group/name`.
    pub parameters: Option<String>,
}

impl IngressClass {
    /// The name of its IngressClassParams.
    pub fn class_parameters(&self) -> Option<&str> {
        self.parameters.as_ref()?.strip_prefix(ClassParameters::KIND)?.strip_prefix('/')
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Service {
    /// `spec.type`: `ClusterIP` when left out.
    pub service_type: String,
    /// Only those under `alb.ingress.kubernetes.io/`.
    pub annotations: Pairs,
    pub selector: Pairs,
    /// Only its TCP ports.
    pub ports: Vec<ServicePort>,
    /// IPv6 only where `spec.ipFamilies` has nothing else.
    pub ip_family: IpFamily,
    /// Only where its type is `LoadBalancer`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub udp_ports: Vec<ServicePort>,
    /// Only where its type is `LoadBalancer`, or it still has a finalizer of Berth's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub front: Option<Arc<Front>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ServicePort {
    /// Empty when left out.
    pub name: String,
    pub port: u16,
    /// A number or a name; `port` when left out.
    pub target_port: String,
    pub node_port: Option<u16>,
}

impl Service {
    /// Finds a port by its number or its name.
    pub fn port(&self, port: &str) -> Option<&ServicePort> {
        let number = port.parse::<u16>().ok();
        self.ports.iter().find(|candidate| number.map_or(candidate.name == port, |number| candidate.port == number))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Namespace {
    pub labels: Pairs,
    /// Without `last-applied-configuration`.
    pub annotations: Pairs,
}

/// The EndpointSlices of each Service, by the slice's name.
pub type Slices = Shared<BTreeMap<ObjectName, SmallMap<String, Arc<EndpointSlice>>>>;

/// What target sync sees of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workloads {
    pub services: Shared<BTreeMap<ObjectName, Arc<Service>>>,
    pub slices: Slices,
    /// The Services whose slices were written last, the latest first.
    pub lately_changed: Vec<ObjectName>,
    /// A watch is broken, so a Service that has none may merely be new.
    pub may_lack_endpoints: bool,
    pub nodes: BTreeMap<String, Arc<Node>>,
    /// Only the pods that carry [`READINESS_GATE`].
    pub gated_pods: Shared<BTreeMap<ObjectName, Arc<GatedPod>>>,
    /// The Services that the Placements of other installations route to.
    pub foreign_backends: BTreeSet<ObjectName>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EndpointSlice {
    /// The pods' port for each Service port's name, which may be empty.
    pub ports: SmallMap<String, u16>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub address: IpAddr,
    /// True when left out.
    pub ready: bool,
    pub terminating: bool,
    pub pod: Option<String>,
    pub node: Option<String>,
    pub zone: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// From `spec.providerID`, where that names an EC2 instance.
    pub instance: Option<InstanceId>,
    /// The `Ready` condition: `None` when it is `Unknown`, and false when there is none yet.
    pub ready: Option<bool>,
    pub labels: Pairs,
    /// The keys of its taints.
    pub taints: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GatedPod {
    pub uid: String,
    pub labels: Pairs,
    pub deleting: bool,
    pub containers_ready: bool,
    /// The gate's condition is `True`.
    pub open: bool,
}
