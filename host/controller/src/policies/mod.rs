//! Keeps the right policy in force. A [`Loader`] fetches and compiles, [`follow`] does so again when a source
//! changes, and the [`Keeper`] tries a new policy on the live snapshot before it lets it take over.

mod compiler;
mod follow;
mod keeper;
mod loader;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::{ObjectName, PolicyMode, PolicyObject, PolicySpec, Snapshot};
use berth_sandbox::Ready;
use berth_sandbox::source::Source;
pub use compiler::Compiler;
pub use keeper::Keeper;
pub use loader::Loader;

use crate::cli::Flags;

/// A loaded policy, or why there is none.
pub type InForce = Result<Arc<Ready>, String>;

/// What the planner last saw.
pub struct Seen {
    pub snapshot: Snapshot,
    pub policies: BTreeMap<String, PolicyObject>,
    /// Whether this replica may write.
    pub leads: bool,
    /// A policy that must be fetched again before it is used.
    pub outdated: Option<Arc<Ready>>,
}

/// Which policy is wanted, and how it is to be set.
#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    pub source: Source,
    /// JSON.
    pub settings: String,
    pub pull_secret: Option<ObjectName>,
}

impl Wish {
    pub fn from_flags(flags: &Flags) -> anyhow::Result<Self> {
        let settings = flags.policy_settings.clone().unwrap_or_default();
        Ok(Self { source: flags.source()?, settings, pull_secret: flags.policy_pull_secret.clone() })
    }

    pub fn from_object(spec: &PolicySpec) -> Result<Self, String> {
        let pull_secret = spec.pull_secret.clone().map(ObjectName::try_from).transpose();
        Ok(Self {
            source: spec.source.parse().map_err(|error| format!("spec.source: {error}"))?,
            settings: spec.settings.as_ref().map(ToString::to_string).unwrap_or_default(),
            pull_secret: pull_secret.map_err(|error| format!("spec.pullSecret: {error}"))?,
        })
    }
}

/// Of several that are Active the oldest counts, so that adding one by mistake changes nothing.
pub fn active(policies: &BTreeMap<String, PolicyObject>) -> Option<(&String, &PolicyObject)> {
    policies
        .iter()
        .filter(|(_, object)| object.spec.mode == PolicyMode::Active)
        .min_by_key(|(_, object)| object.created)
}
