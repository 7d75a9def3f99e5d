//! Watches the promises from outside the controller: from what AWS holds, and from the addresses that it publishes.

mod deletions;
mod ownership;
mod traffic;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use berth_simulator::{Call, CallOutcome, Simulator};

use self::deletions::Deletions;
pub use self::ownership::{Ownership, is_ours};
use self::traffic::Traffic;
use crate::claims::{Slot, Spec};
use crate::clock::{self, minutes, seconds};
use crate::kubernetes::{Api, Key};
use crate::process::Process;
use crate::setting::{SWEEP, Setting};
use crate::world::Policy;

/// After this long with nothing wrong, the controller has seen an edit and ended what it began before.
const CATCHING_UP: Duration = minutes(2);
/// A read changes nothing. After one, requests are tried again only if time may have changed their fate.
const PROBE_INTERVAL: Duration = seconds(2);
const IDLE_PROBE_INTERVAL: Duration = seconds(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    OnlyWhatIsOurs,
    MakeBeforeBreak,
    DeletionTakesEvidence,
    AccessNeverWidens,
    Converges,
    LeaksNothing,
    Silent,
    NoPanic,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub promise: Promise,
    pub message: String,
}

impl Violation {
    pub fn new(promise: Promise, message: impl Into<String>) -> Self {
        Self { promise, message: message.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.message)
    }
}

/// Clones share what has been seen.
#[derive(Clone)]
pub struct Checks(Arc<Mutex<State>>);

pub struct State {
    aws: Simulator,
    api: Api,
    process: Process,
    setting: Setting,
    pub ownership: Ownership,
    pub traffic: Traffic,
    deletions: Deletions,
    is_running: bool,
    /// When the last fault ended, or will end.
    troubled_until: Duration,
    probed: Duration,
    /// Calls to AWS and writes to Kubernetes.
    pub calls: usize,
    /// The call that the controller does not survive, and for how long it then stays down.
    pub fatal_call: Option<(usize, Duration)>,
    /// When the controller last wrote, and what.
    pub last_write: (Duration, String),
    violation: Option<Violation>,
}

impl Checks {
    pub fn start(aws: &Simulator, api: &Api, process: &Process, setting: &Setting) -> Self {
        let checks = Self(Arc::new(Mutex::new(State {
            aws: aws.clone(),
            api: api.clone(),
            process: process.clone(),
            setting: setting.clone(),
            ownership: Ownership::new(aws.snapshot()),
            traffic: Traffic::new(aws, setting),
            deletions: Deletions::default(),
            is_running: false,
            troubled_until: Duration::ZERO,
            probed: Duration::ZERO,
            calls: 0,
            fatal_call: None,
            last_write: Default::default(),
            violation: None,
        })));
        let (for_aws, for_api) = (checks.clone(), checks.clone());
        aws.observe(move |_, call| for_aws.state().after_aws(call));
        api.observe(Some(Box::new(move |method, key| for_api.state().after_kubernetes(method, key))));
        checks
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn fail(&self, promise: Promise, message: String) {
        self.state().note(Err(Violation { promise, message }), "");
    }

    pub fn set_running(&self, is_running: bool) {
        self.state().is_running = is_running;
        self.state().deletions.forget_reads();
        self.troubled_for(Duration::ZERO);
    }

    pub fn troubled_for(&self, duration: Duration) {
        let mut state = self.state();
        state.troubled_until = state.troubled_until.max(clock::now() + duration);
    }

    pub fn set_setting(&self, setting: &Setting) {
        self.state().setting = setting.clone();
    }

    /// No spec is a deletion.
    pub fn edited(&self, slot: Slot, spec: Option<&Spec>) {
        self.state().traffic.edited(slot, spec);
    }

    pub fn swapped(&self, policy: Policy) {
        let mut state = self.state();
        state.traffic.swapped(policy);
        state.deletions.swapped(policy);
    }

    /// Someone else has changed AWS. Berth answers for no request until it has had a sweep to mend that.
    pub fn drifted(&self, affects_traffic: bool) {
        let mut state = self.state();
        state.ownership = Ownership::new(state.aws.snapshot());
        if affects_traffic {
            state.traffic.excuse(clock::now() + SWEEP);
        }
    }

    pub fn tick(&self) -> Result<(), Violation> {
        let state = &mut *self.state();
        if let Some(caught_up) = clock::now().checked_sub(CATCHING_UP)
            && state.is_running
            && state.troubled_until <= caught_up
        {
            state.traffic.settle(&state.api, caught_up);
            state.deletions.settle(&state.api, caught_up);
        }
        // Targets turn healthy with no call to show it, and a request counts as served only once it has been tried.
        if state.probed + IDLE_PROBE_INTERVAL <= clock::now() && state.probed <= state.last_write.0 + CATCHING_UP {
            let outcome = state.probe();
            state.note(outcome, "no call");
        }
        state.violation.clone().map_or(Ok(()), Err)
    }
}

impl State {
    fn after_aws(&mut self, call: &Call) {
        assert!(self.is_running, "a killed controller made a call: {call}");
        let mut outcome = self.deletions.check(call, &self.ownership.snapshot, &self.traffic, &self.setting);
        if call.is_write {
            tracing::debug!("AWS {call}");
            self.last_write = (clock::now(), call.action.clone());
            if call.outcome != CallOutcome::Ok && call.mentions("authenticate") {
                self.traffic.login_failed();
            }
            outcome = outcome.and_then(|()| self.ownership.check(call, self.aws.snapshot()));
        } else {
            tracing::trace!("AWS {call}");
        }
        if call.is_write || clock::now() >= self.probed + PROBE_INTERVAL {
            outcome = outcome.and_then(|()| self.probe());
        }
        self.note(outcome, &call.action);
        self.count();
    }

    fn after_kubernetes(&mut self, method: &str, key: &Key) {
        let write = format!("{method} {key}");
        tracing::debug!("Kubernetes {write} {}", self.api.get(key).unwrap_or_default());
        if self.traffic.follow_address(&self.api, key, self.setting.drain) {
            let outcome = self.probe();
            self.note(outcome, &write);
        }
        self.last_write = (clock::now(), write);
        self.count();
    }

    fn probe(&mut self) -> Result<(), Violation> {
        self.probed = clock::now();
        self.traffic.check(&self.aws, &self.ownership.snapshot)
    }

    fn note(&mut self, outcome: Result<(), Violation>, after: &str) {
        if let (Err(Violation { promise, message }), None) = (outcome, &self.violation) {
            let message = format!("at {:.3} s, after {after}: {message}", clock::now().as_secs_f64());
            tracing::error!("## {promise:?} {message}");
            self.violation = Some(Violation { promise, message });
        }
    }

    fn count(&mut self) {
        self.calls += 1;
        if let Some((_, downtime)) = self.fatal_call.take_if(|(call, _)| *call <= self.calls) {
            tracing::info!("## the controller is killed");
            self.process.kill(downtime);
        }
    }
}
