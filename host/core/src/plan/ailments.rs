//! Says when a claim that is being served has a backend with no healthy target.

use std::collections::BTreeSet;

use crate::model::{Condition, LoadBalancerId, SmallSet, Snapshot, TargetGroupName, condition};

pub(super) const REASON: &str = "NoHealthyTargets";

/// The message of [`condition::TARGETS_HEALTHY`]. What has been said changes only on a fresh read of each target group, which this asks
/// for: a restart forgets their health, and that is no news.
pub(super) fn of_claim(
    snapshot: &Snapshot,
    conditions: &[Condition],
    at: &LoadBalancerId,
    groups: &SmallSet<TargetGroupName>,
    watch_health: &mut BTreeSet<TargetGroupName>,
) -> Option<String> {
    let report = &snapshot.live.targets;
    let said = conditions.iter().find(|one| one.kind == condition::TARGETS_HEALTHY).map(|one| &one.message);
    let ailments = groups.iter().filter_map(|name| report.ailments.get(name));
    let messages: BTreeSet<_> = ailments.filter(|it| it.lasts || said.is_some()).map(|it| &it.message).collect();
    let message = (!messages.is_empty()).then(|| summary(messages));
    if said.is_none() || said == message.as_ref() {
        return message;
    }
    // One that cannot be created is never read.
    let held = snapshot.inventory.holdings.get(at).filter(|held| held.unknown.is_none());
    let mut groups = groups.iter().filter(|name| held.is_none_or(|held| held.target_groups.contains_key(*name)));
    watch_health.extend(groups.clone().cloned());
    if groups.all(|name| report.health.contains_key(name)) { message } else { said.cloned() }
}

/// Short enough for a condition to hold it uncut.
fn summary(messages: BTreeSet<&String>) -> String {
    const SHOWN: usize = 2;
    let first = Vec::from_iter(messages.iter().take(SHOWN).map(|message| message.as_str())).join("; ");
    match messages.len().saturating_sub(SHOWN) {
        0 => first,
        more => format!("{first}; and {more} more"),
    }
}
