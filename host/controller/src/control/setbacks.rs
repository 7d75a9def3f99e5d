//! Remembers the steps that fail, and when each may be tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_aws::Failure;
use berth_core::model::{Lane, Setback, Step, Time};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// What AWS has rejected passes only once someone has changed something.
const FIRST_WAIT_AFTER_REJECTION: Duration = Duration::from_secs(30);
const LONGEST_WAIT_AFTER_REJECTION: Duration = Duration::from_secs(1800);
/// A step that is not tried again for this long after it was due is no longer wanted.
const MEMORY: Duration = Duration::from_secs(600);
/// How often in a row a lane may do the very same before it is slowed down.
const REPEATS: u32 = 5;

pub struct Setbacks {
    first_wait: Duration,
    /// Each with the number of its failures in a row.
    failing: Vec<(Setback, u32)>,
    /// What each lane last did, how often in a row, and when.
    last_runs: BTreeMap<Lane, (Vec<Step>, u32, Time)>,
}

impl Setbacks {
    pub fn new(first_wait: Duration) -> Self {
        Self { first_wait, failing: Vec::new(), last_runs: BTreeMap::new() }
    }

    pub fn current(&mut self, now: Time) -> Vec<Setback> {
        self.failing.retain(|(setback, _)| setback.retry_at + MEMORY > now);
        self.last_runs.retain(|_, (.., at)| *at + 2 * LONGEST_WAIT > now);
        self.failing.iter().map(|(setback, _)| setback.clone()).collect()
    }

    pub fn note(&mut self, lane: Lane, done: Vec<Step>, failed: Option<(Step, Failure)>, now: Time) {
        self.failing.retain(|(old, _)| old.lane != lane || done.iter().all(|step| step.change != old.step.change));
        if let Some((step, failure)) = failed {
            let earlier = self.failing.iter().position(|(old, _)| old.lane == lane && old.step.change == step.change);
            let count = earlier.map_or(0, |position| self.failing.remove(position).1 + 1);
            return self.add(
                Setback { lane, step, error: failure.to_string(), rejected: failure.rejected, retry_at: now },
                count,
            );
        }
        // Someone may be undoing the writes, or AWS may read them back changed.
        let count = self.last_runs.get(&lane).filter(|(last, ..)| *last == done).map_or(0, |(_, count, _)| count + 1);
        if let Some((step, excess)) = done.first().cloned().zip(count.checked_sub(REPEATS)) {
            let error = "AWS accepts it, but it does not last".to_owned();
            self.add(Setback { lane: lane.clone(), step, error, rejected: false, retry_at: now }, excess);
        }
        self.last_runs.insert(lane, (done, count, now));
    }

    /// `setback.retry_at` is now, and is put off by a wait that doubles with `count`.
    fn add(&mut self, mut setback: Setback, count: u32) {
        let (first, longest) = match setback.rejected {
            true => (FIRST_WAIT_AFTER_REJECTION, LONGEST_WAIT_AFTER_REJECTION),
            false => (self.first_wait, LONGEST_WAIT),
        };
        setback.retry_at = setback.retry_at + first.saturating_mul(1 << count.min(16)).min(longest);
        self.failing.push((setback, count));
    }
}
