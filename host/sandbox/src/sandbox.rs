//! Compiles a policy and asks it who it is.

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use crate::bindings::berth::policy::types as wit;
use crate::call::{Failure, Runner};
use crate::limits::{InputSize, STACK_BYTES};
use crate::log::tame;
use crate::{Limits, LoadError, Ready, SettingsError, module};

const MAX_NAME_BYTES: usize = 63;

/// Cheap to clone. One is enough for a process.
#[derive(Clone)]
pub struct Sandbox {
    engine: Engine,
    limits: Limits,
}

impl Sandbox {
    pub fn new() -> Result<Self, LoadError> {
        Self::with_limits(Limits::default())
    }

    pub fn with_limits(limits: Limits) -> Result<Self, LoadError> {
        let mut config = Config::new();
        config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(STACK_BYTES);
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
        config.wasm_backtrace_max_frames(None);
        let engine = Engine::new(&config).map_err(|error| LoadError::Engine(format!("{error:#}")))?;
        Ok(Self { engine, limits })
    }

    /// Takes a component or a core module made by wit-bindgen, either of which may be gzipped.
    pub fn compile(&self, bytes: &[u8]) -> Result<Compiled, LoadError> {
        let module = module::inflate(bytes)?;
        let digest = sha256(&module);
        let cause = |error: wasmtime::Error| tame(&format!("{error:#}"));
        let component = Component::from_binary(&self.engine, &module::componentize(&module)?)
            .map_err(|error| LoadError::Invalid(cause(error)))?;
        let runner = Runner::new(&component, self.limits).map_err(|error| LoadError::Mismatch(cause(error)))?;
        let description = match runner.call(&digest, InputSize::default(), |guest, store| guest.call_describe(store)).0
        {
            Ok(description) => description.try_into().map_err(LoadError::Description)?,
            Err(Failure::Mismatch(cause)) => return Err(LoadError::Mismatch(cause)),
            Err(Failure::Policy(error)) => return Err(LoadError::Describe(error)),
        };
        Ok(Compiled { runner: Arc::new(runner), description: Arc::new(description), digest })
    }
}

/// What a policy says about itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub settings_schema: serde_json::Value,
}

impl TryFrom<wit::Description> for Description {
    type Error = String;

    fn try_from(wit::Description { name, version, settings_schema, .. }: wit::Description) -> Result<Self, String> {
        for (field, text) in [("name", &name), ("version", &version)] {
            if text.is_empty() || text.len() > MAX_NAME_BYTES || tame(text) != *text {
                return Err(format!("{field} must be 1 to {MAX_NAME_BYTES} printable bytes, not \"{}\"", tame(text)));
            }
        }
        let settings_schema =
            serde_json::from_str(&settings_schema).map_err(|error| format!("settings-schema is not JSON: {error}"))?;
        Ok(Self { name, version, settings_schema })
    }
}

/// A policy without settings. Cheap to clone, and can be configured any number of times.
#[derive(Clone)]
pub struct Compiled {
    pub(crate) runner: Arc<Runner>,
    description: Arc<Description>,
    digest: String,
}

impl Compiled {
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// `sha256:` and the hex digest of the bytes that were given, after inflating.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Has the policy check its settings: a JSON object, or blank for none.
    pub fn configure(&self, settings: &str) -> Result<Ready, SettingsError> {
        Ready::new(self.clone(), settings)
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled").field("name", &self.description.name).field("digest", &self.digest).finish()
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
