//! Routing, TLS, targets, the network and sharing, through the `berth` binary and requests to the simulator.

mod capacity;
mod certificates;
mod coexistence;
mod demo;
mod explaining;
mod faults;
mod network;
mod quotas;
mod rules;
mod sharing;
mod targets;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
