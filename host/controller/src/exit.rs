//! Output and exit status: 0 done, 1 failed, 2 bad usage or input.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use crate::cli::Format;
use crate::terminal;

/// An error that is the fault of what the user gave.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(String);

pub fn bad_input(message: impl Display) -> anyhow::Error {
    BadInput(message.to_string()).into()
}

pub fn status(log_format: Format, outcome: anyhow::Result<()>) -> ExitCode {
    terminal::end_progress();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        drop(usage.print());
        return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
    }
    for line in format!("{error:#}").lines().map(|line| berth_core::text::line(line, 4096)) {
        // The cause of an exit is told whatever `BERTH_LOG` lets through.
        match log_format {
            Format::Json if tracing::enabled!(tracing::Level::ERROR) => tracing::error!("{line}"),
            _ => eprintln!("error: {line}"),
        }
    }
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}

/// A reader that has seen enough, as `head` has, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    terminal::end_progress();
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}
