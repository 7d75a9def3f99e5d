//! Fetches the schemas that the cluster serves for Berth's kinds.

use berth_core::doctor::Crd;
use kube::api::GetParams;
use kube::core::Request;
use serde_json::Value;

use crate::api::send;
use crate::names::{GROUP, VERSION};
use crate::{Error, Kubernetes};

impl Kubernetes {
    /// From the OpenAPI document, which every user may read.
    pub async fn served_crds(&self) -> Result<Vec<Crd>, Error> {
        let request = Request::new(format!("/openapi/v3/apis/{GROUP}")).get(VERSION, &GetParams::default());
        let mut document = match send::<Value>(self.client(), "read", "the schemas of the CRDs", request).await {
            Err(error) if error.code() == Some(404) => Value::Null,
            outcome => outcome?,
        };
        let prefix = Vec::from_iter(GROUP.rsplit('.')).join(".");
        let mut served =
            |kind| Some(document.pointer_mut(&format!("/components/schemas/{prefix}.{VERSION}.{kind}"))?.take());
        Ok(crate::crd::schemas().map(|(kind, wanted)| Crd { kind, wanted, served: served(kind) }).into())
    }
}
