//! Authentication of requests. No identity provider is ever asked: a test gets its sessions and tokens here.

use std::time::Duration;

use serde_json::{Value, json};

use super::cookies::{decode, encode};
use super::{Outcome, Request};
use crate::api::wire::epoch_seconds;
use crate::model::*;
use crate::simulator::Simulator;
use crate::world::World;

impl Simulator {
    /// The cookie, as `name=value`, of a user who has just logged in with this OIDC or Cognito client.
    /// `cookie_name` is the action's, by default `AWSELBAuthSessionCookie`.
    pub fn session_cookie(&self, cookie_name: &str, client_id: &str) -> String {
        format!("{cookie_name}-0={}", encode(&(client_id, self.world(|world| world.elapsed()))))
    }

    /// A token that counts as signed by a key at this JWKS endpoint, and is valid for an hour.
    /// `claims` is an object of further claims, and may override `exp`.
    pub fn token(&self, jwks_endpoint: &str, issuer: &str, claims: Value) -> String {
        let mut payload = json!({"iss": issuer, "exp": self.world(|world| epoch_seconds(world.date())) + 3600});
        for (name, value) in claims.as_object().expect("the claims are an object") {
            payload[name] = value.clone();
        }
        [json!({"alg": "RS256", "typ": "JWT"}), payload, json!(jwks_endpoint)].map(|part| encode(&part)).join(".")
    }
}

impl World {
    /// Whether a request that may go on is authenticated, or else its answer.
    pub(super) fn authenticate(&self, authentication: &Authentication, request: &Request) -> Result<bool, Outcome> {
        let unauthorized = |reason: &str| Outcome::Error { status: 401, reason: reason.into() };
        let (endpoint, client_id, session) = match authentication {
            Authentication::Jwt(jwt) => return self.check_token(jwt, request).map(|()| true).map_err(unauthorized),
            Authentication::Oidc(oidc) => (oidc.authorization_endpoint.clone(), &oidc.client_id, &oidc.session),
            Authentication::Cognito(cognito) => (login_page(cognito), &cognito.client_id, &cognito.session),
        };
        let cookie = request.cookie_value(&format!("{}-0", session.cookie_name));
        let since = cookie.and_then(decode::<(String, Duration)>).filter(|(own, _)| own == client_id).map(|it| it.1);
        if since.is_some_and(|since| self.elapsed() < since + Duration::from_secs(session.timeout_seconds.into())) {
            return Ok(true);
        }
        match session.on_unauthenticated {
            OnUnauthenticated::Allow => Ok(false),
            // A user whose session has run out is sent to log in again, even under `deny`.
            OnUnauthenticated::Deny if since.is_none() => Err(unauthorized("the request has no session")),
            OnUnauthenticated::Deny | OnUnauthenticated::Authenticate => {
                let query = form_urlencoded::Serializer::new(String::new())
                    .append_pair("client_id", client_id)
                    .append_pair("redirect_uri", &format!("https://{}/oauth2/idpresponse", request.host))
                    .append_pair("response_type", "code")
                    .append_pair("scope", &session.scope)
                    .append_pair("state", &encode(&request.path))
                    .extend_pairs(&session.extra_params)
                    .finish();
                let joint = if endpoint.contains('?') { '&' } else { '?' };
                Err(Outcome::Redirect { status: 302, location: format!("{endpoint}{joint}{query}") })
            }
        }
    }

    fn check_token(&self, jwt: &Jwt, request: &Request) -> Result<(), &'static str> {
        let token = request.header_values("authorization").find_map(|value| value.strip_prefix("Bearer "));
        let parts: Option<Vec<Value>> = token.ok_or("the request has no token")?.split('.').map(decode).collect();
        let Some([_, claims, signer]) = parts.as_deref() else { return Err("the token is malformed") };
        let now = epoch_seconds(self.date());
        let begun = ["nbf", "iat"].iter().all(|name| claims[*name].as_i64().is_none_or(|time| time <= now));
        if *signer != jwt.jwks_endpoint || claims["iss"] != jwt.issuer {
            Err("the token is from another issuer")
        } else if !begun || claims["exp"].as_i64().is_none_or(|end| end <= now) {
            Err("the token is not valid now")
        } else if !jwt.claims.iter().all(|claim| holds(claim, &claims[&claim.name])) {
            Err("the token lacks a claim")
        } else {
            Ok(())
        }
    }
}

fn login_page(cognito: &Cognito) -> String {
    let (domain, region) = (&cognito.domain, cognito.user_pool_arn.split(':').nth(3).unwrap_or_default());
    let host = if domain.contains('.') { domain.clone() } else { format!("{domain}.auth.{region}.amazoncognito.com") };
    format!("https://{host}/oauth2/authorize")
}

/// A single string must be one of the values. A list must have them all.
fn holds(claim: &JwtClaim, given: &Value) -> bool {
    let list: Vec<&str> = match (claim.format, given) {
        (ClaimFormat::SingleString, Value::String(text)) => return claim.values.contains(text),
        (ClaimFormat::SpaceSeparated, Value::String(text)) => text.split(' ').collect(),
        (ClaimFormat::StringArray, Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        _ => return false,
    };
    claim.values.iter().all(|value| list.contains(&value.as_str()))
}
