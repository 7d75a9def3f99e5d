//! The Services of type `LoadBalancer` among the manifests.

use berth_testbed::Bed;
use berth_testbed::json::{condition, id_of, text};
use serde_json::Value;

use crate::manifests::Applied;

const TYPE_KEY: &str = "service.beta.kubernetes.io/aws-load-balancer-type";

impl Applied {
    /// Those that a flag can claim. Any other is the cloud provider's, and here only a backend.
    pub fn balanced(&self) -> impl Iterator<Item = &Value> {
        self.services.iter().filter(|service| flag(service).is_some())
    }
}

/// The flag that claims it.
pub fn flag(service: &Value) -> Option<String> {
    match (text(&service["spec"]["loadBalancerClass"]), text(&service["metadata"]["annotations"][TYPE_KEY])) {
        _ if service["spec"]["type"] != "LoadBalancer" => None,
        ("", "external" | "nlb-ip") => Some("--claim-annotated-services".into()),
        ("", _) => None,
        (class, _) => Some(format!("--load-balancer-class={class}")),
    }
}

fn claim(service: &Value) -> String {
    format!("Service/{}", id_of(service))
}

pub async fn are_decided(bed: &Bed, applied: &Applied) -> bool {
    for claim in applied.balanced().map(claim) {
        let placement = bed.placement(&claim).await.unwrap_or_default();
        if bed.published(&claim).await.is_none() && placement["status"]["state"] != "Refused" {
            return !bed.berth.is_running();
        }
    }
    true
}

/// Returns those that are not served.
pub async fn show(bed: &Bed, applied: &Applied) -> Vec<String> {
    let mut unserved = Vec::new();
    for service in applied.services.iter().filter(|service| service["spec"]["type"] == "LoadBalancer") {
        let claim = claim(service);
        println!("\nService {}", id_of(service));
        match bed.published(&claim).await.and_then(|address| bed.aws.load_balancer(&address)) {
            _ if flag(service).is_none() => println!("It has no loadBalancerClass, so Berth leaves it alone."),
            Some(found) => {
                let ports: Vec<_> = found.listeners.iter().map(|listener| listener.port.to_string()).collect();
                println!("{} listens on {}. No connection is made.", found.dns_name, ports.join(", "));
                let placement = bed.placement(&claim).await.unwrap_or_default();
                condition(&placement, "Warned").inspect(|it| println!("Berth warns: {}", text(&it["message"])));
            }
            None => {
                println!("NOT SERVED as written. Berth says:");
                bed.explain(&claim).await.iter().for_each(|line| println!("  {line}"));
                unserved.push(format!("Service {}", id_of(service)));
            }
        }
    }
    unserved
}
