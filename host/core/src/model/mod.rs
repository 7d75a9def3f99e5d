//! The plain data that the crates hand to each other.

mod cluster;
mod config;
mod ids;
mod inventory;
mod matcher;
mod network;
mod quotas;
mod record;
mod step;
pub mod tags;
mod time;

pub use cluster::*;
pub use config::*;
pub use ids::*;
pub use inventory::*;
pub use matcher::*;
pub use network::*;
pub use quotas::*;
pub use record::*;
pub use step::*;
pub use time::*;

/// Labels, annotations or tags.
pub type Pairs = std::collections::BTreeMap<String, String>;
