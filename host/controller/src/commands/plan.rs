//! `berth plan`.

use anyhow::bail;
use berth_core::text::count;

use crate::cli::{Plan, PlanFormat};
use crate::exit::{print, print_json};
use crate::render;

pub async fn plan(arguments: Plan) -> anyhow::Result<()> {
    let report = super::input::forecast(&arguments.input, &arguments.flags).await?.report;
    match arguments.output {
        PlanFormat::Text => print(&render::text(&report))?,
        PlanFormat::Json => print_json(&report)?,
        PlanFormat::Mermaid => print(&render::mermaid(&report))?,
    }
    if let Some(error) = &report.policy_error {
        bail!("{error}");
    }
    if arguments.strict && !report.refused.is_empty() {
        bail!("{} refused", count(report.refused.len(), "claim"));
    }
    Ok(())
}
