//! Runs real WebAssembly through the sandbox.

mod builtins;
mod limits;
mod loading;
mod support;
