//! The Secrets that hold OIDC clients.

use berth_core::model::{ObjectName, OidcClient};

use crate::{Error, Kubernetes};

impl Kubernetes {
    /// The inner error says what is wrong with a Secret that was read. It names no key that the Secret has.
    pub async fn oidc_client(&self, name: &ObjectName) -> Result<Result<OidcClient, String>, Error> {
        self.read_secret(name, |contents| {
            let text = |key: &str, is_padding: fn(char) -> bool| {
                let text = std::str::from_utf8(contents.bytes(key)).ok()?.trim_end_matches(is_padding);
                Some(text).filter(|text| !text.is_empty())
            };
            let id = text("clientID", char::is_whitespace).or_else(|| text("clientId", char::is_whitespace));
            let client = id.zip(text("clientSecret", char::is_control));
            let client = client.map(|(id, secret)| OidcClient::new(name, &contents.uid, id, secret));
            client.ok_or_else(|| "needs text under the keys clientID and clientSecret".to_owned())
        })
        .await
    }
}
