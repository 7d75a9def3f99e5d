//! Shows what the controller made of the manifests, with commands that the user can repeat.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use berth_simulator::{Echo, Protocol, Request};
use berth_testbed::json::{condition, id_of, text};
use berth_testbed::{Bed, eventually_within, scratch_folder, tool};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::manifests::Applied;
use crate::probes::url;
use crate::routes::{Route, routes};
use crate::services;

const PATIENCE: Duration = Duration::from_secs(120);
const LOG_LINES_SHOWN: usize = 20;

pub fn heading(text: &str) {
    println!("\n== {text}");
}

pub struct Tour<'a> {
    bed: &'a Bed,
    folder: TempDir,
}

impl<'a> Tour<'a> {
    pub fn new(bed: &'a Bed) -> anyhow::Result<Self> {
        let tour = Self { bed, folder: scratch_folder() };
        std::fs::write(tour.authority(), bed.aws.ca_pem())?;
        Ok(tour)
    }

    /// Returns whether every object was applied and every route served.
    pub async fn show(&self, applied: &Applied) -> anyhow::Result<bool> {
        let Applied { ingresses, rejected, .. } = applied;
        println!("Waiting for the load balancers and for healthy targets...");
        // Whatever is still undecided at the limit is reported below.
        eventually_within(PATIENCE, "every Ingress is served or refused", || self.is_decided(ingresses)).await.ok();
        eventually_within(PATIENCE, "every Service is", || services::are_decided(self.bed, applied)).await.ok();
        if !self.bed.berth.is_running() {
            return Err(self.until_crash().await);
        }
        self.bed.settle().await;

        heading("The load balancers, in the simulated AWS");
        self.kubectl(&["get", "mlb"]).await?;
        println!();
        self.kubectl(&["get", "placements", "-A"]).await?;

        heading("A request for each route");
        println!("--connect-to stands in for DNS: it sends curl to the loopback port of a simulated listener.");
        println!("A pod answers with the name of its Service, as \"backend\", and with what it was asked.");

        let mut unserved = rejected.clone();
        for ingress in ingresses {
            println!("\nIngress {}", id_of(ingress));
            if self.try_ingress(ingress).await? {
                let placement = self.bed.placement(&id_of(ingress)).await.unwrap_or_default();
                condition(&placement, "Warned").inspect(|it| println!("Berth warns: {}", text(&it["message"])));
            } else {
                println!("NOT SERVED as written. Berth says:");
                self.bed.explain(&id_of(ingress)).await.iter().for_each(|line| println!("  {line}"));
                unserved.push(format!("Ingress {}", id_of(ingress)));
            }
        }
        unserved.extend(services::show(self.bed, applied).await);
        match unserved.is_empty() {
            true => heading("Everything is served"),
            false => heading(&format!("Not served: {}", unserved.join(", "))),
        }
        if !unserved.is_empty() {
            let log = self.bed.berth.log();
            let complaints = log.lines().filter(|line| line.contains("WARN") || line.contains("ERROR"));
            complaints.take(LOG_LINES_SHOWN).for_each(|line| println!("{line}"));
        }
        Ok(unserved.is_empty())
    }

    pub fn invite(&self) -> anyhow::Result<()> {
        let kubectl = tool("kubectl")?;
        let tools = kubectl.parent().context("the tools have no folder")?;
        heading("Look around from another terminal");
        println!("export KUBECONFIG={}", quoted(&self.bed.api.kubeconfig().to_string_lossy()));
        println!("export PATH={}:\"$PATH\"", quoted(&tools.to_string_lossy()));
        println!("kubectl get mlb,placements,ingresses -A");
        let (endpoint, region) = (self.bed.server.endpoint(), self.bed.aws.config().region);
        println!("export AWS_ENDPOINT_URL={endpoint} AWS_REGION={region} AWS_EC2_METADATA_DISABLED=true");
        println!("export AWS_ACCESS_KEY_ID=VISITOR AWS_SECRET_ACCESS_KEY=made-up");
        println!("berth doctor --cluster-id {} --vpc-id {}", berth_testbed::Bed::CLUSTER_ID, self.bed.network.vpc);
        println!("tail -f {}", quoted(&self.bed.berth.log_path().to_string_lossy()));
        println!("\nEdits to Ingresses take effect at once. Only the Services above have pods.");
        println!("Ctrl-C stops everything, and removes it.");
        Ok(())
    }

    pub async fn until_crash(&self) -> anyhow::Error {
        loop {
            if let Some(status) = self.bed.berth.exit_status() {
                return anyhow!("berth ended ({status}):\n{}", self.log());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn is_decided(&self, ingresses: &[Value]) -> bool {
        for ingress in ingresses {
            let placement = self.bed.placement(&id_of(ingress)).await.unwrap_or_default();
            let served = |(route, request): &(Route, Request)| route.is_served(&self.bed.aws, request);
            let served = self.requests(ingress).await.is_some_and(|requests| requests.iter().all(served));
            if !served && placement["status"]["state"] != "Refused" {
                return !self.bed.berth.is_running();
            }
        }
        true
    }

    /// `None` while the Ingress has no load balancer to send them to.
    async fn requests(&self, ingress: &Value) -> Option<Vec<(Route, Request)>> {
        let load_balancer = self.bed.aws.load_balancer(&self.bed.published(&id_of(ingress)).await?)?;
        let with_request = |route: Route| route.request(&self.bed.aws, &load_balancer).map(|request| (route, request));
        routes(ingress).into_iter().filter(|route| route.unprobed.is_none()).map(with_request).collect()
    }

    async fn try_ingress(&self, ingress: &Value) -> anyhow::Result<bool> {
        let Some(requests) = self.requests(ingress).await else {
            return Ok(false);
        };
        for route in routes(ingress) {
            route.unprobed.inspect(|why| println!("No request is made for {}{}: {why}.", route.host, route.path));
        }
        let mut served = true;
        for (route, request) in requests {
            let answer = self.curl(&request, route.status.is_some()).await?;
            println!("{}", answer.trim_end());
            let is_right = match route.status {
                Some(_) => route.is_served(&self.bed.aws, &request),
                None => serde_json::from_str(&answer).is_ok_and(|echo: Echo| route.is_answered_by(&echo.backend)),
            };
            if !is_right {
                println!("{}", route.expectation());
                served = false;
            }
        }
        Ok(served)
    }

    /// Prints a curl command, and returns its output or the reason why there is none.
    async fn curl(&self, request: &Request, with_head: bool) -> anyhow::Result<String> {
        if let Some(client) = request.client {
            println!("Its source ranges keep curl out, so the simulator asks for {} from {client}:", url(request));
            let answer = self.bed.aws.send(request).await;
            return Ok(answer.map_or_else(|unreachable| format!("No answer: {unreachable}"), |answer| answer.body));
        }
        let socket = self.bed.server.listener_address(&request.dns_name, request.port)?;
        let mut arguments =
            ["-sS", "--noproxy", "*", "--connect-to", &format!("::{socket}")].map(str::to_owned).to_vec();
        match (request.protocol, request.verify) {
            (Protocol::Https, true) => arguments.extend(["--cacert".into(), self.authority().display().to_string()]),
            (Protocol::Https, false) => arguments.push("--insecure".into()),
            _ => {}
        }
        arguments.extend(request.path.contains(['[', '{']).then(|| "--globoff".into()));
        arguments.extend(with_head.then(|| "-i".into()));
        if request.method != "GET" {
            arguments.extend(["-X".into(), request.method.clone()]);
        }
        arguments.extend(request.headers.iter().flat_map(|(name, value)| ["-H".into(), format!("{name}: {value}")]));
        arguments.push(url(request));
        println!("$ curl {}", arguments.iter().map(|argument| quoted(argument)).collect::<Vec<_>>().join(" "));

        if let Err(unreachable) = self.bed.aws.resolve(request) {
            return Ok(format!("No answer: {unreachable}"));
        }
        match Command::new("curl").args(&arguments).kill_on_drop(true).output().await {
            Ok(output) => Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()),
            Err(error) => {
                println!("(cannot run curl: {error}; asking the simulator directly)");
                Ok(self.bed.aws.send(request).await?.body)
            }
        }
    }

    async fn kubectl(&self, arguments: &[&str]) -> anyhow::Result<()> {
        println!("$ kubectl {}", arguments.join(" "));
        let mut command = Command::new(tool("kubectl")?);
        command.args(arguments).env_clear().env("HOME", self.folder.path());
        let status = command.env("KUBECONFIG", self.bed.api.kubeconfig()).kill_on_drop(true).status().await?;
        anyhow::ensure!(status.success(), "kubectl failed ({status})");
        Ok(())
    }

    fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    fn log(&self) -> String {
        self.bed.berth.last_log_lines(LOG_LINES_SHOWN)
    }
}

/// As one word of a shell command.
fn quoted(word: &str) -> String {
    let plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:=".contains(it));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
