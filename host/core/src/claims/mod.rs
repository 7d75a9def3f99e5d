//! Turns Kubernetes objects into claims: which are ours, and what each asks for.

mod addresses;
mod authentication;
mod backends;
mod certificates;
mod class;
mod denials;
mod existing;
mod ingress;
mod layers;
mod named;
mod network;
mod readings;
mod relays;
mod routes;
mod secrets;
mod service;
mod service_class;
mod settings;
mod solver;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use authentication::Seals;
pub(crate) use certificates::next_turn;
pub(crate) use class::strays;
pub use layers::check as check_rules;
pub(crate) use named::resolve;
pub(crate) use network::{check as check_network, suits_network};
pub(crate) use readings::Readings;
pub(crate) use settings::{check_alone, check_complete};

use crate::model::{ClaimId, Config, Head, Ingress, Lookups, Service, Snapshot, Time, digest};
use crate::policy::ClaimView;

const OUT_OF_VIEW: &str = "OutOfView";
pub(crate) const NO_NAMESPACE: &str = "WaitingForNamespace";

/// Why a claim does not get what it asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// One CamelCase word, for conditions and Events.
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// It passes without anyone's edit.
    pub fn is_wait(&self) -> bool {
        self.reason.starts_with("Waiting")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Wanted(Arc<Config>),
    Unreadable(Problem),
    /// It answers an HTTP-01 challenge, on another claim's load balancer. Holds its route, or what is wrong with it.
    Solver(Result<Box<crate::model::Route>, String>),
    Removed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Object {
    Ingress(Arc<Ingress>),
    Service(Arc<Service>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    /// Absent once it is gone, and while its namespace is not watched.
    pub object: Option<Object>,
    pub class: Option<String>,
    pub state: State,
    pub warnings: Vec<String>,
    /// What is wrong with its authentication, though it is wanted.
    pub fault: Option<Problem>,
    pub seals: Seals,
    pub derived: Arc<Derived>,
}

/// What is worked out from a claim on first use, and lasts as long as its reading does.
#[derive(Debug, Default)]
pub(crate) struct Derived {
    /// A digest of what the operator says of its class.
    layers: String,
    revision: OnceLock<String>,
    /// What the policy was last shown of it, while it is wanted.
    pub view: Mutex<Option<Arc<ClaimView>>>,
}

impl PartialEq for Derived {
    fn eq(&self, other: &Self) -> bool {
        self.layers == other.layers
    }
}

impl Claim {
    fn new(object: Option<Object>, class: Option<&str>, state: State, layers: &str) -> Self {
        let (class, (warnings, fault, seals)) = (class.map(str::to_owned), Default::default());
        let derived = Arc::new(Derived { layers: layers.to_owned(), ..Derived::default() });
        Self { object, class, state, warnings, fault, seals, derived }
    }

    pub fn wanted(&self) -> Option<&Arc<Config>> {
        if let State::Wanted(config) = &self.state { Some(config) } else { None }
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.state, State::Removed)
    }

    pub fn is_solver(&self) -> bool {
        matches!(self.state, State::Solver(_))
    }

    /// It is no longer claimed, through no edit of its own.
    pub fn is_out_of_view(&self) -> bool {
        matches!(&self.state, State::Unreadable(problem) if problem.reason == OUT_OF_VIEW)
    }

    pub fn head(&self) -> Option<Head<'_>> {
        match self.object.as_ref()? {
            Object::Ingress(object) => Some(object.head()),
            Object::Service(object) => object.head(),
        }
    }

    pub fn created(&self) -> Time {
        self.head().map(|head| head.created).unwrap_or_default()
    }

    /// Digests of the object as its author wrote it, of its class's name, and of what the operator says of that class.
    pub fn revision(&self) -> &str {
        self.derived.revision.get_or_init(|| self.digests())
    }

    fn digests(&self) -> String {
        let written = match &self.object {
            None => return String::new(),
            Some(Object::Ingress(object)) => {
                let written = (&object.labels, &object.annotations, &object.class_name);
                serde_json::to_string(&(
                    written,
                    (&object.default_backend, &object.rules, &object.tls, &object.tls_secrets),
                ))
            }
            Some(Object::Service(object)) => {
                let front = object.front.as_ref().map(|it| (&it.labels, &it.annotations, &it.source_ranges, it.local));
                serde_json::to_string(&(front, &object.ports, &object.udp_ports))
            }
        };
        let own = digest(&[&written.unwrap_or_default()], 16);
        format!("{own}.{}.{}", digest(&[self.class.as_deref().unwrap_or_default()], 4), self.derived.layers)
    }

    /// Whether its author's edit accounts for all that has changed since this revision.
    pub fn is_edited_since(&self, revision: &str) -> bool {
        let now = self.revision();
        let differs = |part: usize| now.split('.').nth(part) != revision.split('.').nth(part);
        differs(0) && (differs(1) || !differs(2))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    pub all: BTreeMap<ClaimId, Claim>,
    /// Each object that is not ours, and what would make it so.
    pub unclaimed: BTreeMap<ClaimId, String>,
    pub search: certificates::Search,
    pub target_groups: existing::TargetGroupsToFind,
    pub lookups: Lookups,
}

/// The class that the object names.
pub(crate) fn class_of(snapshot: &Snapshot, id: &ClaimId) -> Option<String> {
    match id.is_service() {
        true => snapshot.cluster.services.get(&id.object())?.front.as_ref()?.class.clone(),
        false => class::of(snapshot.cluster.ingresses.get(&id.object())?).map(str::to_owned),
    }
}

pub(crate) fn read(snapshot: &Snapshot) -> Claims {
    read_again(snapshot, &mut Readings::default())
}

pub(crate) fn read_again(snapshot: &Snapshot, readings: &mut Readings) -> Claims {
    let catalogue = certificates::Catalogue::new(snapshot);
    let mut claims = readings.read_all(snapshot, &catalogue);
    service::read_all(snapshot, &catalogue, &mut claims);
    let unseen = snapshot.records.placements.iter().filter(|(id, _)| !claims.all.contains_key(*id));
    for (id, placement) in unseen.collect::<Vec<_>>() {
        let state = match snapshot.options.watches(id.namespace()) {
            true => State::Removed,
            false => State::Unreadable(Problem::new(OUT_OF_VIEW, class::unwatched(id.namespace()))),
        };
        claims.all.insert(id.clone(), Claim::new(None, placement.spec.class.as_deref(), state, ""));
    }
    claims
}
