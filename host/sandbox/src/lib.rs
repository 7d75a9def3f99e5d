//! Loads a policy, and calls it within limits.
//!
//! A policy passes through stages: bytes from a [`Source`], then [`Compiled`] by a [`Sandbox`], then [`Ready`] with
//! its settings. Compiling and calling block, for seconds if the policy is large: keep both off async threads.

mod builtin;
mod call;
mod convert;
mod error;
mod lent;
mod limits;
mod log;
mod module;
mod ready;
mod sandbox;
pub mod source;

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit", world: "policy" });
}

#[doc(hidden)]
pub use builtin::fixtures;
pub use builtin::{DEFAULT_BUILTIN, builtin, builtin_names};
pub use call::Usage;
pub use error::{LoadError, SettingsError};
pub use limits::{Limits, MAX_MODULE_BYTES};
pub use module::to_component;
pub use ready::Ready;
pub use sandbox::{Compiled, Description, Sandbox};
pub use source::Source;
