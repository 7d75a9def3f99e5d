//! `berth policy approve`.

use anyhow::bail;
use berth_cluster::{Kubernetes, Scope};
use berth_core::text::{line, quote};
use clap::Args;

use crate::exit::print;

#[derive(Args)]
pub struct Arguments {
    /// The plan's id. Name it to be sure of approving the plan that you read [default: the one that is waiting]
    plan: Option<String>,
    /// Show the plan, and approve nothing
    #[arg(long)]
    show: bool,
    /// The installation whose plan it is
    #[arg(long, value_name = "ID", default_value = "berth", value_parser = crate::cli::controller_id)]
    controller_id: String,
}

pub async fn approve(arguments: Arguments) -> anyhow::Result<()> {
    let kubernetes = Kubernetes::connect(&arguments.controller_id, &Default::default()).await?;
    let view = kubernetes.read_once(Scope::RECORDS).await?;
    let Some(plan) = view.records.ledger.waiting_plan else {
        bail!("no plan of the installation {} is waiting for approval", arguments.controller_id);
    };
    let mut text = format!("Plan {} waits because {}:\n", plan.id, plan.reason);
    text.extend(plan.changes.iter().map(|change| format!("  {}\n", line(change, 1000))));
    if let more @ 1.. = (plan.count as usize).saturating_sub(plan.changes.len()) {
        text += &format!("  and {more} more; `berth plan --live` shows all\n");
    }
    print(&text)?;
    if let Some(named) = arguments.plan.filter(|named| *named != plan.id) {
        bail!("the plan that is waiting is {}, not {}; nothing was approved", plan.id, quote(&named));
    }
    if arguments.show {
        return Ok(());
    }
    kubernetes.approve(&plan.id).await?;
    print("Approved.\n")
}
