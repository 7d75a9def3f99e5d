//! Builds Services that ask for a load balancer.

use std::sync::Arc;
use std::time::Duration;

use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::world::World;

pub const A: &str = "Service:a";
pub const B: &str = "Service:b";
pub const NLB: &str = "service.beta.kubernetes.io/aws-load-balancer-";
pub const EIPS: &str = "eip-allocations";

#[derive(Clone)]
pub struct Balanced(ObjectName, Service);

/// Of Berth's class, with the TCP port 80.
pub fn service(name: &str) -> Balanced {
    let front = Some(Arc::new(Front { class: Some("berth.dev/nlb".to_owned()), ..Front::default() }));
    let name = object_name(name.trim_start_matches("Service:"));
    Balanced(name, Service { service_type: "LoadBalancer".to_owned(), front, ..Service::default() }).tcp(&[80])
}

fn ports(protocol: &str, numbers: &[u16]) -> Vec<ServicePort> {
    let name = |port| format!("{protocol}-{port}");
    let port = |&port: &u16| ServicePort { name: name(port), port, target_port: port.to_string(), node_port: None };
    numbers.iter().map(port).collect()
}

impl Balanced {
    /// A key without a prefix gets the usual one.
    pub fn with(self, key: &str, value: &str) -> Self {
        let key = if key.contains('/') { key.to_owned() } else { format!("{NLB}{key}") };
        self.front(|front| drop(front.annotations.insert(key, value.to_owned())))
    }

    pub fn front(mut self, change: impl FnOnce(&mut Front)) -> Self {
        change(Arc::make_mut(self.1.front.as_mut().unwrap()));
        self
    }

    pub fn spec(mut self, change: impl FnOnce(&mut Service)) -> Self {
        change(&mut self.1);
        self
    }

    pub fn tcp(self, numbers: &[u16]) -> Self {
        self.spec(|spec| spec.ports = ports("tcp", numbers))
    }

    pub fn udp(self, numbers: &[u16]) -> Self {
        self.spec(|spec| spec.udp_ports = ports("udp", numbers))
    }

    pub fn class(self, class: Option<&str>) -> Self {
        self.front(|front| front.class = class.map(str::to_owned))
    }

    pub fn ranges(self, range: &str) -> Self {
        self.front(|front| front.source_ranges = vec![range.to_owned()])
    }
}

impl World {
    /// Makes or edits the Service. A second passes.
    pub fn put(&mut self, Balanced(name, mut new): Balanced) {
        self.snapshot.now = self.snapshot.now + Duration::from_secs(1);
        let services = &mut self.snapshot.cluster.services;
        let old = services.get(&name).map(Arc::as_ref);
        new.allocate_node_ports(old, &mut (30_000 + 100 * u16::try_from(services.len()).unwrap()..));
        let front = Arc::make_mut(new.front.as_mut().unwrap());
        front.created = self.snapshot.now;
        if let Some(old) = old.and_then(|old| old.front.as_ref()) {
            (front.created, front.addresses) = (old.created, old.addresses.clone());
            front.finalizers.extend(old.finalizers.clone());
        }
        services.insert(name, Arc::new(new));
    }

    pub fn balancing(mut self, services: impl IntoIterator<Item = Balanced>) -> Self {
        services.into_iter().for_each(|service| self.put(service));
        self.serving([])
    }

    pub fn front(&mut self, name: &str) -> &mut Front {
        let service = self.snapshot.cluster.services.get_mut(&id(name).object()).unwrap();
        Arc::make_mut(Arc::make_mut(service).front.as_mut().unwrap())
    }

    /// The listeners at the address that it shows.
    pub fn listeners(&self, name: &str) -> String {
        list(self.published(name).listeners.iter().map(|(port, it)| format!("{}:{port}", it.spec.protocol)))
    }

    /// Gives the VPC the discovered subnets, and `c` in a third zone. Each has 10.0.N.0/24 and an IPv6 range.
    pub fn with_subnets(mut self) -> Self {
        let ids = ["public-a", "public-b", "internal-a", "internal-b"].map(|end| format!("subnet-assumed-{end}"));
        let subnet = |(id, n): (String, u8)| {
            let ranges =
                [format!("10.0.{n}.0/24"), format!("2001:db8:0:{n}::/64")].map(|it| it.parse().unwrap()).into();
            let zone = id[id.len() - 1..].to_owned();
            (id.into(), VpcSubnet { zone, has_ipv6: true, ranges, tags: Pairs::new() })
        };
        let all = ids.into_iter().chain(["c".to_owned()]).zip(1..).map(subnet);
        self.snapshot.inventory.extras.subnets = Known::Known(Arc::new(all.collect()));
        self
    }
}
