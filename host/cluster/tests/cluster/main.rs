//! The crate against a real API server, and its reading of manifests.

mod arbitrary;
mod claims;
mod manifests;
mod records;
mod sources;
mod succession;
mod support;
mod watches;
