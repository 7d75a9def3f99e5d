//! Reads Ingresses, IngressClasses with their parameters, Services and Namespaces from files, as people keep them.

mod checks;
mod documents;
mod files;
mod objects;

use std::fmt;
use std::path::Path;

use berth_core::model::Cluster;
use serde_json::Value;

use objects::Reader;

/// The most input that is read, over all files.
pub const MAX_BYTES: usize = 64 << 20;
/// Reading stops after this many problems.
const MAX_PROBLEMS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifests {
    pub cluster: Cluster,
    /// The objects behind `cluster`, in the order read. Each has its `apiVersion`, `kind` and, if its kind has one,
    /// its namespace.
    pub objects: Vec<Value>,
    /// How many objects were of other kinds.
    pub ignored: usize,
}

/// One thing that is wrong with the input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problem {
    /// The file, or whatever else the text was called.
    pub source: String,
    /// Where the document starts or, for bad syntax, where the fault is.
    pub line: Option<usize>,
    /// `Kind namespace/name`, or which document it is where there is no name.
    pub object: Option<String>,
    pub field: Option<String>,
    pub message: String,
}

impl Problem {
    fn of_source(source: &str, message: impl Into<String>) -> Self {
        Self { source: source.to_owned(), message: message.into(), ..Self::default() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.line.map_or_else(|| self.source.clone(), |line| format!("{}:{line}", self.source));
        for part in self.object.iter().chain(&self.field).chain([&self.message]) {
            text = format!("{text}: {part}");
        }
        // Keys and names come from the input, and must not reach a terminal as control sequences.
        text.chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") })
    }
}

/// At least one problem. It prints a line for each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Problems(pub Vec<Problem>);

/// Reads files, folders and, for `-`, standard input. A folder gives the `.yaml`, `.yml` and `.json` files at any
/// depth under it, in order of name, leaving out what is hidden.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Manifests, Problems> {
    let mut reader = Reader::default();
    let mut files = files::Files::default();
    for path in paths {
        files.read(path.as_ref(), &mut reader);
    }
    reader.finish()
}

/// Reads YAML or JSON. `source` names the text in messages.
pub fn parse(source: &str, text: &str) -> Result<Manifests, Problems> {
    let mut reader = Reader::default();
    if text.len() > MAX_BYTES {
        reader.report(too_large(source));
    } else {
        reader.text(source, text);
    }
    reader.finish()
}

fn too_large(source: &str) -> Problem {
    let limit = MAX_BYTES >> 20;
    Problem::of_source(
        source,
        format!("the input is larger than {limit} MiB; give only the Ingresses and their Services"),
    )
}
