//! berth-controller
