//! `berth snapshot`, and the format of what it saves.

use std::path::Path;

use anyhow::Context;
use berth_cluster::bounds::Bounds;
use berth_core::model::Snapshot;
use serde::{Deserialize, Serialize};

use crate::exit::{bad_input, print};
use crate::site::Site;

const API_VERSION: &str = "berth.dev/v1alpha1";
const KIND: &str = "Snapshot";
const MAX_BYTES: u64 = 256 << 20;
const MAX_VALUES: usize = 10_000_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<T> {
    api_version: String,
    kind: String,
    state: T,
}

pub async fn save(arguments: crate::cli::Snapshot) -> anyhow::Result<()> {
    let (state, _) = super::live::take(&Site::connect(&arguments.flags).await?).await?;
    let text =
        serde_json::to_string_pretty(&File { api_version: API_VERSION.into(), kind: KIND.into(), state })? + "\n";
    let Some(path) = &arguments.output else { return print(&text) };
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

pub fn read(path: &Path) -> anyhow::Result<Snapshot> {
    let fault = |cause: String| bad_input(format!("{}: {cause}", path.display()));
    let not_one =
        |error: serde_json::Error| fault(format!("it is not a snapshot that `berth snapshot` saved: {error}"));
    let text = crate::files::read_text(path, MAX_BYTES).map_err(fault)?;
    Bounds::with_values(MAX_VALUES).admit_json(&text).map_err(|excess| fault(excess.to_string()))?;
    let head: File<serde::de::IgnoredAny> = serde_json::from_str(&text).map_err(not_one)?;
    if (head.api_version.as_str(), head.kind.as_str()) != (API_VERSION, KIND) {
        return Err(fault(format!(
            "it is {:?} of {:?}; this Berth reads {KIND} of {API_VERSION}",
            head.kind, head.api_version
        )));
    }
    Ok(serde_json::from_str::<File<Snapshot>>(&text).map_err(not_one)?.state)
}
