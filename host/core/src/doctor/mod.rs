//! What `berth doctor` makes of what it has read: each function takes facts and gives [`Finding`]s.

mod access;
mod certificates;
mod network;
mod quotas;
mod schemas;

pub use access::{AwsProbe, Barrier, FailedRead, aws_credentials, aws_permissions, kubernetes_permissions};
pub use certificates::{Described, certificates, unlisted_certificates};
pub use network::{security_groups, subnets};
pub use quotas::quotas;
pub use schemas::{Crd, crds};
use serde::Serialize;

use crate::model::ClaimId;
use crate::plan::Plan;
use crate::text::{count, some};

/// In the order in which they are shown. Their names are part of the JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    KubernetesCredentials,
    Crds,
    KubernetesPermissions,
    AwsCredentials,
    AwsPermissions,
    Discovery,
    Subnets,
    SecurityGroups,
    Certificates,
    Quotas,
    Policy,
    Claims,
}

const CHECKS: [(Check, &str); 12] = [
    (Check::KubernetesCredentials, "kubernetes-credentials"),
    (Check::Crds, "crds"),
    (Check::KubernetesPermissions, "kubernetes-permissions"),
    (Check::AwsCredentials, "aws-credentials"),
    (Check::AwsPermissions, "aws-permissions"),
    (Check::Discovery, "discovery"),
    (Check::Subnets, "subnets"),
    (Check::SecurityGroups, "security-groups"),
    (Check::Certificates, "certificates"),
    (Check::Quotas, "quotas"),
    (Check::Policy, "policy"),
    (Check::Claims, "claims"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Ok,
    /// Berth works, but something may stop it later, or is likely not as meant.
    Warning,
    Failed,
    /// It rests on a check that has failed.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub check: Check,
    pub status: Status,
    pub message: String,
    /// Present exactly on a warning and a failure.
    pub mend: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// No finding is a failure.
    pub ok: bool,
    /// At least one for each check.
    pub findings: Vec<Finding>,
}

impl Check {
    pub fn as_str(self) -> &'static str {
        CHECKS[self as usize].1
    }

    pub fn ok(self, message: impl Into<String>) -> Finding {
        Finding { check: self, status: Status::Ok, message: message.into(), mend: None }
    }

    pub fn warning(self, message: impl Into<String>, mend: impl Into<String>) -> Finding {
        Finding { check: self, status: Status::Warning, message: message.into(), mend: Some(mend.into()) }
    }

    pub fn failed(self, message: impl Into<String>, mend: impl Into<String>) -> Finding {
        Finding { status: Status::Failed, ..self.warning(message, mend) }
    }

    /// For one of Berth's own messages that end in a semicolon and what to do.
    pub fn failed_with_advice(self, error: impl ToString) -> Finding {
        let error = error.to_string();
        let (message, mend) = error.rsplit_once("; ").unwrap_or((&error, "mend that, and run this again"));
        self.failed(message, mend)
    }

    /// The faults, or else one finding that all is well.
    fn unless(self, faults: Vec<Finding>, well: impl Into<String>) -> Vec<Finding> {
        if faults.is_empty() { vec![self.ok(well)] } else { faults }
    }
}

impl Serialize for Check {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl Finding {
    /// A failure becomes a warning where nothing needs what has failed.
    fn mattering(self, matters: bool) -> Self {
        if matters { self } else { Self { status: Status::Warning, ..self } }
    }
}

impl Report {
    /// A check with no finding was skipped.
    pub fn new(mut findings: Vec<Finding>) -> Self {
        for (check, _) in CHECKS {
            if findings.iter().all(|finding| finding.check != check) {
                findings.push(Finding { status: Status::Skipped, ..check.ok("it needs what has failed") });
            }
        }
        findings.sort_by_key(|finding| finding.check);
        Self { ok: findings.iter().all(|finding| finding.status != Status::Failed), findings }
    }

    pub fn count(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }
}

/// For a whole read that has failed. It fails `check`, unless that or a check before it on its side names the cause.
pub fn unless_explained(findings: &mut Vec<Finding>, check: Check, error: impl std::fmt::Display) {
    let explains = |other| other == check || (other, check) == (Check::Crds, Check::KubernetesPermissions);
    if findings.iter().all(|finding| finding.status != Status::Failed || !explains(finding.check)) {
        findings.retain(|finding| finding.check != check || finding.status != Status::Ok);
        let mend = "allow that call if it is denied, and otherwise run this again";
        findings.push(check.failed(format!("not everything can be read: {error}"), mend));
    }
}

/// `plan` was made under the policy from this source, if it could be loaded.
pub fn policy(source: &str, loaded: Result<&crate::model::PolicyStamp, &str>, plan: Option<&Plan>) -> Finding {
    match (loaded, plan.and_then(|plan| plan.policy_failure.as_ref())) {
        (Err(why), _) => Check::Policy.failed(why, "correct --policy and --policy-settings, or the LoadBalancerPolicy"),
        (Ok(_), Some(failure)) => {
            Check::Policy.failed(failure, "reproduce it with `berth plan --live`, then mend or replace the policy")
        }
        (Ok(stamp), None) => Check::Policy.ok(format!("{source} loads: {}, {}", stamp.name, stamp.digest)),
    }
}

/// A claim's own fault is no failure of the installation.
pub fn claims(plan: &Plan) -> Vec<Finding> {
    let (mut faults, total) = (Vec::new(), plan.records.placements.len());
    let troubled = plan.remarks.iter().filter_map(|(id, it)| Some(format!("{id} ({})", it.problem.as_ref()?.reason)));
    if let troubled @ [_, ..] = &troubled.collect::<Vec<_>>()[..] {
        faults.push(Check::Claims.warning(
            format!("{} of {} cannot be served as asked: {}", troubled.len(), count(total, "claim"), some(troubled)),
            "`berth plan --live` says why",
        ));
    }
    if let Some((id, how)) = plan.unclaimed.first_key_value().filter(|_| total == 0) {
        faults.push(Check::Claims.warning(format!("nothing is claimed, not even {id}"), how));
    }
    Check::Claims.unless(faults, format!("{}, and none is refused", count(total, "claim")))
}

/// The claims that have a problem for this reason, each with its message.
fn held_up<'a>(plan: Option<&'a Plan>, reason: &'a str) -> impl Iterator<Item = (&'a ClaimId, &'a str)> {
    let problems =
        plan.into_iter().flat_map(|plan| &plan.remarks).filter_map(|(id, it)| Some((id, it.problem.as_ref()?)));
    problems.filter(move |(_, problem)| problem.reason == reason).map(|(id, problem)| (id, problem.message.as_str()))
}
