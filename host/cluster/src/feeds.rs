//! Which lists and watches a scope needs, and how each fills its part of the cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::ObjectName;
use futures::FutureExt;
use futures::future::BoxFuture;
use kube::Client;

use crate::api::Wire;
use crate::cache::Store;
use crate::follow::{Follower, Selection, Update};
use crate::kinds::{self, Kind, Trimmed, Wakes};
use crate::names::CONTROLLER_LABEL;
use crate::table::{Entry, Shard, ordinal};
use crate::trim::SERVICE_NAME_LABEL;
use crate::{Error, Kubernetes, Scope};

pub(crate) trait Feed: Send {
    /// What it reads, if the controller cannot do without.
    fn required(&self) -> Option<Selection>;
    fn list(self: Box<Self>, client: Client) -> BoxFuture<'static, Result<(), Error>>;
    fn follow(self: Box<Self>, client: Client) -> BoxFuture<'static, ()>;
}

/// Gives the store an unsynced shard for each feed.
pub(crate) fn feeds(kubernetes: &Kubernetes, scope: Scope, store: &Arc<Store>) -> Vec<Box<dyn Feed>> {
    let id = kubernetes.controller_id();
    let ours = |all: Selection| all.labelled(format!("{CONTROLLER_LABEL}={id}"));
    let mut feeds = Feeds { kubernetes, store, all: Vec::new() };
    feeds.namespaced(&kinds::INGRESSES, |all| all);
    feeds.namespaced(&kinds::PLACEMENTS, ours);
    feeds.cluster_wide(&kinds::CLASSES, |all| all);
    feeds.cluster_wide(&kinds::LOAD_BALANCERS, ours);
    feeds.cluster_wide(&kinds::INSTALLATIONS, |all| all.named(id));
    feeds.cluster_wide(&kinds::POLICIES, |all| all);
    feeds.namespaces();
    feeds.add(&kinds::CLASS_PARAMETERS, "", Selection::all(kinds::CLASS_PARAMETERS.resource), IfForbidden::Report);
    if scope.services {
        feeds.namespaced(&kinds::SERVICES, |all| all);
    }
    if scope.workloads {
        feeds.cluster_wide(&kinds::NODES, |all| all);
    }
    if scope.workloads && scope.services {
        feeds.namespaced(&kinds::SLICES, |all| all.labelled(SERVICE_NAME_LABEL.to_owned()));
        feeds.namespaced(&kinds::PODS, |all| all);
        let others = format!("{CONTROLLER_LABEL},{CONTROLLER_LABEL}!={id}");
        feeds.namespaced(&kinds::FOREIGN_PLACEMENTS, |all| all.labelled(others));
    }
    feeds.all
}

struct Feeds<'a> {
    kubernetes: &'a Kubernetes,
    store: &'a Arc<Store>,
    all: Vec<Box<dyn Feed>>,
}

#[derive(Clone, Copy, PartialEq)]
enum IfForbidden {
    Wait,
    CarryOn,
    /// For IngressClassParams, whose CRD is another project's. Any failure becomes part of the view.
    Report,
}

impl Feeds<'_> {
    fn cluster_wide<O: Wire, T: Trimmed>(
        &mut self,
        kind: &'static Kind<O, T>,
        narrow: impl FnOnce(Selection) -> Selection,
    ) {
        self.add(kind, "", narrow(Selection::all(kind.resource)), IfForbidden::Wait);
    }

    fn namespaced<O: Wire, T: Trimmed>(
        &mut self,
        kind: &'static Kind<O, T>,
        narrow: impl FnOnce(Selection) -> Selection,
    ) {
        if self.kubernetes.namespaces().is_empty() {
            return self.cluster_wide(kind, narrow);
        }
        let selection = narrow(Selection::all(kind.resource));
        for namespace in self.kubernetes.namespaces() {
            self.add(kind, namespace, selection.clone().within(namespace), IfForbidden::Wait);
        }
    }

    /// An installation that is confined to some namespaces may have no right to read the Namespace objects.
    fn namespaces(&mut self) {
        let kind = &kinds::NAMESPACES;
        if self.kubernetes.namespaces().is_empty() {
            return self.cluster_wide(kind, |all| all);
        }
        for namespace in self.kubernetes.namespaces() {
            self.add(kind, namespace, Selection::all(kind.resource).named(namespace), IfForbidden::CarryOn);
        }
    }

    fn add<O: Wire, T: Trimmed>(
        &mut self,
        kind: &'static Kind<O, T>,
        shard: &str,
        selection: Selection,
        if_forbidden: IfForbidden,
    ) {
        let unsynced = Shard::new(format!("{} have not been listed yet", selection.describe()));
        (kind.table)(&mut self.store.lock()).shards.insert(shard.to_owned(), unsynced);
        self.all.push(Box::new(Filler {
            kind,
            selection,
            if_forbidden,
            shard: shard.to_owned(),
            store: self.store.clone(),
            controller_id: self.kubernetes.controller_id().to_owned(),
            listed: BTreeMap::new(),
        }));
    }
}

struct Filler<O: 'static, T: 'static> {
    kind: &'static Kind<O, T>,
    selection: Selection,
    if_forbidden: IfForbidden,
    shard: String,
    store: Arc<Store>,
    controller_id: String,
    /// The pages of a list under way, which nobody sees until the last has come.
    listed: BTreeMap<ObjectName, Entry<T>>,
}

impl<O: Wire, T: Trimmed> Filler<O, T> {
    fn edit(&self, edit: impl FnOnce(&mut Shard<T>) -> bool) {
        self.store.edit(self.kind, |table| table.shards.get_mut(&self.shard).is_some_and(edit));
    }

    fn tolerates(&self, error: &Error) -> bool {
        self.if_forbidden == IfForbidden::CarryOn && error.code() == Some(403)
    }

    fn report(&self, error: &Error) {
        let why = if error.code() == Some(404) { "the cluster lacks its CRD".to_owned() } else { error.to_string() };
        self.edit(|shard| {
            if shard.synced().is_ok() {
                tracing::warn!("{error}; what was known stays");
            }
            shard.fail(why)
        });
    }

    /// What was read before the right was lost stays.
    fn carry_on(&self, error: &Error) {
        self.edit(|shard| {
            shard.synced().is_err() && {
                tracing::warn!("{error}; policies will not see the labels of namespace {}", self.shard);
                shard.finish_list(BTreeMap::new(), 0)
            }
        });
    }
}

impl<O: Wire, T: Trimmed> Follower<O> for Filler<O, T> {
    fn update(&mut self, update: Update<O>) {
        match update {
            Update::Listing => {
                self.listed.clear();
                self.edit(|shard| {
                    shard.begin_list();
                    false
                });
            }
            Update::Page(objects) => {
                let entry = |object: O| Some((object.name(), self.kind.entry(object, &self.controller_id)?));
                self.listed.extend(objects.into_iter().filter_map(entry));
            }
            Update::Listed(version) => {
                let listed = std::mem::take(&mut self.listed);
                self.edit(|shard| shard.finish_list(listed, ordinal(&version)));
            }
            Update::Applied(object) => {
                let (name, version) = (object.name(), ordinal(object.version()));
                let entry = self.kind.entry(object, &self.controller_id);
                self.edit(|shard| shard.observe(&name, entry, version));
            }
            Update::Deleted(object) => {
                self.edit(|shard| shard.observe(&object.name(), None, ordinal(object.version())))
            }
        }
    }

    fn failed(&mut self, error: &Error) {
        if self.tolerates(error) {
            return self.carry_on(error);
        }
        if self.if_forbidden == IfForbidden::Report {
            return self.report(error);
        }
        tracing::warn!("{error}; trying again");
        self.edit(|shard| {
            shard.fail(error.to_string());
            false
        });
    }

    fn set_behind(&mut self, is_behind: bool) {
        self.edit(|shard| {
            let is_behind = is_behind && shard.synced().is_ok();
            std::mem::replace(&mut shard.is_behind, is_behind) != is_behind && self.kind.wakes != Wakes::Planner
        });
    }
}

impl<O: Wire, T: Trimmed> Feed for Filler<O, T> {
    fn required(&self) -> Option<Selection> {
        (self.if_forbidden == IfForbidden::Wait).then(|| self.selection.clone())
    }

    fn list(mut self: Box<Self>, client: Client) -> BoxFuture<'static, Result<(), Error>> {
        async move {
            match self.selection.clone().list(&client, &mut *self).await {
                Err(error) if self.tolerates(&error) => self.carry_on(&error),
                Err(error) if self.if_forbidden == IfForbidden::Report => self.report(&error),
                outcome => drop(outcome?),
            }
            Ok(())
        }
        .boxed()
    }

    fn follow(self: Box<Self>, client: Client) -> BoxFuture<'static, ()> {
        async move {
            // A cluster that has no use for them is never asked.
            let mut changes = self.store.view_changes.subscribe();
            let is_idle = |store: &Store| !store.lock().needs_class_parameters();
            while self.if_forbidden == IfForbidden::Report && is_idle(&self.store) && changes.changed().await.is_ok() {}
            self.selection.clone().follow(client, *self).await;
        }
        .boxed()
    }
}
