//! Starts the loops of the controller, and joins them by channels.

use std::future::pending;

use berth_core::model::TargetReport;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::cli::Flags;
use crate::control::{self, Links, dns, reload, secrets};
use crate::endpoints;
use crate::leadership::{self, Election};
use crate::metrics::{Metrics, Sources};
use crate::policies::{self, Compiler, Loader, Wish};
use crate::site::{Connections, Site};
use crate::target_sync::{self, Wishes};

/// Runs until it is dropped, which ends every loop. The probes answer while `connections` is still being awaited.
pub async fn serve(
    flags: &Flags,
    connections: impl Future<Output = anyhow::Result<Connections>>,
    compiler: Compiler,
) -> anyhow::Result<()> {
    serve_until(flags, connections, compiler, pending()).await
}

/// Like [`serve`], and hands the Lease over once `stop` is ready. Nothing else needs cleaning up, since a crash
/// anywhere is harmless.
pub async fn serve_until(
    flags: &Flags,
    connections: impl Future<Output = anyhow::Result<Connections>>,
    compiler: Compiler,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    // The loops outlive the signal, so that their writes under way get their answers.
    let (mut loops, mut election) = (JoinSet::new(), None);
    tokio::select! {
        biased;
        () = stop => {}
        outcome = run(flags, connections, compiler, &mut loops, &mut election) => return outcome,
    }
    if let Some(election) = election {
        election.resign().await;
    }
    Ok(())
}

async fn run(
    flags: &Flags,
    connections: impl Future<Output = anyhow::Result<Connections>>,
    compiler: Compiler,
    loops: &mut JoinSet<()>,
    election: &mut Option<Election>,
) -> anyhow::Result<()> {
    let (wish, timing) = (Wish::from_flags(flags)?, flags.lease_timing()?);
    let (ready, is_ready) = watch::channel(false);
    let metrics = Metrics::new(&flags.controller_id)?;
    if let Some(address) = flags.http_addr {
        loops.spawn(endpoints::serve(endpoints::listen(address).await?, is_ready, metrics.clone()));
    }
    let Connections { kubernetes, aws, clock } = connections.await?;
    let connections = Connections { kubernetes, aws: aws.observed_by(metrics.aws_observer()), clock };
    let (connections, contested) = Election::guard(connections, flags, timing)?;
    *election = contested;
    let site = Site::find(flags, connections).await?;
    let installation = &site.installation;
    tracing::info!(cluster = installation.cluster_id, vpc = site.network.vpc_id, "starting {}", installation.id());
    if let Some(election) = election {
        election.enter().await?;
    }
    let cluster = site.kubernetes.watch(berth_cluster::Scope::EVERYTHING);

    let (seen, last_seen) = watch::channel(None);
    let (in_force, policy) = watch::channel(None);
    let keeper = policies::Keeper::new(
        Loader::with_compiler(Some(&site), flags, compiler),
        wish,
        (!flags.dry_run).then(|| cluster.clone()),
        metrics.clone(),
    );
    loops.spawn(keeper.run(last_seen, in_force));

    let (role, reads) =
        leadership::follow(election.as_ref().map(Election::fence), site.account.clone(), cluster.clone());
    loops.spawn(reads);
    let role_shown = (!flags.dry_run).then(|| role.clone());
    metrics.read_from(Sources { role: role_shown, policy: policy.clone(), clock });

    let (wishes, wished) = watch::channel(Wishes { quotas: site.options.quotas.clone(), ..Wishes::default() });
    let (reports, targets) = watch::channel(TargetReport::default());
    let (decider, last_decider) = watch::channel(None);
    let settings = target_sync::Settings {
        installation: installation.clone(),
        options: site.options.clone(),
        poll_interval: flags.aws_poll_interval,
        sweep_interval: flags.sweep_interval,
        decider: last_decider,
    };
    let sync = target_sync::run(site.account.clone(), cluster.clone(), settings, role.clone(), wished, reports);
    let dry_run = flags.dry_run;
    loops.spawn(async move { if dry_run { pending().await } else { match sync.await {} } });

    let (questions, asked) = watch::channel(Default::default());
    let (answered, answers) = watch::channel(Default::default());
    loops.spawn(dns::run(flags.move_dns_resolver, flags.aws_poll_interval * 10, asked, answered));

    let (secrets, named) = watch::channel(Default::default());
    let (read, oidc_clients) = watch::channel(Default::default());
    loops.spawn(secrets::run(site.kubernetes.clone(), secrets::oidc_client, flags.secret_poll_interval, named, read));
    let (tls_secrets, named) = watch::channel(Default::default());
    let (read, leaves) = watch::channel(Default::default());
    loops.spawn(secrets::run(site.kubernetes.clone(), secrets::leaf, flags.secret_poll_interval, named, read));

    let annotations = site.options.annotations.clone();
    let (configured, config) = watch::channel(reload::Configured { annotations, trouble: None });
    if let Some(path) = &flags.config {
        loops.spawn(reload::run(path.clone(), flags.clone(), configured));
    }

    let links = Links {
        seen,
        policy,
        wishes,
        targets,
        questions,
        answers,
        secrets,
        oidc_clients,
        tls_secrets,
        leaves,
        config,
        ready,
        role,
        decider,
        metrics,
    };
    loops.spawn(control::Controller::new(site, cluster, links, flags).run());

    // Here and not in a task, so that a busy loop does not keep a renewal from starting.
    let lost = async {
        match election {
            Some(election) => election.run().await,
            None => pending().await,
        }
    };
    tokio::select! {
        biased;
        error = lost => return Err(error),
        // A loop ends only by a panic. Going on without it would leave things half served.
        ended = loops.join_next() => ended.transpose()?,
    };
    anyhow::bail!("a loop of the controller ended")
}
