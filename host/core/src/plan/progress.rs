//! Moves each claim on by what AWS now holds: accept, publish, drain, and let go of the old side.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use super::place::edit_placement;
use super::{Pass, Remarks, ailments};
use crate::build::{Build, Layout, Standing};
use crate::dns::Hold;
use crate::model::{
    Backend, ClaimId, Condition, Config, Departure, Health, Lane, LoadBalancer, LoadBalancerId, LoadBalancerState,
    PlacementSpec, Snapshot, TargetGroupName, Time,
};
use crate::text::some;

/// Stands for the star when a wildcard host is looked up.
const PROBE_LABEL: &str = "berth-move-check";

impl Pass {
    pub(super) fn progress(&mut self, build: &Build) {
        let mut changed = Vec::new();
        for (id, placement) in &self.snapshot.records.placements {
            let mut spec = Cow::Borrowed(&placement.spec);
            let mut remarks = self.remarks.remove(id).unwrap_or_default();
            let mut step = Progress {
                snapshot: &self.snapshot,
                build,
                id,
                conditions: &placement.status.conditions,
                remarks: &mut remarks,
                watch_health: &mut self.watch_health,
                dns_questions: &mut self.dns_questions,
                wake_at: &mut self.wake_at,
            };
            step.arrive(&mut spec);
            step.leave(&mut spec);
            if !remarks.are_none() {
                self.remarks.insert(id.clone(), remarks);
            }
            if let Cow::Owned(spec) = spec {
                changed.push((id.clone(), spec));
            }
        }
        for (id, spec) in changed {
            edit_placement(&mut self.snapshot.records, &id, |stored| *stored = spec);
        }
    }
}

pub(super) fn is_active(snapshot: &Snapshot, id: &LoadBalancerId) -> bool {
    snapshot.load_balancer(id).is_some_and(|existing| existing.state == LoadBalancerState::Active)
}

struct Progress<'a> {
    snapshot: &'a Snapshot,
    build: &'a Build,
    id: &'a ClaimId,
    conditions: &'a [Condition],
    remarks: &'a mut Remarks,
    watch_health: &'a mut BTreeSet<TargetGroupName>,
    dns_questions: &'a mut BTreeSet<String>,
    wake_at: &'a mut Vec<Time>,
}

impl<'a> Progress<'a> {
    fn standing(&self, at: &LoadBalancerId) -> Option<(&'a Layout, &'a Standing)> {
        let layout = self.build.layouts.get(at)?;
        Some((layout, layout.members.get(self.id)?))
    }

    fn health(&self, name: &TargetGroupName) -> Option<Health> {
        self.snapshot.live.targets.health_of(name, &self.snapshot.inventory)
    }

    fn arrive(&mut self, spec: &mut Cow<PlacementSpec>) {
        let Some(at) = spec.load_balancer.clone() else { return };
        let Some((layout, standing)) = self.standing(&at) else { return };
        self.remarks.warnings.extend(standing.warnings.iter().chain(&layout.troubles).cloned());
        let problems = standing.target_groups.iter().filter_map(|name| self.snapshot.live.targets.problems.get(name));
        if !self.snapshot.live.targets.problems.is_empty() {
            self.remarks.warnings.extend(problems.cloned());
        }
        if standing.built && spec.applying.is_some() {
            spec.to_mut().accepted = spec.to_mut().applying.take();
        }
        if !standing.built {
            self.remarks.waiting = standing.waiting.clone();
            self.remarks.blocked = layout.blocked.clone().or(standing.waiting.clone().filter(|_| standing.is_failing));
            self.remarks.has_steps = self.build.lanes.contains_key(&Lane::LoadBalancer(at.clone()));
        }
        if spec.published.as_ref() == Some(&at) {
            self.remarks.ailment =
                ailments::of_claim(self.snapshot, self.conditions, &at, &standing.target_groups, self.watch_health);
            return;
        }
        let old = spec
            .leaving
            .iter()
            .find(|old| old.serving.is_some() && spec.published.as_ref() == Some(&old.load_balancer));
        let foreign = self.foreign_address().filter(|_| spec.published.is_none());
        let cold = match (old, foreign) {
            (Some(old), _) => self.cold_backends(&at, &old.load_balancer),
            (None, Some(_)) => self.unproven_backends(&at, layout, standing),
            (None, None) => Vec::new(),
        };
        let ready = standing.built && spec.accepted.is_some() && is_active(self.snapshot, &at);
        if ready && cold.is_empty() {
            spec.to_mut().published = Some(at);
        } else if old.is_some() {
            let name = &self.snapshot.records.load_balancers[&at].spec.name;
            self.remarks.moving.get_or_insert_with(|| match ready {
                true => ("WaitingForTargets", format!("{name} has no healthy targets yet for {}", some(cold))),
                false => ("BuildingNewSide", format!("it is moving to {name}, which is being built")),
            });
        } else if let Some(address) = foreign.filter(|_| ready) {
            self.remarks.waiting = Some(format!(
                "it keeps the address {address} until its new load balancer has healthy targets for {}; to go on \
                 without, clear its status",
                some(cold)
            ));
        }
    }

    /// What the object shows, if that is none of our load balancers. Another controller's may be serving there.
    fn foreign_address(&self) -> Option<&'a String> {
        let snapshot = self.snapshot;
        let shown = snapshot.cluster.head(self.id)?.addresses.first()?;
        let mut own = snapshot.records.load_balancers.keys().filter_map(|id| snapshot.dns_name(id));
        own.all(|name| name != shown).then_some(shown)
    }

    /// The backends that get requests there and are not healthy yet. A Service with no targets has none anywhere.
    fn unproven_backends(&mut self, at: &LoadBalancerId, layout: &Layout, standing: &Standing) -> Vec<String> {
        let actions = self.snapshot.load_balancer(at).into_iter().flat_map(LoadBalancer::actions);
        let receiving: BTreeSet<&TargetGroupName> = actions.flat_map(|action| action.receiving()).collect();
        let mut cold = Vec::new();
        for name in standing.target_groups.iter().filter(|name| receiving.contains(name)) {
            let Some(backend) = layout.target_groups.get(name).map(|wanted| &wanted.backend) else { continue };
            self.watch_health.insert(name.clone());
            let health = self.health(name);
            let is_empty = health == Some(Health::default()) && *backend != Backend::Nodes;
            if !is_empty && !is_as_good(health, None) {
                cold.push(backend.to_string());
            }
        }
        cold
    }

    /// The backends that are healthy on the old side and not yet on the new.
    fn cold_backends(&mut self, new: &LoadBalancerId, old: &LoadBalancerId) -> Vec<String> {
        let Some((new, old)) = self.standing(new).zip(self.standing(old)) else { return Vec::new() };
        let backends = |(layout, standing): (&'a Layout, &'a Standing)| {
            standing.target_groups.iter().filter_map(|name| Some((name, &layout.target_groups.get(name)?.backend)))
        };
        let (mut cold, is_old_built) = (Vec::new(), old.1.built);
        for (name, backend) in backends(new) {
            let same = backends(old).filter(|(_, other)| *other == backend).map(|(name, _)| name);
            // Where the backend changes with the move, any that is serving now sets the bar.
            let mut before: Vec<_> = same.collect();
            if before.is_empty() && backends(old).any(|(_, other)| backends(new).all(|(_, kept)| kept != other)) {
                before.extend(backends(old).map(|(name, _)| name));
            }
            self.watch_health.extend(before.iter().copied().chain([name]).cloned());
            let health = |name| self.health(name);
            // A route that is new with the move may take requests from one that works on the old side.
            let lacks_verdict = before.is_empty() && health(name).is_none_or(|new| new.pending > 0);
            // While the old side changes too, its requests may go to a group that is not among these.
            let bar = |old| health(old).filter(|it| is_old_built || it.healthy > 0);
            if lacks_verdict || !before.into_iter().all(|old| is_as_good(health(name), bar(old))) {
                cold.push(backend.to_string());
            }
        }
        cold
    }

    fn leave(&mut self, spec: &mut Cow<PlacementSpec>) {
        if spec.leaving.is_empty() {
            return;
        }
        let new = spec.published.as_ref().filter(|at| spec.load_balancer.as_ref() == Some(at)).cloned();
        let address = new.as_ref().and_then(|at| self.snapshot.dns_name(at));
        let shown = self.snapshot.cluster.head(self.id).map(|head| head.addresses);
        let is_out = address.zip(shown).is_some_and(|(address, shown)| shown == [address]);
        let (home, latest) = (spec.load_balancer.clone(), spec.latest().cloned());
        spec.to_mut().leaving.retain_mut(|old| {
            if let (Some(home), Some(latest), Some(address), Some(_)) = (&home, &latest, address, &old.serving) {
                if self.waits_for_records(old, home, latest) {
                    return true;
                }
                old.draining_since = old.draining_since.or(is_out.then_some(self.snapshot.now));
                // The routes go in the next pass, once the record says so.
                self.drain(old, home, address, latest);
                return true;
            }
            old.serving.is_some() || !self.is_gone(&old.load_balancer)
        });
    }

    /// A drain that has begun does not start over just because a zone cannot be read.
    fn waits_for_records(&mut self, old: &mut Departure, new: &LoadBalancerId, config: &Config) -> bool {
        let why = match self.build.dns.hold(self.snapshot, self.id, old, (new, config)) {
            Some(Hold::Leads(why)) => why,
            Some(Hold::Unknown(why)) if old.draining_since.is_none() => why,
            _ => return false,
        };
        old.draining_since = None;
        self.remarks.moving.get_or_insert(("WaitingForRecords", why));
        true
    }

    fn is_gone(&mut self, at: &LoadBalancerId) -> bool {
        let Some((layout, standing)) = self.standing(at) else {
            return !self.snapshot.records.load_balancers.contains_key(at);
        };
        if !standing.built && self.remarks.blocked.is_none() {
            self.remarks.blocked = layout.blocked.clone().or_else(|| standing.waiting.clone());
        }
        standing.built
    }

    fn drain(&mut self, old: &mut Departure, new: &LoadBalancerId, address: &str, config: &Config) {
        let Some(serving) = old.serving.clone() else { return };
        let old_address = self.snapshot.dns_name(&old.load_balancer).unwrap_or(old.load_balancer.as_str());
        let hosts = if config.hosts.is_empty() { "its address".to_owned() } else { crate::text::list(&config.hosts) };
        let message = format!("{hosts}: from {old_address} to {address}; both serve until the drain is over");
        self.remarks.moving.get_or_insert(("Draining", message));

        let Some(since) = old.draining_since else { return };
        let own = config.move_drain_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let ends_at = since + own.unwrap_or(self.snapshot.options.move_drain);
        if ends_at > self.snapshot.now {
            self.wake_at.push(ends_at);
            return;
        }
        if let Some(Hold::Unknown(why)) = self.build.dns.hold(self.snapshot, self.id, old, (new, config)) {
            self.remarks.dns = Some(("ZoneUnknown", why));
            return;
        }
        let checks_dns = self.snapshot.options.move_dns_check && own != Some(Duration::ZERO);
        if checks_dns && !self.dns_has_left(&serving, config, old, new) {
            return;
        }
        // One resolver has just seen the change. Others may hold the old answer for as long as its TTL.
        if std::mem::take(&mut old.held_by_dns) && checks_dns {
            old.draining_since = Some(self.snapshot.now);
        } else {
            old.serving = None;
        }
    }

    /// No answer is no evidence, so the old side stays.
    fn dns_has_left(&mut self, serving: &Config, wanted: &Config, old: &mut Departure, new: &LoadBalancerId) -> bool {
        let Some(old_name) = self.snapshot.dns_name(&old.load_balancer) else { return true };
        let hosts = serving.hosts.iter().filter(|host| wanted.hosts.contains(host));
        let names: Vec<(&String, String)> = hosts.map(|host| (host, host.replace('*', PROBE_LABEL))).collect();
        if names.is_empty() {
            return true;
        }
        self.dns_questions.extend(names.iter().map(|(_, name)| name.clone()).chain([old_name.to_owned()]));
        let answers = &self.snapshot.live.dns;
        let mut stuck = Vec::new();
        let mut unanswered = Vec::new();
        for (host, name) in &names {
            match answers.get(name).zip(answers.get(old_name)) {
                Some((ours, theirs)) if ours.is_disjoint(theirs) => {}
                Some(_) => stuck.push(host),
                None => unanswered.push(host),
            }
        }
        old.held_by_dns |= !stuck.is_empty();
        let new_name = self.snapshot.dns_name(new).unwrap_or_default();
        self.remarks.dns = match (stuck.is_empty(), unanswered.is_empty()) {
            (true, true) => return true,
            (false, _) => {
                Some(("StillResolves", format!("{} still resolves to {old_name}; point it at {new_name}", some(stuck))))
            }
            (true, false) => {
                Some(("NoAnswer", format!("{old_name} serves until DNS answers for it and for {}", some(unanswered))))
            }
        };
        false
    }
}

/// Whether the new target group can take the old one's traffic.
fn is_as_good(new: Option<Health>, old: Option<Health>) -> bool {
    let warm = |new: Health| new.healthy > 0 && (new.pending == 0 || old.is_some_and(|old| new.healthy >= old.healthy));
    new.is_some_and(warm) || old.is_some_and(|old| old.is_no_better_than(new))
}
