//! The handle to a cluster that is being watched.

use std::sync::Arc;

use berth_core::model::Workloads;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

use crate::cache::Store;
use crate::feeds::feeds;
use crate::{Kubernetes, NotSynced, Scope, View};

/// Reads from a cache that the watches keep current, and writes through it: what a write did shows in the next read.
/// A write that would change nothing makes no request. Clones share everything.
///
/// While a watch is broken, reads give what was last known.
#[derive(Clone)]
pub struct Watched {
    pub(crate) kubernetes: Kubernetes,
    pub(crate) store: Arc<Store>,
    scope: Scope,
    watches: Arc<Mutex<JoinSet<()>>>,
}

impl Watched {
    pub(crate) fn start(kubernetes: Kubernetes, scope: Scope) -> Self {
        let store = Arc::new(Store::default());
        let watches = Arc::new(Mutex::new(follow_all(&kubernetes, scope, &store)));
        Self { kubernetes, store, scope, watches }
    }

    /// Reads fail from its return until new lists have come, and then show every write that anyone made before it.
    /// Each kind has a watch of its own, and none tells how far it lags.
    pub async fn list_again(&self) {
        let mut watches = self.watches.lock().await;
        watches.shutdown().await;
        *watches = follow_all(&self.kubernetes, self.scope, &self.store);
        self.store.lock().forget_workloads();
    }

    pub fn kubernetes(&self) -> &Kubernetes {
        &self.kubernetes
    }

    pub fn view(&self) -> Result<View, NotSynced> {
        self.store.lock().view()
    }

    /// Fires when a first list is complete, and when anything in the view changes, by Berth's own writes too.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.store.view_changes.subscribe()
    }

    /// Gives the same allocation until something in it changes.
    pub fn workloads(&self) -> Result<Arc<Workloads>, NotSynced> {
        if !self.scope.workloads {
            return Err(NotSynced("workloads are not watched".to_owned()));
        }
        self.store.lock().workloads()
    }

    /// Fires when a first list is complete, and when anything in the workloads changes.
    pub fn workload_changes(&self) -> watch::Receiver<()> {
        self.store.workload_changes.subscribe()
    }
}

fn follow_all(kubernetes: &Kubernetes, scope: Scope, store: &Arc<Store>) -> JoinSet<()> {
    feeds(kubernetes, scope, store).into_iter().map(|feed| feed.follow(kubernetes.client().clone())).collect()
}
