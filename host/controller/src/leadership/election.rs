//! Takes, renews and releases the Lease, and keeps the fence in step. [`berth_core::election`] decides.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use berth_cluster::{Lease, LeaseVersion};
use berth_core::election::{Candidate, Move, Timing};
use berth_core::model::Time;
use berth_core::text::quote;
use berth_fence::Fence;
use tokio::time::{Instant, timeout, timeout_at};

use crate::cli::Flags;
use crate::site::Connections;

/// A renewal that was cut short can still land between the read and the release.
const RELEASE_ATTEMPTS: usize = 3;
/// An API server that has just started forbids everything for a moment.
const LONGEST_DENIAL: Duration = Duration::from_secs(30);

pub struct Election {
    lease: Lease,
    candidate: Candidate,
    timing: Timing,
    fence: Fence,
    clock: fn() -> Time,
    /// What the candidate's times are counted from.
    began: Instant,
    /// What was last logged, so that nothing is said twice in a row.
    news: String,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Request(#[from] berth_cluster::Error),
    #[error("the API server does not answer in time")]
    Slow,
    #[error("this replica has lost {lease} to {holder}; it ends, to be started again as a standby")]
    Deposed { lease: String, holder: String },
}

impl Election {
    /// Puts the connections behind a fence that only this election opens. There is none where the flags skip it.
    pub fn guard(
        connections: Connections,
        flags: &Flags,
        timing: Timing,
    ) -> anyhow::Result<(Connections, Option<Self>)> {
        if flags.no_leader_election || flags.dry_run {
            return Ok((connections, None));
        }
        let Connections { kubernetes, aws, clock } = connections;
        let (lease, fence) = (kubernetes.lease(flags.lease_namespace.as_deref())?, Fence::default());
        let connections =
            Connections { kubernetes: kubernetes.behind(fence.clone()), aws: aws.behind(fence.clone()), clock };
        let candidate = Candidate::new(identity(), timing);
        let election = Self { lease, candidate, timing, fence, clock, began: Instant::now(), news: String::new() };
        Ok((connections, Some(election)))
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Takes the Lease if it is free, so that a lone replica never stands by. A replica that may not use the Lease
    /// fails here, and does not pass for a healthy standby.
    pub async fn enter(&mut self) -> anyhow::Result<()> {
        match self.round().await {
            Err(Trouble::Request(error)) if matches!(error.code(), Some(403 | 404)) => Err(self.forbidden(&error)),
            _ => Ok(()),
        }
    }

    fn forbidden(&self, error: &berth_cluster::Error) -> anyhow::Error {
        anyhow!(
            "{error}; allow get, list, watch, create and update on {}, or choose another --lease-namespace, \
             or run one replica with --no-leader-election",
            self.lease
        )
    }

    /// Ends only when the Lease has been lost, or stays forbidden.
    pub async fn run(&mut self) -> anyhow::Error {
        let (mut changes, mut allowed_at) = (self.lease.changes(), Instant::now());
        loop {
            changes.mark_unchanged();
            let outcome = timeout(self.patience(), self.round()).await.unwrap_or(Err(Trouble::Slow));
            if !matches!(&outcome, Err(Trouble::Request(error)) if error.code() == Some(403)) {
                allowed_at = Instant::now();
            }
            let next = match outcome {
                Ok(next) => next,
                Err(Trouble::Request(error)) if allowed_at.elapsed() > LONGEST_DENIAL => return self.forbidden(&error),
                Err(deposed @ Trouble::Deposed { .. }) => return deposed.into(),
                Err(trouble) => {
                    if !matches!(&trouble, Trouble::Request(error) if error.is_conflict()) {
                        self.warn_of(&trouble);
                    }
                    self.candidate.failed(self.began.elapsed())
                }
            };
            drop(timeout_at(self.began + next, changes.changed()).await);
        }
    }

    /// Lets the writes under way end, and then releases the Lease. If one does not end, the Lease is left to run out.
    pub async fn resign(self) {
        if !self.candidate.has_led() {
            return;
        }
        let released = match self.fence.drain().await {
            true => timeout(self.patience(), self.release()).await.context("no answer in time").flatten(),
            false => Err(anyhow::anyhow!("a write may still be under way")),
        };
        match released {
            Ok(()) => tracing::info!("released {}", self.lease),
            Err(error) => tracing::warn!("{} is left to run out: {error}", self.lease),
        }
    }

    /// Leaves time for another try after a request on a dead connection.
    fn patience(&self) -> Duration {
        self.timing.renew_deadline / 2
    }

    /// Gives the time of the next.
    async fn round(&mut self) -> Result<Duration, Trouble> {
        let seen = self.lease.read().await?;
        let (sighting, now) = (seen.as_ref().map(LeaseVersion::sighting), self.began.elapsed());
        let holder = sighting.as_ref().and_then(|it| it.holder.as_deref()).map_or("nobody".to_owned(), quote);
        match self.candidate.see(sighting.as_ref(), now) {
            Move::Hold => {
                self.lease.hold(seen, self.candidate.identity(), self.timing.duration, (self.clock)()).await?;
                self.fence.open_until(self.began + self.candidate.held(now));
                self.tell(format!("leading: {} is held as {}", self.lease, quote(self.candidate.identity())));
                Ok(now + self.timing.renew_interval)
            }
            Move::Wait(until) => {
                if !self.candidate.has_led() {
                    self.tell(format!("standing by: {} is held by {holder}", self.lease));
                }
                Ok(until)
            }
            Move::GiveUp => {
                self.fence.shut();
                Err(Trouble::Deposed { lease: self.lease.to_string(), holder })
            }
        }
    }

    async fn release(&self) -> anyhow::Result<()> {
        for _ in 0..RELEASE_ATTEMPTS {
            let ours = self.lease.read().await?.filter(|seen| self.candidate.holds(&seen.sighting()));
            match self.lease.release(ours.context("this replica no longer holds it")?).await {
                Err(error) if error.is_conflict() => {}
                outcome => return Ok(outcome?),
            }
        }
        bail!("it keeps changing")
    }

    fn tell(&mut self, news: String) {
        if news != self.news {
            tracing::info!("{news}");
            self.news = news;
        }
    }

    fn warn_of(&mut self, trouble: &Trouble) {
        let news = match (self.candidate.has_led(), self.fence.is_open()) {
            (true, true) => format!("{} is not renewed, and that is tried again: {trouble}", self.lease),
            (true, false) => format!("nothing is written until {} has been renewed: {trouble}", self.lease),
            (false, _) => format!("this replica cannot take over until it reaches {}: {trouble}", self.lease),
        };
        if news != self.news {
            tracing::warn!("{news}");
            self.news = news;
        }
    }
}

/// The pod's name, and what tells its restarts apart, and pods on one host's network.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").ok().filter(|name| !name.is_empty());
    format!("{}_{:016x}", host.as_deref().unwrap_or("berth"), fastrand::u64(..))
}
