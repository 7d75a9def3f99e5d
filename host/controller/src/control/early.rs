//! Serves edits and pods while the load balancers of a large installation are still being read for the first time.

use std::sync::Arc;

use berth_core::model::{Inventory, Lane, Snapshot};
use berth_core::plan::{Plan, unread_backends};

use super::{Controller, store};
use crate::blocking;

impl Controller {
    /// Lets target sync ask for the load balancers of the Services whose pods change.
    pub(super) fn tell_what_is_unread(&self, snapshot: &Snapshot) {
        let unread = Arc::new(unread_backends(snapshot));
        self.links.wishes.send_if_modified(|last| std::mem::replace(&mut last.unread, unread) != last.unread);
    }

    pub(super) async fn serve_early(&mut self, snapshot: &Snapshot, mut plan: Plan) {
        let edited = plan.keep_only_edits(snapshot);
        self.site.account.hurry(&edited);
        let lists = Inventory { holdings: Default::default(), ..snapshot.inventory.clone() };
        if edited.is_empty() || self.needs.are_unread(&lists) || !self.has_read_secrets(snapshot) {
            return;
        }
        self.lanes.interrupt(&store::store(&self.cluster, &snapshot.records, &plan).await.changed);
        let Ok(view) = self.cluster.view() else { return };
        let stored = self.site.snapshot(view, snapshot.live.clone());
        let mut lanes = blocking::in_place(|| self.planner.steps_on_record(stored));
        lanes.retain(|lane, _| matches!(lane, Lane::LoadBalancer(id) if edited.contains(id)));
        self.lanes.start(lanes);
    }
}
