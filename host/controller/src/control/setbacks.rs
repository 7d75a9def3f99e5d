//! Remembers the steps that fail, and when each may be tried again. No lane's failures bear on another's.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_aws::Failure;
use berth_core::model::{Lane, Setback, Step, Time};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// What IAM denies, or AWS has rejected, passes only once someone has changed something.
const LONGEST_WAIT_AFTER_DENIAL: Duration = Duration::from_secs(600);
const FIRST_WAIT_AFTER_REJECTION: Duration = Duration::from_secs(30);
const LONGEST_WAIT_AFTER_REJECTION: Duration = Duration::from_secs(1800);
/// A step that is not tried again for this long after it was due is no longer wanted.
const MEMORY: Duration = Duration::from_secs(600);
/// How often in a row a lane may do the very same before it is slowed down.
const REPEATS: u32 = 5;
/// How many steps of one kind may fail in a lane before the next has to wait.
const STREAK: u32 = 3;

pub struct Setbacks {
    first_wait: Duration,
    failing: Vec<Failing>,
    /// One for each lane and kind of step.
    streaks: Vec<Failing>,
    /// What each lane last did, how often in a row, and when.
    last_runs: BTreeMap<Lane, (Vec<Step>, u32, Time)>,
}

struct Failing {
    setback: Setback,
    /// How many failures in a row came before this one.
    earlier: u32,
    denied: bool,
}

impl Setbacks {
    pub fn new(first_wait: Duration) -> Self {
        Self { first_wait, failing: Vec::new(), streaks: Vec::new(), last_runs: BTreeMap::new() }
    }

    /// Those of single steps, and the streaks.
    pub fn current(&mut self, now: Time) -> (Vec<Setback>, Vec<Setback>) {
        self.last_runs.retain(|_, (.., at)| *at + 2 * LONGEST_WAIT > now);
        let standing = |all: &mut Vec<Failing>| {
            all.retain(|one| one.setback.retry_at + MEMORY > now);
            all.iter().map(|one| one.setback.clone()).collect()
        };
        (standing(&mut self.failing), standing(&mut self.streaks))
    }

    pub fn note(&mut self, lane: Lane, done: Vec<Step>, failed: Option<(Step, Failure)>, now: Time) {
        self.forgive(&lane, &done, now);
        if let Some((step, failure)) = failed {
            let advice = if failure.is_denied() { "; allow it in the IAM policy of Berth's role" } else { "" };
            let setback =
                Setback { lane, step, error: format!("{failure}{advice}"), rejected: failure.rejected, retry_at: now };
            // A value that AWS rejects says nothing about the next step's.
            let may_spread = !failure.rejected || failure.is_over_quota();
            return self.fail(setback, failure.is_denied(), may_spread);
        }
        // Someone may be undoing the writes, or AWS may read them back changed.
        let count = self.last_runs.get(&lane).filter(|(last, ..)| *last == done).map_or(0, |(_, count, _)| count + 1);
        if let Some((step, earlier)) = done.first().cloned().zip(count.checked_sub(REPEATS)) {
            let error = "AWS accepts it, but it does not last".to_owned();
            let retry_at = now + wait(self.first_wait, LONGEST_WAIT, earlier);
            let setback = Setback { lane: lane.clone(), step, error, rejected: false, retry_at };
            self.failing.push(Failing { setback, earlier, denied: false });
        }
        self.last_runs.insert(lane, (done, count, now));
    }

    /// A call that passes ends its streak, and makes the steps due that were denied it.
    fn forgive(&mut self, lane: &Lane, done: &[Step], now: Time) {
        let works = |old: &Setback| old.lane == *lane && done.iter().any(|it| it.change.is_same_call(&old.step.change));
        let is_done = |old: &Setback| old.lane == *lane && done.iter().any(|it| it.change == old.step.change);
        self.failing.retain(|old| !is_done(&old.setback));
        self.streaks.retain(|old| !works(&old.setback));
        for old in self.failing.iter_mut().filter(|old| old.denied && works(&old.setback)) {
            old.setback.retry_at = old.setback.retry_at.min(now);
        }
    }

    /// `setback.retry_at` is now. Only a step's first failure adds to a streak, or steps that fail for good would keep
    /// all others of their kind from a turn.
    fn fail(&mut self, mut setback: Setback, denied: bool, may_spread: bool) {
        let (now, lane, change) = (setback.retry_at, setback.lane.clone(), setback.step.change.clone());
        let earlier = take(&mut self.failing, |old| old.lane == lane && old.step.change == change);
        let (first, longest) = match (denied, setback.rejected) {
            (_, true) => (FIRST_WAIT_AFTER_REJECTION, LONGEST_WAIT_AFTER_REJECTION),
            (true, false) => (self.first_wait.saturating_mul(10), LONGEST_WAIT_AFTER_DENIAL),
            (false, false) => (self.first_wait, LONGEST_WAIT),
        };
        if earlier == 0 && may_spread {
            let earlier = take(&mut self.streaks, |old| old.lane == lane && old.step.change.is_same_call(&change));
            let excess = (earlier + 1).checked_sub(STREAK);
            let retry_at = now + excess.map_or(Duration::ZERO, |excess| wait(first, LONGEST_WAIT, excess));
            self.streaks.push(Failing { setback: Setback { retry_at, ..setback.clone() }, earlier, denied });
        }
        setback.retry_at = now + wait(first, longest, earlier);
        self.failing.push(Failing { setback, earlier, denied });
    }
}

/// Removes the entry that `is_it` picks, and gives the number of its failures.
fn take(all: &mut Vec<Failing>, is_it: impl Fn(&Setback) -> bool) -> u32 {
    all.iter().position(|old| is_it(&old.setback)).map_or(0, |position| all.remove(position).earlier.saturating_add(1))
}

fn wait(first: Duration, longest: Duration, earlier_failures: u32) -> Duration {
    first.saturating_mul(1 << earlier_failures.min(16)).min(longest)
}
