//! What an installation has left behind, and the order in which it can go: the decisions of `berth cleanup`.
//!
//! A [`Survey`] of the region and the [`Traces`] in the cluster make a [`Removal`]. It rests on tags and marks alone,
//! so it needs no record, and one that is cut short can be made again. Whatever a load balancer needs goes only after
//! that load balancer, so one that has to stay keeps serving.

mod account;
mod cluster;
mod installations;
mod removal;
mod resource;
mod survey;

pub use cluster::{ClaimTrace, RecordTrace, Traces, elsewhere};
pub use installations::{InstallationReport, installations};
pub use removal::{Removal, ResourceReport, State};
pub use resource::{RecordKind, Resource};
pub use survey::*;
