//! The planner's loop: plan on every change, [`store`] the records, then start the [`lanes`] that follow from them.

pub mod dns;
mod early;
mod imports;
mod lanes;
pub mod reload;
pub mod secrets;
mod setbacks;
mod store;
mod succession;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use berth_cluster::{View, Watched};
use berth_core::forecast;
use berth_core::model::{Leaves, Live, ObjectName, OidcClients, Records, Snapshot, TargetReport, Time};
use berth_core::plan::{Needs, Plan, Planner, allows_early_edits};
use berth_core::policy::Policy;
use berth_core::repeats::Repeats;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::lanes::Lanes;
use self::succession::Succession;
use self::waits::Waits;
use crate::blocking;
use crate::cli::Flags;
use crate::leadership::Role;
use crate::metrics::Metrics;
use crate::policies::{InForce, Seen};
use crate::site::Site;
use crate::target_sync::Wishes;

/// One `kubectl apply` makes its objects one by one. Waiting for a lull lets them be placed together.
const LULL: Duration = Duration::from_millis(60);
const LONGEST_GATHERING: Duration = Duration::from_millis(300);

/// A certificate nears its expiry with no event to say so.
const LONGEST_REST: Duration = Duration::from_secs(600);
const WHILE_WAITING: Duration = Duration::from_secs(2);

/// The channels to the other loops.
pub struct Links {
    pub seen: watch::Sender<Option<Arc<Seen>>>,
    /// Absent until the first try at loading one is over.
    pub policy: watch::Receiver<Option<InForce>>,
    pub wishes: watch::Sender<Wishes>,
    pub targets: watch::Receiver<TargetReport>,
    pub questions: watch::Sender<BTreeSet<String>>,
    pub answers: watch::Receiver<BTreeMap<String, BTreeSet<String>>>,
    pub secrets: watch::Sender<BTreeSet<ObjectName>>,
    pub oidc_clients: watch::Receiver<OidcClients>,
    pub tls_secrets: watch::Sender<BTreeSet<ObjectName>>,
    pub leaves: watch::Receiver<Leaves>,
    pub config: watch::Receiver<reload::Configured>,
    pub ready: watch::Sender<bool>,
    pub role: watch::Receiver<Role>,
    /// The digest of the policy that last decided. Writes to AWS are logged with it.
    pub decider: watch::Sender<Option<String>>,
    pub metrics: Metrics,
}

pub struct Controller {
    site: Site,
    cluster: Watched,
    links: Links,
    planner: Planner,
    lanes: Lanes,
    needs: Needs,
    /// Holds what was last printed.
    dry_run: Option<String>,
    /// What is wrong, as last logged.
    complaints: BTreeSet<String>,
    repeats: Repeats,
    failed_stores: u32,
    waits: Waits,
    succession: Succession,
}

impl Controller {
    pub fn new(site: Site, cluster: Watched, links: Links, flags: &Flags) -> Self {
        Self {
            lanes: Lanes::new(site.clone(), flags.aws_poll_interval, links.decider.subscribe()),
            site,
            cluster,
            links,
            planner: Planner::default(),
            needs: Needs::default(),
            dry_run: flags.dry_run.then(String::new),
            complaints: BTreeSet::new(),
            repeats: Repeats::default(),
            failed_stores: 0,
            waits: Waits::default(),
            succession: Succession::default(),
        }
    }

    pub async fn run(mut self) {
        let (mut cluster, mut account) = (self.cluster.changes(), self.site.account.changes());
        loop {
            cluster.mark_unchanged();
            account.mark_unchanged();
            let began = Instant::now();
            let wake_at = self.pass().await;
            self.links.metrics.note_pass(began.elapsed());
            // Every write to AWS changes the inventory. Resting keeps planning to a share of the time.
            let rest = sleep((began.elapsed() / 2).min(LULL));
            tokio::select! {
                Ok(()) = cluster.changed() => gather(&mut cluster).await,
                Ok(()) = account.changed() => {}
                Ok(()) = self.links.policy.changed() => {}
                Ok(()) = self.links.targets.changed() => {}
                Ok(()) = self.links.answers.changed() => {}
                Ok(()) = self.links.oidc_clients.changed() => {}
                Ok(()) = self.links.leaves.changed() => {}
                Ok(()) = self.links.config.changed() => {}
                Ok(()) = self.links.role.changed() => {}
                () = self.lanes.one_finished() => {}
                () = sleep(wake_at.map_or(LONGEST_REST, |time| time.since(self.site.now()).min(LONGEST_REST))) => {}
            }
            rest.await;
        }
    }

    /// Gives the time of the next pass, should nothing change.
    async fn pass(&mut self) -> Option<Time> {
        let leads = self.leads().await;
        let policy = self.links.policy.borrow_and_update().clone();
        let mut view = match self.cluster.view() {
            Ok(view) => view,
            Err(why) => {
                tracing::debug!("not planning: {why}");
                return self.wait("nothing is planned until the cluster's objects have been listed");
            }
        };
        let (policies, unreadable_policy) = (std::mem::take(&mut view.policies), view.unreadable_policy.take());
        let snapshot = self.snapshot(view);
        let outdated = self.outdated_policy(&snapshot, policy.iter().flatten().next());
        let seen = Arc::new(Seen { snapshot, policies, leads, outdated });
        self.links.metrics.see(&seen);
        // Without the object that names it, the policy of the flags would take over.
        if unreadable_policy.is_none() {
            self.links.seen.send_replace(Some(seen.clone()));
        }
        let policy = unreadable_policy.map(Err).or(policy);
        let snapshot = &seen.snapshot;
        let inventory = &snapshot.inventory;
        let is_early = leads && self.dry_run.is_none() && allows_early_edits(inventory);
        if is_early {
            self.tell_what_is_unread(snapshot);
        } else if inventory.is_unread(false, false) {
            return self.wait("nothing is planned until AWS's load balancers and security groups have been read");
        }
        let Some(policy) = policy.filter(|_| seen.outdated.is_none()) else {
            return self.wait("nothing is planned until the policy has been fetched and compiled");
        };

        let policy = policy.map(|ready| self.links.metrics.metered(&ready));
        let policy = policy.as_ref().map(|metered| metered as &dyn Policy).map_err(String::as_str);
        let plan = blocking::in_place(|| self.planner.plan(snapshot, policy));
        self.needs = plan.needs.clone();
        self.site.want(&snapshot.records, &self.needs);
        if is_early {
            self.serve_early(snapshot, plan).await;
            return self.wait("only edits are served until AWS's load balancers have been read");
        }
        if !self.needs.are_unread(&snapshot.inventory) {
            self.waits.end();
        } else if !self.waits.is_long("a lookup in AWS is slow to answer; what does not need it goes ahead") {
            return Some(self.site.now() + WHILE_WAITING);
        }
        if !self.has_read_secrets(snapshot) {
            return None;
        }
        self.tell_the_other_loops(snapshot);
        if self.dry_run.is_some() {
            self.rehearse(snapshot, policy, plan);
            return None;
        }
        if self.holds_back(leads, snapshot, &plan) {
            return None;
        }
        self.carry_out(snapshot, plan).await
    }

    /// Asks for those that the last plan needs. Waiting for a first read spares new rules a turn as 403s.
    fn has_read_secrets(&self, snapshot: &Snapshot) -> bool {
        update(&self.links.secrets, self.needs.secrets.clone());
        update(&self.links.tls_secrets, self.needs.tls_secrets.clone());
        self.needs.secrets.iter().all(|name| snapshot.live.oidc_clients.contains_key(name))
            && self.needs.tls_secrets.iter().all(|name| snapshot.live.leaves.contains_key(name))
    }

    fn wait(&mut self, message: &'static str) -> Option<Time> {
        self.waits.is_long(message);
        Some(self.site.now() + WHILE_WAITING)
    }

    fn snapshot(&mut self, view: View) -> Snapshot {
        // Lanes are collected before the inventory is taken, so that it shows all that they did.
        let of_lanes = self.lanes.collect();
        let targets = self.links.targets.borrow_and_update().clone();
        let dns = self.links.answers.borrow_and_update().clone();
        let oidc_clients = self.links.oidc_clients.borrow_and_update().clone();
        let leaves = self.links.leaves.borrow_and_update().clone();
        let reload::Configured { annotations, trouble: config_trouble } = self.links.config.borrow_and_update().clone();
        self.site.options.annotations = annotations;
        self.site.want(&view.records, &self.needs);
        self.name_decider(&view.records);
        self.site.snapshot(view, Live { targets, dns, oidc_clients, leaves, config_trouble, ..of_lanes })
    }

    fn name_decider(&self, records: &Records) {
        update(&self.links.decider, records.ledger.policy.as_ref().map(|stamp| stamp.digest.clone()));
    }

    fn tell_the_other_loops(&self, snapshot: &Snapshot) {
        let (watch_health, quotas) = (self.needs.health.clone(), snapshot.quotas());
        let (worker_groups, ungrouped) = (snapshot.worker_groups().ok(), berth_core::targets::ungrouped(snapshot));
        update(&self.links.wishes, Wishes { watch_health, worker_groups, quotas, ungrouped, unread: Arc::default() });
        update(&self.links.questions, self.needs.dns.clone());
        update(&self.links.ready, true);
    }

    async fn carry_out(&mut self, snapshot: &Snapshot, mut plan: Plan) -> Option<Time> {
        self.repeats.sift(&mut plan.events, snapshot.now);
        let stored = store::store(&self.cluster, &snapshot.records, &plan).await;
        if stored.faults.is_empty() {
            self.repeats.note_published(&plan.events, snapshot.now);
        }
        self.lanes.interrupt(&stored.changed);
        self.name_decider(&plan.records);
        let mut wake_at = plan.wake_at;
        self.failed_stores = if stored.faults.is_empty() { 0 } else { self.failed_stores + 1 };
        if self.failed_stores > 0 {
            let retry_at = self.site.now() + Duration::from_millis(100 << self.failed_stores.min(8));
            wake_at = wake_at.into_iter().chain([retry_at]).min();
        }
        let waiting = plan.records.ledger.waiting_plan.iter();
        let waiting =
            waiting.map(|plan| format!("a plan waits, because {}: berth policy approve {}", plan.reason, plan.id));
        let blocked =
            plan.build.layouts.iter().filter_map(|(id, layout)| Some(format!("{id}: {}", layout.blocked.as_ref()?)));
        let faults = stored.faults.iter().filter(|fault| !fault.is_conflict()).map(ToString::to_string);
        self.links.metrics.note_plan(&plan.records, snapshot.now, faults.clone().count());
        self.complain(
            plan.policy_failure.iter().chain(&plan.troubles).cloned().chain(waiting).chain(blocked).chain(faults),
        );

        // Only what is on record is built, so that a crash leaves nothing that the records do not explain.
        if plan.records == snapshot.records || (plan.build.lanes.is_empty() && stored.faults.is_empty()) {
            self.lanes.start(plan.build.lanes);
        } else if let Ok(view) = self.cluster.view() {
            let snapshot = self.site.snapshot(view, snapshot.live.clone());
            let inherited = snapshot.inventory.inherited.clone();
            let lanes = blocking::in_place(|| self.planner.steps_on_record(snapshot));
            self.lanes.start(succession::verified(lanes, &inherited));
        }
        wake_at
    }

    fn rehearse(&mut self, snapshot: &Snapshot, policy: Result<&dyn Policy, &str>, plan: Plan) {
        self.complain(plan.policy_failure.into_iter().chain(snapshot.live.config_trouble.clone()));
        let Ok(policy) = policy else { return };
        let text = crate::render::text(&blocking::in_place(|| forecast::forecast(snapshot, policy)).report);
        if self.dry_run.as_ref() != Some(&text) {
            drop(crate::exit::print(&format!("Dry run at {}; nothing is written.\n\n{text}\n", snapshot.now)));
            self.dry_run = Some(text);
        }
    }

    /// Logs each complaint once for as long as it lasts.
    fn complain(&mut self, complaints: impl IntoIterator<Item = String>) {
        let complaints: BTreeSet<String> = complaints.into_iter().collect();
        for complaint in complaints.difference(&self.complaints) {
            tracing::warn!("{}", berth_core::text::line(complaint, 2000));
        }
        self.complaints = complaints;
    }
}

async fn gather(changes: &mut watch::Receiver<()>) {
    let lull = async { while let Ok(Ok(())) = timeout(LULL, changes.changed()).await {} };
    drop(timeout(LONGEST_GATHERING, lull).await);
}

/// Wakes the receivers only for a new value.
pub fn update<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|last| std::mem::replace(last, value) != *last);
}
