//! Ingresses that each have a host named after them, under one wildcard.

use berth_simulator::LoadBalancer;

use crate::Bed;
use crate::json::split_id;
use crate::scene::Ingress;

/// Sends `/` of its own host to the Service `web`.
pub fn ingress(id: &str) -> Ingress {
    Ingress::host(id, &host(id), "web")
}

pub fn host(id: &str) -> String {
    format!("{}.example.com", id.replace('/', "-"))
}

pub fn https(id: &str, path: &str) -> String {
    format!("https://{}{path}", host(id))
}

/// A new certificate that fits every [`host`].
pub fn certificate(bed: &Bed) -> String {
    bed.certificate(&["*.example.com"])
}

/// Waits until a Service in the Ingress's namespace answers this path.
pub async fn until_routed(bed: &Bed, id: &str, path: &str, service: &str) {
    bed.expect_backend(id, &https(id, path), &format!("{}/{service}", split_id(id).0)).await;
}

pub async fn load_balancer_of(bed: &Bed, id: &str) -> LoadBalancer {
    bed.aws.load_balancer(&bed.address(id).await).expect("the address is a load balancer's")
}
