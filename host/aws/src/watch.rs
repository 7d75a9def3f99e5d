//! Decides when each part of the inventory is read.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use berth_core::model::{LoadBalancerId, Nameable};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use crate::account::Account;
use crate::client::Priority;
use crate::details::Detail;
use crate::failure::Result;
use crate::read::provisioning;
use crate::state::State;
use crate::succession::Succession;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// Reads queue for the rate budget, so more that nothing waits for would hold up one that matters.
const UNHURRIED_AT_ONCE: usize = 2;

/// A read of one load balancer's holdings.
struct Due {
    id: LoadBalancerId,
    at: Instant,
    priority: Priority,
    is_awaited: bool,
}

impl Account {
    /// Keeps the inventory current for as long as it is polled. It never returns.
    pub async fn watch(&self) {
        let settings = &self.shared.settings;
        let (sweep, poll) = (settings.sweep_interval, settings.poll_interval);
        let pace = |state: &State, kind| match state.interests().lookups.awaited.contains(&kind) {
            true => settings.awaited_interval.min(sweep),
            false => sweep,
        };
        let list = |what, kind| {
            let interval =
                move |state: &State| state.interests().lookups.lists.contains(&kind).then(|| pace(state, kind));
            self.repeat(what, interval, move || self.read_list(kind))
        };
        let details = |what, detail: Detail| {
            let interval = move |state: &State| (!detail.wanted(&state.interests().lookups).is_empty()).then_some(poll);
            self.repeat(what, interval, move || self.read_due(detail))
        };
        let security_groups = |state: &State| {
            let groups = state.inventory().security_groups.get().into_iter().flat_map(|groups| groups.values());
            let unconfirmed = groups.flat_map(|group| &group.rules).any(|rule| !rule.confirmed);
            Some(if unconfirmed || state.security_groups_in_doubt {
                poll
            } else {
                pace(state, Nameable::SecurityGroup)
            })
        };
        let certificates = |state: &State| match state.interests() {
            _ if state.imports_are_in_doubt() => Some(poll),
            wanted if wanted.awaiting_certificate => Some(settings.awaited_interval),
            wanted => wanted.certificates.then_some(settings.certificate_interval),
        };
        let auto_scaling = |state: &State| match state.auto_scaling_in_doubt {
            true => Some(poll),
            false => state.interests().auto_scaling_groups.then_some(settings.auto_scaling_interval),
        };
        let existing = |state: &State| self.existing_target_group_interval(state);
        let provisioning = |state: &State| (!provisioning(state).is_empty()).then_some(poll);
        let zones = |state: &State| (!state.interests().zones.is_empty()).then_some(sweep);
        let doubted_zones =
            |state: &State| state.inventory().hosted_zones.zones.values().any(|it| it.doubt.is_some()).then_some(poll);
        tokio::join!(
            self.repeat("load balancers", |_| Some(sweep), || self.sweep_in_turn()),
            self.repeat("security groups", security_groups, || self.read_security_groups()),
            self.repeat("certificates", certificates, || self.read_certificates()),
            self.repeat("Auto Scaling groups", auto_scaling, || self.read_auto_scaling_groups()),
            self.repeat("new load balancers", provisioning, || self.poll_provisioning()),
            self.repeat("existing target groups", existing, || self.read_existing_target_groups()),
            self.repeat("hosted zones", zones, || self.read_zones()),
            self.repeat("a hosted zone after a failed write", doubted_zones, || self.read_doubted_zones()),
            list("subnets", Nameable::Subnet),
            list("web ACLs", Nameable::WebAcl),
            list("trust stores", Nameable::TrustStore),
            details("attributes", Detail::Attributes),
            details("web ACL associations", Detail::Association),
            details("reserved capacity", Detail::Capacity),
            self.mend(),
        );
    }

    /// Every edit waits for the first sweep. Later ones only look for drift, and give way.
    async fn sweep_in_turn(&self) -> Result<()> {
        self.take_stock().await?;
        // The first is not over, and a second would take its share of the rate budget.
        if self.state().lanes.values().any(|lane| lane.listed.is_some()) {
            return Ok(());
        }
        let (first, is_standby) = {
            let state = self.state();
            (state.inventory().region.get().is_err(), matches!(state.succession, Succession::StandingBy))
        };
        self.at(if first { Priority::Edits } else { Priority::Sweeps }).sweep(first && !is_standby).await.map(drop)
    }

    /// Has these read at once, if the first sweep has left them for later.
    pub fn hurry(&self, ids: &BTreeSet<LoadBalancerId>) {
        let mut state = self.state();
        for id in ids {
            if let Some(lane) = state.lanes.get_mut(id).filter(|lane| lane.listed.is_some() && !lane.is_awaited) {
                lane.is_awaited = true;
                state.read_again(id, Instant::now());
            }
        }
    }

    /// Reads at once when `interval` first gives one, and then whenever it has passed since the last read began. A read
    /// that takes most of the interval, or more, is still followed by a rest.
    async fn repeat<Read: Future<Output = Result<()>>>(
        &self,
        what: &str,
        interval: impl Fn(&State) -> Option<Duration>,
        read: impl Fn() -> Read,
    ) -> Infallible {
        let settings = &self.shared.settings;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(settings.poll_interval / 2)
            .with_max_delay(LONGEST_BACKOFF.min(settings.sweep_interval))
            .without_max_times()
            .with_jitter();
        let (mut delays, mut nudges) = (backoff.build(), self.shared.nudges.subscribe());
        let mut last: Option<(Instant, Instant)> = None;
        loop {
            let interval = interval(&self.state());
            let due = interval.and_then(|interval| match last {
                Some((began, ended)) => Some(began.checked_add(interval)?.max(ended.checked_add(interval / 4)?)),
                None => Some(Instant::now()),
            });
            if due.is_none_or(|due| due > Instant::now()) {
                tokio::select! { () = until(due) => {}, _ = nudges.changed() => {} }
                continue;
            }
            let began = Instant::now();
            match Box::pin(read()).await {
                Ok(()) => (last, delays) = (Some((began, Instant::now())), backoff.build()),
                Err(failure) => {
                    let delay = delays.next().unwrap_or(LONGEST_BACKOFF);
                    tracing::warn!(%failure, ?delay, "cannot read {what}; what was known stays");
                    last = None;
                    tokio::time::sleep(delay).await;
                }
            }
        }
    }

    /// Reads the holdings that are due, side by side, so that a failing one holds up no other.
    async fn mend(&self) -> Infallible {
        let mut nudges = self.shared.nudges.subscribe();
        let (mut reads, mut reading) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            let mut next = None;
            for Due { id, at: due, priority, is_awaited } in self.due_holdings() {
                if due > Instant::now() {
                    next = Some(next.map_or(due, |next: Instant| next.min(due)));
                } else if !is_awaited && reading.len() >= UNHURRIED_AT_ONCE {
                    continue;
                } else if reading.insert(id.clone()) {
                    reads.push(async move {
                        // A failure is logged, and makes the holdings due again.
                        let _ = self.at(priority).reread_holdings(id.clone()).await;
                        id
                    });
                }
            }
            tokio::select! {
                Some(id) = reads.next() => drop(reading.remove(&id)),
                () = until(next) => {}
                _ = nudges.changed() => {}
            }
        }
    }

    fn due_holdings(&self) -> Vec<Due> {
        let state = self.state();
        // Only a sweep can find all of a load balancer's target groups.
        if state.inventory().region.get().is_err() {
            return Vec::new();
        }
        let due = state.lanes.iter().filter(|(_, lane)| lane.writing == 0).filter_map(|(id, lane)| {
            let due = lane.due?;
            if lane.listed.is_some() && !lane.is_awaited {
                // At the priority of sweeps they could starve, and much waits for the last of them.
                return Some(Due { id: id.clone(), at: due, priority: Priority::Edits, is_awaited: false });
            }
            if state.holdings(id).unknown.is_some() {
                return Some(Due { id: id.clone(), at: due, priority: Priority::Edits, is_awaited: true });
            }
            // Amid a run of writes, the read would be out of date before it ended.
            let quiet = lane.written.map_or(due, |written| written + self.shared.settings.poll_interval);
            Some(Due { id: id.clone(), at: due.max(quiet), priority: Priority::Sweeps, is_awaited: false })
        });
        due.collect()
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
