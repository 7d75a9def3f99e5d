//! All of Berth's contact with AWS. It makes no choices about what is wanted.
//!
//! [`Aws`] makes calls within a rate budget, and finds out where Berth runs. An [`Account`] adds the inventory:
//! reads fill it and writes keep it current, so that planning again after a write needs no read.

mod account;
mod cleanup;
mod client;
mod details;
mod discover;
mod ecr;
mod failure;
mod interfaces;
mod permissions;
mod read;
mod recent;
mod shapes;
mod state;
mod succession;
mod targets;
mod watch;
mod write;

pub use account::{Account, AccountSettings, Interests};
pub use cleanup::Skipped;
pub use client::{Attempt, Aws, AwsSettings, ConnectError, Observer, Outcome, SERVICES, WRITE_LOG};
pub use discover::{Discovery, DiscoveryError, Hints, Place, Subnets};
pub use ecr::ecr_region;
pub use failure::Failure;
pub use write::Pem;
