//! `berth cleanup`.

mod job;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::bail;
use berth_aws::{Aws, AwsSettings, Skipped};
use berth_core::cleanup::installations;
use berth_core::model::Installation;
use berth_core::text::count;
use clap::{Args, ValueEnum};
use serde_json::json;

use self::job::Job;
use crate::cli::Format;
use crate::exit::{print, print_json};
use crate::{render, terminal};

#[derive(Args)]
pub struct Arguments {
    /// The UID of its cluster's kube-system namespace, a slash, and its controller id. Without this, the installations
    /// in the region are listed
    #[arg(long, value_name = "ID", value_parser = installation_id)]
    installation: Option<(String, String)>,
    /// Remove what is listed
    #[arg(long, requires = "installation")]
    apply: bool,
    /// Confirms that its cluster no longer exists, so that no controller of it can be running
    #[arg(long, requires = "installation")]
    cluster_gone: bool,
    /// Do not look in this service; repeatable
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    skip: Vec<Service>,
    /// How long to wait for AWS to let go of what a deleted load balancer used
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// This command's share of the account's load-balancing calls
    #[arg(long, value_name = "N", default_value = "10", value_parser = crate::cli::rate)]
    aws_calls_per_second: f64,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// The form of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Service {
    Acm,
    Autoscaling,
    Route53,
}

fn installation_id(text: &str) -> Result<(String, String), String> {
    let parts = text.trim().split_once('/').filter(|(uid, _)| !uid.is_empty());
    let (uid, controller) = parts.ok_or("it must be UID/CONTROLLER_ID, as `berth cleanup` alone lists them")?;
    let controller = crate::cli::controller_id(controller).map_err(|fault| format!("after the slash, {fault}"))?;
    Ok((uid.to_owned(), controller))
}

pub async fn cleanup(arguments: Arguments) -> anyhow::Result<()> {
    let settings = AwsSettings { calls_per_second: arguments.aws_calls_per_second, ..AwsSettings::default() };
    terminal::progress("reading the account");
    let aws = Aws::connect(&settings).await?.because("berth cleanup removes the installation", None);
    match arguments.installation.clone() {
        None => list_installations(&arguments, &aws).await,
        Some((cluster_uid, controller_id)) => {
            let region = aws.region().to_owned();
            let installation = Installation { cluster_uid, controller_id, cluster_id: String::new(), region };
            clean(&arguments, &aws, &installation).await
        }
    }
}

async fn list_installations(arguments: &Arguments, aws: &Aws) -> anyhow::Result<()> {
    let survey = aws.survey(None, &BTreeSet::new(), arguments.skipped()).await;
    let (found, skipped) = (installations(&survey), arguments.skipped_names());
    match arguments.output {
        Format::Text => print(&render::installations(aws.region(), &found, &skipped, &survey.unread))?,
        Format::Json => print_json(
            &json!({"region": aws.region(), "installations": found, "skipped": skipped, "unread": survey.unread}),
        )?,
    }
    require_whole(&survey.unread)
}

async fn clean(arguments: &Arguments, aws: &Aws, installation: &Installation) -> anyhow::Result<()> {
    let mut job = Job::begin(aws, installation, arguments.skipped(), arguments.cluster_gone).await;
    let outcome = if arguments.apply { job.apply(arguments.timeout).await } else { Ok(()) };

    let (id, resources, mut skipped) = (installation.id(), job.removal.report(), arguments.skipped_names());
    skipped.extend((arguments.cluster_gone && !job.has_cluster()).then(|| "kubernetes".to_owned()));
    match arguments.output {
        Format::Text => print(&render::resources(&id, aws.region(), &resources, &skipped, &job.unread))?,
        Format::Json => print_json(&json!({
            "installation": id,
            "region": aws.region(),
            "resources": resources,
            "skipped": skipped,
            "unread": job.unread,
        }))?,
    }
    outcome?;
    require_whole(&job.unread)?;
    match job.removal.left() {
        left @ 1.. if arguments.apply => bail!("{} of {id} could not be removed", count(left, "resource")),
        _ => Ok(()),
    }
}

fn require_whole(unread: &[String]) -> anyhow::Result<()> {
    if unread.is_empty() {
        return Ok(());
    }
    bail!("{}\nthere may be more than is listed, and nothing is removed until all can be read", unread.join("\n"))
}

impl Arguments {
    fn skipped(&self) -> Skipped {
        let [acm, auto_scaling, route53] =
            [Service::Acm, Service::Autoscaling, Service::Route53].map(|service| self.skip.contains(&service));
        Skipped { acm, auto_scaling, route53 }
    }

    fn skipped_names(&self) -> Vec<String> {
        let distinct = BTreeSet::from_iter(&self.skip).into_iter();
        distinct.filter_map(|service| Some(service.to_possible_value()?.get_name().to_owned())).collect()
    }
}
