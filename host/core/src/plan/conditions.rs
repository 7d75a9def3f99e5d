//! Builds a list of conditions that changes only when what it says does.

use crate::model::{Condition, Time};
use crate::text::line;

const MAX_MESSAGE_LENGTH: usize = 4096;

pub struct Conditions<'a> {
    earlier: &'a [Condition],
    now: Time,
    list: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    pub fn after(earlier: &'a [Condition], now: Time) -> Self {
        Self { earlier, now, list: Vec::new() }
    }

    pub fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let unchanged = self.earlier.iter().find(|old| old.kind == kind && old.status == status);
        self.list.push(Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: line(message, MAX_MESSAGE_LENGTH),
            last_transition_time: unchanged
                .map_or(Time::from_seconds(self.now.seconds()), |old| old.last_transition_time),
        });
    }

    /// Carries a condition over while there is nothing new to judge by. False where there was none.
    pub fn keep(&mut self, kind: &str) -> bool {
        let earlier = self.earlier.iter().find(|old| old.kind == kind);
        self.list.extend(earlier.cloned());
        earlier.is_some()
    }

    pub fn finish(mut self) -> Vec<Condition> {
        self.list.shrink_to_fit();
        self.list
    }
}
