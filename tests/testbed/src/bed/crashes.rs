//! Killing the controller at chosen calls, before it hears the reply.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_simulator::{Call, CallOutcome};

use super::Bed;
use crate::wait::eventually;

const MOST_RUNS: usize = 100;
/// The pauses of [`eventually`] would let several writes to Kubernetes through.
const LOOK: Duration = Duration::from_millis(5);

/// The writes that end a run of [`Bed::crash_until`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fatal {
    AwsWrites,
    /// One to Kubernetes does so as soon as the audit log shows it.
    AllWrites,
}

impl Bed {
    /// Until the result is dropped, kills each run at the first of its calls that succeeds and that `is_fatal` picks.
    #[must_use]
    pub fn kill_at(&self, is_fatal: impl Fn(&Call) -> bool + Send + 'static) -> Arc<()> {
        let guard = Arc::new(());
        let (armed, killer, mut dead) = (Arc::downgrade(&guard), self.berth.killer(), BTreeSet::new());
        self.aws.observe(move |_, call| {
            let counts = armed.strong_count() > 0 && call.outcome == CallOutcome::Ok;
            // A dead run's calls may still arrive, and must not kill the next.
            if counts && is_fatal(call) && dead.insert(call.caller.clone()) {
                killer.kill();
            }
        });
        guard
    }

    /// Starts the controller again and again with its last flags, each time for one write, until `is_done`.
    /// Gives the number of crashes, and leaves it stopped.
    pub async fn crash_until(&self, fatal: Fatal, is_done: impl AsyncFn() -> bool) -> usize {
        let _armed = self.kill_at(|call| call.is_write);
        let writes = || (fatal == Fatal::AllWrites).then(|| self.api.controller_writes().len());
        for crashes in 0..MOST_RUNS {
            let before = writes();
            self.berth.resume().await;
            let has_written = async {
                while self.berth.is_running() && writes() == before {
                    tokio::time::sleep(LOOK).await;
                }
            };
            let is_over = tokio::select! {
                biased;
                () = has_written => false,
                () = eventually("the controller writes, or is done", || is_done()) => true,
            };
            self.assert_no_crash();
            self.berth.kill();
            if is_over {
                return crashes;
            }
        }
        panic!("{MOST_RUNS} runs did not get it done");
    }
}
