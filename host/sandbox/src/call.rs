//! Runs one call in a new instance, within the limits.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use berth_core::policy::PolicyError;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, Store, StoreContextMut, Trap, UpdateDeadline};

use crate::Limits;
use crate::bindings::PolicyIndices;
use crate::bindings::exports::berth::policy::decide::Guest;
use crate::limits::{InputSize, Memory, STACK_BYTES};
use crate::log::{Log, tame};
use crate::module::HOST;

/// For the host's own frames. Running out of these would abort the process.
const HOST_STACK_BYTES: usize = 2 << 20;
const LOG_CALL_FUEL: u64 = 1_000;
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(10);

/// What calls have used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub calls: u64,
    /// Over all calls.
    pub fuel: u64,
    /// The largest share of its own fuel limit that one call used, from 0 to 1.
    pub peak_fuel_share: f64,
    /// In bytes, of one call.
    pub peak_memory: usize,
    /// Over all calls.
    pub time: Duration,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.fuel = self.fuel.saturating_add(other.fuel);
        self.peak_fuel_share = self.peak_fuel_share.max(other.peak_fuel_share);
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        self.time += other.time;
    }
}

pub(crate) struct State {
    memory: Memory,
    log: Log,
}

/// A component whose imports are resolved and whose exports are found.
pub(crate) struct Runner {
    linked: InstancePre<State>,
    exports: PolicyIndices,
    limits: Limits,
}

impl Runner {
    pub fn new(component: &Component, limits: Limits) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(component.engine());
        linker.instance(HOST)?.func_wrap("log", log)?;
        let linked = linker.instantiate_pre(component)?;
        Ok(Self { exports: PolicyIndices::new(&linked)?, linked, limits })
    }

    /// `policy` labels the log lines.
    pub fn call<T: Send>(
        &self,
        policy: &str,
        input: InputSize,
        export: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<T> + Send,
    ) -> (Result<T, Failure>, Usage) {
        let started = Instant::now();
        let fuel = self.limits.fuel(input);
        let mut store = self.store(input, started);
        let result = supervise(self.linked.engine(), self.limits.time, || {
            store.set_fuel(fuel)?;
            let instance = self.linked.instantiate(&mut store)?;
            let exports = self.exports.load(&mut store, &instance).map_err(|error| Mismatch(format!("{error:#}")))?;
            export(exports.berth_policy_decide(), &mut store)
        });

        let used = fuel.saturating_sub(store.get_fuel().unwrap_or_default());
        let State { memory, log } = store.into_data();
        log.emit(policy);
        let usage = Usage {
            calls: 1,
            fuel: used,
            peak_fuel_share: used as f64 / fuel.max(1) as f64,
            peak_memory: memory.used,
            time: started.elapsed(),
        };
        (result.map_err(|error| self.explain(&error, input, log.last_words)), usage)
    }

    fn store(&self, input: InputSize, started: Instant) -> Store<State> {
        let Limits { time, memory_bytes, log_lines, .. } = self.limits;
        let state = State { memory: Memory::new(memory_bytes), log: Log::new(log_lines) };
        let mut store = Store::new(self.linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(self.limits.output_bytes(input));
        // The epoch is shared by the whole engine, so it may have moved on for another call's sake.
        store.set_epoch_deadline(0);
        store.epoch_deadline_callback(move |_| match started.elapsed() < time {
            true => Ok(UpdateDeadline::Continue(1)),
            false => Err(wasmtime::Error::new(PolicyError::TimedOut(time))),
        });
        store
    }

    fn explain(&self, error: &wasmtime::Error, input: InputSize, last_words: Option<String>) -> Failure {
        if let Some(Mismatch(cause)) = error.downcast_ref() {
            return Failure::Mismatch(tame(cause));
        }
        let cause = error.root_cause();
        Failure::Policy(match (error.downcast_ref::<PolicyError>(), error.downcast_ref::<Trap>()) {
            (Some(limit), _) => limit.clone(),
            (_, Some(Trap::OutOfFuel)) => PolicyError::OutOfFuel(self.limits.fuel(input)),
            // Wasmtime keeps this error's type private, so only its name can be compared.
            _ if format!("{cause:?}") == "HostcallFuelExhausted" => {
                PolicyError::TooMuchOutput(self.limits.output_bytes(input))
            }
            (_, trap) => {
                let cause = tame(cause.to_string().trim_start_matches("wasm trap: "));
                let last_words = last_words.filter(|_| trap == Some(&Trap::UnreachableCodeReached));
                PolicyError::Trapped(last_words.unwrap_or(cause))
            }
        })
    }
}

pub(crate) enum Failure {
    /// An export has the wrong type. This shows only in an instance, and then in the very first call.
    Mismatch(String),
    Policy(PolicyError),
}

impl From<Failure> for PolicyError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Mismatch(cause) => Self::Trapped(cause),
            Failure::Policy(error) => error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Mismatch(String);

/// The host's work on a line costs fuel too, or a policy could keep the host busy for nothing.
fn log(mut store: StoreContextMut<State>, (level, message): (String, String)) -> wasmtime::Result<()> {
    store.data_mut().log.push(&level, &message);
    let cost = LOG_CALL_FUEL + (level.len() + message.len()) as u64;
    let left = store.get_fuel()?.saturating_sub(cost);
    store.set_fuel(left)
}

/// Does the work on a thread whose stack is known to be large enough, and interrupts it when its time is up.
fn supervise<T: Send>(
    engine: &Engine,
    time: Duration,
    work: impl FnOnce() -> wasmtime::Result<T> + Send,
) -> wasmtime::Result<T> {
    let (running, finished) = channel::<()>();
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("policy".to_owned()).stack_size(STACK_BYTES + HOST_STACK_BYTES);
        let worker = builder.spawn_scoped(scope, move || {
            let _running = running;
            work()
        })?;
        let mut patience = time;
        while finished.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
            patience = INTERRUPT_INTERVAL;
        }
        worker.join().unwrap_or_else(|_| Err(wasmtime::Error::msg("the runtime panicked")))
    })
}
