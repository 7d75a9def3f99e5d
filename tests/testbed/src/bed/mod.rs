//! The usual setting of an end-to-end test: an API server, the simulator, a few workers and the controller.

mod crashes;
mod nodes;
mod permissions;
mod quiet;
mod traffic;
mod visit;
mod workloads;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use berth_simulator::{CertificateSpec, Config, HealthCheckType, Network, Server, Simulator};

pub use crashes::Fatal;
pub use nodes::Node;
pub(crate) use traffic::object;
pub use visit::{Answer, Visit};
pub use workloads::Pod;

use crate::{ApiServer, Berth, Imds};

const WORKERS: usize = 3;
const WRITES_SHOWN: usize = 40;

/// Objects are named by id: `namespace/name`.
pub struct Bed {
    /// It comes first so that it is killed before the API server goes back to the pool.
    pub berth: Berth,
    pub api: ApiServer,
    pub aws: Simulator,
    pub server: Server,
    pub network: Network,
    /// Every worker has it. It admits the other workers only.
    pub node_security_group: String,
    cluster: Mutex<Cluster>,
}

#[derive(Default)]
struct Cluster {
    nodes: Vec<Node>,
    workloads: BTreeMap<String, workloads::Workload>,
    proxy_port: Option<u16>,
}

impl Bed {
    pub const CLUSTER_ID: &str = "playground";
    pub const CLUSTER_TAG: (&str, &str) = ("kubernetes.io/cluster/playground", "owned");
    pub const STACK: &str = "playground-stack";
    pub const AUTO_SCALING_GROUP: &str = "playground-workers";

    /// A bed on a [quick](Config::quick) simulator, with `berth run` started with these flags.
    pub async fn start(binary: impl Into<PathBuf>, flags: &[&str]) -> Self {
        let bed = Self::new(binary, Config::quick()).await;
        bed.berth.start(flags);
        bed
    }

    /// A bed whose controller is not started yet. It will be given `--cluster-id` and `--vpc-id`.
    pub async fn new(binary: impl Into<PathBuf>, config: Config) -> Self {
        let berth = Berth::new(binary);
        let api = ApiServer::lease().await;
        berth.use_cluster(&api).await;
        let aws = Simulator::new(config);
        let server = aws.serve().await.expect("cannot serve the simulator");
        let network = aws.add_network(&[Self::CLUSTER_TAG]);
        berth.use_aws(&server.endpoint(), &aws.config().region);
        berth.set_default("--cluster-id", Self::CLUSTER_ID).set_default("--vpc-id", &network.vpc);

        let node_security_group = aws.add_security_group(&network.vpc, "nodes", &[Self::CLUSTER_TAG]);
        aws.allow(&node_security_group, 0..=u16::MAX, &node_security_group);
        aws.add_auto_scaling_group(Self::AUTO_SCALING_GROUP, HealthCheckType::Ec2, &[Self::CLUSTER_TAG]);
        let bed = Self { berth, api, aws, server, network, node_security_group, cluster: Mutex::default() };
        bed.restrict_to_the_iam_policies();
        for _ in 0..WORKERS {
            bed.add_node().await;
        }
        bed
    }

    /// Runs a command that reads this cluster and account, and has to succeed.
    pub async fn live(&self, arguments: &[&str]) -> String {
        let site = ["--cluster-id", Self::CLUSTER_ID, "--vpc-id", &self.network.vpc, "--aws-calls-per-second", "5000"];
        self.berth.command(&[arguments, &site].concat()).await.success()
    }

    /// From its next start, the controller gets no `--cluster-id` or `--vpc-id`, and runs on the first worker.
    /// Keep the result for as long as it may ask.
    #[must_use]
    pub async fn use_metadata(&self) -> Imds {
        let imds = Imds::start(&self.nodes()[0].instance.id, &self.aws.config().region).await;
        self.berth.use_metadata(&imds).omit_default("--cluster-id").omit_default("--vpc-id");
        imds
    }

    /// Adds the security group that a Zalando stack has for its load balancers, and returns its id.
    /// It admits everyone to port 443, and the workers admit it to `proxy_port`.
    pub fn add_stack_security_group(&self, proxy_port: u16) -> String {
        let tags = [("aws:cloudformation:logical-id", "IngressLoadBalancerSecurityGroup"), ("Name", Self::STACK)];
        let group = self.aws.add_security_group(&self.network.vpc, "ingress", &tags);
        self.aws.allow(&group, 443..=443, "0.0.0.0/0");
        self.aws.allow(&self.node_security_group, proxy_port..=proxy_port, &group);
        group
    }

    /// Adds a certificate for these names to ACM, and returns its ARN.
    pub fn certificate(&self, names: &[&str]) -> String {
        self.aws.add_certificate(CertificateSpec::new(names.iter().copied()))
    }

    /// Makes a wait fail at once, rather than at its limit, if the controller has ended by itself or lacks a
    /// permission.
    fn assert_no_crash(&self) {
        if let Some(status) = self.berth.exit_status() {
            panic!("berth has ended ({status})");
        }
        self.assert_nothing_denied();
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return self.assert_nothing_denied();
        }
        // The simulator panics on every use once an observer has, and a panic that left here would abort all tests.
        let aws = std::panic::AssertUnwindSafe(&self.aws);
        let writes = std::panic::catch_unwind(move || aws.writes()).unwrap_or_default();
        eprintln!("---- the last writes to AWS ----");
        writes[writes.len().saturating_sub(WRITES_SHOWN)..].iter().for_each(|call| eprintln!("{call}"));
    }
}
