//! The log: text or JSON, on standard error, one line for each event.

use std::fmt;
use std::io::{self, Write};

use berth_core::text::line;
use tracing::field::Field;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

use crate::cli::{Command, Format};
use crate::terminal;

pub fn start(command: &Command) {
    let default = match command {
        Command::Run(_) | Command::Cleanup(_) => "error,berth=info".to_owned(),
        // Its findings say all that the warnings would.
        Command::Doctor(_) => "error".to_owned(),
        _ => format!("error,berth=warn,{}=info", berth_aws::WRITE_LOG),
    };
    // An empty filter would let nothing through, not even errors.
    let given = std::env::var("BERTH_LOG").ok().filter(|text| !text.trim().is_empty()).map(EnvFilter::try_new);
    let (filter, fault) = match given.transpose() {
        Ok(given) => (given, None),
        Err(fault) => (None, Some(fault)),
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Stderr);
    let lines = match command.log_format() {
        Format::Json => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
        Format::Text => {
            let lines = lines.with_target(false).with_ansi(terminal::has_colour(&io::stderr()));
            lines.fmt_fields(debug_fn(field).delimited(" ")).boxed()
        }
    };
    // At its finest level the AWS SDK prints whole requests, and those can hold an OIDC client's secret.
    let is_safe = filter_fn(|event| *event.level() != tracing::Level::TRACE || !event.target().starts_with("aws_"));
    tracing_subscriber::registry().with(lines).with(filter.unwrap_or_else(|| default.into())).with(is_safe).init();
    if let Some(fault) = fault {
        tracing::error!("BERTH_LOG is ignored: {fault}");
    }
}

/// Any field may hold others' text, which must not forge a line or steer a terminal.
fn field(out: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = line(&format!("{value:?}"), usize::MAX);
    if field.name() == "message" { out.write_str(&value) } else { write!(out, "{field}={value}") }
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        terminal::above_progress(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
