//! Reads the API server's audit log, which holds every write, each read of a controller, and who made it.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::server::{CONTROLLER, RUNS};
use crate::json::{items, text};
use crate::process::lock;

/// The groups whose rights come from the chart.
const INSTALLED: [&str; 2] = [RUNS, "system:serviceaccounts"];
const READS: [&str; 3] = ["get", "list", "watch"];

/// A request to change something, whatever came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubeWrite {
    pub user: String,
    /// `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural: `ingresses`.
    pub resource: String,
    /// With the subresource and the query, if any.
    pub path: String,
    pub status: u64,
    pub received: SystemTime,
}

impl fmt::Display for KubeWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.verb, self.path, self.status)
    }
}

pub fn policy(users: &[&str]) -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            // Reviews are questions, though they are sent as creates.
            {"level": "None", "resources": [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]},
            {"level": "Metadata", "users": users, "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
            {"level": "Metadata", "userGroups": INSTALLED},
            {"level": "Metadata", "users": [CONTROLLER], "resources": [{"group": "", "resources": ["secrets"]}]},
        ],
    })
}

pub struct AuditLog {
    path: PathBuf,
    read: Mutex<Read>,
}

/// How far the file has been read, and what it held since the last `clear`.
#[derive(Default)]
struct Read {
    offset: u64,
    writes: Vec<KubeWrite>,
    secret_reads: BTreeSet<String>,
    denials: BTreeSet<String>,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, read: Mutex::default() }
    }

    pub fn writes(&self) -> Vec<KubeWrite> {
        self.read().writes.clone()
    }

    pub fn secret_reads(&self) -> BTreeSet<String> {
        self.read().secret_reads.clone()
    }

    pub fn take_denials(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.read().denials)
    }

    pub fn clear(&self) {
        let mut read = self.read();
        *read = Read { offset: read.offset, ..Read::default() };
    }

    fn read(&self) -> MutexGuard<'_, Read> {
        let mut read = lock(&self.read);
        let mut file = BufReader::new(File::open(&self.path).expect("cannot open the audit log"));
        file.seek(SeekFrom::Start(read.offset)).expect("cannot read the audit log");
        let mut line = String::new();
        // A last line without its end is still being written.
        while file.read_line(&mut line).is_ok() && line.ends_with('\n') {
            read.offset += line.len() as u64;
            read.note(&serde_json::from_str(&std::mem::take(&mut line)).expect("the audit log is not JSON"));
        }
        read
    }
}

impl Read {
    fn note(&mut self, entry: &Value) {
        let request = parse(entry);
        let summary = format!("{} {}", request.verb, request.path.split('?').next().unwrap_or_default());
        let is_installed = items(&entry["user"]["groups"]).iter().any(|group| INSTALLED.contains(&text(group)));
        if is_installed && entry["annotations"]["authorization.k8s.io/decision"] == "forbid" {
            self.denials.insert(summary.clone());
        }
        if !READS.contains(&request.verb.as_str()) {
            self.writes.push(request);
        } else if request.resource == "secrets" {
            self.secret_reads.insert(summary);
        }
    }
}

fn parse(entry: &Value) -> KubeWrite {
    KubeWrite {
        user: text(&entry["user"]["username"]).into(),
        verb: text(&entry["verb"]).into(),
        resource: text(&entry["objectRef"]["resource"]).into(),
        path: text(&entry["requestURI"]).into(),
        status: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
        received: humantime::parse_rfc3339(text(&entry["requestReceivedTimestamp"]))
            .expect("the audit log has no time"),
    }
}
