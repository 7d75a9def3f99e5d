//! Hosted zones and their records. Names are in lower case, with no escapes and no last dot.

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostedZone {
    /// Without `/hostedzone/`.
    pub id: String,
    pub name: String,
    /// Set for a private zone.
    pub vpc: Option<String>,
    /// In the order of the API.
    pub records: Vec<RecordSet>,
}

impl HostedZone {
    /// Whether the record is the NS or SOA that the zone came with.
    pub(crate) fn needs(&self, record: &RecordSet) -> bool {
        record.name == self.name && matches!(record.kind, RecordType::Ns | RecordType::Soa)
    }

    /// Adds a record, in place of the one with its name, type and identifier.
    pub(crate) fn put(&mut self, record: RecordSet) {
        let position = record.position();
        match self.records.binary_search_by_key(&position, RecordSet::position) {
            Ok(index) => self.records[index] = record,
            Err(index) => self.records.insert(index, record),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct RecordSet {
    pub name: String,
    pub kind: RecordType,
    /// An alias has neither this nor values.
    pub ttl: Option<u32>,
    pub values: Vec<String>,
    pub alias: Option<Alias>,
    /// A weighted record has both this and a weight.
    pub set_identifier: Option<String>,
    pub weight: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    /// With `dualstack.` in front, if it was sent so.
    pub dns_name: String,
    pub hosted_zone: String,
    pub evaluate_target_health: bool,
}

impl RecordSet {
    /// A record with a TTL of 300. TXT values carry their own quotes.
    pub fn plain(name: &str, kind: RecordType, values: &[&str]) -> Self {
        let values = values.iter().map(|&value| value.into()).collect();
        Self { name: canonical(name), kind, ttl: Some(300), values, alias: None, set_identifier: None, weight: None }
    }

    pub fn alias(name: &str, kind: RecordType, lb: &LoadBalancer) -> Self {
        let (dns_name, hosted_zone) = (canonical(&lb.dns_name), lb.hosted_zone.clone());
        let alias = Some(Alias { dns_name, hosted_zone, evaluate_target_health: false });
        Self { ttl: None, alias, ..Self::plain(name, kind, &[]) }
    }

    pub fn weighted(self, identifier: &str, weight: u8) -> Self {
        Self { set_identifier: Some(identifier.into()), weight: Some(weight), ..self }
    }

    /// What tells records apart, and orders them.
    pub(crate) fn position(&self) -> (String, String, Option<String>) {
        (reversed(&self.name), self.kind.to_string(), self.set_identifier.clone())
    }
}

pub(crate) fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

/// `com.example.www.`, whose last dot takes part in the order.
pub(crate) fn reversed(name: &str) -> String {
    name.rsplit('.').flat_map(|label| [label, "."]).collect()
}

pub(crate) fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
