//! The Ingress and the readings that the topics share.

use berth_simulator::{LoadBalancer, Outcome};
use berth_testbed::Visit;
use berth_testbed::scene::{Ingress, Scene};

pub const HOST: &str = "shop.example.com";
pub const WEB: &str = "shop/web";
pub const BOTH: &str = r#"[{"HTTP": 80}, {"HTTPS": 443}]"#;

pub fn web() -> Ingress {
    Ingress::host(WEB, HOST, "web")
}

/// Something about the only load balancer, once there is one.
pub fn only<T>(scene: &Scene, read: impl Fn(&LoadBalancer) -> Option<T>) -> Option<T> {
    let all = scene.aws.load_balancers();
    assert!(all.len() <= 1, "it was to change in place: {all:?}");
    all.first().and_then(read)
}

/// What may come of each visit to the only load balancer: backends with what they see, or its own answer.
pub fn outcomes(scene: &Scene, visits: &[Visit]) -> Vec<String> {
    let Some(load_balancer) = scene.aws.load_balancers().pop() else { return Vec::new() };
    let outcome = |visit: &Visit| {
        let found = match scene.aws.resolve(&visit.request(&load_balancer.dns_name).unwrap()) {
            Ok(found) => found,
            Err(unreachable) => return format!("{unreachable:?}"),
        };
        let each = found.outcomes.iter().map(|outcome| match outcome {
            Outcome::Backend { backend, .. } => format!("{} {}{}", backend.name(), found.host, found.path),
            Outcome::Redirect { status, location } => {
                format!("{status} {}", location.split("?client").next().unwrap())
            }
            Outcome::Fixed { status, .. } | Outcome::Error { status, .. } => status.to_string(),
            Outcome::Dropped { reason } => reason.clone(),
        });
        let mut all: Vec<_> = each.map(|words| words.replace("shop/", "").replace(&format!(" {HOST}"), " ")).collect();
        all.sort();
        all.join(" | ")
    };
    visits.iter().map(outcome).collect()
}
