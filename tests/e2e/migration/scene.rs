//! A bed on which Berth has not run yet, and the questions that the topics ask of it.

use std::ops::Deref;

use berth_simulator::{Config, Request};
use berth_testbed::json::{items, text};
use berth_testbed::scene::{Scene, Watch};
use berth_testbed::{Bed, Berth, Output, eventually};
use serde_json::Value;

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
/// They claim what the AWS Load Balancer Controller served, and group it as that did.
pub const LIKE_BEFORE: [&str; 3] =
    ["--ingress-class=alb", "--load-balancer-class=service.k8s.aws/nlb", "--policy=builtin:per-ingress"];

pub type Served = Vec<(Request, &'static [&'static str])>;

pub struct MigrationScene(Scene);

impl Deref for MigrationScene {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0
    }
}

/// For every command.
pub fn configure(berth: &Berth, vpc: &str) {
    berth.env("BERTH_CLUSTER_ID", Bed::CLUSTER_ID).env("BERTH_VPC_ID", vpc);
    berth.env("BERTH_AWS_CALLS_PER_SECOND", "5000").env("BERTH_AWS_POLL_INTERVAL", "50ms");
}

impl MigrationScene {
    pub async fn new() -> Self {
        let scene = Scene::unstarted(Config::quick()).await;
        configure(&scene.berth, &scene.network.vpc);
        Self(scene)
    }

    pub async fn adopt(&self, flags: &[&str], more: &[&str]) -> Output {
        self.berth.command(&[&["adopt"], flags, more].concat()).await
    }

    /// Runs `berth cleanup --apply` for the installation in this cluster.
    pub async fn clean_up(&self) -> Output {
        let id = self.api.installation_id().await;
        self.berth.command(&["cleanup", "--installation", &id, "--apply"]).await
    }

    /// The JSON of an adoption that is refused, and that writes nothing in spite of `--apply`.
    pub async fn refusal(&self, flags: &[&str], more: &[&str]) -> Value {
        let before = (self.aws.writes().len(), self.api.controller_writes().len());
        let output = self.adopt(flags, &[more, &["--apply", "-o", "json"]].concat()).await;
        assert_eq!(output.status, Some(1), "{output:?}");
        assert_eq!((self.aws.writes().len(), self.api.controller_writes().len()), before);
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Waits until each request is served, and from then on holds it to its backends.
    pub async fn watch_requests(&self, requests: Served) -> Watch {
        for (request, backends) in &requests {
            eventually(&format!("{}{} is served", request.host, request.path), || async {
                let outcomes = self.aws.resolve(request).map(|resolution| resolution.outcomes);
                let healthy = |group: &berth_simulator::TargetGroup| {
                    let mut targets = self.aws.targets(&group.arn).into_iter();
                    targets.all(|target| target.health != berth_simulator::Health::Initial)
                };
                let is_served =
                    |all: &Vec<_>| all.iter().all(|it: &berth_simulator::Outcome| it.backend() == Some(backends[0]));
                match outcomes.as_ref().is_ok_and(is_served) && self.aws.target_groups().iter().all(healthy) {
                    true => Ok(()),
                    false => Err(outcomes),
                }
            })
            .await;
        }
        Watch::start(&self.aws, requests)
    }

    /// Waits until every claim is served by a running controller and nothing is left to do.
    pub async fn converge(&self, target_groups: usize) {
        eventually("every claim is served, and the old target groups are replaced", || async {
            let (placements, groups) = (self.api.list("Placement").await, self.aws.target_groups());
            let is_served = placements.iter().all(|it| it["status"]["state"] == "Serving");
            let are_ours = groups.iter().all(|group| group.tags.contains_key("berth.dev/backend"));
            match is_served && are_ours && groups.len() == target_groups {
                true => Ok(()),
                false => Err((placements.iter().map(|it| it["status"].to_string()).collect::<Vec<_>>(), groups)),
            }
        })
        .await;
        self.settle().await;
    }

    /// Deletes every claim, and waits until AWS is as it was before anyone built anything.
    pub async fn assert_no_claim_leaks(&self) {
        for placement in self.api.list("Placement").await {
            let (kind, id) = text(&placement["spec"]["claim"]).split_once('/').unwrap();
            self.api.delete(kind, id).await;
        }
        self.0.assert_nothing_leaks().await;
    }
}

/// One of the sentences has all these words.
#[track_caller]
pub fn assert_says(sentences: &Value, words: &[&str]) {
    let says = |sentence: &Value| words.iter().all(|word| text(sentence).contains(word));
    assert!(items(sentences).iter().any(says), "none of {sentences:#} has {words:?}");
}

/// The part of a report that is about one load balancer.
pub fn about<'a>(report: &'a Value, arn: &str) -> &'a Value {
    items(&report["loadBalancers"]).iter().find(|it| it["arn"] == arn).unwrap_or_else(|| panic!("{report:#}"))
}
