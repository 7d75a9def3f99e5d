//! Counts what the records hold, for metrics. Each key comes from a fixed set, and is present even at zero.

use std::collections::BTreeMap;

use crate::headroom;
use crate::model::{Condition, PlacementSpec, Quota, Snapshot, claim_state, condition, load_balancer_state};

const KINDS: [&str; 2] = ["Ingress", "Service"];
const MOVE_PHASES: [&str; 5] = ["settling", "awaiting_approval", "building", "draining", "awaiting_dns"];
/// Each trouble, with the type and status of the condition that shows it.
const TROUBLES: [(&str, &str, &str); 5] = [
    ("not_accepted", condition::ACCEPTED, "False"),
    ("no_healthy_targets", condition::TARGETS_HEALTHY, "False"),
    ("dns_not_ready", condition::DNS_READY, "False"),
    ("exposed", condition::EXPOSED, "True"),
    ("warned", condition::WARNED, "True"),
];

#[derive(Debug, Default, PartialEq)]
pub struct Census {
    /// By kind and state.
    pub claims: BTreeMap<(&'static str, &'static str), usize>,
    pub troubled_claims: BTreeMap<&'static str, usize>,
    pub moves: BTreeMap<&'static str, usize>,
    pub load_balancers: BTreeMap<&'static str, usize>,
    pub blocked_load_balancers: usize,
    /// What its fullest holder uses, and the limit. A quota that nothing is known to draw on is absent.
    pub quotas: BTreeMap<Quota, (usize, usize)>,
    /// Absent until a pass has been recorded.
    pub policy_works: Option<bool>,
}

impl Census {
    pub fn of(snapshot: &Snapshot) -> Self {
        let records = &snapshot.records;
        let verdict = records.ledger.conditions.iter().find(|one| one.kind == condition::POLICY_WORKS);
        let mut census = Self {
            claims: KINDS.into_iter().flat_map(|kind| claim_state::ALL.map(|state| ((kind, state), 0))).collect(),
            troubled_claims: TROUBLES.map(|(trouble, ..)| (trouble, 0)).into(),
            moves: MOVE_PHASES.map(|phase| (phase, 0)).into(),
            load_balancers: load_balancer_state::ALL.map(|state| (state, 0)).into(),
            policy_works: verdict.map(|one| one.status == "True"),
            ..Self::default()
        };
        for (id, placement) in &records.placements {
            let (status, kind) = (&placement.status, KINDS[usize::from(id.is_service())]);
            *census.claims.entry((kind, one_of(claim_state::ALL, &status.state))).or_default() += 1;
            for (trouble, ..) in TROUBLES.iter().filter(|(_, kind, holds)| has(&status.conditions, kind, holds)) {
                *census.troubled_claims.entry(trouble).or_default() += 1;
            }
            if let Some(phase) = move_phase(&placement.spec) {
                *census.moves.entry(phase).or_default() += 1;
            }
        }
        for record in records.load_balancers.values() {
            *census.load_balancers.entry(one_of(load_balancer_state::ALL, &record.status.state)).or_default() += 1;
            census.blocked_load_balancers += usize::from(has(&record.status.conditions, condition::BLOCKED, "True"));
        }
        let quotas = snapshot.quotas();
        for one in headroom::uses(snapshot) {
            let (most, _) = census.quotas.entry(one.quota).or_insert((0, quotas.limit(one.quota)));
            *most = one.used.max(*most);
        }
        census
    }
}

/// Anyone who may edit a record can write any state into it. That counts as the first.
fn one_of(states: [&'static str; 7], state: &str) -> &'static str {
    states.into_iter().find(|known| *known == state).unwrap_or(states[0])
}

fn has(conditions: &[Condition], kind: &str, status: &str) -> bool {
    conditions.iter().any(|one| one.kind == kind && one.status == status)
}

fn move_phase(spec: &PlacementSpec) -> Option<&'static str> {
    match (&spec.pending, spec.leaving.iter().find(|old| old.serving.is_some())) {
        (Some(pending), _) if pending.plan.is_some() => Some("awaiting_approval"),
        (Some(_), _) => Some("settling"),
        (None, Some(_)) if spec.published != spec.load_balancer => Some("building"),
        (None, Some(old)) => Some(if old.held_by_dns { "awaiting_dns" } else { "draining" }),
        (None, None) => None,
    }
}
