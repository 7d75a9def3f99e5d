//! When a replica may take the Lease, must renew it, and has lost it.
//!
//! Every time here is on the replica's own monotonic clock, counted from any fixed moment. The times written in the
//! Lease are never read, so clocks need not agree.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// How long the others wait after the last renewal that they saw.
    pub duration: Duration,
    /// How long the leader writes after it sent its last renewal that succeeded.
    pub renew_deadline: Duration,
    pub renew_interval: Duration,
}

/// The Lease, as one read showed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// Absent once it has been released.
    pub holder: Option<String>,
    /// What its holder has asked the others to wait.
    pub duration: Option<Duration>,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Write our name into the version that was seen.
    Hold,
    /// Look again at this time, or when the Lease changes.
    Wait(Duration),
    /// Another may have written since we led.
    GiveUp,
}

pub struct Candidate {
    identity: String,
    timing: Timing,
    renewed_at: Option<Duration>,
    /// As last seen in another's hands.
    theirs: Option<Sighting>,
    /// Until then its holder may be writing.
    taken_until: Duration,
}

impl Candidate {
    /// No other process may have the same `identity`.
    pub fn new(identity: String, timing: Timing) -> Self {
        Self { identity, timing, renewed_at: None, theirs: None, taken_until: Duration::ZERO }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    pub fn has_led(&self) -> bool {
        self.renewed_at.is_some()
    }

    pub fn holds(&self, lease: &Sighting) -> bool {
        lease.holder.as_ref() == Some(&self.identity)
    }

    /// `now` is after the read was answered.
    pub fn see(&mut self, lease: Option<&Sighting>, now: Duration) -> Move {
        match self.renewed_at {
            Some(renewed_at) => self.see_as_leader(lease, renewed_at, now),
            None => self.see_as_standby(lease, now),
        }
    }

    /// Takes in a [`Move::Hold`] that was sent at this time and succeeded. Gives the time until which we may write.
    pub fn held(&mut self, sent_at: Duration) -> Duration {
        self.renewed_at = Some(sent_at);
        sent_at + self.timing.renew_deadline
    }

    /// Takes in a request that failed, and gives the time of the next.
    pub fn failed(&mut self, now: Duration) -> Duration {
        // The leader is likely to have been cut off too. It gets the first try, which spares a takeover.
        if self.theirs.is_some() {
            self.taken_until = self.taken_until.max(now + self.timing.renew_interval * 2);
        }
        now + self.timing.renew_interval / 4
    }

    fn see_as_leader(&self, lease: Option<&Sighting>, renewed_at: Duration, now: Duration) -> Move {
        let due = renewed_at + self.timing.renew_interval;
        match lease {
            // However late it is: nobody else has led, or our name would be gone.
            Some(lease) if self.holds(lease) && now >= due => Move::Hold,
            Some(lease) if self.holds(lease) => Move::Wait(due),
            None if now < renewed_at + self.timing.renew_deadline => Move::Hold,
            _ => Move::GiveUp,
        }
    }

    fn see_as_standby(&mut self, lease: Option<&Sighting>, now: Duration) -> Move {
        // Our name is there if the answer to a write was lost.
        if lease.is_some_and(|lease| lease.holder.is_none() || self.holds(lease)) {
            return Move::Hold;
        }
        if lease != self.theirs.as_ref() {
            // Deleting a Lease does not stop its holder, who may have renewed it just before.
            let asked = lease.or(self.theirs.as_ref()).and_then(|lease| lease.duration);
            self.taken_until = now + asked.unwrap_or(self.timing.duration);
            self.theirs = lease.cloned();
        }
        if now >= self.taken_until {
            return Move::Hold;
        }
        // The watch may be broken.
        Move::Wait(self.taken_until.min(now + self.timing.renew_interval * 2))
    }
}
