//! Short ways to fill a [`World`]. Everything is in the namespace `shop` and on one load balancer.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use berth_core::model::*;

use crate::world::World;

pub fn name(name: &str) -> ObjectName {
    ObjectName::new("shop", name)
}

pub fn pairs(key: &str, value: &str) -> Pairs {
    [(key.to_owned(), value.to_owned())].into()
}

fn known<T: Clone>(part: &mut Known<Arc<T>>) -> &mut T {
    let Known::Known(value) = part else { panic!("this part of the inventory is unknown") };
    Arc::make_mut(value)
}

impl World {
    /// The Service `web` with these ready pods on port 8080, and its `ip` group of the same name, settled.
    pub fn with_pods(pods: impl IntoIterator<Item = u8>) -> Self {
        let mut world = Self::new();
        world.backend("web", 8080, pods);
        world.settle();
        world
    }

    pub fn backend(&mut self, service: &str, pod_port: u16, pods: impl IntoIterator<Item = u8>) {
        let port = ServicePort { name: "http".into(), port: 80, target_port: pod_port.to_string(), node_port: None };
        let found = Service { selector: pairs("app", service), ports: vec![port], ..Service::default() };
        self.workloads.services.insert(name(service), Arc::new(found));
        self.slice(service, "a").ports.insert("http".into(), pod_port);
        for pod in pods {
            self.pod(service, pod);
        }
        self.group(service, &format!("shop/{service}:80"), TargetType::Ip, 80);
    }

    pub fn service(&mut self, service: &str) -> &mut Service {
        Arc::make_mut(self.workloads.services.get_mut(&name(service)).unwrap())
    }

    pub fn slice(&mut self, service: &str, slice: &str) -> &mut EndpointSlice {
        let slices = self.workloads.slices.entry(name(service)).or_default();
        slices.fill(slice, Arc::default);
        let position = slices.keys().position(|name| name == slice).unwrap();
        Arc::make_mut(slices.values_mut().nth(position).unwrap())
    }

    /// The endpoint of the pod `pN` at 10.0.0.N, which is added, ready, if it is not there.
    pub fn pod(&mut self, service: &str, number: u8) -> &mut Endpoint {
        let endpoints = &mut self.slice(service, "a").endpoints;
        let address = IpAddr::from([10, 0, 0, number]);
        if endpoints.iter().all(|endpoint| endpoint.address != address) {
            let pod = Some(format!("p{number}"));
            endpoints.push(Endpoint { address, ready: true, terminating: false, pod, node: None, zone: None });
        }
        endpoints.iter_mut().find(|endpoint| endpoint.address == address).unwrap()
    }

    pub fn delete_pod(&mut self, service: &str, number: u8) {
        self.slice(service, "a").endpoints.retain(|endpoint| endpoint.address != IpAddr::from([10, 0, 0, number]));
        self.workloads.gated_pods.remove(&name(&format!("p{number}")));
    }

    /// The gated pod `pN`, which is added with its containers ready if it is not there. It gets no endpoint.
    pub fn gated(&mut self, service: &str, number: u8) -> &mut GatedPod {
        let uid = format!("uid-{number}");
        let pod = GatedPod { uid, labels: pairs("app", service), containers_ready: true, ..GatedPod::default() };
        Arc::make_mut(self.workloads.gated_pods.entry(name(&format!("p{number}"))).or_insert(Arc::new(pod)))
    }

    /// The Node named after its instance, which is added, Ready, if it is not there.
    pub fn node(&mut self, instance: &str) -> &mut Node {
        let node = Node { instance: Some(instance.into()), ready: Some(true), ..Node::default() };
        Arc::make_mut(self.workloads.nodes.entry(instance.into()).or_insert(Arc::new(node)))
    }

    pub fn holdings(&mut self) -> &mut Holdings {
        Arc::make_mut(self.inventory.holdings.entry("lb".into()).or_default())
    }

    pub fn load_balancer(&mut self) -> &mut LoadBalancer {
        self.holdings().load_balancer.get_or_insert_default()
    }

    /// Adds a target group that is in use.
    pub fn group(&mut self, group: &str, backend: &str, target_type: TargetType, port: u16) -> &mut TargetGroup {
        let default_action = Action::forward(&group.into());
        let spec = ListenerSpec { protocol: Protocol::Http, tls: None, default_action };
        let listener = Listener {
            arn: Arn::default(),
            ours: true,
            tags: Pairs::new(),
            spec,
            certificates: [].into(),
            rules: BTreeMap::new(),
        };
        let listeners = &mut self.load_balancer().listeners;
        listeners.insert(listeners.keys().last().map_or(1, |last| last + 1), listener);
        let health_check = BackendSettings::default().health_check();
        let spec = TargetGroupSpec { target_type, port, health_check, ..TargetGroupSpec::default() };
        let found = TargetGroup { arn: group.into(), spec, tags: pairs(tags::BACKEND, backend), attributes: [].into() };
        self.holdings().target_groups.entry(group.into()).or_insert(found)
    }

    pub fn stop_using(&mut self, group: &str) {
        let old = self.holdings().clone();
        self.load_balancer()
            .listeners
            .retain(|_, listener| listener.spec.default_action != Action::forward(&group.into()));
        let new = self.holdings().clone();
        self.inventory.lapses.note(&old, &new);
    }

    pub fn delete_group(&mut self, group: &str) {
        self.stop_using(group);
        self.holdings().target_groups.remove(group);
        self.targets.remove(group);
    }

    /// Registers a healthy target behind target sync's back.
    pub fn plant(&mut self, group: &str, id: &str, port: u16) {
        let id = id.parse().map_or_else(|_| TargetId::Instance(id.into()), TargetId::Address);
        self.targets.entry(group.into()).or_default().insert(Target { id, port }, TargetState::Healthy);
    }

    pub fn security_group(&mut self, id: &str) -> &mut SecurityGroup {
        known(&mut self.inventory.security_groups).entry(id.into()).or_default()
    }

    /// Adds `sg-backend` to the load balancer, and the nodes' `sg-nodes` to the VPC.
    pub fn add_backend_security_group(&mut self) {
        self.security_group("sg-backend").tags = tags::ownership(&self.installation, None);
        self.security_group("sg-nodes");
        self.load_balancer().security_groups.insert("sg-backend".into());
    }

    /// A read shows every rule that was granted.
    pub fn confirm_rules(&mut self) {
        let rules = known(&mut self.inventory.security_groups).values_mut().flat_map(|group| &mut group.rules);
        rules.for_each(|rule| rule.confirmed = true);
    }

    pub fn auto_scaling(&mut self) -> &mut AutoScalingGroups {
        known(&mut self.inventory.auto_scaling_groups)
    }

    pub fn worker_group(&mut self, group: &str, instances: &[&str]) -> &mut AutoScalingGroup {
        self.wishes.worker_groups.get_or_insert_default().insert(group.into());
        let found = self.auto_scaling().groups.entry(group.into()).or_default();
        found.instances.extend(instances.iter().map(|&instance| (instance.into(), true)));
        found
    }
}
