//! The TXT record that says which alias records are ours. Records outlive releases, so neither its name nor a key in
//! it can change.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Installation, RecordData, RecordType, Zone, tags};

/// Starts the name of every marker. No host name has an underscore, and external-dns's registry begins none with one.
pub(super) const PREFIX: &str = "_berth";
const PLAIN: &str = "_berth.";
/// Stands for `*.`, which is a wildcard only at the start of a name.
const WILDCARD: &str = "_berth-wildcard.";
const TTL: i64 = 300;

/// It lies below the host, and so is inside the zone even where the host is the zone's apex.
pub(super) fn name(host: &str) -> String {
    host.strip_prefix("*.").map_or_else(|| format!("{PLAIN}{host}"), |parent| format!("{WILDCARD}{parent}"))
}

/// The host that a marker of this name is for.
pub fn marked_host(name: &str) -> Option<String> {
    let plain = name.strip_prefix(PLAIN).filter(|host| !host.starts_with('*')).map(str::to_owned);
    plain.or_else(|| Some(format!("*.{}", name.strip_prefix(WILDCARD)?)))
}

/// The id of the installation behind each marker in the zone.
pub(crate) fn owners(zone: &Zone) -> impl Iterator<Item = &str> {
    let markers = zone.records.values().filter_map(|sets| sets.get(&RecordType::Txt));
    markers.filter_map(|data| pairs(data).remove(tags::INSTALLATION))
}

fn pairs(data: &RecordData) -> BTreeMap<&str, &str> {
    let RecordData::Text { value, .. } = data else { return BTreeMap::new() };
    value.split('"').filter_map(|string| string.split_once('=')).collect()
}

/// Says what Berth wrote, so that a record that someone has changed since is known not to be ours.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Marker {
    /// The namespace that has the host.
    pub namespace: String,
    pub types: BTreeSet<RecordType>,
    /// A load balancer's DNS name.
    pub target: String,
}

impl Marker {
    /// Absent unless it is this installation's.
    pub fn read(installation: &Installation, data: &RecordData) -> Option<Self> {
        let pairs = pairs(data);
        pairs.get(tags::INSTALLATION).filter(|id| **id == installation.id())?;
        Some(Self {
            namespace: (*pairs.get("namespace")?).to_owned(),
            types: pairs.get("types")?.split(',').filter_map(RecordType::named).collect(),
            target: pairs.get("target")?.to_ascii_lowercase(),
        })
    }

    /// Several strings, because one holds only 255 characters.
    pub fn write(&self, installation: &Installation) -> RecordData {
        let Self { namespace, types, target } = self;
        let types = types.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(",");
        let owner = format!("{}={}", tags::INSTALLATION, installation.id());
        let value = format!(r#""{owner}" "namespace={namespace}" "types={types}" "target={target}""#);
        RecordData::Text { value, ttl: TTL }
    }
}
