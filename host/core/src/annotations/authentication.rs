//! Reads the annotations about authentication, and puts them together as a [`Protection`].

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Values;
use super::json::decode;
use super::syntax::Reading;
use super::table::authentication::{AUTH_TYPE, COGNITO, COOKIE, JWT, OIDC, ON_UNAUTHENTICATED, SCOPE, TIMEOUT};
use crate::model::{Cognito, Jwt, JwtClaim, Oidc, Pairs, Protection, Session};
use crate::text::{list, quote};

/// Of extra parameters, of claims, and of a claim's values.
const MOST: usize = 10;
const LONGEST_IN_JWT: usize = 256;
const LONGEST: usize = 1024;
const FORMATS: [&str; 3] = ["single-string", "string-array", "space-separated-values"];
const ALWAYS_VALIDATED: [&str; 4] = ["exp", "iss", "nbf", "iat"];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenOidc {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    user_info_endpoint: String,
    secret_name: String,
    #[serde(default)]
    authentication_request_extra_params: Pairs,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenCognito {
    user_pool_arn: String,
    user_pool_client_id: String,
    user_pool_domain: String,
    #[serde(default)]
    authentication_request_extra_params: Pairs,
}

pub(super) fn read_oidc(text: &str) -> Result<Reading, String> {
    let written: WrittenOidc = decode(text)?;
    check_url("issuer", &written.issuer, LONGEST)?;
    check_url("authorizationEndpoint", &written.authorization_endpoint, LONGEST)?;
    check_url("tokenEndpoint", &written.token_endpoint, LONGEST)?;
    check_url("userInfoEndpoint", &written.user_info_endpoint, LONGEST)?;
    let name = &written.secret_name;
    let is_name = is_made_of(name, 253, "-.") && name.trim_matches(['-', '.']) == name && *name == name.to_lowercase();
    require(is_name, "secretName", name, "the name of a Secret in the Ingress's own namespace")?;
    check_parameters(&written.authentication_request_extra_params)?;
    Reading::of_json(&written)
}

pub(super) fn read_cognito(text: &str) -> Result<Reading, String> {
    let written: WrittenCognito = decode(text)?;
    let WrittenCognito { user_pool_arn: arn, user_pool_client_id: client, user_pool_domain: domain, .. } = &written;
    let parts: Vec<&str> = arn.split(':').collect();
    let is_pool = matches!(parts[..], ["arn", _, "cognito-idp", _, _, pool] if pool.starts_with("userpool/"));
    require(is_pool && is_made_of(arn, 256, "-_:/"), "userPoolARN", arn, "the ARN of a user pool")?;
    require(is_made_of(client, 128, "-_+"), "userPoolClientID", client, "the id of an app client")?;
    require(is_made_of(domain, 253, "-."), "userPoolDomain", domain, "a domain prefix or a domain name")?;
    check_parameters(&written.authentication_request_extra_params)?;
    Reading::of_json(&written)
}

pub(super) fn read_jwt(text: &str) -> Result<Reading, String> {
    let jwt: Jwt = decode(text)?;
    check_url("jwksEndpoint", &jwt.jwks_endpoint, LONGEST_IN_JWT)?;
    require(is_text(&jwt.issuer, LONGEST_IN_JWT), "issuer", &jwt.issuer, "1 to 256 characters")?;
    if jwt.additional_claims.len() > MOST {
        return Err(format!("additionalClaims has more than {MOST} entries"));
    }
    for JwtClaim { name, format, values } in &jwt.additional_claims {
        let is_free = is_text(name, LONGEST_IN_JWT) && !ALWAYS_VALIDATED.contains(&name.as_str());
        require(is_free, "the claim", name, &format!("a name other than {}", list(ALWAYS_VALIDATED)))?;
        require(FORMATS.contains(&format.as_str()), "format", format, &format!("one of: {}", list(FORMATS)))?;
        require((1..=MOST).contains(&values.len()), "the claim", name, "given 1 to 10 values")?;
        for value in values {
            let is_one = is_text(value, LONGEST_IN_JWT) && !(format == FORMATS[2] && value.contains(' '));
            require(is_one, "the value", value, "1 to 256 characters, with no space where spaces separate")?;
        }
    }
    Reading::of_json(&jwt)
}

pub(super) fn read_scope(text: &str) -> Result<Reading, String> {
    require(is_text(text, LONGEST), "the scope", text, "1 to 1024 characters").map(|()| Reading::of(text))
}

pub(super) fn read_cookie(text: &str) -> Result<Reading, String> {
    require(is_made_of(text, 128, "!#$%&'*+-.^_`|~"), "the name", text, "a cookie's").map(|()| Reading::of(text))
}

fn require(is_right: bool, field: &str, value: &str, rule: &str) -> Result<(), String> {
    if is_right { Ok(()) } else { Err(format!("{field} {} must be {rule}", quote(value))) }
}

fn is_made_of(text: &str, longest: usize, others: &str) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_text(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && !text.contains(char::is_control)
}

fn check_url(field: &str, url: &str, longest: usize) -> Result<(), String> {
    let host = url.strip_prefix("https://").and_then(|rest| rest.split(['/', '?']).next());
    let is_url = host.is_some_and(|host| is_made_of(host, 260, "-.:")) && url.chars().all(|c| c.is_ascii_graphic());
    require(is_url && url.len() <= longest, field, url, &format!("an https:// URL of up to {longest} characters"))
}

fn check_parameters(all: &Pairs) -> Result<(), String> {
    let is_right =
        |(key, value): (&String, &String)| is_text(key, 128) && (value.is_empty() || is_text(value, LONGEST));
    match all.len() <= MOST && all.iter().all(is_right) {
        true => Ok(()),
        false => Err(format!("authenticationRequestExtraParams must have up to {MOST} short, printable entries")),
    }
}

impl Values {
    /// The error says why what is asked for cannot be built.
    pub fn protection(&self) -> Result<Option<Protection>, String> {
        self.check(&[AUTH_TYPE, JWT])?;
        let (kind, jwt) = (self.get::<String>(AUTH_TYPE).filter(|kind| kind != "none"), self.json::<Jwt>(JWT));
        match (kind.as_deref(), jwt) {
            (None, jwt) => Ok(jwt.map(Protection::Jwt)),
            (Some(_), Some(_)) => Err(format!("{JWT} cannot stand beside {AUTH_TYPE}; keep one")),
            (Some("cognito"), None) => {
                let written: WrittenCognito = self.provider(COGNITO)?;
                Ok(Some(Protection::Cognito(Cognito {
                    user_pool: written.user_pool_arn.into(),
                    client_id: written.user_pool_client_id,
                    domain: written.user_pool_domain,
                    session: self.session(written.authentication_request_extra_params)?,
                })))
            }
            (Some(_), None) => {
                let written: WrittenOidc = self.provider(OIDC)?;
                let provider = Oidc {
                    issuer: written.issuer,
                    authorization_endpoint: written.authorization_endpoint,
                    token_endpoint: written.token_endpoint,
                    user_info_endpoint: written.user_info_endpoint,
                    session: self.session(written.authentication_request_extra_params)?,
                };
                Ok(Some(Protection::Oidc { provider, secret_name: written.secret_name }))
            }
        }
    }

    /// A provider that is stated while `auth-type` is left out, which is likely a slip.
    pub fn idle_provider(&self) -> Option<&'static str> {
        let is_stated = |name: &&str| self.get::<String>(name).is_some() || self.fault(name).is_some();
        [OIDC, COGNITO].into_iter().find(is_stated).filter(|_| !is_stated(&AUTH_TYPE))
    }

    fn provider<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        self.check(&[name])?;
        self.json(name).ok_or_else(|| format!("its {AUTH_TYPE} needs alb.ingress.kubernetes.io/{name}"))
    }

    fn session(&self, extra_parameters: Pairs) -> Result<Session, String> {
        self.check(&[COOKIE, SCOPE, TIMEOUT, ON_UNAUTHENTICATED])?;
        let text = |name, default: &str| self.get(name).unwrap_or_else(|| default.to_owned());
        Ok(Session {
            cookie: text(COOKIE, Session::COOKIE),
            scope: text(SCOPE, Session::SCOPE),
            timeout_seconds: self.get(TIMEOUT).unwrap_or(Session::LONGEST_TIMEOUT),
            on_unauthenticated: text(ON_UNAUTHENTICATED, Session::ON_UNAUTHENTICATED),
            extra_parameters,
        })
    }

    fn check(&self, names: &[&str]) -> Result<(), String> {
        names.iter().find_map(|name| self.fault(name)).map_or(Ok(()), |fault| Err(fault.to_owned()))
    }
}
