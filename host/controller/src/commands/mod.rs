//! One module for each command.

pub mod adopt;
pub mod cleanup;
pub mod doctor;
mod input;
mod plan;
pub mod policy;
mod route;
mod run;
mod snapshot;

use std::io::Read;
use std::path::Path;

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

/// A text file of at most `limit` bytes, without its byte order mark. The caller names the file.
pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(format!("it is larger than {} MiB", limit >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}
