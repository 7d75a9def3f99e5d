//! `berth run`: starts the loops, and ends on a signal.

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::Flags;
use crate::{Compiler, Connections, loops};

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let signalled = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    };
    loops::serve_until(&flags, Connections::standard(&flags), Compiler::new()?, signalled).await
}
