//! The crate through the real SDK: against the simulator in paused time, and once against moto.

mod budget;
mod discovery;
mod fixture;
mod other_apis;
mod ownership;
mod pages;
mod reads;
mod round_trip;
mod succession;
mod sweeps;
mod targets;
mod writes;
