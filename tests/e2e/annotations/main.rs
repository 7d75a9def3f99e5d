//! Each annotation is set, changed and removed, through the `berth` binary and against the simulator's read-back shapes.

mod authentication;
mod backends;
mod defaults;
mod listeners;
mod load_balancer;
mod network;
mod protection;
mod rules;
mod sharing;
mod support;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
