//! Fills the inventory. A read that fails, or that is shown to be partial, changes nothing that was known.

mod auto_scaling;
mod certificates;
mod existing;
mod holdings;
mod listeners;
mod lists;
mod lookup;
mod security_groups;
mod survey;
mod sweep;
mod target_attributes;
mod zones;

use std::collections::BTreeMap;

use tokio::sync::Mutex;

pub(crate) use self::certificates::Cache as CertificateCache;
pub(crate) use self::holdings::{Listed, provisioning};
pub(crate) use self::sweep::PAGE_SIZE;
use crate::account::Account;
use crate::client::{Ids, Listing};
use crate::details::Detail;
use crate::failure::Result;

/// What each reader remembers to spare calls. Holding one also keeps two reads of its part from overlapping.
#[derive(Default)]
pub(crate) struct Caches {
    sweep: Mutex<sweep::Cache>,
    security_groups: Mutex<()>,
    pub certificates: Mutex<CertificateCache>,
    auto_scaling: Mutex<auto_scaling::Cache>,
    zones: zones::Turns,
    /// What each call of [`Account::list_all`] last showed.
    listed: Mutex<BTreeMap<&'static str, Ids>>,
}

impl Account {
    /// Reads everything once, certificates and Auto Scaling groups only if wanted. It returns the first failure, and
    /// the inventory holds whatever could be read all the same.
    pub async fn read_all(&self) -> Result<()> {
        let wanted = self.state().interests().clone();
        let certificates = wanted.certificates || wanted.awaiting_certificate;
        let existing = self.read_existing_target_groups().await.and(self.read_zones().await);
        let results = tokio::join!(
            self.sweep(false),
            self.read_security_groups(),
            async { if certificates { self.read_certificates().await } else { Ok(()) } },
            async { if wanted.auto_scaling_groups { self.read_auto_scaling_groups().await } else { Ok(()) } },
        );
        results.0.and_then(|holdings| holdings).and(results.1).and(results.2).and(results.3).and(existing)
    }

    /// Reads the wanted extras once. Those that fail are unknown in the inventory, with the reason.
    pub async fn read_extras(&self) {
        let lists = self.state().interests().lookups.lists.clone();
        let lists = futures::future::join_all(lists.into_iter().map(|kind| self.read_list(kind)));
        let details = [Detail::Attributes, Detail::Association, Detail::Capacity].map(|kind| self.read_due(kind));
        drop(tokio::join!(lists, futures::future::join_all(details)));
    }

    /// All that the region or the VPC holds of one kind, confirmed against the last such list. It is remembered by
    /// the call's name, so every caller of one call must ask for the same.
    async fn list_all<R: Listing>(&self, request: R) -> Result<Vec<R::Item>> {
        let listed = &self.shared.caches.listed;
        let known = listed.lock().await.get(R::CALL).cloned();
        let items = self.aws.list_confirmed(request, known.as_ref()).await?;
        let ids = R::ids(&items);
        listed.lock().await.insert(R::CALL, ids);
        Ok(items)
    }
}
