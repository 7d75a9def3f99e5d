//! What the planner is told of a target group's health.

use std::time::Duration;

use super::group::{Group, some_of};
use crate::model::{Health, LoadBalancerState, Target, TargetState};

/// How long targets without a verdict may hold a change. Some never get one, and in a busy group one is always new.
const PATIENCE: Duration = Duration::from_secs(300);

/// Absent without a fresh read, and while "no healthy target" could only mean that we have not begun.
pub fn of(group: &mut Group) -> Option<Health> {
    let (mut health, clock) = (count(group), &group.clock);
    let is_active = group.load_balancer.is_some_and(|found| found.state == LoadBalancerState::Active);
    let is_checked = group.in_use && is_active && group.tracked.held().any(|target| group.tracked.holds(target));
    match health.as_mut().filter(|health| is_checked && health.pending > 0) {
        Some(health) if clock.reached(*group.tracked.undecided_since.get_or_insert(clock.now) + PATIENCE) => {
            health.pending = 0;
        }
        Some(_) => {}
        None => group.tracked.undecided_since = None,
    }
    health
}

fn count(group: &Group) -> Option<Health> {
    let mut health = Health::default();
    for state in group.tracked.fresh_states()? {
        match state {
            TargetState::Healthy => health.healthy += 1,
            TargetState::Initial | TargetState::Unused => health.pending += 1,
            TargetState::Unhealthy => health.unhealthy += 1,
            TargetState::Draining => {}
        }
    }
    health.pending -= passed_over(group).count();
    let Some(wanted) = &group.wanted else {
        return (health.healthy > 0).then_some(health);
    };
    health.pending += wanted.expected().filter(|target| !group.tracked.holds(target)).count();
    Some(health)
}

/// The targets that AWS leaves unused though it checks others in their group. They will get no verdict.
pub fn passed_over<'a>(group: &'a Group) -> impl Iterator<Item = &'a Target> {
    let tracked = &group.tracked;
    let has_verdict = |target| matches!(tracked.state(target), Some(TargetState::Healthy | TargetState::Unhealthy));
    let is_checked = tracked.held().any(has_verdict);
    tracked.held().filter(move |target| is_checked && tracked.state(target) == Some(TargetState::Unused))
}

pub fn problem(group: &Group) -> Option<String> {
    let ids = some_of(passed_over(group).map(|target| &target.id))?;
    Some(format!("AWS sends nothing to {ids}: the load balancer has no subnet in its zone, or the instance is stopped"))
}
