//! How far the removal of each resource has come, and which are next.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Resource, Survey, Traces, account, cluster};
use crate::model::{Arn, Installation};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Present,
    /// It may not go. Holds why, and what to do.
    Blocked(String),
    /// The last try met with something that passes, such as AWS still counting it as in use.
    Busy(String),
    Failed(String),
    Removed,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub name: String,
    /// What has to go first.
    pub after: BTreeSet<Resource>,
    pub state: State,
}

impl Entry {
    pub fn named(name: impl ToString) -> Self {
        Self { name: name.to_string(), ..Self::default() }
    }

    /// The first reason stands.
    pub fn block(&mut self, why: String) {
        if self.state == State::Present {
            self.state = State::Blocked(why);
        }
    }
}

pub(super) type Entries = BTreeMap<Resource, Entry>;

/// In the JSON of `berth cleanup`: a field can be added, and none can be renamed or dropped.
#[derive(Clone, Debug, Serialize)]
pub struct ResourceReport {
    pub kind: &'static str,
    pub id: String,
    pub name: String,
    /// `present`, `blocked`, `failed` or `removed`.
    pub state: &'static str,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Removal {
    entries: Entries,
    /// Nothing is due while the last survey was partial.
    is_whole: bool,
}

impl Removal {
    /// Takes in a new look at the world. What has been removed stays so, since AWS shows it for a while yet, and what
    /// has been tried in vain is not tried again.
    pub fn update(&mut self, installation: &Installation, survey: &Survey, traces: &Traces) {
        let mut found = account::entries(installation, survey);
        found.extend(cluster::entries(installation, survey, traces));
        self.is_whole = survey.unread.is_empty();
        for (resource, old) in std::mem::take(&mut self.entries) {
            let stands = match (&old.state, found.get(&resource)) {
                (State::Removed, _) | (State::Failed(_), Some(_)) => true,
                _ => !self.is_whole,
            };
            if stands {
                found.insert(resource, old);
            }
        }
        self.entries = found;
    }

    /// The resources to try now, in order.
    pub fn due(&self) -> Vec<Resource> {
        let is_gone = |other| self.entries.get(other).is_none_or(|entry| entry.state == State::Removed);
        let waiting = self.entries.iter().filter(|(_, entry)| matches!(entry.state, State::Present | State::Busy(_)));
        let due = waiting.filter(|(_, entry)| self.is_whole && entry.after.iter().all(is_gone));
        due.map(|(resource, _)| resource.clone()).collect()
    }

    pub fn note(&mut self, resource: &Resource, state: State) {
        self.entries.entry(resource.clone()).or_default().state = state;
    }

    /// Ends the wait for those that are busy.
    pub fn give_up(&mut self) {
        for entry in self.entries.values_mut() {
            if let State::Busy(why) = &entry.state {
                entry.state = State::Failed(format!("{why}; run this again later, or with a longer --timeout"));
            }
        }
    }

    /// The load balancers that are thought to exist, for a survey to ask about should a list omit them.
    pub fn load_balancers(&self) -> impl Iterator<Item = &Arn> {
        self.entries.iter().filter_map(|(resource, entry)| match resource {
            Resource::LoadBalancer(arn) if entry.state != State::Removed => Some(arn),
            _ => None,
        })
    }

    /// How many have not been removed.
    pub fn left(&self) -> usize {
        self.entries.values().filter(|entry| entry.state != State::Removed).count()
    }

    pub fn report(&self) -> Vec<ResourceReport> {
        // For each that stays, the one at the root of that.
        let mut roots: BTreeMap<&Resource, (&Resource, &Entry)> = BTreeMap::new();
        let mut reports = Vec::new();
        for (resource, entry) in &self.entries {
            let root = entry.after.iter().find_map(|other| roots.get(other)).copied();
            let (state, reason) = match (&entry.state, root) {
                (State::Removed, _) => ("removed", None),
                (State::Blocked(why), _) => ("blocked", Some(why.clone())),
                (State::Failed(why) | State::Busy(why), _) => ("failed", Some(why.clone())),
                (State::Present, Some((other, its))) => {
                    ("blocked", Some(format!("it stays while the {} {} does", other.kind(), its.name)))
                }
                (State::Present, None) => ("present", None),
            };
            if reason.is_some() {
                roots.insert(resource, root.unwrap_or((resource, entry)));
            }
            let (kind, id, name) = (resource.kind(), resource.id(), entry.name.clone());
            reports.push(ResourceReport { kind, id, name, state, reason });
        }
        reports
    }
}
