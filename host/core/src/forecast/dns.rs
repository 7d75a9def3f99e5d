//! A forecast's records in Route 53, and the zones that it has to make up.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::{Remark, Report};
use crate::dns::Dns;
use crate::model::{ClaimId, Known, RecordType, Snapshot, Zone, ZoneId};
use crate::plan::dns::{faults, zoneless};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordReport {
    pub host: String,
    pub types: BTreeSet<RecordType>,
    pub zone: ZoneId,
    pub private: bool,
    /// By its name.
    pub load_balancer: String,
    pub claims: Vec<ClaimId>,
}

impl Report {
    pub(super) fn note_records(&mut self, end: &Snapshot, dns: &Dns) {
        for ((host, zone), entry) in dns.entries.iter().filter(|(_, entry)| !entry.types.is_empty()) {
            let record = end.records.load_balancers.get(&entry.at);
            self.dns_records.push(RecordReport {
                host: host.clone(),
                types: entry.types.clone(),
                zone: zone.clone(),
                private: end.inventory.hosted_zones.zones.get(zone).is_some_and(|zone| zone.private),
                load_balancer: record.map_or(entry.at.to_string(), |record| record.spec.name.clone()),
                claims: entry.claims.clone(),
            });
        }
        for (id, verdicts) in dns.verdicts.iter().flatten() {
            let about = |why: &str| Remark { claim: Some(id.clone()), reason: why.to_owned() };
            self.warnings.extend(faults(verdicts).into_iter().chain(zoneless(verdicts)).map(about));
        }
    }
}

/// Makes up a public and a private zone for each value of `--route53-zone` that nobody has looked up.
pub(super) fn assume_zones(snapshot: &mut Snapshot) -> Vec<String> {
    let mut assumptions = Vec::new();
    for wanted in &snapshot.options.route53_zones {
        let read = Arc::make_mut(&mut snapshot.inventory.hosted_zones);
        if read.found.contains_key(wanted) {
            continue;
        }
        let ids = [("public", false), ("private", true)].map(|(kind, private)| {
            let id = ZoneId::from(format!("assumed-{kind}-{wanted}"));
            let name = wanted.domain().unwrap_or_default().to_owned();
            read.zones.insert(id.clone(), Arc::new(Zone { name, private, ..Zone::default() }));
            id
        });
        read.found.insert(wanted.clone(), Known::Known(ids.into()));
        assumptions.push(match wanted.domain() {
            Some(domain) => format!("Route 53 has an empty public zone {domain}, and a private one"),
            None => format!("the zone {wanted} is empty, and fits every host and scheme"),
        });
    }
    assumptions
}
