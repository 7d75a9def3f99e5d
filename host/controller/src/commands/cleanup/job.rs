//! Looks for what an installation has left, removes what is due, and looks again.

use std::time::Duration;

use anyhow::{Context, bail};
use berth_aws::{Aws, Skipped};
use berth_cluster::Remains;
use berth_core::cleanup::{Removal, Resource, State, Traces, elsewhere};
use berth_core::model::Installation;
use berth_core::text::count;
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::terminal;

const AT_ONCE: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A second look finds what was too new for the first. What turns up after these is still being made.
const MOST_ROUNDS: usize = 3;
const OR_GONE: &str = "point KUBECONFIG at the installation's cluster or, if that no longer exists, add --cluster-gone";

pub(super) struct Job<'a> {
    aws: &'a Aws,
    installation: &'a Installation,
    skipped: Skipped,
    /// Absent where it is gone, and an error where that is not known.
    cluster: Result<Option<Remains>, String>,
    pub removal: Removal,
    /// What the last look could not read.
    pub unread: Vec<String>,
}

impl<'a> Job<'a> {
    /// A cluster that answers counts, even if it is said to be gone.
    pub async fn begin(aws: &'a Aws, installation: &'a Installation, skipped: Skipped, is_gone: bool) -> Self {
        let cluster = match Remains::connect(&installation.controller_id).await {
            Ok((remains, uid)) if uid == installation.cluster_uid => Ok(Some(remains)),
            _ if is_gone => Ok(None),
            Ok((_, uid)) => Err(format!("the cluster that answers is another, with the UID {uid}; {OR_GONE}")),
            Err(error) => Err(format!("{error}; {OR_GONE}")),
        };
        let mut job = Self { aws, installation, skipped, cluster, removal: Removal::default(), unread: Vec::new() };
        job.look().await;
        job
    }

    pub fn has_cluster(&self) -> bool {
        matches!(self.cluster, Ok(Some(_)))
    }

    async fn look(&mut self) {
        let read = match &self.cluster {
            Ok(Some(remains)) => remains.read().await.map_err(|error| error.to_string()),
            Ok(None) => Ok(Traces::default()),
            Err(why) => Err(why.clone()),
        };
        let (traces, fault) = read.map_or_else(|fault| (Traces::default(), Some(fault)), |traces| (traces, None));
        let expected = traces.arns().chain(self.removal.load_balancers()).cloned().collect();
        let mut survey = self.aws.survey(Some(self.installation), &expected, self.skipped).await;
        let fault = fault.or_else(|| elsewhere(&survey, &traces));
        survey.unread.extend(fault);
        self.removal.update(self.installation, &survey, &traces);
        self.unread = survey.unread;
    }

    pub async fn apply(&mut self, timeout: Duration) -> anyhow::Result<()> {
        for _ in 0..MOST_ROUNDS {
            // With nothing to remove, success would still say that the installation has ended.
            self.require_no_leader().await?;
            if self.removal.due().is_empty() {
                return Ok(());
            }
            self.remove_all(timeout).await?;
            self.look().await;
        }
        match self.removal.due().is_empty() {
            true => Ok(()),
            false => {
                bail!("new resources keep appearing; stop the controller of this installation, and run this again")
            }
        }
    }

    async fn remove_all(&mut self, timeout: Duration) -> anyhow::Result<()> {
        let (mut progressed, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let (due, left) = (self.removal.due(), self.removal.left());
            if due.is_empty() {
                return Ok(());
            }
            // Kind by kind, with a look at the Lease in between, since a controller may be started at any time.
            for batch in due.chunk_by(|a, b| a.kind() == b.kind()) {
                terminal::progress(format!("removing: {} left", count(self.removal.left(), "resource")));
                self.require_no_leader().await?;
                let states: Vec<_> = stream::iter(batch).map(|one| self.remove(one)).buffered(AT_ONCE).collect().await;
                batch.iter().zip(states).for_each(|(resource, state)| self.removal.note(resource, state));
            }
            if self.removal.left() < left {
                (progressed, pause) = (Instant::now(), FIRST_PAUSE);
            } else if progressed.elapsed() >= timeout {
                self.removal.give_up();
            } else {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    async fn remove(&self, resource: &Resource) -> State {
        let state = match &self.cluster {
            Ok(Some(remains)) if resource.is_in_cluster() => remains.remove(resource).await,
            _ => self.aws.remove(self.installation, resource).await,
        };
        // A run that is killed prints no report, so this is all that tells what it did.
        match &state {
            State::Removed => tracing::info!("removed {resource}"),
            State::Busy(why) => tracing::info!("waiting for {resource}: {why}"),
            State::Present | State::Blocked(_) | State::Failed(_) => {}
        }
        state
    }

    async fn require_no_leader(&mut self) -> anyhow::Result<()> {
        let Ok(Some(remains)) = &mut self.cluster else { return Ok(()) };
        match remains.leader().await.context("cannot tell whether a controller is running")? {
            Some(leader) => bail!("{leader}, and would build again what is removed; stop every replica first"),
            None => Ok(()),
        }
    }
}
