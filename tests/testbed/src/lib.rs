//! berth-testbed
