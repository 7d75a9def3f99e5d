//! The Secrets that hold OIDC clients. Each is read by its name, and none is ever listed or watched.

use berth_core::model::{ObjectName, OidcClient};
use k8s_openapi::api::core::v1::Secret;

use crate::policy_sources::{SECRETS, address};
use crate::{Error, Kubernetes};

impl Kubernetes {
    /// The inner error says what is wrong with a Secret that was read. It names no key that the Secret has, since the
    /// author of an Ingress may have no right to read it.
    pub async fn oidc_client(&self, name: &ObjectName) -> Result<Result<OidcClient, String>, Error> {
        let address = address(SECRETS, &name.namespace, &name.name)?;
        let Some(secret) = address.get::<Secret>(self.client()).await? else {
            return Ok(Err(format!("{address} does not exist")));
        };
        let (uid, data) = (secret.metadata.uid.unwrap_or_default(), secret.data.unwrap_or_default());
        let text = |key: &str, is_padding: fn(char) -> bool| {
            let text = std::str::from_utf8(&data.get(key)?.0).ok()?.trim_end_matches(is_padding);
            Some(text).filter(|text| !text.is_empty())
        };
        let id = text("clientID", char::is_whitespace).or_else(|| text("clientId", char::is_whitespace));
        let client = id.zip(text("clientSecret", char::is_control));
        let client = client.map(|(id, secret)| OidcClient::new(name, &uid, id, secret));
        Ok(client.ok_or_else(|| format!("{address} needs text under the keys clientID and clientSecret")))
    }
}
