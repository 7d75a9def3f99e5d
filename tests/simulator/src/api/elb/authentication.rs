//! OIDC, Cognito and JWT actions: what AWS takes, and what it gives back.

use serde_json::{Value, json};

use super::*;
use crate::model::*;
use crate::pattern::is_token;

/// `existing` is what the rule or listener has now, if the call modifies one.
pub(super) fn read_oidc(config: &Input, existing: Option<&Authentication>) -> Result<Authentication> {
    let given = config.text("ClientSecret").filter(|secret| !secret.is_empty());
    let client_secret = match (given, config.parsed("UseExistingClientSecret")?.unwrap_or(false)) {
        (Some(secret), false) => Ok(secret),
        (Some(_), true) => Err("a client secret cannot be given with UseExistingClientSecret"),
        (None, true) => existing.and_then(Authentication::client_secret).map(str::to_owned).ok_or("no secret exists"),
        (None, false) => Err("a client secret is required"),
    };
    Ok(Authentication::Oidc(Oidc {
        issuer: read_url(config, "Issuer")?,
        authorization_endpoint: read_url(config, "AuthorizationEndpoint")?,
        token_endpoint: read_url(config, "TokenEndpoint")?,
        user_info_endpoint: read_url(config, "UserInfoEndpoint")?,
        client_id: config.required("ClientId")?,
        client_secret: client_secret.map_err(|problem| ApiError::new(INVALID_ACTION, problem))?,
        session: read_session(config)?,
    }))
}

pub(super) fn read_cognito(config: &Input) -> Result<Authentication> {
    let (user_pool_arn, domain) = (config.required("UserPoolArn")?, config.required("UserPoolDomain")?);
    let is_pool = matches!(
        user_pool_arn.split(':').collect::<Vec<_>>()[..],
        ["arn", _, "cognito-idp", _, _, resource] if resource.starts_with("userpool/")
    );
    ensure!(is_pool, INVALID, "'{user_pool_arn}' is not the ARN of a user pool");
    ensure!(made_of(&domain, "-."), INVALID, "'{domain}' is not a domain prefix or a domain name");
    let client_id = config.required("UserPoolClientId")?;
    Ok(Authentication::Cognito(Cognito { user_pool_arn, client_id, domain, session: read_session(config)? }))
}

pub(super) fn read_jwt(config: &Input) -> Result<Authentication> {
    let (jwks_endpoint, issuer) = (read_url(config, "JwksEndpoint")?, config.required("Issuer")?);
    let short = jwks_endpoint.len().max(issuer.len()) <= 256;
    ensure!(short, INVALID, "the JWKS endpoint and the issuer can have at most 256 characters");
    let claims: Vec<_> = config.items("AdditionalClaims").iter().map(read_claim).collect::<Result<_>>()?;
    ensure!(claims.len() <= 10, INVALID, "at most 10 additional claims can be given");
    Ok(Authentication::Jwt(Jwt { jwks_endpoint, issuer, claims }))
}

fn read_claim(claim: &Input) -> Result<JwtClaim> {
    let (name, values) = (claim.required("Name")?, claim.texts("Values"));
    let format: ClaimFormat = claim.parsed("Format")?.ok_or_else(|| claim.missing("Format"))?;
    ensure!(!["exp", "iss", "nbf", "iat"].contains(&name.as_str()), INVALID, "the claim '{name}' is always validated");
    ensure!((1..=10).contains(&values.len()), INVALID, "the claim '{name}' needs from 1 to 10 values");
    for value in &values {
        let splits = format == ClaimFormat::SpaceSeparated && value.contains(' ');
        ensure!(value.chars().count() <= 256 && !splits, INVALID, "'{value}' is not a valid value of '{name}'");
    }
    Ok(JwtClaim { name, format, values })
}

fn read_url(config: &Input, name: &str) -> Result<String> {
    let url = config.required(name)?;
    let valid = url.parse::<http::Uri>().is_ok_and(|uri| uri.scheme_str() == Some("https") && uri.host().is_some());
    ensure!(valid, INVALID, "{name}: '{url}' is not a full HTTPS URL");
    Ok(url)
}

fn read_session(config: &Input) -> Result<Session> {
    let session = Session {
        cookie_name: config.text("SessionCookieName").unwrap_or("AWSELBAuthSessionCookie".into()),
        scope: config.text("Scope").unwrap_or("openid".into()),
        timeout_seconds: config.number("SessionTimeout", 1..=604_800)?.unwrap_or(604_800),
        extra_params: config.entries("AuthenticationRequestExtraParams")?,
        on_unauthenticated: config.parsed("OnUnauthenticatedRequest")?.unwrap_or(OnUnauthenticated::Authenticate),
    };
    ensure!(is_token(&session.cookie_name), INVALID, "'{}' is not a valid cookie name", session.cookie_name);
    ensure!(!session.scope.is_empty(), INVALID, "the scope cannot be empty");
    ensure!(session.extra_params.len() <= 10, INVALID, "at most 10 extra parameters can be given");
    Ok(session)
}

/// Without the client secret.
pub(super) fn shown(authentication: &Authentication) -> Value {
    match authentication {
        Authentication::Oidc(oidc) => {
            let config = json!({
                "Issuer": oidc.issuer,
                "AuthorizationEndpoint": oidc.authorization_endpoint,
                "TokenEndpoint": oidc.token_endpoint,
                "UserInfoEndpoint": oidc.user_info_endpoint,
                "ClientId": oidc.client_id,
            });
            json!({"Type": "authenticate-oidc", "AuthenticateOidcConfig": with_session(config, &oidc.session)})
        }
        Authentication::Cognito(cognito) => {
            let config = json!({
                "UserPoolArn": cognito.user_pool_arn,
                "UserPoolClientId": cognito.client_id,
                "UserPoolDomain": cognito.domain,
            });
            json!({"Type": "authenticate-cognito", "AuthenticateCognitoConfig": with_session(config, &cognito.session)})
        }
        Authentication::Jwt(jwt) => {
            let show = |it: &JwtClaim| json!({"Name": it.name, "Format": it.format.as_str(), "Values": it.values});
            let claims: Value = jwt.claims.iter().map(show).collect();
            let config = json!({"JwksEndpoint": jwt.jwks_endpoint, "Issuer": jwt.issuer, "AdditionalClaims": claims});
            json!({"Type": "jwt-validation", "JwtValidationConfig": config})
        }
    }
}

fn with_session(mut config: Value, session: &Session) -> Value {
    let entries: Value = session.extra_params.iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
    config["SessionCookieName"] = json!(session.cookie_name);
    config["Scope"] = json!(session.scope);
    config["SessionTimeout"] = json!(session.timeout_seconds);
    config["AuthenticationRequestExtraParams"] = json!({"entry": entries});
    config["OnUnauthenticatedRequest"] = json!(session.on_unauthenticated.as_str());
    config
}
