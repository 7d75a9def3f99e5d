//! Tests a policy natively: builders for its input, and a [`Cluster`] that feeds it its own answers.
//!
//! These functions panic on misuse, as assertions do.

mod builders;
mod cluster;

use serde_json::{Value, json};

pub use builders::{NOW, context, ingress, load_balancer, name_request, namespace, retire_request, service};
pub use cluster::Cluster;

use crate::{Group, Grouping, Policy, Refusal, configure};

/// The policy with these settings, given as JSON.
#[track_caller]
pub fn policy<P: Policy>(settings: &str) -> P {
    configure(settings).expect("the settings should be accepted")
}

/// Why the policy rejects these settings.
#[track_caller]
pub fn rejection<P: Policy>(settings: &str) -> String {
    configure::<P>(settings).err().expect("the settings should be rejected")
}

/// Asserts that an unknown setting is rejected, and that the schema lists exactly the known ones.
#[track_caller]
pub fn assert_schema_fits<P: Policy>() {
    let schema: Value = serde_json::from_str(P::SETTINGS_SCHEMA).expect("the schema should be JSON");
    let mut listed: Vec<&str> = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| &**key).collect();
    // Serde tells a struct's fields only in this error, each between backticks, after the unknown one.
    let error = rejection::<P>(&json!({"no-such-setting": 1}).to_string());
    assert!(error.contains("unknown field"), "the settings need #[serde(deny_unknown_fields)]: {error}");
    let mut known: Vec<&str> = error.split('`').skip(3).step_by(2).collect();
    listed.sort_unstable();
    known.sort_unstable();
    assert_eq!(listed, known, "the schema's properties (left) differ from the settings (right)");
}

impl Grouping {
    /// `claim` is an id, or `namespace/name` for an Ingress.
    pub fn group_of(&self, claim: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.members.iter().any(|member| means(claim, member)))
    }

    pub fn key_of(&self, claim: &str) -> Option<&str> {
        self.group_of(claim).map(|group| group.key.as_str())
    }

    pub fn refusal_of(&self, claim: &str) -> Option<&Refusal> {
        self.refusals.iter().find(|refusal| means(claim, &refusal.claim))
    }
}

fn means(claim: &str, id: &str) -> bool {
    id == claim || id.strip_prefix("Ingress/") == Some(claim)
}
