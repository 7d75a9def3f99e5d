//! Nodes and pods, and the work of the kubelet, kube-proxy and the EndpointSlice controller.
//!
//! A Service's oldest pod goes only in a rollout, once the readiness gate of its successor is open. So Berth can
//! always keep a healthy target, and an outage is its own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use berth_simulator::{Backend, Instance, InstanceState, Simulator};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::kubernetes::{Api, Key};
use crate::setting::pick;

pub const POD_PORT: u16 = 8080;
pub const PROXY: &str = "proxy";
pub const WORKERS: &str = "workers";
const PROXY_PORT: u16 = 9999;
const GATE: &str = "berth.dev/target-health";
/// These run the pods. Further nodes come and go.
const LASTING_NODES: usize = 2;

/// Stands in for the API server's allocation.
pub fn node_port(namespace: &str, name: &str, port: u16) -> u16 {
    let hash =
        format!("{namespace}/{name}:{port}").bytes().fold(7u32, |hash, byte| (hash * 131 + u32::from(byte)) % 65_521);
    30_000 + (hash % 2_768) as u16
}

struct Pod {
    name: String,
    address: Ipv4Addr,
    node: String,
    ready: bool,
}

#[derive(Default)]
struct Workload {
    ports: BTreeSet<u16>,
    target_port: u16,
    pods: Vec<Pod>,
    made: usize,
}

pub struct Workloads {
    aws: Simulator,
    api: Api,
    subnets: Vec<String>,
    security_group: String,
    nodes: Vec<Instance>,
    /// By namespace and name.
    all: BTreeMap<(String, String), Workload>,
    node_ports: BTreeMap<u16, String>,
}

impl Workloads {
    pub fn new(aws: Simulator, api: Api, subnets: Vec<String>, security_group: String) -> Self {
        let node_ports = [(PROXY_PORT, PROXY.to_owned())].into();
        let mut new = Self { aws, api, subnets, security_group, nodes: Vec::new(), all: BTreeMap::new(), node_ports };
        (0..LASTING_NODES).for_each(|_| new.add_node());
        new
    }

    fn add_node(&mut self) {
        let subnet = &self.subnets[self.nodes.len() % self.subnets.len()];
        let node = self.aws.add_instance(subnet, &[&self.security_group], &[]);
        self.node_ports.iter().for_each(|(port, name)| self.aws.set_backend(&node.id, *port, Backend::named(name)));
        self.aws.join_auto_scaling_group(WORKERS, &node.id);
        let object = json!({
            "metadata": {"name": node.id, "labels": {"topology.kubernetes.io/zone": node.zone}},
            "spec": {"providerID": format!("aws:///{}/{}", node.zone, node.id)},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.api.apply("nodes", &object);
        self.nodes.push(node);
    }

    pub fn add_or_remove_node(&mut self) {
        if self.nodes.len() == LASTING_NODES {
            return self.add_node();
        }
        let node = self.nodes.pop().unwrap();
        tracing::info!("## {} goes", node.id);
        self.api.delete(&Key::new("nodes", "", &node.id));
        self.aws.set_instance_state(&node.id, InstanceState::Terminated);
    }

    /// Makes a NodePort Service for Ingresses, unless it exists.
    pub fn require_service(&mut self, namespace: &str, name: &str) {
        let port =
            json!({"name": "p80", "port": 80, "targetPort": POD_PORT, "nodePort": node_port(namespace, name, 80)});
        let spec = json!({"type": "NodePort", "selector": {"app": name}, "ports": [port]});
        self.api.apply("services", &json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec}));
        self.back(namespace, name, [80].into(), POD_PORT);
    }

    /// Has a pod answer for a Service.
    pub fn back(&mut self, namespace: &str, name: &str, ports: BTreeSet<u16>, target_port: u16) {
        let (id, backend) = ((namespace.to_owned(), name.to_owned()), format!("{namespace}/{name}"));
        for port in ports.iter().map(|port| node_port(namespace, name, *port)) {
            let before = self.node_ports.insert(port, backend.clone());
            assert!(before.is_none_or(|before| before == backend), "two Services have the node port {port}");
            self.nodes.iter().for_each(|node| self.aws.set_backend(&node.id, port, Backend::named(&backend)));
        }
        let workload = self.all.entry(id.clone()).or_default();
        (workload.ports, workload.target_port) = (ports, target_port);
        if workload.pods.is_empty() {
            self.add_pod(&id, true);
        }
        self.publish(&id);
    }

    /// Adds ready pods, or removes the newest.
    pub fn scale(&mut self, namespace: &str, name: &str, count: usize) {
        let id = (namespace.to_owned(), name.to_owned());
        (self.all[&id].pods.len()..count).for_each(|_| self.add_pod(&id, true));
        self.all.get_mut(&id).unwrap().pods.truncate(count);
        self.publish(&id);
    }

    /// Scales a Service up or down, or begins a rollout.
    pub fn churn(&mut self, dice: &mut Rng) {
        let Some(id) = dice.choice(self.all.keys()).cloned() else { return };
        let pods = &mut self.all.get_mut(&id).unwrap().pods;
        match pick(dice, &[None, Some(true), Some(false)]) {
            None if pods.len() > 1 && pods.iter().all(|pod| pod.ready) => drop(pods.pop()),
            _ if pods.iter().any(|pod| !pod.ready) => {}
            ready => self.add_pod(&id, ready.unwrap_or(false)),
        }
        self.publish(&id);
    }

    /// One that is not ready has the gate.
    fn add_pod(&mut self, id: &(String, String), ready: bool) {
        let workload = self.all.get_mut(id).unwrap();
        workload.made += 1;
        let (name, node) =
            (format!("{}-{}", id.1, workload.made), self.nodes[workload.made % LASTING_NODES].id.clone());
        let address = self.aws.allocate_pod_address(&node);
        for port in [POD_PORT, POD_PORT + 1] {
            self.aws.set_backend(address, port, Backend::named(&format!("{}/{}", id.0, id.1)));
        }
        if !ready {
            let pod = json!({
                "metadata": {"namespace": id.0, "name": name, "labels": {"app": id.1}},
                "spec": {"readinessGates": [{"conditionType": GATE}]},
                "status": {"conditions": [{"type": "ContainersReady", "status": "True"}]},
            });
            self.api.apply("pods", &pod);
        }
        workload.pods.push(Pod { name, address, node, ready });
    }

    /// Ends each rollout whose gate has opened.
    pub fn finish_rollouts(&mut self) {
        let is_open = |condition: &Value| condition["type"] == GATE && condition["status"] == "True";
        let mut finished = Vec::new();
        for (id, workload) in &mut self.all {
            let Some(pod) = workload.pods.last_mut().filter(|pod| !pod.ready) else { continue };
            let object = self.api.get(&Key::new("pods", &id.0, &pod.name)).unwrap();
            if object["status"]["conditions"].as_array().unwrap().iter().any(is_open) {
                pod.ready = true;
                workload.pods.drain(..workload.pods.len() - 1);
                finished.push(id.clone());
            }
        }
        finished.iter().for_each(|id| self.publish(id));
    }

    pub fn is_rolling_out(&self) -> bool {
        self.all.values().flat_map(|workload| &workload.pods).any(|pod| !pod.ready)
    }

    /// The ids that a target group must hold for a Service, or without one for the nodes.
    pub fn targets(&self, service: Option<(&str, &str)>) -> BTreeSet<String> {
        match service.map(|(namespace, name)| &self.all[&(namespace.to_owned(), name.to_owned())]) {
            Some(workload) => workload.pods.iter().map(|pod| pod.address.to_string()).collect(),
            None => self.nodes.iter().map(|node| node.id.clone()).collect(),
        }
    }

    fn publish(&self, id @ (namespace, name): &(String, String)) {
        let Workload { ports, target_port, pods, .. } = &self.all[id];
        let endpoint = |pod: &Pod| {
            json!({
                "addresses": [pod.address.to_string()],
                "conditions": {"ready": pod.ready},
                "nodeName": pod.node,
                "targetRef": {"kind": "Pod", "name": pod.name},
            })
        };
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": namespace, "name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": Value::from_iter(ports.iter().map(|port| json!({"name": format!("p{port}"), "port": target_port}))),
            "endpoints": Value::from_iter(pods.iter().map(endpoint)),
        });
        tracing::info!("## {namespace}/{name} has {:?}", Vec::from_iter(pods.iter().map(|it| (it.address, it.ready))));
        self.api.apply("endpointslices", &slice);
    }
}
