//! Counts the planner's calls of the policy.

use std::sync::Arc;

use berth_core::model::PolicyStamp;
use berth_core::policy::{
    Context, GroupRequest, Grouping, NameRequest, Policy, PolicyError, RetireRequest, Retirement,
};
use berth_sandbox::Ready;
use prometheus::{Counter, CounterVec, GaugeVec, HistogramVec, Registry};

use super::catalogue::*;
use super::{QUICK, UNLABELLED};

const GROUP: &str = "group";
const NAME: &str = "name";
const RETIRE: &str = "retire";
const CAUSES: [&str; 6] = ["error", "trap", "fuel", "memory", "output", "time"];

fn cause(error: &PolicyError) -> &'static str {
    match error {
        PolicyError::Returned(_) => "error",
        PolicyError::Trapped(_) => "trap",
        PolicyError::OutOfFuel(_) => "fuel",
        PolicyError::OutOfMemory(_) => "memory",
        PolicyError::TooMuchOutput(_) => "output",
        PolicyError::TimedOut(_) => "time",
    }
}

#[derive(Clone)]
pub(super) struct PolicyMetrics {
    calls: Counter,
    durations: HistogramVec,
    fuel: CounterVec,
    fuel_share: GaugeVec,
    failures: CounterVec,
}

impl PolicyMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let (durations, fuel) = (POLICY_DURATION.histogram(registry, &QUICK)?, POLICY_FUEL.counter(registry)?);
        for function in [GROUP, NAME, RETIRE] {
            durations.with_label_values(&[function]);
            fuel.with_label_values(&[function]);
        }
        let failures = POLICY_FAILURES.counter(registry)?;
        CAUSES.iter().for_each(|cause| drop(failures.with_label_values(&[cause])));
        let calls = POLICY_CALLS.counter(registry)?.with_label_values(UNLABELLED);
        Ok(Self { calls, durations, fuel, failures, fuel_share: POLICY_FUEL_SHARE.gauge(registry)? })
    }

    pub fn metered(&self, ready: Arc<Ready>) -> impl Policy + use<> {
        Metered { ready, metrics: self.clone() }
    }
}

struct Metered {
    ready: Arc<Ready>,
    metrics: PolicyMetrics,
}

impl Metered {
    fn count<T>(&self, function: &str, call: impl FnOnce(&Ready) -> Result<T, PolicyError>) -> Result<T, PolicyError> {
        // What is there is its trial's.
        self.ready.take_usage();
        let answer = call(&self.ready);
        let (usage, metrics) = (self.ready.take_usage(), &self.metrics);
        metrics.calls.inc();
        metrics.durations.with_label_values(&[function]).observe(usage.time.as_secs_f64());
        metrics.fuel.with_label_values(&[function]).inc_by(usage.fuel as f64);
        if function == GROUP {
            metrics.fuel_share.with_label_values(UNLABELLED).set(usage.peak_fuel_share);
        }
        answer.inspect_err(|error| metrics.failures.with_label_values(&[cause(error)]).inc())
    }
}

impl Policy for Metered {
    fn stamp(&self) -> &PolicyStamp {
        self.ready.stamp()
    }

    fn group(&self, context: &Context, request: &GroupRequest) -> Result<Grouping, PolicyError> {
        self.count(GROUP, |ready| ready.group(context, request))
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String, PolicyError> {
        self.count(NAME, |ready| ready.name(context, request))
    }

    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement, PolicyError> {
        self.count(RETIRE, |ready| ready.retire(context, request))
    }
}
