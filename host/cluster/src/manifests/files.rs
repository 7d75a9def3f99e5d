//! Finds the files under a path and reads them as text, within the size limit.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::objects::Reader;
use super::{MAX_BYTES, Problem, too_large};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const STANDARD_INPUT: &str = "standard input";

#[derive(Default)]
pub(super) struct Files {
    /// What is named twice is read once, and a loop of links ends.
    visited: BTreeSet<PathBuf>,
    bytes: usize,
}

impl Files {
    pub fn read(&mut self, path: &Path, reader: &mut Reader) {
        if path == Path::new("-") {
            return self.take(STANDARD_INPUT, Ok(io::stdin().lock()), reader);
        }
        let mut files = Vec::new();
        if !path.is_dir() {
            files.push(path.to_owned());
        } else if let Err(problem) = find(path, &mut BTreeSet::new(), &mut files) {
            reader.report(problem);
        } else if files.is_empty() {
            reader.report(Problem::of_source(&path.display().to_string(), "it holds no .yaml, .yml or .json file"));
        }
        for file in files {
            if self.visited.insert(identity(&file)) {
                self.take(&file.display().to_string(), File::open(&file), reader);
            }
        }
    }

    fn take(&mut self, source: &str, input: io::Result<impl Read>, reader: &mut Reader) {
        let Some(room) = MAX_BYTES.checked_sub(self.bytes) else { return };
        let mut bytes = Vec::new();
        if let Err(error) = input.and_then(|input| input.take(room as u64 + 1).read_to_end(&mut bytes)) {
            return reader.report(unreadable(source, &error));
        }
        self.bytes += bytes.len();
        if self.bytes > MAX_BYTES {
            return reader.report(too_large(source));
        }
        match decode(source, &bytes) {
            Ok(text) => reader.text(source, text),
            Err(problem) => reader.report(problem),
        }
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn unreadable(source: &str, error: &io::Error) -> Problem {
    Problem::of_source(source, format!("cannot be read: {error}"))
}

fn find(folder: &Path, folders: &mut BTreeSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), Problem> {
    if !folders.insert(identity(folder)) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let entries: BTreeSet<PathBuf> = entries.map_err(|error| unreadable(&folder.display().to_string(), &error))?;
    let hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    for path in entries.into_iter().filter(|path| !hidden(path)) {
        if path.is_dir() {
            find(&path, folders, files)?;
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
        {
            files.push(path);
        }
    }
    Ok(())
}

fn decode<'a>(source: &str, bytes: &'a [u8]) -> Result<&'a str, Problem> {
    if matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..]) {
        return Err(Problem::of_source(source, "it is UTF-16, as Windows PowerShell writes; save it as UTF-8"));
    }
    str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        Problem { line: Some(line), ..Problem::of_source(source, "it is not UTF-8 text; save it as UTF-8") }
    })
}
