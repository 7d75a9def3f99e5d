//! `berth policy`: the author's and the operator's tools.

mod approve;
mod build;
mod inspect;
mod language;
mod load;
mod new;
mod push;
mod test;

use clap::Subcommand;

use crate::cli::examples;

#[derive(Subcommand)]
pub enum Command {
    /// Start a policy: a project with the SDK, an example and its tests
    #[command(after_help = examples(&["berth policy new by-team --lang python"]))]
    New(new::Arguments),
    /// Compile a project into a policy, and check that it loads
    #[command(after_help = examples(&["berth policy build by-team", "berth policy build -o by-team.wasm"]))]
    Build(build::Arguments),
    /// Run a policy on cases and on generated clusters, under the limits of `berth run`
    #[command(after_help = examples(&["berth policy test policy.wasm cases.yaml", "berth policy test builtin:pack"]))]
    Test(test::Arguments),
    /// Show a policy's name, version, digest, size and settings
    #[command(after_help = examples(&["berth policy inspect policy.wasm"]))]
    Inspect(inspect::Arguments),
    /// Publish a policy in an OCI registry, and print its reference by digest
    #[command(after_help = examples(&["berth policy push policy.wasm oci://registry.example.com/by-team:0.1.0"]))]
    Push(push::Arguments),
    /// Let the plan that waits for approval go ahead
    #[command(after_help = examples(&["berth policy approve --show", "berth policy approve"]))]
    Approve(approve::Arguments),
}

pub async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New(arguments) => new::create(arguments),
        Command::Build(arguments) => tokio::task::block_in_place(|| build::build(arguments)),
        Command::Test(arguments) => test::test(arguments).await,
        Command::Inspect(arguments) => inspect::inspect(arguments).await,
        Command::Push(arguments) => push::push(arguments).await,
        Command::Approve(arguments) => approve::approve(arguments).await,
    }
}

fn size(bytes: usize) -> String {
    match bytes < 1 << 20 {
        true => format!("{} KiB", bytes.div_ceil(1 << 10)),
        false => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}
