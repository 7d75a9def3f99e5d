//! The loops of the controller, and the commands of the `berth` binary. Nothing here decides what is wanted.
//!
//! [`cli`] reads the command line and [`commands`] acts on it. Of the [`loops`] of `berth run`, [`control`] plans
//! and carries plans out, [`policies`] keeps the right policy loaded, and [`target_sync`] follows pods and nodes.
//! [`leadership`] lets only one replica write. [`endpoints`] serves the probes and the [`metrics`].

mod blocking;
pub mod cli;
mod commands;
mod control;
mod endpoints;
mod exit;
mod files;
mod leadership;
mod logging;
pub mod loops;
mod metrics;
mod policies;
mod render;
mod site;
mod target_sync;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use berth_cluster::bounds::STACK_BYTES;

pub use crate::policies::Compiler;
pub use crate::site::Connections;

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    match cli::parse(arguments) {
        Ok(command) => exit::status(command.log_format(), carry_out(command)),
        Err(error) => exit::status(cli::Format::Text, Err(error)),
    }
}

fn carry_out(command: cli::Command) -> anyhow::Result<()> {
    logging::start(&command);
    // With none installed, rustls picks by its features and panics if a dependency has enabled a second one.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = runtime.block_on(commands::dispatch(command));
    // A policy that is still compiling need not be waited for.
    runtime.shutdown_background();
    outcome
}
