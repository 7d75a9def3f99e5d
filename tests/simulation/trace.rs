//! Tells what happens in a replay: the story, the writes and the controller's log, by simulated time.

use std::fmt;

use tracing::subscriber::DefaultGuard;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;

use crate::clock;

/// Prints what this thread logs, until the result is dropped. `BERTH_LOG` chooses what.
pub fn print() -> DefaultGuard {
    let filter = EnvFilter::try_from_env("BERTH_LOG").unwrap_or_else(|_| "berth=info,simulation=info".into());
    let timer: fn(&mut Writer) -> fmt::Result = |out| write!(out, "{:9.3}", clock::now().as_secs_f64());
    let lines = tracing_subscriber::fmt().with_env_filter(filter).with_timer(timer).with_target(false);
    tracing::subscriber::set_default(lines.with_ansi(false).with_test_writer().finish())
}
