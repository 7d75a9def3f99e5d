//! Changes a listener's rules so that each request goes straight from its old answer to its wanted one.
//!
//! Wanted rules are settled in the order in which they match. By the time one is written, all that are to beat it
//! do, so the write reaches only requests that are its own. Stale rules go last, from the back.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::gates::{forbidden, gate_in};
use super::health::{self, Proof};
use super::priorities::{self, END, NoRoom};
use super::site::{Blame, Site};
use super::table::{Live, Table};
use super::tagging;
use crate::model::{Action, Change, ClaimId, Quota, Route};
use crate::routing::is_guard_host;

pub fn settle(draft: &mut Draft, site: &Site, table: &mut Table) {
    if table.default_action.is_none() {
        return;
    }
    for index in 0..table.wanted.len() {
        table.mind_lapses(site, draft);
        let mut settling = Settling { draft, site, table, index };
        if !settling.table.is_done(index) {
            settling.settle();
        }
        settling.return_to_band();
    }
}

/// Deletes, ahead of all that may fail, the stale rules that no accepted configuration has.
pub fn delete_abandoned(draft: &mut Draft, site: &Site, table: &mut Table) {
    delete_where(draft, table, |table, it| owner(site, table, it).is_none() && table.can_spare(it, None));
}

pub fn delete_stale(draft: &mut Draft, site: &Site, table: &mut Table) {
    let (failing, stalled) = (draft.failing.clone(), !draft.is_under_way());
    let has_room = draft.full.is_empty();
    // A neighbour whose new backend never turns healthy must not keep alive the routes that a claim has given up.
    delete_where(draft, table, |table, stale| match owner(site, table, stale) {
        Some(claim) => {
            let is_neighbour = |heir: Option<&ClaimId>| stalled && has_room && heir != Some(claim);
            !failing.contains(claim) && table.can_spare_excusing(stale, None, is_neighbour)
        }
        None => table.can_spare_excusing(stale, None, |_| stalled),
    });
}

/// The last resort at a full quota: deletes one rule that no configuration has, though its heirs are not there yet.
pub fn make_room(draft: &mut Draft, site: &Site, table: &mut Table) -> bool {
    let is_last = |stale: u16| table.stale_overlapping(&table.live[&stale].matcher).all(|other| other <= stale);
    // A guard that has lost its claim, and the copies in front of it, still carry the requests of those who stay.
    let carries_others = |live: &Live| {
        live.matcher.hosts.iter().any(|host| is_guard_host(host))
            && live.action.receiving().any(|name| site.accepted().target_groups.contains_key(name))
    };
    let is_abandoned = |stale: u16| owner(site, table, stale).is_none() && !carries_others(&table.live[&stale]);
    let abandoned = table.stale.iter().copied().rfind(|&stale| is_abandoned(stale) && is_last(stale));
    abandoned.is_some_and(|priority| {
        draft.push(Change::DeleteRule { port: table.port, priority }, "no member wants it, and a quota is full")
    })
}

fn delete_where(draft: &mut Draft, table: &mut Table, due: impl Fn(&Table, u16) -> bool) {
    for priority in table.stale.clone().into_iter().rev() {
        let reason = format!("no member wants {}", table.live[&priority].matcher);
        if due(table, priority) && draft.push(Change::DeleteRule { port: table.port, priority }, reason) {
            table.refresh(draft);
        }
    }
}

/// The claim whose accepted configuration has this live rule.
fn owner<'a>(site: &'a Site, table: &Table, priority: u16) -> Option<&'a ClaimId> {
    site.accepted_owner(table.port, &table.live[&priority].matcher)
}

/// The work on one wanted rule.
struct Settling<'a, 'd, 't> {
    draft: &'a mut Draft<'d>,
    site: &'a Site<'a>,
    table: &'a mut Table<'t>,
    index: usize,
}

impl Settling<'_, '_, '_> {
    fn settle(&mut self) {
        let (table, index) = (&*self.table, self.index);
        let rule = &table.wanted[index];
        let (warming, shielded) = (table.warming[index], table.is_shielded(index));
        match table.slots[index] {
            Some(_) if table.has_action(index) => {}
            Some(priority) => self.switch(priority, shielded && !warming),
            None if warming => self.stage(),
            None if shielded => self.add(),
            None => {}
        }
        if warming {
            health::report_wait(self.draft, &rule.claim, &rule.action);
        } else if !shielded {
            self.report_neighbour();
        } else if self.table.has_action(index) && !self.table.is_placed(index) {
            self.raise();
        }
    }

    fn report_neighbour(&mut self) {
        let table = &*self.table;
        let claim = &table.wanted[self.index].claim;
        let unplaced = table.earlier[self.index].iter().filter(|&&other| !table.is_placed(other));
        if let Some(first) = unplaced.map(|&other| &table.wanted[other]).find(|first| first.claim != *claim) {
            let reason = format!("the rule of {} for {} has to be in place first", first.claim, first.matcher);
            self.draft.queued.entry(claim.clone()).or_insert(reason);
        }
    }

    /// Gives an existing rule its action, or stages that.
    fn switch(&mut self, priority: u16, unhindered: bool) {
        let rule = &self.table.wanted[self.index];
        let live = self.table.live[&priority].action.clone();
        if live.is_of_use() && self.site.leads_nowhere_yet(&rule.action) {
            return;
        }
        let follows_default = rule.route.is_none() && self.table.has_default_action();
        let proof = Proof::of(self.site.keeps_rule(self.table.port, rule));
        let healthy = follows_default || health::may_switch(self.draft, &live, &rule.action, proof);
        let action = match health::staged(self.draft, &live, &rule.action) {
            Some(staged) if !(healthy && unhindered) => staged,
            _ if self.table.is_shielded(self.index) => rule.action.clone(),
            _ => return,
        };
        if action != live {
            self.modify(priority, action);
        }
        if !healthy && rule.route.is_some() {
            health::report_wait(self.draft, &rule.claim, &rule.action);
        }
    }

    /// Creates the rule behind all that it overlaps, where it takes no request that is being served.
    fn stage(&mut self) {
        let table = &*self.table;
        let rule = &table.wanted[self.index];
        if table.earlier[self.index].iter().any(|&other| table.slots[other].is_none()) {
            return;
        }
        if !self.draft.has_room_for_a_rule() {
            return self.stage_on_stale();
        }
        let last = table.live.iter().rfind(|(_, live)| live.matcher.overlaps(&rule.matcher));
        let action = table.open_default().and_then(|default| health::staged(self.draft, default, &rule.action));
        match self.pick(last.map_or(0, |(priority, _)| *priority), END) {
            Some(priority) => self.create(priority, action.unwrap_or_else(|| rule.action.clone())),
            None => self.spread(),
        }
    }

    /// With no room for the rule, a stale one that it is to replace gets its targets checked.
    fn stage_on_stale(&mut self) {
        self.draft.full.insert(Quota::Rules);
        let table = &*self.table;
        let rule = &table.wanted[self.index];
        if rule.action.receiving().all(|name| self.draft.is_in_use(name)) {
            return;
        }
        let change = table.stale_overlapping(&rule.matcher).find_map(|priority| {
            let live = &table.live[&priority];
            let mut idle = live.action.target_groups().filter(|name| live.action.receiving().all(|it| it != *name));
            let free = !idle.any(|name| self.site.wanted.target_groups.contains_key(name));
            let is_route = !live.matcher.paths.is_empty() || !live.matcher.conditions.is_empty();
            let action = health::staged(self.draft, &live.action, &rule.action)
                .filter(|it| free && is_route && *it != live.action)?;
            Some(Change::ModifyRule { port: table.port, priority, matcher: live.matcher.clone(), action })
        });
        if let Some(change) = change {
            self.push(change, "gets its targets checked first");
        }
    }

    fn add(&mut self) {
        let rule = &self.table.wanted[self.index];
        if !rule.protected
            && self.site.leads_nowhere_yet(&rule.action)
            && self.table.stale_overlapping(&rule.matcher).next().is_some()
        {
            return;
        }
        let full = !self.draft.has_room_for_a_rule();
        if self.draft.unseen.is_none() && self.rewrite_stale(full) {
            return;
        }
        if full {
            self.draft.full.insert(Quota::Rules);
            return;
        }
        let action = self.table.wanted[self.index].action.clone();
        let floor = self.table.floor(self.index);
        if let Some(priority) = self.pick(floor, self.table.ceiling(self.index)) {
            return self.create(priority, action);
        }
        match self.pick(floor, END) {
            Some(priority) if self.push_rivals_behind(priority) => self.create(priority, action),
            Some(_) => {}
            None => self.spread(),
        }
    }

    /// Turns a stale rule into this one: for an edited path, or any rule that will do if the quota is full.
    fn rewrite_stale(&mut self, full: bool) -> bool {
        let (table, index) = (&*self.table, self.index);
        let rule = &table.wanted[index];
        let (floor, ceiling) = (table.floor(index), table.ceiling(index));
        let is_edit = |stale: u16| {
            owner(self.site, table, stale) == Some(&rule.claim)
                && table.live[&stale].matcher.hosts == rule.matcher.hosts
                && (floor..ceiling).contains(&stale)
        };
        let usable = |&stale: &u16| {
            let kept = owner(self.site, table, stale).is_some_and(|claim| self.draft.failing.contains(claim));
            (full || is_edit(stale)) && !kept && table.can_spare(stale, Some(index))
        };
        let mut candidates: Vec<u16> = table.stale.iter().copied().filter(usable).collect();
        candidates.sort_by_key(|&stale| (!is_edit(stale), stale < floor, table.live[&stale].action != rule.action));
        let Some((from, to)) = candidates.into_iter().find_map(|stale| Some((stale, self.seat(stale)?))) else {
            return false;
        };
        if from == to || self.renumber([(from, to)].into()) {
            self.modify(to, rule.action.clone());
        }
        true
    }

    /// Where a stale rule has to be before it can become this one. Moving back, it may pass only finished rules that
    /// this one is not to beat.
    fn seat(&self, stale: u16) -> Option<u16> {
        let table = &*self.table;
        let floor = table.floor(self.index);
        if stale > floor {
            return Some(stale);
        }
        let beaten = table.later[self.index].iter().filter_map(|&other| table.slots[other]);
        let rivals = beaten.chain(table.stale_overlapping(&table.live[&stale].matcher));
        self.pick(floor, rivals.filter(|&other| other > stale).min().unwrap_or(END))
    }

    /// Puts the rule ahead of those that it is to beat.
    fn raise(&mut self) {
        let Some(priority) = self.table.slots[self.index] else { return };
        match self.pick(self.table.floor(self.index), self.table.ceiling(self.index)) {
            Some(free) => self.renumber([(priority, free)].into()),
            None => self.push_rivals_behind(priority),
        };
    }

    /// Staging leaves a new rule behind its band, where it would crowd out the rules that have to follow it.
    fn return_to_band(&mut self) {
        let (table, index) = (&*self.table, self.index);
        let Some(priority) = table.slots[index].filter(|&priority| priority > self.ideal(None)) else { return };
        if table.is_done(index) && table.is_shielded(index) && owner(self.site, table, priority).is_none() {
            let better = self.pick(table.floor(index), table.ceiling(index)).filter(|&better| better < priority);
            self.renumber(better.map(|better| (priority, better)).into_iter().collect());
        }
    }

    fn push_rivals_behind(&mut self, priority: u16) -> bool {
        match priorities::push_behind(self.table, self.index, priority) {
            Ok(moves) => return self.renumber(moves),
            Err(NoRoom::OutOfNumbers) => self.spread(),
            Err(NoRoom::Entangled) => {}
        }
        false
    }

    fn spread(&mut self) {
        if let Some(moves) = priorities::spread(self.table) {
            self.renumber(moves);
        }
    }

    fn ideal(&self, route: Option<&Route>) -> u16 {
        let rule = &self.table.wanted[self.index];
        let config = self.site.members.iter().filter(|member| *member.claim == rule.claim).find_map(|it| it.config);
        priorities::ideal(&rule.matcher, route, config.map_or(0, |config| config.order))
    }

    fn pick(&self, floor: u16, ceiling: u16) -> Option<u16> {
        priorities::pick(&self.table.taken, self.ideal(self.table.wanted[self.index].route.as_ref()), floor, ceiling)
    }

    fn create(&mut self, priority: u16, action: Action) {
        let matcher = self.table.wanted[self.index].matcher.clone();
        let purpose = if self.table.warming[self.index] { "gets its targets checked first" } else { "is new" };
        let tags = tagging::of_rule(self.site, &self.table.wanted[self.index].claim);
        let (port, must_close) = (self.table.port, action.gate().is_some() && !self.table.has_a_stand_in(self.index));
        let create =
            |action| Change::CreateRule { port, priority, matcher: matcher.clone(), action, tags: tags.clone() };
        if !self.push(create(action), purpose) && must_close {
            self.push(create(forbidden()), "is closed until it can be built");
        }
    }

    fn modify(&mut self, priority: u16, action: Action) {
        let rule = &self.table.wanted[self.index];
        let purpose = if action == rule.action { "has changed" } else { "gets its targets checked first" };
        self.push(
            Change::ModifyRule { port: self.table.port, priority, matcher: rule.matcher.clone(), action },
            purpose,
        );
    }

    fn renumber(&mut self, moves: BTreeMap<u16, u16>) -> bool {
        moves.is_empty() || self.push(Change::SetPriorities { port: self.table.port, moves }, "needs its place")
    }

    fn push(&mut self, change: Change, purpose: &str) -> bool {
        let rule = &self.table.wanted[self.index];
        if self.site.has_left_behind(&rule.claim) {
            return false;
        }
        let accepted = self.site.accepted().rule(self.table.port, &rule.matcher);
        let known =
            accepted.is_some_and(|old| old.claim == rule.claim && (old.action == rule.action || old.route.is_none()));
        // Going back to the accepted configuration would leave it open. If AWS refuses, it answers 403 instead.
        let live_gate = self.table.slots[self.index].and_then(|priority| self.table.live[&priority].action.gate());
        let closes = gate_in(&change).is_some_and(|gate| gate.closes(live_gate));
        let blame = if known || closes { Blame::new() } else { self.site.blame_claim(&rule.claim) };
        let reason = match &rule.route {
            Some(route) => format!("{}: {route} {purpose}", rule.claim),
            None => format!("{}: the guard that keeps its wildcard to one label {purpose}", rule.claim),
        };
        let created = match &change {
            Change::CreateRule { priority, action, .. } => Some((*priority, action.clone())),
            _ => None,
        };
        let pushed = self.draft.push_for(blame, change, reason);
        match created.filter(|_| pushed && self.table.slots[self.index].is_none()) {
            Some((priority, action)) => self.table.add(self.index, priority, action),
            None => self.table.refresh(self.draft),
        }
        pushed
    }
}
