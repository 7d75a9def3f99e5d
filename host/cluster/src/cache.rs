//! Every cached table under one lock, and the two pictures of the cluster that are drawn from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use berth_core::model::{
    ClassParameters, Cluster, EndpointSlice, GatedPod, Ingress, IngressClass, LoadBalancerRecord, Namespace, Node,
    ObjectName, Placement, PolicyObject, Records, Service, Slices, UnreadablePlacement, Workloads,
};
use tokio::sync::watch;

use crate::NotSynced;
use crate::kinds::{INSTALLATIONS, Kind, LOAD_BALANCERS, PLACEMENTS, POLICIES, RecordKind, Wakes};
use crate::records::{Fault, InstallationRecord, Parsed};
use crate::table::Table;

/// How many Services get ahead of the others when target groups are read after a start.
const LATELY_CHANGED: usize = 100;

/// What the planner and the policy loader need of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub cluster: Cluster,
    pub records: Records,
    /// From the Installation and from this controller's LoadBalancerPolicies.
    pub approved_plans: BTreeSet<String>,
    /// This controller's LoadBalancerPolicies, by name.
    pub policies: BTreeMap<String, PolicyObject>,
    /// A message for each object that exists but is missing from `records` or `policies`, because it cannot be read.
    pub unreadable_records: Vec<String>,
    /// One of those that is about a LoadBalancerPolicy. While there is one, it is unknown which policy is to decide.
    pub unreadable_policy: Option<String>,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub ingresses: Table<Arc<Ingress>>,
    pub classes: Table<IngressClass>,
    pub class_parameters: Table<ClassParameters>,
    pub services: Table<Arc<Service>>,
    pub namespaces: Table<Arc<Namespace>>,
    pub load_balancers: Table<Parsed<LoadBalancerRecord>>,
    pub placements: Table<Parsed<Placement>>,
    pub installations: Table<Parsed<InstallationRecord>>,
    pub policies: Table<Parsed<PolicyObject>>,
    pub foreign_backends: Table<BTreeSet<String>>,
    pub slices: Table<(String, Arc<EndpointSlice>)>,
    pub nodes: Table<Arc<Node>>,
    pub gated_pods: Table<Arc<GatedPod>>,
    /// Dropped whenever something in it changes.
    workloads: Option<Arc<Workloads>>,
    last_slices: Slices,
}

impl Cache {
    pub fn view(&self) -> Result<View, NotSynced> {
        let (class_parameters, class_parameters_unknown) = match self.class_parameters.by_name() {
            Ok(all) => (all, None),
            Err(_) if !self.needs_class_parameters() => (BTreeMap::new(), None),
            // Only the classes that name some have to wait for them.
            Err(NotSynced(why)) if self.class_parameters.has_failed() => (BTreeMap::new(), Some(why)),
            Err(why) => return Err(why),
        };
        let cluster = Cluster {
            class_parameters,
            class_parameters_unknown,
            ingresses: self.ingresses.by_object()?,
            classes: self.classes.by_name()?,
            services: self.services.by_object()?,
            may_lack_services: self.services.is_behind(),
            namespaces: self.namespaces.by_name()?,
        };
        let mut view = View { cluster, ..View::default() };
        let (faults, unreadable) = (&mut view.unreadable_records, &mut view.records.unreadable);
        for (name, record) in readable(&LOAD_BALANCERS, &self.load_balancers, faults)? {
            match record {
                Ok(record) => drop(view.records.load_balancers.insert(name.into(), record.clone())),
                Err((fault, _)) => drop(unreadable.load_balancers.insert(name.into(), fault)),
            }
        }
        let mut placements = Vec::new();
        for (_, placement) in readable(&PLACEMENTS, &self.placements, faults)? {
            match placement {
                Ok(placement) => placements.push((placement.spec.claim.clone(), placement.clone())),
                Err((fault, Fault::OfClaim(_, claim, sides))) => {
                    unreadable.placements.insert(claim.clone(), UnreadablePlacement { fault, sides: sides.clone() });
                }
                Err(_) => {}
            }
        }
        view.records.placements = placements.into_iter().collect();
        for (_, installation) in readable(&INSTALLATIONS, &self.installations, faults)? {
            match installation {
                Ok(installation) => {
                    view.records.ledger = installation.ledger.clone();
                    view.approved_plans.extend(installation.spec.approved_plan.clone());
                }
                Err((fault, _)) => unreadable.ledger = Some(fault),
            }
        }
        for (name, policy) in readable(&POLICIES, &self.policies, faults)? {
            match policy {
                Ok(policy) => {
                    view.approved_plans.extend(policy.spec.approved_plan.clone());
                    view.policies.insert(name.to_owned(), PolicyObject::clone(policy));
                }
                Err((fault, _)) => view.unreadable_policy = Some(fault),
            }
        }
        faults.sort();
        Ok(view)
    }

    pub fn needs_class_parameters(&self) -> bool {
        self.classes.values().is_ok_and(|mut all| all.any(|(_, class)| class.class_parameters().is_some()))
    }

    pub fn forget_workloads(&mut self) {
        self.workloads = None;
    }

    pub fn workloads(&mut self) -> Result<Arc<Workloads>, NotSynced> {
        if let Some(workloads) = &self.workloads {
            return Ok(workloads.clone());
        }
        let mut workloads = Workloads {
            services: self.services.by_object()?,
            slices: self.slices_by_service()?,
            nodes: self.nodes.by_name()?,
            gated_pods: self.gated_pods.by_object()?,
            may_lack_endpoints: self.services.is_behind() || self.slices.is_behind(),
            ..Workloads::default()
        };
        let lately_changed = self.slices.latest(LATELY_CHANGED).into_iter();
        workloads.lately_changed = lately_changed.map(|(name, (of, _))| ObjectName::new(&name.namespace, of)).collect();
        for (name, services) in self.foreign_backends.values()? {
            workloads.foreign_backends.extend(services.iter().map(|service| ObjectName::new(&name.namespace, service)));
        }
        Ok(self.workloads.insert(Arc::new(workloads)).clone())
    }

    /// A Service whose slices are as they were shares them with the last picture.
    fn slices_by_service(&mut self) -> Result<Slices, NotSynced> {
        let all = self.slices.values()?.map(|(name, (of, slice))| ((&*name.namespace, &**of), &*name.name, slice));
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|(service, name, _)| (*service, *name));
        let mut earlier = self.last_slices.iter().peekable();
        let services = all.chunk_by(|one, other| one.0 == other.0).map(|own| {
            let (service, slices) = (own[0].0, own.iter().map(|(_, name, slice)| (*name, *slice)));
            while earlier.next_if(|(name, _)| (&*name.namespace, &*name.name) < service).is_some() {}
            let had = earlier.peek().map(|(_, had)| *had);
            let kept = had.filter(|had| had.iter().map(|(name, slice)| (&**name, slice)).eq(slices.clone())).cloned();
            let fresh = || slices.map(|(name, slice)| (name.to_owned(), slice.clone())).collect();
            (ObjectName::new(service.0, service.1), kept.unwrap_or_else(fresh))
        });
        self.last_slices = services.collect();
        Ok(self.last_slices.clone())
    }
}

/// A record or, with a sentence about it, its fault.
type Read<'a, T> = Result<&'a Arc<T>, (String, &'a Fault)>;

/// Leaves copies out, and adds each sentence to `faults`.
fn readable<'a, T: PartialEq>(
    kind: &RecordKind<T>,
    table: &'a Table<Parsed<T>>,
    faults: &mut Vec<String>,
) -> Result<Vec<(&'a str, Read<'a, T>)>, NotSynced> {
    let mut records = Vec::new();
    for (name, parsed) in table.values()? {
        let read = match parsed {
            Ok(record) => Ok(record),
            Err(fault) => {
                let Some(problem) = fault.problem() else { continue };
                let sentence = format!("{}: {problem}", kind.resource.object(name.clone()));
                faults.push(sentence.clone());
                Err((sentence, fault))
            }
        };
        records.push((name.name.as_str(), read));
    }
    Ok(records)
}

/// The cache, and the signals that it has changed.
#[derive(Default)]
pub(crate) struct Store {
    cache: Mutex<Cache>,
    pub view_changes: watch::Sender<()>,
    pub workload_changes: watch::Sender<()>,
}

impl Store {
    pub fn lock(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `edit` tells whether it changed a value.
    pub fn edit<O, T>(&self, kind: &Kind<O, T>, edit: impl FnOnce(&mut Table<T>) -> bool) {
        let mut cache = self.lock();
        if !edit((kind.table)(&mut cache)) {
            return;
        }
        (kind.table)(&mut cache).drawn.take();
        if kind.wakes != Wakes::TargetSync {
            self.view_changes.send_replace(());
        }
        if kind.wakes != Wakes::Planner {
            cache.workloads = None;
            self.workload_changes.send_replace(());
        }
    }
}
