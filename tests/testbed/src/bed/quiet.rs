//! Telling when the controller has nothing left to do.

use std::time::Duration;

use berth_simulator::Call;
use tokio::time::{Instant, sleep};

use super::Bed;
use crate::wait::{LIMIT, eventually};

const LOOK: Duration = Duration::from_millis(100);
/// Together longer than any delay of a quick simulator plus the controller's poll interval.
const IDLE_LOOKS: usize = 15;
/// For a controller that writes nothing, but never rests or never gets as far as AWS.
const LONGEST_QUIET: Duration = Duration::from_secs(20);
/// A controller that keeps writing the same thing slows down, but falls silent only after ten or more rounds.
const LATE_WRITES: usize = 3;
/// Longer than the sweep interval that tests run with, so that a whole pass falls within it.
const SILENCE: Duration = Duration::from_secs(3);
const WRITES_SHOWN: usize = 10;

/// How many writes AWS and Kubernetes had seen at some moment.
#[derive(Clone, Copy, PartialEq)]
struct Mark(usize, usize);

impl Bed {
    /// Waits until the controller has been idle for a short while, with no write to AWS or Kubernetes. Panics if the
    /// writes never stop. Time in which it works, or waits for a processor, does not count: on a busy machine a pass
    /// or a policy's compilation can take seconds.
    ///
    /// Quiet does not prove that the controller has acted: wait for an outcome first wherever there is one.
    pub async fn settle(&self) {
        let start = Instant::now();
        let (mut seen, mut since, mut idle) = (self.mark(), start, 0);
        while idle < IDLE_LOOKS && since.elapsed() < LONGEST_QUIET {
            sleep(LOOK).await;
            self.assert_no_crash();
            idle += usize::from(!self.berth.is_working() && !self.api.is_working() && !self.is_starting());
            let now = self.mark();
            if now != seen {
                (seen, since, idle) = (now, Instant::now(), 0);
                let recent = Mark(now.0.saturating_sub(WRITES_SHOWN), now.1.saturating_sub(WRITES_SHOWN));
                assert!(start.elapsed() < LIMIT, "berth does not stop writing:\n{}", self.writes_since(recent));
            }
        }
    }

    /// Panics unless the controller comes to rest and then lets a whole sweep pass without a write. Unlike
    /// [`Self::settle`] followed by [`Self::assert_silent`], it allows for a last write that waits for a timer.
    pub async fn assert_converged(&self) {
        for _ in 0..LATE_WRITES {
            self.settle().await;
            let before = self.mark();
            sleep(SILENCE).await;
            if self.berth.is_running() && self.mark() == before {
                return;
            }
        }
        self.settle().await;
        self.assert_silent().await;
    }

    /// Panics if the running controller writes to AWS or Kubernetes within the next few seconds.
    pub async fn assert_silent(&self) {
        self.assert_silent_during(async {}).await;
    }

    /// Like [`Self::assert_silent`], counting from before `action`, which may be a restart.
    pub async fn assert_silent_during(&self, action: impl Future<Output = ()>) {
        let before = self.mark();
        action.await;
        if self.is_starting() {
            self.settle().await;
        }
        sleep(SILENCE).await;
        assert!(self.berth.is_running(), "berth is not running, so its silence proves nothing");
        assert!(self.mark() == before, "berth should have written nothing:\n{}", self.writes_since(before));
    }

    /// Waits until the running controller has listed the region's load balancers this many more times.
    pub async fn let_it_sweep(&self, times: usize) {
        let is_sweep = |call: &&Call| call.action == "DescribeLoadBalancers" && !call.mentions("member");
        let sweeps = || self.aws.calls().iter().filter(is_sweep).count();
        let before = sweeps();
        eventually("the controller sweeps", || async { sweeps() >= before + times }).await;
    }

    /// The actions of the writes to AWS after the first `skipped`.
    pub fn writes_after(&self, skipped: usize) -> Vec<String> {
        self.aws.writes().into_iter().skip(skipped).map(|call| call.action).collect()
    }

    /// Whether the controller runs but has not yet looked at the load balancers.
    fn is_starting(&self) -> bool {
        let caller = self.berth.caller();
        let has_looked =
            || self.aws.calls().iter().any(|it| it.caller == caller && it.action == "DescribeLoadBalancers");
        self.berth.is_running() && !has_looked()
    }

    fn mark(&self) -> Mark {
        Mark(self.aws.writes().len(), self.api.controller_writes().len())
    }

    fn writes_since(&self, Mark(aws, kubernetes): Mark) -> String {
        let aws = self.aws.writes().into_iter().skip(aws).map(|call| format!("AWS: {call}\n"));
        let kubernetes = self.api.controller_writes().into_iter().skip(kubernetes);
        aws.chain(kubernetes.map(|write| format!("Kubernetes: {write}\n"))).collect()
    }
}
