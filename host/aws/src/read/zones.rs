//! Finds the hosted zones that `--route53-zone` names, and reads their records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_route53::types::RrType;
use berth_core::model::{Known, Zone, ZoneId, ZoneRef};
use futures::future::join_all;
use tokio::sync::OwnedMutexGuard;

use crate::account::Account;
use crate::client::Aws;
use crate::failure::{Failure, Result, found};
use crate::shapes::route53;

const LIST: &str = "ListResourceRecordSets";

/// A zone is read page by page, so a write in between would be half seen. Reads and writes take turns.
#[derive(Default)]
pub(super) struct Turns(Mutex<BTreeMap<ZoneId, Arc<tokio::sync::Mutex<()>>>>);

impl Account {
    pub(crate) async fn turn_at(&self, zone: &ZoneId) -> OwnedMutexGuard<()> {
        let turns = &self.shared.caches.zones.0;
        let turn = turns.lock().unwrap_or_else(PoisonError::into_inner).entry(zone.clone()).or_default().clone();
        turn.lock_owned().await
    }

    pub(crate) async fn read_zones(&self) -> Result<()> {
        let wanted = self.state().interests().zones.clone();
        let reads = wanted.iter().map(|wanted| async move {
            let read = self.find_zones(wanted).await;
            self.state().edit_zones(|all| match &read {
                Ok(ids) => drop(all.found.insert(wanted.clone(), Known::Known(ids.clone()))),
                Err(_) if all.of(wanted).is_ok() => {}
                Err(failure) => drop(all.found.insert(wanted.clone(), Known::Unknown(failure.to_string()))),
            });
            read.map(drop)
        });
        join_all(reads).await.into_iter().collect()
    }

    /// Reads the zones in which a write has failed.
    pub(crate) async fn read_doubted_zones(&self) -> Result<()> {
        let all = self.inventory().hosted_zones;
        let doubted = all.zones.iter().filter(|(_, zone)| zone.doubt.is_some());
        let reads = doubted.map(|(id, zone)| self.read_zone(id, zone.name.clone(), zone.private, 0));
        join_all(reads).await.into_iter().try_for_each(|read| read.map(drop))
    }

    async fn find_zones(&self, wanted: &ZoneRef) -> Result<BTreeSet<ZoneId>> {
        let client = &self.aws.sdk.route53;
        // One that a list omits is asked for before it counts as gone.
        let mut candidates = self.inventory().hosted_zones.of(wanted).cloned().unwrap_or_default();
        candidates.extend(wanted.id());
        if let Some(domain) = wanted.domain() {
            let all = self.list_all(client.list_hosted_zones()).await?;
            candidates.extend(all.iter().filter(|zone| route53::name(&zone.name) == domain).map(route53::zone_id));
        }
        let mut ids = BTreeSet::new();
        for id in candidates {
            let Some(reply) = found(self.aws.send(client.get_hosted_zone().id(id.as_str())).await)? else { continue };
            let zone = reply.hosted_zone().ok_or_else(|| Failure::incomplete("GetHostedZone", "the zone"))?;
            let private = zone.config().is_some_and(|config| config.private_zone);
            let is_here = reply.vpcs().iter().any(|vpc| vpc.vpc_id() == Some(self.shared.network.vpc_id.as_str()));
            let counts = !private || is_here || wanted.id().is_some();
            let size = zone.resource_record_set_count.and_then(|count| count.try_into().ok()).unwrap_or(0);
            if counts && self.read_zone(&id, route53::name(&zone.name), private, size).await? {
                ids.insert(id);
            }
        }
        Ok(ids)
    }

    /// False if the zone is gone. `size` is the number of record sets that it is said to have, or 0.
    async fn read_zone(&self, id: &ZoneId, name: String, private: bool, size: usize) -> Result<bool> {
        let _turn = self.turn_at(id).await;
        let read = found(self.confirmed_records(id, Zone { name, private, ..Zone::default() }, size).await);
        let outcome = read.as_ref().map(Option::is_some).map_err(Failure::clone);
        self.state().edit_zones(|all| match read {
            Ok(Some(zone)) => drop(all.zones.insert(id.clone(), Arc::new(zone))),
            Ok(None) => drop(all.zones.remove(id)),
            Err(failure) => {
                if let Some(zone) = all.zones.get_mut(id).filter(|zone| zone.doubt.is_some()) {
                    Arc::make_mut(zone).doubt = Some(failure.to_string());
                }
            }
        });
        outcome
    }

    /// A listing that is too short, or that lacks a known record, is made again. What either shows counts.
    async fn confirmed_records(&self, id: &ZoneId, mut zone: Zone, size: usize) -> Result<Zone> {
        let shown = self.aws.add_records(id, &mut zone).await?;
        let held = self.inventory().hosted_zones.zones.get(id).cloned().unwrap_or_default();
        let has_lost = held.records.iter().any(|(name, sets)| sets.keys().any(|kind| zone.get(name, *kind).is_none()));
        if shown < size || has_lost {
            self.aws.add_records(id, &mut zone).await?;
        }
        Ok(zone)
    }
}

impl Aws {
    /// For a caller with nothing to hold a listing against.
    pub(crate) async fn records_listed_twice(&self, id: &ZoneId, mut zone: Zone) -> Result<Zone> {
        self.add_records(id, &mut zone).await?;
        self.add_records(id, &mut zone).await?;
        Ok(zone)
    }

    /// Gives the number of record sets listed, of whatever type.
    async fn add_records(&self, id: &ZoneId, zone: &mut Zone) -> Result<usize> {
        let (mut start, mut has_soa, mut shown) = ((None, None, None), false, 0);
        loop {
            let (name, kind, identifier) = start.clone();
            let request = self.sdk.route53.list_resource_record_sets().hosted_zone_id(id.as_str());
            let request = request.set_start_record_name(name).set_start_record_type(kind);
            let page = self.send(request.set_start_record_identifier(identifier)).await?;
            // A zone is never empty, and a later page is asked for by the name of a record that is on it.
            if page.resource_record_sets.is_empty() {
                return Err(Failure::incomplete(LIST, "a page of records"));
            }
            shown += page.resource_record_sets.len();
            has_soa |= page.resource_record_sets.iter().any(|set| set.r#type == RrType::Soa);
            page.resource_record_sets.iter().filter_map(route53::record_set).for_each(|set| zone.insert(set));
            if !page.is_truncated {
                // Every zone has one, so a list without it is not whole.
                return if has_soa { Ok(shown) } else { Err(Failure::incomplete(LIST, "the zone's SOA record")) };
            }
            let next = (page.next_record_name, page.next_record_type, page.next_record_identifier);
            if next.0.is_none() || next == start {
                return Err(Failure::incomplete(LIST, "the start of the next page"));
            }
            start = next;
        }
    }
}
