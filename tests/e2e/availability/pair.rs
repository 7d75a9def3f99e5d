//! Two replicas on one bed, and the order of their writes.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use berth_simulator::Config;
use berth_testbed::json::text;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::sites::*;
use berth_testbed::{ApiServer, Berth, KubeWrite, eventually};

pub const LEASE: &str = "default/berth.berth.dev";
pub const WEB: &str = "shop/web";

/// It outlasts every wait of a test, as does the time between a standby's looks at it. So only a release that the
/// standby learns of by its watch ends it, and no stall of the machine does.
pub const LONG_LEASE: [&str; 2] = ["--lease-duration", "1h"];
/// The leader soon stops writing without a renewal, and still nobody takes over.
pub const SHORT_DEADLINE: [&str; 4] = ["--lease-duration", "1h", "--lease-renew-deadline", "5s"];

/// A scene with the Service `web`, whose controller takes part in the election.
pub async fn electing_scene() -> Scene {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.berth.omit_default("--no-leader-election");
    scene.service("shop", "web", 80, 1).await;
    scene
}

pub async fn holder(api: &ApiServer, lease: &str) -> String {
    text(&api.get("Lease", lease).await.unwrap_or_default()["spec"]["holderIdentity"]).to_owned()
}

/// The scene's own controller is the second.
pub struct Pair {
    pub first: Berth,
    scene: Scene,
    /// Of [`WEB`].
    pub certificate: String,
    aws_writes: Arc<Mutex<Vec<Write>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub at: SystemTime,
    pub by_first: bool,
    pub what: String,
}

impl From<KubeWrite> for Write {
    fn from(write: KubeWrite) -> Self {
        Self { at: write.received, by_first: write.user == ApiServer::REPLICA, what: write.to_string() }
    }
}

impl Deref for Pair {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Pair {
    /// The first leads and serves [`WEB`]. The second is not started.
    pub async fn led_with(flags: &[&str]) -> Self {
        let scene = electing_scene().await;
        let (first, certificate) = (scene.berth.replica(&scene.api), certificate(&scene));
        let pair = Self { first, scene, certificate, aws_writes: Arc::default() };
        let writes = pair.aws_writes.clone();
        pair.aws.observe(move |_, call| {
            let by_first = call.caller.starts_with(Berth::REPLICA_CALLER);
            let write = call.is_write.then(|| Write { at: SystemTime::now(), by_first, what: call.action.clone() });
            writes.lock().unwrap().extend(write);
        });
        pair.web().apply(&pair).await;
        pair.first.env("BERTH_LOG", "berth=debug").start(flags);
        until_routed(&pair, WEB, "/", "web").await;
        pair
    }

    pub fn web(&self) -> Ingress {
        ingress(WEB).zalando_certificate(&self.certificate)
    }

    pub async fn start_standby(&self, flags: &[&str]) {
        self.berth.start(flags);
        self.berth.expect_ready().await;
    }

    /// To AWS and to Kubernetes, but for the Lease, oldest first.
    pub fn writes(&self) -> Vec<Write> {
        let mut all = self.aws_writes.lock().unwrap().clone();
        all.extend(self.api.controller_writes().into_iter().map(Write::from));
        all.sort();
        all
    }

    /// Those that succeeded, oldest first.
    pub fn lease_writes(&self) -> Vec<Write> {
        let succeeded = self.api.lease_writes().into_iter().filter(|write| write.status < 300);
        let mut all: Vec<_> = succeeded.map(Write::from).collect();
        all.sort();
        all
    }

    /// When the second took the Lease.
    pub async fn takeover(&self) -> SystemTime {
        let taken = || async { self.lease_writes().into_iter().find(|write| !write.by_first) };
        eventually("the second takes the Lease", taken).await.at
    }

    /// Each replica has written, and only in its own term.
    pub async fn assert_took_turns(&self) {
        let (takeover, writes) = (self.takeover().await, self.writes());
        let strays: Vec<_> = writes.iter().filter(|write| write.by_first != (write.at < takeover)).collect();
        assert!(strays.is_empty(), "the Lease changed hands at {takeover:?}, and yet: {strays:#?}");
        assert!(writes.iter().any(|write| write.by_first) && writes.iter().any(|write| !write.by_first));
    }
}

/// Waits until the target group of this Service holds its pods and no others.
pub async fn until_registered(scene: &Scene, service: &str) {
    scene.expect_targets(service, scene.pods(service).iter().map(|pod| pod.address)).await;
}

/// Whether a rule of any load balancer has this prefix.
pub fn has_rule_for(scene: &Scene, prefix: &str) -> bool {
    let listeners = scene.aws.load_balancers().into_iter().flat_map(|one| one.listeners);
    listeners.flat_map(|listener| listener.rules).any(|rule| rule.paths.iter().any(|path| path == prefix))
}
