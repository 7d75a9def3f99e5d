//! A policy at a URL, pinned by its digest.

use std::fmt;
use std::str::FromStr;

use reqwest::{Client, Url, redirect};

use super::fetch::{CONNECT_TIMEOUT, USER_AGENT, policy_body};
use super::{FetchError, SourceError, is_loopback};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone, PartialEq, Eq)]
pub struct PinnedUrl {
    url: Url,
    /// Of the file as it is served, in lower case.
    sha256: String,
}

impl FromStr for PinnedUrl {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        let mut url = Url::parse(text).map_err(|error| SourceError::Url(error.to_string()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(SourceError::Password);
        }
        if url.scheme() != "https" && !is_loopback(&url) {
            return Err(SourceError::PlainHttp);
        }
        let digest = url.fragment().and_then(|fragment| fragment.strip_prefix("sha256="));
        let digest = digest.filter(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let sha256 = digest.ok_or(SourceError::Unpinned)?.to_ascii_lowercase();
        url.set_fragment(None);
        Ok(Self { url, sha256 })
    }
}

impl PinnedUrl {
    pub(super) async fn download(&self) -> Result<Vec<u8>, FetchError> {
        let response = client(&self.url)?.get(self.url.clone()).send().await.map_err(FetchError::of_transfer)?;
        policy_body(response, &format!("sha256:{}", self.sha256)).await
    }
}

pub(super) fn client(server: &Url) -> Result<Client, FetchError> {
    let mut client = Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(server) {
        client = client.no_proxy();
    }
    // A Referer would hand the query to the next server.
    client.referer(false).redirect(redirects()).build().map_err(FetchError::of_transfer)
}

fn redirects() -> redirect::Policy {
    redirect::Policy::custom(|attempt| match objection(attempt.previous(), attempt.url()) {
        Some(reason) => attempt.error(reason),
        None => attempt.follow(),
    })
}

/// A remote server must not send Berth to a plain HTTP service beside it, such as instance metadata.
pub(super) fn objection(previous: &[Url], next: &Url) -> Option<&'static str> {
    if previous.len() > MAX_REDIRECTS {
        return Some("too many redirects");
    }
    let all_local = previous.iter().chain([next]).all(is_loopback);
    (next.scheme() != "https" && !all_local).then_some("it was redirected to plain HTTP")
}

impl fmt::Display for PinnedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = self.url.clone();
        shown.set_query(self.url.query().map(|_| "..."));
        write!(f, "{shown}#sha256={}", self.sha256)
    }
}

impl fmt::Debug for PinnedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_to_plain_http_is_followed_only_within_loopback() {
        let follows = |from: &str, to: &str| objection(&[from.parse().unwrap()], &to.parse().unwrap()).is_none();
        assert!(follows("https://a.example", "https://b.example"));
        assert!(follows("http://localhost", "http://127.0.0.1"));
        assert!(!follows("https://a.example", "http://127.0.0.1"));
        assert!(!follows("http://localhost", "http://b.example"));
    }
}
