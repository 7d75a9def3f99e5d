//! An error as AWS sends it.

/// The code given to a call, parameter or value that AWS may accept but the simulator does not model.
pub const NOT_SIMULATED: &str = "NotSimulated";

/// A refused call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct ApiError {
    pub code: String,
    pub message: String,
}

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    pub(crate) fn not_simulated(what: impl std::fmt::Display) -> Self {
        Self::new(NOT_SIMULATED, format!("the simulator does not model {what}"))
    }

    /// The error for an id that names nothing. Its code depends on the kind of id.
    pub(crate) fn not_found(id: &str) -> Self {
        const BY_ARN: [(&str, &str); 6] = [
            (":certificate/", "ResourceNotFoundException"),
            (":truststore/", "TrustStoreNotFound"),
            (":loadbalancer/", "LoadBalancerNotFound"),
            (":targetgroup/", "TargetGroupNotFound"),
            (":listener/", "ListenerNotFound"),
            (":listener-rule/", "RuleNotFound"),
        ];
        const BY_PREFIX: [(&str, &str); 9] = [
            ("eipalloc-", "InvalidAllocationID.NotFound"),
            ("pl-", "InvalidPrefixListID.NotFound"),
            ("sg-", "InvalidGroup.NotFound"),
            ("sgr-", "InvalidSecurityGroupRuleId.NotFound"),
            ("i-", "InvalidInstanceID.NotFound"),
            ("vpc-", "InvalidVpcID.NotFound"),
            ("subnet-", "InvalidSubnetID.NotFound"),
            ("rtb-", "InvalidRouteTableID.NotFound"),
            ("eni-", "InvalidNetworkInterfaceID.NotFound"),
        ];
        let by_arn = BY_ARN.iter().find(|(kind, _)| id.contains(kind));
        let found = by_arn.or_else(|| BY_PREFIX.iter().find(|(prefix, _)| id.starts_with(prefix)));
        Self::new(found.map_or("InvalidID", |(_, code)| code), format!("'{id}' does not exist"))
    }

    pub(crate) fn status(&self) -> http::StatusCode {
        match self.code.as_str() {
            "InternalFailure"
            | "InternalError"
            | "ServerException"
            | "WAFInternalErrorException"
            | "ResourceContention" => http::StatusCode::INTERNAL_SERVER_ERROR,
            "ServiceUnavailable" | "Unavailable" | "RequestLimitExceeded" => http::StatusCode::SERVICE_UNAVAILABLE,
            "AccessDenied" | "UnauthorizedOperation" | "MissingAuthenticationToken" | "SignatureDoesNotMatch" => {
                http::StatusCode::FORBIDDEN
            }
            "NoSuchHostedZone" | "NoSuchChange" => http::StatusCode::NOT_FOUND,
            _ => http::StatusCode::BAD_REQUEST,
        }
    }
}

/// Refuses the call with a code and a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::ApiError::new($code, format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
