//! Reads the Secrets that the planner names: a new one at once, and all of them at intervals.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_cluster::{Error, Kubernetes};
use berth_core::model::{Leaf, ObjectName, OidcClient};
use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::update;

const AT_ONCE: usize = 8;

/// A read of one Secret. The inner error says what is wrong with it.
type Read<T> = BoxFuture<'static, Result<Result<T, String>, Error>>;

pub fn oidc_client(kubernetes: Kubernetes, name: ObjectName) -> Read<OidcClient> {
    async move { kubernetes.oidc_client(&name).await }.boxed()
}

/// The key is dropped here. An import reads it again.
pub fn leaf(kubernetes: Kubernetes, name: ObjectName) -> Read<Leaf> {
    async move { Ok(kubernetes.key_pair(&name).await?.map(|pair| pair.leaf)) }.boxed()
}

/// Returns once [`run`] has forgotten what it had read. Its next answers are from new reads.
pub async fn read_again<T>(
    names: &watch::Sender<BTreeSet<ObjectName>>,
    answers: &mut watch::Receiver<BTreeMap<ObjectName, T>>,
) {
    let wanted = names.send_replace(BTreeSet::new());
    drop(answers.wait_for(BTreeMap::is_empty).await);
    names.send_replace(wanted);
}

pub async fn run<T: Clone + PartialEq + Send + Sync + 'static>(
    kubernetes: Kubernetes,
    read: fn(Kubernetes, ObjectName) -> Read<T>,
    interval: Duration,
    mut names: watch::Receiver<BTreeSet<ObjectName>>,
    answers: watch::Sender<BTreeMap<ObjectName, Result<T, String>>>,
) {
    let (mut known, mut due) = (BTreeMap::new(), Instant::now());
    loop {
        let wanted = names.borrow_and_update().clone();
        known.retain(|name, _| wanted.contains(name));
        let is_due = due <= Instant::now();
        let read = |name: ObjectName| read(kubernetes.clone(), name.clone()).map(|outcome| (outcome, name)).boxed();
        let reads: Vec<_> = wanted.into_iter().filter(|name| is_due || !known.contains_key(name)).map(read).collect();
        for (outcome, name) in stream::iter(reads).buffer_unordered(AT_ONCE).collect::<Vec<_>>().boxed().await {
            match outcome {
                Ok(contents) => drop(known.insert(name, contents)),
                // A failed read says nothing of the Secret, unless Berth has lost the right to it.
                Err(error) if error.code() != Some(403) && known.get(&name).is_some_and(Result::is_ok) => {
                    tracing::warn!("{error}; what was read before stays");
                }
                Err(error) => drop(known.insert(name, Err(error.to_string()))),
            }
        }
        update(&answers, known.clone());
        if is_due {
            due = Instant::now() + interval;
        }
        tokio::select! {
            Ok(()) = names.changed() => {}
            () = sleep_until(due) => {}
        }
    }
}
