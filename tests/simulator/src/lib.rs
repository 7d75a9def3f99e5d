//! A strict stand-in for the parts of AWS that Berth uses, which also carries traffic.
//!
//! It speaks the wire protocols, so the real SDK runs against it, and it shares no code with the product.
//! Whatever it does not model, it refuses with the code [`NOT_SIMULATED`].
//!
//! Everything starts from a [`Simulator`]: seed it, reach it through [`Simulator::serve`] or
//! [`Simulator::http_client`], [`Simulator::inject`] faults, [`Simulator::observe`] each call, and ask what a
//! request would reach with [`Simulator::resolve`].

mod api;
mod calls;
mod config;
mod error;
mod faults;
mod health;
mod iam;
mod lookup;
mod loopback;
mod model;
mod pattern;
mod seed;
mod simulator;
mod throttle;
mod traffic;
mod transport;
mod world;

pub use api::Service;
pub use calls::{Call, CallOutcome};
pub use config::{Config, Delays, Quotas};
pub use error::{ApiError, NOT_SIMULATED};
pub use faults::{Fault, FaultId};
pub use iam::{IamPolicy, iam_actions};
pub use model::*;
pub use seed::{CertificateSpec, Network, Pem, Routing};
pub use simulator::Simulator;
pub use traffic::{
    Backend, ClientCertificate, Connection, Datagram, Echo, Flow, Outcome, ProxyHeader, Request, Resolution, Response,
    StandIn, UdpEcho, Unreachable, cookies_set_by,
};
pub use transport::Server;
