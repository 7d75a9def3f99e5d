//! Chooses the policy in force, runs shadows, and says so in each LoadBalancerPolicy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_cluster::Watched;
use berth_core::model::{PolicyMode, PolicyObject, PolicyStamp, Snapshot};
use berth_core::policy::Policy;
use berth_core::swap::{self, Standing};
use berth_core::text::{line, quote};
use berth_core::{forecast, plan::Planner};
use berth_sandbox::Ready;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::follow::Follower;
use super::{InForce, Loader, Seen, Wish, active};
use crate::blocking;
use crate::metrics::Metrics;

/// How long trials and shadows rest at least, while the cluster keeps changing.
const REST: Duration = Duration::from_millis(250);

/// Leaves room in a status for what decides instead.
const ERROR_LENGTH: usize = 1500;

pub struct Keeper {
    loader: Loader,
    from_flags: Wish,
    /// Absent in a dry run.
    cluster: Option<Watched>,
    /// By the object's name, which is absent for the flags.
    slots: BTreeMap<Option<String>, Slot>,
    news: watch::Sender<()>,
    in_force: Option<Arc<Ready>>,
    last_error: Option<String>,
    metrics: Metrics,
}

struct Slot {
    wish: Result<Wish, String>,
    follower: Option<Follower>,
    /// Keeps a failing policy from being asked the same question on every change.
    trial: Planner,
}

impl Slot {
    fn latest(&self) -> Option<InForce> {
        match &self.wish {
            Ok(_) => self.follower.as_ref()?.latest(),
            Err(fault) => Some(Err(fault.clone())),
        }
    }
}

impl Keeper {
    pub fn new(loader: Loader, from_flags: Wish, cluster: Option<Watched>, metrics: Metrics) -> Self {
        let (slots, news) = (BTreeMap::new(), watch::Sender::default());
        Self { loader, from_flags, cluster, slots, news, in_force: None, last_error: None, metrics }
    }

    pub async fn run(mut self, mut seen: watch::Receiver<Option<Arc<Seen>>>, chosen: watch::Sender<Option<InForce>>) {
        let mut news = self.news.subscribe();
        loop {
            let began = Instant::now();
            let latest = seen.borrow_and_update().clone();
            let mut stored = true;
            if let Some(latest) = latest {
                if latest.outdated.as_ref().zip(self.in_force.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b)) {
                    (self.slots, self.in_force) = (BTreeMap::new(), None);
                    chosen.send_replace(None);
                }
                self.follow(&latest);
                let standing = blocking::in_place(|| self.choose(&latest));
                self.announce(&standing, &chosen);
                stored = self.report(&latest, standing).await;
            }
            let rest = (began.elapsed() * 4).max(REST);
            tokio::select! {
                _ = news.changed() => {}
                () = async { sleep(rest).await; if stored { drop(seen.changed().await) } } => {}
            }
        }
    }

    /// Follows the sources of the policy that is wanted and of every shadow, and no other.
    fn follow(&mut self, seen: &Seen) {
        let active = active(&seen.policies).map(|(name, _)| name);
        let objects =
            seen.policies.iter().filter(|(name, one)| one.spec.mode == PolicyMode::Shadow || Some(*name) == active);
        let mut wishes: BTreeMap<_, _> =
            objects.map(|(name, one)| (Some(name.clone()), Wish::from_object(&one.spec))).collect();
        if active.is_none() {
            wishes.insert(None, Ok(self.from_flags.clone()));
        }
        self.slots.retain(|name, slot| wishes.get(name) == Some(&slot.wish));
        for (name, wish) in wishes {
            self.slots.entry(name).or_insert_with(|| {
                let follower =
                    wish.clone().ok().map(|wish| Follower::start(self.loader.clone(), wish, self.news.clone()));
                Slot { wish, follower, trial: Planner::default() }
            });
        }
    }

    /// Puts the wanted policy in force if it passes its trial.
    fn choose(&mut self, seen: &Seen) -> Standing {
        let name = active(&seen.policies).map(|(name, _)| name);
        let Some((slot, latest)) =
            self.slots.get_mut(&name.cloned()).and_then(|slot| slot.latest().map(|latest| (slot, latest)))
        else {
            return Standing::Loading;
        };
        let needs_trial = |ready: &Ready| match &self.in_force {
            Some(old) => old.stamp() != ready.stamp(),
            None => swap::is_swap(&seen.snapshot, ready.stamp()),
        };
        let tried = match latest {
            Ok(ready) if !needs_trial(&ready) => Ok(ready),
            Ok(_) if seen.snapshot.inventory.is_unread(false, false) => return Standing::Loading,
            Ok(ready) => swap::try_out(&mut slot.trial, &seen.snapshot, &*ready).map(|()| ready),
            Err(error) => Err(error),
        };
        match tried {
            Ok(ready) => {
                self.in_force = Some(ready);
                Standing::Active
            }
            Err(error) => Standing::Failed(error),
        }
    }

    /// What decides while the wanted policy cannot.
    fn stand_in(&self) -> String {
        match self.in_force.as_ref().map(|old| old.stamp()) {
            Some(old) => format!("the old policy {} ({}) stays in force", quote(&old.name), old.digest),
            None => "the recorded placements stand in".to_owned(),
        }
    }

    fn announce(&mut self, standing: &Standing, chosen: &watch::Sender<Option<InForce>>) {
        let error = if let Standing::Failed(error) = standing { Some(error.clone()) } else { None };
        if let Some(error) = error.as_ref().filter(|_| error != self.last_error) {
            tracing::error!("cannot use the policy, so {}: {}", self.stand_in(), line(error, ERROR_LENGTH));
        }
        if !matches!(standing, Standing::Loading) {
            self.metrics.set_policy_loaded(error.is_none());
        }
        self.last_error = error.clone();
        let Some(new) = self.in_force.clone().map(Ok).or(error.map(Err)) else { return };
        let stamp =
            |policy: &InForce| -> Result<PolicyStamp, String> { policy.clone().map(|ready| ready.stamp().clone()) };
        if chosen.borrow().as_ref().map(stamp) != Some(stamp(&new)) {
            if let Ok(stamp) = stamp(&new) {
                tracing::info!(digest = stamp.digest, "the policy {:?} is in force", stamp.name);
            }
            chosen.send_replace(Some(new));
        }
    }

    /// False where a status could not be stored.
    async fn report(&self, seen: &Seen, of_active: Standing) -> bool {
        let Some(cluster) = self.cluster.as_ref().filter(|_| seen.leads) else { return true };
        let active = active(&seen.policies).map(|(name, _)| name);
        let mut stored = true;
        // A status builds on the last one, so one made from an older copy would undo it. The newer is on its way.
        for (name, object) in seen.policies.iter().filter(|(name, object)| cluster.shows_policy(name, object)) {
            let loaded = self.slots.get(&Some(name.clone())).and_then(Slot::latest);
            let standing = match (object.spec.mode, active) {
                (PolicyMode::Shadow, _) => shadow(&seen.snapshot, object, loaded.clone()),
                (PolicyMode::Active, Some(older)) if older != name => Standing::Ignored(older.clone()),
                (PolicyMode::Active, _) => match &of_active {
                    Standing::Failed(error) => {
                        Standing::Failed(format!("{}; {}", line(error, ERROR_LENGTH), self.stand_in()))
                    }
                    other => other.clone(),
                },
            };
            let policy = loaded.and_then(Result::ok).map(|ready| {
                let about = ready.compiled().description();
                (format!("{} {}", about.name, about.version), ready.stamp().clone())
            });
            let status = swap::status(&seen.snapshot, object, standing, policy);
            if status != object.status
                && let Err(error) = cluster.set_policy_status(name, &status).await
            {
                stored = false;
                if !error.is_conflict() {
                    tracing::warn!("{error}");
                }
            }
        }
        stored
    }
}

fn shadow(snapshot: &Snapshot, object: &PolicyObject, loaded: Option<InForce>) -> Standing {
    let inventory = &snapshot.inventory;
    let is_in_flux =
        !snapshot.live.busy.is_empty() || inventory.region.get().is_err() || inventory.is_unread(false, false);
    let current = object.status.preview.clone().filter(|_| object.status.observed_generation == object.generation);
    match loaded {
        None => Standing::Loading,
        Some(Err(error)) => Standing::Failed(error),
        Some(Ok(_)) if is_in_flux => current.map_or(Standing::Loading, Standing::Shadow),
        Some(Ok(ready)) => {
            let report = blocking::in_place(|| forecast::forecast(snapshot, &*ready)).report;
            report.policy_error.clone().map_or_else(|| Standing::Shadow(report.preview()), Standing::Failed)
        }
    }
}
