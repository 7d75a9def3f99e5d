//! The canonical values that annotations give, by their name in the table.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use serde::de::DeserializeOwned;

use super::protection;
use super::syntax::{self, Syntax};
use super::table::{self, Annotation, Merge, Scope};
use crate::model::{Pairs, Settings, digest, setting};
use crate::text::quote;

#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    values: BTreeMap<String, String>,
    /// The rows that are stated with no value and no entry.
    blank: BTreeSet<&'static str>,
    pub warnings: Vec<String>,
}

impl Values {
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.values.get(name)?.parse().ok()
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.values.get(name)?).ok()
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.values.get(name).is_some_and(|own| own == value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Whether this row has a value, or any entry.
    pub fn has_row(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.entries(name).next().is_some()
    }

    pub fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values.get(name).into_iter().flat_map(|value| syntax::items(value))
    }

    /// The entries of a map, or the members of a family.
    pub fn entries(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        setting::entries(&self.values, name)
    }

    pub fn settings(&self) -> Settings {
        self.of_scope(Scope::LoadBalancer).into()
    }

    /// Those that may also stand on a Service.
    pub fn of_backends(&self) -> Self {
        Self { values: self.of_scope(Scope::Backend), ..Self::default() }
    }

    pub fn only(mut self, is_kept: impl Fn(&str) -> bool) -> Self {
        self.values.retain(|name, _| is_kept(name));
        self
    }

    pub fn of_authentication(&self) -> Self {
        let within = self.values.iter().filter(|(name, _)| table::row(name).is_some_and(Annotation::closes_routes));
        Self { values: within.map(|(name, value)| (name.clone(), value.clone())).collect(), ..Self::default() }
    }

    /// What is wrong with a row that [`Annotation::closes_routes`]. It stands in the value's place.
    pub fn fault(&self, name: &str) -> Option<&str> {
        self.values.get(&format!("{name}:fault")).map(String::as_str)
    }

    pub(super) fn take_or_note_fault(&mut self, row: &Annotation, annotations: &Pairs) {
        if let Err(fault) = self.take(row, annotations) {
            self.values.insert(format!("{}:fault", row.name), fault);
        }
    }

    fn of_scope(&self, scope: Scope) -> BTreeMap<String, String> {
        let within = self.values.iter().filter(|(name, _)| table::row(name).is_some_and(|row| row.scope == scope));
        within.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// These values, but for the rows that `other` states: a map of `other`'s replaces the whole map.
    pub fn replaced_by(mut self, other: Self) -> Self {
        let row = |name: &str| table::row(name).map(|row| row.name);
        self.values.retain(|name, _| other.values.keys().all(|stated| row(stated) != row(name)));
        self.values.retain(|name, _| row(name).is_none_or(|row| !other.blank.contains(row)));
        self.values.extend(other.values);
        self.warnings.extend(other.warnings);
        self
    }

    /// These values, and those of `lower` where these say nothing.
    pub fn over(mut self, lower: &Self) -> Self {
        if lower.values.is_empty() {
            return self;
        }
        let stated: BTreeSet<String> = self.values.keys().map(|name| unit(name).to_owned()).collect();
        let shown = lower.values.iter().filter(|(name, _)| !stated.contains(unit(name)));
        self.values.extend(shown.map(|(name, value)| (name.clone(), value.clone())));
        self
    }

    /// Takes this one value from `other`, unless it has one.
    pub fn keep(&mut self, other: &Self, name: &str) {
        if let Some(value) = other.values.get(name) {
            self.values.entry(name.to_owned()).or_insert_with(|| value.clone());
        }
    }

    /// The names of its values that `other` lacks or has otherwise.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        self.values.iter().filter(|(name, value)| other.values.get(*name) != Some(value)).map(|(name, _)| name.as_str())
    }

    pub fn digest(&self) -> String {
        digest(&[&serde_json::to_string(&self.values).unwrap_or_default()], 16)
    }

    pub(super) fn take(&mut self, row: &Annotation, annotations: &Pairs) -> Result<(), String> {
        let mut last = row.keys[0].0;
        for (key, syntax) in row.keys {
            if !key.ends_with('.') {
                let Some(text) = annotations.get(*key).filter(|_| !protection::gives_way(key, annotations)) else {
                    continue;
                };
                self.read(row, [last, key], row.name, *syntax, text)?;
                last = key;
                continue;
            }
            for (whole, text) in annotations {
                let Some(member) = whole.strip_prefix(key) else { continue };
                self.read(row, [last, &quote(whole)], &format!("{}:{member}", row.name), *syntax, text)?;
            }
        }
        Ok(())
    }

    /// `last` is the key of this row that was read before.
    fn read(
        &mut self,
        row: &Annotation,
        [last, key]: [&str; 2],
        name: &str,
        syntax: Syntax,
        text: &str,
    ) -> Result<(), String> {
        let reading = syntax.read(text).map_err(|cause| format!("{key}: {cause}"))?;
        self.warnings.extend(reading.doubt.map(|doubt| format!("{key}: {doubt}")));
        if reading.value.is_none() && reading.entries.is_empty() {
            self.blank.insert(row.name);
        }
        let entries = reading.entries.into_iter().map(|(entry, value)| (format!("{name}:{entry}"), value));
        for (name, value) in reading.value.map(|value| (name.to_owned(), value)).into_iter().chain(entries) {
            match self.values.get_mut(&name) {
                None => drop(self.values.insert(name, value)),
                Some(earlier) if *earlier == value => {}
                Some(earlier) if table::services::PREVAILING.contains(&key) => *earlier = value,
                Some(earlier) if row.merge == Merge::Union => *earlier = format!("{earlier},{value}"),
                Some(earlier) => {
                    return Err(format!("{key} says {value} but {last} says {earlier}; keep one"));
                }
            }
        }
        Ok(())
    }
}

/// Values of one unit come from one level. A mixture of two levels' could admit more than either.
fn unit(name: &str) -> &str {
    match table::row(name) {
        Some(row) if setting::SOURCES.contains(&row.name) => setting::INBOUND_CIDRS,
        Some(row) if row.name == setting::MUTUAL_TLS || row.closes_routes() => row.name,
        _ => name,
    }
}
