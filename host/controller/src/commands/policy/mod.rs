//! `berth policy`: the author's and the operator's tools.

mod approve;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Let the plan that waits for approval go ahead
    Approve(approve::Arguments),
}

pub async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Approve(arguments) => approve::approve(arguments).await,
    }
}
