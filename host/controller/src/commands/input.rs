//! Gathers what `plan` and `route` work on: manifests, live state or a snapshot, and a policy.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use berth_cluster::manifests;
use berth_core::forecast::{self, Forecast};
use berth_core::model::{Cluster, Installation, Known, Options, Snapshot};
use berth_core::policy::Policy;

use super::{live, snapshot};
use crate::cli::{Flags, Input};
use crate::exit::bad_input;
use crate::policies::{Loader, Wish, active};
use crate::site::Site;
use crate::terminal;

pub async fn forecast(input: &Input, flags: &Flags) -> anyhow::Result<Forecast> {
    let mut wish = Wish::from_flags(flags)?;
    let mut manifests = match input.files.is_empty() {
        true => Cluster::default(),
        false => read(&input.files)?,
    };
    let mut assumptions = Vec::new();
    let site = if input.live { Some(Site::connect(flags).await?) } else { None };
    let mut snapshot = match (&site, &input.snapshot) {
        (Some(site), _) => {
            let (snapshot, policies) = live::take(site).await?;
            match active(&policies) {
                Some((name, _)) if flags.policy.is_some() => assumptions.push(format!(
                    "the policy is {}, from --policy or --config, though the LoadBalancerPolicy {name} is active",
                    wish.source
                )),
                Some((_, object)) => {
                    wish = Wish::from_object(&object.spec).map_err(bad_input)?;
                    wish.settings = flags.policy_settings.clone().unwrap_or(wish.settings);
                }
                None => {}
            }
            snapshot
        }
        (None, Some(path)) => {
            let saved = snapshot::read(path)?;
            Snapshot { options: flags.options(saved.options.clone()), ..saved }
        }
        (None, None) => offline(flags, std::mem::take(&mut manifests), &mut assumptions),
    };
    apply(&mut snapshot, manifests);
    if site.is_some() || input.snapshot.is_some() {
        assumptions.extend(forecast::assume_unread(&mut snapshot));
    }

    terminal::progress("loading the policy");
    let loader = Loader::new(site.as_ref(), flags)?;
    let policy = loader.load(&wish).await.map_err(bad_input)?;
    if let Some(last) = snapshot.records.ledger.policy.as_ref().filter(|last| *last != policy.stamp())
        && flags.policy.is_none()
    {
        assumptions.push(format!(
            "the policy is {}, though {} ({}) with its settings last decided; --policy chooses",
            wish.source, last.name, last.digest
        ));
    }
    terminal::progress("planning");
    let mut forecast = tokio::task::spawn_blocking(move || forecast::forecast(&snapshot, &*policy)).await?;
    forecast.report.assumptions.splice(..0, assumptions);
    Ok(forecast)
}

/// A command that failed upstream in a pipe leaves no input, and that must not pass for a plan with nothing refused.
fn read(paths: &[PathBuf]) -> anyhow::Result<Cluster> {
    let manifests = manifests::read(paths).map_err(bad_input)?;
    if manifests.objects.is_empty() && manifests.ignored == 0 {
        let paths = berth_core::text::list(paths.iter().map(|path| path.display()));
        return Err(bad_input(format!("-f {paths}: there is no Kubernetes object in it")));
    }
    Ok(manifests.cluster)
}

/// A snapshot of manifests alone, with a sentence in `assumptions` for each thing that had to be made up.
pub fn offline(flags: &Flags, cluster: Cluster, assumptions: &mut Vec<String>) -> Snapshot {
    let cluster_id = flags.cluster_id.clone().unwrap_or_else(|| {
        assumptions.push("the cluster id is \"cluster\"; --cluster-id sets it".to_owned());
        "cluster".to_owned()
    });
    assumptions.push("nothing is built yet, and the VPC has subnets for both schemes".to_owned());
    let installation = Installation {
        cluster_uid: "assumed".to_owned(),
        controller_id: flags.controller_id.clone(),
        cluster_id,
        region: std::env::var("AWS_REGION").unwrap_or_else(|_| "us-east-1".to_owned()),
    };
    let mut snapshot =
        forecast::offline(SystemTime::now().into(), installation, flags.options(Options::default()), cluster);
    let hints = flags.hints(&snapshot.options);
    snapshot.network.security_groups = hints.security_groups;
    if !hints.subnets.is_empty() {
        snapshot.network.public_subnets = Known::Known(hints.subnets.clone());
        snapshot.network.internal_subnets = Known::Known(hints.subnets);
    }
    assumptions.extend(forecast::assume(&mut snapshot));
    snapshot
}

/// As `kubectl apply` would: what the API server and Berth have added to an object stays.
pub fn apply(snapshot: &mut Snapshot, manifests: Cluster) {
    let cluster = &mut snapshot.cluster;
    for (name, mut ingress) in manifests.ingresses {
        let new = Arc::make_mut(&mut ingress);
        new.created = snapshot.now;
        if let Some(old) = cluster.ingresses.get(&name) {
            (new.uid, new.created) = (old.uid.clone(), old.created);
            (new.finalizers, new.addresses) = (old.finalizers.clone(), old.addresses.clone());
            new.class_name = new.class_name.take().or_else(|| old.class_name.clone());
        }
        cluster.ingresses.insert(name, ingress);
    }
    for (name, mut service) in manifests.services {
        let (new, old) = (Arc::make_mut(&mut service), cluster.services.get(&name));
        new.allocate_node_ports(old.map(Arc::as_ref), &mut (30000..=u16::MAX));
        match (new.front.as_mut().map(Arc::make_mut), old.and_then(|old| old.front.as_ref())) {
            (Some(new), Some(old)) => {
                (new.uid, new.created) = (old.uid.clone(), old.created);
                (new.finalizers, new.addresses) = (old.finalizers.clone(), old.addresses.clone());
            }
            (Some(new), None) => new.created = snapshot.now,
            (None, _) => {}
        }
        cluster.services.insert(name, service);
    }
    cluster.classes.extend(manifests.classes);
    cluster.class_parameters.extend(manifests.class_parameters);
    cluster.namespaces.extend(manifests.namespaces);
}
