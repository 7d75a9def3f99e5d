//! The build stage, driven to its fixed point against a pretended AWS.

mod access;
mod lifecycle;
mod limits;
mod listeners;
mod neighbours;
mod network;
mod properties;
mod proxied;
mod random;
mod routes;
mod setbacks;
mod weights;
mod world;
