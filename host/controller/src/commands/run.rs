//! `berth run`: starts the loops, and ends on a signal.

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::Flags;
use crate::{Compiler, Connections, loops};

/// Stopping needs no clean-up, since a crash anywhere is harmless.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        outcome = loops::serve(&flags, Connections::standard(&flags), Compiler::new()?) => return outcome,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    Ok(())
}
