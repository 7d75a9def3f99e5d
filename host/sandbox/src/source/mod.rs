//! Where a policy comes from: how that is written, and how its bytes are fetched.

mod credentials;
mod fetch;
mod https;
mod oci;
mod registry;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

pub use credentials::{Credentials, CredentialsError};
pub use fetch::{FetchError, Fetched};
pub use https::PinnedUrl;
pub use oci::{OciReference, push};

use crate::{DEFAULT_BUILTIN, builtin, builtin_names};

/// It displays as it is written, except that a URL's query is hidden, since that may hold a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Builtin(String),
    File(PathBuf),
    ConfigMap { namespace: String, name: String, key: String },
    Oci(OciReference),
    Https(PinnedUrl),
}

/// No message repeats a URL or a reference, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error(
        "a policy is builtin:NAME, a file path, configmap://NAMESPACE/NAME/KEY, oci://REFERENCE or https://URL#sha256=DIGEST"
    )]
    Unknown,
    #[error("there is no built-in policy {0:?}; there are {names}", names = builtin_names().collect::<Vec<_>>().join(", "))]
    Builtin(String),
    #[error("a policy in a ConfigMap is written configmap://NAMESPACE/NAME/KEY, with names that Kubernetes allows")]
    ConfigMap,
    #[error(
        "a policy in a registry is written oci://REGISTRY/REPOSITORY:TAG or oci://REGISTRY/REPOSITORY@sha256:DIGEST: {0}"
    )]
    Oci(String),
    #[error("the policy's URL is not valid: {0}")]
    Url(String),
    #[error("the policy's URL must end in #sha256= and the 64 hex digits that sha256sum prints for the file")]
    Unpinned,
    #[error("the policy's URL must start with https://; http:// is for loopback only")]
    PlainHttp,
    #[error("the policy's URL cannot hold a user name or password; use a registry with a pull secret")]
    Password,
}

impl Default for Source {
    fn default() -> Self {
        Self::Builtin(DEFAULT_BUILTIN.to_owned())
    }
}

impl FromStr for Source {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        match text.split_once(':') {
            Some(("builtin", name)) if builtin(name).is_some() => Ok(Self::Builtin(name.to_owned())),
            Some(("builtin", name)) => Err(SourceError::Builtin(name.to_owned())),
            Some(("configmap", rest)) => config_map(rest).ok_or(SourceError::ConfigMap),
            Some(("oci", _)) => text.parse().map(Self::Oci),
            Some(("https" | "http", _)) => text.parse().map(Self::Https),
            _ if text.is_empty() || text.contains("://") => Err(SourceError::Unknown),
            _ => Ok(Self::File(text.into())),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::File(path) => path.display().fmt(f),
            Self::ConfigMap { namespace, name, key } => write!(f, "configmap://{namespace}/{name}/{key}"),
            Self::Oci(reference) => reference.fmt(f),
            Self::Https(url) => url.fmt(f),
        }
    }
}

fn config_map(rest: &str) -> Option<Source> {
    let is_name = |part: &&str| {
        !matches!(*part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    let parts: Vec<&str> = rest.strip_prefix("//")?.split('/').collect();
    let [namespace, name, key] = parts[..] else { return None };
    parts.iter().all(is_name).then(|| Source::ConfigMap {
        namespace: namespace.into(),
        name: name.into(),
        key: key.into(),
    })
}

fn is_loopback(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
