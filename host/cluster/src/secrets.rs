//! The Secrets that claims name. Each is read by its name, and none is ever listed or watched.

use std::collections::BTreeMap;

use berth_core::model::ObjectName;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use crate::kinds::SECRETS;
use crate::{Error, Kubernetes};

pub(crate) struct Contents {
    pub uid: String,
    data: BTreeMap<String, ByteString>,
}

impl Contents {
    /// Empty for a key that it lacks.
    pub fn bytes(&self, key: &str) -> &[u8] {
        self.data.get(key).map_or(&[], |value| &value.0)
    }
}

impl Kubernetes {
    /// The inner error says what is wrong with the Secret. That of `parse` follows the Secret's name, and must give
    /// away nothing of it, since the author of an Ingress may have no right to read it.
    pub(crate) async fn read_secret<T>(
        &self,
        name: &ObjectName,
        parse: impl FnOnce(&Contents) -> Result<T, String>,
    ) -> Result<Result<T, String>, Error> {
        let address = SECRETS.checked_object(&name.namespace, &name.name)?;
        let Some(secret) = address.get::<Secret>(self.client()).await? else {
            return Ok(Err(format!("{address} does not exist")));
        };
        let contents = Contents { uid: secret.metadata.uid.unwrap_or_default(), data: secret.data.unwrap_or_default() };
        Ok(parse(&contents).map_err(|fault| format!("{address} {fault}")))
    }
}
