//! The controller and its commands from end to end, through the built binary: a module for each topic.

mod classes;
mod crashes;
mod deletion;
mod discovery;
mod flags;
mod isolation;
mod mishaps;
mod moto;
mod ownership;
mod plan;
mod policies;
mod process;
mod releases;
mod reporting;
mod support;
mod workers;
