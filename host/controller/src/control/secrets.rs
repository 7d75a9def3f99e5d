//! Reads the OIDC Secrets that the planner names: a new one at once, and all of them at intervals.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_cluster::Kubernetes;
use berth_core::model::{ObjectName, OidcClients};
use futures::future::FutureExt;
use futures::stream::{self, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::update;

const AT_ONCE: usize = 8;

pub async fn run(
    kubernetes: Kubernetes,
    interval: Duration,
    mut names: watch::Receiver<BTreeSet<ObjectName>>,
    answers: watch::Sender<OidcClients>,
) {
    let (mut clients, mut due) = (OidcClients::new(), Instant::now());
    loop {
        let wanted = names.borrow_and_update().clone();
        clients.retain(|name, _| wanted.contains(name));
        let is_due = due <= Instant::now();
        let read = |name: ObjectName| {
            let kubernetes = kubernetes.clone();
            async move { (kubernetes.oidc_client(&name).await, name) }.boxed()
        };
        let reads: Vec<_> = wanted.into_iter().filter(|name| is_due || !clients.contains_key(name)).map(read).collect();
        for (outcome, name) in stream::iter(reads).buffer_unordered(AT_ONCE).collect::<Vec<_>>().boxed().await {
            match outcome {
                Ok(client) => drop(clients.insert(name, client)),
                // A failed read says nothing of the Secret, unless Berth has lost the right to it.
                Err(error) if error.code() != Some(403) && clients.get(&name).is_some_and(Result::is_ok) => {
                    tracing::warn!("{error}; what was read before stays");
                }
                Err(error) => drop(clients.insert(name, Err(error.to_string()))),
            }
        }
        update(&answers, clients.clone());
        if is_due {
            due = Instant::now() + interval;
        }
        tokio::select! {
            Ok(()) = names.changed() => {}
            () = sleep_until(due) => {}
        }
    }
}
