//! Reads from a registry. `oci_client` would buffer manifests, tokens and error pages of any size, and take a password
//! to any URL that a challenge names, so it only pushes.

use oci_client::Reference;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::fetch::{body, policy_body, successful, verified};
use super::{Credentials, FetchError, SourceError, https, is_loopback};
use crate::sandbox::sha256;

/// For a manifest or a token.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;

/// Indexes too, so that one is explained and not just missing.
const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];

pub(super) struct Repository<'a> {
    reference: &'a Reference,
    credentials: Option<&'a Credentials>,
    /// Ends in a slash.
    url: Url,
    client: Client,
    /// What answered the last challenge.
    auth: RegistryAuth,
}

impl<'a> Repository<'a> {
    pub fn new(reference: &'a Reference, credentials: Option<&'a Credentials>) -> Result<Self, FetchError> {
        let at = |scheme| {
            let url =
                Url::parse(&format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository()));
            url.map_err(|error| SourceError::Oci(error.to_string()))
        };
        let url = at("http").ok().filter(is_loopback).map_or_else(|| at("https"), Ok)?;
        Ok(Self { reference, credentials, client: https::client(&url)?, url, auth: RegistryAuth::Anonymous })
    }

    pub async fn manifest(&mut self) -> Result<Vec<u8>, FetchError> {
        let response = self.request(Method::GET, &self.manifest_path()).await?;
        let bytes = body(response, MAX_DOCUMENT_BYTES).await?.ok_or(FetchError::Malformed("manifest"))?;
        match self.reference.digest() {
            Some(digest) => verified(bytes, digest),
            None => Ok(bytes),
        }
    }

    /// By HEAD where that tells, since registries count a GET against their pull limits.
    pub async fn manifest_digest(&mut self) -> Result<String, FetchError> {
        let response = successful(self.request(Method::HEAD, &self.manifest_path()).await?)?;
        let told = response.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        match told.filter(|digest| is_digest(digest)) {
            Some(digest) => Ok(digest.to_owned()),
            None => Ok(sha256(&self.manifest().await?)),
        }
    }

    /// By digest alone, so that a manifest cannot send Berth to URLs of its own.
    pub async fn layer(&mut self, digest: &str) -> Result<Vec<u8>, FetchError> {
        if !is_digest(digest) {
            return Err(FetchError::Malformed("manifest"));
        }
        policy_body(self.request(Method::GET, &format!("blobs/{digest}")).await?, digest).await
    }

    fn manifest_path(&self) -> String {
        format!("manifests/{}", self.reference.digest().or(self.reference.tag()).unwrap_or("latest"))
    }

    async fn request(&mut self, method: Method, path: &str) -> Result<Response, FetchError> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if path.starts_with("manifests/") {
            request = request.header(ACCEPT, MANIFEST_TYPES.join(", "));
        }
        let again = request.try_clone();
        let response = send(request, &self.auth).await?;
        // A server that the registry redirects to has no claim on its password.
        let is_challenge =
            response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == self.url.origin();
        let Some(again) = again.filter(|_| is_challenge) else { return Ok(response) };
        let mut challenges =
            response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let password = self.credentials.map_or(RegistryAuth::Anonymous, |credentials| credentials.0.clone());
        self.auth = match challenges.find_map(bearer_parameters) {
            Some(parameters) => RegistryAuth::Bearer(self.token(&parameters, &password).await?),
            None => password,
        };
        send(again, &self.auth).await
    }

    async fn token(&self, challenge: &[(String, String)], password: &RegistryAuth) -> Result<String, FetchError> {
        let parameter = |name: &str| challenge.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        let realm = parameter("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm.ok_or(FetchError::Malformed("challenge"))?;
        if https::objection(std::slice::from_ref(&self.url), &realm).is_some() {
            return Err(FetchError::Refused("with a token service on plain HTTP".to_owned()));
        }
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", self.reference.repository()))
            .extend_pairs(parameter("service").map(|service| ("service", service)));
        let answer = body(send(self.client.get(realm), password).await?, MAX_DOCUMENT_BYTES).await?;
        let answer: Value = answer.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let mut tokens = ["token", "access_token"].into_iter().filter_map(|name| answer[name].as_str());
        tokens.find(|token| !token.is_empty()).map(str::to_owned).ok_or(FetchError::Malformed("token"))
    }
}

/// `reqwest` drops the header on a redirect to another server.
async fn send(request: RequestBuilder, auth: &RegistryAuth) -> Result<Response, FetchError> {
    let request = match auth {
        RegistryAuth::Anonymous => request,
        RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
        RegistryAuth::Bearer(token) => request.bearer_auth(token),
    };
    request.send().await.map_err(FetchError::of_transfer)
}

pub(super) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The parameters of `Bearer realm="…",service="…"`, with names in lower case. None for another scheme.
fn bearer_parameters(challenge: &str) -> Option<Vec<(String, String)>> {
    let (_, mut rest) = challenge.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = Vec::new();
    while let Some((name, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (after, end) = after.strip_prefix('"').map_or((after, ','), |quoted| (quoted, '"'));
        let (value, next) = after.split_once(end).unwrap_or((after, ""));
        parameters.push((name.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().to_owned()));
        rest = next;
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_have_commas_in_quotes_and_values_without() {
        let found = bearer_parameters(r#"bearer scope="a:pull,push", Realm="https://a.example/?b=c",service=d"#);
        let wanted = [("scope", "a:pull,push"), ("realm", "https://a.example/?b=c"), ("service", "d")];
        assert_eq!(found.unwrap(), wanted.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(bearer_parameters(r#"Basic realm="a""#), None);
    }
}
