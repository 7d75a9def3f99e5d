//! Builds the answer to `group`.

use std::collections::BTreeMap;

use crate::{Claim, Group, Grouping, Pairs, Refusal, Time, keys};

/// What happens to members that cannot live on one load balancer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// They go to sibling load balancers.
    Split,
    /// The newcomer is turned away, so the group has one DNS name.
    Refuse,
}

impl Overflow {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Refuse => "refuse",
        }
    }
}

/// Answer for each claim exactly once.
#[derive(Debug, Default)]
pub struct Answer {
    groups: Vec<Group>,
    positions: BTreeMap<String, usize>,
    refusals: Vec<Refusal>,
    notes: Pairs,
    ask_again_at: Option<Time>,
}

impl Answer {
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the claim in the group with this key. The first member's `overflow` counts.
    pub fn join(&mut self, claim: &Claim, key: &str, overflow: Overflow) -> &mut Group {
        let key = keys::shortened(key);
        let position = *self.positions.entry(key.clone()).or_insert(self.groups.len());
        if position == self.groups.len() {
            self.groups.push(Group::new(&key, overflow));
        }
        let group = &mut self.groups[position];
        group.members.push(claim.id.clone());
        group
    }

    /// Gives the claim a load balancer of its own.
    pub fn alone(&mut self, claim: &Claim) -> &mut Group {
        self.join(claim, &keys::alone(&claim.id), Overflow::Split)
    }

    /// Places a claim that names a group, asks not to share or is a Service. Any other is left to the caller.
    pub fn grant_request(&mut self, claim: &Claim) -> Option<&mut Group> {
        match &claim.requested_group {
            Some(name) => Some(self.join(claim, &keys::named_group(name), Overflow::Refuse)),
            None if !claim.shares || !claim.is_ingress() => Some(self.alone(claim)),
            None => None,
        }
    }

    /// Stops a new claim or an edit. What is being served stays.
    pub fn refuse(&mut self, claim: &Claim, reason: impl Into<String>) {
        self.turn_away(claim, "refuse", reason.into());
    }

    /// Takes the claim down, even if it is being served.
    pub fn evict(&mut self, claim: &Claim, reason: impl Into<String>) {
        self.turn_away(claim, "evict", reason.into());
    }

    /// Up to 256 bytes, which come back in [`Claim::note`] once the claim is placed. Repeat it in each answer.
    pub fn note(&mut self, claim: &Claim, note: impl Into<String>) {
        self.notes.push((claim.id.clone(), note.into()));
    }

    /// The earliest of these times counts.
    pub fn ask_again_at(&mut self, time: Time) {
        self.ask_again_at = Some(self.ask_again_at.map_or(time, |other| other.min(time)));
    }

    pub fn finish(self) -> Grouping {
        let Self { groups, refusals, notes, ask_again_at, .. } = self;
        Grouping { groups, refusals, notes, ask_again_at, extra: Vec::new() }
    }

    fn turn_away(&mut self, claim: &Claim, verdict: &str, reason: String) {
        self.refusals.push(Refusal { claim: claim.id.clone(), verdict: verdict.to_owned(), reason, extra: Vec::new() });
    }
}

impl Group {
    pub fn new(key: &str, overflow: Overflow) -> Self {
        Self {
            key: key.to_owned(),
            members: Vec::new(),
            overflow: overflow.as_str().to_owned(),
            tags: Vec::new(),
            resource_prefix: None,
            annotations: Vec::new(),
            extra: Vec::new(),
        }
    }

    /// Sets an AWS tag on everything that is made for the group.
    pub fn tag(&mut self, key: &str, value: &str) -> &mut Self {
        set(&mut self.tags, key, value);
        self
    }

    /// Overrides a load-balancer-wide annotation of the members. It may not widen their access.
    pub fn impose(&mut self, annotation: &str, value: &str) -> &mut Self {
        set(&mut self.annotations, annotation, value);
        self
    }

    /// Starts the names of its target groups and security groups: up to 15 of `A-Za-z0-9-`.
    pub fn prefix_resources(&mut self, prefix: &str) -> &mut Self {
        self.resource_prefix = Some(prefix.to_owned());
        self
    }
}

/// Keeps the pairs sorted, with each key once.
pub(crate) fn set(pairs: &mut Pairs, key: &str, value: &str) {
    match pairs.binary_search_by(|(other, _)| other.as_str().cmp(key)) {
        Ok(index) => pairs[index].1 = value.to_owned(),
        Err(index) => pairs.insert(index, (key.to_owned(), value.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ingress;

    #[test]
    fn a_second_value_replaces_the_first() {
        let mut answer = Answer::new();
        answer.join(&ingress("a/one"), "key", Overflow::Refuse).tag("team", "a").tag("cost", "1");
        answer.join(&ingress("a/two"), "key", Overflow::Split).tag("team", "b");
        let [group] = &answer.finish().groups[..] else { panic!("expected one group") };
        assert_eq!(group.members, ["Ingress/a/one", "Ingress/a/two"]);
        assert_eq!(group.overflow, "refuse");
        assert_eq!(group.tags, [("cost".into(), "1".into()), ("team".into(), "b".into())]);
    }

    #[test]
    fn the_earliest_time_counts() {
        let mut answer = Answer::new();
        [20, 10, 30].into_iter().for_each(|time| answer.ask_again_at(time));
        assert_eq!(answer.finish().ask_again_at, Some(10));
    }
}
