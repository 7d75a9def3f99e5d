//! Hosted zones, and the records that others keep in them.

use super::existing;
use crate::model::*;
use crate::simulator::Simulator;

impl Simulator {
    /// Adds a public zone with its NS and SOA records, and returns its id.
    pub fn add_hosted_zone(&self, name: &str) -> String {
        self.add_zone(name, None)
    }

    /// Adds a zone that only this VPC sees, and returns its id.
    pub fn add_private_hosted_zone(&self, name: &str, vpc: &str) -> String {
        self.add_zone(name, Some(vpc))
    }

    fn add_zone(&self, name: &str, vpc: Option<&str>) -> String {
        self.world(|world| {
            let id = format!("Z0{}", world.hex(18).to_ascii_uppercase());
            let vpc = vpc.map(|vpc| existing(&mut world.vpcs, vpc).id.clone());
            let mut zone = HostedZone { id: id.clone(), name: canonical(name), vpc, records: Vec::new() };
            zone.put(RecordSet::plain(name, RecordType::Ns, &["ns-1.dns.test.", "ns-2.dns.test."]));
            zone.put(RecordSet::plain(
                name,
                RecordType::Soa,
                &["ns-1.dns.test. admin.dns.test. 1 7200 900 1209600 60"],
            ));
            world.hosted_zones.insert(id.clone(), zone);
            id
        })
    }

    /// Adds or replaces a record as someone else would. Only its name is checked, so an alias may point anywhere.
    pub fn add_record(&self, zone: &str, record: RecordSet) {
        self.world(|world| {
            let zone = existing(&mut world.hosted_zones, zone);
            assert!(is_within(&record.name, &zone.name), "{} is outside {}", record.name, zone.name);
            zone.put(record);
        });
    }

    /// Removes every record with this name and type.
    pub fn remove_record(&self, zone: &str, name: &str, kind: RecordType) {
        let name = canonical(name);
        self.world(|world| {
            existing(&mut world.hosted_zones, zone).records.retain(|it| it.name != name || it.kind != kind);
        });
    }

    /// A zone's records in the order of the API, without its own NS and SOA.
    pub fn records(&self, zone: &str) -> Vec<RecordSet> {
        self.world(|world| {
            let zone = &*existing(&mut world.hosted_zones, zone);
            zone.records.iter().filter(|record| !zone.needs(record)).cloned().collect()
        })
    }

    /// The first record with this name and type.
    pub fn record(&self, zone: &str, name: &str, kind: RecordType) -> Option<RecordSet> {
        self.records(zone).into_iter().find(|record| record.name == canonical(name) && record.kind == kind)
    }
}
