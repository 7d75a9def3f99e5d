//! Fetches a policy's bytes, within a time and a size.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use futures::TryStreamExt;
use reqwest::Response;
use tokio::io::AsyncReadExt;

use super::{Credentials, Source, SourceError};
use crate::log::tame;
use crate::{MAX_MODULE_BYTES, builtin};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const USER_AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Fetched {
    pub bytes: Vec<u8>,
    /// For a registry, the digest of the manifest. Hand it to [`OciReference::has_moved`](super::OciReference).
    pub manifest_digest: Option<String>,
}

/// Callers add the source. No message holds credentials, a URL or a server's own words, which may echo either.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("cannot read the file: {0}")]
    File(String),
    #[error("a ConfigMap can only be read from a cluster")]
    NeedsCluster,
    #[error("the transfer failed: {0}")]
    Transfer(String),
    #[error("the transfer took longer than {TIMEOUT:?}")]
    TimedOut,
    #[error("the server denies access; check the credentials and the name")]
    Denied,
    #[error("the server has nothing under that name")]
    NotFound,
    #[error("the server answered {0}")]
    Refused(String),
    #[error("the policy is larger than {} MiB", MAX_MODULE_BYTES >> 20)]
    TooLarge,
    #[error("the registry's {0} is malformed or too large")]
    Malformed(&'static str),
    #[error("the content has the digest {actual}, not {expected}")]
    WrongDigest { expected: String, actual: String },
    #[error("it is not a WebAssembly artifact with one layer of type application/wasm: it holds {0}")]
    NotAPolicy(String),
    #[error("a push needs a tag, not a digest")]
    PushToDigest,
    #[error(transparent)]
    Unloadable(#[from] crate::LoadError),
}

impl FetchError {
    pub(super) fn of_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Denied,
            404 => Self::NotFound,
            _ => Self::Refused(format!("HTTP {status}")),
        }
    }

    /// Only the innermost cause is kept: the outer ones name the URL, which after a redirect is often signed.
    pub(super) fn of_transfer(error: reqwest::Error) -> Self {
        Self::of_cause(&error.without_url())
    }

    pub(super) fn of_cause(error: &(dyn Error + 'static)) -> Self {
        match error.source() {
            Some(cause) => Self::of_cause(cause),
            None => Self::Transfer(tame(&error.to_string())),
        }
    }
}

impl Source {
    /// Only a registry is given the `credentials`. The caller reads a ConfigMap itself.
    pub async fn fetch(&self, credentials: Option<&Credentials>) -> Result<Fetched, FetchError> {
        let bytes = match self {
            Self::Builtin(name) => builtin(name).ok_or_else(|| SourceError::Builtin(name.clone()))?.to_vec(),
            Self::File(path) => in_time(read(path)).await?,
            Self::ConfigMap { .. } => return Err(FetchError::NeedsCluster),
            Self::Https(url) => in_time(url.download()).await?,
            Self::Oci(reference) => return in_time(reference.pull(credentials)).await,
        };
        Ok(Fetched { bytes, manifest_digest: None })
    }
}

impl std::fmt::Debug for Fetched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fetched")
            .field("length", &self.bytes.len())
            .field("manifest_digest", &self.manifest_digest)
            .finish()
    }
}

pub(super) async fn in_time<T>(work: impl Future<Output = Result<T, FetchError>>) -> Result<T, FetchError> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| FetchError::TimedOut)?
}

async fn read(path: &Path) -> Result<Vec<u8>, FetchError> {
    let unreadable = |error: std::io::Error| FetchError::File(error.to_string());
    // Opening a pipe would block a thread for good.
    if !tokio::fs::metadata(path).await.map_err(unreadable)?.is_file() {
        return Err(FetchError::File("it is not a regular file".to_owned()));
    }
    let mut bytes = Vec::new();
    let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
    file.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(unreadable)?;
    if bytes.len() > MAX_MODULE_BYTES { Err(FetchError::TooLarge) } else { Ok(bytes) }
}

/// The body of a successful response, or none if it is over the limit. Counts what arrives, since a declared length
/// may be missing or false.
pub(super) async fn body(response: Response, limit: usize) -> Result<Option<Vec<u8>>, FetchError> {
    let mut chunks = successful(response)?.bytes_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(FetchError::of_transfer)? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

pub(super) fn successful(response: Response) -> Result<Response, FetchError> {
    if response.status().is_success() { Ok(response) } else { Err(FetchError::of_status(response.status().as_u16())) }
}

pub(super) async fn policy_body(response: Response, digest: &str) -> Result<Vec<u8>, FetchError> {
    verified(body(response, MAX_MODULE_BYTES).await?.ok_or(FetchError::TooLarge)?, digest)
}

pub(super) fn verified(bytes: Vec<u8>, expected: &str) -> Result<Vec<u8>, FetchError> {
    let actual = crate::sandbox::sha256(&bytes);
    if actual == expected { Ok(bytes) } else { Err(FetchError::WrongDigest { expected: tame(expected), actual }) }
}
