//! Why a policy cannot be used. Callers add where it came from.

use berth_core::policy::PolicyError;

use crate::MAX_MODULE_BYTES;
use crate::module::{DECIDE, HOST};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LoadError {
    #[error("WebAssembly cannot run on this machine: {0}")]
    Engine(String),
    #[error("the policy is larger than {} MiB", MAX_MODULE_BYTES >> 20)]
    TooLarge,
    #[error("the policy starts like gzip but cannot be inflated: {0}")]
    Gzip(String),
    #[error("the policy is not WebAssembly; give the .wasm file that `berth policy build` makes")]
    NotWasm,
    #[error("the policy is not valid WebAssembly: {0}")]
    Invalid(String),
    #[error(
        "the policy imports {0:?}, but a policy can import only `log` from {HOST}. Build it without WASI: \
         `--target wasm32-unknown-unknown` for cargo, `--stub-wasi` for componentize-py, `--disable all` for jco \
         (`--backend-qjs-stub-wasi` with QuickJS)"
    )]
    ForeignImport(String),
    #[error("the policy was built for {0:?}, but this Berth speaks {DECIDE}; build it against this Berth's WIT")]
    Version(String),
    #[error("the policy does not export {DECIDE}; it exports {0:?}. Build it for the world `policy` of Berth's WIT")]
    MissingExport(Vec<String>),
    #[error("the policy does not fit {DECIDE}: {0}; build it against this Berth's WIT")]
    Mismatch(String),
    #[error("asked to describe itself, the policy {0}")]
    Describe(PolicyError),
    #[error("the policy's description is not usable: {0}")]
    Description(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SettingsError {
    #[error("the policy's settings are not a JSON object: {0}")]
    NotAnObject(String),
    #[error("the policy rejects its settings: {0}")]
    Rejected(String),
    #[error("asked to check its settings, the policy {0}")]
    Failed(PolicyError),
}
