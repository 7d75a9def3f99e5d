//! Lists a set of objects in pages, then watches it.
//!
//! kube's own watcher does not tell the version of a list. Without it, a cache cannot know whether an object that
//! it has just written is missing from the list because it is newer, or because it was deleted again.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::runtime::watcher::DefaultBackoff;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use crate::Error;
use crate::api::{Resource, Wire, send};
use crate::names::API_VERSION;

const PAGE_SIZE: u32 = 500;
/// The server ends a watch after this long. One that outlasts it by the margin is on a dead connection.
const WATCH_SECONDS: u32 = 120;
const WATCH_MARGIN_SECONDS: u32 = 10;
/// A watch that ends sooner is not started again at once.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub resource: Resource,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

pub(crate) enum Update<O> {
    /// A list is about to be asked for. It will hold every write made so far.
    Listing,
    Page(Vec<O>),
    /// The pages since `Listing` are everything, as of this version.
    Listed(String),
    Applied(O),
    Deleted(O),
}

#[derive(Deserialize)]
struct Page<O> {
    metadata: ListMeta,
    items: Option<Vec<O>>,
}

pub(crate) trait Follower<O>: Send {
    fn update(&mut self, update: Update<O>);

    fn failed(&mut self, error: &Error) {
        tracing::warn!("{error}; trying again");
    }

    /// True from a failure until a watch is open again.
    fn set_behind(&mut self, _is_behind: bool) {}
}

impl Selection {
    pub fn all(resource: Resource) -> Self {
        Self { resource, namespace: String::new(), labels: None, fields: None }
    }

    pub fn named(self, name: &str) -> Self {
        Self { fields: Some(format!("metadata.name={name}")), ..self }
    }

    pub fn labelled(self, selector: String) -> Self {
        Self { labels: Some(selector), ..self }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    pub fn describe(&self) -> String {
        match self.namespace.as_str() {
            "" => self.resource.plural.to_owned(),
            namespace => format!("{} in namespace {namespace}", self.resource.plural),
        }
    }

    /// Returns the version of the list.
    pub async fn list<O: Wire>(&self, client: &Client, follower: &mut impl Follower<O>) -> Result<String, Error> {
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        follower.update(Update::Listing);
        loop {
            let request = self.resource.request(&self.namespace).list(&params);
            let page: Page<O> =
                send(client, "list", &self.describe(), request).await.map_err(|error| self.explain(error))?;
            follower.update(Update::Page(page.items.unwrap_or_default()));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page.metadata.resource_version.unwrap_or_default();
                follower.update(Update::Listed(version.clone()));
                return Ok(version);
            }
        }
    }

    /// Runs until it is dropped.
    pub async fn follow<O: Wire>(self, client: Client, mut follower: impl Follower<O>) {
        let mut backoff = DefaultBackoff::default();
        let mut resume_at: Option<String> = None;
        loop {
            let started = Instant::now();
            let outcome = match &mut resume_at {
                None => self.list(&client, &mut follower).await.map(|version| resume_at = Some(version)),
                Some(version) => match self.watch(&client, version, &mut follower).await {
                    Ok(()) if started.elapsed() < SHORTEST_WATCH => {
                        sleep(SHORTEST_WATCH).await;
                        Ok(())
                    }
                    outcome => outcome,
                },
            };
            let Err(error) = outcome else { continue };
            follower.set_behind(true);
            // After a broken connection or throttling the version is still good, and a list would only add load.
            if !matches!(error, Error::Transport { .. }) && error.code() != Some(429) {
                resume_at = None;
            }
            // An expired version is routine.
            match error.code() {
                Some(410) => tracing::debug!("the watch of {} has expired; listing again", self.describe()),
                _ => follower.failed(&error),
            }
            sleep(backoff.next().unwrap_or(SHORTEST_WATCH)).await;
        }
    }

    async fn watch<O: Wire>(
        &self,
        client: &Client,
        version: &mut String,
        follower: &mut impl Follower<O>,
    ) -> Result<(), Error> {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let events = async {
            let request = self.resource.request(&self.namespace).watch(&params, version);
            let stream = client.request_events::<O>(request.map_err(kube::Error::BuildRequest)?).await?;
            let mut stream = pin!(stream);
            follower.set_behind(false);
            while let Some(event) = stream.next().await.transpose()? {
                match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                        object.version().clone_into(version);
                        follower.update(Update::Applied(object));
                    }
                    WatchEvent::Deleted(object) => {
                        object.version().clone_into(version);
                        follower.update(Update::Deleted(object));
                    }
                    WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
                    WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
                }
            }
            Ok(())
        };
        let deadline = Duration::from_secs((WATCH_SECONDS + WATCH_MARGIN_SECONDS).into());
        let outcome = timeout(deadline, events).await.unwrap_or(Ok(()));
        outcome.map_err(|error| self.explain(Error::from_kube("watch", &self.describe(), error)))
    }

    fn explain(&self, error: Error) -> Error {
        if error.code() == Some(404) && self.resource.api_version == API_VERSION {
            return Error::MissingCrds(self.resource.kind.to_owned());
        }
        error
    }
}
