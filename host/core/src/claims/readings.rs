//! Reads every Ingress, or takes what an earlier pass read of it. See [`crate::memory`].

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::certificates::{Catalogue, Search};
use super::layers::ByClass;
use super::{
    Claim, Claims, OUT_OF_VIEW, Object, Problem, State, backends, class, existing, ingress, network, resolve, solver,
};
use crate::model::{ClaimId, Config, Ingress, Lookups, ObjectName, PlacementSpec, Snapshot};

#[derive(Clone, Default)]
pub(crate) struct Readings(HashMap<ObjectName, Box<Kept>, foldhash::fast::RandomState>);

#[derive(Clone)]
struct Kept {
    id: ClaimId,
    object: Arc<Ingress>,
    /// The class and the configuration of its Placement, if it had one.
    record: Option<(Option<String>, Option<Arc<Config>>)>,
    reading: Reading,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Reading {
    /// The error says what would make it ours. Absent for one that was never placed and is being deleted.
    claim: Option<Result<Claim, String>>,
    search: Search,
    target_groups: existing::TargetGroupsToFind,
    lookups: Lookups,
}

impl Readings {
    /// Drops all where the certificates have changed, those in `namespaces`, and those that used a list that has.
    pub fn forget(&mut self, snapshot: &Snapshot, namespaces: &BTreeSet<String>, certificates: bool, lists: bool) {
        let ingresses = &snapshot.cluster.ingresses;
        if certificates {
            self.0.clear();
        }
        if self.0.len() > ingresses.len() {
            self.0.retain(|name, _| ingresses.contains_key(name));
        }
        if lists || !namespaces.is_empty() {
            let is_listed = |kept: &Kept| lists && !kept.reading.lookups.lists.is_empty();
            self.0.retain(|name, kept| !namespaces.contains(name.namespace.as_str()) && !is_listed(kept));
        }
    }

    pub(super) fn read_all(&mut self, snapshot: &Snapshot, catalogue: &Catalogue) -> Claims {
        let (mut claims, mut all, mut by_class) =
            (Claims::default(), Vec::with_capacity(self.0.len()), ByClass::default());
        for (name, object) in &snapshot.cluster.ingresses {
            let kept = self.0.get_mut(name);
            let id = kept.as_ref().map_or_else(|| ClaimId::ingress(name), |kept| kept.id.clone());
            let record = snapshot.records.placements.get(&id).map(|placement| &placement.spec);
            let taken = record.map(|record| (&record.class, record.latest()));
            let mut fresh;
            let reading = match kept.filter(|kept| kept.holds_for(snapshot, name, object, record)) {
                Some(kept) => {
                    kept.follow(object);
                    if cfg!(debug_assertions) || kept.reading.may_have_seals() {
                        let layers = by_class.of(snapshot, object);
                        let reader = ingress::Reader { snapshot, name, object, record, layers, catalogue };
                        kept.reading.seal(&reader);
                        debug_assert_eq!(kept.reading, read(&reader, object), "a stale reading of {id}");
                    }
                    kept.reading.share(record);
                    kept.record = taken.map(|(class, latest)| (class.clone(), latest.cloned()));
                    &kept.reading
                }
                None => {
                    let layers = by_class.of(snapshot, object);
                    fresh = read(&ingress::Reader { snapshot, name, object, record, layers, catalogue }, object);
                    fresh.share(record);
                    if fresh.can_be_kept(record) {
                        let record = taken.map(|(class, latest)| (class.clone(), latest.cloned()));
                        let kept = Kept { id: id.clone(), object: object.clone(), record, reading: fresh.clone() };
                        self.0.insert(name.clone(), Box::new(kept));
                    } else {
                        self.0.remove(name);
                    }
                    &fresh
                }
            };
            match &reading.claim {
                Some(Ok(claim)) => all.push((id, claim.clone())),
                Some(Err(why)) => drop(claims.unclaimed.insert(id, why.clone())),
                None => {}
            }
            reading.add_to(&mut claims);
        }
        Claims { all: all.into_iter().collect(), ..claims }
    }
}

/// Finalizers and addresses are what Berth itself changes, and have no part in a reading.
fn is_written_alike(old: &Arc<Ingress>, new: &Arc<Ingress>) -> bool {
    let (finalizers, addresses) = (&new.finalizers, &new.addresses);
    old == new || Ingress { finalizers: finalizers.clone(), addresses: addresses.clone(), ..(**old).clone() } == **new
}

impl Kept {
    fn follow(&mut self, object: &Arc<Ingress>) {
        if Arc::ptr_eq(&self.object, object) {
            return;
        }
        self.object = object.clone();
        if let Some(Ok(claim)) = &mut self.reading.claim {
            claim.object = Some(Object::Ingress(object.clone()));
        }
    }

    fn holds_for(
        &self,
        snapshot: &Snapshot,
        name: &ObjectName,
        object: &Arc<Ingress>,
        record: Option<&PlacementSpec>,
    ) -> bool {
        let is_as_before = |record: &PlacementSpec| {
            let (class, latest) = (&record.class, record.latest());
            let has_taken_it = |claim: &Claim| claim.class == *class && claim.wanted() == latest;
            self.record.as_ref().is_some_and(|before| (&before.0, before.1.as_ref()) == (class, latest))
                || self.reading.wanted().is_some_and(has_taken_it)
        };
        is_written_alike(&self.object, object)
            && record.map_or(self.record.is_none(), |record| record.found_at().is_none() && is_as_before(record))
            && !solver::is_ours(snapshot, name, object, record)
    }
}

impl Reading {
    fn wanted(&self) -> Option<&Claim> {
        self.claim.as_ref()?.as_ref().ok().filter(|claim| claim.wanted().is_some())
    }

    /// The rest depend on AWS's holdings, on Secrets or on other claims.
    fn can_be_kept(&self, record: Option<&PlacementSpec>) -> bool {
        let is_plain = |config: &Arc<Config>| config.tls_secrets.is_empty();
        (matches!(self.claim, Some(Err(_))) || self.wanted().and_then(Claim::wanted).is_some_and(is_plain))
            && self.target_groups.is_empty()
            && record.and_then(PlacementSpec::found_at).is_none()
    }

    /// Seals depend on every configuration on record, so they are never kept.
    fn seal(&mut self, reader: &ingress::Reader) {
        if let (true, Some(Ok(claim))) = (self.may_have_seals(), &mut self.claim) {
            claim.seals = reader.seals();
        }
    }

    fn may_have_seals(&self) -> bool {
        self.claim.iter().flatten().any(|claim| match &claim.state {
            State::Wanted(config) => config.protections().any(|(_, protection)| protection.is_some()),
            State::Unreadable(_) => true,
            State::Solver(_) | State::Removed => false,
        })
    }

    /// One copy of an unchanged configuration saves memory, and compares with itself at once.
    fn share(&mut self, record: Option<&PlacementSpec>) {
        if let (Some(Ok(Claim { state: State::Wanted(config), .. })), Some(stored)) =
            (&mut self.claim, record.and_then(PlacementSpec::latest))
            && !Arc::ptr_eq(config, stored)
            && config == stored
        {
            *config = stored.clone();
        }
    }

    fn add_to(&self, claims: &mut Claims) {
        claims.search.used |= self.search.used;
        claims.search.missing.extend(self.search.missing.iter().cloned());
        claims.lookups.lists.extend(&self.lookups.lists);
        claims.lookups.awaited.extend(self.lookups.awaited.iter().cloned());
        for (name, stated) in &self.target_groups {
            let known = claims.target_groups.entry(name.clone()).or_default();
            *known = known.take().or_else(|| stated.clone());
        }
    }
}

fn read(reader: &ingress::Reader, object: &Arc<Ingress>) -> Reading {
    let &ingress::Reader { snapshot, name, record, layers, .. } = reader;
    let (class, mut reading) = (class::of(object), Reading::default());
    let (mut warnings, mut fault) = (Vec::new(), None);
    let state = match (class::claims(snapshot, name, class), record) {
        _ if solver::is_ours(snapshot, name, object, record) => State::Solver(solver::route(object).map(Box::new)),
        (_, Some(_)) if object.deleting => State::Removed,
        (Ok(()), None) if object.deleting => return reading,
        (Ok(()), _) => {
            let read = reader.read(&mut reading.search, &mut reading.target_groups, &mut warnings, &mut fault);
            let read = read.and_then(|mut config| {
                network::adapt(&mut config, &mut warnings).map_err(|message| Problem::new("Invalid", message))?;
                resolve(snapshot, config.load_balancer_type, &mut config.settings, &mut reading.lookups)?;
                backends::check_missing(snapshot, &config, record)?;
                Ok(config)
            });
            match read {
                Ok(config) => State::Wanted(Arc::new(config)),
                Err(problem) => State::Unreadable(problem),
            }
        }
        (Err(_), Some(record)) if record.class.as_deref() != class => State::Removed,
        (Err(why), Some(_)) => State::Unreadable(Problem::new(OUT_OF_VIEW, why)),
        (Err(why), None) => return Reading { claim: Some(Err(why)), ..reading },
    };
    let claim = Claim::new(Some(Object::Ingress(object.clone())), class, state, &layers.digest());
    reading.claim = Some(Ok(Claim { warnings, fault, ..claim }));
    reading.seal(reader);
    reading
}
