//! One listener's rules in AWS, set against the wanted ones.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Draft;
use super::health::{self, Proof};
use super::priorities::END;
use super::site::Site;
use super::{WantedListener, WantedRule, gates, probes};
use crate::model::{Action, ClaimId, Lapses, Matcher, TargetGroupName};

/// One of our rules in AWS.
pub struct Live {
    /// Conditions that Berth cannot read stand here as none, which overlaps everything.
    pub matcher: Matcher,
    pub action: Action,
}

/// Wanted rules go by their index, and live ones by their priority.
pub struct Table<'a> {
    pub port: u16,
    pub listener: Option<&'a WantedListener>,
    pub wanted: &'a [WantedRule],
    /// For each wanted rule, those that overlap it and come before it.
    pub earlier: Vec<Vec<usize>>,
    pub later: Vec<Vec<usize>>,
    /// It would take requests from a working backend, and its own targets have no verdict yet.
    pub warming: Vec<bool>,
    /// Absent while there is no listener of ours.
    pub default_action: Option<Action>,
    pub live: BTreeMap<u16, Live>,
    /// Every priority in use, by others too.
    pub taken: BTreeSet<u16>,
    /// For each wanted rule, the live one with its conditions.
    pub slots: Vec<Option<u16>>,
    /// The live rules that stand for no wanted one.
    pub stale: Vec<u16>,
    /// Those that would be stale, but may be a claim's that has lost its record.
    pub kept: Vec<u16>,
    indexes: BTreeMap<&'a Matcher, usize>,
    /// The draft's, when `warming` was worked out.
    lapses: Lapses,
}

/// A table for each port that has a listener of ours, or is to have one.
pub fn all<'a>(site: &'a Site, draft: &mut Draft) -> BTreeMap<u16, Table<'a>> {
    let ours = draft.listeners().filter(|(_, listener)| listener.ours && !listener.is_probe()).map(|(port, _)| port);
    let ports: BTreeSet<u16> = ours.chain(site.wanted.listeners.keys().copied()).collect();
    let warm = warm(site, draft);
    ports.into_iter().map(|port| (port, Table::new(site, draft, port, &warm))).collect()
}

/// The target groups that are serving an accepted route.
pub fn warm(site: &Site, draft: &Draft) -> BTreeSet<TargetGroupName> {
    let serving = draft.actions().flat_map(Action::receiving);
    serving.filter(|name| site.accepted().target_groups.contains_key(*name)).cloned().collect()
}

impl<'a> Table<'a> {
    fn new(site: &'a Site, draft: &mut Draft, port: u16, warm: &BTreeSet<TargetGroupName>) -> Self {
        let listener = site.wanted.listeners.get(&port);
        let wanted = listener.map_or(&[][..], |listener| &listener.rules);
        let (mut earlier, mut later) = (vec![Vec::new(); wanted.len()], vec![Vec::new(); wanted.len()]);
        for (second, rule) in wanted.iter().enumerate() {
            for first in (0..second).filter(|&first| wanted[first].matcher.overlaps(&rule.matcher)) {
                earlier[second].push(first);
                later[first].push(second);
            }
        }
        let indexes = wanted.iter().enumerate().map(|(index, rule)| (&rule.matcher, index)).collect();
        let (warming, default_action, live, taken, slots, stale) = Default::default();
        let mut table = Self {
            port,
            listener,
            wanted,
            earlier,
            later,
            warming,
            default_action,
            live,
            taken,
            slots,
            stale,
            kept: Vec::new(),
            indexes,
            lapses: Lapses::default(),
        };
        table.refresh(draft);
        table.find_warming(draft, warm);
        table
    }

    pub fn find_warming(&mut self, draft: &mut Draft, warm: &BTreeSet<TargetGroupName>) {
        self.lapses = draft.inventory.lapses.clone();
        let is_warming = |(index, rule): (usize, &WantedRule)| {
            let from = self.takes_from(index);
            let may_wait = !from.is_empty() && (!rule.protected || self.has_a_stand_in(index));
            // A move can make an edit count as accepted while its rule still waits behind another.
            let is_trusted =
                |name: &&TargetGroupName| warm.contains(*name) && !self.is_staged(index) && self.lapses.of(name) == 0;
            let is_proven =
                |draft: &Draft, name| warm.contains(name) && draft.health(name).is_some_and(|it| it.healthy > 0);
            let cold = rule.action.receiving().filter(|name| may_wait && !is_trusted(name));
            cold.filter(|&new| !health::is_ready(draft, new, &from, Proof::Settled) && !is_proven(draft, new)).count()
                > 0
        };
        self.warming = self.wanted.iter().enumerate().map(is_warming).collect();
    }

    /// A step may have taken out of use a target group that [`Self::warming`] counted on.
    pub fn mind_lapses(&mut self, site: &Site, draft: &mut Draft) {
        if self.lapses != draft.inventory.lapses {
            let before = std::mem::take(&mut self.warming);
            self.find_warming(draft, &warm(site, draft));
            self.warming.iter_mut().zip(before).for_each(|(now, before)| *now |= before);
        }
    }

    /// It exists, and a rule that it is to beat or to replace still gets its requests.
    fn is_staged(&self, index: usize) -> bool {
        let Some(priority) = self.slots[index] else { return false };
        let covers = |stale: &u16| *stale < priority && self.live[stale].matcher.covers(&self.wanted[index].matcher);
        !self.is_placed(index) || self.stale.iter().any(covers)
    }

    /// Whether the requests that this rule is to take are being served behind the authentication that it asks for.
    pub fn has_a_stand_in(&self, index: usize) -> bool {
        self.wanted[index].action.gate().is_some_and(|gate| gates::stands_in(gate, self.takes_from(index)))
    }

    pub fn refresh(&mut self, draft: &Draft) {
        let listener = draft.listener(self.port);
        let rules = || listener.into_iter().flat_map(|listener| &listener.rules);
        self.default_action = listener.map(|listener| listener.spec.default_action.clone());
        self.taken = rules().map(|(priority, _)| *priority).collect();
        (self.live, self.stale, self.slots) = (BTreeMap::new(), Vec::new(), vec![None; self.wanted.len()]);
        self.kept.clear();
        for (&priority, rule) in rules().filter(|(_, rule)| rule.ours && !probes::is_probe(rule)) {
            let matcher = rule.matcher.clone().unwrap_or_default();
            match self.indexes.get(&matcher) {
                Some(&index) if self.slots[index].is_none() => self.slots[index] = Some(priority),
                _ if draft.unattributed.contains(&rule.arn) => self.kept.push(priority),
                _ => self.stale.push(priority),
            }
            self.live.insert(priority, Live { matcher, action: rule.action.clone() });
        }
    }

    /// Does what [`Self::refresh`] would, after a wanted rule that had no live one was created.
    pub fn add(&mut self, index: usize, priority: u16, action: Action) {
        self.taken.insert(priority);
        self.slots[index] = Some(priority);
        self.live.insert(priority, Live { matcher: self.wanted[index].matcher.clone(), action });
    }

    /// The actions that now get requests which this rule is to get.
    fn takes_from(&self, index: usize) -> Vec<&Action> {
        let rule = &self.wanted[index];
        let rivals =
            self.stale_overlapping(&rule.matcher).chain(self.later[index].iter().filter_map(|&it| self.slots[it]));
        let ahead = rivals.filter(|&priority| priority < self.slots[index].unwrap_or(END));
        let default = self.open_default().filter(|_| self.slots[index].is_none());
        ahead.map(|priority| &self.live[&priority].action).chain(default).collect()
    }

    pub fn stale_overlapping(&self, matcher: &Matcher) -> impl Iterator<Item = u16> {
        self.stale.iter().copied().filter(|priority| self.live[priority].matcher.overlaps(matcher))
    }

    /// The priority that a rule has to stay above.
    pub fn floor(&self, index: usize) -> u16 {
        self.earlier[index].iter().filter_map(|&other| self.slots[other]).max().unwrap_or(0)
    }

    /// The priority that a rule has to stay below.
    pub fn ceiling(&self, index: usize) -> u16 {
        self.later[index].iter().filter_map(|&other| self.slots[other]).min().unwrap_or(END)
    }

    /// It exists, ahead of every rule that it is to beat.
    pub fn is_placed(&self, index: usize) -> bool {
        self.slots[index].is_some_and(|priority| priority < self.ceiling(index))
    }

    /// Every rule that is to beat it does, so a change to it reaches only its own requests.
    pub fn is_shielded(&self, index: usize) -> bool {
        self.earlier[index].iter().all(|&other| self.is_placed(other))
    }

    pub fn has_action(&self, index: usize) -> bool {
        self.slots[index].is_some_and(|priority| self.live[&priority].action == self.wanted[index].action)
    }

    pub fn is_done(&self, index: usize) -> bool {
        self.is_placed(index) && self.has_action(index) && !self.warming[index]
    }

    /// Whether it is to send requests on to another listener.
    pub fn upgrades(&self) -> bool {
        let default = self.listener.map(|listener| &listener.spec.default_action);
        self.wanted.iter().map(|rule| &rule.action).chain(default).any(|action| action.upgrades_to().is_some())
    }

    /// The live default action, unless it has a gate: a new rule could not copy that, for want of its secret.
    pub fn open_default(&self) -> Option<&Action> {
        self.default_action.as_ref().filter(|action| action.gate().is_none())
    }

    /// Whether a route that asks for authentication has no rule yet.
    pub fn lacks_a_protected_rule(&self) -> bool {
        self.wanted.iter().zip(&self.slots).any(|(rule, slot)| rule.protected && slot.is_none())
    }

    pub fn has_default_action(&self) -> bool {
        self.default_action.as_ref() == self.listener.map(|listener| &listener.spec.default_action)
    }

    /// Whether something is still being served that its claim has given up, or asked for only for fewer clients.
    pub fn serves_unwanted(&self, site: &Site) -> bool {
        let forwards = self.default_action.as_ref().is_some_and(Action::is_of_use);
        let keeps_default = site.keeps_default(self.port)
            && site.accepted_default_owner(self.port).is_some_and(|claim| site.keeps_access(claim));
        let changes_hands = |index: usize| {
            let rule = &self.wanted[index];
            let is_kept = match rule.route {
                Some(_) => site.keeps_rule(self.port, rule) && site.keeps_access(&rule.claim),
                None => keeps_default,
            };
            self.slots[index].is_some() && !self.has_action(index) && !is_kept
        };
        !self.stale.is_empty()
            || !self.kept.is_empty()
            || (0..self.wanted.len()).any(changes_hands)
            || (forwards && !self.has_default_action() && !keeps_default)
    }

    /// Whether every request that a stale rule takes would, without it, go where it is wanted. `heir` is a rule that
    /// takes its place in the same call.
    pub fn can_spare(&self, stale: u16, heir: Option<usize>) -> bool {
        self.can_spare_excusing(stale, heir, |_| false)
    }

    /// As [`Self::can_spare`], but a rule or default action that is changing backends will do if its claim is excused.
    pub fn can_spare_excusing(
        &self,
        stale: u16,
        heir: Option<usize>,
        excused: impl Fn(Option<&ClaimId>) -> bool,
    ) -> bool {
        let matcher = &self.live[&stale].matcher;
        let default_from = self.listener.and_then(|listener| listener.default_from.as_ref());
        if self
            .live
            .range(..stale)
            .any(|(_, ahead)| ahead.matcher.covers(matcher) && ahead.matcher != Matcher::default())
        {
            return true;
        }
        let uncovers_stale = |until: u16| self.stale_overlapping(matcher).any(|other| stale < other && other < until);
        for (index, rule) in self.wanted.iter().enumerate().filter(|(_, rule)| rule.matcher.overlaps(matcher)) {
            let priority = if heir == Some(index) { stale } else { self.slots[index].unwrap_or(END) };
            if priority < stale {
                continue;
            }
            let claim = if rule.route.is_some() { Some(&rule.claim) } else { default_from };
            let will_do = self.is_done(index) || (excused(claim) && self.is_placed(index) && !self.warming[index]);
            if priority != stale && !will_do {
                return false;
            }
            if rule.matcher.covers(matcher) {
                return !uncovers_stale(priority);
            }
        }
        !uncovers_stale(END) && (excused(default_from) || self.listener.is_none() || self.has_default_action())
    }
}
