//! Promise 5: deleting a load balancer takes the policy's word, a fresh read and room in the budget.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_simulator::{Call, CallOutcome, Snapshot};

use super::traffic::Traffic;
use super::{Promise, Violation};
use crate::clock::{self, minutes, seconds};
use crate::kubernetes::{Api, Key};
use crate::setting::Setting;
use crate::world::Policy;

/// It allows for the wait in the rate budget, and for retries.
const FRESH: Duration = minutes(1);
const HOUR: Duration = minutes(60);

#[derive(Default)]
pub struct Deletions {
    /// When this process last read the listeners of each load balancer.
    reads: BTreeMap<String, Duration>,
    done: Vec<Duration>,
    /// When a policy was set that never says `delete`.
    mute_since: Option<Duration>,
    is_mute: bool,
}

impl Deletions {
    pub fn forget_reads(&mut self) {
        self.reads.clear();
    }

    pub fn swapped(&mut self, policy: Policy) {
        self.mute_since = matches!(policy, Policy::Hostile("trap" | "error", Some("retire"))).then(clock::now);
        self.is_mute = false;
    }

    pub fn settle(&mut self, api: &Api, caught_up: Duration) {
        let policy = api.get(&Key::new("loadbalancerpolicies", "", "main")).unwrap_or_default();
        self.is_mute |=
            self.mute_since.is_some_and(|since| since <= caught_up) && policy["status"]["state"] == "Active";
    }

    /// `before` is the account before the call.
    pub fn check(
        &mut self,
        call: &Call,
        before: &Snapshot,
        traffic: &Traffic,
        setting: &Setting,
    ) -> Result<(), Violation> {
        let (now, Some(arn), None) = (clock::now(), call.params.get("LoadBalancerArn"), call.error_code()) else {
            return Ok(());
        };
        let Some(target) = before.load_balancers.iter().find(|one| one.arn == *arn) else { return Ok(()) };
        let require = |holds: bool, otherwise: &str| match holds {
            true => Ok(()),
            false => Err(Violation::new(Promise::DeletionTakesEvidence, format!("{} {otherwise}", target.name))),
        };
        match call.action.as_str() {
            "DescribeListeners" if call.outcome == CallOutcome::Ok => drop(self.reads.insert(arn.clone(), now)),
            "ModifyLoadBalancerAttributes" => {
                require(!call.mentions("deletion_protection"), "has its deletion protection switched")?;
            }
            "DeleteLoadBalancer" => {
                // A record holds whole seconds.
                let last_needed = traffic.last_needed(&target.dns_name).map(|last| seconds(last.as_secs()));
                let is_due = last_needed.is_none_or(|last| now >= last + setting.keep_empty);
                require(is_due && !self.is_mute, "goes without the policy's word")?;
                require(self.reads.get(arn).is_some_and(|read| now <= *read + FRESH), "goes without a fresh read")?;
                self.done.retain(|done| now < *done + HOUR);
                self.done.push(now);
                require(self.done.len() <= setting.deletions_per_hour, "goes beyond the hour's budget")?;
            }
            _ => {}
        }
        Ok(())
    }
}
