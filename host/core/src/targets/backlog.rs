//! The order in which a new leader, or a process that has just started, reads its target groups.
//!
//! Nothing is written to a group before it has been read, and reading a thousand takes minutes. A standby reads none,
//! but it sees whose pods and nodes change. The last leader can have fallen behind on those, so they go first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::View;
use super::clock::Clock;
use super::group::Group;
use super::resting::Resting;
use crate::model::{Arn, Backend, LoadBalancerId, ObjectName, Slices, Time};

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
    first_slices: Option<Slices>,
    unread: BTreeMap<Arn, Unread>,
    leading_since: Option<Time>,
}

struct Unread {
    owner: LoadBalancerId,
    /// Its Service's place in [`crate::model::Workloads::lately_changed`] when it was first seen.
    rank: usize,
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
    fn new(group: &Group, view: &View) -> Self {
        let is_its = |name: &ObjectName| matches!(&group.backend, Some(Backend::Service(own, _)) if own == name);
        let rank = view.workloads.and_then(|all| all.lately_changed.iter().position(is_its)).unwrap_or(usize::MAX);
        Self { owner: group.owner.clone(), rank, wanted: None, changed_at: None, turn: None }
    }

    fn is_urgent(&self, now: Time) -> bool {
        self.changed_at.is_some_and(|at| at + RECENT > now)
    }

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
    pub fn stand_by(&mut self, groups: &[Group], view: &View) {
        for group in groups {
            self.unread.entry(group.found.arn.clone()).or_insert_with(|| Unread::new(group, view));
        }
        self.follow(groups, &Resting::default(), view.now);
    }

    /// For each pass up to the one that sees every group. Gives the unread load balancers whose pods have changed.
    pub fn start(&mut self, groups: &[Group], view: &View) -> BTreeSet<LoadBalancerId> {
        let slices = view.workloads.map(|workloads| &workloads.slices);
        let first = self.first_slices.take().or_else(|| {
            let (mut first, latest) = (slices?.clone(), view.workloads?.lately_changed.first());
            // If one changed while no controller ran, this is the likeliest.
            latest.and_then(|service| first.remove(service));
            Some(first)
        });
        let has_changed = |group: &Group| match (&group.backend, first.as_ref().zip(slices)) {
            (Some(Backend::Service(name, _)), Some((first, now))) => first.get(name) != now.get(name),
            _ => false,
        };
        for group in groups.iter().filter(|group| groups.len() > FEW && !group.tracked.is_known()) {
            let unread = || Unread { changed_at: has_changed(group).then_some(view.now), ..Unread::new(group, view) };
            self.unread.entry(group.found.arn.clone()).or_insert_with(unread);
        }
        let changed = first.iter().zip(slices).flat_map(|(first, now)| first.differing(now));
        let awaited = changed.filter_map(|service| view.wishes.unread.get(service)).flatten().cloned().collect();
        self.first_slices = first.filter(|_| !view.lists_every_group());
        awaited
    }

    /// The load balancer of the group that is to be read next.
    pub fn next_owner(&self) -> Option<LoadBalancerId> {
        let waiting = self.unread.values().filter(|unread| unread.turn.is_none());
        waiting.min_by_key(|unread| (Reverse(unread.changed_at), unread.rank)).map(|unread| unread.owner.clone())
    }

    /// Lets the next groups be read. Gives those among them whose read is to give way to other calls.
    pub fn advance(&mut self, groups: &[Group], resting: &Resting, view: &View, clock: &Clock) -> BTreeSet<Arn> {
        if self.unread.is_empty() {
            return BTreeSet::new();
        }
        self.follow(groups, resting, clock.now);
        // The first moments' share of the rate budget is for what has piled up.
        let has_time = clock.reached(*self.leading_since.get_or_insert(clock.now) + view.poll_interval * 2);
        let room =
            |turn, most: usize| most.saturating_sub(self.unread.values().filter(|it| it.turn == Some(turn)).count());
        let (mut urgent_room, mut other_room) =
            (room(Turn::Urgent, URGENT_AT_ONCE), room(Turn::Unhurried, UNHURRIED_AT_ONCE));

        let waiting = groups.iter().filter_map(|group| {
            let unread = self.unread.get(&group.found.arn).filter(|unread| unread.turn.is_none())?;
            let is_asked = view.wishes.watch_health.contains(group.name);
            Some((Reverse(if is_asked { Some(clock.now) } else { unread.changed_at }), unread.rank, &group.found.arn))
        });
        let mut unhurried = BTreeSet::new();
        for (Reverse(changed_at), _, arn) in waiting.collect::<BTreeSet<_>>() {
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

    /// Whether it waits for one of the turns that go to changed groups.
    pub fn is_urgent(&self, arn: &Arn, now: Time) -> bool {
        self.unread.get(arn).is_some_and(|unread| unread.is_urgent(now))
    }

    /// A read that has failed is tried again like any other.
    pub fn was_read(&mut self, arn: &Arn) {
        self.unread.remove(arn);
    }

    fn follow(&mut self, groups: &[Group], resting: &Resting, now: Time) {
        let seen: BTreeSet<_> = groups.iter().map(|group| &group.found.arn).collect();
        self.unread.retain(|arn, unread| resting.contains(&unread.owner) || seen.contains(arn));
        for group in groups {
            self.unread.get_mut(&group.found.arn).into_iter().for_each(|unread| unread.note(group, now));
        }
    }
}
