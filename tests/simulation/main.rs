//! The controller's own loops, through the AWS SDK and the Kubernetes client, against simulated servers in paused
//! time. A seed decides everything, so a failure replays.
//!
//! A [`world::World`] holds the servers and the [`process`]. A [`story`] changes it at random, the [`checks`] look
//! at it after each call, and the [`ending`] sees that it comes to rest.

mod checks;
mod claims;
mod clock;
mod drift;
mod ending;
mod kubernetes;
mod manifests;
mod process;
mod setting;
mod story;
mod tests;
mod trace;
mod trouble;
mod workloads;
mod world;
