//! A real etcd and kube-apiserver, lent to one test at a time.
//!
//! There is no controller manager, scheduler or kubelet: nothing is garbage-collected, and tests write Nodes, Pods
//! and EndpointSlices themselves.

mod access;
mod audit;
mod kinds;
mod objects;
mod server;
mod wipe;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use anyhow::Context;
use http::Method;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use audit::KubeWrite;
pub use objects::documents;
use server::{ADMIN, CONTROLLER, REPLICA, RUNS, Server};

use crate::process::lock;

/// Each server takes a few hundred megabytes.
static ROOM: Semaphore = Semaphore::const_new(4);
static IDLE: Mutex<Vec<Arc<Server>>> = Mutex::new(Vec::new());

thread_local! {
    /// A test's servers share one place. Otherwise four tests that each want a second would wait for ever.
    static OWN_ROOM: RefCell<Weak<SemaphorePermit<'static>>> = const { RefCell::new(Weak::new()) };
}

const JSON: &str = "application/json";

/// A leased API server. Its helpers act as an administrator.
///
/// They take a kind as kubectl does (`Ingress`, `ingresses`, `mlb`), and an id that is `namespace/name` or `name`.
/// A namespaced object without a namespace is in `default`.
pub struct ApiServer {
    server: Arc<Server>,
    client: kube::Client,
    denied: Mutex<Vec<access::Denial>>,
    expects_denials: AtomicBool,
    _room: Arc<SemaphorePermit<'static>>,
}

impl ApiServer {
    /// The [`KubeWrite::user`] of a second replica of the controller.
    pub const REPLICA: &str = REPLICA;

    /// A server that holds nothing of an earlier test but its CRDs. Dropping it hands it back, so stop whatever
    /// writes to it first.
    pub async fn lease() -> Self {
        Self::try_lease().await.unwrap_or_else(|error| panic!("{error:#}"))
    }

    pub async fn try_lease() -> anyhow::Result<Self> {
        let room = match OWN_ROOM.with_borrow(Weak::upgrade) {
            Some(room) => room,
            None => Arc::new(ROOM.acquire().await?),
        };
        OWN_ROOM.set(Arc::downgrade(&room));
        let idle = std::iter::from_fn(|| lock(&IDLE).pop()).find(|server| server.is_running());
        let server = match idle {
            Some(server) => server,
            None => Arc::new(Server::start().await?),
        };
        // A client belongs to the runtime that made it, and each test has its own.
        let client = server.client(ADMIN).await?;
        let api = Self { server, client, denied: Mutex::default(), expects_denials: false.into(), _room: room };
        api.wipe().await.context("cannot wipe the API server")?;
        api.allow_all().await;
        api.server.audit.clear();
        Ok(api)
    }

    /// An administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig(ADMIN)
    }

    /// A client for the controller's user, whose writes are logged and who can be [denied](Self::deny) a verb.
    pub async fn controller_client(&self) -> kube::Client {
        self.server.client(CONTROLLER).await.expect("cannot make a client")
    }

    pub fn controller_kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig(CONTROLLER)
    }

    /// The controller's user, with no more rights than the chart gives.
    pub(crate) fn run_kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig(RUNS)
    }

    pub(crate) fn replica_kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig(REPLICA)
    }

    /// Kills kube-apiserver, and leaves etcd running.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Starts it anew at the same address. A watch that resumes from before the latest write is then told that it has
    /// expired.
    pub async fn restart(&self) {
        self.expects_denials.store(true, Ordering::Relaxed);
        self.server.restart(&[]).await.unwrap_or_else(|error| panic!("{error:#}"));
    }

    /// Restarts it with MutatingAdmissionPolicies, which this version has switched off. Call it before anything connects.
    pub async fn enable_mutating_policies(&self) {
        let flags = [
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ];
        self.server.restart(&flags).await.unwrap_or_else(|error| panic!("{error:#}"));
    }

    /// What either replica of the controller has tried to write to Leases during this lease, oldest first.
    pub fn lease_writes(&self) -> Vec<KubeWrite> {
        let counts = |write: &KubeWrite| write.user != ADMIN && write.resource == "leases";
        self.server.audit.writes().into_iter().filter(counts).collect()
    }

    /// What either replica of the controller has tried to write during this lease, oldest first.
    /// Writes to Leases are left out: a leader renews its own even when there is nothing to do.
    pub fn controller_writes(&self) -> Vec<KubeWrite> {
        let counts = |write: &KubeWrite| write.user != ADMIN && write.resource != "leases";
        self.server.audit.writes().into_iter().filter(counts).collect()
    }

    /// Each way in which the controller's user has tried to read Secrets during this lease, as `verb path`.
    pub fn controller_secret_reads(&self) -> BTreeSet<String> {
        self.server.audit.secret_reads()
    }

    pub(crate) fn is_working(&self) -> bool {
        self.server.is_working()
    }

    async fn read(&self, path: &str) -> kube::Result<Option<Value>> {
        if_present(self.send(Method::GET, path, JSON, None).await)
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> kube::Result<Value> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.client.request(request.body(body).map_err(kube::Error::HttpError)?).await
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        lock(&IDLE).push(self.server.clone());
    }
}

fn if_present(reply: kube::Result<Value>) -> kube::Result<Option<Value>> {
    match reply {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some),
    }
}
