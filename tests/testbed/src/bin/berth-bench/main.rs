//! `make bench`: what a controller spends in calls, time and memory, on a real API server and a simulated AWS.
//!
//! A [`fleet`] is the cluster and its account. Each stage adds rows to a [`table`].

mod changes;
mod fleet;
mod large;
mod planning;
mod scale;
mod table;

use std::path::PathBuf;

use anyhow::ensure;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    /// The calls that one change takes.
    Changes,
    /// The first build, idling and restarts of 1,000 Ingresses.
    Scale,
    /// Latencies and memory with many more.
    Large,
    /// `berth plan` and the default policy, with no cluster.
    Planning,
}

/// Measures Berth or another controller. AWS is simulated, and everything listens on loopback only.
#[derive(Parser)]
struct Options {
    #[arg(long, value_delimiter = ',', default_value = "changes,scale,large,planning")]
    stages: Vec<Stage>,
    /// How many Ingresses the stage `large` has.
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u16).range(200..=10_000))]
    large: u16,
    /// Has the stage `scale` build with no rate limits, and leave that row out.
    #[arg(long)]
    quick_build: bool,
    /// Target groups of others in the account.
    #[arg(long, default_value_t = 0)]
    unrelated: usize,
    /// A shell command to run in place of `berth run`. It gets KUBECONFIG, AWS_ENDPOINT_URL, CLUSTER_ID and VPC_ID.
    #[arg(long)]
    command: Option<String>,
    #[arg(long, default_value = "berth")]
    ingress_class: String,
    /// By default, the one beside this program.
    #[arg(long)]
    berth: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let binary = options.berth.clone().unwrap_or(std::env::current_exe()?.with_file_name("berth"));
    ensure!(binary.is_file(), "{} is missing: run `make bench`", binary.display());
    table::heading();
    for stage in &options.stages {
        match stage {
            Stage::Changes => changes::measure(&options, &binary).await?,
            Stage::Scale => scale::measure(&options, &binary).await?,
            Stage::Large => large::measure(&options, &binary).await?,
            Stage::Planning => planning::measure(&binary)?,
        }
    }
    Ok(())
}
