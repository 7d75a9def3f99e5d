//! The reads and writes of `berth cleanup`. They go by tags alone, over all VPCs, and keep no inventory.

mod remove;
mod survey;

pub use survey::Skipped;
