//! Single requests to the API server, each with a deadline and an error that names its object.

use std::fmt;
use std::time::Duration;

use berth_core::model::ObjectName;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Client;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::names::{is_subdomain, require_label};

pub(crate) const DEADLINE: Duration = Duration::from_secs(30);
const FIELD_MANAGER: &str = "berth";

/// An object as it is sent. Whatever `Spec` and `Status` leave out is skipped, not held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Object<Spec, Status> {
    #[serde(default)]
    pub metadata: ObjectMeta,
    pub spec: Option<Spec>,
    pub status: Option<Status>,
}

pub(crate) trait Wire: Clone + DeserializeOwned + Send + Sync + 'static {
    fn metadata(&self) -> &ObjectMeta;

    fn name(&self) -> ObjectName {
        let metadata = self.metadata();
        ObjectName::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
    }

    fn version(&self) -> &str {
        self.metadata().resource_version.as_deref().unwrap_or_default()
    }
}

impl<Spec, Status> Wire for Object<Spec, Status>
where
    Self: Clone + DeserializeOwned + Send + Sync + 'static,
{
    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}

/// Where one kind of object is served.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    /// An empty namespace stands for the whole cluster.
    pub fn request(&self, namespace: &str) -> Request {
        let Self { api_version, plural, .. } = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        Request::new(match namespace {
            "" => format!("/{root}/{api_version}/{plural}"),
            _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        })
    }

    pub fn object(self, name: ObjectName) -> Address {
        Address { resource: self, name }
    }

    /// For names that a user gave. No object can have an invalid one.
    pub fn checked_object(self, namespace: &str, name: &str) -> Result<Address, Error> {
        require_label("namespace", namespace)?;
        let address = self.object(ObjectName::new(namespace, name));
        if is_subdomain(name) { Ok(address) } else { Err(Error::NotFound { object: address.to_string() }) }
    }

    pub fn cluster_object(self, name: &str) -> Address {
        self.object(ObjectName::new("", name))
    }
}

/// One object. It prints as `Kind namespace/name`.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub resource: Resource,
    pub name: ObjectName,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.namespace.as_str() {
            "" => write!(f, "{} {}", self.resource.kind, self.name.name),
            _ => write!(f, "{} {}", self.resource.kind, self.name),
        }
    }
}

pub(crate) enum Write {
    Create(Value),
    Replace(Value),
    ReplaceStatus(Value),
    Patch(Value),
    PatchStatus(Patch<Value>),
    Delete(Preconditions),
}

impl Address {
    pub async fn get<T: DeserializeOwned>(&self, client: &Client) -> Result<Option<T>, Error> {
        let request = self.resource.request(&self.name.namespace).get(&self.name.name, &GetParams::default());
        match send(client, "get", &self.to_string(), request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn require<T: DeserializeOwned>(&self, client: &Client) -> Result<T, Error> {
        self.get(client).await?.ok_or_else(|| Error::NotFound { object: self.to_string() })
    }

    pub async fn write<T: DeserializeOwned>(&self, client: &Client, write: Write) -> Result<T, Error> {
        let (base, name) = (self.resource.request(&self.name.namespace), &self.name.name);
        let post = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        let patch = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let (verb, request) = match write {
            Write::Create(body) => ("create", base.create(&post, self.typed(body))),
            Write::Replace(body) => ("update", base.replace(name, &post, self.typed(body))),
            Write::ReplaceStatus(body) => {
                ("update the status of", base.replace_subresource("status", name, &post, self.typed(body)))
            }
            Write::Patch(body) => ("patch", base.patch(name, &patch, &Patch::Merge(body))),
            Write::PatchStatus(body) => ("patch the status of", base.patch_subresource("status", name, &patch, &body)),
            Write::Delete(only_if) => {
                ("delete", base.delete(name, &DeleteParams { preconditions: Some(only_if), ..DeleteParams::default() }))
            }
        };
        send(client, verb, &self.to_string(), request).await
    }

    fn typed(&self, mut body: Value) -> Vec<u8> {
        body["apiVersion"] = self.resource.api_version.into();
        body["kind"] = self.resource.kind.into();
        body.to_string().into_bytes()
    }
}

pub(crate) type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub(crate) async fn send<T: DeserializeOwned>(
    client: &Client,
    verb: &'static str,
    object: &str,
    request: Built,
) -> Result<T, Error> {
    // The client's own parsing logs a body that it cannot parse, and that may be a Secret.
    let text = send_for_text(client, verb, object, request).await?;
    serde_json::from_str(&text).map_err(|error| Error::Garbled {
        verb,
        object: object.to_owned(),
        cause: format!("{:?} error at line {}, column {}", error.classify(), error.line(), error.column()),
    })
}

async fn send_for_text(client: &Client, verb: &'static str, object: &str, request: Built) -> Result<String, Error> {
    let exchange = async { client.request_text(request.map_err(kube::Error::BuildRequest)?).await };
    match tokio::time::timeout(DEADLINE, exchange).await {
        Ok(answer) => answer.map_err(|error| Error::from_kube(verb, object, error)),
        Err(_) => Err(Error::TimedOut { verb, object: object.to_owned(), after: DEADLINE }),
    }
}

/// None for anything but a list.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
