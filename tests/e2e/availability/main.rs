//! Leader election, with two real processes. The simulator and the API server tell who wrote when.

mod handover;
mod lease;
mod outages;
mod pair;
mod staleness;
mod start;
