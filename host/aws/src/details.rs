//! Attributes, reserved capacity and web ACL associations. Each takes a call of its own, so each is read only while it is wanted, on a
//! schedule of its own, and one that fails holds up nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use berth_core::model::{Arn, Association, Extras, Known, Lookups, Pairs};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::{Cause, Failure, Result};
use crate::state::State;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How long after a write a read may still show the web ACL from before.
const WAF_LAG: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    Attributes,
    Association,
    Capacity,
}

impl Detail {
    pub fn wanted(self, lookups: &Lookups) -> &BTreeSet<Arn> {
        match self {
            Self::Attributes => &lookups.attributes,
            Self::Association => &lookups.associations,
            Self::Capacity => &lookups.capacities,
        }
    }
}

#[derive(Default)]
pub(crate) struct Schedule {
    /// Absent for at once.
    due: Option<Instant>,
    failures: u32,
    written: Option<Instant>,
}

pub(crate) type Schedules = BTreeMap<(Detail, Arn), Schedule>;

type Slot<T> = fn(&mut Extras) -> &mut Arc<BTreeMap<Arn, Known<T>>>;

const ATTRIBUTES: Slot<Pairs> = |extras| &mut extras.attributes;
const ASSOCIATIONS: Slot<Association> = |extras| &mut extras.associations;
const CAPACITIES: Slot<u32> = |extras| &mut extras.capacities;

impl State {
    /// What is no longer read would go stale, so it is forgotten.
    pub fn keep_details(&mut self, lookups: &Lookups) {
        self.schedules.retain(|(detail, arn), _| detail.wanted(lookups).contains(arn));
        self.edit_extras(|extras| {
            Arc::make_mut(&mut extras.attributes).retain(|arn, _| lookups.attributes.contains(arn));
            Arc::make_mut(&mut extras.associations).retain(|arn, _| lookups.associations.contains(arn));
            Arc::make_mut(&mut extras.capacities).retain(|arn, _| lookups.capacities.contains(arn));
        });
    }

    fn schedule(&mut self, detail: Detail, arn: &Arn) -> &mut Schedule {
        self.schedules.entry((detail, arn.clone())).or_default()
    }

    fn set_detail<T: Clone>(&mut self, slot: Slot<T>, arn: &Arn, value: Option<Known<T>>) {
        self.edit_extras(|extras| {
            let all = Arc::make_mut(slot(extras));
            all.remove(arn);
            all.extend(value.map(|value| (arn.clone(), value)));
        });
    }

    /// Takes in the outcome of a write, and has it read back if it is in doubt or an association.
    fn wrote<T: Clone>(&mut self, detail: Detail, slot: Slot<T>, arn: &Arn, outcome: Result<T>) -> Result<()> {
        let result = outcome.as_ref().map(drop).map_err(Failure::clone);
        let is_unchanged = result.as_ref().is_err_and(|it| matches!(it.cause, Cause::Refused | Cause::Throttled));
        if !is_unchanged && detail.wanted(&self.interests().lookups).contains(arn) {
            let schedule = self.schedule(detail, arn);
            schedule.written = Some(Instant::now());
            schedule.due = schedule.due.filter(|_| detail != Detail::Association && result.is_ok());
            self.set_detail(slot, arn, outcome.ok().map(Known::Known));
        }
        result
    }

    /// `outcome` holds the attributes that were written.
    pub fn wrote_attributes(&mut self, arn: &Arn, outcome: Result<&Pairs>) -> Result<()> {
        let mut all = self.inventory().extras.attributes_of(arn).cloned().unwrap_or_default();
        let outcome = outcome.map(|written| {
            all.extend(written.clone());
            all
        });
        self.wrote(Detail::Attributes, ATTRIBUTES, arn, outcome)
    }

    pub fn wrote_capacity(&mut self, arn: &Arn, outcome: Result<u32>) -> Result<()> {
        self.wrote(Detail::Capacity, CAPACITIES, arn, outcome)
    }

    pub fn wrote_association(&mut self, arn: &Arn, outcome: Result<Option<Arn>>) -> Result<()> {
        let outcome = outcome.map(|web_acl| Association { web_acl, confirmed: false });
        self.wrote(Detail::Association, ASSOCIATIONS, arn, outcome)
    }
}

impl Account {
    /// Reads those that are due. A failure is logged and stored, and that one alone is tried again.
    pub(crate) async fn read_due(&self, detail: Detail) -> Result<()> {
        let wanted = detail.wanted(&self.state().interests().lookups).clone();
        for arn in wanted {
            let began = Instant::now();
            if self.state().schedule(detail, &arn).due.is_some_and(|due| due > began) {
                continue;
            }
            match detail {
                Detail::Attributes => self.take_in(detail, ATTRIBUTES, &arn, began, self.attributes(&arn).await),
                Detail::Capacity => self.take_in(detail, CAPACITIES, &arn, began, self.capacity(&arn).await),
                Detail::Association => {
                    let read = self.association(&arn).await;
                    if !read.as_ref().is_ok_and(|shown| self.lags(&arn, shown, began)) {
                        self.take_in(detail, ASSOCIATIONS, &arn, began, read);
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the read may merely be behind what has just been written.
    fn lags(&self, arn: &Arn, shown: &Association, began: Instant) -> bool {
        let mut state = self.state();
        let is_fresh = state.schedule(Detail::Association, arn).written.is_some_and(|at| began < at + WAF_LAG);
        let held = state.inventory().extras.association_of(arn);
        is_fresh && held.is_ok_and(|held| !held.confirmed && held.web_acl != shown.web_acl)
    }

    fn take_in<T: Clone>(&self, detail: Detail, slot: Slot<T>, arn: &Arn, began: Instant, read: Result<T>) {
        let (settings, mut state) = (&self.shared.settings, self.state());
        let is_wanted = detail.wanted(&state.interests().lookups).contains(arn);
        if !is_wanted || state.schedule(detail, arn).written.is_some_and(|at| at >= began) {
            return;
        }
        let is_new = state.recent.is_new(arn.as_str(), began);
        let schedule = state.schedule(detail, arn);
        match read {
            Ok(value) => {
                (schedule.due, schedule.failures) = (Some(Instant::now() + settings.sweep_interval), 0);
                state.set_detail(slot, arn, Some(Known::Known(value)));
            }
            Err(failure) if is_new && (failure.is_not_found() || failure.code.starts_with("WAF")) => {}
            Err(failure) => {
                tracing::warn!(%arn, %failure, "cannot read a setting; what was known stays");
                let wait = settings.poll_interval.saturating_mul(2_u32.saturating_pow(schedule.failures));
                schedule.due = Some(Instant::now() + wait.min(LONGEST_WAIT).min(settings.sweep_interval));
                schedule.failures = schedule.failures.saturating_add(1);
                state.edit_extras(|extras| {
                    let all = Arc::make_mut(slot(extras));
                    if all.get(arn).is_none_or(|held| held.get().is_err()) {
                        all.insert(arn.clone(), Known::Unknown(failure.to_string()));
                    }
                });
            }
        }
    }

    async fn attributes(&self, arn: &Arn) -> Result<Pairs> {
        let (aws, elb) = (&self.aws, &self.aws.sdk.elb);
        let pair = |key: Option<String>, value: Option<String>| Some((key?, value.unwrap_or_default()));
        Ok(if arn.as_str().contains(":listener/") {
            let reply = aws.send(elb.describe_listener_attributes().listener_arn(arn.as_str())).await?;
            reply.attributes.into_iter().flatten().filter_map(|it| pair(it.key, it.value)).collect()
        } else {
            let reply = aws.send(elb.describe_load_balancer_attributes().load_balancer_arn(arn.as_str())).await?;
            reply.attributes.into_iter().flatten().filter_map(|it| pair(it.key, it.value)).collect()
        })
    }

    async fn capacity(&self, arn: &Arn) -> Result<u32> {
        let reply =
            self.aws.send(self.aws.sdk.elb.describe_capacity_reservation().load_balancer_arn(arn.as_str())).await?;
        Ok(reply.minimum_load_balancer_capacity.and_then(|it| it.capacity_units).map_or(0, i32::unsigned_abs))
    }

    async fn association(&self, arn: &Arn) -> Result<Association> {
        let reply = self.aws.send(self.aws.sdk.waf.get_web_acl_for_resource().resource_arn(arn.as_str())).await?;
        Ok(Association { web_acl: reply.web_acl().map(|acl| acl.arn().into()), confirmed: true })
    }
}
