//! Reads and writes the Lease by which replicas elect their leader. [`berth_core::election`] decides.

use std::fmt;
use std::time::Duration;

use berth_core::election::Sighting;
use berth_core::model::{ObjectName, Time};
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::watch;

use crate::api::{Address, Object, Wire, Write};
use crate::follow::Selection;
use crate::kinds::LEASES;
use crate::names::{CONTROLLER_LABEL, GROUP, require_label};
use crate::versions::watch_versions;
use crate::{Error, Kubernetes};

/// It prints as `Lease namespace/name`.
pub struct Lease {
    client: Client,
    address: Address,
    controller_id: String,
}

/// One version of the Lease. A write that is based on it fails on any other.
pub struct LeaseVersion(Object<LeaseSpec, IgnoredAny>);

impl LeaseVersion {
    pub fn sighting(&self) -> Sighting {
        let spec = self.0.spec.clone().unwrap_or_default();
        let seconds = spec.lease_duration_seconds.filter(|seconds| *seconds > 0);
        Sighting {
            holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
            duration: seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into())),
            version: self.0.version().to_owned(),
        }
    }
}

impl Kubernetes {
    /// With no namespace, it is in the pod's own or in that of the kubeconfig's context.
    pub fn lease(&self, namespace: Option<&str>) -> Result<Lease, Error> {
        let (namespace, id) = (namespace.unwrap_or(self.client().default_namespace()), self.controller_id());
        require_label("namespace", namespace)?;
        let address = LEASES.object(ObjectName::new(namespace, &format!("{id}.{GROUP}")));
        Ok(Lease { client: self.client().clone(), address, controller_id: id.to_owned() })
    }
}

impl Lease {
    pub async fn read(&self) -> Result<Option<LeaseVersion>, Error> {
        Ok(self.address.get(&self.client).await?.map(LeaseVersion))
    }

    /// Fires when it is created, changed or deleted, and when the watch has begun.
    pub fn changes(&self) -> watch::Receiver<()> {
        let ObjectName { namespace, name } = &self.address.name;
        watch_versions(self.client.clone(), Some(Selection::all(LEASES).within(namespace).named(name)))
    }

    /// Takes or renews it. With no version, it is created.
    pub async fn hold(
        &self,
        seen: Option<LeaseVersion>,
        holder: &str,
        duration: Duration,
        now: Time,
    ) -> Result<(), Error> {
        let (metadata, spec) = seen.map(|seen| (seen.0.metadata, seen.0.spec.unwrap_or_default())).unzip();
        let (mut spec, now) = (spec.unwrap_or_default(), Timestamp::from_millisecond(now.millis()).ok().map(MicroTime));
        if spec.holder_identity.as_deref() != Some(holder) {
            spec.holder_identity = Some(holder.to_owned());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(duration.as_secs().try_into().unwrap_or(i32::MAX));
        self.write(metadata, spec).await
    }

    /// Lets another take it at once.
    pub async fn release(&self, seen: LeaseVersion) -> Result<(), Error> {
        self.write(Some(seen.0.metadata), LeaseSpec { holder_identity: None, ..seen.0.spec.unwrap_or_default() }).await
    }

    async fn write(&self, existing: Option<ObjectMeta>, spec: LeaseSpec) -> Result<(), Error> {
        let write = if existing.is_some() { Write::Replace } else { Write::Create };
        let mut metadata =
            ObjectMeta { name: Some(self.address.name.name.to_string()), ..existing.unwrap_or_default() };
        metadata.labels.get_or_insert_default().insert(CONTROLLER_LABEL.to_owned(), self.controller_id.clone());
        match self.address.write::<IgnoredAny>(&self.client, write(json!({"metadata": metadata, "spec": spec}))).await {
            Err(error) if error.code() == Some(409) => Err(Error::Conflict { object: self.to_string() }),
            outcome => outcome.map(drop),
        }
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
