//! The hourly budgets of deletions and moves. Entries are keyed, so drawing again after a crash costs nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::Time;

const WINDOW: Duration = Duration::from_secs(3600);

pub(super) struct Budget<'a> {
    pub drawn: &'a mut BTreeMap<String, Time>,
    pub limit: usize,
    pub now: Time,
}

impl Budget<'_> {
    pub fn left(&self) -> usize {
        self.limit.saturating_sub(self.recent().count())
    }

    /// Draws for all the keys, or for none.
    pub fn draw(&mut self, keys: &[String]) -> bool {
        let is_paid = |key: &&String| self.drawn.get(*key).is_some_and(|time| *time + WINDOW > self.now);
        let owed: Vec<&String> = keys.iter().filter(|key| !is_paid(key)).collect();
        if owed.len() > self.left() {
            return false;
        }
        // Old entries go only beside a new one, so that an idle controller writes nothing.
        if !owed.is_empty() {
            self.drawn.retain(|_, time| *time + WINDOW > self.now);
            self.drawn.extend(owed.into_iter().map(|key| (key.clone(), self.now)));
        }
        true
    }

    pub fn grows_at(&self) -> Option<Time> {
        self.recent().min().map(|time| time + WINDOW)
    }

    fn recent(&self) -> impl Iterator<Item = Time> {
        self.drawn.values().copied().filter(|time| *time + WINDOW > self.now)
    }
}
