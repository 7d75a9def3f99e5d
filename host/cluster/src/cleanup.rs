//! The reads and writes of `berth cleanup`. They need no cache, and no CRD: those may have been deleted already.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_core::cleanup::{self, ClaimTrace, RecordKind, RecordTrace, State, Traces};
use berth_core::model::{ClaimId, ObjectName};
use kube::api::{Patch, Preconditions};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::{Address, Object, Resource, Wire, Write, items};
use crate::follow::{Follower, Selection, Update};
use crate::kinds::{INGRESSES, INSTALLATIONS, LEASES, LOAD_BALANCERS, PLACEMENTS, SERVICES, object_of};
use crate::names::{CONTROLLER_LABEL, finalizer};
use crate::records::RecordObject;
use crate::{Error, Kubernetes};

const LEASE_POLL: Duration = Duration::from_millis(250);

/// Any object, less its spec.
type Bare = Object<IgnoredAny, Value>;

/// One installation's traces in a cluster, over all namespaces.
pub struct Remains {
    kubernetes: Kubernetes,
    /// The versions of Leases whose holder has been seen to be dead.
    lapsed: BTreeSet<String>,
}

impl Remains {
    /// Also gives the UID of `kube-system`, which tells whether this is the installation's cluster.
    pub async fn connect(controller_id: &str) -> Result<(Self, String), Error> {
        let kubernetes = Kubernetes::unchecked(controller_id, &BTreeSet::new()).await?;
        let uid = kubernetes.cluster_uid().await?;
        Ok((Self { kubernetes, lapsed: BTreeSet::new() }, uid))
    }

    pub async fn read(&self) -> Result<Traces, Error> {
        let (mut traces, ours) = (Traces::default(), finalizer(self.kubernetes.controller_id()));
        for resource in [INGRESSES.resource, SERVICES.resource] {
            self.each(Selection::all(resource), |object: Bare| {
                let held = object.metadata.finalizers.iter().flatten().any(|name| *name == ours);
                let addresses: Vec<_> = published(&object).iter().filter_map(|it| text(&it["hostname"])).collect();
                if held || !addresses.is_empty() {
                    let claim = format!("{}/{}", resource.kind, object.name());
                    traces.claims.insert(claim.into(), ClaimTrace { held, addresses });
                }
            })
            .await?;
        }
        use RecordKind::{BerthInstallation, Lease, ManagedLoadBalancer, Placement};
        for kind in [Placement, ManagedLoadBalancer, BerthInstallation, Lease] {
            self.each(self.ours(kind), |object: RecordObject| {
                traces.records.insert((kind, object.name()), trace(kind, object));
            })
            .await?;
        }
        Ok(traces)
    }

    /// Names a controller that holds the installation's Lease. Clocks may differ, so a holder counts as dead only once
    /// the Lease has been seen to stay the same for its whole duration.
    pub async fn leader(&mut self) -> Result<Option<String>, Error> {
        let mut first_seen: BTreeMap<ObjectName, (String, Instant)> = BTreeMap::new();
        loop {
            let (mut leases, asked) = (Vec::new(), Instant::now());
            self.each(self.ours(RecordKind::Lease), |lease: RecordObject| leases.push(lease)).await?;
            let mut is_in_doubt = false;
            for lease in leases {
                let (name, version) = (lease.name(), lease.version().to_owned());
                let spec = lease.spec.unwrap_or_default();
                let holder =
                    text(&spec["holderIdentity"]).filter(|it| !it.is_empty() && !self.lapsed.contains(&version));
                let Some(holder) = holder else { continue };
                let (first, since) = first_seen.entry(name.clone()).or_insert((version.clone(), Instant::now()));
                if *first != version {
                    return Ok(Some(format!("{holder} holds the Lease {name}")));
                }
                let duration = Duration::from_secs(spec["leaseDurationSeconds"].as_u64().unwrap_or_default());
                if asked.saturating_duration_since(*since) > duration {
                    self.lapsed.insert(version);
                } else {
                    is_in_doubt = true;
                }
            }
            if !is_in_doubt {
                return Ok(None);
            }
            sleep(LEASE_POLL).await;
        }
    }

    /// What is gone already counts as removed.
    pub async fn remove(&self, resource: &cleanup::Resource) -> State {
        let outcome = match resource {
            cleanup::Resource::Address { claim, address } => self.withdraw(&object_of(claim), address).await,
            cleanup::Resource::Finalizer(claim) => self.release(&object_of(claim)).await,
            cleanup::Resource::Record(kind, name) => self.delete(&resource_of(*kind).object(name.clone())).await,
            _ => return State::Failed("it is not in the cluster".to_owned()),
        };
        let Err(error) = outcome else { return State::Removed };
        match error.code() {
            Some(404) => State::Removed,
            Some(409 | 429 | 500..) | None => State::Busy(error.to_string()),
            Some(_) => State::Failed(error.to_string()),
        }
    }

    async fn withdraw(&self, address: &Address, hostname: &str) -> Result<(), Error> {
        let Some(object) = address.get::<Bare>(self.kubernetes.client()).await? else { return Ok(()) };
        let others: Vec<_> = published(&object).iter().filter(|entry| entry["hostname"] != hostname).collect();
        if others.len() == published(&object).len() {
            return Ok(());
        }
        let status = json!({"loadBalancer": {"ingress": Some(others).filter(|all| !all.is_empty())}});
        let patch = json!({"metadata": {"resourceVersion": object.version()}, "status": status});
        self.write(address, Write::PatchStatus(Patch::Merge(patch))).await
    }

    async fn release(&self, address: &Address) -> Result<(), Error> {
        let Some(object) = address.get::<Bare>(self.kubernetes.client()).await? else { return Ok(()) };
        let ours = finalizer(self.kubernetes.controller_id());
        let (held, others): (Vec<_>, Vec<_>) = object.metadata.finalizers.iter().flatten().partition(|it| **it == ours);
        if held.is_empty() {
            return Ok(());
        }
        let metadata = json!({"resourceVersion": object.version(), "finalizers": others});
        self.write(address, Write::Patch(json!({"metadata": metadata}))).await
    }

    async fn delete(&self, address: &Address) -> Result<(), Error> {
        self.release(address).await?;
        self.write(address, Write::Delete(Preconditions::default())).await
    }

    async fn write(&self, address: &Address, write: Write) -> Result<(), Error> {
        address.write::<IgnoredAny>(self.kubernetes.client(), write).await.map(drop)
    }

    fn ours(&self, kind: RecordKind) -> Selection {
        let (all, id) = (Selection::all(resource_of(kind)), self.kubernetes.controller_id());
        match kind {
            RecordKind::BerthInstallation => all.named(id),
            _ => all.labelled(format!("{CONTROLLER_LABEL}={id}")),
        }
    }

    /// A kind whose CRD is gone has no objects.
    async fn each<O: Wire>(&self, selection: Selection, take: impl FnMut(O) + Send) -> Result<(), Error> {
        match selection.list(self.kubernetes.client(), &mut Each(take)).await {
            Ok(_) | Err(Error::MissingCrds(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

struct Each<F>(F);

impl<O, F: FnMut(O) + Send> Follower<O> for Each<F> {
    fn update(&mut self, update: Update<O>) {
        if let Update::Page(objects) = update {
            objects.into_iter().for_each(&mut self.0);
        }
    }
}

fn resource_of(kind: RecordKind) -> Resource {
    match kind {
        RecordKind::Placement => PLACEMENTS.resource,
        RecordKind::ManagedLoadBalancer => LOAD_BALANCERS.resource,
        RecordKind::BerthInstallation => INSTALLATIONS.resource,
        RecordKind::Lease => LEASES,
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn published(object: &Bare) -> &[Value] {
    object.status.as_ref().map_or(&[], |status| items(&status["loadBalancer"]["ingress"]))
}

/// Field by field, so that one that cannot be read hides no other.
fn trace(kind: RecordKind, object: RecordObject) -> RecordTrace {
    let name = object.name();
    let (spec, status) = (object.spec.unwrap_or_default(), object.status.unwrap_or_default());
    match kind {
        RecordKind::Placement => {
            let left = items(&spec["leaving"]).iter().map(|old| &old["loadBalancer"]);
            let sides = left.chain(items(&spec["ride"]["loadBalancers"])).chain([&spec["loadBalancer"]]);
            RecordTrace {
                // Whoever may write Placements in one namespace does not speak for the claims of another.
                claim: text(&spec["claim"]).map(ClaimId::from).filter(|claim| claim.namespace() == name.namespace),
                load_balancers: sides.filter_map(text).map(Into::into).collect(),
                arn: None,
                address: text(&status["address"]),
            }
        }
        RecordKind::ManagedLoadBalancer => RecordTrace {
            claim: None,
            load_balancers: [name.name.as_str().into()].into(),
            arn: text(&spec["arn"]).map(Into::into),
            address: text(&status["dnsName"]),
        },
        RecordKind::BerthInstallation | RecordKind::Lease => RecordTrace::default(),
    }
}
