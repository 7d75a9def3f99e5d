//! What other controllers have in the cluster, and the writes by which `berth adopt` takes their place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_core::adopt::{Binding, ClusterWrite, GATE_PREFIX, LEASE, Lease, POD_LABEL, Rivals, WEBHOOK_DOMAIN};
use berth_core::model::{ObjectName, ServiceRef, Time};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{Patch, Preconditions};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::api::{Address, Resource, Wire, Write, items};
use crate::follow::{Follower, Selection, Update};
use crate::kinds::{LEASES, PODS, object_of, resource};
use crate::names::{CONTROLLER_LABEL, finalizer};
use crate::{Error, Kubernetes, Watched};

const BINDINGS: Resource = resource("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", "targetgroupbindings");
const BINDING_FINALIZER: &str = "elbv2.k8s.aws/resources";
const WEBHOOKS: [Resource; 2] = [
    resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    resource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
];

/// An object of any of these kinds.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Any {
    metadata: ObjectMeta,
    spec: Value,
    status: Value,
    webhooks: Value,
}

impl Wire for Any {
    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}

impl Follower<Any> for Vec<Any> {
    fn update(&mut self, update: Update<Any>) {
        if let Update::Page(page) = update {
            self.extend(page);
        }
    }
}

impl Kubernetes {
    pub async fn rivals(&self) -> Result<Rivals, Error> {
        let mut leases = self.list_any(Selection::all(LEASES).named(LEASE)).await?;
        leases.extend(self.list_any(Selection::all(LEASES).labelled(CONTROLLER_LABEL.to_owned())).await?);
        let pods = self.list_any(Selection::all(PODS.resource).labelled(POD_LABEL.to_owned())).await?;
        let running = pods.iter().filter(|pod| !matches!(pod.status["phase"].as_str(), Some("Succeeded" | "Failed")));
        let mut rivals = Rivals {
            leases: leases.iter().filter_map(lease).collect(),
            pods: running.map(Wire::name).collect(),
            bindings: self.bindings().await?,
            webhooks: Vec::new(),
        };
        let blocks = |hook: &Value| {
            hook["name"].as_str().is_some_and(|name| name.ends_with(WEBHOOK_DOMAIN))
                && hook["failurePolicy"] != "Ignore"
        };
        for kind in WEBHOOKS {
            let all = self.list_any(Selection::all(kind)).await?;
            let blocking = all.iter().filter(|object| items(&object.webhooks).iter().any(blocks));
            rivals.webhooks.extend(blocking.map(|object| kind.object(object.name()).to_string()));
        }
        Ok(rivals)
    }

    async fn list_any(&self, selection: Selection) -> Result<Vec<Any>, Error> {
        let mut all = Vec::new();
        selection.list(self.client(), &mut all).await.map(|_| all)
    }

    async fn bindings(&self) -> Result<BTreeMap<ObjectName, Binding>, Error> {
        let objects = match self.list_any(Selection::all(BINDINGS)).await {
            Err(error) if error.code() == Some(404) => Vec::new(),
            outcome => outcome?,
        };
        let mut bindings: BTreeMap<_, _> =
            objects.iter().filter_map(|it| Some((it.name(), binding(&it.spec)?))).collect();
        for namespace in bindings.keys().map(|name| name.namespace.clone()).collect::<BTreeSet<_>>() {
            for pod in self.list_any(Selection::all(PODS.resource).within(&namespace)).await? {
                for gate in closed_gates(&pod).filter_map(|gate| gate.strip_prefix(GATE_PREFIX)) {
                    let Some(binding) = bindings.get_mut(&ObjectName::new(&namespace, gate)) else { continue };
                    binding.waiting.insert(pod.name(), pod.status["podIP"].as_str().and_then(|it| it.parse().ok()));
                }
            }
        }
        Ok(bindings)
    }

    /// Holds only for the version that it reads. An object that is gone is success.
    async fn edit_finalizers(&self, address: &Address, edit: impl FnOnce(&mut Vec<String>)) -> Result<(), Error> {
        let Some(Any { metadata, .. }) = address.get(self.client()).await? else { return Ok(()) };
        let mut finalizers = metadata.finalizers.unwrap_or_default();
        edit(&mut finalizers);
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        match address.write::<IgnoredAny>(self.client(), Write::Patch(patch)).await {
            Err(error) if error.code() == Some(409) => Err(Error::Conflict { object: address.to_string() }),
            outcome => unless_gone(outcome),
        }
    }
}

impl Watched {
    pub async fn adopt(&self, write: &ClusterWrite) -> Result<(), Error> {
        let (kubernetes, client) = (&self.kubernetes, self.kubernetes.client());
        match write {
            ClusterWrite::RecordLoadBalancer(id, record) => self.put_load_balancer(id, record).await,
            ClusterWrite::RecordPlacement(claim, placement) => self.put_placement(claim, placement).await,
            ClusterWrite::SwapFinalizers(claim, theirs) => {
                let ours = finalizer(kubernetes.controller_id());
                let swap = |all: &mut Vec<String>| {
                    all.retain(|name| !theirs.contains(name) && *name != ours);
                    all.push(ours.clone());
                };
                kubernetes.edit_finalizers(&object_of(claim), swap).await
            }
            ClusterWrite::OpenGate(pod, gate) => {
                let patch = Patch::Strategic(json!({"status": {"conditions": [{"type": gate, "status": "True"}]}}));
                unless_gone(PODS.resource.object(pod.clone()).write(client, Write::PatchStatus(patch)).await)
            }
            ClusterWrite::DeleteBinding(name) => {
                let address = BINDINGS.object(name.clone());
                kubernetes.edit_finalizers(&address, |all| all.retain(|name| name != BINDING_FINALIZER)).await?;
                unless_gone(address.write(client, Write::Delete(Preconditions::default())).await)
            }
        }
    }
}

fn unless_gone(outcome: Result<IgnoredAny, Error>) -> Result<(), Error> {
    match outcome {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}

fn lease(object: &Any) -> Option<Lease> {
    let spec = &object.spec;
    spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let renewed = Time::deserialize(&spec["renewTime"]).ok()?;
    let ends = renewed + Duration::from_secs(spec["leaseDurationSeconds"].as_u64()?);
    let controller = object.metadata.labels.as_ref().and_then(|labels| labels.get(CONTROLLER_LABEL)).cloned();
    Some(Lease { name: object.name(), controller, ends })
}

fn binding(spec: &Value) -> Option<Binding> {
    let text = |key: &str| spec[key].as_str().filter(|text| !text.is_empty());
    let (service, port) = (spec["serviceRef"]["name"].as_str()?.to_owned(), &spec["serviceRef"]["port"]);
    let port = port.as_str().map_or_else(|| port.to_string(), str::to_owned);
    let target_group = text("targetGroupARN").or(text("targetGroupName"))?.into();
    Some(Binding { target_group, service: ServiceRef { service, port }, waiting: BTreeMap::new() })
}

fn closed_gates(pod: &Any) -> impl Iterator<Item = &str> {
    let is_open =
        |gate: &str| items(&pod.status["conditions"]).iter().any(|it| it["type"] == gate && it["status"] == "True");
    let gates = items(&pod.spec["readinessGates"]).iter().filter_map(|gate| gate["conditionType"].as_str());
    gates.filter(move |gate| pod.metadata.deletion_timestamp.is_none() && !is_open(gate))
}
