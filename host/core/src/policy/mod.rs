//! The host's side of the policy interface.

mod interface;

pub use interface::*;
