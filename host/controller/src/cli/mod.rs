//! The command line.

mod flags;
mod layers;
#[cfg(test)]
mod reference;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
pub use flags::{Flags, Preset};
pub(crate) use flags::{controller_id, rate};

/// Gives Ingresses their AWS load balancers, as a WebAssembly policy decides.
#[derive(Parser)]
#[command(name = "berth", version)]
#[command(after_help = examples(&["berth plan -f manifests/", "berth doctor", "berth run --cluster-id prod --vpc-id vpc-0123456789abcdef0"]))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the controller
    #[command(after_help = examples(&["berth run --cluster-id prod --vpc-id vpc-0123456789abcdef0", "berth run --http-addr :8080 --log-format json", "berth run --dry-run"]))]
    Run(Box<Run>),
    /// Print the CRDs, for `kubectl apply -f -`
    #[command(after_help = examples(&["berth crds | kubectl apply -f -"]))]
    Crds,
    /// Check credentials, permissions, CRDs, the network, certificates and quotas. Give it the flags of `run`
    #[command(after_help = examples(&["berth doctor --cluster-id prod --vpc-id vpc-0123456789abcdef0", "berth doctor -o json"]))]
    Doctor(Box<crate::commands::doctor::Arguments>),
    /// List what an installation has made, and remove it
    #[command(after_help = examples(&["berth cleanup", "berth cleanup --installation 6f1c2a9e-3b7d-4c55-9a10-8e2f4d7b6c31/berth --apply"]))]
    Cleanup(crate::commands::cleanup::Arguments),
    /// Show what would be built, and why
    #[command(after_help = examples(&["berth plan -f manifests/", "berth plan --live --policy builtin:pack"]))]
    Plan(Box<Plan>),
    /// Take over load balancers that another controller made, keeping their DNS names. Give it the flags of `run`
    #[command(after_help = examples(&["berth adopt --ingress-class alb --policy builtin:per-ingress --apply"]))]
    Adopt(Box<crate::commands::adopt::Arguments>),
    /// Show which load balancer, rule and Service would answer a request
    #[command(after_help = examples(&["berth route https://shop.example.com/api -f manifests/"]))]
    Route(Box<Route>),
    /// Save the state of the cluster and of AWS, without secrets, for `plan` and policy tests
    #[command(after_help = examples(&["berth snapshot -o prod.json"]))]
    Snapshot(Box<Snapshot>),
    /// Write, test, publish and approve policies
    #[command(subcommand, after_help = examples(&["berth policy new by-team", "berth policy inspect builtin:pack"]))]
    Policy(crate::commands::policy::Command),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = examples(&["berth completions bash > ~/.local/share/bash-completion/completions/berth", "berth completions zsh > ~/.zfunc/_berth", "berth completions fish > ~/.config/fish/completions/berth.fish"]))]
    Completions { shell: Shell },
}

impl Command {
    pub fn log_format(&self) -> Format {
        match self {
            Self::Run(it) => it.flags.log_format,
            Self::Doctor(it) => it.flags.log_format,
            Self::Cleanup(it) => it.log_format,
            Self::Plan(it) => it.flags.log_format,
            Self::Adopt(it) => it.flags.log_format,
            Self::Route(it) => it.flags.log_format,
            Self::Snapshot(it) => it.flags.log_format,
            Self::Crds | Self::Policy(_) | Self::Completions { .. } => Format::Text,
        }
    }
}

pub(crate) fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}

pub(crate) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub flags: Flags,
}

/// What to plan on.
#[derive(Args)]
#[group(required = true, multiple = true)]
pub struct Input {
    /// Manifests: a file, a folder, or - for standard input. With --live or --snapshot, they are applied on top
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Start from the cluster and the AWS account as they are now
    #[arg(long, conflicts_with = "snapshot")]
    pub live: bool,
    /// Start from what `berth snapshot` saved
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub input: Input,
    /// Exit with 1 if any claim is refused
    #[arg(long)]
    pub strict: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: PlanFormat,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args)]
pub struct Route {
    /// The request, such as https://shop.example.com/api
    pub url: String,
    /// The request's method
    #[arg(short = 'X', long, value_name = "METHOD", default_value = "GET")]
    pub method: String,
    /// A header of the request, as 'NAME: VALUE'; repeatable
    #[arg(short = 'H', long, value_name = "HEADER")]
    pub header: Vec<String>,
    /// The client's address [default: one that no source-ip condition names]
    #[arg(long, value_name = "ADDRESS")]
    pub source_ip: Option<std::net::IpAddr>,
    #[command(flatten)]
    pub input: Input,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args)]
pub struct Snapshot {
    /// Where to save it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PlanFormat {
    Text,
    Json,
    Mermaid,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn parse(arguments: Vec<OsString>) -> anyhow::Result<Command> {
    let command = layers::add(Cli::command(), &arguments)?;
    Ok(Cli::from_arg_matches(&command.try_get_matches_from(arguments)?)?.command)
}
