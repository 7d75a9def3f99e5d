//! moto, an AWS mock that others wrote, as a second opinion beside the simulator.

mod cluster;
mod picture;
mod proxy;
mod zones;

use std::sync::{Arc, Mutex};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use tempfile::TempDir;

pub use cluster::MotoCluster;
pub use picture::{MotoLoadBalancer, MotoTargetGroup, Picture};
pub use proxy::MotoCall;

use crate::loopback::{self, HttpServer};
use crate::process::{Process, free_port, guarded, lock, scratch_folder, tool, with_retries};

/// A moto server behind a proxy. The SDK clients here go round the proxy, so their calls neither count nor fail.
pub struct Moto {
    pub acm: aws_sdk_acm::Client,
    pub autoscaling: aws_sdk_autoscaling::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub elb: aws_sdk_elasticloadbalancingv2::Client,
    pub route53: aws_sdk_route53::Client,
    proxy: HttpServer,
    state: Arc<Mutex<proxy::State>>,
    _server: Process,
    _folder: TempDir,
}

impl Moto {
    pub const REGION: &str = "eu-central-1";

    pub async fn start() -> Self {
        let folder = scratch_folder();
        let client = loopback::client([]).pool_max_idle_per_host(0).build().expect("cannot make an HTTP client");
        let started = with_retries(async || {
            let port = free_port().to_string();
            let mut command = guarded(&tool("moto_server")?, None);
            command.args(["-H", "127.0.0.1", "-p", &port]).env("HOME", folder.path());
            command.env("AWS_EC2_METADATA_DISABLED", "true").env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
            let server = Process::spawn(&mut command, &folder.path().join("moto.log"))?;
            let url = format!("http://127.0.0.1:{port}");
            server.until_ready("moto", async || client.get(format!("{url}/moto-api/")).send().await.is_ok()).await?;
            Ok((server, url))
        });
        let (server, url) = started.await.unwrap_or_else(|error| panic!("{error:#}"));

        let direct = sdk_config(&url).await;
        let state = Arc::new(Mutex::default());
        let upstream = proxy::Proxy { url, client, state: Arc::clone(&state) };
        Self {
            acm: aws_sdk_acm::Client::new(&direct),
            autoscaling: aws_sdk_autoscaling::Client::new(&direct),
            ec2: aws_sdk_ec2::Client::new(&direct),
            elb: aws_sdk_elasticloadbalancingv2::Client::new(&direct),
            route53: aws_sdk_route53::Client::new(&direct),
            proxy: HttpServer::start(move |request| upstream.clone().answer(request)).await,
            state,
            _server: server,
            _folder: folder,
        }
    }

    /// The proxy: the value for `AWS_ENDPOINT_URL`.
    pub fn endpoint(&self) -> String {
        self.proxy.url()
    }

    /// SDK settings that go through the proxy.
    pub async fn sdk_config(&self) -> SdkConfig {
        sdk_config(&self.endpoint()).await
    }

    /// Every call that reached the proxy, oldest first.
    pub fn calls(&self) -> Vec<MotoCall> {
        lock(&self.state).calls.clone()
    }

    /// The writes among them, even those that moto refused.
    pub fn writes(&self) -> Vec<MotoCall> {
        self.calls().into_iter().filter(|call| call.is_write).collect()
    }
}

async fn sdk_config(endpoint: &str) -> SdkConfig {
    let loader = aws_config::defaults(BehaviorVersion::latest()).empty_test_environment().test_credentials();
    loader.region(Region::new(Moto::REGION)).endpoint_url(endpoint).load().await
}
