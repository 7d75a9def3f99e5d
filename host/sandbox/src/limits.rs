//! What one call may use.

use std::time::Duration;

use wasmtime::ResourceLimiter;

/// Also holds after inflating. Nothing else bounds the cost of compiling.
pub const MAX_MODULE_BYTES: usize = 64 << 20;

pub(crate) const STACK_BYTES: usize = 512 << 10;

/// A component is made of several core instances, each with its own memories and tables.
const MAX_PARTS: usize = 256;

/// The limits of each call. `berth run` and `berth policy test` both use the defaults.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Fuel is about one unit per instruction, and the same on every run.
    pub base_fuel: u64,
    pub fuel_per_claim: u64,
    /// JavaScript needs most: over 1,000 for each byte, just to read its input.
    pub fuel_per_input_byte: u64,
    /// A backstop: fuel normally runs out first.
    pub time: Duration,
    /// Over all memories and tables.
    pub memory_bytes: usize,
    pub base_output_bytes: usize,
    pub output_bytes_per_claim: usize,
    pub log_lines: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            base_fuel: 200_000_000,
            fuel_per_claim: 1_000_000,
            fuel_per_input_byte: 4_000,
            time: Duration::from_secs(30),
            memory_bytes: 256 << 20,
            base_output_bytes: 4 << 20,
            output_bytes_per_claim: 2 << 10,
            log_lines: 100,
        }
    }
}

/// How much a call is given to work on.
#[derive(Clone, Copy, Default)]
pub(crate) struct InputSize {
    pub claims: usize,
    pub bytes: usize,
}

impl Limits {
    pub(crate) fn fuel(&self, input: InputSize) -> u64 {
        self.base_fuel
            .saturating_add(self.fuel_per_claim.saturating_mul(input.claims as u64))
            .saturating_add(self.fuel_per_input_byte.saturating_mul(input.bytes as u64))
    }

    pub(crate) fn output_bytes(&self, input: InputSize) -> usize {
        self.base_output_bytes.saturating_add(self.output_bytes_per_claim.saturating_mul(input.claims))
    }
}

/// Wasmtime's own limits hold for each memory apart, so a policy could multiply them.
pub(crate) struct Memory {
    limit: usize,
    /// WebAssembly cannot give memory back, so this is also the peak.
    pub used: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let used = self.used.saturating_add(desired.saturating_sub(current).saturating_mul(unit));
        if used > self.limit {
            return Err(wasmtime::Error::new(berth_core::policy::PolicyError::OutOfMemory(self.limit)));
        }
        self.used = used;
        Ok(true)
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<u64>())
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}
