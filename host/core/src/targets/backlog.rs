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
    /// By load balancer, so that those that rest cost a pass next to nothing.
    unread: BTreeMap<LoadBalancerId, BTreeMap<Arn, Unread>>,
    leading_since: Option<Time>,
}

struct Unread {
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

impl Turn {
    fn at_once(self) -> usize {
        match self {
            Self::Urgent => URGENT_AT_ONCE,
            Self::Unhurried => UNHURRIED_AT_ONCE,
        }
    }
}

impl Unread {
    fn new(group: &Group, view: &View) -> Self {
        let is_its = |name: &ObjectName| matches!(&group.backend, Some(Backend::Service(own, _)) if own == name);
        let rank = view.workloads.and_then(|all| all.lately_changed.iter().position(is_its)).unwrap_or(usize::MAX);
        Self { rank, wanted: None, changed_at: None, turn: None }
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
            self.add(group, || Unread::new(group, view));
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
            self.add(group, unread);
        }
        let changed = first.iter().zip(slices).flat_map(|(first, now)| first.differing(now));
        let awaited = changed.filter_map(|service| view.wishes.unread.get(service)).flatten().cloned().collect();
        self.first_slices = first.filter(|_| !view.lists_every_group());
        awaited
    }

    /// The load balancer of the group that is to be read next, if it can have a turn. Among equals one load balancer is
    /// read after the other, so that the rest can rest.
    pub fn next_owner(&self, now: Time) -> Option<LoadBalancerId> {
        let waiting = self.all().filter(|(_, unread)| unread.turn.is_none());
        let (owner, next) = waiting.min_by_key(|(_, unread)| (Reverse(unread.changed_at), unread.rank))?;
        (self.room(if next.is_urgent(now) { Turn::Urgent } else { Turn::Unhurried }) > 0).then(|| owner.clone())
    }

    /// Lets the next groups be read. Gives those among them whose read is to give way to other calls.
    pub fn advance(&mut self, groups: &[Group], resting: &Resting, view: &View, clock: &Clock) -> BTreeSet<Arn> {
        if self.unread.is_empty() {
            return BTreeSet::new();
        }
        self.follow(groups, resting, clock.now);
        // The first moments' share of the rate budget is for what has piled up.
        let has_time = clock.reached(*self.leading_since.get_or_insert(clock.now) + view.poll_interval * 2);
        let (mut urgent_room, mut other_room) = (self.room(Turn::Urgent), self.room(Turn::Unhurried));

        let waiting = groups.iter().enumerate().filter_map(|(index, group)| {
            let unread = self.get(group).filter(|unread| unread.turn.is_none())?;
            let is_asked = view.wishes.watch_health.contains(group.name);
            Some((Reverse(if is_asked { Some(clock.now) } else { unread.changed_at }), unread.rank, index))
        });
        let mut unhurried = BTreeSet::new();
        for (Reverse(changed_at), _, index) in waiting.collect::<BTreeSet<_>>() {
            let (turn, room) = match changed_at.is_some_and(|at| at + RECENT > clock.now) {
                true => (Turn::Urgent, &mut urgent_room),
                false if has_time => (Turn::Unhurried, &mut other_room),
                false => break,
            };
            if let Some(unread) = self.get_mut(&groups[index]).filter(|_| *room > 0) {
                *room -= 1;
                unread.turn = Some(turn);
                unhurried.extend((turn == Turn::Unhurried).then(|| groups[index].found.arn.clone()));
            }
        }
        unhurried
    }

    pub fn holds_back(&self, group: &Group) -> bool {
        self.get(group).is_some_and(|unread| unread.turn.is_none())
    }

    /// Whether it waits for one of the turns that go to changed groups.
    pub fn is_urgent(&self, group: &Group) -> bool {
        self.get(group).is_some_and(|unread| unread.is_urgent(group.clock.now))
    }

    /// A read that has failed is tried again like any other.
    pub fn was_read(&mut self, arn: &Arn) {
        self.unread.values_mut().for_each(|own| _ = own.remove(arn));
    }

    fn add(&mut self, group: &Group, unread: impl FnOnce() -> Unread) {
        self.unread.entry(group.owner.clone()).or_default().entry(group.found.arn.clone()).or_insert_with(unread);
    }

    fn get(&self, group: &Group) -> Option<&Unread> {
        self.unread.get(group.owner)?.get(&group.found.arn)
    }

    fn get_mut(&mut self, group: &Group) -> Option<&mut Unread> {
        self.unread.get_mut(group.owner)?.get_mut(&group.found.arn)
    }

    fn all(&self) -> impl Iterator<Item = (&LoadBalancerId, &Unread)> {
        self.unread.iter().flat_map(|(owner, own)| own.values().map(move |unread| (owner, unread)))
    }

    fn room(&self, turn: Turn) -> usize {
        turn.at_once().saturating_sub(self.all().filter(|(_, unread)| unread.turn == Some(turn)).count())
    }

    fn follow(&mut self, groups: &[Group], resting: &Resting, now: Time) {
        let seen: BTreeSet<_> = groups.iter().map(|group| (group.owner, &group.found.arn)).collect();
        for (owner, own) in self.unread.iter_mut().filter(|(owner, _)| !resting.contains(owner)) {
            own.retain(|arn, _| seen.contains(&(owner, arn)));
        }
        self.unread.retain(|_, own| !own.is_empty());
        for group in groups {
            self.get_mut(group).into_iter().for_each(|unread| unread.note(group, now));
        }
    }
}
