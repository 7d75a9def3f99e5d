//! Every decision that Berth makes, as pure functions over plain data.

pub mod build;
pub mod discovery;
pub mod model;
pub mod policy;
pub mod routing;
pub mod targets;
