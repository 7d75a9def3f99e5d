//! Runs real WebAssembly through the sandbox, and fetches it from real servers on loopback.

mod builtins;
mod limits;
mod loading;
mod registry;
mod sources;
mod support;
mod tokens;
