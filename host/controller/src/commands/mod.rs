//! One module for each command.

pub mod adopt;
pub mod cleanup;
pub mod doctor;
mod input;
mod live;
mod plan;
pub mod policy;
mod route;
mod run;
mod snapshot;

use crate::cli::Command;

pub async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Run(arguments) => run::run(arguments.flags).await,
        Command::Adopt(arguments) => adopt::adopt(*arguments).await,
        Command::Crds => crate::exit::print(&berth_cluster::crds()),
        Command::Completions { shell } => crate::exit::print(&crate::cli::completions(shell)),
        Command::Doctor(arguments) => doctor::doctor(*arguments).await,
        Command::Cleanup(arguments) => cleanup::cleanup(arguments).await,
        Command::Plan(arguments) => plan::plan(*arguments).await,
        Command::Route(arguments) => route::route(*arguments).await,
        Command::Snapshot(arguments) => snapshot::save(*arguments).await,
        Command::Policy(command) => policy::dispatch(command).await,
    }
}
