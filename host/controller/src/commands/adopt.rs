//! `berth adopt`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use berth_aws::Failure;
use berth_cluster::{Scope, Watched};
use berth_core::adopt::{self, Adoption, Report, Request, Step};
use berth_core::model::{Arn, ClaimId, Snapshot};
use berth_core::policy::Policy;
use berth_sandbox::Ready;
use clap::Args;
use tokio::time::{sleep, timeout};

use crate::cli::{Flags, Format};
use crate::exit::{bad_input, print, print_json};
use crate::policies::{Loader, Wish, active};
use crate::site::Site;
use crate::{render, terminal};

/// How often it reads, plans and writes before it gives up on a failure that may pass.
const ATTEMPTS: u32 = 8;
const LONGEST_SYNC: Duration = Duration::from_secs(300);

#[derive(Args)]
pub struct Arguments {
    /// The load balancers to take over [default: all that another controller made for this cluster]
    #[arg(value_name = "ARN", value_parser = load_balancer_arn)]
    arns: Vec<Arn>,
    /// What the one load balancer serves, as Ingress/NAMESPACE/NAME or Service/NAMESPACE/NAME; repeatable
    #[arg(long, value_name = "CLAIM", value_parser = claim_id)]
    member: Vec<ClaimId>,
    /// Go ahead although Berth would serve some requests otherwise. What would let more in is refused all the same
    #[arg(long)]
    accept_changes: bool,
    /// Carry the plan out. If that is cut short, run it again
    #[arg(long)]
    apply: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    pub flags: Flags,
}

fn load_balancer_arn(text: &str) -> Result<Arn, &'static str> {
    match text.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "elasticloadbalancing", _, _, resource] if resource.starts_with("loadbalancer/") => Ok(text.into()),
        _ => Err("it is not the ARN of a load balancer"),
    }
}

fn claim_id(text: &str) -> Result<ClaimId, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        ["Ingress" | "Service", namespace, name] if !namespace.is_empty() && !name.is_empty() => Ok(text.into()),
        _ => Err("it must be Ingress/NAMESPACE/NAME or Service/NAMESPACE/NAME"),
    }
}

pub async fn adopt(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { arns, member, accept_changes, apply, output, flags } = arguments;
    // To the parser a value from --config is a default, which conflicts with nothing.
    if apply && flags.dry_run {
        return Err(bad_input("--apply cannot go with dry-run, which a flag, BERTH_DRY_RUN or --config has set"));
    }
    let request = Request { arns: arns.into_iter().collect(), members: member.into_iter().collect(), accept_changes };
    if !request.members.is_empty() && request.arns.len() != 1 {
        return Err(bad_input("--member needs the ARN of exactly one load balancer"));
    }
    let mut adopter = Adopter { site: Site::connect(&flags).await?, flags, request, policy: None };
    let Adoption { mut report, steps } = adopter.plan().await?;
    if let Format::Text = output {
        print(&render::adoption(&report))?;
    }
    let outcome = match (report.is_refused(), apply) {
        (true, _) => Err(anyhow::anyhow!("nothing is taken over while anything is refused")),
        (false, true) => adopter.apply(steps).await,
        (false, false) => Ok(()),
    };
    report.applied = apply && outcome.is_ok();
    match output {
        Format::Json => print_json(&report)?,
        Format::Text if outcome.is_ok() => print(conclusion(&report))?,
        Format::Text => {}
    }
    outcome
}

fn conclusion(report: &Report) -> &'static str {
    match (report.steps.is_empty(), report.applied) {
        (true, _) => "There is nothing to take over.\n",
        (false, true) => "Done. Run Berth with the same flags now: until then, no target is kept current.\n",
        (false, false) => "Nothing was changed. --apply carries this out.\n",
    }
}

struct Adopter {
    site: Site,
    flags: Flags,
    request: Request,
    /// Loaded by the first plan.
    policy: Option<Arc<Ready>>,
}

impl Adopter {
    async fn plan(&mut self) -> anyhow::Result<Adoption> {
        let site = &self.site;
        let (mut snapshot, policies) = super::live::take(site).await?;
        let policy = match &self.policy {
            Some(policy) => policy.clone(),
            None => {
                let wish = match active(&policies) {
                    Some((_, object)) => Wish::from_object(&object.spec).map_err(bad_input)?,
                    None => Wish::from_flags(&self.flags)?,
                };
                self.policy.insert(Loader::new(Some(site), &self.flags)?.load(&wish).await.map_err(bad_input)?).clone()
            }
        };
        terminal::progress("comparing the load balancers with what Berth would build");
        let listed = site.account.list_load_balancers().await?;
        let chosen = adopt::choose(&snapshot, &listed, &self.request);
        let mut survey = site.account.survey(listed, &chosen).await?;
        survey.rivals = site.kubernetes.rivals().await?;
        read_secrets(site, &mut snapshot).await?;
        let request = self.request.clone();
        Ok(tokio::task::spawn_blocking(move || adopt::plan(&snapshot, &survey, &request, &*policy)).await?)
    }

    /// A running controller may make the same write first, and a reply may be lost. Planning again settles both.
    async fn apply(&mut self, steps: Vec<Step>) -> anyhow::Result<()> {
        const RESUME: &str = "the adoption has not ended; run the same command again";
        let cluster = self.site.kubernetes.watch(Scope::RECORDS);
        let mut changes = cluster.changes();
        // `wait_for` would hold the channel's lock while it takes the cache's, and a watch takes them the other way.
        let listed = async { while cluster.view().is_err() && changes.changed().await.is_ok() {} };
        let synced = timeout(LONGEST_SYNC, listed).await.is_ok();
        anyhow::ensure!(synced, "cannot list the cluster's objects; nothing was changed");

        let mut outcome = self.carry_out(&cluster, &steps).await;
        for attempt in 1..ATTEMPTS {
            let Some(error) = outcome.as_ref().err().filter(|error| may_pass(error)) else { break };
            tracing::warn!("{error:#}; planning again");
            sleep(self.flags.aws_poll_interval * attempt).await;
            outcome = async {
                let Adoption { report, steps } = self.plan().await?;
                if report.is_refused() {
                    bail!("something is refused now");
                }
                self.carry_out(&cluster, &steps).await
            }
            .await;
        }
        outcome.context(RESUME)
    }

    async fn carry_out(&self, cluster: &Watched, steps: &[Step]) -> anyhow::Result<()> {
        let digest = self.policy.as_ref().map(|policy| policy.stamp().digest.as_str());
        let account = self.site.account.because("berth adopt takes a load balancer over", digest);
        for (index, step) in steps.iter().enumerate() {
            terminal::progress(format!("step {} of {}: {step}", index + 1, steps.len()));
            let outcome = match step {
                Step::Aws(write) => account.adopt(write).await.map_err(anyhow::Error::from),
                Step::Kubernetes(write) => cluster.adopt(write).await.map_err(anyhow::Error::from),
                Step::Wait => {
                    sleep(self.flags.aws_poll_interval * 3).await;
                    Ok(())
                }
            };
            outcome.with_context(|| format!("cannot {step}"))?;
        }
        Ok(())
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Failure>().is_some_and(Failure::may_pass)
        || error.downcast_ref::<berth_cluster::Error>().is_some_and(berth_cluster::Error::is_conflict)
}

/// Without its Secret, a route with OIDC would be closed.
async fn read_secrets(site: &Site, snapshot: &mut Snapshot) -> anyhow::Result<()> {
    for name in adopt::secrets(snapshot) {
        let client = site.kubernetes.oidc_client(&name).await?;
        snapshot.live.oidc_clients.insert(name, client);
    }
    Ok(())
}
