//! berth-controller

pub mod target_sync;
