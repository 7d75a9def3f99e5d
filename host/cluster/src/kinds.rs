//! The kinds of object that are cached: where each is served, how it is trimmed, and whom a change of it wakes.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::model::{
    ClaimId, ClassParameters, EndpointSlice, GatedPod, Ingress, IngressClass, LoadBalancerRecord, Namespace, Node,
    Placement, PolicyObject, Service,
};
use k8s_openapi::api::discovery::v1 as discovery;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::api::{Address, Resource, Wire};
use crate::cache::Cache;
use crate::names::API_VERSION;
use crate::records::{self, InstallationRecord, Parsed, RecordObject};
use crate::table::{Entry, Table, ordinal};
use crate::trim::{
    self, ClassObject, IngressObject, MetadataObject, NodeObject, ParametersObject, PodObject, ServiceObject,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wakes {
    Planner,
    TargetSync,
    Both,
}

pub(crate) trait Trimmed: Clone + PartialEq + Send + Sync + 'static {}

impl<T: Clone + PartialEq + Send + Sync + 'static> Trimmed for T {}

pub(crate) struct Kind<O, T> {
    pub resource: Resource,
    /// Takes the controller id too. It gives nothing for an object that is of no interest.
    pub trim: fn(O, &str) -> Option<T>,
    pub table: fn(&mut Cache) -> &mut Table<T>,
    pub wakes: Wakes,
}

pub(crate) type RecordKind<T> = Kind<RecordObject, Parsed<T>>;

impl<O: Wire, T> Kind<O, T> {
    pub fn entry(&self, object: O, controller_id: &str) -> Option<Entry<T>> {
        let metadata = object.metadata();
        Some(Entry {
            uid: metadata.uid.clone().unwrap_or_default(),
            version: ordinal(object.version()),
            metadata: (self.resource.api_version == API_VERSION)
                .then(|| Arc::new(ObjectMeta { managed_fields: None, ..metadata.clone() })),
            value: (self.trim)(object, controller_id)?,
        })
    }
}

pub(crate) const LEASES: Resource = resource("coordination.k8s.io/v1", "Lease", "leases");
pub(crate) const SECRETS: Resource = resource("v1", "Secret", "secrets");

pub(crate) fn object_of(claim: &ClaimId) -> Address {
    if claim.is_service() { SERVICES.resource } else { INGRESSES.resource }.object(claim.object())
}

pub(crate) const fn resource(api_version: &'static str, kind: &'static str, plural: &'static str) -> Resource {
    Resource { api_version, kind, plural }
}

pub(crate) static INGRESSES: Kind<IngressObject, Arc<Ingress>> = Kind {
    resource: resource("networking.k8s.io/v1", "Ingress", "ingresses"),
    trim: |object, _| Some(Arc::new(trim::ingress(object))),
    table: |cache| &mut cache.ingresses,
    wakes: Wakes::Planner,
};

pub(crate) static CLASSES: Kind<ClassObject, IngressClass> = Kind {
    resource: resource("networking.k8s.io/v1", "IngressClass", "ingressclasses"),
    trim: |object, _| Some(trim::class(object)),
    table: |cache| &mut cache.classes,
    wakes: Wakes::Planner,
};

pub(crate) static CLASS_PARAMETERS: Kind<ParametersObject, ClassParameters> = Kind {
    resource: resource("elbv2.k8s.aws/v1beta1", ClassParameters::KIND, "ingressclassparams"),
    trim: |object, _| Some(trim::class_parameters(object)),
    table: |cache| &mut cache.class_parameters,
    wakes: Wakes::Planner,
};

pub(crate) static SERVICES: Kind<ServiceObject, Arc<Service>> = Kind {
    resource: resource("v1", "Service", "services"),
    trim: |object, _| Some(Arc::new(trim::service(object))),
    table: |cache| &mut cache.services,
    wakes: Wakes::Both,
};

pub(crate) static NAMESPACES: Kind<MetadataObject, Arc<Namespace>> = Kind {
    resource: resource("v1", "Namespace", "namespaces"),
    trim: |object, _| Some(Arc::new(trim::namespace(object))),
    table: |cache| &mut cache.namespaces,
    wakes: Wakes::Planner,
};

pub(crate) static LOAD_BALANCERS: RecordKind<LoadBalancerRecord> = Kind {
    resource: resource(API_VERSION, "ManagedLoadBalancer", "managedloadbalancers"),
    trim: |object, controller_id| Some(records::load_balancer(object, controller_id)),
    table: |cache| &mut cache.load_balancers,
    wakes: Wakes::Planner,
};

pub(crate) static PLACEMENTS: RecordKind<Placement> = Kind {
    resource: resource(API_VERSION, "Placement", "placements"),
    trim: |object, controller_id| Some(records::placement(object, controller_id)),
    table: |cache| &mut cache.placements,
    wakes: Wakes::Planner,
};

pub(crate) static INSTALLATIONS: RecordKind<InstallationRecord> = Kind {
    resource: resource(API_VERSION, "BerthInstallation", "berthinstallations"),
    trim: |object, _| Some(records::installation(object)),
    table: |cache| &mut cache.installations,
    wakes: Wakes::Planner,
};

pub(crate) static POLICIES: RecordKind<PolicyObject> = Kind {
    resource: resource(API_VERSION, "LoadBalancerPolicy", "loadbalancerpolicies"),
    trim: |object, controller_id| {
        (records::controller(&object) == Some(controller_id)).then(|| records::policy(object))
    },
    table: |cache| &mut cache.policies,
    wakes: Wakes::Planner,
};

pub(crate) static FOREIGN_PLACEMENTS: Kind<RecordObject, BTreeSet<String>> = Kind {
    resource: PLACEMENTS.resource,
    trim: |object, _| Some(records::backends(&object)).filter(|services| !services.is_empty()),
    table: |cache| &mut cache.foreign_backends,
    wakes: Wakes::TargetSync,
};

pub(crate) static SLICES: Kind<discovery::EndpointSlice, (String, Arc<EndpointSlice>)> = Kind {
    resource: resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
    trim: |object, _| trim::slice(object).map(|(service, slice)| (service, Arc::new(slice))),
    table: |cache| &mut cache.slices,
    wakes: Wakes::TargetSync,
};

pub(crate) static NODES: Kind<NodeObject, Arc<Node>> = Kind {
    resource: resource("v1", "Node", "nodes"),
    trim: |object, _| Some(Arc::new(trim::node(object))),
    table: |cache| &mut cache.nodes,
    wakes: Wakes::TargetSync,
};

pub(crate) static PODS: Kind<PodObject, Arc<GatedPod>> = Kind {
    resource: resource("v1", "Pod", "pods"),
    trim: |object, _| trim::gated_pod(object).map(Arc::new),
    table: |cache| &mut cache.gated_pods,
    wakes: Wakes::TargetSync,
};
