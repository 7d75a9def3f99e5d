//! berth-simulator
