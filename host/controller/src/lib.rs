//! The loops of the controller, and the commands of the `berth` binary. Nothing here decides what is wanted.
//!
//! [`cli`] reads the command line and [`commands`] acts on it. `berth run` starts three [`loops`]: [`control`] plans and
//! carries plans out, [`policies`] keeps the right policy loaded, and [`target_sync`] follows pods and nodes.
//! [`leadership`] lets only one replica write.

mod blocking;
pub mod cli;
mod commands;
mod control;
mod exit;
mod files;
mod leadership;
pub mod loops;
mod policies;
mod render;
mod site;
mod target_sync;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use berth_cluster::bounds::STACK_BYTES;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

pub use crate::policies::Compiler;
pub use crate::site::Connections;

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    exit::status(cli::parse(arguments).and_then(|command| {
        start_logging(if matches!(command, cli::Command::Run(_)) { "info" } else { "warn" });
        // With none installed, rustls picks by its features and panics if a dependency has enabled a second one.
        drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
        let runtime =
            tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
        let outcome = runtime.block_on(commands::dispatch(command));
        // A policy that is still compiling need not be waited for.
        runtime.shutdown_background();
        outcome
    }))
}

fn start_logging(level: &str) {
    // An empty filter would let nothing through, not even errors.
    let given = std::env::var("BERTH_LOG").ok().filter(|text| !text.trim().is_empty());
    let given = given.and_then(|text| {
        EnvFilter::try_new(text).inspect_err(|error| eprintln!("warning: BERTH_LOG is ignored: {error}")).ok()
    });
    let filter = given.unwrap_or_else(|| format!("error,berth={level}").into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    // At its finest level the AWS SDK prints whole requests, and those can hold an OIDC client's secret.
    let is_safe = filter_fn(|event| *event.level() != tracing::Level::TRACE || !event.target().starts_with("aws_"));
    logs.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).finish().with(is_safe).init();
}
