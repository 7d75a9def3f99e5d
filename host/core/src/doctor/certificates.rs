//! Judges the certificates that claims use or wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Check, Finding, held_up};
use crate::model::{Arn, ClaimId, Snapshot, Time};
use crate::plan::Plan;
use crate::text::{count, some};

/// ACM and cert-manager both renew well before this.
const SOON: Duration = Duration::from_secs(21 * 24 * 3600);

/// When each certificate expires, unless ACM has no such issued one. An error says why that is unknown.
pub type Described = BTreeMap<Arn, Result<Option<Time>, String>>;

fn in_use(plan: Option<&Plan>) -> BTreeMap<&Arn, BTreeSet<&ClaimId>> {
    let mut users: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (id, placement) in plan.into_iter().flat_map(|plan| &plan.records.placements) {
        for arn in placement.spec.configs().flat_map(|config| config.certificates()) {
            users.entry(arn).or_default().insert(id);
        }
    }
    // The others are IAM's, which Berth has no permission to read.
    users.retain(|arn, _| arn.as_str().split(':').nth(2) == Some("acm"));
    users
}

fn listed(snapshot: &Snapshot) -> BTreeMap<&Arn, Time> {
    let inventory = &snapshot.inventory;
    let issued = inventory.certificates.get().into_iter().flat_map(|all| all.iter()).map(|it| (&it.arn, it.expires));
    issued
        .chain(inventory.imports.get().into_iter().flat_map(|all| all.iter()).map(|it| (&it.arn, it.expires)))
        .collect()
}

/// Those in use that must be described one by one, since the inventory holds only what discovery may choose.
pub fn unlisted_certificates(snapshot: &Snapshot, plan: Option<&Plan>) -> Vec<Arn> {
    let listed = listed(snapshot);
    in_use(plan).into_keys().filter(|arn| !listed.contains_key(arn)).cloned().collect()
}

/// Gives none while ACM cannot be listed.
pub fn certificates(snapshot: &Snapshot, plan: Option<&Plan>, described: &Described) -> Vec<Finding> {
    const REPLACE: &str = "renew it, or name another in the annotation";
    let check = Check::Certificates;
    let Ok(issued) = snapshot.inventory.certificates.get() else { return Vec::new() };
    let waiting = held_up(plan, "WaitingForCertificate");
    let mut faults: Vec<_> = waiting.map(|(id, why)| check.failed_with_advice(format!("{id}: {why}"))).collect();
    let (listed, in_use) = (listed(snapshot), in_use(plan));
    for (arn, users) in &in_use {
        let it = format!("{arn}, which serves {},", some(users));
        let expiry = listed.get(arn).map(|expires| Ok(Some(*expires))).or_else(|| described.get(*arn).cloned());
        faults.extend(match expiry {
            Some(Ok(Some(at))) if at <= snapshot.now => Some(check.failed(format!("{it} expired at {at}"), REPLACE)),
            Some(Ok(Some(at))) if at <= snapshot.now + SOON => {
                Some(check.warning(format!("{it} expires at {at}"), REPLACE))
            }
            Some(Ok(None)) => Some(check.failed(
                format!("{it} is not an issued certificate in {}", snapshot.installation.region),
                "finish its validation, or name one that ACM has issued in this account and region",
            )),
            Some(Err(why)) => Some(check.warning(
                format!("{it} cannot be looked up: {why}"),
                "check the ARN, and allow acm:DescribeCertificate",
            )),
            Some(Ok(Some(_))) | None => None,
        });
    }
    check.unless(faults, format!("{} to choose from; {} in use", count(issued.len(), "certificate"), in_use.len()))
}
