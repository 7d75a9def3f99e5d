//! `berth doctor`: reads the [`cluster`] and the [`account`] as far as it can. [`berth_core::doctor`] judges.

mod account;
mod cluster;

use anyhow::ensure;
use berth_aws::{Failure, Interests};
use berth_core::doctor::{self, Check, Finding, Report, Status};
use berth_core::model::{Live, Options, Snapshot};
use berth_core::plan::{Needs, Plan, Planner};
use berth_core::policy::Policy;
use berth_core::text::count;
use clap::Args;

use self::account::Found;
use self::cluster::Reached;
use crate::cli::{Flags, Format};
use crate::exit::{print, print_json};
use crate::policies::{InForce, Loader, Wish, active};
use crate::site::Site;
use crate::{blocking, render, terminal};

#[derive(Args)]
pub struct Arguments {
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    pub flags: Flags,
}

pub async fn doctor(Arguments { output, flags }: Arguments) -> anyhow::Result<()> {
    let report = Report::new(examine(&flags).await?);
    match output {
        Format::Text => print(&render::findings(&report))?,
        Format::Json => print_json(&report)?,
    }
    ensure!(report.ok, "found {}", count(report.count(Status::Failed), "failure"));
    Ok(())
}

async fn examine(flags: &Flags) -> anyhow::Result<Vec<Finding>> {
    let (wish, options, mut findings) = (Wish::from_flags(flags)?, flags.options(Options::default()), Vec::new());
    terminal::progress("checking the cluster");
    let reached = cluster::reach(flags, &options, &mut findings).await;
    terminal::progress("loading the policy");
    let object = reached.as_ref().and_then(|it| active(&it.view.policies));
    let wish = object.map_or(Ok(wish), |(_, object)| Wish::from_object(&object.spec));
    let policy = match &wish {
        Ok(wish) => Loader::new(None, flags)?.load(wish).await,
        Err(fault) => Err(fault.clone()),
    };

    terminal::progress("checking AWS");
    let mut plan = None;
    if let Some(aws) = account::connect(flags, &mut findings).await {
        let (mut needs, mut unread) = (Needs::least(&options), None);
        let uid = reached.as_ref().map(|it| it.uid.clone()).unwrap_or_default();
        if let Some(found) = account::discover(&aws, flags, &options, uid, &mut findings).await {
            terminal::progress("reading the account");
            let snapshot = read(&found, reached, &options).await;
            plan = snapshot.is_plannable.then(|| make_plan(&snapshot.state, &policy));
            unread = snapshot.failure;
            needs = plan.as_ref().map_or(needs, |plan| plan.needs.clone());
            findings.extend(account::judge(&found, &snapshot.state, plan.as_ref()).await);
        }
        terminal::progress("trying AWS's permissions");
        findings.extend(doctor::aws_permissions(&aws.probe_reads(&needs).await, &needs));
        if let Some(failure) = unread {
            doctor::unless_explained(&mut findings, Check::AwsPermissions, failure);
        }
    }
    let source = wish.map(|wish| wish.source.to_string()).unwrap_or_default();
    let stamp = policy.as_ref().map(|ready| ready.stamp()).map_err(String::as_str);
    findings.push(doctor::policy(&source, stamp, plan.as_ref()));
    findings.extend(plan.iter().filter(|plan| plan.policy_failure.is_none()).flat_map(doctor::claims));
    Ok(findings)
}

struct Read {
    state: Snapshot,
    /// The cluster's objects are in it.
    is_plannable: bool,
    /// Why a part of it is unknown.
    failure: Option<Failure>,
}

async fn read(found: &Found, reached: Option<Reached>, options: &Options) -> Read {
    let Found { aws, account, installation, network, .. } = found;
    let (installation, network, options) = (installation.clone(), network.clone(), options.clone());
    let Some(Reached { kubernetes, view, .. }) = reached else {
        account.want(Interests { certificates: true, ..Default::default() });
        let failure = account.read_all().await.err().filter(|_| account.inventory().region.get().is_err());
        let empty = berth_core::forecast::offline(account.now(), installation, options, Default::default());
        return Read {
            state: Snapshot { network, inventory: account.inventory(), ..empty },
            is_plannable: false,
            failure,
        };
    };
    let site = Site { kubernetes, aws: aws.clone(), account: account.clone(), installation, network, options };
    let (state, outcome) = super::live::read_account(&site, view, false).await;
    let state = Snapshot { live: Live { assumes_secrets: true, ..Live::default() }, ..state };
    Read { state, is_plannable: true, failure: outcome.err() }
}

fn make_plan(snapshot: &Snapshot, policy: &InForce) -> Plan {
    let policy = policy.as_ref().map(|ready| &**ready as &dyn Policy).map_err(String::as_str);
    blocking::in_place(|| Planner::default().plan(snapshot, policy))
}
