//! A call that failed, and what its error code says about trying again.

use std::error::Error;

use aws_sdk_elasticloadbalancingv2::error::{ProvideErrorMetadata, SdkError};
use berth_core::text::with_causes;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{call}: {code}: {message}")]
pub struct Failure {
    pub call: &'static str,
    /// AWS's error code, or one of Berth's own where AWS gave none.
    pub code: String,
    pub message: String,
    /// AWS refused what was asked, so asking again soon will not help.
    pub rejected: bool,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Throttled,
    /// The call may or may not have taken effect.
    Unanswered,
    /// AWS does not hold what the inventory says.
    Stale,
    /// Nothing changed, and nothing is in doubt.
    Refused,
}

const THROTTLED: &[&str] = &[
    "Throttling",
    "ThrottlingException",
    "ThrottledException",
    "RequestLimitExceeded",
    "TooManyRequestsException",
    "PriorRequestNotComplete",
];

const NOT_FOUND: &[&str] = &[
    "LoadBalancerNotFound",
    "TargetGroupNotFound",
    "ListenerNotFound",
    "RuleNotFound",
    "InvalidGroup.NotFound",
    "InvalidSecurityGroup",
    "ResourceNotFoundException",
    "NoSuchHostedZone",
];

const CONFLICTS: &[&str] = &[
    "PriorityInUse",
    "DuplicateListener",
    "DuplicateLoadBalancerName",
    "DuplicateTargetGroupName",
    "InvalidGroup.Duplicate",
    "InvalidPermission.Duplicate",
    "InvalidPermission.NotFound",
];

/// A code that is not listed counts as transient, because a rejection takes a claim's edit back.
const REJECTIONS: &[&str] = &[
    "ValidationError",
    "ValidationException",
    "InvalidConfigurationRequest",
    "InvalidLoadBalancerAction",
    "InvalidParameterValue",
    "InvalidParameterCombination",
    "InvalidPermission.Malformed",
    "InvalidScheme",
    "InvalidSubnet",
    "InvalidSubnetID.NotFound",
    "InvalidTarget",
    "IncompatibleProtocols",
    "UnsupportedProtocol",
    "UnsupportedCertificate",
    "CertificateNotFound",
    "SSLPolicyNotFound",
    "SubnetNotFound",
    "AvailabilityZoneNotSupported",
    "DuplicateTagKeys",
    "OperationNotPermitted",
    "TargetGroupAssociationLimit",
    "RulesPerSecurityGroupLimitExceeded",
    "SecurityGroupLimitExceeded",
    "TagLimitExceeded",
    "InvalidPrefixListID.NotFound",
    "InvalidPrefixListId.NotFound",
    "InvalidPrefixListId.Malformed",
    "TrustStoreNotFound",
    "AllocationIdNotFound",
    "ALPNPolicyNotFound",
    "WAFInvalidParameterException",
    "WAFNonexistentItemException",
];

const DENIALS: &[&str] = &["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];

/// What follows it in EC2's denials is long and new each time, so each retry would rewrite conditions and Events.
const ENCODED_DENIAL: &str = "Encoded authorization failure message:";

const BAD_CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

impl Failure {
    pub(crate) fn from_sdk<E: ProvideErrorMetadata + Error + 'static>(call: &'static str, error: &SdkError<E>) -> Self {
        let status = error.raw_response().map(|response| response.status());
        let Some(code) = error.code() else {
            let message = with_causes(error);
            return match status {
                Some(status) => Self::new(call, Cause::Unanswered, &format!("HTTP {status}"), message),
                None => Self::new(call, Cause::Unanswered, "NoReply", message),
            };
        };
        let cause = match code {
            _ if THROTTLED.contains(&code) => Cause::Throttled,
            _ if status.is_some_and(|status| status.is_server_error()) => Cause::Unanswered,
            "InternalFailure" | "InternalError" | "ServiceUnavailable" | "RequestTimeout" => Cause::Unanswered,
            _ if NOT_FOUND.contains(&code) || CONFLICTS.contains(&code) => Cause::Stale,
            _ => Cause::Refused,
        };
        let rejected = cause == Cause::Refused && (REJECTIONS.contains(&code) || code.starts_with("TooMany"));
        let message = error.message().unwrap_or("AWS gave no message");
        let message = message.split_once(ENCODED_DENIAL).map_or(message, |(plain, _)| plain.trim_end());
        Self { rejected, ..Self::new(call, cause, code, message) }
    }

    /// For a call that follows a write of the same step. That write has been made, so its outcome is now in doubt.
    pub(crate) fn after_a_write(self) -> Self {
        Self { cause: Cause::Unanswered, rejected: false, ..self }
    }

    /// Whether AWS may now hold something other than the inventory says.
    pub(crate) fn leaves_doubt(&self) -> bool {
        matches!(self.cause, Cause::Unanswered | Cause::Stale)
    }

    pub(crate) fn new(call: &'static str, cause: Cause, code: &str, message: impl Into<String>) -> Self {
        Self { call, code: code.to_owned(), message: message.into(), rejected: false, cause }
    }

    /// A reply that lacks something that it must have.
    pub(crate) fn incomplete(call: &'static str, missing: impl std::fmt::Display) -> Self {
        Self::new(call, Cause::Unanswered, "IncompleteReply", format!("the reply lacks {missing}"))
    }

    pub(crate) fn stale(call: &'static str, message: impl Into<String>) -> Self {
        Self::new(call, Cause::Stale, "StaleInventory", message)
    }

    pub(crate) fn not_ours(call: &'static str, what: impl std::fmt::Display) -> Self {
        let message = format!("{what} does not carry this installation's mark, so Berth leaves it alone");
        Self::new(call, Cause::Refused, "NotOurs", message)
    }

    /// Whether IAM forbids the call. That is no claim's fault, and passes only once someone changes a permission.
    pub fn is_denied(&self) -> bool {
        DENIALS.contains(&self.code.as_str())
    }

    pub(crate) fn has_bad_credentials(&self) -> bool {
        BAD_CREDENTIALS.contains(&self.code.as_str())
    }

    pub fn is_over_quota(&self) -> bool {
        self.rejected && (self.code.starts_with("TooMany") || self.code.ends_with("LimitExceeded"))
    }

    /// Whether the same may well work after a fresh read. A security group is in use for a while after its last use.
    pub fn may_pass(&self) -> bool {
        self.cause != Cause::Refused || self.code == "DependencyViolation"
    }

    /// Whether a resource that the call names does not exist, or cannot be seen yet.
    pub fn is_not_found(&self) -> bool {
        NOT_FOUND.contains(&self.code.as_str())
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(failure) if failure.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
