//! What an operator sees: metrics, alerts, the log, kubectl's output, `berth doctor` and the terminal.

mod doctor;
mod explaining;
mod logs;
mod metrics;
mod monitoring;
mod scrape;
mod terminal;
mod tools;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
