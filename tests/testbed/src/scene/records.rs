//! Finds and reads ManagedLoadBalancers.

use super::Scene;
use crate::eventually;
use crate::json::{condition, text};

impl Scene {
    /// The name of the ManagedLoadBalancer that the Ingress is placed on.
    pub async fn record_of(&self, ingress: &str) -> String {
        let placed = || async { Some(self.placement(ingress).await?["spec"]["loadBalancer"].as_str()?.to_owned()) };
        eventually(&format!("Ingress {ingress} is placed"), placed).await
    }

    /// Waits until a condition of the ManagedLoadBalancer has these words.
    pub async fn expect_condition(&self, record: &str, kind: &str, words: &str) {
        eventually(&format!("{kind} of {record} says {words:?}"), || async {
            let found = self.api.get("ManagedLoadBalancer", record).await.unwrap_or_default();
            let says = condition(&found, kind).is_some_and(|it| text(&it["message"]).contains(words));
            if says { Ok(()) } else { Err(found["status"].to_string()) }
        })
        .await;
    }
}
