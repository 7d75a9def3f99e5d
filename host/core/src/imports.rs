//! Which of the certificates that were imported from a Secret stands for it. Claims and steps go by the same answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Arn, Config, Import, ObjectName, Records, Snapshot, certifies};

pub(crate) struct Imports<'a> {
    snapshot: &'a Snapshot,
    /// A Secret has several while one replaces another, and after an import whose reply was lost.
    pub by_secret: BTreeMap<&'a ObjectName, Vec<&'a Import>>,
    /// Every certificate that a record names, unless nothing is imported.
    pub recorded: BTreeSet<&'a Arn>,
}

impl<'a> Imports<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut by_secret: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for import in snapshot.inventory.imports.get().into_iter().flat_map(|all| all.iter()) {
            by_secret.entry(&import.secret).or_default().push(import);
        }
        let configs = snapshot.records.placements.values().flat_map(|placement| placement.spec.configs());
        let recorded = configs.take_while(|_| !by_secret.is_empty()).flat_map(Config::certificates).collect();
        Self { snapshot, by_secret, recorded }
    }

    /// One that holds what the Secret does, and failing that one that is in use.
    pub fn current(&self, secret: &ObjectName) -> Option<&'a Import> {
        let leaf = self.snapshot.live.leaves.get(secret).and_then(|read| read.as_ref().ok());
        self.by_secret.get(secret)?.iter().copied().max_by_key(|import| {
            let is_fresh = leaf.is_some_and(|leaf| import.holds(leaf));
            (is_fresh, self.recorded.contains(&import.arn), import.expires, Reverse(&import.arn))
        })
    }

    pub fn contains(&self, arn: &Arn) -> bool {
        self.by_secret.values().flatten().any(|import| import.arn == *arn)
    }
}

/// The hosts that a Secret is for, over all the claims that name it.
#[derive(Default)]
pub(crate) struct Purpose<'a> {
    pub hosts: BTreeSet<&'a String>,
    /// A claim without hosts takes any certificate.
    takes_any: bool,
}

impl Purpose<'_> {
    pub fn is_served_by(&self, names: &BTreeSet<String>) -> bool {
        self.takes_any || self.hosts.iter().any(|host| certifies(names, host))
    }
}

/// The Secrets that are to be read and imported: those of the claims that have a place.
pub(crate) fn purposes(snapshot: &Snapshot) -> BTreeMap<ObjectName, Purpose<'_>> {
    let mut all: BTreeMap<_, Purpose> = BTreeMap::new();
    let options = &snapshot.options;
    let placements = snapshot.records.placements.iter();
    for (id, placement) in placements.filter(|(id, _)| options.import_tls_secrets && options.watches(id.namespace())) {
        for secret in placement.spec.latest().into_iter().flat_map(|config| &config.tls_secrets) {
            let purpose = all.entry(ObjectName::new(id.namespace(), &secret.name)).or_default();
            purpose.hosts.extend(&secret.hosts);
            purpose.takes_any |= secret.hosts.is_empty();
        }
    }
    all
}

/// The imports that claims are served with.
pub(crate) fn in_use(records: &Records) -> BTreeSet<Arn> {
    let configs = records.placements.values().flat_map(|placement| placement.spec.configs());
    configs.flat_map(|config| &config.imported_certificates).map(|imported| imported.arn.clone()).collect()
}
