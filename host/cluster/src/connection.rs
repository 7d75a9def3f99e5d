//! The connection to a cluster, and what can be done without watching it.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::text::with_causes;
use berth_fence::Fence;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::Client;
use kube::api::ListParams;
use kube::client::Body;
use kube::core::Request;
use serde_json::{Value, json};
use tower::{BoxError, service_fn};

use crate::api::{Write, send};
use crate::cache::Store;
use crate::feeds::feeds;
use crate::kinds::{INSTALLATIONS, LOAD_BALANCERS, NAMESPACES, PLACEMENTS, POLICIES};
use crate::names::{API_VERSION, CONTROLLER_LABEL, require_label};
use crate::records::RecordObject;
use crate::trim::MetadataObject;
use crate::{Error, View, Watched};

const LISTS_AT_ONCE: usize = 8;

/// What to read besides Ingresses, their classes, namespaces and Berth's own kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// Nodes and, with `services`, EndpointSlices, pods and the Placements of other installations.
    pub workloads: bool,
    pub services: bool,
}

impl Scope {
    /// Services are read in `nodes` mode too: a claim placed in another mode keeps its routes until it has moved.
    pub const EVERYTHING: Self = Self { workloads: true, services: true };
    pub const RECORDS: Self = Self { workloads: false, services: false };
}

/// One installation's access to a cluster.
#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    controller_id: Arc<str>,
    namespaces: Arc<BTreeSet<String>>,
}

impl Kubernetes {
    /// Connects by `KUBECONFIG` or the pod's service account, and checks that the CRDs are installed.
    /// No namespaces means all.
    pub async fn connect(controller_id: &str, namespaces: &BTreeSet<String>) -> Result<Self, Error> {
        let kubernetes = Self::unchecked(controller_id, namespaces).await?;
        kubernetes.check_crds().await?;
        Ok(kubernetes)
    }

    /// Like [`Self::connect`], but makes no request.
    pub async fn unchecked(controller_id: &str, namespaces: &BTreeSet<String>) -> Result<Self, Error> {
        let client = Client::try_default().await.map_err(|error| Error::Configuration(with_causes(&error)))?;
        Self::from_client(client, controller_id, namespaces)
    }

    /// Makes no request.
    pub fn from_client(client: Client, controller_id: &str, namespaces: &BTreeSet<String>) -> Result<Self, Error> {
        require_label("controller id", controller_id)?;
        namespaces.iter().try_for_each(|namespace| require_label("namespace", namespace))?;
        Ok(Self { client, controller_id: controller_id.into(), namespaces: Arc::new(namespaces.clone()) })
    }

    /// From here on, each request but a `GET` must pass the fence.
    pub fn behind(self, fence: Fence) -> Self {
        let (inner, namespace) = (self.client.clone(), self.client.default_namespace());
        let fenced = service_fn(move |request: http::Request<Body>| {
            let (inner, fence) = (inner.clone(), fence.clone());
            async move {
                let is_read = request.method() == http::Method::GET;
                let exchange = inner.send(request);
                let answer = if is_read { exchange.await } else { fence.pass(exchange).await? };
                answer.map_err(BoxError::from)
            }
        });
        Self { client: Client::new(fenced, namespace), ..self }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn controller_id(&self) -> &str {
        &self.controller_id
    }

    /// Empty for all.
    pub fn namespaces(&self) -> &BTreeSet<String> {
        &self.namespaces
    }

    pub async fn check_crds(&self) -> Result<(), Error> {
        let request = Request::new(format!("/apis/{API_VERSION}")).list(&ListParams::default());
        let served = match send::<APIResourceList>(&self.client, "discover", API_VERSION, request).await {
            Err(error) if error.code() == Some(404) => Vec::new(),
            outcome => outcome?.resources,
        };
        let missing: Vec<_> =
            [&LOAD_BALANCERS.resource, &PLACEMENTS.resource, &INSTALLATIONS.resource, &POLICIES.resource]
                .into_iter()
                .filter(|wanted| !served.iter().any(|resource| resource.name == wanted.plural))
                .map(|wanted| wanted.kind)
                .collect();
        if missing.is_empty() { Ok(()) } else { Err(Error::MissingCrds(missing.join(", "))) }
    }

    /// The UID of the `kube-system` namespace.
    pub async fn cluster_uid(&self) -> Result<String, Error> {
        let address = NAMESPACES.resource.cluster_object("kube-system");
        let namespace: MetadataObject = address.require(&self.client).await?;
        namespace.metadata.uid.ok_or_else(|| garbled("get", &address, "it has no UID"))
    }

    /// Starts the watches on the current tokio runtime. They end when the last clone of the handle is dropped.
    pub fn watch(&self, scope: Scope) -> Watched {
        Watched::start(self.clone(), scope)
    }

    /// Reads by plain lists. A view holds no workloads, so `scope.workloads` makes no difference.
    pub async fn read_once(&self, scope: Scope) -> Result<View, Error> {
        let store = Arc::new(Store::default());
        let feeds = feeds(self, Scope { workloads: false, ..scope }, &store);
        let lists: Vec<_> = feeds.into_iter().map(|feed| feed.list(self.client.clone())).collect();
        stream::iter(lists).buffered(LISTS_AT_ONCE).try_collect::<()>().await?;
        let view = store.lock().view();
        view.map_err(|reason| garbled("list", &"the cluster", &reason.0))
    }

    /// Sets `spec.approvedPlan` of the Installation.
    pub async fn approve(&self, plan_id: &str) -> Result<(), Error> {
        let address = INSTALLATIONS.resource.cluster_object(&self.controller_id);
        let spec = json!({"approvedPlan": plan_id});
        let write = async |write| address.write::<RecordObject>(&self.client, write).await.map(drop);
        let patch = || write(Write::Patch(json!({"spec": spec})));
        match patch().await {
            Err(error) if error.code() == Some(404) => {}
            outcome => return outcome,
        }
        match write(Write::Create(self.new_installation(&spec))).await {
            Err(error) if error.code() == Some(409) => patch().await,
            outcome => outcome,
        }
    }

    pub(crate) fn new_installation(&self, spec: &Value) -> Value {
        let id = self.controller_id();
        json!({"metadata": {"name": id, "labels": {CONTROLLER_LABEL: id}}, "spec": spec})
    }
}

fn garbled(verb: &'static str, object: &dyn std::fmt::Display, cause: &str) -> Error {
    Error::Garbled { verb, object: object.to_string(), cause: cause.to_owned() }
}
