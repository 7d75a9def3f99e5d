//! The actions that come before routing. Defaults are filled in.

use std::collections::BTreeMap;

use super::{ClaimFormat, OnUnauthenticated};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authentication {
    Oidc(Oidc),
    Cognito(Cognito),
    Jwt(Jwt),
}

impl Authentication {
    /// The OIDC client secret, which no reply of the API holds.
    pub fn client_secret(&self) -> Option<&str> {
        match self {
            Self::Oidc(oidc) => Some(&oidc.client_secret),
            Self::Cognito(_) | Self::Jwt(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Oidc {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub user_info_endpoint: String,
    pub client_id: String,
    pub client_secret: String,
    pub session: Session,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cognito {
    pub user_pool_arn: String,
    pub client_id: String,
    pub domain: String,
    pub session: Session,
}

/// What OIDC and Cognito have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub cookie_name: String,
    pub scope: String,
    pub timeout_seconds: u32,
    pub extra_params: BTreeMap<String, String>,
    pub on_unauthenticated: OnUnauthenticated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jwt {
    pub jwks_endpoint: String,
    pub issuer: String,
    pub claims: Vec<JwtClaim>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JwtClaim {
    pub name: String,
    pub format: ClaimFormat,
    pub values: Vec<String>,
}
