//! What an operator sees: metrics, alerts, the log, kubectl's output, `berth doctor` and the terminal.

mod doctor;
mod explaining;
mod logs;
mod metrics;
mod monitoring;
mod scrape;
#[allow(dead_code, reason = "the routing tests use the rest")]
#[path = "../routing/support/mod.rs"]
mod support;
mod terminal;
mod tools;
