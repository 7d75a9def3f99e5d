//! A bed with Ingresses on it, and the steps that these tests share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use berth_simulator::Config;
use berth_testbed::json::{id_of, items, split_id};
use berth_testbed::scene::Ingress;
use berth_testbed::{Bed, eventually};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::clients::Clients;

pub const POLICY: &str = "LoadBalancerPolicy";
pub const CERTIFICATE: &str = "alb.ingress.kubernetes.io/certificate-arn";
pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
pub const DRAIN: &str = "berth.dev/move-drain";

/// Two namespaces by two certificates, so that every built-in policy groups them differently.
pub const FOUR: [&str; 4] = ["blog/a", "blog/b", "shop/a", "shop/b"];

pub type Addresses = BTreeMap<String, String>;

/// The first letter of an Ingress's name chooses its certificate. Its backend is its namespace's Service `web`.
pub struct SwapScene {
    bed: Bed,
    certificates: BTreeMap<String, String>,
}

impl Deref for SwapScene {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.bed
    }
}

pub fn by_certificate(id: &str) -> &str {
    &split_id(id).1[..1]
}

pub fn by_namespace(id: &str) -> &str {
    split_id(id).0
}

pub fn alone(id: &str) -> &str {
    id
}

pub fn together(_: &str) -> &str {
    "all"
}

pub fn host(id: &str) -> String {
    format!("{}.{}.example.com", id.replace('/', "-"), by_certificate(id))
}

pub fn builtin(name: &str) -> &'static [u8] {
    berth_sandbox::builtin(name).unwrap()
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The spec of a LoadBalancerPolicy that deletes empty load balancers at once.
pub fn from(source: &str) -> Value {
    json!({"source": source, "settings": {"keepEmptySeconds": 0}})
}

pub fn misbehaving(settings: Value) -> Value {
    json!({"source": berth_sandbox::fixtures::MISBEHAVING, "settings": settings})
}

impl SwapScene {
    /// Applies the Ingresses, and starts nothing.
    pub async fn new(ids: &[&str]) -> Self {
        let bed = Bed::new(env!("CARGO_BIN_EXE_berth"), Config::quick()).await;
        bed.berth.set_default("--move-drain", "4s").set_default("--policy-settings", r#"{"keepEmptySeconds": 0}"#);
        let certificate = |letter: &str| (letter.to_owned(), bed.certificate(&[&format!("*.{letter}.example.com")]));
        let scene = Self { certificates: ["a", "b", "c", "d", "e"].map(certificate).into(), bed };
        for namespace in ids.iter().map(|id| by_namespace(id)).collect::<BTreeSet<_>>() {
            scene.service(namespace, "web", 80, 1).await;
        }
        for id in ids {
            scene.add(id).await;
        }
        scene
    }

    /// Starts the controller, waits until all is served, and has clients follow it from then on.
    pub async fn serving(ids: &[&str], flags: &[&str]) -> (Self, Clients) {
        let scene = Self::new(ids).await;
        let clients = scene.serve(flags).await;
        (scene, clients)
    }

    pub async fn serve(&self, flags: &[&str]) -> Clients {
        self.berth.start(flags);
        for ingress in self.api.list("Ingress").await {
            self.expect_served(&id_of(&ingress)).await;
        }
        Clients::follow(self).await
    }

    pub fn manifest(&self, id: &str) -> Value {
        Ingress::host(id, &host(id), "web")
            .certificate(&self.certificates[by_certificate(id)])
            .with(SCHEME, "internet-facing")
            .0
    }

    pub async fn add(&self, id: &str) {
        self.api.apply_json(&self.manifest(id)).await;
    }

    /// `null` removes an annotation.
    pub async fn annotate(&self, id: &str, annotations: Value) {
        self.api.patch("Ingress", id, json!({"metadata": {"annotations": annotations}})).await;
    }

    pub async fn set_backend(&self, id: &str, service: &str) {
        self.api
            .patch("Ingress", id, json!({"spec": {"rules": Ingress::host(id, &host(id), service).0["spec"]["rules"]}}))
            .await;
    }

    pub async fn expect_served(&self, id: &str) {
        self.expect_service(id, "web").await;
    }

    pub async fn expect_service(&self, id: &str, service: &str) {
        self.expect_backend(id, &format!("https://{}/", host(id)), &format!("{}/{service}", by_namespace(id))).await;
    }

    pub async fn is_served_at(&self, id: &str, address: &str) -> bool {
        self.get_from(address, &format!("https://{}/", host(id))).await.is_ok_and(|answer| answer.backend.is_some())
    }

    pub async fn addresses(&self) -> Addresses {
        let address = |ingress: &Value| {
            Some((id_of(ingress), ingress["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str()?.to_owned()))
        };
        self.api.list("Ingress").await.iter().filter_map(address).collect()
    }

    /// Waits until Ingresses share an address exactly where they share a key, and nothing is left over.
    pub async fn expect_grouped(&self, key: fn(&str) -> &str) -> Addresses {
        eventually("the Ingresses are grouped as expected, and nothing is left over", || async {
            assert_eq!(self.berth.exit_status(), None, "berth has ended");
            let addresses = self.addresses().await;
            let pairs: BTreeSet<_> = addresses.iter().map(|(id, address)| (key(id), address)).collect();
            let (keys, used): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().copied().unzip();
            if keys.len() != pairs.len() || used.len() != pairs.len() {
                return Err(format!("{pairs:?}"));
            }
            self.leftover(&addresses).await.map_or(Ok(addresses), Err)
        })
        .await
    }

    /// Something in AWS or in the records that the published addresses do not explain.
    pub async fn leftover(&self, addresses: &Addresses) -> Option<String> {
        let aws = self.aws.snapshot();
        for one in &aws.load_balancers {
            let members = addresses.iter().filter(|(_, address)| address.eq_ignore_ascii_case(&one.dns_name));
            let wanted: BTreeSet<String> = members.map(|(id, _)| host(id)).collect();
            let rules = one.listeners.iter().flat_map(|listener| &listener.rules);
            let routed: Vec<&String> = rules.flat_map(|rule| &rule.hosts).collect();
            if wanted.is_empty() || routed.len() != wanted.len() || routed.iter().any(|host| !wanted.contains(*host)) {
                return Some(format!("{} routes {routed:?} for {wanted:?}", one.name));
            }
        }
        if let Some(group) = aws.target_groups.iter().find(|group| group.load_balancer.is_none()) {
            return Some(format!("the target group {}", group.name));
        }
        let is_used = |id: &String| aws.load_balancers.iter().any(|one| one.security_groups.contains(id));
        let mut made = aws.security_groups.iter().filter(|group| !["default", "nodes"].contains(&group.name.as_str()));
        if let Some(group) = made.find(|group| !is_used(&group.id)) {
            return Some(format!("the security group {}", group.name));
        }
        let records = self.api.list("ManagedLoadBalancer").await;
        if records.len() != aws.load_balancers.len() {
            return Some(format!("{} records of {} load balancers", records.len(), aws.load_balancers.len()));
        }
        let is_under_way =
            |one: &Value| !items(&one["spec"]["leaving"]).is_empty() || !one["spec"]["applying"].is_null();
        self.api.list("Placement").await.into_iter().find(is_under_way).map(|one| one["status"].to_string())
    }

    pub fn count_calls(&self, action: &str) -> usize {
        self.aws.writes().iter().filter(|call| call.action == action && call.error_code().is_none()).count()
    }
}
