//! A real OCI registry (CNCF Distribution) on loopback.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use crate::process::{Process, guarded, read_text, scratch_folder, tool};

/// [`Registry::USER`], and the user of ECR's tokens, each with [`Registry::PASSWORD`].
const HTPASSWD: &str = "tester:$2b$04$DI6vHlYh8etQFA6vWMeyjeE7jktRtcnJe1T4uHzB6rO2jDZZ9t7vK
AWS:$2b$04$DI6vHlYh8etQFA6vWMeyjeE7jktRtcnJe1T4uHzB6rO2jDZZ9t7vK";

pub struct Registry {
    process: Process,
    folder: TempDir,
    address: String,
}

impl Registry {
    pub const USER: &str = "tester";
    pub const PASSWORD: &str = "open-sesame";

    pub async fn start(with_password: bool) -> Self {
        let folder = scratch_folder();
        let file = |name| folder.path().join(name);
        let mut config = json!({
            "version": 0.1,
            "http": {"addr": "127.0.0.1:0"},
            "storage": {"filesystem": {"rootdirectory": file("storage")}},
        });
        if with_password {
            fs::write(file("htpasswd"), HTPASSWD).expect("cannot write a temporary file");
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": file("htpasswd")}});
        }
        fs::write(file("config"), config.to_string()).expect("cannot write a temporary file");

        let program = tool("docker-registry").unwrap_or_else(|error| panic!("{error:#}"));
        let process = Process::spawn(guarded(&program, None).arg("serve").arg(file("config")), &file("log"));
        let process = process.expect("cannot start the registry");
        let address = || Some(read_text(&file("log")).split_once("listening on ")?.1.split_once('"')?.0.to_owned());
        let started = process.until_ready("the registry", async || address().is_some()).await;
        started.unwrap_or_else(|error| panic!("{error:#}"));
        let address = address().expect("it is in the log");
        Self { process, folder, address }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// A `.dockerconfigjson` for this registry.
    pub fn docker_config(&self, password: &str) -> String {
        json!({"auths": {&self.address: {"username": Self::USER, "password": password}}}).to_string()
    }

    /// Where it keeps what was pushed.
    pub fn storage(&self) -> PathBuf {
        self.folder.path().join("storage")
    }

    pub fn stop(&self) {
        self.process.kill();
    }
}
