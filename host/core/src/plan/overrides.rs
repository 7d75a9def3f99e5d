//! Looks up what a policy's overrides name in AWS.

use std::sync::Arc;

use super::Pass;
use crate::claims::{self, Problem};
use crate::model::LoadBalancerType::{Application, Network};
use crate::policy::{Decisions, Verdict};

impl Pass {
    /// A group with an override that cannot be found does not count, so nobody is placed without it.
    pub(super) fn resolve_overrides(&mut self, decisions: Arc<Decisions>) -> Arc<Decisions> {
        if decisions.groups.iter().all(|group| group.overrides.is_empty() && group.network_overrides.is_empty()) {
            return decisions;
        }
        let mut decisions = Arc::unwrap_or_clone(decisions);
        for mut group in std::mem::take(&mut decisions.groups) {
            let members = group.members.clone();
            let mut resolve =
                |kind, settings| claims::resolve(&self.snapshot, kind, settings, &mut self.claims.lookups);
            let resolved =
                resolve(Application, &mut group.overrides).and(resolve(Network, &mut group.network_overrides));
            let verdict = match resolved {
                Ok(()) => {
                    decisions.groups.push(group);
                    Verdict::Member(decisions.groups.len() - 1)
                }
                Err(Problem { message, .. }) => Verdict::Void(Problem::new(
                    "WaitingForPolicy",
                    format!("the policy gave an override that cannot be used ({message})"),
                )),
            };
            decisions.verdicts.extend(members.into_iter().map(|id| (id, verdict.clone())));
        }
        Arc::new(decisions)
    }
}
