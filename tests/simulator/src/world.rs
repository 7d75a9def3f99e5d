//! The state of the account, and the look-ups and changes that several services share.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::config::Config;
use crate::error::{ApiError, Result};
use crate::model::*;
use crate::traffic::{Backend, ClientCertificate};

/// A target's id and port.
pub(crate) type TargetKey = (String, u16);

pub(crate) struct Registration {
    pub since: Instant,
    /// Set when it is deregistered.
    pub drained_at: Option<Instant>,
}

/// Resources are keyed by id or ARN; Auto Scaling groups by name.
pub(crate) struct World {
    pub config: Config,
    pub now: Instant,
    started: (Instant, SystemTime),
    ids: fastrand::Rng,
    addresses_given: u32,
    ipv6_addresses_given: u128,

    pub vpcs: BTreeMap<String, Vpc>,
    pub subnets: BTreeMap<String, Subnet>,
    pub route_tables: BTreeMap<String, RouteTable>,
    pub security_groups: BTreeMap<String, SecurityGroup>,
    pub instances: BTreeMap<String, Instance>,
    pub interfaces: BTreeMap<String, Interface>,
    pub auto_scaling_groups: BTreeMap<String, AutoScalingGroup>,
    pub certificates: BTreeMap<String, Certificate>,
    pub load_balancers: BTreeMap<String, LoadBalancer>,
    pub target_groups: BTreeMap<String, TargetGroup>,
    pub prefix_lists: BTreeMap<String, PrefixList>,
    pub trust_stores: BTreeMap<String, TrustStore>,
    pub web_acls: BTreeMap<String, WebAcl>,
    pub buckets: BTreeSet<String>,
    pub elastic_ips: BTreeMap<String, ElasticIp>,
    pub hosted_zones: BTreeMap<String, HostedZone>,

    /// By target group. Drained targets stay here; `registrations_in` leaves them out.
    pub registrations: BTreeMap<String, BTreeMap<TargetKey, Registration>>,
    /// When each target group last came into use or went out of it.
    pub use_changed: BTreeMap<String, Instant>,
    /// Until when a certificate still counts as in use by a load balancer that has let go of it.
    pub releasing: BTreeMap<(String, String), Instant>,
    /// When each batch of Route 53 changes was submitted.
    pub record_changes: BTreeMap<String, SystemTime>,
    pub backends: BTreeMap<(Transport, TargetKey), Backend>,
    /// The address that each socket to a backend stands for.
    pub peers: BTreeMap<(Transport, SocketAddr), IpAddr>,
    pub forced_health: BTreeMap<TargetKey, Health>,
    /// By load balancer.
    pub spreading: BTreeMap<String, Spreading>,
    /// By their DER encoding.
    pub client_certificates: BTreeMap<Vec<u8>, ClientCertificate>,

    /// The ids that the current call has made.
    pub created: Vec<String>,
    pub hidden: BTreeMap<String, Hidden>,
}

/// An association with a web ACL that has not reached traffic yet.
pub(crate) struct Spreading {
    pub until: Instant,
    /// The web ACL that acts until then.
    pub previous: Option<String>,
}

/// A new resource that AWS does not admit to yet.
pub(crate) struct Hidden {
    pub until: Instant,
    pub from_writes: bool,
}

impl World {
    pub fn new(config: Config) -> Self {
        let now = Instant::now();
        Self {
            now,
            started: (now, config.date.unwrap_or_else(SystemTime::now)),
            ids: fastrand::Rng::with_seed(config.seed),
            addresses_given: 0,
            ipv6_addresses_given: 0,
            config,
            vpcs: BTreeMap::new(),
            subnets: BTreeMap::new(),
            route_tables: BTreeMap::new(),
            security_groups: BTreeMap::new(),
            instances: BTreeMap::new(),
            interfaces: BTreeMap::new(),
            auto_scaling_groups: BTreeMap::new(),
            certificates: BTreeMap::new(),
            load_balancers: BTreeMap::new(),
            target_groups: BTreeMap::new(),
            prefix_lists: BTreeMap::new(),
            trust_stores: BTreeMap::new(),
            web_acls: BTreeMap::new(),
            spreading: BTreeMap::new(),
            client_certificates: BTreeMap::new(),
            registrations: BTreeMap::new(),
            buckets: BTreeSet::new(),
            elastic_ips: BTreeMap::new(),
            hosted_zones: BTreeMap::new(),
            releasing: BTreeMap::new(),
            record_changes: BTreeMap::new(),
            peers: BTreeMap::new(),
            use_changed: BTreeMap::new(),
            backends: BTreeMap::new(),
            forced_health: BTreeMap::new(),
            created: Vec::new(),
            hidden: BTreeMap::new(),
        }
    }

    /// Catches up with the clock. There is no background task, so paused time needs no special care.
    pub fn advance(&mut self) {
        let now = Instant::now();
        self.now = now;
        self.hidden.retain(|_, hidden| now < hidden.until);
        self.releasing.retain(|_, until| now < *until);
        self.spreading.retain(|_, spreading| now < spreading.until);
        self.interfaces.retain(|_, interface| interface.gone_at.is_none_or(|at| now < at));
    }

    pub fn elapsed(&self) -> Duration {
        self.now - self.started.0
    }

    /// The date, moving with tokio's clock.
    pub fn date(&self) -> SystemTime {
        self.started.1 + self.elapsed()
    }

    pub fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| self.ids.digit(16)).collect()
    }

    pub fn uuid(&mut self) -> String {
        [8, 4, 4, 4, 12].map(|digits| self.hex(digits)).join("-")
    }

    pub fn new_id(&mut self, prefix: &str) -> String {
        let id = format!("{prefix}-0{}", self.hex(16));
        self.created.push(id.clone());
        id
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:aws:{service}:{}:{}:{resource}", self.config.region, self.config.account)
    }

    pub fn new_certificate_arn(&mut self) -> String {
        let uuid = self.uuid();
        self.arn("acm", &format!("certificate/{uuid}"))
    }

    /// Positive, and with no leading zero.
    pub fn new_serial(&mut self) -> [u8; 16] {
        self.ids.u128(1 << 120..1 << 127).to_be_bytes()
    }

    /// An ELBv2 ARN that is `stem` and a fresh suffix.
    pub fn new_arn(&mut self, stem: &str) -> String {
        let arn = format!("{stem}/{}", self.hex(16));
        self.created.push(arn.clone());
        arn
    }

    /// Two addresses for a DNS name, from the range that RFC 2544 keeps off the internet.
    pub fn new_addresses(&mut self) -> Vec<Ipv4Addr> {
        let first = u32::from(Ipv4Addr::new(198, 18, 0, 1)) + self.addresses_given;
        self.addresses_given += 2;
        vec![first.into(), (first + 1).into()]
    }

    /// `None` if the subnet has no IPv6 block.
    pub fn new_ipv6_address(&mut self, subnet: &str) -> Option<Ipv6Addr> {
        let block = self.subnets[subnet].ipv6_cidr?;
        self.ipv6_addresses_given += 1;
        Some(Ipv6Addr::from_bits(block.network().to_bits() + 0x10 + self.ipv6_addresses_given))
    }

    /// The web ACL that inspects a load balancer's requests right now.
    pub fn acting_web_acl(&self, lb: &LoadBalancer) -> Option<&WebAcl> {
        let arn = self.spreading.get(&lb.arn).map_or(&lb.web_acl, |spreading| &spreading.previous);
        self.web_acls.get(arn.as_ref()?)
    }

    pub fn visible(&self, id: &str) -> bool {
        !self.hidden.contains_key(id)
    }

    pub fn load_balancer(&self, arn: &str) -> Result<&LoadBalancer> {
        self.load_balancers.get(arn).ok_or_else(|| ApiError::not_found(arn))
    }

    pub fn target_group(&self, arn: &str) -> Result<&TargetGroup> {
        self.target_groups.get(arn).ok_or_else(|| ApiError::not_found(arn))
    }

    pub fn listeners(&self) -> impl Iterator<Item = (&LoadBalancer, &Listener)> {
        self.load_balancers.values().flat_map(|lb| lb.listeners.iter().map(move |listener| (lb, listener)))
    }

    /// The ARNs of the load balancers that serve a certificate.
    pub fn certificate_users(&self, arn: &str) -> BTreeSet<&str> {
        let users = self.listeners().filter(|(_, listener)| listener.all_certificates().any(|used| used == arn));
        users.map(|(lb, _)| lb.arn.as_str()).collect()
    }

    /// Like `certificate_users`, as ACM sees it: a little late.
    pub fn certificate_holders(&self, arn: &str) -> BTreeSet<&str> {
        let late = self.releasing.keys().filter(|(certificate, _)| certificate == arn).map(|(_, lb)| lb.as_str());
        late.chain(self.certificate_users(arn)).collect()
    }

    /// The targets of a group that are registered or still draining.
    pub fn registrations_in(&self, group: &str) -> impl Iterator<Item = (&TargetKey, &Registration)> {
        let all = self.registrations.get(group).into_iter().flatten();
        all.filter(|(_, registration)| registration.drained_at.is_none_or(|at| self.now < at))
    }

    /// The targets of a group that are registered and not draining.
    pub fn registered_in(&self, group: &str) -> impl Iterator<Item = &TargetKey> {
        self.registrations_in(group).filter(|(_, registration)| registration.drained_at.is_none()).map(|(key, _)| key)
    }

    pub fn register(&mut self, group: &str, target: TargetKey) {
        let targets = self.registrations.entry(group.into()).or_default();
        if targets.get(&target).is_none_or(|registration| registration.drained_at.is_some()) {
            targets.insert(target, Registration { since: self.now, drained_at: None });
        }
    }

    pub fn deregister(&mut self, group: &str, target: &TargetKey) {
        let Some(found) = self.target_groups.get(group) else { return };
        let seconds = found.attributes.get("deregistration_delay.timeout_seconds").and_then(|text| text.parse().ok());
        let delay = match (&found.load_balancer, seconds) {
            (Some(_), Some(seconds)) => Duration::from_secs(seconds).min(self.config.delays.draining),
            _ => Duration::ZERO,
        };
        if let Some(registration) = self.registrations.get_mut(group).and_then(|targets| targets.get_mut(target)) {
            registration.drained_at.get_or_insert(self.now + delay);
        }
    }

    pub fn add_security_group(&mut self, vpc: &str, name: &str, description: &str, tags: Tags) -> String {
        let id = self.new_id("sg");
        let group = SecurityGroup {
            id: id.clone(),
            name: name.into(),
            description: description.into(),
            vpc: vpc.into(),
            rules: Vec::new(),
            tags,
            egress_rule_id: self.new_id("sgr"),
        };
        self.security_groups.insert(id.clone(), group);
        id
    }

    pub fn interfaces_of<'a>(&'a self, instance: &'a str) -> impl Iterator<Item = &'a Interface> {
        let all = self.interfaces.values();
        all.filter(move |interface| matches!(&interface.owner, InterfaceOwner::Instance { id, .. } if id == instance))
    }

    /// Without those that linger.
    pub fn interfaces_of_load_balancer(&self, arn: &str) -> impl Iterator<Item = &Interface> + use<'_> {
        let owner = InterfaceOwner::LoadBalancer { arn: arn.into() };
        self.interfaces.values().filter(move |interface| interface.owner == owner && interface.gone_at.is_none())
    }

    /// The interface that holds an Elastic IP address.
    pub fn interface_with(&self, allocation: &str) -> Option<&Interface> {
        self.interfaces.values().find(|interface| interface.elastic_ip.as_deref() == Some(allocation))
    }

    /// AWS keeps the first four addresses of a subnet, and the last.
    pub fn free_addresses<'a>(&'a self, subnet: &'a Subnet) -> impl DoubleEndedIterator<Item = Ipv4Addr> {
        let taken: BTreeSet<Ipv4Addr> = self.addresses_in(subnet).collect();
        let usable = u32::from(subnet.cidr.network()) + 4..u32::from(subnet.cidr.broadcast());
        usable.map(Ipv4Addr::from).filter(move |address| !taken.contains(address))
    }

    pub fn free_address_count(&self, subnet: &Subnet) -> usize {
        (1usize << (32 - subnet.cidr.prefix_len())).saturating_sub(5 + self.addresses_in(subnet).count())
    }

    fn addresses_in<'a>(&'a self, subnet: &'a Subnet) -> impl Iterator<Item = Ipv4Addr> {
        let interfaces = self.interfaces.values().filter(|interface| interface.subnet == subnet.id);
        interfaces.flat_map(|interface| interface.pod_addresses.iter().copied().chain([interface.address]))
    }

    /// Adds an interface, unless the subnet is full. Load balancers take addresses from the top,
    /// out of the way of those that tests choose for pods.
    pub fn add_interface(
        &mut self,
        subnet: &str,
        owner: InterfaceOwner,
        groups: BTreeSet<String>,
    ) -> Option<Interface> {
        let address = match owner {
            InterfaceOwner::Instance { .. } => self.free_addresses(&self.subnets[subnet]).next(),
            InterfaceOwner::LoadBalancer { .. } => self.free_addresses(&self.subnets[subnet]).next_back(),
        }?;
        let interface = Interface {
            id: self.new_id("eni"),
            owner,
            subnet: subnet.into(),
            address,
            pod_addresses: BTreeSet::new(),
            primary_ipv6_address: None,
            pod_ipv6_addresses: BTreeSet::new(),
            ipv6_prefix: None,
            elastic_ip: None,
            security_groups: groups,
            tags: Tags::new(),
            gone_at: None,
        };
        self.interfaces.insert(interface.id.clone(), interface.clone());
        Some(interface)
    }

    pub fn snapshot(&self) -> Snapshot {
        let targets = self
            .target_groups
            .keys()
            .flat_map(|arn| self.registered_in(arn).map(move |(id, port)| (arn.clone(), id.clone(), *port)));
        let network_tags = (self.vpcs.iter().map(|(id, vpc)| (id, &vpc.tags)))
            .chain(self.subnets.iter().map(|(id, subnet)| (id, &subnet.tags)))
            .chain(self.route_tables.iter().map(|(id, table)| (id, &table.tags)))
            .chain(self.instances.iter().map(|(id, instance)| (id, &instance.tags)))
            .chain(self.interfaces.iter().map(|(id, interface)| (id, &interface.tags)))
            .chain(self.elastic_ips.iter().map(|(id, ip)| (id, &ip.tags)))
            .filter(|(_, tags)| !tags.is_empty());
        Snapshot {
            load_balancers: self.load_balancers.values().cloned().collect(),
            target_groups: self.target_groups.values().cloned().collect(),
            targets: targets.collect(),
            security_groups: self.security_groups.values().cloned().collect(),
            auto_scaling_groups: self.auto_scaling_groups.values().cloned().collect(),
            imported_certificates: self.certificates.values().filter(|it| it.imports > 0).cloned().collect(),
            hosted_zones: self.hosted_zones.values().cloned().collect(),
            network_tags: network_tags.map(|(id, tags)| (id.clone(), tags.clone())).collect(),
        }
    }
}
