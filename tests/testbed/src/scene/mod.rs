//! A running controller, and the questions that end-to-end tests ask of it.

mod edits;
mod ingress;
mod records;
mod watch;

use std::collections::BTreeSet;
use std::ops::Deref;

use berth_simulator::{Call, Config, Health, Listener, LoadBalancer, Request, Snapshot, TargetGroup};
use serde_json::{Value, json};

use crate::bed::object;
use crate::json::{id_of, items, text};
use crate::{Bed, Visit, eventually};

pub use ingress::Ingress;
pub use watch::Watch;

/// A [`Bed`] whose policy deletes an empty load balancer at once, unless a test gives settings of its own.
pub struct Scene {
    bed: Bed,
    untouched: Snapshot,
}

impl Deref for Scene {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.bed
    }
}

impl Scene {
    pub async fn start(flags: &[&str]) -> Self {
        Self::with_quotas(flags, |_| {}).await
    }

    pub async fn with_quotas(flags: &[&str], change: impl FnOnce(&mut berth_simulator::Quotas)) -> Self {
        let mut config = Config::quick();
        change(&mut config.quotas);
        let scene = Self::unstarted(config).await;
        scene.berth.start(flags);
        scene
    }

    pub async fn unstarted(config: Config) -> Self {
        let binary = std::env::var_os("CARGO_BIN_EXE_berth").expect("`cargo test` names the binary that it built");
        let bed = Bed::new(binary, config).await;
        bed.berth.set_default("--policy-settings", r#"{"keepEmptySeconds": 0}"#);
        Self { untouched: bed.aws.snapshot(), bed }
    }

    /// Services with port 80 and one pod each.
    pub async fn services(&self, namespace: &str, names: &[&str]) {
        for name in names {
            self.service(namespace, name, 80, 1).await;
        }
    }

    /// A Service with one pod, whose ports are `(name, port, target port)`.
    pub async fn service_with_ports(&self, namespace: &str, name: &str, ports: &[(&str, u16, Value)]) {
        let ports = ports.iter().map(|(name, port, target)| json!({"name": name, "port": port, "targetPort": target}));
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {"selector": {"app": name}, "ports": ports.collect::<Vec<_>>()},
        });
        self.api.apply_json(&service).await;
        self.back(&id_of(&service), 1).await;
    }

    /// Waits for each URL's answer: a backend's name, or a status from the load balancer itself.
    pub async fn expect(&self, ingress: &str, answers: &[(&str, &str)]) {
        for (url, answer) in answers {
            match answer.parse() {
                Ok(status) => self.expect_status(ingress, url, status).await,
                Err(_) => self.expect_backend(ingress, url, answer).await,
            };
        }
    }

    /// The one whose address the Ingress shows.
    pub async fn load_balancer(&self, ingress: &str) -> LoadBalancer {
        self.aws.load_balancer(&self.address(ingress).await).expect("the address is a load balancer's")
    }

    pub async fn listener(&self, ingress: &str, port: u16) -> Listener {
        self.load_balancer(ingress).await.listener(port).expect("it has no listener on this port").clone()
    }

    /// A request for this URL, to the address of the Ingress.
    pub async fn request(&self, ingress: &str, url: &str) -> Request {
        Visit::get(url).request(&self.address(ingress).await).expect("it is a URL")
    }

    /// Waits until each URL is served by the first of its backends, and from then on holds it to any of them.
    pub async fn watch(&self, ingress: &str, urls: &[(&str, &'static [&'static str])]) -> Watch {
        let mut requests = Vec::new();
        for (url, backends) in urls {
            self.expect_backend(ingress, url, backends[0]).await;
            requests.push((self.request(ingress, url).await, *backends));
        }
        Watch::start(&self.aws, requests)
    }

    /// The only target group of a Service.
    pub fn target_group(&self, service: &str) -> TargetGroup {
        let mut groups = self.aws.target_groups();
        groups.retain(|group| group.tags["berth.dev/backend"].split(':').next() == Some(service));
        assert_eq!(groups.len(), 1, "the target groups of {service}: {groups:?}");
        groups.remove(0)
    }

    /// The ids of the targets that are not draining.
    pub fn targets(&self, service: &str) -> BTreeSet<String> {
        let targets = self.aws.targets(&self.target_group(service).arn).into_iter();
        targets.filter(|target| target.health != Health::Draining).map(|target| target.id).collect()
    }

    pub async fn expect_targets(&self, service: &str, ids: impl IntoIterator<Item = impl ToString>) {
        let wanted: BTreeSet<_> = ids.into_iter().map(|id| id.to_string()).collect();
        eventually(&format!("the targets of {service} are {wanted:?}"), || async {
            let found = self.targets(service);
            if found == wanted { Ok(()) } else { Err(found) }
        })
        .await;
    }

    /// The messages of the claim's warning Events.
    pub async fn warnings(&self, ingress: &str) -> Vec<String> {
        let (kind, id) = object(ingress);
        let events = self.api.events(kind, id).await;
        events.iter().filter(|event| event["type"] == "Warning").map(|event| text(&event["message"]).into()).collect()
    }

    /// Waits for a warning Event that has all these words.
    pub async fn expect_warning(&self, ingress: &str, words: &[&str]) {
        eventually(&format!("Ingress {ingress} is warned of {words:?}"), || async {
            match self.warnings(ingress).await.iter().any(|message| words.iter().all(|word| message.contains(word))) {
                true => Ok(()),
                false => Err(self.explain(ingress).await),
            }
        })
        .await;
    }

    pub async fn expect_state(&self, ingress: &str, state: &str) {
        eventually(&format!("Ingress {ingress} is {state}"), || async {
            match self.placement(ingress).await.is_some_and(|placement| placement["status"]["state"] == state) {
                true => Ok(()),
                false => Err(self.explain(ingress).await),
            }
        })
        .await;
    }

    /// Deletes an Ingress or a Service, and waits until its finalizer has let it go.
    pub async fn delete(&self, claim: &str) {
        let (kind, id) = object(claim);
        self.api.delete(kind, id).await;
        eventually(&format!("{kind} {id} is gone"), || async {
            match self.api.get(kind, id).await {
                None => Ok(()),
                Some(_) => Err(self.explain(claim).await),
            }
        })
        .await;
    }

    /// The actions of the writes to AWS that `change` causes. It should wait for its own outcome.
    pub async fn writes_during(&self, change: impl Future<Output = ()>) -> Vec<String> {
        self.settle().await;
        let before = self.aws.writes().len();
        change.await;
        self.settle().await;
        self.writes_after(before)
    }

    #[track_caller]
    pub fn assert_no_quota_error(&self) {
        let is_quota = |code: &str| code.starts_with("TooMany") || code.contains("LimitExceeded");
        let refused = self.aws.writes().into_iter().filter(|call| call.error_code().is_some_and(is_quota));
        assert_eq!(refused.map(|call: Call| call.to_string()).collect::<Vec<_>>(), [""; 0]);
    }

    /// Deletes every Ingress, and waits until AWS is as it was at the start and no record is left.
    pub async fn assert_nothing_leaks(&self) {
        for ingress in self.api.list("Ingress").await {
            self.api.delete("Ingress", &id_of(&ingress)).await;
        }
        eventually("AWS is as it was at the start", || async {
            let now = self.aws.snapshot();
            if now == self.untouched { Ok(()) } else { Err(now) }
        })
        .await;
        for kind in ["Ingress", "Placement", "ManagedLoadBalancer"] {
            eventually(&format!("no {kind} is left"), || async {
                let left = self.api.list(kind).await;
                if left.is_empty() { Ok(()) } else { Err(left) }
            })
            .await;
        }
    }
}

/// The messages of an object's conditions, a line each.
pub fn condition_messages(object: &Value) -> String {
    items(&object["status"]["conditions"]).iter().map(|it| text(&it["message"])).collect::<Vec<_>>().join("\n")
}
