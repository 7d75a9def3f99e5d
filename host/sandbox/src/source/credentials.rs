//! Credentials for a registry. They cannot be printed, and no error quotes them.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use oci_client::secrets::RegistryAuth;
use serde_json::Value;

use super::OciReference;

const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

#[derive(Clone, PartialEq, Eq)]
pub struct Credentials(pub(super) RegistryAuth);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CredentialsError {
    #[error("the Docker configuration is not JSON (line {line}, column {column})")]
    NotJson { line: usize, column: usize },
    #[error("the token or `auth` value is not USER:PASSWORD in base64")]
    Encoding,
}

impl Credentials {
    pub fn basic(user: &str, password: &str) -> Self {
        Self(RegistryAuth::Basic(user.to_owned(), password.to_owned()))
    }

    /// From `USER:PASSWORD` in base64.
    fn from_base64(token: &str) -> Result<Self, CredentialsError> {
        let text = STANDARD.decode(token.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let (user, password) = text.as_ref().and_then(|text| text.split_once(':')).ok_or(CredentialsError::Encoding)?;
        Ok(Self::basic(user, password))
    }

    /// The closest entry for `reference` in a `.dockerconfigjson` or `~/.docker/config.json`, if there is one.
    /// An entry that leaves its secret to a credential helper counts as none.
    pub fn from_docker_config(json: &[u8], reference: &OciReference) -> Result<Option<Self>, CredentialsError> {
        let config: Value = serde_json::from_slice(json)
            .map_err(|error| CredentialsError::NotJson { line: error.line(), column: error.column() })?;
        let entries = config["auths"].as_object().into_iter().flatten();
        let closest =
            entries.filter_map(|(key, entry)| Some((closeness(key, reference)?, entry))).max_by_key(|entry| entry.0);
        let Some((_, entry)) = closest else { return Ok(None) };
        let field = |name| entry[name].as_str().filter(|value| !value.is_empty());
        match (field("auth"), field("username").zip(field("password"))) {
            (Some(auth), _) => Self::from_base64(auth).map(Some),
            (None, pair) => Ok(pair.map(|(user, password)| Self::basic(user, password))),
        }
    }
}

/// How much of the repository's path a key covers. A key is a host, perhaps with a scheme, an API version or a path.
fn closeness(key: &str, reference: &OciReference) -> Option<usize> {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let mut parts = key.split('/').filter(|part| !part.is_empty());
    let (host, registry) = (parts.next()?, reference.registry());
    let path: Vec<&str> = parts.skip_while(|part| matches!(*part, "v1" | "v2")).collect();
    let same_host =
        host.eq_ignore_ascii_case(registry) || (DOCKER_HUB.contains(&host) && DOCKER_HUB.contains(&registry));
    (same_host && reference.repository().split('/').collect::<Vec<_>>().starts_with(&path)).then_some(path.len())
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}
