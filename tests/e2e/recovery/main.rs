//! Changes by hand, lost records and calls that keep failing, through the `berth` binary.

mod drift;
mod loss;
mod records;
mod retries;
#[allow(dead_code, reason = "the routing tests use the rest")]
#[path = "../routing/support/mod.rs"]
mod support;
