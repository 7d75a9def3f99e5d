//! When requests may be handed from one target group to another.

use super::draft::Draft;
use crate::model::{Action, ClaimId, Health, TargetGroupName};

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

/// Also asks for the readings that the answer depends on.
pub fn is_ready(draft: &mut Draft, new: &TargetGroupName, old: &[&TargetGroupName], proof: Proof) -> bool {
    if old.is_empty() {
        return true;
    }
    draft.watch_health.extend(old.iter().copied().chain([new]).cloned());
    let health = &draft.snapshot.live.targets.health;
    let proves = |health: &Health| health.pending == 0 && (health.healthy > 0 || proof == Proof::Settled);
    let new = health.get(new).copied();
    new.as_ref().is_some_and(proves)
        || old.iter().all(|old| health.get(*old).is_some_and(|it| it.is_no_better_than(new)))
}

pub fn may_switch(draft: &mut Draft, live: &Action, wanted: &Action, proof: Proof) -> bool {
    match (live.serving(), wanted.serving()) {
        (Some(old), Some(new)) if old != new => is_ready(draft, new, &[old], proof),
        _ => true,
    }
}

/// Serves as `live` does and names the wanted target group too, since AWS checks only those that an action names.
pub fn staged(live: &Action, wanted: &Action) -> Option<Action> {
    let (old, new) = live.serving().zip(wanted.serving())?;
    Some(Action::Forward([(new.clone(), 0), (old.clone(), 1)].into()))
}

/// Tells a claim that it waits for the targets of `wanted`, if AWS is checking them.
pub fn report_wait(draft: &mut Draft, claim: &ClaimId, wanted: &Action) {
    let Some(name) = wanted.serving().filter(|name| draft.is_in_use(name)) else { return };
    let problem = draft.snapshot.live.targets.problems.get(name).map(|problem| format!(" ({problem})"));
    let problem = problem.unwrap_or_default();
    draft.wait(claim, format!("target group {name} needs healthy targets before it takes requests over{problem}"));
}
