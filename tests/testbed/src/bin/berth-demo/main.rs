//! `make demo`: the real controller and a real API server, on a simulated AWS.

mod manifests;
mod needs;
mod probes;
mod routes;
mod services;
mod tour;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use berth_testbed::{Bed, tool};
use clap::Parser;

/// Runs Berth on this machine, against a real Kubernetes API server and a simulated AWS.
#[derive(Parser)]
struct Options {
    /// A file, or a folder of YAML and JSON files, to apply.
    #[arg(long)]
    manifests: PathBuf,
    /// The policy, as for `berth run --policy`.
    #[arg(long)]
    policy: Option<String>,
    /// Exit at the end, with status 1 if something was not served.
    #[arg(long)]
    once: bool,
    /// The controller's binary. By default, the one beside this program.
    #[arg(long)]
    berth: Option<PathBuf>,
    /// Further flags for `berth run`.
    #[arg(last = true)]
    flags: Vec<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = tokio::select! {
        outcome = run(&options) => outcome,
        _ = tokio::signal::ctrl_c() => Ok(!options.once),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether everything was served.
async fn run(options: &Options) -> anyhow::Result<bool> {
    let objects = manifests::read(&options.manifests)?;
    let binary = options.berth.clone().unwrap_or(std::env::current_exe()?.with_file_name("berth"));
    ensure!(binary.is_file(), "{} is missing: run `make build`", binary.display());
    ["etcd", "kube-apiserver", "kubectl"].into_iter().try_for_each(|name| tool(name).map(drop))?;

    println!("Berth and the Kubernetes API server are real here. AWS is SIMULATED, and the pods are stand-ins.");
    println!("No AWS account is used, and everything listens on loopback only.");
    tour::heading(&format!("Starting, and applying {}", options.manifests.display()));
    let bed = Bed::new(binary, needs::account(&objects)).await;
    let applied = manifests::apply(&bed, objects).await;
    let has_claims = !applied.ingresses.is_empty() || applied.balanced().next().is_some();
    ensure!(
        has_claims,
        "{} holds no Ingress that could be applied, and no Service with a loadBalancerClass",
        options.manifests.display()
    );
    needs::supply(&bed, &applied, &options.flags).await;

    let mut flags = needs::class_flags(&applied.ingresses);
    flags.extend(applied.services.iter().filter_map(services::flag).collect::<BTreeSet<_>>());
    flags.extend(options.policy.iter().map(|policy| format!("--policy={policy}")));
    flags.extend(options.flags.iter().cloned());
    tour::heading(&format!("Running berth run {}", flags.join(" ")));
    bed.berth.start(&flags.iter().map(String::as_str).collect::<Vec<_>>());

    let tour = tour::Tour::new(&bed)?;
    let served = tour.show(&applied).await?;
    if options.once {
        return Ok(served);
    }
    tour.invite()?;
    Err(tour.until_crash().await)
}
