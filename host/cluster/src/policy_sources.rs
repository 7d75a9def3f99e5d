//! The ConfigMaps that hold policies, and the Secrets that pull them. Neither is ever cached.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use tokio::sync::watch;

use crate::api::{Address, Resource};
use crate::follow::Selection;
use crate::kinds::{SECRETS, resource};
use crate::versions::watch_versions;
use crate::{Error, Kubernetes};

const CONFIG_MAPS: Resource = resource("v1", "ConfigMap", "configmaps");
const DOCKER_CONFIG: &str = ".dockerconfigjson";

impl Kubernetes {
    /// The value of a key in `binaryData` or `data`.
    pub async fn config_map_bytes(&self, namespace: &str, name: &str, key: &str) -> Result<Vec<u8>, Error> {
        let address = CONFIG_MAPS.checked_object(namespace, name)?;
        let map: ConfigMap = address.require(self.client()).await?;
        let (mut binary, mut text) = (map.binary_data.unwrap_or_default(), map.data.unwrap_or_default());
        let value = binary.remove(key).map(|bytes| bytes.0).or_else(|| text.remove(key).map(String::into_bytes));
        value.ok_or_else(|| missing_key(&address, key, binary.into_keys().chain(text.into_keys())))
    }

    /// Fires when the ConfigMap is created, changed or deleted. It also fires when the watch has begun, since a read
    /// made before then may be out of date. The watch ends with the last receiver.
    pub fn watch_config_map(&self, namespace: &str, name: &str) -> watch::Receiver<()> {
        // No ConfigMap can have an invalid name, so there is never a change to tell of.
        let selection = CONFIG_MAPS
            .checked_object(namespace, name)
            .map(|_| Selection::all(CONFIG_MAPS).within(namespace).named(name));
        watch_versions(self.client().clone(), selection.ok())
    }

    /// The `.dockerconfigjson` of a pull secret.
    pub async fn docker_config(&self, namespace: &str, name: &str) -> Result<Vec<u8>, Error> {
        let address = SECRETS.checked_object(namespace, name)?;
        let mut data = address.require::<Secret>(self.client()).await?.data.unwrap_or_default();
        data.remove(DOCKER_CONFIG)
            .map(|bytes| bytes.0)
            .ok_or_else(|| missing_key(&address, DOCKER_CONFIG, data.into_keys()))
    }
}

fn missing_key(address: &Address, key: &str, present: impl Iterator<Item = String>) -> Error {
    Error::MissingKey { object: address.to_string(), key: key.to_owned(), present: present.collect() }
}
