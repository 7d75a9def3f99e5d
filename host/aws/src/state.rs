//! The inventory, with the bookkeeping that keeps reads and writes from undoing each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::{
    Arn, AutoScalingGroups, Certificate, Extras, Holdings, Inventory, Known, LoadBalancerId, NOT_READ_YET, Quotas,
    Region, SecurityGroup, SecurityGroupId, TargetGroupName,
};
use tokio::time::Instant;

use crate::account::Interests;
use crate::details::Schedules;
use crate::failure::Result;
use crate::read::Listed;
use crate::recent::{GRACE, MEMORY, Recent};
use crate::succession::Succession;

#[derive(Default)]
pub(crate) struct State {
    inventory: Inventory,
    interests: Interests,
    pub lanes: BTreeMap<LoadBalancerId, LaneState>,
    pub recent: Recent,
    /// A write to a security group may not have done what the inventory says.
    pub security_groups_in_doubt: bool,
    pub auto_scaling_in_doubt: bool,
    /// When the tags of each security group were last written.
    pub retagged: BTreeMap<SecurityGroupId, Instant>,
    pub schedules: Schedules,
    pub succession: Succession,
    pub news: News,
    /// Orders the writes and reads of holdings. Instants would not: two can be equal.
    version: u64,
}

/// What has changed since the state was locked.
#[derive(Default)]
pub(crate) struct News {
    pub inventory: bool,
    pub schedule: bool,
}

#[derive(Default)]
pub(crate) struct LaneState {
    /// How many writes are under way.
    pub writing: usize,
    pub written: Option<Instant>,
    version: u64,
    /// When its holdings should be read, apart from sweeps.
    pub due: Option<Instant>,
    pub failed_reads: u32,
    /// Counts the reads, so that its target groups can take turns at having their attributes read.
    pub turn: usize,
    /// What may be ours though the inventory lacks it, and until when to look for it.
    pub leads: BTreeMap<Lead, Instant>,
    /// What the first sweep listed of it and left to be read, and when that sweep began.
    pub listed: Option<(Listed, Began)>,
    /// Something waits for that read.
    pub is_awaited: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lead {
    LoadBalancer(String),
    TargetGroup(String),
}

/// The moment at which a read began.
#[derive(Clone, Copy)]
pub(crate) struct Began {
    pub at: Instant,
    version: u64,
}

/// A part of the inventory that is read as a whole.
pub(crate) trait Part: Clone + PartialEq {
    fn of(inventory: &mut Inventory) -> &mut Known<Arc<Self>>;
}

macro_rules! parts {
    ($($field:ident: $part:ty,)+) => {$(
        impl Part for $part {
            fn of(inventory: &mut Inventory) -> &mut Known<Arc<Self>> {
                &mut inventory.$field
            }
        }
    )+};
}

pub(crate) type SecurityGroups = BTreeMap<SecurityGroupId, SecurityGroup>;

parts! {
    region: Region,
    security_groups: SecurityGroups,
    certificates: Vec<Certificate>,
    imports: Vec<berth_core::model::Import>,
    auto_scaling_groups: AutoScalingGroups,
}

fn replace<T: PartialEq>(slot: &mut T, value: T, news: &mut News) {
    if *slot != value {
        *slot = value;
        news.inventory = true;
    }
}

impl State {
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    pub fn start_from(&mut self, inventory: Inventory) {
        replace(&mut self.inventory, inventory, &mut self.news);
    }

    /// These holdings are no longer inherited.
    pub fn verified(&mut self, id: &LoadBalancerId) {
        self.news.inventory |= self.inventory.inherited.remove(id);
    }

    pub fn interests(&self) -> &Interests {
        &self.interests
    }

    pub fn want(&mut self, interests: Interests) {
        if interests == self.interests {
            return;
        }
        for (id, arn) in &interests.load_balancer_arns {
            let accounted_for = self.recorded(id) == Some(arn)
                || self.lanes.get(id).is_some_and(|lane| lane.listed.is_some())
                || self.holdings(id).load_balancer.as_ref().is_some_and(|held| held.arn == *arn)
                || self.recent.is_gone(arn.as_str(), Instant::now());
            if !accounted_for {
                self.doubt(id, NOT_READ_YET.to_owned());
            }
        }
        for (id, name) in &interests.adopted_target_groups - &self.interests.adopted_target_groups {
            if !self.holdings(&id).target_groups.contains_key(&name) {
                self.outdate_reads(&id);
                self.doubt(&id, NOT_READ_YET.to_owned());
            }
        }
        self.keep_details(&interests.lookups);
        self.interests = interests;
        self.news.schedule = true;
    }

    pub fn recorded(&self, id: &LoadBalancerId) -> Option<&Arn> {
        self.interests.load_balancer_arns.get(id)
    }

    pub fn part<P: Part>(&mut self) -> Option<Arc<P>> {
        P::of(&mut self.inventory).get().ok().cloned()
    }

    /// Stores the result of a read. After a failure the last value stays.
    pub fn store<P: Part>(&mut self, read: Result<P>) -> Result<()> {
        let slot = P::of(&mut self.inventory);
        match read {
            Ok(part) => replace(slot, Known::Known(Arc::new(part)), &mut self.news),
            Err(failure) => {
                if slot.get().is_err() {
                    replace(slot, Known::Unknown(failure.to_string()), &mut self.news);
                }
                return Err(failure);
            }
        }
        Ok(())
    }

    /// Does nothing while the part is unknown.
    pub fn edit<P: Part>(&mut self, edit: impl FnOnce(&mut P)) {
        if let Known::Known(slot) = P::of(&mut self.inventory) {
            let mut part = P::clone(slot);
            edit(&mut part);
            replace(slot, Arc::new(part), &mut self.news);
        }
    }

    /// Stops imports and their deletion until ACM has been read again.
    pub fn doubt_imports(&mut self, reason: String) {
        replace(&mut self.inventory.imports, Known::Unknown(reason), &mut self.news);
    }

    pub fn imports_are_in_doubt(&self) -> bool {
        self.inventory.certificates.get().is_ok() && self.inventory.imports.get().is_err()
    }

    pub fn set_existing_target_groups(&mut self, found: BTreeMap<TargetGroupName, Known<Option<Arn>>>) {
        replace(&mut self.inventory.existing_target_groups, Arc::new(found), &mut self.news);
    }

    pub fn edit_extras(&mut self, edit: impl FnOnce(&mut Extras)) {
        let mut extras = self.inventory.extras.clone();
        edit(&mut extras);
        replace(&mut self.inventory.extras, extras, &mut self.news);
    }

    pub fn edit_zones(&mut self, edit: impl FnOnce(&mut berth_core::model::HostedZones)) {
        let mut zones = self.inventory.hosted_zones.clone();
        edit(Arc::make_mut(&mut zones));
        replace(&mut self.inventory.hosted_zones, zones, &mut self.news);
    }

    pub fn set_quotas(&mut self, quotas: Quotas) {
        replace(&mut self.inventory.quotas, quotas, &mut self.news);
    }

    pub fn holdings(&self, id: &LoadBalancerId) -> Arc<Holdings> {
        self.inventory.holdings.get(id).cloned().unwrap_or_default()
    }

    pub fn edit_holdings(&mut self, id: &LoadBalancerId, edit: impl FnOnce(&mut Holdings)) {
        let old = self.holdings(id);
        let mut new = Holdings::clone(&old);
        edit(&mut new);
        if new == *old {
            return;
        }
        self.news.inventory = true;
        self.inventory.lapses.note(&old, &new);
        if new == Holdings::default() {
            self.inventory.holdings.remove(id);
        } else {
            self.inventory.holdings.insert(id.clone(), Arc::new(new));
        }
    }

    pub fn lane(&mut self, id: &LoadBalancerId) -> &mut LaneState {
        self.lanes.entry(id.clone()).or_default()
    }

    /// Stops planning on these holdings until they have been read again.
    pub fn doubt(&mut self, id: &LoadBalancerId, reason: String) {
        self.edit_holdings(id, |holdings| holdings.unknown = Some(reason));
        self.read_again(id, Instant::now());
    }

    pub fn read_again(&mut self, id: &LoadBalancerId, at: Instant) {
        let due = &mut self.lane(id).due;
        *due = Some(due.map_or(at, |due| due.min(at)));
        self.news.schedule = true;
    }

    pub fn follow(&mut self, id: &LoadBalancerId, leads: impl IntoIterator<Item = Lead>) {
        self.lane(id).leads.extend(leads.into_iter().map(|lead| (lead, Instant::now() + GRACE)));
    }

    pub fn begin_read(&self) -> Began {
        Began { at: Instant::now(), version: self.version }
    }

    /// Makes every read of these holdings that is under way out of date.
    pub fn outdate_reads(&mut self, id: &LoadBalancerId) {
        self.version += 1;
        self.lane(id).version = self.version;
    }

    pub fn is_outdated(&self, id: &LoadBalancerId, began: Began) -> bool {
        self.lanes.get(id).is_some_and(|lane| lane.writing > 0 || lane.version > began.version)
    }

    /// Drops the bookkeeping of what has long been gone.
    pub fn tidy(&mut self) {
        self.recent.forget_old();
        let holdings = &self.inventory.holdings;
        self.lanes.retain(|id, lane| {
            let lately_written = lane.written.is_some_and(|at| at.elapsed() < MEMORY);
            holdings.contains_key(id) || lane.writing > 0 || lane.due.is_some() || lately_written
        });
        self.retagged.retain(|_, at| at.elapsed() < MEMORY);
    }
}
