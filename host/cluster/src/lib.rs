//! All of Berth's contact with Kubernetes. It makes no decisions.
//!
//! [`Kubernetes`] connects and reads once. [`Kubernetes::watch`] gives a [`Watched`], which keeps the trimmed structs
//! of `berth-core` current and makes every write. [`manifests`] reads the same structs from files, and [`crds`]
//! defines the objects that Berth adds to a cluster.

mod adoption;
mod api;
pub mod bounds;
mod cache;
mod cleanup;
mod connection;
mod crd;
mod error;
mod feeds;
mod follow;
mod kinds;
mod lease;
pub mod manifests;
mod names;
mod oidc;
mod permissions;
mod policy_sources;
mod records;
mod secrets;
mod served;
mod table;
mod tls;
mod trim;
mod versions;
mod watched;
mod writes;

pub use cache::View;
pub use cleanup::Remains;
pub use connection::{Kubernetes, Scope};
pub use crd::crds;
pub use error::{Error, NotSynced};
pub use lease::{Lease, LeaseVersion};
pub use names::{CONTROLLER_LABEL, finalizer, placement_name};
pub use tls::KeyPair;
pub use watched::Watched;
