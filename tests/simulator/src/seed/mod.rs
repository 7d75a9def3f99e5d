//! Setting up what exists before the code under test runs, and changing it behind its back.
//!
//! An unknown id or a malformed CIDR here is a mistake in the test, and panics.

mod balancing;
mod dns;
mod instances;
mod ipv6;
mod network;
mod pem;
mod protection;

use std::collections::BTreeMap;

pub use self::network::{Network, Routing};
pub use self::pem::Pem;
pub use self::protection::CertificateSpec;
use crate::model::Tags;

fn owned(tags: &[(&str, &str)]) -> Tags {
    tags.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn existing<'a, T>(all: &'a mut BTreeMap<String, T>, id: &str) -> &'a mut T {
    all.get_mut(id).unwrap_or_else(|| panic!("the simulator has no {id}"))
}
