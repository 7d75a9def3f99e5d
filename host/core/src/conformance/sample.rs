//! Makes small clusters from a seed, and smaller ones from those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use crate::forecast;
use crate::model::{
    Cluster, Ingress, IngressBackend, IngressPath, IngressRule, Installation, Namespace, ObjectName, Options, Pairs,
    ServiceRef, Snapshot, Time,
};

const NOW: u64 = 1_800_000_000;
const MAX_INGRESSES: usize = 8;
const LONGEST: &str = "as-long-as-kubernetes-lets-a-name-or-the-value-of-a-label-be-63";
/// The first is the plainest. The others make a careless name illegal.
const CLUSTER_IDS: [&str; 3] = ["playground", "aws:123456789012:eu-central-1:kube_1", "internal"];
const NAMESPACES: [&str; 4] = ["shop", "blog", "internal", LONGEST];
const LABEL_VALUES: [&str; 6] = ["red", "blue", "", "internal", "Mixed_Case.v2", LONGEST];
const HOSTS: [&str; 4] = ["shop.example.com", "api.shop.example.com", "blog.example.org", "*.example.net"];
const ANNOTATIONS: [(&str, &[&str]); 4] = [
    (
        "alb.ingress.kubernetes.io/certificate-arn",
        &[
            "arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111",
            "arn:aws:acm:us-east-1:123456789012:certificate/22222222-2222-2222-2222-222222222222",
        ],
    ),
    ("alb.ingress.kubernetes.io/scheme", &["internet-facing", "internal"]),
    ("alb.ingress.kubernetes.io/group.name", &["edge", "back.office"]),
    ("zalando.org/aws-load-balancer-shared", &["false", "true"]),
];

type Choices = BTreeMap<String, BTreeSet<String>>;

/// The words that clusters are made of.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    namespaces: BTreeSet<String>,
    hosts: BTreeSet<String>,
    labels: Choices,
    annotations: Choices,
    namespace_annotations: Choices,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub cluster_id: String,
    pub namespaces: BTreeMap<String, Namespace>,
    /// Oldest first.
    pub ingresses: Vec<SampleIngress>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SampleIngress {
    pub name: ObjectName,
    pub host: String,
    /// It has `spec.tls`, so a certificate is discovered for it unless it names one.
    pub tls: bool,
    pub labels: Pairs,
    pub annotations: Pairs,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self {
            namespaces: words(&NAMESPACES),
            hosts: words(&HOSTS),
            labels: [("team".to_owned(), words(&LABEL_VALUES))].into(),
            annotations: ANNOTATIONS.iter().map(|(key, values)| ((*key).to_owned(), words(values))).collect(),
            namespace_annotations: Choices::new(),
        }
    }
}

impl Vocabulary {
    /// Takes up the words of an author's own cluster, which are those that the policy acts on.
    pub fn learn(&mut self, cluster: &Cluster) {
        for (name, ingress) in &cluster.ingresses {
            self.namespaces.insert(name.namespace.to_string());
            self.hosts.extend(ingress.rules.iter().filter_map(|rule| rule.host.clone()));
            learn(&mut self.labels, &ingress.labels, &LABEL_VALUES);
            learn(&mut self.annotations, &ingress.annotations, &[]);
        }
        for namespace in cluster.namespaces.values() {
            learn(&mut self.labels, &namespace.labels, &LABEL_VALUES);
            learn(&mut self.namespace_annotations, &namespace.annotations, &[]);
        }
    }

    pub(super) fn sample(&self, random: &mut Rng) -> Sample {
        // Few enough that claims meet.
        let namespaces = random.choose_multiple(&self.namespaces, 3);
        let hosts = random.choose_multiple(&self.hosts, 3);
        let ingresses = (0..random.usize(2..=MAX_INGRESSES)).map(|number| {
            let namespace = one_of(random, &namespaces);
            let shared = one_of(random, &hosts);
            let own = format!("app-{number}.{}", shared.trim_start_matches("*."));
            SampleIngress {
                name: ObjectName::new(&namespace, &format!("{}{number}", random.lowercase())),
                host: if random.bool() { shared } else { own },
                tls: random.bool(),
                labels: some_of(random, &self.labels, 3),
                annotations: some_of(random, &self.annotations, 1),
            }
        });
        let ingresses = ingresses.collect();
        let namespaces = namespaces.into_iter().map(|name| {
            let labels = some_of(random, &self.labels, 3);
            (name.clone(), Namespace { labels, annotations: some_of(random, &self.namespace_annotations, 2) })
        });
        Sample { namespaces: namespaces.collect(), ingresses, cluster_id: one_of(random, CLUSTER_IDS) }
    }
}

fn words(words: &[&str]) -> BTreeSet<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn learn(choices: &mut Choices, pairs: &Pairs, others: &[&str]) {
    for (key, value) in pairs {
        choices.entry(key.clone()).or_insert_with(|| words(others)).insert(value.clone());
    }
}

fn one_of(random: &mut Rng, words: impl IntoIterator<Item: ToString, IntoIter: ExactSizeIterator>) -> String {
    random.choice(words).map(|word| word.to_string()).unwrap_or_default()
}

/// Each of a few keys stands in `quarters` of four results.
fn some_of(random: &mut Rng, choices: &Choices, quarters: u8) -> Pairs {
    let mut keys = random.choose_multiple(choices, 6);
    keys.retain(|_| random.u8(..4) < quarters);
    keys.into_iter().map(|(key, values)| (key.clone(), one_of(random, values))).collect()
}

impl Sample {
    pub(super) fn snapshot(&self) -> Snapshot {
        let ingresses = self.ingresses.iter().zip(1..).map(|(one, age)| (one.name.clone(), Arc::new(one.object(age))));
        let cluster = Cluster {
            ingresses: ingresses.collect(),
            namespaces: self.namespaces.iter().map(|(name, one)| (name.clone(), Arc::new(one.clone()))).collect(),
            ..Cluster::default()
        };
        let installation = Installation {
            cluster_uid: "generated".to_owned(),
            controller_id: "berth".to_owned(),
            cluster_id: self.cluster_id.clone(),
            region: "us-east-1".to_owned(),
        };
        forecast::offline(Time::from_seconds(NOW), installation, Options::default(), cluster)
    }

    /// Each way of taking one thing out, the largest things first.
    pub(super) fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut offer = |change: &dyn Fn(&mut Self)| {
            let mut simpler = self.clone();
            change(&mut simpler);
            all.extend((simpler != *self).then_some(simpler));
        };
        for position in 0..self.ingresses.len() {
            offer(&|sample| drop(sample.ingresses.remove(position)));
        }
        offer(&|sample| sample.namespaces.clear());
        offer(&|sample| sample.cluster_id = CLUSTER_IDS[0].to_owned());
        for (position, ingress) in self.ingresses.iter().enumerate() {
            offer(&|sample| sample.ingresses[position].tls = false);
            for key in ingress.labels.keys() {
                offer(&|sample| drop(sample.ingresses[position].labels.remove(key)));
            }
            for key in ingress.annotations.keys() {
                offer(&|sample| drop(sample.ingresses[position].annotations.remove(key)));
            }
        }
        for name in self.namespaces.keys() {
            offer(&|sample| drop(sample.namespaces.remove(name)));
        }
        all
    }
}

impl SampleIngress {
    fn object(&self, rank: u64) -> Ingress {
        let name = &self.name.name;
        let backend = IngressBackend::Service(ServiceRef { service: name.to_string(), port: "80".to_owned() });
        let path = IngressPath { path: format!("/{name}"), path_type: "Prefix".to_owned(), backend };
        Ingress {
            uid: self.name.to_string(),
            created: Time::from_seconds(NOW - 3600 + rank),
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
            class_name: Some("berth".to_owned()),
            rules: vec![IngressRule { host: Some(self.host.clone()), paths: vec![path] }],
            tls: self.tls.then(|| vec![self.host.clone()]).into_iter().collect(),
            ..Ingress::default()
        }
    }
}
