//! What we know of one target group's targets, kept current by our own writes, and the next call for it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Task;
use super::clock::{Backoff, Clock};
use super::group::some_of;
use super::wanted::Wanted;
use crate::model::{Arn, Target, TargetId, TargetState, Time};

const INVALID_RETRY: Duration = Duration::from_secs(120);
/// An Auto Scaling group deregisters its instances some time after it is detached.
const DETACH_TIME: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Tracked {
    targets: BTreeMap<Target, Entry>,
    /// When `targets` was last known to be complete. Absent until the first read.
    known_at: Option<Time>,
    /// When the last read that succeeded began.
    read_at: Option<Time>,
    /// A read comes before the next write.
    stale: bool,
    poll_until: Time,
    /// Since when the planner has been asking for its health.
    asked_at: Option<Time>,
    /// See [`crate::model::Lapses`].
    lapses: u32,
    managed: BTreeSet<Target>,
    invalid: BTreeMap<Target, Refusal>,
    under_way: Option<UnderWay>,
    /// The last call, unless the group has been idle since.
    previous: Option<Call>,
    /// By [`Call`], so that failing to register never keeps a dead pod's address in the group.
    backoffs: [Backoff; 3],
    /// The ports of the targets that it last wanted, which outlast a scale to zero.
    pub ports: BTreeSet<u16>,
    /// Since when the planner has been waiting for verdicts that AWS could give.
    pub undecided_since: Option<Time>,
    /// Since when it has had no healthy target.
    pub ailing_since: Option<Time>,
}

struct Entry {
    /// Absent while the outcome of a write is unknown.
    state: Option<TargetState>,
    /// When we first knew of it.
    since: Time,
}

impl Entry {
    fn is_held(&self) -> bool {
        self.state != Some(TargetState::Draining)
    }
}

struct Refusal {
    reason: String,
    retry_at: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Register,
    Deregister,
    Read,
}

struct UnderWay {
    began: Time,
    targets: Vec<Target>,
}

impl Tracked {
    /// For a group that has only just been created.
    pub fn empty(now: Time) -> Self {
        Self { known_at: Some(now), ..Self::default() }
    }

    pub fn is_known(&self) -> bool {
        self.known_at.is_some()
    }

    /// No call is under way, and the planner does not ask for its health.
    pub fn is_idle(&self) -> bool {
        self.under_way.is_none() && self.asked_at.is_none()
    }

    pub fn state(&self, target: &Target) -> Option<TargetState> {
        self.targets.get(target)?.state
    }

    /// It is registered for certain.
    pub fn holds(&self, target: &Target) -> bool {
        self.state(target).is_some_and(|state| state != TargetState::Draining)
    }

    pub fn may_hold(&self, target: &Target) -> bool {
        self.targets.get(target).is_some_and(Entry::is_held)
    }

    /// The targets that are registered, or may be.
    pub fn held(&self) -> impl Iterator<Item = &Target> {
        self.held_since().map(|(target, _)| target)
    }

    pub fn held_since(&self) -> impl Iterator<Item = (&Target, Time)> {
        self.targets.iter().filter(|(_, entry)| entry.is_held()).map(|(target, entry)| (target, entry.since))
    }

    pub fn held_at(&self, id: &TargetId) -> impl Iterator<Item = &Target> {
        let at = |port| Target { id: id.clone(), port };
        self.targets.range(at(0)..=at(u16::MAX)).filter(|(_, entry)| entry.is_held()).map(|(target, _)| target)
    }

    /// Also the targets that are draining.
    pub fn present(&self) -> impl Iterator<Item = &Target> {
        self.targets.keys()
    }

    pub fn is_invalid(&self, target: &Target) -> bool {
        self.invalid.contains_key(target)
    }

    /// Absent unless the planner is asking, a read has been made since it began to, and reads still succeed.
    pub fn fresh_states(&self) -> Option<impl Iterator<Item = TargetState>> {
        let fresh = self.read_at? >= self.asked_at? && self.backoffs[Call::Read as usize].problem().is_none();
        fresh.then(|| self.targets.values().filter_map(|entry| entry.state))
    }

    /// Reads from before a lapse count no more.
    pub fn set_asked(&mut self, asked: bool, lapses: u32, now: Time) {
        let has_fallen_out = std::mem::replace(&mut self.lapses, lapses) != lapses;
        self.asked_at = asked.then(|| self.asked_at.filter(|_| !has_fallen_out).unwrap_or(now));
    }

    /// Takes note of what is wanted now, and removes from it what AWS has lately called invalid.
    pub fn review(&mut self, wanted: &mut Wanted, clock: &Clock) {
        if wanted.expected().next().is_some() {
            self.ports = wanted.expected().map(|target| target.port).collect();
        }
        // Only a read shows what an Auto Scaling group has done with an instance that it no longer manages.
        for released in self.managed.difference(&wanted.managed) {
            self.stale = true;
            if wanted.targets.contains_key(released) {
                self.poll_until = clock.now + DETACH_TIME;
            }
        }
        self.managed.clone_from(&wanted.managed);
        self.invalid.retain(|target, _| wanted.targets.contains_key(target));
        wanted.targets.retain(|target, _| self.invalid.get(target).is_none_or(|last| clock.reached(last.retry_at)));
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let ids = some_of(self.invalid.keys().map(|target| &target.id));
        let invalid = ids.zip(self.invalid.values().next());
        let invalid = invalid.map(|(ids, first)| format!("AWS refuses to register {ids}: {}", first.reason));
        self.backoffs.iter().filter_map(Backoff::problem).chain(invalid)
    }

    /// Starts the next call, if one is due. It registers no more than `room` targets, and takes them from it.
    pub fn next(
        &mut self,
        arn: &Arn,
        wanted: Option<&Wanted>,
        poll: Polling,
        room: &mut usize,
        clock: &Clock,
    ) -> Option<Task> {
        if self.under_way.is_some() {
            return None;
        }
        let wanted = wanted.filter(|_| self.is_known());
        let missing = wanted.iter().flat_map(|wanted| wanted.targets.keys()).filter(|target| !self.holds(target));
        let (doubtful, new): (Vec<_>, Vec<_>) = missing.cloned().partition(|target| self.may_hold(target));
        let surplus = self.held().filter(|target| wanted.is_some_and(|wanted| !wanted.keeps(target)));
        let (replaced, surplus): (Vec<_>, Vec<_>) =
            surplus.cloned().partition(|old| wanted.is_some_and(|wanted| self.awaits_successor(old, wanted, *room)));
        let poll = Polling { needed: poll.needed || !replaced.is_empty(), ..poll };
        if wanted.is_some() {
            self.forget_failures(Call::Register, doubtful.is_empty() && new.is_empty());
            self.forget_failures(Call::Deregister, surplus.is_empty());
        }
        let fitting = new.len().min(*room);
        let is_due = |call: &Call| {
            let needed = match call {
                Call::Register => fitting + doubtful.len() > 0,
                Call::Deregister => !surplus.is_empty(),
                Call::Read => self.needs_read(poll, clock),
            };
            needed && self.backoffs[*call as usize].allows(clock)
        };
        self.previous = self.turns().into_iter().find(is_due);
        let (task, targets) = match self.previous? {
            Call::Register => {
                *room -= fitting;
                let targets: Vec<_> = doubtful.into_iter().chain(new.into_iter().take(fitting)).collect();
                (Task::Register(arn.clone(), targets.clone()), targets)
            }
            Call::Deregister => (Task::Deregister(arn.clone(), surplus.clone()), surplus),
            Call::Read => {
                self.stale = false;
                (Task::Read(arn.clone()), Vec::new())
            }
        };
        for target in &targets {
            let since = self.targets.get(target).filter(|entry| entry.is_held()).map_or(clock.now, |entry| entry.since);
            self.targets.insert(target.clone(), Entry { state: None, since });
        }
        self.under_way = Some(UnderWay { began: clock.now, targets });
        Some(task)
    }

    /// Whether the same pod or node is wanted on another port, where it has no verdict yet but can get one.
    fn awaits_successor(&self, old: &Target, wanted: &Wanted, room: usize) -> bool {
        let at = |port| Target { id: old.id.clone(), port };
        wanted.targets.range(at(0)..=at(u16::MAX)).any(|(new, _)| match self.state(new) {
            Some(TargetState::Initial) => true,
            None | Some(TargetState::Draining) => room > 0 || self.may_hold(new),
            Some(TargetState::Healthy | TargetState::Unhealthy | TargetState::Unused) => false,
        })
    }

    /// The calls take turns, so that a stream of new pods starves neither removals nor health reads.
    fn turns(&self) -> [Call; 3] {
        match self.previous {
            _ if self.stale && self.previous != Some(Call::Read) => [Call::Read, Call::Register, Call::Deregister],
            Some(Call::Register) => [Call::Deregister, Call::Read, Call::Register],
            Some(Call::Deregister) => [Call::Read, Call::Register, Call::Deregister],
            Some(Call::Read) | None => [Call::Register, Call::Deregister, Call::Read],
        }
    }

    fn forget_failures(&mut self, call: Call, needless: bool) {
        if needless {
            self.backoffs[call as usize] = Backoff::default();
        }
    }

    fn needs_read(&self, poll: Polling, clock: &Clock) -> bool {
        let Some(known_at) = self.known_at else { return true };
        let polled = poll.needed || self.asked_at.is_some() || clock.now < self.poll_until;
        self.stale || self.read_at < self.asked_at || (polled && clock.reached(known_at + poll.interval))
    }

    /// Since when others may have changed its targets unnoticed. Absent while a read is due for another reason.
    pub fn unchecked_since(&self) -> Option<Time> {
        self.known_at.filter(|_| !self.stale && self.under_way.is_none())
    }

    pub fn check(&mut self) {
        self.stale = true;
    }

    pub fn read(&mut self, result: Result<BTreeMap<Target, TargetState>, String>, now: Time) {
        let Some(call) = self.under_way.take() else { return };
        let Some(listed) = self.backoffs[Call::Read as usize].note(result, now) else {
            self.stale = true;
            return;
        };
        let before = std::mem::take(&mut self.targets);
        for (target, state) in listed {
            let since = before.get(&target).filter(|entry| entry.is_held()).map_or(now, |entry| entry.since);
            self.targets.insert(target, Entry { state: Some(state), since });
        }
        self.invalid.retain(|target, _| !self.targets.get(target).is_some_and(Entry::is_held));
        (self.known_at, self.read_at) = (Some(now), Some(call.began));
    }

    pub fn registered(&mut self, result: Result<BTreeMap<Target, String>, String>, now: Time) {
        let Some((targets, mut invalid)) = self.written(Call::Register, result, TargetState::Initial, now) else {
            return;
        };
        for target in targets {
            if let Some(reason) = invalid.remove(&target) {
                self.targets.remove(&target);
                self.invalid.insert(target, Refusal { reason, retry_at: now + INVALID_RETRY });
            } else {
                self.invalid.remove(&target);
            }
        }
    }

    pub fn deregistered(&mut self, result: Result<(), String>, now: Time) {
        self.written(Call::Deregister, result, TargetState::Draining, now);
    }

    fn written<T>(
        &mut self,
        call: Call,
        result: Result<T, String>,
        state: TargetState,
        now: Time,
    ) -> Option<(Vec<Target>, T)> {
        let targets = self.under_way.take()?.targets;
        let answer = self.backoffs[call as usize].note(result, now);
        self.stale |= answer.is_none();
        let answer = answer?;
        for target in &targets {
            self.targets.entry(target.clone()).and_modify(|entry| entry.state = Some(state));
        }
        Some((targets, answer))
    }
}

#[derive(Clone, Copy)]
pub struct Polling {
    pub needed: bool,
    pub interval: Duration,
}
