//! Offers policies to a scene, and waits for what comes of them.

use berth_testbed::eventually;
use berth_testbed::json::text;
use serde_json::{Value, json};

use crate::scene::{POLICY, SwapScene, digest};

impl SwapScene {
    /// Makes or replaces a LoadBalancerPolicy.
    pub async fn offer(&self, name: &str, spec: Value) {
        let object =
            json!({"apiVersion": "berth.dev/v1alpha1", "kind": POLICY, "metadata": {"name": name}, "spec": spec});
        self.api.apply_json(&object).await;
    }

    /// Waits until a LoadBalancerPolicy's status is about its present spec and fits, and gives the object.
    pub async fn expect_policy(&self, name: &str, what: &str, fits: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the LoadBalancerPolicy {name} {what}"), || async {
            let object = self.api.get(POLICY, name).await.unwrap();
            let status = &object["status"];
            let is_so = status["observedGeneration"] == object["metadata"]["generation"] && fits(status);
            if is_so { Ok(object) } else { Err(status.to_string()) }
        })
        .await
    }

    pub async fn expect_policy_state(&self, name: &str, state: &str) -> Value {
        self.expect_policy(name, &format!("is {state}"), |status| status["state"] == state).await
    }

    /// Waits until the LoadBalancerPolicy has failed with this in its last error.
    pub async fn expect_failure(&self, name: &str, part: &str) {
        let fits = |status: &Value| status["state"] == "Failed" && text(&status["lastError"]).contains(part);
        self.expect_policy(name, &format!("fails with {part:?}"), fits).await;
    }

    pub async fn installation(&self) -> Value {
        self.api.get("BerthInstallation", "berth").await.unwrap_or_default()
    }

    /// Waits until these very bytes have decided.
    pub async fn expect_in_force(&self, policy: &[u8]) {
        let digest = digest(policy);
        eventually(&format!("{digest} is in force"), || async {
            let status = self.installation().await["status"].take();
            if status["policy"]["digest"] == digest { Ok(()) } else { Err(status.to_string()) }
        })
        .await;
    }

    pub async fn expect_waiting_plan(&self) -> Value {
        let plan =
            || async { Some(self.installation().await["status"]["waitingPlan"].take()).filter(Value::is_object) };
        eventually("a plan waits for approval", plan).await
    }
}
