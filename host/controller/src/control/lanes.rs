//! Carries out each lane's steps in a task of its own, so that a slow load balancer holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use berth_aws::Failure;
use berth_core::model::{Change, Lane, Live, Step};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};

use super::imports;
use super::setbacks::Setbacks;
use crate::site::Site;

pub struct Lanes {
    site: Arc<Site>,
    /// Each lane that is running, and the flag that stops it after its present step.
    running: BTreeMap<Lane, Arc<AtomicBool>>,
    tasks: JoinSet<Run>,
    setbacks: Setbacks,
    decider: watch::Receiver<Option<String>>,
}

struct Run {
    lane: Lane,
    done: Vec<Step>,
    failed: Option<(Step, Failure)>,
}

impl Lanes {
    pub fn new(site: Site, poll_interval: Duration, decider: watch::Receiver<Option<String>>) -> Self {
        let (site, setbacks) = (Arc::new(site), Setbacks::new(poll_interval / 2));
        Self { site, running: BTreeMap::new(), tasks: JoinSet::new(), setbacks, decider }
    }

    pub fn start(&mut self, lanes: BTreeMap<Lane, Vec<Step>>) {
        for (lane, steps) in lanes {
            if self.running.contains_key(&lane) {
                continue;
            }
            let stop = Arc::new(AtomicBool::new(false));
            self.running.insert(lane.clone(), stop.clone());
            self.tasks.spawn(run(self.site.clone(), lane, steps, self.decider.borrow().clone(), stop));
        }
    }

    /// Their remaining steps are out of date. Any first part of a lane is safe, so they stop and are planned anew.
    pub fn interrupt(&self, lanes: &BTreeSet<Lane>) {
        lanes.iter().filter_map(|lane| self.running.get(lane)).for_each(|stop| stop.store(true, Ordering::Relaxed));
    }

    pub async fn one_finished(&mut self) {
        match self.tasks.join_next().await {
            Some(joined) => self.finish(joined),
            None => std::future::pending().await,
        }
    }

    /// Takes in the lanes that have finished. Gives those that have not, and what is failing.
    pub fn collect(&mut self) -> Live {
        while let Some(joined) = self.tasks.try_join_next() {
            self.finish(joined);
        }
        let (setbacks, streaks) = self.setbacks.current(self.site.now());
        Live { busy: self.running.keys().cloned().collect(), setbacks, streaks, ..Live::default() }
    }

    fn finish(&mut self, joined: Result<Run, JoinError>) {
        match joined.map_err(JoinError::try_into_panic) {
            Ok(run) => {
                self.running.remove(&run.lane);
                self.setbacks.note(run.lane, run.done, run.failed, self.site.now());
            }
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => {}
        }
    }
}

async fn run(site: Arc<Site>, lane: Lane, steps: Vec<Step>, policy: Option<String>, stop: Arc<AtomicBool>) -> Run {
    let mut done = Vec::new();
    for step in steps {
        if stop.load(Ordering::Relaxed) {
            break;
        }
        match execute(&site, &lane, &step, policy.as_deref()).await {
            Ok(()) => done.push(step),
            Err(failure) => return Run { lane, done, failed: Some((step, failure)) },
        }
    }
    Run { lane, done, failed: None }
}

async fn execute(site: &Site, lane: &Lane, step: &Step, policy: Option<&str>) -> Result<(), Failure> {
    let (account, change) = (site.account.because(&step.reason, policy), &step.change);
    match change {
        Change::ImportCertificate { secret, leaf, .. } => {
            account.execute_with(change, imports::pem(site, secret, leaf).await).await
        }
        _ => account.execute(lane, change).await,
    }
}
