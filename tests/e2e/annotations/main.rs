//! Each annotation is set, changed and removed, through the `berth` binary and against the simulator's read-back shapes.

mod authentication;
mod backends;
mod defaults;
mod edits;
mod listeners;
mod load_balancer;
mod network;
mod protection;
mod rules;
mod sharing;
#[allow(dead_code, unused_imports, reason = "the routing tests use the rest")]
#[path = "../routing/support/mod.rs"]
mod support;
