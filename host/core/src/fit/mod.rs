//! From the policy's groups to load balancers.
//!
//! [`stock`] hands the existing load balancers to groups, [`hosts`] rules on who may serve a host, and [`seat`] finds
//! each claim a place, which [`admit`] gives it. Whether some claims can share one load balancer is [`bin`]'s question, which it answers with
//! [`settings`], [`neighbours`] and the quotas.

mod admit;
pub(crate) mod adopted;
mod bin;
mod crowds;
pub(crate) mod fixed;
mod hosts;
mod lacks;
pub(crate) mod lost;
mod naming;
mod neighbours;
mod seat;
pub(crate) mod settings;
mod stock;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use admit::Founding;
pub(crate) use bin::rejection;
use bin::{Bin, Occupant, Role};
pub(crate) use hosts::{lets, routed_hosts};

use crate::claims::{Claims, Problem};
use crate::exposure::protects_less;
use crate::model::{ClaimId, Config, GroupKey, LoadBalancerId, LoadBalancerSpec, PlacementSpec, Quota, Snapshot};
use crate::policy::{Asker, Decisions, Group, Verdict};

/// Each round settles at least one claim or group for good. This bounds the work on input made to need many.
const MAX_ROUNDS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Fit {
    pub load_balancers: BTreeMap<LoadBalancerId, LoadBalancerSpec>,
    /// Where each claim is to be served as it asks. One without a seat keeps what it has.
    pub seats: BTreeMap<ClaimId, Seat>,
    pub problems: BTreeMap<ClaimId, Problem>,
    pub warnings: BTreeMap<ClaimId, Vec<String>>,
    pub guest_hosts: BTreeMap<ClaimId, BTreeSet<String>>,
    /// Load balancers that a group keeps as siblings, since their members do not fit on the one that it took over.
    pub kept_as_siblings: BTreeMap<LoadBalancerId, usize>,
    /// Filled only when [`Limits::compare_names`] asks.
    pub other_names: BTreeMap<LoadBalancerId, String>,
    /// What is wrong with no one claim.
    pub troubles: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Seat {
    pub at: LoadBalancerId,
    pub config: Arc<Config>,
    /// Absent where it is only served in place, outside the group that the policy wants it in.
    pub key: Option<GroupKey>,
}

/// What a round of fitting must respect.
#[derive(Clone, Debug, Default)]
pub(crate) struct Limits {
    /// Claims that may not move now.
    pub held: BTreeSet<ClaimId>,
    pub kept_as_siblings: BTreeMap<LoadBalancerId, usize>,
    pub compare_names: bool,
    /// Claims that found no place, and so take no host from another.
    pub unplaced: BTreeMap<ClaimId, Problem>,
    /// Groups that cannot have a new load balancer, for want of a name.
    pub nameless: BTreeMap<usize, String>,
}

/// Why claims cannot be on a load balancer as they ask.
#[derive(Clone, Debug)]
enum Misfit {
    Clash(String),
    /// The claims agree, on a load balancer that this one cannot become.
    Fixed {
        wanted: Founding,
        why: String,
    },
    Quota(String),
    /// Holds AWS's error.
    Rejected(String),
    Wait(Problem),
    /// They fit, once the load balancer may be written to again.
    Held(Problem),
}

impl Misfit {
    fn quota(snapshot: &Snapshot, quota: Quota, needs: usize, room: usize) -> Self {
        let limit = snapshot.quotas().limit(quota);
        let reserve = if room < limit {
            format!(", of which {} stay free for replacements", limit - room)
        } else {
            String::new()
        };
        Self::Quota(format!("that takes {needs} of the quota {quota}, which is {limit}{reserve}"))
    }

    fn problem(self, place: &str) -> Problem {
        match self {
            Self::Clash(why) | Self::Fixed { why, .. } => {
                Problem::new("Conflict", format!("it does not fit {place}: {why}"))
            }
            Self::Quota(why) => Problem::new("QuotaExceeded", format!("it does not fit {place}: {why}")),
            Self::Rejected(error) => Problem::new(crate::repeats::REJECTED, format!("AWS rejects it: {error}")),
            Self::Wait(problem) | Self::Held(problem) => problem,
        }
    }
}

/// Without decisions the records stand in: edits are applied where claims are, and nothing is placed or moved.
pub(crate) fn fit(
    snapshot: &Snapshot,
    claims: &Claims,
    decisions: Result<&Decisions, &str>,
    mut asker: Option<&mut Asker>,
    mut limits: Limits,
) -> Fit {
    let mut round = 0;
    loop {
        round += 1;
        let mut fitter = Fitter::new(snapshot, claims, decisions, &limits);
        let unplaced = fitter.run();
        let nameless = asker.as_deref_mut().map(|asker| fitter.name(asker)).unwrap_or_default();
        if nameless.is_empty() && (unplaced.is_empty() || round >= MAX_ROUNDS) {
            if let Some(asker) = asker.filter(|_| limits.compare_names) {
                fitter.fit.other_names = fitter.other_names(asker);
            }
            return fitter.finish();
        }
        limits.unplaced.extend(unplaced);
        limits.nameless.extend(nameless);
    }
}

struct Fitter<'a> {
    snapshot: &'a Snapshot,
    claims: &'a Claims,
    decisions: Result<&'a Decisions, &'a str>,
    limits: &'a Limits,
    bins: stock::Bins,
    by_group: BTreeMap<usize, Vec<LoadBalancerId>>,
    /// Load balancers whose key nobody wants.
    spare: BTreeSet<LoadBalancerId>,
    /// The claims that may have what they ask for, if it fits.
    asking: BTreeMap<&'a ClaimId, &'a Arc<Config>>,
    region_target_groups: Option<usize>,
    fit: Fit,
}

impl<'a> Fitter<'a> {
    fn new(
        snapshot: &'a Snapshot,
        claims: &'a Claims,
        decisions: Result<&'a Decisions, &'a str>,
        limits: &'a Limits,
    ) -> Self {
        Self {
            snapshot,
            claims,
            decisions,
            limits,
            bins: stock::bins(snapshot, claims),
            by_group: BTreeMap::new(),
            spare: BTreeSet::new(),
            asking: BTreeMap::new(),
            region_target_groups: None,
            fit: Fit { kept_as_siblings: limits.kept_as_siblings.clone(), ..Fit::default() },
        }
    }

    /// Gives the claims that kept another from a host, and then found no place themselves.
    fn run(&mut self) -> BTreeMap<ClaimId, Problem> {
        let blockers = self.screen();
        let groups = self.decisions.map_or(&[][..], |decisions| &decisions.groups);
        self.take_over(groups);
        for at in self.bins.keys().cloned().collect::<Vec<_>>() {
            self.mark_members(&at);
        }
        for index in 0..groups.len() {
            self.seat_group(index);
        }
        self.serve_in_place();
        let unplaced =
            blockers.into_iter().filter(|id| self.asking.contains_key(id) && !self.fit.seats.contains_key(id));
        unplaced.filter_map(|id| Some((id.clone(), self.fit.problems.get(&id)?.clone()))).collect()
    }

    /// Fills `asking`, and gives the owners of the hosts for which others were refused.
    fn screen(&mut self) -> Vec<ClaimId> {
        let mut asking = Vec::new();
        for (id, claim, config) in self.claims.all.iter().filter_map(|(id, it)| Some((id, it, it.wanted()?))) {
            let home = self.home(id);
            if let Some(problem) = home.and_then(|home| self.hold(home)) {
                let is_edited = self.record(id).and_then(PlacementSpec::current) != Some(config);
                self.fit.problems.extend(is_edited.then(|| (id.clone(), problem)));
                continue;
            }
            match self.objection(id, config, home) {
                Some(problem) => drop(self.fit.problems.insert(id.clone(), problem)),
                None => asking.push((claim.created(), id, config)),
            }
        }
        self.asking = asking.iter().map(|&(_, id, config)| (id, config)).collect();
        asking.sort_by_key(|(created, ..)| *created);
        let asking: Vec<_> = asking.into_iter().map(|(_, id, config)| (id, &**config)).collect();
        let ruling = hosts::rule(self.snapshot, self.claims, &asking);
        (self.fit.guest_hosts, self.fit.warnings) = (ruling.guest_hosts, ruling.warnings);
        for (id, config) in asking.into_iter().filter(|(id, _)| id.is_service()) {
            if let Some(lack) = self.lacking_protection(id, config) {
                self.fit.warnings.entry(id.clone()).or_default().push(format!("{lack}, so it is served without"));
            }
        }
        let refuse = |(id, (problem, owner))| {
            self.asking.remove(&id);
            self.fit.problems.insert(id, problem);
            owner
        };
        ruling.refused.into_iter().map(refuse).collect()
    }

    fn hold(&self, at: &LoadBalancerId) -> Option<Problem> {
        self.snapshot.records.hold(at).map(|why| Problem::new("WaitingForResume", why))
    }

    fn objection(&self, id: &ClaimId, config: &Config, home: Option<&LoadBalancerId>) -> Option<Problem> {
        if let Some(problem) = self.limits.unplaced.get(id) {
            return Some(problem.clone());
        }
        if let Some(home) = home.filter(|home| !self.bins.contains_key(*home)) {
            return Some(Problem::new("WaitingForAWS", format!("ManagedLoadBalancer {home} is missing")));
        }
        let standing = home.map(|home| &self.bins[home].spec.overrides);
        let overrides = match (self.decisions.map(|decisions| decisions.verdicts.get(id)), standing) {
            (Ok(Some(Verdict::Member(index))), _) => {
                // An Ingress does not shed a protection by the type that it asks for.
                if let Some(lack) = self.lacking_protection(id, config).filter(|_| !id.is_service()) {
                    return Some(Problem::new("Conflict", lack));
                }
                self.group(*index).overrides_on(config.load_balancer_type)
            }
            (Ok(Some(Verdict::Refuse(problem) | Verdict::Evict(problem))), _) => return Some(problem.clone()),
            (_, Some(overrides)) => overrides,
            (Ok(Some(Verdict::Void(problem))), None) => return Some(problem.clone()),
            (Err(failure), None) => return Some(Problem::new("WaitingForPolicy", failure)),
            (Ok(None), None) => return None,
        };
        if overrides.is_empty() {
            return None;
        }
        let imposed = settings::effective(self.snapshot, config, overrides);
        let name = settings::widens(self.snapshot, &settings::own(self.snapshot, config), &imposed)?;
        Some(Problem::new("OverrideRejected", format!("the policy's override of {name} would widen its access")))
    }

    /// Names what the policy imposes on the claim's group and its type of load balancer cannot have.
    fn lacking_protection(&self, id: &ClaimId, config: &Config) -> Option<String> {
        let Verdict::Member(index) = self.decisions.ok()?.verdicts.get(id)? else { return None };
        let group = Some(self.group(*index)).filter(|group| !group.overrides.is_empty())?;
        let name = protects_less(&group.overrides, group.overrides_on(config.load_balancer_type))?;
        Some(format!("the policy imposes {name}, which a Network Load Balancer cannot have"))
    }

    fn mark_members(&mut self, at: &LoadBalancerId) {
        let bin = &self.bins[at];
        let is_member =
            |(id, occupant): (&ClaimId, &Occupant)| occupant.role == Role::Incumbent && self.belongs(id, bin);
        let marks: Vec<bool> = bin.occupants.iter().map(is_member).collect();
        let occupants = self.bins.get_mut(at).into_iter().flat_map(|bin| bin.occupants.values_mut());
        occupants.zip(marks).for_each(|(occupant, member)| occupant.member = member);
    }

    /// Whether the claim may have a say in this load balancer's settings, and is bound by its overrides.
    fn belongs(&self, id: &ClaimId, bin: &Bin) -> bool {
        match self.decisions.map(|decisions| decisions.verdicts.get(id)) {
            Ok(Some(Verdict::Member(index))) => bin.group == Some(*index),
            // With no word from the policy, one that names another group than before is taken to be leaving.
            _ => self.asking.get(id).zip(bin.occupants.get(id)).is_none_or(|(new, old)| new.group == old.config.group),
        }
    }

    /// Applies the edits of those who stay where they are only for now, and brings every load balancer's settings
    /// up to date with who is left on it.
    fn serve_in_place(&mut self) {
        let waiting = self.asking.keys().filter(|id| !self.fit.seats.contains_key(**id));
        let mut by_home: BTreeMap<LoadBalancerId, Vec<ClaimId>> = BTreeMap::new();
        for (id, home) in waiting.filter_map(|id| Some((*id, self.home(id)?))) {
            by_home.entry(home.clone()).or_default().push(id.clone());
        }
        for at in self.bins.keys().cloned().collect::<Vec<_>>() {
            let waiting = by_home.remove(&at).unwrap_or_default();
            let is_decided =
                |id: &ClaimId| self.decisions.is_ok_and(|all| matches!(all.verdicts.get(id), Some(Verdict::Member(_))));
            let (strangers, undecided): (Vec<_>, Vec<_>) = waiting.into_iter().partition(is_decided);
            for (id, misfit) in self.edit(&at, &undecided) {
                self.turn_away(&id, misfit, "where it is, and moves wait for the policy");
            }
            let as_strangers = |this: &mut Self, ids: &[ClaimId]| {
                for id in ids {
                    let occupant = this.bins.get_mut(&at).and_then(|bin| bin.occupants.get_mut(id));
                    occupant.into_iter().for_each(|occupant| occupant.member = false);
                }
                this.try_in(&at, ids)
            };
            for (id, misfit) in self.try_each(&strangers, as_strangers) {
                if matches!(misfit, Misfit::Rejected(_)) {
                    self.turn_away(&id, misfit, "");
                }
            }
        }
    }

    fn finish(mut self) -> Fit {
        let named = self.bins.into_iter().filter(|(_, bin)| !bin.spec.name.is_empty());
        self.fit.load_balancers = named.map(|(id, bin)| (id, bin.spec)).collect();
        self.fit
    }

    fn turn_away(&mut self, id: &ClaimId, misfit: Misfit, place: &str) {
        self.fit.problems.insert(id.clone(), misfit.problem(place));
    }

    /// Those of `ids` that are asking, the most senior first.
    fn askers(&self, ids: &[ClaimId]) -> Vec<ClaimId> {
        let mut askers: Vec<&ClaimId> = ids.iter().filter(|id| self.asking.contains_key(id)).collect();
        askers.sort_by_cached_key(|&id| {
            // Until one that was found again is seated, what it has would seem free to a neighbour's edit.
            let record = self.record(id);
            let is_found = record.is_some_and(|record| record.found_at().is_some());
            let can_wait = !(is_found && lost::is_in_place(self.snapshot, id, self.asking[id]));
            (record.is_none_or(|record| record.load_balancer.is_none()), can_wait, self.claims.all[id].created(), id)
        });
        askers.into_iter().cloned().collect()
    }

    /// Those of `askers` that still need a seat and may take one.
    fn seekers(&self, askers: &[ClaimId]) -> Vec<ClaimId> {
        let settled =
            |id| self.fit.seats.contains_key(id) || self.fit.problems.contains_key(id) || self.limits.held.contains(id);
        askers.iter().filter(|id| !settled(*id)).cloned().collect()
    }

    fn residents(&self, at: &LoadBalancerId, ids: &[ClaimId]) -> Vec<ClaimId> {
        ids.iter().filter(|id| self.home(id) == Some(at)).cloned().collect()
    }

    fn record(&self, id: &ClaimId) -> Option<&'a PlacementSpec> {
        self.snapshot.records.placements.get(id).map(|placement| &placement.spec)
    }

    fn home(&self, id: &ClaimId) -> Option<&'a LoadBalancerId> {
        self.record(id)?.load_balancer.as_ref()
    }

    fn verdicts(&self) -> impl Iterator<Item = (&'a ClaimId, &'a Verdict)> + use<'a> {
        self.decisions.into_iter().flat_map(|decisions| &decisions.verdicts)
    }

    /// `index` comes from the decisions, so they exist.
    fn group(&self, index: usize) -> &'a Group {
        &self.decisions.map_or(&[][..], |decisions| &decisions.groups)[index]
    }

    fn of_group(&self, index: usize) -> &[LoadBalancerId] {
        self.by_group.get(&index).map_or(&[], Vec::as_slice)
    }
}
