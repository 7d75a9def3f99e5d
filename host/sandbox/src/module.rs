//! Turns the bytes of a policy into a component, and rejects what it can before the cost of compiling.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use crate::log::tame;
use crate::{LoadError, MAX_MODULE_BYTES};

pub(crate) const HOST: &str = "berth:policy/host@1.0.0";
pub(crate) const DECIDE: &str = "berth:policy/decide@1.0.0";
const TYPES: &str = "berth:policy/types@1.0.0";

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const MAX_EXPORTS_NAMED: usize = 10;

/// The component for a component or a core module made by wit-bindgen, either of which may be gzipped.
pub fn to_component(bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    componentize(&inflate(bytes)?).map(Cow::into_owned)
}

pub(crate) fn inflate(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    let mut module = Cow::Borrowed(bytes);
    if bytes.starts_with(GZIP_MAGIC) && bytes.len() <= MAX_MODULE_BYTES {
        let mut inflated = Vec::new();
        let mut reader = MultiGzDecoder::new(bytes).take(MAX_MODULE_BYTES as u64 + 1);
        reader.read_to_end(&mut inflated).map_err(|error| LoadError::Gzip(error.to_string()))?;
        module = inflated.into();
    }
    if module.len() > MAX_MODULE_BYTES { Err(LoadError::TooLarge) } else { Ok(module) }
}

pub(crate) fn componentize(module: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if !Parser::is_component(module) && !Parser::is_core_wasm(module) {
        return Err(LoadError::NotWasm);
    }
    Names::of(module)?.check()?;
    if Parser::is_component(module) {
        return Ok(module.into());
    }
    let component = ComponentEncoder::default().validate(true).module(module).and_then(|mut encoder| encoder.encode());
    component.map(Cow::Owned).map_err(|error| LoadError::Mismatch(tame(&format!("{error:#}"))))
}

/// The outermost imports and exports.
#[derive(Default)]
pub(crate) struct Names<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(module: &'a [u8]) -> Result<Self, LoadError> {
        Self::read(module).map_err(|error| LoadError::Invalid(tame(&error.to_string())))
    }

    fn read(module: &'a [u8]) -> wasmparser::Result<Self> {
        let mut names = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                payload if depth == 1 => names.add(payload)?,
                _ => {}
            }
        }
        Ok(names)
    }

    fn add(&mut self, payload: Payload<'a>) -> wasmparser::Result<()> {
        match payload {
            Payload::ImportSection(section) => {
                section.into_imports().try_for_each(|import| import.map(|import| self.imports.push(import.module)))
            }
            Payload::ComponentImportSection(section) => {
                section.into_iter().try_for_each(|import| import.map(|import| self.imports.push(import.name.name)))
            }
            Payload::ExportSection(section) => {
                section.into_iter().try_for_each(|export| export.map(|export| self.exports.push(export.name)))
            }
            Payload::ComponentExportSection(section) => {
                section.into_iter().try_for_each(|export| export.map(|export| self.exports.push(export.name.name)))
            }
            _ => Ok(()),
        }
    }

    fn check(&self) -> Result<(), LoadError> {
        for import in &self.imports {
            if !is_interface(import, HOST)? && !is_interface(import, TYPES)? {
                return Err(LoadError::ForeignImport(tame(import)));
            }
        }
        for export in &self.exports {
            if is_interface(export, DECIDE)? {
                return Ok(());
            }
        }
        Err(LoadError::MissingExport(self.exports.iter().take(MAX_EXPORTS_NAMED).map(|name| tame(name)).collect()))
    }
}

/// Versions with one major number fit each other. A core module's export goes on with `#function`.
fn is_interface(name: &str, interface: &str) -> Result<bool, LoadError> {
    let name = name.split('#').next().unwrap_or_default();
    let agree_up_to = |separator| name.split(separator).next() == interface.split(separator).next();
    match (agree_up_to('@'), agree_up_to('.')) {
        (true, false) => Err(LoadError::Version(tame(name))),
        (same_name, _) => Ok(same_name),
    }
}
