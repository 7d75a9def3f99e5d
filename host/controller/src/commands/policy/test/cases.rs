//! The format of a file of cases. Whatever could make a case check less than its author meant is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_cluster::bounds::Bounds;
use berth_core::model::{AnnotationRules, ClaimId, Pairs, Quota, Scheme, Snapshot, TargetMode, Time};
use berth_core::text::quote;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::world;
use crate::exit::bad_input;
use crate::files::read_text;

const MAX_BYTES: u64 = 16 << 20;
const MAX_FAULTS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with a list under `cases`")]
struct File {
    cases: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case, with `name` and `expect`")]
pub struct Case {
    pub name: String,
    #[serde(default)]
    pub settings: Map<String, Value>,
    #[serde(default)]
    pub options: CaseOptions,
    pub snapshot: Option<PathBuf>,
    /// Manifests as text or as an object, or a path; or a list of those.
    #[serde(default)]
    pub manifests: Value,
    #[serde(default)]
    pub ingresses: Vec<ShortIngress>,
    #[serde(default)]
    pub namespaces: BTreeMap<String, ShortNamespace>,
    pub expect: Expectation,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map of options")]
pub struct CaseOptions {
    pub cluster_id: Option<String>,
    pub region: Option<String>,
    pub now: Option<Time>,
    pub target_mode: Option<TargetMode>,
    pub default_scheme: Option<Scheme>,
    pub annotations: Option<AnnotationRules>,
    pub ingress_classes: Option<BTreeSet<String>>,
    pub watch_ingress_without_class: Option<bool>,
    pub quotas: BTreeMap<Quota, u32>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an Ingress, such as {name: shop/web}")]
pub struct ShortIngress {
    pub name: String,
    pub hosts: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tls: bool,
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub labels: Pairs,
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub annotations: Pairs,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a namespace, such as {labels: {team: red}}")]
pub struct ShortNamespace {
    #[serde(skip_serializing_if = "Pairs::is_empty")]
    pub labels: Pairs,
    #[serde(skip_serializing_if = "Pairs::is_empty")]
    pub annotations: Pairs,
}

pub type Members = BTreeMap<String, BTreeSet<ClaimName>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map of what is expected")]
pub struct Expectation {
    pub groups: Option<Members>,
    pub load_balancers: Option<Members>,
    pub load_balancer_count: Option<usize>,
    pub tags: BTreeMap<String, Pairs>,
    /// For each claim, a part of the reason.
    pub refused: Option<BTreeMap<ClaimName, String>>,
    pub evicted: Option<BTreeMap<ClaimName, String>>,
    pub retire: Vec<Retire>,
    pub settings_error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a verdict, such as {after: 5m, verdict: delete}")]
pub struct Retire {
    #[serde(deserialize_with = "duration")]
    pub after: Duration,
    pub verdict: Verdict,
    /// Absent for every group.
    pub group: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Keep,
    Delete,
}

/// A claim's id, less `Ingress/`, which may be left out.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ClaimName(pub String);

impl From<&ClaimId> for ClaimName {
    fn from(id: &ClaimId) -> Self {
        Self(id.as_str().strip_prefix("Ingress/").unwrap_or(id.as_str()).to_owned())
    }
}

impl TryFrom<String> for ClaimName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = Self::from(&ClaimId::from(text.as_str()));
        name.0.contains('/').then_some(name).ok_or_else(|| format!("{} is not NAMESPACE/NAME", quote(&text)))
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let parsed = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
    parsed.ok_or_else(|| D::Error::custom(format!("{value} is not a duration with a unit, such as 90s, 5m or 2days")))
}

impl Expectation {
    fn needs_a_plan(&self) -> bool {
        let Self { groups, load_balancers, load_balancer_count, tags, refused, evicted, retire, settings_error: _ } =
            self;
        groups.is_some()
            || load_balancers.is_some()
            || load_balancer_count.is_some()
            || refused.is_some()
            || evicted.is_some()
            || !tags.is_empty()
            || !retire.is_empty()
    }
}

/// Each case, with the snapshot that it starts from. The error has a line for each bad case.
pub fn read(path: &Path) -> anyhow::Result<Vec<(Case, Snapshot)>> {
    let about = |fault: String| format!("{}: {fault}", path.display());
    let (mut cases, mut names, mut faults) = (Vec::new(), BTreeSet::new(), Vec::new());
    for (number, entry) in (1..).zip(entries(path).map_err(|fault| bad_input(about(fault)))?) {
        let label = entry["name"].as_str().map_or(number.to_string(), quote);
        let read = case(entry).and_then(|case| match names.insert(case.name.clone()) {
            false => Err("name: an earlier case has it too".to_owned()),
            true => world::snapshot(&case, path.parent().unwrap_or(path)).map(|snapshot| (case, snapshot)),
        });
        match read {
            Ok(case) => cases.push(case),
            Err(fault) => faults.extend(fault.lines().map(|line| about(format!("case {label}: {line}")))),
        }
        if faults.len() > MAX_FAULTS {
            faults.push(about("further faults are not shown".to_owned()));
            break;
        }
    }
    if faults.is_empty() { Ok(cases) } else { Err(bad_input(faults.join("\n"))) }
}

fn entries(path: &Path) -> Result<Vec<Value>, String> {
    // Otherwise a label `no` or a key `on` would be a boolean.
    let options = serde_saphyr::options! { strict_booleans: true };
    let documents = Bounds::default().yaml(&read_text(path, MAX_BYTES)?, options).map_err(|error| error.to_string())?;
    let mut entries = Vec::new();
    for document in documents {
        entries.extend(typed::<File>(document)?.cases.unwrap_or_default());
    }
    if entries.is_empty() { Err("it has no case; list them under `cases:`".to_owned()) } else { Ok(entries) }
}

fn case(entry: Value) -> Result<Case, String> {
    if let Some((field, _)) = entry["expect"].as_object().into_iter().flatten().find(|(_, value)| value.is_null()) {
        return Err(format!("expect.{field}: it has no value; write {{}} to expect none, or leave it out"));
    }
    let case: Case = typed(entry)?;
    let has_input = case.snapshot.is_some() || !case.manifests.is_null() || !case.ingresses.is_empty();
    Err(match (case.expect.needs_a_plan(), &case.expect.settings_error) {
        (false, None) => "expect: it expects nothing; state groups, loadBalancers, refused or the like",
        (true, Some(_)) => "expect.settingsError: nothing else can be expected of a policy that does not load",
        (true, None) if !has_input => "it has nothing to plan; give ingresses, manifests or a snapshot",
        _ => return Ok(case),
    }
    .to_owned())
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    // Serde would take a list as the fields of a struct, in order.
    if value.is_array() {
        return Err("found a list where a map belongs; cases stand under `cases:`, each with `name:`".to_owned());
    }
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
