//! Requests as a client makes them: to the address in an Ingress's status, over a socket, checking certificates.

use anyhow::ensure;
use http::header::HOST;
use reqwest::{Certificate, Identity, Url};
use serde_json::Value;

use super::{Answer, Bed, Visit};
use crate::json::{condition, items, split_id, text};
use crate::loopback;
use crate::wait::eventually;

/// The kind and id of a claim: `namespace/name` is an Ingress, and `Service/namespace/name` a Service.
pub(crate) fn object(claim: &str) -> (&str, &str) {
    claim.strip_prefix("Service/").filter(|id| id.contains('/')).map_or(("Ingress", claim), |id| ("Service", id))
}

impl Bed {
    /// The DNS name in the Ingress's status right now. Here and below, `Service/namespace/name` stands for a Service.
    pub async fn published(&self, ingress: &str) -> Option<String> {
        let (kind, id) = object(ingress);
        let object = self.api.get(kind, id).await?;
        Some(object["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str()?.into())
    }

    /// Waits until the Ingress has an address.
    pub async fn address(&self, ingress: &str) -> String {
        eventually(&format!("Ingress {ingress} has an address"), || self.require_address(ingress)).await
    }

    /// The Placement that records where an Ingress is.
    pub async fn placement(&self, ingress: &str) -> Option<Value> {
        let (kind, id) = object(ingress);
        let (namespace, name) = split_id(id);
        let claim = format!("{kind}/{namespace}/{name}");
        self.api.list("Placement").await.into_iter().find(|placement| placement["spec"]["claim"] == claim)
    }

    /// Waits until the Placement has this condition with this reason, and gives its message.
    pub async fn expect_reason(&self, id: &str, kind: &str, reason: &str) -> String {
        eventually(&format!("{id} has {kind} ({reason})"), || async {
            let placement = self.placement(id).await.unwrap_or_default();
            let found = condition(&placement, kind).filter(|found| found["reason"] == reason);
            found.map(|found| text(&found["message"]).to_owned()).ok_or_else(|| placement["status"].to_string())
        })
        .await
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
        let (kind, id) = object(ingress);
        let events = self.api.events(kind, id).await;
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
        self.send_to(dns_name, &Visit::get(url)).await
    }

    /// Like [`Self::get`], with a method, headers, cookies, a source address or a client certificate.
    pub async fn send(&self, ingress: &str, visit: &Visit) -> anyhow::Result<Answer> {
        self.send_to(&self.require_address(ingress).await?, visit).await
    }

    /// Like [`Self::send`], to the load balancer with this DNS name.
    pub async fn send_to(&self, dns_name: &str, visit: &Visit) -> anyhow::Result<Answer> {
        let request = visit.request(dns_name)?;
        // A closed socket would not say why.
        self.aws.resolve(&request)?;

        let (mut url, host) = (Url::parse(&visit.url)?, &request.host);
        let authority = url.authority().to_owned();
        let socket = self.server.listener_address_for(dns_name, request.port, request.client)?;
        ensure!(url.domain().is_some() && url.set_port(Some(socket.port())).is_ok(), "{host} is not a DNS name");
        let mut client = loopback::client([Certificate::from_pem(self.aws.ca_pem().as_bytes())?]).resolve(host, socket);
        if let Some(certificate) = &request.client_certificate {
            client = client.identity(Identity::from_pem(certificate.pem().as_bytes())?);
        }
        let call = client.build()?.request(request.method.parse()?, url).header(HOST, authority);
        let response = request.headers.iter().fold(call, |call, (name, value)| call.header(name, value)).send().await?;
        Ok(Answer::new(response.status().as_u16(), response.headers().clone(), response.text().await?))
    }

    /// Waits until this backend answers the URL.
    pub async fn expect_backend(&self, ingress: &str, url: &str, backend: &str) -> Answer {
        let description = format!("{url} is answered by {backend}");
        self.expect_answer(ingress, &Visit::get(url), &description, |answer| answer.backend.as_deref() == Some(backend))
            .await
    }

    /// Waits until the URL gets this status.
    pub async fn expect_status(&self, ingress: &str, url: &str, status: u16) -> Answer {
        let description = format!("{url} gets {status}");
        self.expect_answer(ingress, &Visit::get(url), &description, |answer| answer.status == status).await
    }

    /// Waits until the visit gets an answer that fits.
    pub async fn expect_answer(
        &self,
        ingress: &str,
        visit: &Visit,
        description: &str,
        fits: impl Fn(&Answer) -> bool,
    ) -> Answer {
        eventually(&format!("through Ingress {ingress}, {description}"), || async {
            self.assert_no_crash();
            match self.send(ingress, visit).await {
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
