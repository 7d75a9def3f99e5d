//! What the planner keeps from pass to pass, so that it works out again only what has changed.
//!
//! Each result is kept with its own objects, and is dropped here when something else that it may have read changes. A
//! debug build works every result out again and compares, so the tests and the simulation find a missed dependency.

use std::collections::{BTreeMap, BTreeSet};

use crate::build::Finished;
use crate::changes::differing;
use crate::claims::{Readings, next_turn};
use crate::model::{Arn, Cluster, Inventory, Live, Records, Snapshot, Time};

#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub readings: Readings,
    pub finished: Finished,
    last: Option<Backdrop>,
}

#[derive(Clone)]
struct Backdrop {
    /// Without Ingresses, Placements, load balancers' records and holdings.
    snapshot: Snapshot,
    imports_in_use: BTreeSet<Arn>,
    /// They can depend on any load balancer's holdings.
    worker_groups: Option<BTreeSet<String>>,
    /// When time alone changes the choice of a certificate.
    valid_until: Option<Time>,
}

impl Memory {
    /// Comes before each use.
    pub fn review(&mut self, snapshot: &Snapshot) {
        let imports_in_use = crate::imports::in_use(&snapshot.records);
        let worker_groups = snapshot.worker_groups().ok();
        let Some(last) = self.last.take().filter(|last| is_same_setting(&last.snapshot, snapshot)) else {
            let last = Backdrop {
                snapshot: backdrop(snapshot),
                imports_in_use,
                worker_groups,
                valid_until: next_turn(snapshot),
            };
            return *self = Self { last: Some(last), ..Self::default() };
        };
        let mut old = last.snapshot;
        let (was, is) = (&old.inventory, &snapshot.inventory);
        let has_certificates = was.certificates == is.certificates
            && was.imports == is.imports
            && last.imports_in_use == imports_in_use
            && last.valid_until.is_none_or(|time| snapshot.now < time);
        let has_lists = was.security_groups == is.security_groups && was.extras == is.extras;
        let builds_alike = has_lists
            && last.worker_groups == worker_groups
            && was.region.get().is_ok() == is.region.get().is_ok()
            && (&was.auto_scaling_groups, &was.quotas) == (&is.auto_scaling_groups, &is.quotas)
            && old.records.ledger.auto_scaling_groups == snapshot.records.ledger.auto_scaling_groups
            && old.live.oidc_clients == snapshot.live.oidc_clients;

        // A claim reads only its own namespace.
        let (had, has) = (&old.cluster, &snapshot.cluster);
        let services = had.services.differing(&has.services).map(|name| name.namespace.to_string());
        let touched: BTreeSet<String> = services.chain(differing(&had.namespaces, &has.namespaces).cloned()).collect();
        self.readings.forget(snapshot, &touched, !has_certificates, !has_lists);
        self.finished.forget(&touched, !builds_alike);

        if touched.is_empty() && has_certificates && builds_alike {
            old.now = snapshot.now;
        } else {
            old = backdrop(snapshot);
        }
        let valid_until = if has_certificates { last.valid_until } else { next_turn(snapshot) };
        self.last = Some(Backdrop { snapshot: old, imports_in_use, worker_groups, valid_until });
    }
}

/// Whether all that any result may depend on is as it was.
fn is_same_setting(old: &Snapshot, new: &Snapshot) -> bool {
    let (had, has) = (&old.cluster, &new.cluster);
    old.now <= new.now
        && (&old.installation, &old.options, &old.network) == (&new.installation, &new.options, &new.network)
        && (&had.classes, &had.class_parameters) == (&has.classes, &has.class_parameters)
        && (&had.class_parameters_unknown, had.may_lack_services)
            == (&has.class_parameters_unknown, has.may_lack_services)
        && old.live.assumes_secrets == new.live.assumes_secrets
}

fn backdrop(snapshot: &Snapshot) -> Snapshot {
    let Snapshot { cluster, live, .. } = snapshot;
    Snapshot {
        now: snapshot.now,
        installation: snapshot.installation.clone(),
        options: snapshot.options.clone(),
        network: snapshot.network.clone(),
        cluster: Cluster {
            ingresses: Default::default(),
            classes: cluster.classes.clone(),
            class_parameters: cluster.class_parameters.clone(),
            class_parameters_unknown: cluster.class_parameters_unknown.clone(),
            services: cluster.services.clone(),
            may_lack_services: cluster.may_lack_services,
            namespaces: cluster.namespaces.clone(),
        },
        records: Records { ledger: snapshot.records.ledger.clone(), ..Records::default() },
        inventory: Inventory { holdings: BTreeMap::new(), ..snapshot.inventory.clone() },
        approved_plans: BTreeSet::new(),
        live: Live {
            oidc_clients: live.oidc_clients.clone(),
            assumes_secrets: live.assumes_secrets,
            ..Live::default()
        },
    }
}
