//! Turns Kubernetes' own kinds into the trimmed structs of the model, for watches and manifests alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::{
    ClassParameters, Endpoint, EndpointSlice, Front, GatedPod, Ingress, IngressBackend, IngressClass, IngressPath,
    IngressRule, InstanceId, IpFamily, Namespace, Node, Pairs, READINESS_GATE, Service, ServicePort, ServiceRef, Time,
};
use k8s_openapi::api::{core::v1 as core, discovery::v1 as discovery, networking::v1 as networking};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::{Object, Wire};
use crate::names::finalizer;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";
const SERVICE_ANNOTATIONS: &str = "alb.ingress.kubernetes.io/";
pub(crate) const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

pub(crate) type IngressObject = Object<networking::IngressSpec, networking::IngressStatus>;
pub(crate) type ClassObject = Object<networking::IngressClassSpec, IgnoredAny>;
pub(crate) type ParametersObject = Object<serde_json::Value, IgnoredAny>;
pub(crate) type ServiceObject = Object<core::ServiceSpec, core::ServiceStatus>;
pub(crate) type MetadataObject = Object<IgnoredAny, IgnoredAny>;
pub(crate) type NodeObject = Object<NodeSpec, Conditions>;
pub(crate) type PodObject = Object<PodSpec, Conditions>;

impl Wire for discovery::EndpointSlice {
    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct NodeSpec {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    taints: Option<Vec<core::Taint>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodSpec {
    readiness_gates: Option<Vec<core::PodReadinessGate>>,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Conditions {
    conditions: Option<Vec<Condition>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Conditions {
    fn status(&self, kind: &str) -> Option<&str> {
        self.conditions.iter().flatten().find(|found| found.r#type == kind).map(|found| found.status.as_str())
    }
}

pub(crate) fn created(metadata: &ObjectMeta) -> Time {
    metadata.creation_timestamp.as_ref().map(|time| time.0.into()).unwrap_or_default()
}

fn annotations(all: Option<BTreeMap<String, String>>) -> Pairs {
    all.into_iter().flatten().filter(|(key, _)| key != LAST_APPLIED).collect()
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn is_tcp(protocol: Option<&str>) -> bool {
    matches!(protocol, None | Some("" | "TCP"))
}

pub(crate) fn ingress(Object { metadata, spec, status }: IngressObject) -> Ingress {
    let spec = spec.unwrap_or_default();
    let published = status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
    Ingress {
        created: created(&metadata),
        uid: metadata.uid.unwrap_or_default(),
        deleting: metadata.deletion_timestamp.is_some(),
        finalizers: metadata.finalizers.unwrap_or_default(),
        labels: metadata.labels.unwrap_or_default().into(),
        annotations: annotations(metadata.annotations),
        class_name: spec.ingress_class_name,
        default_backend: spec.default_backend.map(backend),
        rules: tight(spec.rules.into_iter().flatten().map(rule)),
        tls_secrets: tls_secrets(spec.tls.as_deref().unwrap_or_default()),
        tls: spec.tls.into_iter().flatten().map(|tls| tls.hosts.unwrap_or_default()).collect(),
        addresses: tight(published.into_iter().flat_map(|entry| [entry.hostname, entry.ip]).filter_map(filled)),
    }
}

fn tls_secrets(entries: &[networking::IngressTLS]) -> BTreeMap<String, Vec<String>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, entry) in entries.iter().filter_map(|entry| Some((filled(entry.secret_name.clone())?, entry))) {
        all.entry(name).or_default().extend(entry.hosts.iter().flatten().cloned());
    }
    all
}

fn rule(rule: networking::IngressRule) -> IngressRule {
    let paths = rule.http.into_iter().flat_map(|http| http.paths).map(|path| IngressPath {
        path: path.path.unwrap_or_default(),
        path_type: path.path_type,
        backend: backend(path.backend),
    });
    IngressRule { host: filled(rule.host), paths: tight(paths) }
}

fn backend(backend: networking::IngressBackend) -> IngressBackend {
    service_ref(backend).map_or_else(IngressBackend::Unusable, IngressBackend::Service)
}

fn service_ref(backend: networking::IngressBackend) -> Result<ServiceRef, String> {
    if let Some(resource) = backend.resource {
        return Err(format!(
            "it names the resource {}/{}, and only a Service can be used",
            resource.kind, resource.name
        ));
    }
    let service = backend.service.filter(|service| !service.name.is_empty()).ok_or("it has no service.name")?;
    let port = service.port.unwrap_or_default();
    let port = match (port.number.filter(|number| *number != 0), filled(port.name)) {
        (Some(number @ 1..=65535), None) => number.to_string(),
        (Some(number), None) => return Err(format!("service.port.number ({number}) is not from 1 to 65535")),
        (None, Some(name)) if name.bytes().any(|byte| byte.is_ascii_alphabetic()) => name,
        (None, Some(name)) => {
            return Err(format!("service.port.name ({name:?}) has no letter; use service.port.number"));
        }
        (Some(_), Some(_)) => return Err("it has both service.port.number and service.port.name".to_owned()),
        (None, None) => return Err("it has neither service.port.number nor service.port.name".to_owned()),
    };
    Ok(ServiceRef { service: service.name, port })
}

pub(crate) fn class(Object { metadata, spec, .. }: ClassObject) -> IngressClass {
    let spec = spec.unwrap_or_default();
    IngressClass {
        controller: spec.controller.unwrap_or_default(),
        is_default: metadata.annotations.is_some_and(|all| all.get(DEFAULT_CLASS).is_some_and(|value| value == "true")),
        parameters: spec.parameters.map(parameters),
    }
}

fn parameters(reference: networking::IngressClassParametersReference) -> String {
    let (group, kind, name) = (reference.api_group.unwrap_or_default(), reference.kind, reference.name);
    let is_cluster_wide = reference.scope.is_none_or(|scope| scope == "Cluster");
    match is_cluster_wide && group == ClassParameters::GROUP && kind == ClassParameters::KIND {
        true => format!("{kind}/{name}"),
        false => format!("{kind}.{group}/{name}"),
    }
}

pub(crate) fn class_parameters(Object { spec, .. }: ParametersObject) -> ClassParameters {
    ClassParameters { spec: spec.unwrap_or_default() }
}

pub(crate) fn service(Object { metadata, spec, status }: ServiceObject) -> Service {
    let spec = spec.unwrap_or_default();
    let is_balanced = spec.type_.as_deref() == Some("LoadBalancer");
    let is_held = metadata.finalizers.iter().flatten().any(|name| name.starts_with(&finalizer("")));
    let front = (is_balanced || is_held).then(|| Arc::new(front(&metadata, &spec, status)));
    let ports = spec.ports.unwrap_or_default().into_iter();
    let (tcp, others): (Vec<_>, Vec<_>) = ports.partition(|port| is_tcp(port.protocol.as_deref()));
    let udp = others.into_iter().filter(|port| is_balanced && port.protocol.as_deref() == Some("UDP"));
    let mut annotations = metadata.annotations.unwrap_or_default();
    annotations.retain(|key, _| key.starts_with(SERVICE_ANNOTATIONS));
    Service {
        service_type: filled(spec.type_).unwrap_or_else(|| "ClusterIP".to_owned()),
        annotations: annotations.into(),
        ip_family: if spec.ip_families.is_some_and(|all| all == ["IPv6"]) { IpFamily::V6 } else { IpFamily::V4 },
        selector: spec.selector.unwrap_or_default().into(),
        ports: tight(tcp.into_iter().filter_map(service_port)),
        udp_ports: udp.filter_map(service_port).collect(),
        front,
    }
}

fn front(metadata: &ObjectMeta, spec: &core::ServiceSpec, status: Option<core::ServiceStatus>) -> Front {
    let published = status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
    Front {
        uid: metadata.uid.clone().unwrap_or_default(),
        created: created(metadata),
        deleting: metadata.deletion_timestamp.is_some(),
        finalizers: metadata.finalizers.clone().unwrap_or_default(),
        labels: metadata.labels.clone().unwrap_or_default().into(),
        annotations: annotations(metadata.annotations.clone()),
        class: filled(spec.load_balancer_class.clone()),
        source_ranges: spec.load_balancer_source_ranges.clone().unwrap_or_default(),
        requested_ip: filled(spec.load_balancer_ip.clone()),
        local: spec.external_traffic_policy.as_deref() == Some("Local"),
        health_check_node_port: node_port(spec.health_check_node_port),
        without_node_ports: spec.allocate_load_balancer_node_ports == Some(false),
        has_sctp: spec.ports.iter().flatten().any(|port| port.protocol.as_deref() == Some("SCTP")),
        addresses: tight(published.into_iter().flat_map(|entry| [entry.hostname, entry.ip]).filter_map(filled)),
    }
}

fn node_port(written: Option<i32>) -> Option<u16> {
    written.and_then(|number| number.try_into().ok()).filter(|number| *number != 0)
}

fn service_port(port: core::ServicePort) -> Option<ServicePort> {
    let target_port = match port.target_port {
        Some(IntOrString::Int(number)) if number != 0 => number.to_string(),
        Some(IntOrString::String(name)) if !name.is_empty() => name,
        _ => port.port.to_string(),
    };
    Some(ServicePort {
        name: port.name.unwrap_or_default(),
        port: port.port.try_into().ok()?,
        target_port,
        node_port: node_port(port.node_port),
    })
}

pub(crate) fn namespace(Object { metadata, .. }: MetadataObject) -> Namespace {
    Namespace { labels: metadata.labels.unwrap_or_default().into(), annotations: annotations(metadata.annotations) }
}

/// Gives the name of its Service too. Absent for a slice that holds names instead of addresses, or has no Service.
pub(crate) fn slice(slice: discovery::EndpointSlice) -> Option<(String, EndpointSlice)> {
    let service = slice.metadata.labels?.remove(SERVICE_NAME_LABEL).filter(|_| slice.address_type != "FQDN")?;
    let ports = slice.ports.into_iter().flatten().filter(|port| port.protocol.as_deref() != Some("SCTP"));
    let ports = ports.filter_map(|port| Some((port.name.unwrap_or_default(), port.port?.try_into().ok()?)));
    let endpoints = tight(slice.endpoints.into_iter().filter_map(endpoint));
    Some((service, EndpointSlice { ports: ports.collect(), endpoints }))
}

fn endpoint(endpoint: discovery::Endpoint) -> Option<Endpoint> {
    let conditions = endpoint.conditions.unwrap_or_default();
    Some(Endpoint {
        // Kubernetes gives no meaning to further addresses.
        address: endpoint.addresses.first()?.parse().ok()?,
        ready: conditions.ready.unwrap_or(true),
        terminating: conditions.terminating.unwrap_or(false),
        pod: endpoint.target_ref.filter(|target| target.kind.as_deref() == Some("Pod")).and_then(|target| target.name),
        node: endpoint.node_name,
        zone: endpoint.zone,
    })
}

pub(crate) fn node(Object { metadata, spec, status }: NodeObject) -> Node {
    let spec = spec.unwrap_or_default();
    Node {
        instance: spec.provider_id.as_deref().and_then(instance),
        ready: match status.unwrap_or_default().status("Ready") {
            Some("Unknown") => None,
            status => Some(status == Some("True")),
        },
        labels: metadata.labels.unwrap_or_default().into(),
        taints: spec.taints.into_iter().flatten().map(|taint| taint.key).collect(),
    }
}

/// An instance is `aws:///ZONE/i-…`. A Fargate node has the same prefix and another ending.
fn instance(provider_id: &str) -> Option<InstanceId> {
    provider_id.strip_prefix("aws://")?.rsplit('/').next().filter(|id| id.starts_with("i-")).map(InstanceId::from)
}

pub(crate) fn gated_pod(Object { metadata, spec, status }: PodObject) -> Option<GatedPod> {
    spec?.readiness_gates?.iter().find(|gate| gate.condition_type == READINESS_GATE)?;
    let conditions = status.unwrap_or_default();
    Some(GatedPod {
        uid: metadata.uid.unwrap_or_default(),
        labels: metadata.labels.unwrap_or_default().into(),
        deleting: metadata.deletion_timestamp.is_some(),
        containers_ready: conditions.status("ContainersReady") == Some("True"),
        open: conditions.status(READINESS_GATE) == Some("True"),
    })
}

/// `collect` keeps the allocation of the larger structs that these were trimmed from, and shrinking that leaves holes.
fn tight<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all: Vec<T> = items.collect();
    let mut exact = Vec::with_capacity(all.len());
    exact.append(&mut all);
    exact
}
