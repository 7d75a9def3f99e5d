//! Deadlines and back-off, without a timer.

use std::cell::Cell;
use std::time::Duration;

use crate::model::Time;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// The time of one pass. It notes every deadline that it is asked about, so the next pass cannot miss one.
pub struct Clock {
    pub now: Time,
    next: Cell<Option<Time>>,
}

impl Clock {
    pub fn new(now: Time) -> Self {
        Self { now, next: Cell::new(None) }
    }

    pub fn reached(&self, deadline: Time) -> bool {
        if deadline > self.now {
            self.next.set(Some(self.next.get().map_or(deadline, |next| next.min(deadline))));
        }
        deadline <= self.now
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.next.get()
    }
}

/// The failures in a row of one kind of call.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    retry_at: Time,
    error: String,
}

impl Backoff {
    pub fn note<T>(&mut self, result: Result<T, String>, now: Time) -> Option<T> {
        match result {
            Ok(value) => {
                *self = Self::default();
                Some(value)
            }
            Err(error) => {
                *self = Self { failures: self.failures.saturating_add(1), retry_at: now + delay(self.failures), error };
                None
            }
        }
    }

    pub fn allows(&self, clock: &Clock) -> bool {
        clock.reached(self.retry_at)
    }

    /// A single failure is no news: AWS often does not know a resource that it has only just created.
    pub fn problem(&self) -> Option<String> {
        (self.failures > 1).then(|| self.error.clone())
    }
}

/// How long to wait after a failure that had so many before it.
pub fn delay(earlier_failures: u32) -> Duration {
    FIRST_DELAY.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(LONGEST_DELAY)
}
