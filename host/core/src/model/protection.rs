//! Authentication: what a route asks for, and the action that AWS is given for it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arn, ObjectName, Pairs, digest};

/// What a route asks for. It names a Secret, and holds nothing of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Protection {
    Cognito(Cognito),
    Oidc { provider: Oidc, secret_name: String },
    Jwt(Jwt),
    Closed { reason: String },
}

/// What a request has to pass before a rule's last action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gate {
    Cognito(Cognito),
    Oidc(Oidc, OidcClient),
    Jwt(Jwt),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cognito {
    pub user_pool: Arn,
    pub client_id: String,
    pub domain: String,
    pub session: Session,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Oidc {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub user_info_endpoint: String,
    pub session: Session,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub cookie: String,
    pub scope: String,
    pub timeout_seconds: u32,
    /// `authenticate`, `allow` or `deny`.
    pub on_unauthenticated: String,
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub extra_parameters: Pairs,
}

impl Session {
    pub const COOKIE: &str = "AWSELBAuthSessionCookie";
    pub const SCOPE: &str = "openid";
    pub const LONGEST_TIMEOUT: u32 = 604_800;
    pub const ON_UNAUTHENTICATED: &str = "authenticate";
    pub const ALLOW: &str = "allow";

    fn is_optional(&self) -> bool {
        self.on_unauthenticated == Self::ALLOW
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Jwt {
    pub jwks_endpoint: String,
    pub issuer: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub additional_claims: BTreeSet<JwtClaim>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct JwtClaim {
    pub name: String,
    pub format: String,
    pub values: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OidcClient {
    pub id: String,
    /// Stands for the secret, which AWS never gives back. It is kept in the tag [`super::tags::OIDC_CLIENT`].
    pub fingerprint: String,
    #[serde(skip)]
    pub secret: ClientSecret,
}

impl OidcClient {
    /// The Secret's UID salts the fingerprint, so that the tag is of no use for guessing.
    pub fn new(from: &ObjectName, uid: &str, id: &str, secret: &str) -> Self {
        let fingerprint = Self::mark(from) + &digest(&[uid, id, secret], 32);
        Self { id: id.to_owned(), fingerprint, secret: ClientSecret(Some(secret.into())) }
    }

    /// Whether it was read from this Secret, at any time.
    pub fn is_from(&self, secret: &ObjectName) -> bool {
        self.fingerprint.starts_with(&Self::mark(secret))
    }

    fn mark(secret: &ObjectName) -> String {
        digest(&[&secret.namespace, &secret.name], 32) + "-"
    }
}

/// It cannot be printed or serialised, and comparisons pass over it.
#[derive(Clone, Default, Eq)]
pub struct ClientSecret(Option<Arc<str>>);

impl ClientSecret {
    /// Absent where only AWS has it.
    pub fn expose(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl PartialEq for ClientSecret {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for ClientSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Protection {
    /// Whether it serves those who have not logged in too.
    pub fn is_optional(&self) -> bool {
        match self {
            Self::Cognito(Cognito { session, .. }) | Self::Oidc { provider: Oidc { session, .. }, .. } => {
                session.is_optional()
            }
            Self::Jwt(_) | Self::Closed { .. } => false,
        }
    }

    /// Whether it takes the place of no authentication, or requires what was optional.
    pub fn closes(&self, before: Option<&Self>) -> bool {
        before.is_none_or(|before| before.is_optional() && !self.is_optional())
    }

    pub fn secret_name(&self) -> Option<&str> {
        if let Self::Oidc { secret_name, .. } = self { Some(secret_name) } else { None }
    }
}

impl Gate {
    /// As [`Protection::is_optional`].
    pub fn is_optional(&self) -> bool {
        match self {
            Self::Cognito(Cognito { session, .. }) | Self::Oidc(Oidc { session, .. }, _) => session.is_optional(),
            Self::Jwt(_) => false,
        }
    }

    /// As [`Protection::closes`].
    pub fn closes(&self, before: Option<&Self>) -> bool {
        before.is_none_or(|before| before.is_optional() && !self.is_optional())
    }

    pub fn client(&self) -> Option<&OidcClient> {
        if let Self::Oidc(_, client) = self { Some(client) } else { None }
    }

    /// Whether the two differ in nothing but a secret.
    pub fn admits_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Oidc(ours, client), Self::Oidc(theirs, other)) => ours == theirs && client.id == other.id,
            _ => self == other,
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, place, session) = match self {
            Self::Cognito(cognito) => ("Cognito", &cognito.domain, &cognito.session),
            Self::Oidc(provider, _) => ("OIDC", &provider.issuer, &provider.session),
            Self::Jwt(jwt) => return write!(f, "a JWT from {}", jwt.issuer),
        };
        let need = if session.is_optional() { "an optional" } else { "a" };
        write!(f, "{need} login by {kind} at {place}")
    }
}
