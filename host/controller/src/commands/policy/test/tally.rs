//! Prints each result as it comes, and counts.

use berth_core::text::{count, line};
use berth_sandbox::{Limits, Usage};

use crate::commands::policy::size;
use crate::exit::print;

const MAX_LINE_LENGTH: usize = 2000;

#[derive(Default)]
pub struct Tally {
    passed: usize,
    pub failed: usize,
    pub usage: Usage,
}

impl Tally {
    pub fn heading(&self, text: &str) -> anyhow::Result<()> {
        print(&format!("\n{}\n", line(text, MAX_LINE_LENGTH)))
    }

    /// It has passed if there are no `faults`.
    pub fn record(&mut self, title: &str, faults: &[String]) -> anyhow::Result<()> {
        let (word, counter) = if faults.is_empty() { ("ok", &mut self.passed) } else { ("FAIL", &mut self.failed) };
        *counter += 1;
        result(word, title)?;
        faults.iter().try_for_each(|fault| result("", fault))
    }

    pub fn untried(&self, title: &str) -> anyhow::Result<()> {
        result("--", title)
    }

    pub fn conclude(&self) -> anyhow::Result<()> {
        let Usage { calls, fuel, peak_fuel_share, peak_memory, .. } = self.usage;
        print(&format!(
            "\n{} passed, {} failed.\nFuel: {:.1} million in {}; one call used at most {:.1}% of its limit.\n\
             Memory: at most {} of {}.\n",
            self.passed,
            self.failed,
            fuel as f64 / 1e6,
            count(calls as usize, "call"),
            100.0 * peak_fuel_share,
            size(peak_memory),
            size(Limits::default().memory_bytes),
        ))
    }
}

fn result(word: &str, text: &str) -> anyhow::Result<()> {
    print(&format!("  {word:6}{}\n", line(text, MAX_LINE_LENGTH)))
}
