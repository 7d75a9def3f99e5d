//! Starts etcd and kube-apiserver.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tempfile::TempDir;

use super::audit::{self, AuditLog};
use super::kinds::Kind;
use crate::process::{Process, free_port, guarded, lock, scratch_folder, tool, with_retries};

pub const ADMIN: &str = "admin";
pub const CONTROLLER: &str = "berth";
pub const REPLICA: &str = "berth-replica";
/// The controller's user has a token in each of these groups, which are also the names of its roles.
pub const COMMANDS: &str = "testbed-commands";
pub const RUNS: &str = "testbed-runs";
/// A user and a group, by the name of their kubeconfig.
const LOGINS: [(&str, &str, &str); 4] = [
    (ADMIN, ADMIN, "system:masters"),
    (CONTROLLER, CONTROLLER, COMMANDS),
    (RUNS, CONTROLLER, RUNS),
    (REPLICA, REPLICA, "system:masters"),
];

const API_SERVER_FLAGS: &[&str] = &[
    "--advertise-address=127.0.0.1",
    "--audit-log-maxsize=10000",
    "--audit-log-path=audit.log",
    "--audit-policy-file=audit-policy.json",
    "--authorization-mode=RBAC",
    "--bind-address=127.0.0.1",
    // Both wait for the controller manager: one for service accounts, the other to take its taint off a new Node.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--enable-priority-and-fairness=false",
    "--endpoint-reconciler-type=none",
    "--profiling=false",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=public.pem",
    "--service-account-signing-key-file=key.pem",
    "--service-cluster-ip-range=172.20.0.0/16",
    "--tls-cert-file=certificate.pem",
    "--tls-private-key-file=key.pem",
    "--token-auth-file=tokens.csv",
];

pub struct Server {
    api_server: Mutex<Arc<Process>>,
    /// Those that differ between servers.
    flags: Mutex<Vec<String>>,
    etcd: Process,
    folder: TempDir,
    pub audit: AuditLog,
    /// As last discovered.
    pub kinds: Mutex<Vec<Kind>>,
}

impl Server {
    pub async fn start() -> anyhow::Result<Self> {
        // With two providers linked in, rustls panics unless one is chosen. An error means that one already is.
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        with_retries(Self::start_once).await
    }

    async fn start_once() -> anyhow::Result<Self> {
        let folder = scratch_folder();
        let (etcd, etcd_url) = start_etcd(folder.path()).await?;
        let port = free_port();
        write_credentials(folder.path(), port)?;
        fs::write(folder.path().join("audit-policy.json"), audit::policy(&[ADMIN, CONTROLLER, REPLICA]).to_string())?;

        let flags = vec![format!("--etcd-servers={etcd_url}"), format!("--secure-port={port}")];
        let api_server = Mutex::new(spawn_api_server(folder.path(), &flags)?);
        let audit = AuditLog::new(folder.path().join("audit.log"));
        let server = Self { api_server, flags: Mutex::new(flags), etcd, folder, audit, kinds: Mutex::default() };
        server.until_ready().await?;
        Ok(server)
    }

    pub fn stop(&self) {
        lock(&self.api_server).kill();
    }

    /// The flags stay for good.
    pub async fn restart(&self, more_flags: &[&str]) -> anyhow::Result<()> {
        lock(&self.flags).extend(more_flags.iter().map(ToString::to_string));
        with_retries(async || {
            self.stop();
            *lock(&self.api_server) = spawn_api_server(self.folder.path(), &lock(&self.flags))?;
            self.until_ready().await
        })
        .await
    }

    async fn until_ready(&self) -> anyhow::Result<()> {
        let (client, process) = (self.client(ADMIN).await?, lock(&self.api_server).clone());
        let answers = async |path: &str| match http::Request::get(path).body(Vec::new()) {
            Ok(request) => client.request_text(request).await.is_ok(),
            Err(_) => false,
        };
        // The system namespaces are made in the background, and `default` is the last of them.
        let is_ready = async || answers("/readyz").await && answers("/api/v1/namespaces/default").await;
        process.until_ready("kube-apiserver", is_ready).await
    }

    pub fn is_running(&self) -> bool {
        self.etcd.status().is_none() && lock(&self.api_server).status().is_none()
    }

    pub fn is_working(&self) -> bool {
        self.api_server.lock().unwrap().is_working()
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        kubeconfig_path(self.folder.path(), user)
    }

    pub async fn client(&self, user: &str) -> anyhow::Result<kube::Client> {
        let file = Kubeconfig::read_from(self.kubeconfig(user))?;
        let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config.try_into()?)
    }
}

fn spawn_api_server(folder: &Path, flags: &[String]) -> anyhow::Result<Arc<Process>> {
    let mut command = guarded(&tool("kube-apiserver")?, None);
    command.current_dir(folder).args(API_SERVER_FLAGS).args(flags);
    // Collecting garbage less often saves a good part of the processor time that a start takes.
    command.env("GOGC", "200");
    Ok(Arc::new(Process::spawn(&mut command, &folder.join("kube-apiserver.log"))?))
}

async fn start_etcd(folder: &Path) -> anyhow::Result<(Process, String)> {
    let (port, peer_url) = (free_port(), format!("http://127.0.0.1:{}", free_port()));
    let url = format!("http://127.0.0.1:{port}");
    let mut command = guarded(&tool("etcd")?, None);
    command.current_dir(folder).args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=warn"]);
    command.args(["--heartbeat-interval=20", "--election-timeout=100"]);
    command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
    command.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url]);
    command.arg(format!("--initial-cluster=default={peer_url}"));
    let etcd = Process::spawn(&mut command, &folder.join("etcd.log"))?;
    etcd.until_ready("etcd", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await?;
    Ok((etcd, url))
}

fn kubeconfig_path(folder: &Path, user: &str) -> PathBuf {
    folder.join(format!("{user}.kubeconfig"))
}

fn write_credentials(folder: &Path, port: u16) -> anyhow::Result<()> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(folder.join("certificate.pem"), identity.cert.pem())?;
    fs::write(folder.join("key.pem"), identity.signing_key.serialize_pem())?;
    fs::write(folder.join("public.pem"), identity.signing_key.public_key_pem())?;

    let mut tokens = String::new();
    for (login, user, group) in LOGINS {
        let token = random_token()?;
        tokens += &format!("{token},{user},{user},{group}\n");
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "testbed",
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": user}}],
            "users": [{"name": user, "user": {"token": token}}],
            "clusters": [{"name": "testbed", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": BASE64_STANDARD.encode(identity.cert.pem()),
            }}],
        });
        fs::write(kubeconfig_path(folder, login), format!("{kubeconfig:#}"))?;
    }
    Ok(fs::write(folder.join("tokens.csv"), tokens)?)
}

fn random_token() -> std::io::Result<String> {
    let mut bytes = [0; 18];
    fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
