//! Plans a case, and sets what it expects beside what came out.

use std::collections::BTreeMap;

use berth_core::conformance::retirement;
use berth_core::forecast::{Forecast, Report, forecast};
use berth_core::model::{Pairs, Snapshot};
use berth_core::plan::{context, group_request};
use berth_core::policy::Policy;
use berth_core::swap::is_policy_fault;
use similar::{Algorithm, ChangeTag};

use super::cases::{ClaimName, Expectation, Members, Retire, Verdict};

const EVICTED: &str = "Evicted";
/// How many equal lines are shown before and after one that differs.
const CONTEXT: usize = 3;

/// What is wrong, a line each. None where the case passes.
pub fn differences(expect: &Expectation, start: &Snapshot, policy: &dyn Policy) -> Vec<String> {
    let Forecast { report, snapshot: end, .. } = forecast(start, policy);
    let mut lines: Vec<String> = report.policy_error.iter().cloned().collect();
    let faults = report.refused.iter().filter(|one| lines.is_empty() && is_policy_fault(one.code));
    lines.append(&mut faults.map(|one| format!("{}: {}", one.claim, one.reason)).collect());
    if !lines.is_empty() {
        return lines;
    }
    if let Some(wanted) = &expect.groups {
        lines.extend(diff("groups", &members(wanted), &members(&groups(&end))));
    }
    if let Some(wanted) = &expect.load_balancers {
        let all = report.load_balancers.iter();
        let found = all.map(|one| (one.name.clone(), one.members.iter().map(ClaimName::from).collect())).collect();
        lines.extend(diff("loadBalancers", &members(wanted), &members(&found)));
    }
    if let Some(wanted) = expect.load_balancer_count {
        lines.extend(diff("loadBalancerCount", &[wanted.to_string()], &[report.load_balancers.len().to_string()]));
    }
    lines.extend(expect.tags.iter().flat_map(|(key, wanted)| tags(key, wanted, &report)));
    lines.extend(expect.refused.iter().flat_map(|wanted| turned_away(wanted, &report, false)));
    lines.extend(expect.evicted.iter().flat_map(|wanted| turned_away(wanted, &report, true)));
    lines.extend(expect.retire.iter().flat_map(|wanted| retire(wanted, &end, policy)));
    if !lines.is_empty() {
        lines.extend(hints(expect, &report));
    }
    lines
}

fn groups(end: &Snapshot) -> Members {
    let mut groups = Members::new();
    for (id, placement) in end.records.placements.iter().filter(|(_, one)| one.spec.current().is_some()) {
        if let Some(key) = &placement.spec.key {
            groups.entry(key.to_string()).or_default().insert(id.into());
        }
    }
    groups
}

/// Each line names its owner, so that a claim in the wrong place always shows as a line that differs.
fn members(all: &Members) -> Vec<String> {
    let lines = all.iter().flat_map(|(owner, members)| {
        let names = members.iter().map(|member| member.0.as_str()).chain(members.is_empty().then_some("(no members)"));
        names.map(move |name| format!("{owner}: {name}"))
    });
    lines.collect()
}

fn tags(key: &str, wanted: &Pairs, report: &Report) -> Vec<String> {
    let list = |tags: &Pairs| tags.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>();
    match report.load_balancers.iter().find(|one| one.group.as_str() == key) {
        Some(found) => diff(&format!("tags of {key}"), &list(wanted), &list(&found.tags)),
        None => vec![format!("tags: no load balancer belongs to the group {key}")],
    }
}

fn turned_away(wanted: &BTreeMap<ClaimName, String>, report: &Report, evicted: bool) -> Vec<String> {
    let line = |(name, reason): (&ClaimName, &String)| format!("{}: {reason}", name.0);
    let found = report.refused.iter().filter(|one| (one.code == EVICTED) == evicted).map(|one| {
        let name = ClaimName::from(&one.claim);
        line((&name, wanted.get(&name).filter(|part| one.reason.contains(*part)).unwrap_or(&one.reason)))
    });
    let field = if evicted { "evicted" } else { "refused" };
    diff(field, &wanted.iter().map(line).collect::<Vec<_>>(), &found.collect::<Vec<_>>())
}

fn retire(wanted: &Retire, end: &Snapshot, policy: &dyn Policy) -> Vec<String> {
    let title = format!("retire after {}", humantime::format_duration(wanted.after));
    let verdict = match wanted.verdict {
        Verdict::Keep => "keep",
        Verdict::Delete => "delete",
    };
    let mut asked = group_request(end, &policy.stamp().name).load_balancers;
    asked.retain(|one| wanted.group.as_ref().is_none_or(|key| key == one.key.as_str()));
    if asked.is_empty() {
        return vec![format!("{title}: there is no such load balancer to ask about")];
    }
    let found = asked.iter().map(|one| match retirement(policy, &context(end), one, wanted.after) {
        Ok(answer) if answer.verdict == verdict => format!("{}: {verdict}", one.name),
        Ok(answer) if answer.verdict == "keep" && answer.ask_again_at.is_none() => {
            format!("{}: keep, with no time to be asked again ({})", one.name, answer.reason)
        }
        Ok(answer) => format!("{}: {} ({})", one.name, answer.verdict, answer.reason),
        Err(fault) => format!("{}: {fault}", one.name),
    });
    let expected: Vec<_> = asked.iter().map(|one| format!("{}: {verdict}", one.name)).collect();
    diff(&title, &expected, &found.collect::<Vec<_>>())
}

/// Why a claim may be missing from where it was expected.
fn hints(expect: &Expectation, report: &Report) -> Vec<String> {
    let is_shown = |code| if code == EVICTED { expect.evicted.is_some() } else { expect.refused.is_some() };
    let refusals = report.refused.iter().filter(|one| !is_shown(one.code));
    let remarks = report.unclaimed.iter().chain(&report.warnings).map(|one| match &one.claim {
        Some(claim) => format!("note: {claim}: {}", one.reason),
        None => format!("note: {}", one.reason),
    });
    refusals.map(|one| format!("note: {}: {}", one.claim, one.reason)).chain(remarks).collect()
}

fn diff(title: &str, expected: &[String], found: &[String]) -> Vec<String> {
    if expected == found {
        return Vec::new();
    }
    let mut lines = vec![format!("{title} (- expected, + found):")];
    let hunks = similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Patience, expected, found), CONTEXT);
    for (number, hunk) in hunks.iter().enumerate() {
        lines.extend((number > 0).then(|| "    ...".to_owned()));
        lines.extend(hunk.iter().flat_map(|operation| operation.iter_changes(expected, found)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            format!("  {sign} {}", change.value())
        }));
    }
    lines
}
