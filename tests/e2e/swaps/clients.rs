//! Clients that follow each Ingress's published address with a DNS delay, and note every request that would fail.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use berth_simulator::{Request, Simulator};
use berth_testbed::Bed;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{Api, WatchEvent, WatchParams};
use tokio::task::{AbortHandle, JoinSet};

/// Well within the drain that tests run with, because on a busy machine a new address is seen late.
const DNS_DELAY: Duration = Duration::from_secs(1);
/// With none, the requests would take a whole processor from the controller.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(10);

pub struct Clients {
    state: Arc<Mutex<State>>,
    watcher: AbortHandle,
    _aborts_it: JoinSet<()>,
}

#[derive(Default)]
struct State {
    followed: BTreeMap<String, Followed>,
    failures: Vec<String>,
}

#[derive(Default)]
struct Followed {
    host: String,
    /// Oldest first, each with the time when it was first seen.
    addresses: Vec<(String, Instant)>,
}

impl Followed {
    /// The addresses that some client may be using now, oldest first.
    fn in_use(&self) -> impl Iterator<Item = &str> {
        let reached_all = self.addresses.iter().rposition(|(_, seen)| seen.elapsed() > DNS_DELAY);
        self.addresses[reached_all.unwrap_or(0)..].iter().map(|(address, _)| address.as_str())
    }

    fn faults(&self, aws: &Simulator, id: &str) -> Vec<String> {
        let fault = |address| match aws.resolve(&Request::https(address, &self.host, "/")) {
            Ok(reached) if reached.outcomes.iter().all(|outcome| is_own(id, outcome.backend())) => None,
            other => Some(format!("{id} at {address}: {other:?}")),
        };
        self.in_use().filter_map(fault).collect()
    }
}

/// Backends are named `namespace/service`.
fn is_own(ingress: &str, backend: Option<&str>) -> bool {
    backend.is_some_and(|backend| backend.split('/').next() == ingress.split('/').next())
}

impl Clients {
    /// Follows the Ingresses that have an address now. Their requests are tried after every write to AWS, and
    /// whenever an address is published.
    pub async fn follow(bed: &Bed) -> Self {
        let ingresses = Api::<Ingress>::all(bed.api.client());
        let list = ingresses.list(&Default::default()).await.unwrap();
        let mut state = State::default();
        for ingress in list.items.iter().filter(|ingress| address(ingress).is_some()) {
            let host = ingress.spec.as_ref().unwrap().rules.as_ref().unwrap()[0].host.clone().unwrap();
            state.followed.insert(id(ingress), Followed { host, ..Followed::default() });
            state.see(&bed.aws, ingress);
        }
        assert!(!state.followed.is_empty(), "there is nothing to follow");
        let state = Arc::new(Mutex::new(state));

        let observed = state.clone();
        bed.aws.observe(move |aws, call| {
            if call.is_write {
                let State { followed, failures } = &mut *observed.lock().unwrap();
                let faults = followed.iter().flat_map(|(id, one)| one.faults(aws, id));
                failures.extend(faults.map(|fault| format!("after {call}\n  {fault}")));
            }
        });

        let (mut watch, watched, aws) = (JoinSet::new(), state.clone(), bed.aws.clone());
        let mut version = list.metadata.resource_version.unwrap();
        let watcher = watch.spawn(async move {
            loop {
                let mut events = ingresses.watch(&WatchParams::default(), &version).await.unwrap().boxed();
                while let Some(event) = events.try_next().await.unwrap() {
                    assert!(!matches!(event, WatchEvent::Error(_)), "{event:?}");
                    if let WatchEvent::Modified(ingress) = event {
                        watched.lock().unwrap().see(&aws, &ingress);
                        version = ingress.metadata.resource_version.unwrap();
                    }
                }
            }
        });
        Self { state, watcher, _aborts_it: watch }
    }

    /// Runs `action` while real requests go out one after another. Gives how many there were.
    pub async fn request_during(&self, bed: &Bed, action: impl Future<Output = ()>) -> usize {
        let ids: Vec<String> = self.state.lock().unwrap().followed.keys().cloned().collect();
        let mut sent = 0;
        let requests = async {
            for id in ids.iter().cycle() {
                self.request(bed, id).await;
                sent += 1;
                tokio::time::sleep(BETWEEN_REQUESTS).await;
            }
        };
        tokio::select! {
            () = action => {}
            () = requests => {}
        }
        sent
    }

    async fn request(&self, bed: &Bed, id: &str) {
        let (url, address) = {
            let followed = &self.state.lock().unwrap().followed[id];
            (format!("https://{}/", followed.host), followed.in_use().next().unwrap().to_owned())
        };
        match bed.get_from(&address, &url).await {
            Ok(answer) if is_own(id, answer.backend.as_deref()) => {}
            other => self.state.lock().unwrap().failures.push(format!("{url} at {address}: {other:?}")),
        }
    }

    /// How often an Ingress has been given another address.
    pub fn address_changes(&self) -> usize {
        self.state.lock().unwrap().followed.values().map(|one| one.addresses.len() - 1).sum()
    }

    /// Stops following one that is about to be taken down.
    pub fn forget(&self, id: &str) {
        self.state.lock().unwrap().followed.remove(id);
    }

    #[track_caller]
    pub fn assert_none_failed(&self) {
        assert!(!self.watcher.is_finished(), "the clients have stopped following addresses");
        let failures = self.state.lock().unwrap().failures.clone();
        assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures[..failures.len().min(5)].join("\n"));
    }
}

impl State {
    fn see(&mut self, aws: &Simulator, ingress: &Ingress) {
        let id = id(ingress);
        let Some(followed) = self.followed.get_mut(&id) else { return };
        match address(ingress) {
            None => self.failures.push(format!("{id} lost its address")),
            Some(address) if followed.addresses.last().is_some_and(|(last, _)| *last == address) => {}
            Some(address) => {
                followed.addresses.push((address, Instant::now()));
                self.failures.extend(followed.faults(aws, &id).into_iter().map(|fault| format!("published: {fault}")));
            }
        }
    }
}

fn id(ingress: &Ingress) -> String {
    format!("{}/{}", ingress.metadata.namespace.as_ref().unwrap(), ingress.metadata.name.as_ref().unwrap())
}

fn address(ingress: &Ingress) -> Option<String> {
    ingress.status.as_ref()?.load_balancer.as_ref()?.ingress.as_ref()?.first()?.hostname.clone()
}
