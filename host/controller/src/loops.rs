//! Starts the loops of the controller, and joins them by channels.

use std::future::pending;

use berth_core::model::TargetReport;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::cli::Flags;
use crate::control::{self, Links, dns, probes, reload, secrets};
use crate::policies::{self, Compiler, Loader, Wish};
use crate::site::{Connections, Site};
use crate::target_sync::{self, Wishes};

/// Runs until it is dropped, which ends every loop. The probes answer while `connections` is still being awaited.
pub async fn serve(
    flags: &Flags,
    connections: impl Future<Output = anyhow::Result<Connections>>,
    compiler: Compiler,
) -> anyhow::Result<()> {
    let wish = Wish::from_flags(flags)?;
    let mut loops = JoinSet::new();
    let (ready, is_ready) = watch::channel(false);
    if let Some(address) = flags.http_addr {
        loops.spawn(probes::serve(probes::listen(address).await?, is_ready));
    }
    let site = Site::find(flags, connections.await?).await?;
    let installation = &site.installation;
    tracing::info!(cluster = ?installation.cluster_id, vpc = site.network.vpc_id, "starting {}", installation.id());
    if !flags.no_leader_election && !flags.dry_run {
        tracing::warn!("Berth elects no leader, so run one replica only; --no-leader-election confirms that");
    }
    let cluster = site.kubernetes.watch(site.scope());

    let (seen, last_seen) = watch::channel(None);
    let (in_force, policy) = watch::channel(None);
    let keeper = policies::Keeper::new(
        Loader::with_compiler(Some(&site), flags, compiler),
        wish,
        (!flags.dry_run).then(|| cluster.clone()),
    );
    loops.spawn(keeper.run(last_seen, in_force));

    let account = site.account.clone();
    loops.spawn(async move { account.watch().await });

    let (wishes, wished) = watch::channel(Wishes { quotas: site.options.quotas.clone(), ..Wishes::default() });
    let (reports, targets) = watch::channel(TargetReport::default());
    let settings = target_sync::Settings {
        installation: installation.clone(),
        options: site.options.clone(),
        poll_interval: flags.aws_poll_interval,
        sweep_interval: flags.sweep_interval,
    };
    let sync = target_sync::run(site.account.clone(), cluster.clone(), settings, wished, reports);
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
    };
    loops.spawn(control::Controller::new(site, cluster, links, flags).run());

    // A loop ends only by a panic. Going on without it would leave things half served.
    loops.join_next().await.transpose()?;
    anyhow::bail!("a loop of the controller ended")
}
