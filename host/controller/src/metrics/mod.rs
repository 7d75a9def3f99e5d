//! The Prometheus metrics of one controller. Nothing here is global to the process.
//!
//! [`aws`] and [`policy`] count calls as they are made, and this module counts passes. The [`gauges`] are worked out at
//! each scrape from the planner's last snapshot, so they cost a pass nothing.

mod aws;
pub mod catalogue;
mod gauges;
mod policy;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use berth_core::convergence::{Stopwatch, Work};
use berth_core::model::{Records, Time};
use berth_core::policy::Policy;
use berth_sandbox::Ready;
use prometheus::{Counter, Histogram, HistogramVec, Registry, TextEncoder};

use self::aws::AwsMetrics;
pub use self::gauges::Sources;
use self::policy::PolicyMetrics;
use crate::policies::Seen;

const UNLABELLED: &[&str; 0] = &[];
/// In seconds, as is the next.
const QUICK: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
const SLOW: [f64; 13] = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0];

/// Clones share the counts.
#[derive(Clone)]
pub struct Metrics(Arc<Shared>);

struct Shared {
    registry: Registry,
    aws: AwsMetrics,
    policy: PolicyMetrics,
    passes: Histogram,
    kubernetes_failures: Counter,
    convergence: HistogramVec,
    moves: Counter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Absent until the loops have started.
    sources: Option<Sources>,
    seen: Option<Arc<Seen>>,
    stopwatch: Stopwatch,
    last_plan: Time,
    policy_loaded: Option<bool>,
}

impl Metrics {
    /// A counter that alerts rest on starts at zero, or Prometheus would miss its first rise.
    pub fn new(controller_id: &str) -> prometheus::Result<Self> {
        let registry = Registry::new();
        let build = catalogue::BUILD_INFO.gauge(&registry)?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION"), controller_id]).set(1.0);
        let convergence = catalogue::CONVERGENCE.histogram(&registry, &SLOW)?;
        Work::ALL.iter().for_each(|work| drop(convergence.with_label_values(&[work.as_str()])));
        Ok(Self(Arc::new(Shared {
            aws: AwsMetrics::new(&registry)?,
            policy: PolicyMetrics::new(&registry)?,
            passes: catalogue::PASS_DURATION.histogram(&registry, &QUICK)?.with_label_values(UNLABELLED),
            kubernetes_failures: catalogue::KUBERNETES_FAILURES.counter(&registry)?.with_label_values(UNLABELLED),
            moves: catalogue::MOVES.counter(&registry)?.with_label_values(UNLABELLED),
            convergence,
            state: Mutex::default(),
            registry,
        })))
    }

    pub fn read_from(&self, sources: Sources) {
        self.state().sources = Some(sources);
    }

    pub fn aws_observer(&self) -> berth_aws::Observer {
        let aws = self.0.aws.clone();
        Arc::new(move |attempt| aws.count(attempt))
    }

    /// The same policy, with its calls counted.
    pub fn metered(&self, ready: &Arc<Ready>) -> impl Policy + use<> {
        self.0.policy.metered(ready.clone())
    }

    pub fn set_policy_loaded(&self, loaded: bool) {
        self.state().policy_loaded = Some(loaded);
    }

    pub fn see(&self, seen: &Arc<Seen>) {
        // Freeing a large snapshot takes a while, so the lock is let go first.
        let last = self.state().seen.replace(seen.clone());
        drop(last);
    }

    pub fn note_pass(&self, took: Duration) {
        self.0.passes.observe(took.as_secs_f64());
    }

    /// For each plan that is carried out.
    pub fn note_plan(&self, records: &Records, now: Time, failed_writes: usize) {
        self.0.kubernetes_failures.inc_by(failed_writes as f64);
        let mut state = self.state();
        state.last_plan = now;
        for (work, took) in state.stopwatch.note(records, now) {
            self.0.convergence.with_label_values(&[work.as_str()]).observe(took.as_secs_f64());
            if work == Work::Move {
                self.0.moves.inc();
            }
        }
    }

    /// In Prometheus's text format.
    pub fn render(&self) -> prometheus::Result<String> {
        let moment = gauges::Moment::of(&self.state());
        let mut families = self.0.registry.gather();
        families.extend(moment.gauges()?.gather());
        TextEncoder::new().encode_to_string(&families)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
