//! VPCs, subnets, security groups and addresses.

use std::ops::RangeInclusive;

use ipnet::{IpNet, Ipv4Net};

use super::{existing, owned};
use crate::model::*;
use crate::simulator::Simulator;
use crate::world::World;

/// The route table of a new subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// One of its own, with an internet gateway.
    Public,
    /// One of its own, with a NAT gateway.
    Private,
    /// None of its own: the VPC's main table applies.
    Main,
}

/// What [`Simulator::add_network`] made. Subnets are in the order of zones a, b and c.
#[derive(Clone, Debug)]
pub struct Network {
    pub vpc: String,
    pub public_subnets: Vec<String>,
    pub private_subnets: Vec<String>,
}

fn parse_cidr(text: &str) -> Ipv4Net {
    text.parse::<Ipv4Net>().unwrap_or_else(|_| panic!("{text} is not an IPv4 CIDR")).trunc()
}

fn add_route_table(world: &mut World, vpc: &str, public: bool) -> String {
    let id = world.new_id("rtb");
    world.route_tables.insert(id.clone(), RouteTable { id: id.clone(), vpc: vpc.into(), public, tags: Tags::new() });
    id
}

impl Simulator {
    /// Adds the VPC 10.0.0.0/16 with, in each of three zones, a public subnet (10.0.0.0/20, 10.0.16.0/20,
    /// 10.0.32.0/20) and a private one (10.0.64.0/18, 10.0.128.0/18, 10.0.192.0/18).
    /// The subnets carry Kubernetes' role tags and `tags`, and each has an IPv6 block.
    pub fn add_network(&self, tags: &[(&str, &str)]) -> Network {
        let vpc = self.add_vpc("10.0.0.0/16", tags);
        let region = self.config().region;
        let add = |cidrs: [&str; 3], routing, role| {
            let tags = [tags, &[(role, "1")]].concat();
            let zones = ["a", "b", "c"].iter().zip(cidrs);
            let subnets = zones.map(|(zone, cidr)| {
                let id = self.add_subnet(&vpc, &format!("{region}{zone}"), cidr, routing, &tags);
                self.add_ipv6_block(&id);
                id
            });
            subnets.collect()
        };
        let public = ["10.0.0.0/20", "10.0.16.0/20", "10.0.32.0/20"];
        let private = ["10.0.64.0/18", "10.0.128.0/18", "10.0.192.0/18"];
        Network {
            public_subnets: add(public, Routing::Public, "kubernetes.io/role/elb"),
            private_subnets: add(private, Routing::Private, "kubernetes.io/role/internal-elb"),
            vpc,
        }
    }

    /// Adds a VPC with its `default` security group and a private main route table. Returns its id.
    pub fn add_vpc(&self, cidr: &str, tags: &[(&str, &str)]) -> String {
        let cidr = parse_cidr(cidr);
        self.world(|world| {
            let id = world.new_id("vpc");
            let group = world.add_security_group(&id, "default", "default VPC security group", Tags::new());
            let from_itself = SecurityGroupRule {
                id: world.new_id("sgr"),
                protocol: "-1".into(),
                ports: None,
                icmp: None,
                source: Source::Group(group.clone()),
                description: None,
                tags: Tags::new(),
            };
            existing(&mut world.security_groups, &group).rules.push(from_itself);
            let main_route_table = add_route_table(world, &id, false);
            let vpc = Vpc {
                id: id.clone(),
                cidr,
                ipv6_cidr: None,
                default_security_group: group,
                main_route_table,
                tags: owned(tags),
            };
            world.vpcs.insert(id.clone(), vpc);
            id
        })
    }

    /// Gives the VPC's main route table a route to an internet gateway.
    pub fn make_main_route_table_public(&self, vpc: &str) {
        self.world(|world| {
            existing(&mut world.route_tables, &existing(&mut world.vpcs, vpc).main_route_table).public = true;
        });
    }

    /// `zone` is a full name, such as `eu-central-1a`. Returns the id of the subnet, which has IPv4 only.
    pub fn add_subnet(&self, vpc: &str, zone: &str, cidr: &str, routing: Routing, tags: &[(&str, &str)]) -> String {
        let cidr = parse_cidr(cidr);
        self.world(|world| {
            let found = existing(&mut world.vpcs, vpc);
            assert!(found.cidr.contains(&cidr), "{cidr} is outside {vpc}");
            let route_table = match routing {
                Routing::Main => found.main_route_table.clone(),
                _ => add_route_table(world, vpc, routing == Routing::Public),
            };
            let id = world.new_id("subnet");
            let subnet = Subnet {
                id: id.clone(),
                vpc: vpc.into(),
                zone: zone.into(),
                cidr,
                ipv6_cidr: None,
                route_table,
                tags: owned(tags),
            };
            world.subnets.insert(id.clone(), subnet);
            id
        })
    }

    /// Adds a group that admits nothing, and returns its id. Unlike the API, this takes `aws:` tags.
    pub fn add_security_group(&self, vpc: &str, name: &str, tags: &[(&str, &str)]) -> String {
        self.world(|world| {
            existing(&mut world.vpcs, vpc);
            world.add_security_group(vpc, name, name, owned(tags))
        })
    }

    /// Adds a managed prefix list of the account's own, and returns its id. The entries give it its family.
    pub fn add_prefix_list(&self, name: &str, max_entries: usize, entries: &[&str]) -> String {
        let parse = |text: &&str| text.parse::<IpNet>().unwrap_or_else(|_| panic!("{text} is not a CIDR"));
        let entries: Vec<_> = entries.iter().map(parse).collect();
        assert!((1..=max_entries).contains(&entries.len()), "{name} needs from 1 to {max_entries} entries");
        let family = Family::of(entries[0].addr());
        assert!(entries.iter().all(|entry| Family::of(entry.addr()) == family), "{name} mixes IPv4 and IPv6");
        self.world(|world| {
            let id = world.new_id("pl");
            let list =
                PrefixList { id: id.clone(), name: name.into(), family, entries, max_entries, owned_by_aws: false };
            world.prefix_lists.insert(id.clone(), list);
            id
        })
    }

    /// Adds a list that AWS manages, such as CloudFront's. It takes `weight` rules, which EC2 does not tell.
    pub fn add_aws_prefix_list(&self, name: &str, weight: usize, entries: &[&str]) -> String {
        let id = self.add_prefix_list(name, weight, entries);
        self.world(|world| existing(&mut world.prefix_lists, &id).owned_by_aws = true);
        id
    }

    /// Admits TCP to a group from a CIDR, or from a group or prefix list by id. Returns the rule's id.
    pub fn allow(&self, group: &str, ports: RangeInclusive<u16>, source: &str) -> String {
        self.admit(group, Transport::Tcp, ports, source)
    }

    /// Like [`Simulator::allow`], for UDP.
    pub fn allow_udp(&self, group: &str, ports: RangeInclusive<u16>, source: &str) -> String {
        self.admit(group, Transport::Udp, ports, source)
    }

    fn admit(&self, group: &str, transport: Transport, ports: RangeInclusive<u16>, source: &str) -> String {
        self.world(|world| {
            let source = match source.parse() {
                Ok(cidr) => Source::Cidr(cidr),
                Err(_) if world.prefix_lists.contains_key(source) => Source::PrefixList(source.into()),
                Err(_) => Source::Group(existing(&mut world.security_groups, source).id.clone()),
            };
            let id = world.new_id("sgr");
            existing(&mut world.security_groups, group).rules.push(SecurityGroupRule {
                id: id.clone(),
                protocol: transport.to_string(),
                icmp: None,
                ports: Some(ports.into_inner()),
                source,
                description: None,
                tags: Tags::new(),
            });
            id
        })
    }

    /// Allocates an Elastic IP address, and returns the allocation's id.
    pub fn add_elastic_ip(&self, tags: &[(&str, &str)]) -> String {
        self.world(|world| {
            let ip = ElasticIp { id: world.new_id("eipalloc"), address: world.new_addresses()[0], tags: owned(tags) };
            world.elastic_ips.entry(ip.id.clone()).or_insert(ip).id.clone()
        })
    }

    pub fn elastic_ip(&self, id: &str) -> ElasticIp {
        self.world(|world| existing(&mut world.elastic_ips, id).clone())
    }

    /// The ARN of the load balancer that holds an Elastic IP address, which may be one that was just deleted.
    pub fn elastic_ip_holder(&self, id: &str) -> Option<String> {
        self.world(|world| match &world.interface_with(id)?.owner {
            InterfaceOwner::LoadBalancer { arn } => Some(arn.clone()),
            InterfaceOwner::Instance { .. } => None,
        })
    }
}
