//! The gauges. One whose value is not known is absent, and only the leader speaks of claims and load balancers: a
//! standby's numbers would be added to its own.

use std::sync::Arc;

use berth_core::census::Census;
use berth_core::model::{PolicyStamp, Time};
use berth_core::policy::Policy;
use prometheus::Registry;
use tokio::sync::watch;

use super::State;
use super::catalogue::*;
use crate::leadership::Role;
use crate::policies::{InForce, Seen};

/// The loops' channels.
pub struct Sources {
    /// Absent in a dry run.
    pub role: Option<watch::Receiver<Role>>,
    pub policy: watch::Receiver<Option<InForce>>,
    pub clock: fn() -> Time,
}

/// What one scrape goes by, taken so that no lock is held while it counts.
#[derive(Default)]
pub(super) struct Moment {
    leads: bool,
    now: Time,
    seen: Option<Arc<Seen>>,
    policy: Option<PolicyStamp>,
    policy_loaded: Option<bool>,
    last_plan: Time,
    oldest_change: Option<Time>,
}

impl Moment {
    pub fn of(state: &State) -> Self {
        let Some(sources) = &state.sources else { return Self::default() };
        Self {
            leads: sources.role.as_ref().is_some_and(|role| *role.borrow() == Role::Leading),
            now: (sources.clock)(),
            seen: state.seen.clone(),
            policy: sources.policy.borrow().iter().flatten().next().map(|ready| ready.stamp().clone()),
            policy_loaded: state.policy_loaded,
            last_plan: state.last_plan,
            oldest_change: state.stopwatch.oldest(),
        }
    }

    pub fn gauges(&self) -> prometheus::Result<Registry> {
        let gauges = Gauges(Registry::new());
        gauges.one(LEADER, Some(self.leads))?;
        gauges.one(POLICY_LOADED, self.policy_loaded)?;
        let stamps = self.policy.iter().map(|it| ([&*it.name, &*it.digest, &*it.settings_digest], 1));
        gauges.many(POLICY_INFO, stamps)?;
        if !self.leads {
            return Ok(gauges.0);
        }
        gauges.one(LAST_PLAN, Some(self.last_plan.millis() as f64 / 1000.0))?;
        if let Some(seen) = &self.seen {
            let age = self.oldest_change.map(|since| self.now.since(since)).unwrap_or_default();
            gauges.one(UNCONVERGED, Some(age.as_secs_f64()))?;
            gauges.census(&Census::of(&seen.snapshot))?;
        }
        Ok(gauges.0)
    }
}

struct Gauges(Registry);

impl Gauges {
    fn census(&self, census: &Census) -> prometheus::Result<()> {
        self.many(CLAIMS, census.claims.iter().map(|((kind, state), count)| ([kind, state], *count)))?;
        for (metric, counts) in [
            (TROUBLED_CLAIMS, &census.troubled_claims),
            (MOVING, &census.moves),
            (LOAD_BALANCERS, &census.load_balancers),
        ] {
            self.many(metric, counts.iter().map(|(label, count)| ([label], *count)))?;
        }
        self.one(BLOCKED, Some(census.blocked_load_balancers as f64))?;
        self.many(QUOTA_USED, census.quotas.iter().map(|(quota, (used, _))| ([quota.to_string()], *used)))?;
        self.many(QUOTA_LIMIT, census.quotas.iter().map(|(quota, (_, limit))| ([quota.to_string()], *limit)))?;
        self.one(POLICY_WORKS, census.policy_works)
    }

    fn one(&self, metric: Metric, value: Option<impl Into<f64>>) -> prometheus::Result<()> {
        if let Some(value) = value {
            metric.gauge(&self.0)?.with_label_values(super::UNLABELLED).set(value.into());
        }
        Ok(())
    }

    fn many<Label: AsRef<str> + std::fmt::Debug, const N: usize>(
        &self,
        metric: Metric,
        series: impl Iterator<Item = ([Label; N], usize)>,
    ) -> prometheus::Result<()> {
        let gauge = metric.gauge(&self.0)?;
        for (labels, count) in series {
            gauge.get_metric_with_label_values(&labels)?.set(count as f64);
        }
        Ok(())
    }
}
