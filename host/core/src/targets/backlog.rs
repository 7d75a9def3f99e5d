//! The order in which a new leader, or a process that has just started, reads its target groups.
//!
//! Nothing is written to a group before it has been read, and reading a thousand takes minutes. A standby reads none,
//! but it sees whose pods and nodes change. The last leader can have fallen behind on those, so they go first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::View;
use super::clock::Clock;
use super::group::Group;
use crate::model::{Arn, Backend, EndpointSlice, ObjectName, Time};

/// Longer than it takes to replace a leader that has died.
const RECENT: Duration = Duration::from_secs(60);
/// Reads queue for the rate budget, so more at once would only hold up the next that matters.
const URGENT_AT_ONCE: usize = 4;
const UNHURRIED_AT_ONCE: usize = 2;
/// So many are read within the rate budget's burst, and need no order.
const FEW: usize = 20;

/// The groups that were seen while standing by or starting, and have not been read since.
#[derive(Default)]
pub struct Backlog {
    /// As they were first listed, until every group has been seen. Pods change while AWS is still being read.
    first_slices: Option<BTreeMap<ObjectName, BTreeMap<String, Arc<EndpointSlice>>>>,
    unread: BTreeMap<Arn, Unread>,
    leading_since: Option<Time>,
}

#[derive(Default)]
struct Unread {
    /// A digest of the targets that it should hold.
    wanted: Option<u64>,
    changed_at: Option<Time>,
    turn: Option<Turn>,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Urgent,
    Unhurried,
}

impl Unread {
    fn note(&mut self, group: &Group, now: Time) {
        let Some(wanted) = &group.wanted else { return };
        let mut hasher = DefaultHasher::new();
        wanted.targets.keys().for_each(|target| target.hash(&mut hasher));
        let digest = hasher.finish();
        if self.wanted.replace(digest).is_some_and(|before| before != digest) {
            self.changed_at = Some(now);
        }
    }
}

impl Backlog {
    pub fn stand_by(&mut self, groups: &[Group], now: Time) {
        self.follow(groups, now, || Some(Unread::default()));
    }

    /// For each pass up to the one that sees every group.
    pub fn start(&mut self, groups: &[Group], view: &View) {
        let slices = view.workloads.map(|workloads| &workloads.slices);
        let first = self.first_slices.take().or_else(|| slices.cloned());
        let has_changed = |group: &Group| match (&group.backend, first.as_ref().zip(slices)) {
            (Some(Backend::Service(name, _)), Some((first, now))) => first.get(name) != now.get(name),
            _ => false,
        };
        for group in groups.iter().filter(|group| groups.len() > FEW && !group.tracked.is_known()) {
            let unread = || Unread { changed_at: has_changed(group).then_some(view.now), ..Unread::default() };
            self.unread.entry(group.found.arn.clone()).or_insert_with(unread);
        }
        self.first_slices = first.filter(|_| !view.lists_every_group());
    }

    /// Lets the next groups be read. Gives those among them whose read is to give way to other calls.
    pub fn advance(&mut self, groups: &[Group], view: &View, clock: &Clock) -> BTreeSet<Arn> {
        if self.unread.is_empty() {
            return BTreeSet::new();
        }
        self.follow(groups, clock.now, || None);
        // The first moments' share of the rate budget is for what has piled up.
        let has_time = clock.reached(*self.leading_since.get_or_insert(clock.now) + view.poll_interval * 2);
        let room =
            |turn, most: usize| most.saturating_sub(self.unread.values().filter(|it| it.turn == Some(turn)).count());
        let (mut urgent_room, mut other_room) =
            (room(Turn::Urgent, URGENT_AT_ONCE), room(Turn::Unhurried, UNHURRIED_AT_ONCE));

        let waiting = groups.iter().filter_map(|group| {
            let unread = self.unread.get(&group.found.arn).filter(|unread| unread.turn.is_none())?;
            let is_asked = view.wishes.watch_health.contains(group.name);
            Some((Reverse(if is_asked { Some(clock.now) } else { unread.changed_at }), &group.found.arn))
        });
        let mut unhurried = BTreeSet::new();
        for (Reverse(changed_at), arn) in waiting.collect::<BTreeSet<_>>() {
            let (turn, room) = match changed_at.is_some_and(|at| at + RECENT > clock.now) {
                true => (Turn::Urgent, &mut urgent_room),
                false if has_time => (Turn::Unhurried, &mut other_room),
                false => break,
            };
            if let Some(unread) = self.unread.get_mut(arn).filter(|_| *room > 0) {
                *room -= 1;
                unread.turn = Some(turn);
                unhurried.extend((turn == Turn::Unhurried).then(|| arn.clone()));
            }
        }
        unhurried
    }

    pub fn holds_back(&self, arn: &Arn) -> bool {
        self.unread.get(arn).is_some_and(|unread| unread.turn.is_none())
    }

    /// A read that has failed is tried again like any other.
    pub fn was_read(&mut self, arn: &Arn) {
        self.unread.remove(arn);
    }

    fn follow(&mut self, groups: &[Group], now: Time, first_sight: fn() -> Option<Unread>) {
        let mut before = std::mem::take(&mut self.unread);
        for group in groups {
            if let Some(mut unread) = before.remove(&group.found.arn).or_else(first_sight) {
                unread.note(group, now);
                self.unread.insert(group.found.arn.clone(), unread);
            }
        }
    }
}
