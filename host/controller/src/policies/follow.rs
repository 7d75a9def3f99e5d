//! Loads a policy, and loads it again whenever its source changes.

use std::future::pending;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use berth_sandbox::source::Source;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::{InForce, Loader, Wish};
use crate::files;

const RETRY: ExponentialBuilder = ExponentialBuilder::new().with_jitter().without_max_times();

/// Stops following when it is dropped.
pub(super) struct Follower {
    task: JoinHandle<()>,
    loaded: watch::Receiver<Option<InForce>>,
}

impl Follower {
    /// `news` fires after each load.
    pub fn start(loader: Loader, wish: Wish, news: watch::Sender<()>) -> Self {
        let (sender, loaded) = watch::channel(None);
        let publish = move |outcome| {
            sender.send_replace(Some(outcome));
            news.send_replace(());
        };
        Self { task: tokio::spawn(follow(loader, wish, publish)), loaded }
    }

    /// Absent until the first try is over.
    pub fn latest(&self) -> Option<InForce> {
        self.loaded.borrow().clone()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(loader: Loader, wish: Wish, publish: impl Fn(InForce)) {
    let mut config_map = match (&wish.source, loader.kubernetes().await) {
        (Source::ConfigMap { namespace, name, .. }, Ok(cluster)) => Some(cluster.watch_config_map(namespace, name)),
        _ => None,
    };
    let mut delays = RETRY.build();
    loop {
        // Taken before the read, so that a change during the read is seen.
        let before = if let Source::File(path) = &wish.source { files::stamp(path).await } else { None };
        let (manifest, retry) = match loader.fetch(&wish).await {
            Ok(fetched) => {
                delays = RETRY.build();
                publish(loader.prepare(&wish, fetched.bytes).await);
                (fetched.manifest_digest, None)
            }
            Err(error) => {
                publish(Err(error));
                (None, delays.next())
            }
        };
        let changed = async {
            match (&wish.source, &mut config_map, &manifest) {
                (Source::File(path), ..) => files::changed(path, before).await,
                (_, Some(changes), _) if changes.has_changed().is_ok() => drop(changes.changed().await),
                (_, _, Some(manifest)) => tag_moved(&loader, &wish, manifest).await,
                _ => pending().await,
            }
        };
        drop(tokio::time::timeout(retry.unwrap_or(Duration::MAX), changed).await);
    }
}

async fn tag_moved(loader: &Loader, wish: &Wish, manifest: &str) {
    let Source::Oci(reference) = &wish.source else { return pending().await };
    loop {
        sleep(loader.poll_interval).await;
        let asked = async {
            let credentials = loader.credentials(wish, reference).await?;
            anyhow::Ok(reference.has_moved(manifest, credentials.as_ref()).await?)
        };
        match asked.await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot tell whether {reference} has moved: {error}"),
        }
    }
}
