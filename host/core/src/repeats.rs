//! Keeps a claim that AWS rejects again at each retry from getting the same Events each time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::{ClaimId, Event, Time};

pub(crate) const REJECTED: &str = "RejectedByAWS";

/// Kubernetes keeps an Event this long by default.
const LIFETIME: Duration = Duration::from_secs(3600);

/// Each claim's last rejection, and when it was published. Losing it costs one more Event.
#[derive(Debug, Default)]
pub struct Repeats(BTreeMap<ClaimId, (String, Time)>);

impl Repeats {
    /// A repeated rejection takes its claim's other Events along: they only say that it is back where it was.
    pub fn sift(&self, events: &mut Vec<Event>, now: Time) {
        let is_repeat = |event: &&Event| {
            self.0.get(&event.claim).is_some_and(|(said, at)| *said == event.message && *at + LIFETIME > now)
        };
        let claims: BTreeSet<_> = events.iter().filter(is_repeat).map(|event| event.claim.clone()).collect();
        events.retain(|event| !claims.contains(&event.claim));
    }

    pub fn note_published(&mut self, events: &[Event], now: Time) {
        self.0.retain(|_, (_, at)| *at + LIFETIME > now);
        let rejections = events.iter().filter(|event| event.reason == REJECTED);
        self.0.extend(rejections.map(|event| (event.claim.clone(), (event.message.clone(), now))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejection_is_told_again_only_when_it_differs_or_its_event_has_expired() {
        let event = |claim: &str, reason: &str, message: &str| Event {
            claim: claim.into(),
            warning: reason == REJECTED,
            reason: reason.to_owned(),
            message: message.to_owned(),
        };
        let mut repeats = Repeats::default();
        let mut told = |message, second| {
            let mut events =
                vec![event("a", REJECTED, message), event("a", "Serving", "up"), event("b", "Serving", "up")];
            repeats.sift(&mut events, Time::from_seconds(second));
            repeats.note_published(&events, Time::from_seconds(second));
            events.len()
        };
        assert_eq!(
            [told("no", 0), told("no", 30), told("no", 3599), told("no", 3600), told("never", 3601)],
            [3, 1, 1, 3, 3]
        );
    }
}
