//! When requests may be handed from one target group to another.

use super::draft::Draft;
use super::probes;
use crate::model::{Action, ClaimId, Forward, Gate, Health, TargetGroupName};

/// What a target group must show before it takes requests from one that has healthy targets.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// For a route that is being served: a healthy target, and a verdict on all the others.
    Healthy,
    /// For a new route: a verdict on every target, whatever it is.
    Settled,
}

impl Proof {
    pub fn of(established: bool) -> Self {
        if established { Self::Healthy } else { Self::Settled }
    }
}

/// Whether `new` may take requests from these actions. Also asks for the readings that the answer depends on.
pub fn is_ready(draft: &mut Draft, new: &TargetGroupName, from: &[&Action], proof: Proof) -> bool {
    let old: Vec<_> = from.iter().flat_map(|action| action.receiving()).filter(|old| *old != new).collect();
    // Berth reads no health of others' target groups, so they count as working.
    let mut existing = from.iter().filter_map(|action| action.forwarding()).flat_map(|it| it.existing.values());
    let some_work = existing.any(|weight| *weight > 0);
    if old.is_empty() && !some_work {
        return true;
    }
    draft.watch_health.extend(old.iter().copied().chain([new]).cloned());
    let proves = |health: &Health| health.pending == 0 && (health.healthy > 0 || proof == Proof::Settled);
    let new = draft.health(new);
    let is_down = |old: &&TargetGroupName| draft.health(old).is_some_and(|it| it.is_no_better_than(new));
    new.as_ref().is_some_and(proves) || (!some_work && old.iter().all(is_down))
}

/// Each target group that is to get its first requests must be ready, unless the action has no room to stage it.
pub fn may_switch(draft: &mut Draft, live: &Action, wanted: &Action, proof: Proof) -> bool {
    let Some((staged, _)) = widened(live, wanted) else { return true };
    let checked = cold(live, wanted).filter(|new| staged.own.contains_key(*new));
    checked.filter(|new| !is_ready(draft, new, &[live], proof)).count() == 0
}

pub fn cold<'a>(live: &'a Action, wanted: &'a Action) -> impl Iterator<Item = &'a TargetGroupName> {
    wanted.receiving().filter(|new| live.receiving().all(|old| old != *new))
}

/// Serves as `live` does and names the wanted target groups too, since AWS checks only those that an action names.
/// Where only the weights differ, that is `live` itself.
pub fn staged(draft: &Draft, live: &Action, wanted: &Action) -> Option<Action> {
    let (mut staged, gate) = widened(live, wanted)?;
    probes::adapt(draft, live.forwarding()?, &mut staged);
    Some(gate.cloned().into_iter().fold(staged.into(), Action::behind))
}

fn widened<'a>(live: &'a Action, wanted: &'a Action) -> Option<(Forward, Option<&'a Gate>)> {
    let (old, new) = live.forwarding().zip(wanted.forwarding())?;
    // Neither backend may be reached with less than it asks for, and an action has one gate.
    let gate = match (live.gate(), wanted.gate()) {
        (Some(old), Some(new)) if !old.admits_as(new) => return None,
        (old, new) => new.or(old),
    };
    let mut staged = old.clone();
    staged.own.retain(|_, weight| *weight > 0);
    staged.existing.retain(|_, weight| *weight > 0);
    let idle = old.own.keys().filter(|name| new.own.contains_key(*name));
    for name in cold(live, wanted).chain(idle) {
        if staged.count() < Forward::MOST_TARGET_GROUPS {
            staged.own.fill(name.clone(), || 0);
        }
    }
    for arn in old.existing.keys().filter(|arn| new.existing.contains_key(*arn)) {
        if staged.count() < Forward::MOST_TARGET_GROUPS {
            staged.existing.fill(arn.clone(), || 0);
        }
    }
    Some((staged, gate))
}

/// Tells a claim that it waits for the targets of `wanted`, if AWS is checking them.
pub fn report_wait(draft: &mut Draft, claim: &ClaimId, wanted: &Action) {
    let report = &draft.snapshot.live.targets;
    let is_warm = |name: &&TargetGroupName| draft.health(name).is_some_and(|it| it.healthy > 0 && it.pending == 0);
    let is_awaited = |name: &&TargetGroupName| draft.watch_health.contains(*name) && draft.is_in_use(name);
    let Some(name) = wanted.receiving().filter(is_awaited).min_by_key(is_warm) else { return };
    let problem = report.problems.get(name).map(|problem| format!(" ({problem})")).unwrap_or_default();
    draft.wait(claim, format!("target group {name} needs healthy targets before it takes requests over{problem}"));
}
