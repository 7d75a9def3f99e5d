//! `berth snapshot`, and the format of what it saves.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail};
use berth_aws::Failure;
use berth_cluster::View;
use berth_cluster::bounds::Bounds;
use berth_core::model::{Live, Nameable, PolicyObject, Snapshot};
use berth_core::plan::{Needs, Planner};
use serde::{Deserialize, Serialize};

use crate::exit::{bad_input, print};
use crate::site::Site;
use crate::terminal;

const API_VERSION: &str = "berth.dev/v1alpha1";
const KIND: &str = "Snapshot";
const MAX_BYTES: u64 = 256 << 20;
const MAX_VALUES: usize = 10_000_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<T> {
    api_version: String,
    kind: String,
    state: T,
}

pub async fn save(arguments: crate::cli::Snapshot) -> anyhow::Result<()> {
    let (state, _) = take(&Site::connect(&arguments.flags).await?).await?;
    let text =
        serde_json::to_string_pretty(&File { api_version: API_VERSION.into(), kind: KIND.into(), state })? + "\n";
    let Some(path) = &arguments.output else { return print(&text) };
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Fails where the picture would be partial. Certificates and what annotations can name are read even if no claim
/// needs them, for manifests that are tried on top, but then a failure only leaves them unknown.
pub async fn take(site: &Site) -> anyhow::Result<(Snapshot, BTreeMap<String, PolicyObject>)> {
    terminal::progress("reading the cluster");
    let mut view = site.kubernetes.read_once(site.scope()).await?;
    if let Some(fault) = view.unreadable_records.first() {
        bail!("{fault}");
    }
    let policies = std::mem::take(&mut view.policies);
    terminal::progress("reading the account");
    let (snapshot, outcome) = read_account(site, view, true).await;
    outcome.context("cannot read all of the AWS account")?;
    Ok((snapshot, policies))
}

/// Gives a failure beside the snapshot if that lacks something that its claims need.
pub async fn read_account(site: &Site, view: View, all_lists: bool) -> (Snapshot, Result<(), Failure>) {
    let snapshot = || site.snapshot(view.clone(), Live::default());
    let needs_now = || Planner::default().plan(&snapshot(), Err("none is needed to see what must be read")).needs;
    let needs = needs_now();
    site.want(&view.records, &Needs { certificates: true, ..needs.clone() });
    let read = site.account.read_all().await;

    // Which load balancers and listeners to ask about shows only once they are known.
    let mut extras = needs_now();
    extras.lookups.lists.extend(Nameable::ALL.into_iter().filter(|_| all_lists));
    site.want(&view.records, &extras);
    site.account.read_extras().await;

    let snapshot = snapshot();
    let inventory = &snapshot.inventory;
    let is_whole = inventory.region.get().is_ok()
        && inventory.security_groups.get().is_ok()
        && inventory.holdings.values().all(|holdings| holdings.unknown.is_none())
        && needs.zones.iter().all(|zone| inventory.hosted_zones.of(zone).is_ok())
        && (!needs.certificates || inventory.certificates.get().is_ok())
        && (!needs.auto_scaling_groups || inventory.auto_scaling_groups.get().is_ok());
    (snapshot, if is_whole { Ok(()) } else { read })
}

pub fn read(path: &Path) -> anyhow::Result<Snapshot> {
    let fault = |cause: String| bad_input(format!("{}: {cause}", path.display()));
    let not_one =
        |error: serde_json::Error| fault(format!("it is not a snapshot that `berth snapshot` saved: {error}"));
    let text = super::read_text(path, MAX_BYTES).map_err(fault)?;
    Bounds::with_values(MAX_VALUES).admit_json(&text).map_err(|excess| fault(excess.to_string()))?;
    let head: File<serde::de::IgnoredAny> = serde_json::from_str(&text).map_err(not_one)?;
    if (head.api_version.as_str(), head.kind.as_str()) != (API_VERSION, KIND) {
        return Err(fault(format!(
            "it is {:?} of {:?}; this Berth reads {KIND} of {API_VERSION}",
            head.kind, head.api_version
        )));
    }
    Ok(serde_json::from_str::<File<Snapshot>>(&text).map_err(not_one)?.state)
}
