//! What Berth has just created or deleted. AWS's reads lag, so for a while these facts beat what a read shows.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

/// How long after a write a read may still miss it.
pub(crate) const GRACE: Duration = Duration::from_secs(30);
/// Longer than any read takes, since a read is judged by when it began.
pub(crate) const MEMORY: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Created,
    Deleted,
}

/// Keyed by ARN or id, or by [`entry`] for what has neither.
#[derive(Default)]
pub(crate) struct Recent {
    events: HashMap<String, (Event, Instant)>,
    last_creation: Option<Instant>,
}

/// The key of a certificate on a listener, a rule in a security group, or a target group on an Auto Scaling group.
pub(crate) fn entry(holder: impl Display, item: impl Display) -> String {
    format!("{holder} {item}")
}

impl Recent {
    pub fn created(&mut self, key: &str) {
        self.last_creation = Some(Instant::now());
        self.events.insert(key.to_owned(), (Event::Created, Instant::now()));
    }

    pub fn deleted(&mut self, key: &str) {
        self.events.insert(key.to_owned(), (Event::Deleted, Instant::now()));
    }

    pub fn forget(&mut self, key: &str) {
        self.events.remove(key);
    }

    pub fn forget_old(&mut self) {
        self.events.retain(|_, (_, at)| at.elapsed() < MEMORY);
    }

    /// Whether a read that began then may have missed its creation.
    pub fn is_new(&self, key: &str, began: Instant) -> bool {
        self.is(Event::Created, key, began)
    }

    /// Whether a read that began then may have missed its deletion.
    pub fn is_gone(&self, key: &str, began: Instant) -> bool {
        self.is(Event::Deleted, key, began)
    }

    pub fn anything_is_new(&self) -> bool {
        self.last_creation.is_some_and(|at| at.elapsed() < GRACE)
    }

    /// Whether to believe a read that shows it. From then on, a read that omits it is believed too.
    pub fn sighted(&mut self, key: &str, began: Instant) -> bool {
        let gone = self.is_gone(key, began);
        if !gone {
            self.forget(key);
        }
        !gone
    }

    /// Corrects what a read shows by what is `held`: drops the just deleted, and adds the just created.
    pub fn settle<T, Items: IntoIterator<Item = T> + FromIterator<T>>(
        &mut self,
        read: Items,
        held: impl IntoIterator<Item = T>,
        began: Instant,
        key: impl Fn(&T) -> String,
    ) -> Items {
        let shown: Vec<_> = read.into_iter().filter(|item| self.sighted(&key(item), began)).collect();
        held.into_iter().filter(|item| self.is_new(&key(item), began)).chain(shown).collect()
    }

    fn is(&self, event: Event, key: &str, began: Instant) -> bool {
        self.events.get(key).is_some_and(|&(last, at)| last == event && began < at + GRACE)
    }
}
