//! The policies that `build.rs` made.

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")))),*]
    };
}

const BUILTINS: &[(&str, &[u8])] = embed!("by-certificate", "per-ingress", "by-namespace", "pack", "tenancy");

pub const DEFAULT_BUILTIN: &str = "by-certificate";

/// The component of a built-in policy.
pub fn builtin(name: &str) -> Option<&'static [u8]> {
    BUILTINS.iter().find(|(candidate, _)| *candidate == name).map(|(_, component)| *component)
}

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|(name, _)| *name)
}

/// Paths of policies for tests. They are not embedded, so they exist only where this crate was built.
pub mod fixtures {
    pub const MISBEHAVING: &str = concat!(env!("OUT_DIR"), "/misbehaving.wasm");
    pub const BY_LABEL: &str = concat!(env!("OUT_DIR"), "/example-by-label.wasm");
    pub const BY_LABEL_CORE: &str = concat!(env!("OUT_DIR"), "/example-by-label.core.wasm");
}
