//! What a client asks for, and what it gets.

use std::net::IpAddr;

use anyhow::Context;
use berth_simulator::{ClientCertificate, Echo, Request, cookies_set_by};
use http::HeaderMap;
use reqwest::Url;

/// A request for a URL, at whichever load balancer it is sent to.
#[derive(Clone, Debug)]
#[must_use]
pub struct Visit {
    pub(super) url: String,
    /// Everything that the URL does not say.
    rest: Request,
}

impl Visit {
    pub fn get(url: &str) -> Self {
        Self { url: url.into(), rest: Request::http("", "", "") }
    }

    pub fn method(self, method: &str) -> Self {
        Self { rest: self.rest.method(method), ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { rest: self.rest.header(name, value), ..self }
    }

    /// Adds `name=value`, or all of [`Answer::cookies`].
    pub fn cookie(self, cookies: &str) -> Self {
        Self { rest: self.rest.cookie(cookies), ..self }
    }

    pub fn bearer(self, token: &str) -> Self {
        Self { rest: self.rest.bearer(token), ..self }
    }

    /// The address that the load balancer sees. The connection still comes from loopback.
    pub fn client(self, address: impl Into<IpAddr>) -> Self {
        Self { rest: self.rest.client(address), ..self }
    }

    pub fn client_certificate(self, certificate: &ClientCertificate) -> Self {
        Self { rest: self.rest.client_certificate(certificate), ..self }
    }

    /// The same for the simulator's `resolve` and `send`.
    pub fn request(&self, dns_name: &str) -> anyhow::Result<Request> {
        let url = Url::parse(&self.url)?;
        Ok(Request {
            dns_name: dns_name.into(),
            protocol: url.scheme().to_ascii_uppercase().parse().map_err(anyhow::Error::msg)?,
            port: url.port_or_known_default().context("the URL has no port")?,
            host: url.host_str().context("the URL has no host")?.into(),
            path: url.query().map_or_else(|| url.path().into(), |query| format!("{}?{query}", url.path())),
            ..self.rest.clone()
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    /// The name of the stand-in that answered. `None` if the load balancer did.
    pub backend: Option<String>,
    pub location: Option<String>,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    pub(super) fn new(status: u16, headers: HeaderMap, body: String) -> Self {
        let bare = Self { status, backend: None, location: None, headers, body };
        let (backend, location) = (bare.echo().map(|echo| echo.backend), bare.header("location").map(str::to_owned));
        Self { backend, location, ..bare }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The cookies that it sets, ready for [`Visit::cookie`].
    pub fn cookies(&self) -> String {
        cookies_set_by(&self.headers)
    }

    /// The request as the stand-in saw it.
    pub fn echo(&self) -> Option<Echo> {
        serde_json::from_str(&self.body).ok()
    }
}
