//! What Berth's tests and its demo run on: a real Kubernetes API server, and stand-ins for the rest.
//!
//! Most end-to-end tests need only a [`Bed`]. For others, put together an [`ApiServer`], a [`Berth`], and
//! [`Moto`], [`Imds`] or [`Dns`].
//!
//! Everything listens on free loopback ports, and every child process dies with the process that started it.
//! Nothing here shares code with the product. A helper that cannot do its job panics, unless it returns a `Result`.

mod api_server;
mod bed;
mod berth;
mod checks;
pub mod deploy;
mod dns;
mod download;
mod imds;
pub mod json;
mod loopback;
mod moto;
mod process;
mod proxy;
mod registry;
pub mod scene;
pub mod sites;
mod wait;

pub use api_server::{ApiServer, KubeWrite, documents};
pub use bed::{Answer, Bed, Fatal, Node, Pod, Visit};
pub use berth::{Berth, Killer, Output};
pub use checks::{assert_bad_input, assert_mentions};
pub use dns::Dns;
pub use download::Download;
pub use imds::Imds;
pub use moto::{Moto, MotoCall, MotoCluster, MotoLoadBalancer, MotoTargetGroup, Picture};
pub use process::{free_port, scratch_folder, tool};
pub use proxy::Proxy;
pub use registry::Registry;
pub use wait::{Check, eventually, eventually_is, eventually_within};
/// For the types in a [`Picture`] and in calls to [`Moto`].
pub use {aws_sdk_ec2 as ec2, aws_sdk_elasticloadbalancingv2 as elb};
