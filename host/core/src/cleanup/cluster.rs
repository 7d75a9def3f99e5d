//! What in a cluster is an installation's. Each thing goes after those that it is the evidence for.

use std::collections::{BTreeMap, BTreeSet};

use super::removal::{Entries, Entry};
use super::{RecordKind, Resource, Survey};
use crate::model::{Arn, ClaimId, Installation, LoadBalancerId, ObjectName, tags};
use crate::plan::finalizer;

#[derive(Clone, Debug, Default)]
pub struct Traces {
    /// Every Ingress and Service that has our finalizer or shows a host name.
    pub claims: BTreeMap<ClaimId, ClaimTrace>,
    pub records: BTreeMap<(RecordKind, ObjectName), RecordTrace>,
}

#[derive(Clone, Debug, Default)]
pub struct ClaimTrace {
    /// It has our finalizer.
    pub held: bool,
    pub addresses: Vec<String>,
}

/// As much as can be made out. A record that Berth cannot read is removed all the same.
#[derive(Clone, Debug, Default)]
pub struct RecordTrace {
    pub claim: Option<ClaimId>,
    /// Those that it is of, or is placed on.
    pub load_balancers: BTreeSet<LoadBalancerId>,
    pub arn: Option<Arn>,
    pub address: Option<String>,
}

impl Traces {
    pub fn arns(&self) -> impl Iterator<Item = &Arn> {
        self.records.values().filter_map(|record| record.arn.as_ref())
    }
}

/// Says so where the records speak of another region or account. All would look gone from here, and the records that
/// tell otherwise would be removed.
pub fn elsewhere(survey: &Survey, traces: &Traces) -> Option<String> {
    let part = |arn: &Arn, index| arn.as_str().split(':').nth(index).map(str::to_owned);
    let owners = survey.security_groups.values().filter_map(|group| group.owner.clone());
    let accounts: BTreeSet<_> = survey.load_balancers.keys().filter_map(|arn| part(arn, 4)).chain(owners).collect();
    traces.arns().find_map(|arn| {
        let (region, account) = (part(arn, 3)?, part(arn, 4)?);
        let is_here = region == survey.region && (accounts.is_empty() || accounts.contains(&account));
        (!is_here).then(|| {
            format!("its records name {arn}; set AWS_REGION to {region}, and use credentials of the account {account}")
        })
    })
}

pub(super) fn entries(installation: &Installation, survey: &Survey, traces: &Traces) -> Entries {
    let mut by_id: BTreeMap<LoadBalancerId, Vec<Resource>> = BTreeMap::new();
    for one in survey.load_balancers() {
        if let Some(id) = tags::owner(installation, &one.tags) {
            by_id.entry(id).or_default().push(Resource::LoadBalancer(one.arn.clone()));
        }
    }
    let serving = |record: &RecordTrace| -> Vec<Resource> {
        record.load_balancers.iter().filter_map(|id| by_id.get(id)).flatten().cloned().collect()
    };
    let placed: BTreeMap<_, _> = traces.records.values().filter_map(|it| Some((it.claim.as_ref()?, it))).collect();
    let recorded: BTreeSet<_> = traces.records.values().filter_map(|record| record.address.as_ref()).collect();

    let mut entries = Entries::new();
    let mut of_claim: BTreeMap<&ClaimId, BTreeSet<Resource>> = BTreeMap::new();
    for (claim, trace) in &traces.claims {
        let own = of_claim.entry(claim).or_default();
        own.extend(placed.get(claim).into_iter().flat_map(|record| serving(record)));
        for address in &trace.addresses {
            let mut entry = Entry::named(address);
            match survey.named(address) {
                Some(at) if tags::is_ours(installation, &at.tags) => {
                    entry.after.insert(Resource::LoadBalancer(at.arn.clone()));
                }
                None if recorded.contains(address) || (trace.held && survey.covers(address)) => {}
                // Among these is a load balancer that another controller has taken over.
                _ => continue,
            }
            let resource = Resource::Address { claim: claim.clone(), address: address.clone() };
            own.insert(resource.clone());
            entries.insert(resource, entry);
        }
        if trace.held {
            let entry = Entry { after: own.clone(), ..Entry::named(finalizer(&installation.controller_id)) };
            own.insert(Resource::Finalizer(claim.clone()));
            entries.insert(Resource::Finalizer(claim.clone()), entry);
        }
    }
    for ((kind, name), record) in &traces.records {
        let mut entry = Entry::named(&name.name);
        entry.after.extend(serving(record));
        match kind {
            RecordKind::Placement => {
                entry.after.extend(record.claim.iter().filter_map(|claim| of_claim.get(claim)).flatten().cloned());
            }
            RecordKind::ManagedLoadBalancer => {
                let shows_it = |it: &&Resource| matches!(it, Resource::Address { address, .. } if record.address.as_ref() == Some(address));
                entry.after.extend(entries.keys().filter(shows_it).cloned());
            }
            RecordKind::BerthInstallation => entry.after.extend(by_id.values().flatten().cloned()),
            RecordKind::Lease => {}
        }
        entries.insert(Resource::Record(*kind, name.clone()), entry);
    }
    entries
}
