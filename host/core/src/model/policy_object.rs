//! The LoadBalancerPolicy, which operators write to swap or try a policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyObject {
    pub created: Time,
    pub generation: i64,
    pub spec: PolicySpec,
    pub status: PolicyStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// The controller id of the installation that it is for.
    #[serde(default = "default_controller")]
    pub controller: String,
    /// builtin:NAME, a file path, configmap://NAMESPACE/NAME/KEY, oci://REFERENCE or https://URL#sha256=DIGEST.
    pub source: String,
    /// NAMESPACE/NAME of a Secret of type kubernetes.io/dockerconfigjson, for an oci:// source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<String>,
    /// Handed to the policy as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub settings: Option<serde_json::Value>,
    #[serde(default)]
    pub mode: PolicyMode,
    /// The id of a waiting plan. Setting it approves that plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_plan: Option<String>,
}

/// An Active policy decides. A Shadow one changes nothing, and shows in its status what it would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyMode {
    #[default]
    Active,
    Shadow,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    #[serde(default)]
    pub observed_generation: i64,
    /// Loading, Active, Shadow, Failed or Ignored.
    #[serde(default)]
    pub state: String,
    /// The name and version that the loaded policy gives itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// What a Shadow policy would do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// The moves of an Active policy that wait for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_plan: Option<super::WaitingPlan>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub load_balancers_before: u32,
    pub load_balancers_after: u32,
    pub creates: u32,
    pub moves: u32,
    pub deletes: u32,
    pub refusals: u32,
    /// Its moves would wait for `berth policy approve`.
    #[serde(default)]
    pub needs_approval: bool,
    /// The first 100, a line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

fn default_controller() -> String {
    "berth".to_owned()
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
