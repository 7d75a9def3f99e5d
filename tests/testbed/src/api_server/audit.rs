//! Reads the API server's audit log, which holds every write, every read of a Secret, and who made it.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::server::CONTROLLER;
use crate::json::text;
use crate::process::lock;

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
            {"level": "Metadata", "users": [CONTROLLER], "resources": [{"group": "", "resources": ["secrets"]}]},
        ],
    })
}

pub struct AuditLog {
    path: PathBuf,
    /// How far the file has been read, and what it held since the last `clear`.
    read: Mutex<(u64, Vec<KubeWrite>)>,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, read: Mutex::default() }
    }

    pub fn writes(&self) -> Vec<KubeWrite> {
        self.entries().into_iter().filter(|entry| !READS.contains(&entry.verb.as_str())).collect()
    }

    pub fn secret_reads(&self) -> BTreeSet<String> {
        let reads = self.entries().into_iter().filter(|entry| READS.contains(&entry.verb.as_str()));
        reads.map(|read| format!("{} {}", read.verb, read.path.split('?').next().unwrap_or_default())).collect()
    }

    fn entries(&self) -> Vec<KubeWrite> {
        let (offset, writes) = &mut *lock(&self.read);
        let mut file = BufReader::new(File::open(&self.path).expect("cannot open the audit log"));
        file.seek(SeekFrom::Start(*offset)).expect("cannot read the audit log");
        let mut line = String::new();
        // A last line without its end is still being written.
        while file.read_line(&mut line).is_ok() && line.ends_with('\n') {
            *offset += line.len() as u64;
            writes.push(parse(&std::mem::take(&mut line)));
        }
        writes.clone()
    }

    pub fn clear(&self) {
        self.entries();
        lock(&self.read).1.clear();
    }
}

fn parse(line: &str) -> KubeWrite {
    let entry: Value = serde_json::from_str(line).expect("the audit log is not JSON");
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
