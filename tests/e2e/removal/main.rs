//! `berth cleanup`, through the built binary, on what a real controller has built.

mod blockers;
mod faults;
mod scene;
mod whole;
