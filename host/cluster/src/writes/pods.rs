//! Opens the readiness gates of pods.

use std::sync::Arc;

use berth_core::model::{GatedPod, ObjectName, READINESS_GATE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use serde_json::json;

use super::Holds;
use crate::api::Write;
use crate::kinds::PODS;
use crate::table::Entry;
use crate::{Error, Watched};

impl Watched {
    /// Sets the gate's condition to `True`. If the pod with this UID is gone there is nothing to do, which is success.
    pub async fn open_gate(&self, pod: &ObjectName, uid: &str) -> Result<(), Error> {
        let address = PODS.resource.object(pod.clone());
        let Some(entry) = self.cached(&PODS, &address)?.filter(|entry| entry.uid == uid) else { return Ok(()) };
        let condition = json!({"type": READINESS_GATE, "status": "True", "lastTransitionTime": Time(Timestamp::now())});
        // Conditions merge by type, so the patch needs no version and does not race with the kubelet.
        let patch = json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}});
        let open = |entry: &Entry<Arc<GatedPod>>| {
            (!entry.value.open).then(|| Write::PatchStatus(Patch::Strategic(patch.clone())))
        };
        self.amend(&PODS, &address, entry, Holds::WhileItExists, open).await.map(drop)
    }
}
