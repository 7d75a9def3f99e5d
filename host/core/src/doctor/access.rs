//! Judges credentials and read permissions.

use super::{Check, Finding};
use crate::plan::Needs;
use crate::text::{count, list};

/// Why a read of AWS did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedRead {
    pub barrier: Barrier,
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barrier {
    NoCredentials,
    BadCredentials,
    Denied,
    Other,
}

/// One read that was tried for the sake of its permission.
#[derive(Clone, Debug, PartialEq)]
pub struct AwsProbe {
    /// As IAM calls it.
    pub action: String,
    /// Absent where the region has nothing to try it on.
    pub outcome: Option<Result<(), FailedRead>>,
}

/// `first` is the outcome of any one read. A denial shows that AWS knows who asks.
pub fn aws_credentials(region: &str, first: &Result<(), FailedRead>) -> Finding {
    let Some(FailedRead { barrier, error }) = first.as_ref().err().filter(|it| it.barrier != Barrier::Denied) else {
        return Check::AwsCredentials.ok(format!("AWS accepts them in {region}"));
    };
    let mend = match barrier {
        Barrier::NoCredentials => {
            "give the pod a role by IRSA or Pod Identity; elsewhere, set AWS_PROFILE or log in to AWS"
        }
        Barrier::BadCredentials => "renew the credentials, and check this machine's clock",
        _ => "check AWS_REGION, AWS_ENDPOINT_URL, any proxy, and the route to AWS's endpoints",
    };
    Check::AwsCredentials.failed(error, mend)
}

pub fn aws_permissions(probes: &[AwsProbe], needs: &Needs) -> Vec<Finding> {
    let check = Check::AwsPermissions;
    let faults = probes.iter().filter_map(|AwsProbe { action, outcome }| {
        let (refusal, loss) = (outcome.as_ref()?.as_ref().err()?, loss(action, needs));
        let so = loss.map(|loss| format!(", so {loss}")).unwrap_or_default();
        let fault = match refusal.barrier {
            Barrier::Denied => check
                .failed(format!("{action} is denied{so}"), format!("allow {action} in the IAM policy of Berth's role")),
            _ => {
                check.failed(&refusal.error, "run this again; if it lasts, check the route to that service's endpoint")
            }
        };
        Some(fault.mattering(loss.is_none()))
    });
    let untried = probes.iter().filter(|probe| probe.outcome.is_none()).count();
    let rest = match untried {
        0 => String::new(),
        _ => format!("; {untried} more could not be tried, for want of a resource to read"),
    };
    check.unless(faults.collect(), format!("{} allowed{rest}", count(probes.len() - untried, "read")))
}

/// What is lost without this action, if Berth can do without it.
fn loss(action: &str, needs: &Needs) -> Option<&'static str> {
    match action.split_once(':')? {
        (_, "DescribeAccountLimits") => Some("a new account's quotas are assumed unless --quota gives them"),
        (_, "DescribeRouteTables") => Some("subnets need role tags, or --subnet"),
        ("acm", _) if !needs.certificates => Some("an Ingress must name its certificates"),
        _ => None,
    }
}

/// Each probe is what was read, and the verbs that are forbidden on it or why that is unknown.
pub fn kubernetes_permissions(probes: &[(String, Result<Vec<&str>, String>)]) -> Vec<Finding> {
    let check = Check::KubernetesPermissions;
    let faults = probes.iter().filter_map(|(what, outcome)| match outcome {
        Ok(verbs) if verbs.is_empty() => None,
        Ok(verbs) => Some(check.failed(
            format!("it is forbidden to {} {what}", verbs.join(" or ")),
            format!("allow {} on {what} in a role that is bound to Berth's service account", list(verbs)),
        )),
        Err(error) => Some(check.failed(error, "run this again; if it lasts, check the API server")),
    });
    check.unless(faults.collect(), "all that Berth watches can be read")
}
