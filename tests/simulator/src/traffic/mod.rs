//! Requests through the load balancers: `resolve` decides where one goes, `proxy` takes it there.
//! For Network Load Balancers, `flow` and `stream` do the same.

mod authentication;
mod backend;
mod client_certificates;
mod cookies;
mod flow;
mod forward;
mod headers;
mod matching;
mod proxy;
mod proxy_protocol;
mod request;
mod resolve;
mod rewrite;
mod stand_ins;
mod stream;
mod tls;

pub use backend::{Backend, Echo, StandIn};
pub use client_certificates::ClientCertificate;
pub use cookies::cookies_set_by;
pub use flow::Flow;
use flow::Leg;
use headers::HeaderChanges;
pub use proxy::Response;
pub use proxy_protocol::ProxyHeader;
pub use request::Request;
pub use stand_ins::{Connection, Datagram, UdpEcho};
pub(crate) use tls::{Authority, leaf_params};

/// Why a request or a flow gets no response at all.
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
    #[error("the load balancer has no address of the client's family that the client can reach")]
    NoAddress,
    #[error("the load balancer's security groups do not admit the client")]
    Blocked,
    #[error("the load balancer has no listener on this port")]
    NoListener,
    #[error("the listener speaks another protocol")]
    WrongProtocol,
    #[error("the certificate {0} is not valid for the host")]
    BadCertificate(String),
    #[error("the listener wants a valid client certificate from its trust store")]
    ClientCertificateRefused,
    #[error("the Network Load Balancer got no answer from a target: {0}")]
    Dropped(String),
}

/// What a load balancer would do with a request or a flow.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolution {
    /// The ARN of the certificate it presents.
    pub certificate: Option<String>,
    /// The ARN of the web ACL that inspects it.
    pub web_acl: Option<String>,
    /// The ARN of the rule that matches; `None` for the default action, and if the web ACL blocks it.
    pub rule: Option<String>,
    /// Whether an authentication action accepts its session or token.
    pub authenticated: bool,
    /// The `Host` header that a backend would see.
    pub host: String,
    /// The path and query that a backend would see.
    pub path: String,
    /// Everything that may come of it, and never nothing: a forward has one entry for each target in rotation.
    pub outcomes: Vec<Outcome>,
    /// The relative chance of each outcome.
    chances: Vec<f64>,
    /// One for each outcome of a Network Load Balancer. Empty for any other.
    legs: Vec<Option<Leg>>,
    /// For how many seconds the action keeps a client with one target group.
    group_stickiness: Option<u32>,
    headers: HeaderChanges,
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
    /// 403 from a web ACL, 401 from authentication, 500 if a transform gives no valid host or URL.
    Error {
        status: u16,
        reason: String,
    },
    /// A Network Load Balancer has no answers of its own: the connection or the datagram is lost.
    Dropped {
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
