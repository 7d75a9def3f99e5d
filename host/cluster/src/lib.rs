//! berth-cluster
