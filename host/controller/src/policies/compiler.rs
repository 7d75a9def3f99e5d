//! Compiles policies, and keeps the last few.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use berth_sandbox::{Compiled, Sandbox};

/// Enough to change settings, promote a shadow or swap back without compiling again.
const KEPT: usize = 3;

type Cache = VecDeque<(Vec<u8>, Compiled)>;

/// Clones share what has been compiled.
#[derive(Clone)]
pub struct Compiler {
    sandbox: Sandbox,
    kept: usize,
    compiled: Arc<Mutex<Cache>>,
}

impl Compiler {
    pub fn new() -> anyhow::Result<Self> {
        Self::keeping(KEPT)
    }

    pub fn keeping(kept: usize) -> anyhow::Result<Self> {
        Ok(Self { sandbox: Sandbox::new()?, kept, compiled: Arc::default() })
    }

    /// Blocks.
    pub fn compile(&self, bytes: Vec<u8>) -> anyhow::Result<Compiled> {
        let cache = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, compiled)) = cache().iter().find(|(known, _)| *known == bytes) {
            return Ok(compiled.clone());
        }
        let compiled = self.sandbox.compile(&bytes)?;
        let mut cache = cache();
        cache.push_front((bytes, compiled.clone()));
        cache.truncate(self.kept);
        Ok(compiled)
    }
}
