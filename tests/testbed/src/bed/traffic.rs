//! Requests as a client makes them: to the address in an Ingress's status, over a socket, checking certificates.

use anyhow::{Context, ensure};
use berth_simulator::{Echo, Request};
use http::header::{HOST, LOCATION};
use reqwest::{Certificate, Url};
use serde_json::Value;

use super::Bed;
use crate::json::{items, split_id, text};
use crate::loopback;
use crate::wait::eventually;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    /// The name of the stand-in that answered. `None` if the load balancer did.
    pub backend: Option<String>,
    pub location: Option<String>,
    pub body: String,
}

impl Bed {
    /// The DNS name in the Ingress's status right now.
    pub async fn published(&self, ingress: &str) -> Option<String> {
        let object = self.api.get("Ingress", ingress).await?;
        Some(object["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str()?.into())
    }

    /// Waits until the Ingress has an address.
    pub async fn address(&self, ingress: &str) -> String {
        eventually(&format!("Ingress {ingress} has an address"), || self.require_address(ingress)).await
    }

    /// The Placement that records where an Ingress is.
    pub async fn placement(&self, ingress: &str) -> Option<Value> {
        let (namespace, name) = split_id(ingress);
        let claim = format!("Ingress/{namespace}/{name}");
        self.api.list("Placement").await.into_iter().find(|placement| placement["spec"]["claim"] == claim)
    }

    /// What the controller says about an Ingress, a line each: its Placement's state and conditions, and warnings.
    pub async fn explain(&self, ingress: &str) -> Vec<String> {
        let Some(placement) = self.placement(ingress).await else {
            return vec!["it has no Placement".into()];
        };
        let line = |head: String, it: &Value| format!("{head} ({}): {}", text(&it["reason"]), text(&it["message"]));
        let conditions = items(&placement["status"]["conditions"]);
        let mut lines = vec![format!("state: {}", text(&placement["status"]["state"]))];
        lines.extend(conditions.iter().map(|it| line(format!("{}={}", text(&it["type"]), text(&it["status"])), it)));
        let events = self.api.events("Ingress", ingress).await;
        let is_news = |it: &&Value| it["type"] == "Warning" && conditions.iter().all(|c| c["message"] != it["message"]);
        lines.extend(events.iter().filter(is_news).map(|it| line("Warning".into(), it)));
        lines
    }

    /// Sends one GET to the address that the Ingress has right now.
    /// If the load balancer cannot be reached, the error holds the simulator's `Unreachable`.
    pub async fn get(&self, ingress: &str, url: &str) -> anyhow::Result<Answer> {
        self.get_from(&self.require_address(ingress).await?, url).await
    }

    /// Like [`Self::get`], to the load balancer with this DNS name.
    pub async fn get_from(&self, dns_name: &str, url: &str) -> anyhow::Result<Answer> {
        let mut url = Url::parse(url)?;
        let host = url.host_str().context("the URL has no host")?.to_owned();
        let port = url.port_or_known_default().context("the URL has no port")?;
        let request = if url.scheme() == "https" { Request::https } else { Request::http };
        // A closed socket would not say why.
        self.aws.resolve(&request(dns_name, &host, url.path()).port(port))?;

        let authority = url.authority().to_owned();
        let socket = self.server.listener_address(dns_name, port)?;
        ensure!(url.domain().is_some() && url.set_port(Some(socket.port())).is_ok(), "{host} is not a DNS name");
        let client = loopback::client([Certificate::from_pem(self.aws.ca_pem().as_bytes())?]);
        let response = client.resolve(&host, socket).build()?.get(url).header(HOST, authority).send().await?;
        let status = response.status().as_u16();
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let body = response.text().await?;
        let backend = serde_json::from_str::<Echo>(&body).ok().map(|echo| echo.backend);
        Ok(Answer { status, backend, location, body })
    }

    /// Waits until this backend answers the URL.
    pub async fn expect_backend(&self, ingress: &str, url: &str, backend: &str) -> Answer {
        let description = format!("{url} is answered by {backend}");
        self.expect(ingress, url, &description, |answer| answer.backend.as_deref() == Some(backend)).await
    }

    /// Waits until the URL gets this status.
    pub async fn expect_status(&self, ingress: &str, url: &str, status: u16) -> Answer {
        self.expect(ingress, url, &format!("{url} gets {status}"), |answer| answer.status == status).await
    }

    async fn expect(&self, ingress: &str, url: &str, description: &str, fits: impl Fn(&Answer) -> bool) -> Answer {
        eventually(&format!("through Ingress {ingress}, {description}"), || async {
            self.assert_no_crash();
            match self.get(ingress, url).await {
                Ok(answer) if fits(&answer) => Ok(answer),
                Ok(answer) => Err(format!("{answer:?}; {}", self.explain(ingress).await.join("; "))),
                Err(error) => Err(format!("{error:#}")),
            }
        })
        .await
    }

    async fn require_address(&self, ingress: &str) -> anyhow::Result<String> {
        match self.published(ingress).await {
            Some(address) => Ok(address),
            None => {
                self.assert_no_crash();
                anyhow::bail!("Ingress {ingress} has no address; {}", self.explain(ingress).await.join("; "))
            }
        }
    }
}
