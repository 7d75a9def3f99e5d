//! berth-aws
