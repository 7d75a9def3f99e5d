//! Requests through the load balancers: `resolve` decides where one goes, `proxy` takes it there.

mod backend;
mod proxy;
mod resolve;
mod tls;

use std::net::Ipv4Addr;

pub use backend::{Backend, Echo, StandIn};
pub use proxy::Response;
pub(crate) use tls::Authority;

use crate::model::Protocol;

/// A client's request to a load balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Request {
    /// The load balancer's DNS name.
    pub dns_name: String,
    pub port: u16,
    pub protocol: Protocol,
    /// `None` is 203.0.113.10 for an internet-facing load balancer, and an address in the VPC for an internal one.
    pub client: Option<Ipv4Addr>,
    /// The `Host` header, and the name that TLS asks for.
    pub host: String,
    /// With the query, if any.
    pub path: String,
    /// Whether the client insists on a valid certificate for `host`.
    pub verify: bool,
}

impl Request {
    /// To port 80.
    pub fn http(dns_name: &str, host: &str, path: &str) -> Self {
        let (dns_name, host, path) = (dns_name.into(), host.into(), path.into());
        Self { dns_name, port: 80, protocol: Protocol::Http, client: None, host, path, verify: true }
    }

    /// To port 443.
    pub fn https(dns_name: &str, host: &str, path: &str) -> Self {
        Self { port: 443, protocol: Protocol::Https, ..Self::http(dns_name, host, path) }
    }

    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn client(self, address: Ipv4Addr) -> Self {
        Self { client: Some(address), ..self }
    }

    /// Accepts any certificate.
    pub fn insecure(self) -> Self {
        Self { verify: false, ..self }
    }
}

/// Why a request gets no HTTP response at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreachable {
    #[error("no load balancer has this DNS name")]
    NoSuchName,
    #[error("the load balancer is still provisioning")]
    Provisioning,
    #[error("the load balancer has failed")]
    Failed,
    #[error("the client is on the internet, and the load balancer is internal or in a private subnet")]
    NoRoute,
    #[error("the load balancer's security groups do not admit the client")]
    Blocked,
    #[error("the load balancer has no listener on this port")]
    NoListener,
    #[error("the listener speaks another protocol")]
    WrongProtocol,
    #[error("the certificate {0} is not valid for the host")]
    BadCertificate(String),
}

/// What a load balancer would do with a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolution {
    /// The ARN of the certificate it presents.
    pub certificate: Option<String>,
    /// The ARN of the rule that matches; `None` for the default action.
    pub rule: Option<String>,
    /// Everything that may come of it, and never nothing: a forward has one entry for each target in rotation.
    pub outcomes: Vec<Outcome>,
    /// The relative chance of each outcome.
    chances: Vec<f64>,
    client: Ipv4Addr,
}

impl Resolution {
    /// The backend's name, if the request is sure to reach a backend of that name.
    pub fn backend(&self) -> Option<&str> {
        let name = self.outcomes.first()?.backend()?;
        self.outcomes.iter().all(|outcome| outcome.backend() == Some(name)).then_some(name)
    }

    /// Whether the request is sure to reach some backend.
    pub fn is_served(&self) -> bool {
        self.outcomes.iter().all(|outcome| outcome.backend().is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Backend {
        target_group: String,
        target: String,
        port: u16,
        backend: Backend,
    },
    Fixed {
        status: u16,
        content_type: Option<String>,
        body: String,
    },
    Redirect {
        status: u16,
        location: String,
    },
    /// 503 with no target in rotation, 504 if the target cannot be reached, 502 if nothing listens there.
    Error {
        status: u16,
        reason: String,
    },
}

impl Outcome {
    /// The name of the backend that it reaches.
    pub fn backend(&self) -> Option<&str> {
        match self {
            Self::Backend { backend, .. } => Some(backend.name()),
            _ => None,
        }
    }
}
