//! What is told of each attempt at a call: to an [`Observer`] and, if it is a write, to the log.

use std::sync::Arc;
use std::time::Duration;

use crate::failure::{Cause, Failure};

/// The target of the log's line for each write.
pub const WRITE_LOG: &str = "berth::writes";

/// As IAM calls them.
pub const SERVICES: [&str; 7] = ["acm", "autoscaling", "ec2", "ecr", "elasticloadbalancing", "route53", "wafv2"];

pub type Observer = Arc<dyn Fn(&Attempt) + Send + Sync>;

/// One request that was sent.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub service: &'static str,
    pub call: &'static str,
    pub outcome: Outcome,
    /// For the rate budget, before it was sent.
    pub waited: Duration,
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ok,
    Throttled,
    /// By IAM, or for the credentials.
    Denied,
    /// It may have taken effect.
    Unanswered,
    /// Any other error, among them "not found".
    Refused,
}

impl Outcome {
    pub(super) fn of(failure: Option<&Failure>) -> Self {
        match failure {
            None => Self::Ok,
            Some(failure) if failure.is_denied() || failure.has_bad_credentials() => Self::Denied,
            Some(Failure { cause: Cause::Throttled, .. }) => Self::Throttled,
            Some(Failure { cause: Cause::Unanswered, .. }) => Self::Unanswered,
            Some(_) => Self::Refused,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Throttled => "throttled",
            Self::Denied => "denied",
            Self::Unanswered => "unanswered",
            Self::Refused => "refused",
        }
    }
}

/// What a write is part of, and why that is done.
#[derive(Clone, Default)]
pub(crate) struct Purpose {
    pub change: String,
    pub lane: Option<String>,
    pub reason: String,
    /// The digest of the policy whose decisions it follows from.
    pub policy: Option<String>,
    pub secrets: Vec<String>,
}

impl Purpose {
    /// AWS may quote a value that it rejects, and its message ends up in logs and Events.
    pub(super) fn without_secrets(&self, mut failure: Failure) -> Failure {
        for secret in self.secrets.iter().filter(|secret| !secret.is_empty()) {
            failure.message = failure.message.replace(secret, "(hidden)");
        }
        failure
    }
}

/// Logs a write when it is dropped, so that one whose caller has stopped waiting is logged too.
pub(super) struct WriteEntry<'a> {
    purpose: &'a Purpose,
    service: &'static str,
    call: &'static str,
    failure: Option<Failure>,
}

impl<'a> WriteEntry<'a> {
    pub fn begin(purpose: &'a Purpose, service: &'static str, call: &'static str) -> Self {
        let failure = Failure::new(call, Cause::Unanswered, "CutShort", "Berth stopped waiting for the reply");
        Self { purpose, service, call, failure: Some(failure) }
    }

    pub fn end(mut self, failure: Option<&Failure>) {
        self.failure = failure.cloned();
    }
}

impl Drop for WriteEntry<'_> {
    fn drop(&mut self) {
        let (Purpose { change, lane, reason, policy, .. }, failure) = (self.purpose, self.failure.as_ref());
        tracing::info!(
            target: WRITE_LOG,
            service = %self.service,
            call = %self.call,
            outcome = %Outcome::of(failure).as_str(),
            error = failure.map(ToString::to_string),
            lane,
            reason,
            policy_digest = %policy.as_deref().unwrap_or("none"),
            "{}{change}",
            if failure.is_some() { "could not " } else { "" },
        );
    }
}
