//! Tries the reads that Berth makes, which takes no permission that the controller lacks.

use std::sync::Arc;

use kube::api::{ListParams, WatchParams};
use kube::client::Body;
use serde::de::IgnoredAny;

use crate::api::{DEADLINE, send};
use crate::cache::Store;
use crate::feeds::feeds;
use crate::follow::Selection;
use crate::{Error, Kubernetes, Scope};

const FORBIDDEN: u16 = 403;

impl Kubernetes {
    /// Each set of objects that the controller cannot start without, and which of `list` and `watch` it is forbidden.
    pub async fn probe_watches(&self, scope: Scope) -> Vec<(String, Result<Vec<&'static str>, Error>)> {
        let mut probes: Vec<(String, _)> = Vec::new();
        let feeds = feeds(self, scope, &Arc::new(Store::default()));
        for selection in feeds.into_iter().filter_map(|feed| feed.required()).collect::<Vec<_>>() {
            if probes.iter().all(|(what, _)| *what != selection.describe()) {
                probes.push((selection.describe(), self.forbidden_verbs(&selection).await));
            }
        }
        probes
    }

    async fn forbidden_verbs(&self, selection: &Selection) -> Result<Vec<&'static str>, Error> {
        let (base, what) = (selection.resource.request(&selection.namespace), selection.describe());
        let (label_selector, field_selector) = (selection.labels.clone(), selection.fields.clone());
        let list = ListParams { label_selector, field_selector, limit: Some(1), ..ListParams::default() };
        let mut forbidden = Vec::new();
        match send::<IgnoredAny>(self.client(), "list", &what, base.list(&list)).await.map_err(|it| (it.code(), it)) {
            Err((Some(FORBIDDEN), _)) => forbidden.push("list"),
            // A missing CRD has a check of its own.
            Ok(_) | Err((Some(404), _)) => {}
            Err((_, error)) => return Err(error),
        }
        let (label_selector, field_selector) = (list.label_selector, list.field_selector);
        let watch = WatchParams { label_selector, field_selector, timeout: Some(1), ..WatchParams::default() };
        let opened = async {
            let request = base.watch(&watch, "0").map_err(kube::Error::BuildRequest)?;
            self.client().send(request.map(Body::from)).await
        };
        let late = |_| Error::TimedOut { verb: "watch", object: what.clone(), after: DEADLINE };
        let answer = tokio::time::timeout(DEADLINE, opened).await.map_err(late)?;
        let status = answer.map_err(|error| Error::from_kube("watch", &what, error))?.status();
        forbidden.extend((status == FORBIDDEN).then_some("watch"));
        Ok(forbidden)
    }
}
