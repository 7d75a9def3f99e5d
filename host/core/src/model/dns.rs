//! Route 53's hosted zones, as far as they bear on alias records.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Known, NOT_READ_YET, ZoneId};

/// A value of `--route53-zone`: a zone's id, or a domain, which stands for the zones of that name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ZoneRef(String);

impl ZoneRef {
    pub fn id(&self) -> Option<ZoneId> {
        is_zone_id(&self.0).then(|| self.0.as_str().into())
    }

    pub fn domain(&self) -> Option<&str> {
        (!is_zone_id(&self.0)).then_some(&self.0)
    }
}

fn is_zone_id(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
}

/// Without a wildcard or a final dot.
pub(crate) fn is_domain(text: &str) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    text.len() <= 253 && text.split('.').all(|label| (1..=63).contains(&label.len()) && label.chars().all(is_legal))
}

impl FromStr for ZoneRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (id, domain) = (text.strip_prefix("/hostedzone/").unwrap_or(text), text.strip_suffix('.').unwrap_or(text));
        match (is_zone_id(id), is_domain(domain)) {
            (true, _) => Ok(Self(id.to_owned())),
            (false, true) => Ok(Self(domain.to_ascii_lowercase())),
            (false, false) => Err("it must be the id of a hosted zone, or a domain such as example.com".to_owned()),
        }
    }
}

impl fmt::Display for ZoneRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HostedZones {
    /// The zones that each value of the flag stands for. Known only once all of them have been read.
    pub found: BTreeMap<ZoneRef, Known<BTreeSet<ZoneId>>>,
    pub zones: BTreeMap<ZoneId, Arc<Zone>>,
}

impl HostedZones {
    pub fn of(&self, wanted: &ZoneRef) -> Result<&BTreeSet<ZoneId>, &str> {
        self.found.get(wanted).map_or(Err(NOT_READ_YET), Known::get)
    }

    /// Takes in a batch that Route 53 has accepted.
    pub fn apply(&mut self, id: &ZoneId, edits: &[RecordEdit]) {
        let Some(zone) = self.zones.get_mut(id).map(Arc::make_mut) else { return };
        for edit in edits {
            edit.delete.iter().for_each(|set| zone.remove(&set.name, set.kind));
            edit.create.iter().for_each(|set| zone.insert(set.clone()));
        }
    }
}

/// Every name here is in lower case, and has no final dot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Zone {
    pub name: String,
    pub private: bool,
    /// Its address, CNAME and NS records, and the TXT records that have the name of a marker.
    pub records: BTreeMap<String, BTreeMap<RecordType, RecordData>>,
    /// A write has failed, so it may hold something else. Says why it has not been read since.
    pub doubt: Option<String>,
}

impl Zone {
    pub fn get(&self, name: &str, kind: RecordType) -> Option<&RecordData> {
        self.records.get(name)?.get(&kind)
    }

    pub fn insert(&mut self, set: RecordSet) {
        self.records.entry(set.name).or_default().insert(set.kind, set.data);
    }

    pub fn remove(&mut self, name: &str, kind: RecordType) {
        let Some(sets) = self.records.get_mut(name) else { return };
        sets.remove(&kind);
        if sets.is_empty() {
            self.records.remove(name);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RecordType {
    A,
    Aaaa,
    Cname,
    Ns,
    Txt,
}

impl RecordType {
    pub fn named(word: &str) -> Option<Self> {
        [Self::A, Self::Aaaa, Self::Cname, Self::Ns, Self::Txt].into_iter().find(|kind| kind.as_str() == word)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::A => "A",
            Self::Aaaa => "AAAA",
            Self::Cname => "CNAME",
            Self::Ns => "NS",
            Self::Txt => "TXT",
        }
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// All that a deletion has to repeat.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RecordData {
    Alias {
        dns_name: String,
        hosted_zone_id: ZoneId,
        evaluate_health: bool,
    },
    /// One value, with its quotes.
    Text {
        value: String,
        ttl: i64,
    },
    /// What Berth would not write: plain addresses, a routing policy, a health check.
    Other,
}

impl RecordData {
    /// The DNS name of the load balancer that it leads to.
    pub fn target(&self) -> Option<&str> {
        let Self::Alias { dns_name, .. } = self else { return None };
        Some(dns_name.strip_prefix("dualstack.").unwrap_or(dns_name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RecordSet {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: RecordType,
    pub data: RecordData,
}

/// What changes for one host, all at once. Route 53 deletes only what matches exactly and creates only what is absent,
/// so an edit fails, and changes nothing, if someone else has been there since the zone was read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RecordEdit {
    pub host: String,
    pub delete: Vec<RecordSet>,
    pub create: Vec<RecordSet>,
}

impl fmt::Display for RecordEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.create.iter().find_map(|set| set.data.target()) {
            Some(target) => write!(f, "point {} at {target}", self.host),
            None if self.create.is_empty() => write!(f, "remove {}", self.host),
            None => write!(f, "update {}", self.host),
        }
    }
}
