//! Telling when the controller has nothing left to do.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Bed;
use crate::wait::{LIMIT, PAUSE};

/// Longer than any delay of a quick simulator plus the controller's poll interval.
const QUIET: Duration = Duration::from_millis(1500);
/// A controller that is still compiling its policy is quiet too, and on a busy machine for long.
const QUIET_WHILE_STARTING: Duration = Duration::from_secs(15);
/// Longer than the sweep interval that tests run with, so that a whole pass falls within it.
const SILENCE: Duration = Duration::from_secs(3);
const WRITES_SHOWN: usize = 10;

/// How many writes AWS and Kubernetes had seen at some moment.
#[derive(Clone, Copy, PartialEq)]
struct Mark(usize, usize);

impl Bed {
    /// Waits until no write to AWS or Kubernetes has come for a short while. Panics if they never stop.
    ///
    /// Quiet does not prove that the controller has acted: wait for an outcome first wherever there is one.
    pub async fn settle(&self) {
        let start = Instant::now();
        let (mut seen, mut since) = ((self.mark(), self.is_starting()), start);
        while since.elapsed() < if seen.1 { QUIET_WHILE_STARTING } else { QUIET } {
            sleep(2 * PAUSE).await;
            self.assert_no_crash();
            let now = (self.mark(), self.is_starting());
            if now != seen {
                (seen, since) = (now, Instant::now());
                let Mark(aws, kubernetes) = now.0;
                let recent = Mark(aws.saturating_sub(WRITES_SHOWN), kubernetes.saturating_sub(WRITES_SHOWN));
                assert!(start.elapsed() < LIMIT, "berth does not stop writing:\n{}", self.writes_since(recent));
            }
        }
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
