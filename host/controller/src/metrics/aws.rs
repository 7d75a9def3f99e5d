//! Counts the requests to AWS.

use berth_aws::{Attempt, Outcome, SERVICES};
use prometheus::{CounterVec, HistogramVec, Registry};

use super::QUICK;
use super::catalogue::*;

#[derive(Clone)]
pub(super) struct AwsMetrics {
    calls: CounterVec,
    throttles: CounterVec,
    failures: CounterVec,
    durations: HistogramVec,
    waits: CounterVec,
}

impl AwsMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let (throttles, failures) = (AWS_THROTTLES.counter(registry)?, AWS_FAILURES.counter(registry)?);
        for service in SERVICES {
            throttles.with_label_values(&[service]);
            for cause in [Outcome::Denied, Outcome::Unanswered, Outcome::Refused] {
                failures.with_label_values(&[service, cause.as_str()]);
            }
        }
        let (calls, waits) = (AWS_CALLS.counter(registry)?, AWS_WAIT.counter(registry)?);
        Ok(Self { calls, throttles, failures, waits, durations: AWS_DURATION.histogram(registry, &QUICK)? })
    }

    pub fn count(&self, &Attempt { service, call, outcome, waited, took }: &Attempt) {
        self.calls.with_label_values(&[service, call]).inc();
        self.durations.with_label_values(&[service]).observe(took.as_secs_f64());
        self.waits.with_label_values(&[service]).inc_by(waited.as_secs_f64());
        match outcome {
            Outcome::Ok => {}
            Outcome::Throttled => self.throttles.with_label_values(&[service]).inc(),
            cause => self.failures.with_label_values(&[service, cause.as_str()]).inc(),
        }
    }
}
