//! Target sync's decisions, run against a small model of AWS and of a cluster.

mod ailments;
mod calls;
mod churn;
mod fixtures;
mod gates;
mod grants;
mod instances;
mod network;
mod pods;
mod proxy;
mod quota;
mod resting;
mod standby;
mod world;
