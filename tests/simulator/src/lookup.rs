//! Follows a name through the hosted zones to load balancers, as a resolver with no cache would.

use crate::model::*;
use crate::simulator::Simulator;
use crate::world::World;

const MOST_HOPS: usize = 8;

impl Simulator {
    /// The DNS names of the load balancers that a client on the internet may get for a host, sorted.
    pub fn lookup(&self, host: &str, family: Family) -> Vec<String> {
        self.world(|world| world.lookup(None, &canonical(host), family, MOST_HOPS))
    }

    /// Like [`Simulator::lookup`], from within a VPC. Its private zones hide the public ones.
    pub fn lookup_from(&self, vpc: &str, host: &str, family: Family) -> Vec<String> {
        self.world(|world| world.lookup(Some(vpc), &canonical(host), family, MOST_HOPS))
    }
}

impl World {
    /// The load balancer with this canonical DNS name, with or without `dualstack.`.
    pub fn load_balancer_named(&self, name: &str) -> Option<&LoadBalancer> {
        let name = name.strip_prefix("dualstack.").unwrap_or(name);
        self.load_balancers.values().find(|lb| lb.dns_name.eq_ignore_ascii_case(name))
    }

    fn lookup(&self, vpc: Option<&str>, name: &str, family: Family, hops: usize) -> Vec<String> {
        if let Some(lb) = self.load_balancer_named(name) {
            let answers = match family {
                Family::Ipv4 => lb.address_type != AddressType::DualstackWithoutPublicIpv4,
                Family::Ipv6 => lb.address_type != AddressType::Ipv4,
            };
            return answers.then(|| lb.dns_name.clone()).into_iter().collect();
        }
        let zones = self.hosted_zones.values().filter(|zone| zone.vpc.is_none() || zone.vpc.as_deref() == vpc);
        let zone = zones.filter(|zone| is_within(name, &zone.name)).max_by_key(|it| (it.vpc.is_some(), it.name.len()));
        let Some(zone) = zone.filter(|_| hops > 0) else { return Vec::new() };

        let (owner, kind) = (owner(zone, name), if family == Family::Ipv4 { RecordType::A } else { RecordType::Aaaa });
        let records =
            || zone.records.iter().filter(|it| it.name == owner && [kind, RecordType::Cname].contains(&it.kind));
        let all_zero = records().all(|record| record.weight == Some(0));
        let mut found = Vec::new();
        for record in records().filter(|record| all_zero || record.weight != Some(0)) {
            let cname = record.values.first().filter(|_| record.kind == RecordType::Cname);
            if let Some(next) = record.alias.as_ref().map(|alias| &alias.dns_name).or(cname) {
                found.extend(self.lookup(vpc, &canonical(next), family, hops - 1));
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

/// The name whose records answer: the name itself if the zone has anything at or below it, and otherwise the
/// wildcard under its closest ancestor that does (RFC 4592).
fn owner(zone: &HostedZone, name: &str) -> String {
    let exists = |name: &str| zone.records.iter().any(|record| is_within(&record.name, name));
    if exists(name) {
        return name.into();
    }
    let mut ancestors = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    format!("*.{}", ancestors.find(|ancestor| exists(ancestor)).unwrap_or(&zone.name))
}
