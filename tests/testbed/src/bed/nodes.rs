//! Workers: an instance in the simulator, and its Node.

use berth_simulator::{Backend, Instance, InstanceState};
use serde_json::json;

use super::{Bed, Cluster};
use crate::process::lock;

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub instance: Instance,
}

impl Bed {
    /// The name of the backend that [`Self::run_proxy`] starts.
    pub const PROXY: &str = "proxy";

    /// Oldest first.
    pub fn nodes(&self) -> Vec<Node> {
        lock(&self.cluster).nodes.clone()
    }

    /// Adds a ready worker to the cluster's Auto Scaling group.
    pub async fn add_node(&self) -> Node {
        self.add_node_to(Some(Self::AUTO_SCALING_GROUP)).await
    }

    /// Adds a ready worker to this Auto Scaling group, or to none. The zones take turns.
    pub async fn add_node_to(&self, auto_scaling_group: Option<&str>) -> Node {
        let tags = [
            Self::CLUSTER_TAG,
            ("ClusterID", Self::CLUSTER_ID),
            ("Name", "playground-worker"),
            ("aws:cloudformation:stack-name", Self::STACK),
        ];
        let subnets = &self.network.private_subnets;
        let subnet = &subnets[self.nodes().len() % subnets.len()];
        let instance = self.aws.add_instance(subnet, &[&self.node_security_group], &tags);
        let node = Node { name: instance.private_dns_name.clone(), instance };
        self.change_cluster(|cluster| cluster.nodes.push(node.clone()));
        if let Some(group) = auto_scaling_group {
            self.aws.join_auto_scaling_group(group, &node.instance.id);
        }

        let Instance { id, zone, address, .. } = &node.instance;
        let labels = json!({"kubernetes.io/hostname": node.name, "topology.kubernetes.io/zone": zone});
        self.api
            .apply_json(&json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": node.name, "labels": labels},
                "spec": {"providerID": format!("aws:///{zone}/{id}")},
            }))
            .await;
        let addresses = json!([{"type": "InternalIP", "address": address.to_string()}]);
        self.api.patch_status("Node", &node.name, json!({"addresses": addresses})).await;
        self.set_node_ready(&node, true).await;
        node
    }

    /// Changes the Node's condition alone: its backends still answer.
    pub async fn set_node_ready(&self, node: &Node, ready: bool) {
        let conditions = json!([{"type": "Ready", "status": super::workloads::truth(ready)}]);
        self.api.patch_status("Node", &node.name, json!({"conditions": conditions})).await;
    }

    /// Deletes the Node and terminates its instance. Its pods are replaced on the other workers first.
    pub async fn remove_node(&self, node: &Node) {
        self.change_cluster(|cluster| cluster.nodes.retain(|other| other.name != node.name));
        self.evict_pods(node).await;
        self.api.delete("Node", &node.name).await;
        self.aws.set_instance_state(&node.instance.id, InstanceState::Terminated);
    }

    /// Has the cluster's own proxy answer on this port of every worker, later ones included: for `nodes` mode.
    pub fn run_proxy(&self, port: u16) {
        self.change_cluster(|cluster| cluster.proxy_port = Some(port));
    }

    /// Makes a change, then does kube-proxy's job: a node port answers on every worker while it has a ready pod.
    pub(super) fn change_cluster<T>(&self, change: impl FnOnce(&mut Cluster) -> T) -> T {
        let mut cluster = lock(&self.cluster);
        let outcome = change(&mut cluster);
        let proxy = cluster.proxy_port.map(|port| (port, Some(Backend::named(Self::PROXY))));
        for (port, backend) in cluster.workloads.values().flat_map(|workload| workload.node_ports()).chain(proxy) {
            for node in &cluster.nodes {
                match &backend {
                    Some(backend) => self.aws.set_backend(&node.instance.id, port, backend.clone()),
                    None => self.aws.remove_backend(&node.instance.id, port),
                }
            }
        }
        outcome
    }
}
