//! What only a terminal is shown: colour, and one line of progress on standard error.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use berth_core::text::line;
use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(120);

/// Global, as standard error is. `berth run` never sets it.
static PROGRESS: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn spinner() -> MutexGuard<'static, Option<ProgressBar>> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether it is a terminal, unless `NO_COLOR`, `TERM` or `CLICOLOR_FORCE` says otherwise.
pub fn has_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// For standard output.
pub fn paint(style: Style, text: &str) -> String {
    if has_colour(&std::io::stdout()) { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

/// Says what the command is doing, until the next call or the next output.
pub fn progress(doing: impl AsRef<str>) {
    let start = || {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(TICK);
        }
        spinner
    };
    let mut spinner = spinner();
    let spinner = spinner.get_or_insert_with(start);
    spinner.set_message(line(doing.as_ref(), 200));
    spinner.force_draw();
}

pub fn end_progress() {
    if let Some(spinner) = spinner().take() {
        spinner.finish_and_clear();
    }
}

/// Takes the line of progress away while something else is written.
pub fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    let spinner = spinner().clone();
    match spinner {
        Some(spinner) => spinner.suspend(write),
        None => write(),
    }
}
