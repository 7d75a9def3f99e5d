//! Every decision that Berth makes, as pure functions over plain data.
//!
//! [`plan`] makes one pass: it reads [`claims`] by the table in [`annotations`], asks the [`policy`], fits its groups
//! onto load balancers, and records the result. [`build`] turns records into AWS writes, with the rules that
//! [`routing`] orders and the records of [`dns`]. `memory` spares it the work on what has not changed.
//! [`forecast`] runs passes ahead in memory, and [`conformance`] tries a policy on generated
//! clusters. [`adopt`] plans taking over what others made, and [`cleanup`] removing what is ours.
//! [`census`] and [`convergence`] work out the metrics, and [`doctor`] judges an installation.
//! [`targets`], [`discovery`] and [`election`] stand apart.

pub mod adopt;
pub mod annotations;
pub mod build;
pub mod census;
pub mod changes;
pub mod claims;
pub mod cleanup;
pub mod conformance;
pub mod convergence;
pub mod discovery;
pub mod dns;
pub mod doctor;
pub mod election;
pub mod explain;
mod exposure;
mod fit;
pub mod forecast;
mod headroom;
mod imports;
mod memory;
pub mod model;
pub mod plan;
pub mod policy;
pub mod repeats;
pub mod routing;
pub mod swap;
pub mod targets;
pub mod text;
