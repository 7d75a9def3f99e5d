//! One installation's view of an account: the handle that readers, writers and target sync share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use berth_core::model::{
    Arn, Installation, Inventory, Lane, LoadBalancerId, Lookups, Network, Pairs, TargetGroupName, Time,
};
use tokio::sync::watch;

use crate::client::{Aws, Priority};
use crate::interfaces::Interfaces;
use crate::read::Caches;
use crate::state::State;

#[derive(Clone, Debug)]
pub struct AccountSettings {
    /// Only certificates with all of these tags are discovered.
    pub certificate_tags: Pairs,
    /// From the start of one read of all load balancers, target groups and security groups to the start of the next.
    pub sweep_interval: Duration,
    pub certificate_interval: Duration,
    /// Takes the place of `certificate_interval` while a certificate is awaited, and of `sweep_interval` for a list
    /// that lacks what an annotation names.
    pub awaited_interval: Duration,
    pub auto_scaling_interval: Duration,
    /// Between looks at what is about to change: a load balancer that is provisioning, a grant not yet confirmed.
    pub poll_interval: Duration,
    /// The wall clock. All that compares its time with the inventory's reads this one.
    pub clock: fn() -> Time,
}

impl Default for AccountSettings {
    fn default() -> Self {
        Self {
            certificate_tags: Pairs::new(),
            sweep_interval: Duration::from_secs(240),
            certificate_interval: Duration::from_secs(300),
            awaited_interval: Duration::from_secs(30),
            auto_scaling_interval: Duration::from_secs(60),
            poll_interval: Duration::from_secs(2),
            clock: || SystemTime::now().into(),
        }
    }
}

/// What the planner needs to know. A service that nobody needs is never called, and needs no permission.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interests {
    pub certificates: bool,
    pub awaiting_certificate: bool,
    /// The imported certificates on record. One that a list omits is asked for before it counts as gone.
    pub imports: BTreeSet<Arn>,
    pub auto_scaling_groups: bool,
    /// Those of others, to be looked up by name.
    pub existing_target_groups: BTreeSet<TargetGroupName>,
    pub lookups: Lookups,
    pub zones: BTreeSet<berth_core::model::ZoneRef>,
    /// The ARNs in the records. One that a list omits is asked for before it counts as gone.
    pub load_balancer_arns: BTreeMap<LoadBalancerId, Arn>,
    /// Those in the records. A list would not show them to be ours.
    pub adopted_target_groups: BTreeSet<(LoadBalancerId, TargetGroupName)>,
}

/// Clones share the inventory.
#[derive(Clone)]
pub struct Account {
    pub(crate) aws: Aws,
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub installation: Installation,
    pub network: Network,
    pub settings: AccountSettings,
    pub caches: Caches,
    pub interfaces: tokio::sync::Mutex<Interfaces>,
    /// Tells the loops of [`Account::watch`] that a read may have become due.
    pub nudges: watch::Sender<()>,
    changes: watch::Sender<()>,
    state: Mutex<State>,
}

impl Account {
    /// Reads nothing yet: see [`Self::watch`] and [`Self::read_all`].
    pub fn new(aws: Aws, installation: Installation, network: Network, settings: AccountSettings) -> Self {
        let shared = Shared {
            installation,
            network,
            settings,
            caches: Caches::default(),
            interfaces: tokio::sync::Mutex::default(),
            nudges: watch::Sender::default(),
            changes: watch::Sender::default(),
            state: Mutex::default(),
        };
        Self { aws, shared: Arc::new(shared) }
    }

    pub fn now(&self) -> Time {
        (self.shared.settings.clock)()
    }

    pub fn inventory(&self) -> Inventory {
        self.state().inventory().clone()
    }

    /// Fires whenever [`Self::inventory`] would give something new.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    /// Call it before [`Self::inventory`]: a recorded load balancer that no read has looked for is then unknown.
    pub fn want(&self, interests: Interests) {
        self.state().want(interests);
    }

    /// The same account, for calls that give way to all others.
    pub fn unhurried(&self) -> Self {
        self.at(Priority::Sweeps)
    }

    /// See [`Aws::because`].
    pub fn because(&self, reason: &str, policy: Option<&str>) -> Self {
        Self { aws: self.aws.because(reason, policy), shared: self.shared.clone() }
    }

    pub(crate) fn doing(&self, change: impl ToString, lane: Option<&Lane>) -> Self {
        Self { aws: self.aws.doing(change, lane), shared: self.shared.clone() }
    }

    pub(crate) fn at(&self, priority: Priority) -> Self {
        Self { aws: self.aws.at(priority), shared: self.shared.clone() }
    }

    pub(crate) fn state(&self) -> StateGuard<'_> {
        let state = self.shared.state.lock().unwrap_or_else(PoisonError::into_inner);
        StateGuard { state, shared: &self.shared }
    }
}

/// The locked state. Dropping it tells those who wait what has happened.
pub(crate) struct StateGuard<'a> {
    state: MutexGuard<'a, State>,
    shared: &'a Shared,
}

impl Deref for StateGuard<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for StateGuard<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for StateGuard<'_> {
    fn drop(&mut self) {
        let news = std::mem::take(&mut self.state.news);
        if news.inventory {
            self.shared.changes.send_replace(());
        }
        if news.inventory || news.schedule {
            self.shared.nudges.send_replace(());
        }
    }
}
