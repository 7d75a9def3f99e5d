//! Reads the cluster and the account once, for the commands that do not watch them.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use berth_aws::Failure;
use berth_cluster::{Scope, View};
use berth_core::model::{Live, Nameable, PolicyObject, Snapshot};
use berth_core::plan::{Needs, Planner};

use crate::site::Site;
use crate::terminal;

/// Fails where the picture would be partial. Certificates and what annotations can name are read even if no claim
/// needs them, for manifests that are tried on top, but then a failure only leaves them unknown.
pub async fn take(site: &Site) -> anyhow::Result<(Snapshot, BTreeMap<String, PolicyObject>)> {
    terminal::progress("reading the cluster");
    let mut view = site.kubernetes.read_once(Scope::EVERYTHING).await?;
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
