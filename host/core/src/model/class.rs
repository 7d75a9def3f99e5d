//! What the operator says of all claims, or of those of one class.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pairs;

/// The `annotations` of `--config`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with defaults, imposed or classes")]
pub struct AnnotationRules {
    pub defaults: Pairs,
    pub imposed: Pairs,
    pub classes: BTreeMap<String, ClassRules>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with defaults or imposed")]
pub struct ClassRules {
    pub defaults: Pairs,
    pub imposed: Pairs,
}

/// An IngressClassParams.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassParameters {
    /// As written, so that one which cannot be read is the fault of its own class only.
    pub spec: serde_json::Value,
}

impl ClassParameters {
    pub const GROUP: &str = "elbv2.k8s.aws";
    pub const KIND: &str = "IngressClassParams";
}

/// The IngressClassParams that a configuration was read under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParametersRef {
    /// The class that the object named. Absent where it had the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    pub name: String,
}
