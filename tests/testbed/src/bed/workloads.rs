//! Services and what stands behind them. This does the work of the scheduler, the kubelet and the EndpointSlice
//! controller, but only when a test asks.

use std::net::Ipv4Addr;

use berth_simulator::Backend;
use serde_json::{Value, json};

use super::{Bed, Node};
use crate::json::{condition, id_of, items, split_id, text};
use crate::process::lock;

const GATE: &str = "berth.dev/target-health";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub id: String,
    pub address: Ipv4Addr,
    pub node: String,
    service: String,
    uid: String,
    ready: bool,
}

#[derive(Clone, Default)]
pub(super) struct Workload {
    selector: Value,
    ports: Vec<Port>,
    pods: Vec<Pod>,
    /// How many pods it has ever had, so that no name comes twice.
    made: usize,
}

#[derive(Clone)]
struct Port {
    name: String,
    protocol: String,
    container: u16,
    node: Option<u16>,
    backend: Backend,
}

impl Workload {
    pub(super) fn node_ports(&self) -> impl Iterator<Item = (u16, Option<Backend>)> {
        let served = self.pods.iter().any(|pod| pod.ready);
        self.ports.iter().filter_map(move |port| Some((port.node?, served.then(|| port.backend.clone()))))
    }
}

pub(super) fn truth(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

fn ports_of(service: &Value) -> Vec<Port> {
    let number = |value: &Value| u16::try_from(value.as_u64()?).ok();
    let (id, all) = (id_of(service), items(&service["spec"]["ports"]));
    let port = |(port, for_named): (&Value, u16)| Port {
        name: text(&port["name"]).into(),
        protocol: text(&port["protocol"]).into(),
        container: number(&port["targetPort"]).unwrap_or(for_named),
        node: number(&port["nodePort"]),
        backend: Backend::named(&if all.len() == 1 { id.clone() } else { format!("{id}:{}", port["port"]) }),
    };
    all.iter().zip(18080..).map(port).collect()
}

impl Bed {
    /// Where the pods of [`Self::service`] listen. It differs from the usual Service ports, so a mix-up shows.
    pub const POD_PORT: u16 = 8080;

    /// A ClusterIP Service with one port, named `http`, and ready pods that answer as the backend `namespace/name`.
    pub async fn service(&self, namespace: &str, name: &str, port: u16, pods: usize) {
        self.typed_service("ClusterIP", namespace, name, port, pods).await;
    }

    /// Like [`Self::service`], and every worker answers on the node port that this returns.
    pub async fn node_port_service(&self, namespace: &str, name: &str, port: u16, pods: usize) -> u16 {
        let service = self.typed_service("NodePort", namespace, name, port, pods).await;
        ports_of(&service)[0].node.expect("the API server gives a node port")
    }

    async fn typed_service(&self, kind: &str, namespace: &str, name: &str, port: u16, pods: usize) -> Value {
        let ports = json!([{"name": "http", "port": port, "targetPort": Self::POD_PORT}]);
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {"type": kind, "selector": {"app": name}, "ports": ports},
        });
        let service = self.api.apply_json(&service).await;
        self.back(&id_of(&service), pods).await;
        service
    }

    /// Puts this many pods behind a Service that you applied yourself. Call it again after changing the Service.
    /// With several ports, the backends are called `namespace/name:port`.
    pub async fn back(&self, service: &str, pods: usize) {
        let object = self.api.get("Service", service).await.unwrap_or_else(|| panic!("there is no Service {service}"));
        self.change_cluster(|cluster| {
            let workload = cluster.workloads.entry(service.into()).or_default();
            workload.selector = object["spec"]["selector"].clone();
            workload.ports = ports_of(&object);
        });
        self.scale(service, pods).await;
    }

    /// Oldest first.
    pub fn pods(&self, service: &str) -> Vec<Pod> {
        self.workload(service).pods
    }

    /// Adds ready pods, or removes the oldest. As during a graceful shutdown, a removed pod's address still answers.
    pub async fn scale(&self, service: &str, count: usize) {
        let pods = self.pods(service);
        for _ in pods.len()..count {
            self.make_pod(service, false).await;
        }
        self.remove_pods(service, &pods[..pods.len().saturating_sub(count)]).await;
    }

    /// Adds a pod that answers, but that has Berth's readiness gate and so is not Ready.
    pub async fn add_gated_pod(&self, service: &str) -> Pod {
        let pod = self.make_pod(service, true).await;
        self.publish(service).await;
        pod
    }

    /// Whether the controller has set the pod's gate to `True`. A kubelet would then [set it Ready](Self::set_pod_ready).
    pub async fn gate_is_open(&self, pod: &Pod) -> bool {
        let object = self.api.get("Pod", &pod.id).await.unwrap_or_default();
        condition(&object, GATE).is_some_and(|gate| gate["status"] == "True")
    }

    /// Sets the pod's Ready condition and its endpoint's. A pod that is not Ready has failed its own probe.
    pub async fn set_pod_ready(&self, pod: &Pod, ready: bool) {
        self.change_workload(&pod.service, |workload| {
            workload.pods.iter_mut().filter(|other| other.id == pod.id).for_each(|pod| pod.ready = ready);
        });
        let object = self.api.get("Pod", &pod.id).await.unwrap_or_default();
        let own = ["ContainersReady", "Ready"].map(|kind| json!({"type": kind, "status": truth(ready)}));
        let conditions: Vec<_> = own.iter().chain(condition(&object, GATE)).collect();
        self.api.patch_status("Pod", &pod.id, json!({"conditions": conditions})).await;
        self.publish(&pod.service).await;
    }

    pub(super) async fn evict_pods(&self, node: &Node) {
        let workloads = lock(&self.cluster).workloads.clone();
        for (service, mut workload) in workloads {
            workload.pods.retain(|pod| pod.node == node.name);
            for _ in &workload.pods {
                self.make_pod(&service, false).await;
            }
            self.remove_pods(&service, &workload.pods).await;
        }
    }

    async fn remove_pods(&self, service: &str, pods: &[Pod]) {
        self.change_workload(service, |workload| workload.pods.retain(|pod| !pods.contains(pod)));
        self.publish(service).await;
        for pod in pods {
            self.api.force_delete("Pod", &pod.id).await;
        }
    }

    async fn make_pod(&self, service: &str, gated: bool) -> Pod {
        let Workload { selector, ports, made, .. } = self.change_workload(service, |workload| {
            workload.made += 1;
            workload.clone()
        });
        let nodes = self.nodes();
        let node = &nodes[made.checked_rem(nodes.len()).expect("there is no worker to run a pod on")];
        let address = self.aws.allocate_pod_address(&node.instance.id);
        let (namespace, name) = split_id(service);
        let container_ports: Vec<_> =
            ports.iter().map(|port| json!({"containerPort": port.container, "protocol": port.protocol})).collect();
        let object = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": namespace, "name": format!("{name}-{made}"), "labels": selector},
            "spec": {
                "nodeName": node.name,
                "containers": [{"name": "app", "image": "stand-in", "ports": container_ports}],
                "readinessGates": if gated { json!([{"conditionType": GATE}]) } else { json!([]) },
            },
        });
        let object = self.api.apply_json(&object).await;
        let (id, uid) = (id_of(&object), text(&object["metadata"]["uid"]).into());
        let status = json!({
            "phase": "Running",
            "podIP": address.to_string(),
            "conditions": [{"type": "ContainersReady", "status": "True"}, {"type": "Ready", "status": truth(!gated)}],
        });
        self.api.patch_status("Pod", &id, status).await;
        let pod = Pod { id, address, node: node.name.clone(), service: service.into(), uid, ready: !gated };
        self.change_workload(service, |workload| workload.pods.push(pod.clone()));
        pod
    }

    /// Starts the pods' backends, then writes the EndpointSlice.
    async fn publish(&self, service: &str) {
        let Workload { ports, pods, .. } = self.workload(service);
        for pod in &pods {
            ports.iter().for_each(|port| self.aws.set_backend(pod.address, port.container, port.backend.clone()));
        }
        let (namespace, name) = split_id(service);
        let port = |port: &Port| json!({"name": port.name, "port": port.container, "protocol": port.protocol});
        let endpoint = |pod: &Pod| {
            json!({
                "addresses": [pod.address.to_string()],
                "conditions": {"ready": pod.ready, "serving": pod.ready, "terminating": false},
                "nodeName": pod.node,
                "targetRef": {"kind": "Pod", "namespace": namespace, "name": split_id(&pod.id).1, "uid": pod.uid},
            })
        };
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": namespace, "name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": ports.iter().map(port).collect::<Vec<_>>(),
            "endpoints": pods.iter().map(endpoint).collect::<Vec<_>>(),
        });
        self.api.apply_json(&slice).await;
    }

    fn workload(&self, service: &str) -> Workload {
        lock(&self.cluster).workloads.get(service).unwrap_or_else(|| unbacked(service)).clone()
    }

    fn change_workload<T>(&self, service: &str, change: impl FnOnce(&mut Workload) -> T) -> T {
        self.change_cluster(|cluster| change(cluster.workloads.get_mut(service).unwrap_or_else(|| unbacked(service))))
    }
}

fn unbacked(service: &str) -> ! {
    panic!("{service} was never given to `service` or `back`")
}
