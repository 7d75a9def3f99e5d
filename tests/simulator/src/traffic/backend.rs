//! What stands behind a target. Nothing ever connects to the target's own address.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, HeaderValue};
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;

use super::Connection;
use super::stream::Stream;
use crate::loopback::{Acceptor, read_body, serve_http};
use crate::model::{Protocol, TargetGroup, Transport};
use crate::simulator::Simulator;

/// A server that stands for a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    name: String,
    port: Option<u16>,
    /// Set for kube-proxy's health check port.
    has_local_pod: Option<bool>,
}

impl Backend {
    /// Answers with an [`Echo`] and needs no socket, so it works in paused time.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), port: None, has_local_pod: None }
    }

    /// A server of your own, on this port of 127.0.0.1. An Application Load Balancer speaks HTTP/1.1 to it.
    pub fn on_port(name: &str, port: u16) -> Self {
        Self { port: Some(port), ..Self::named(name) }
    }

    /// A node's `healthCheckNodePort`, which answers plain HTTP with 200 if the node has a pod and with 503 if not.
    pub fn kube_proxy(has_local_pod: bool) -> Self {
        Self { has_local_pod: Some(has_local_pod), ..Self::named("kube-proxy") }
    }

    /// Health checks carry the PROXY header too, which kube-proxy cannot read.
    pub(crate) fn passes_check(&self, group: &TargetGroup) -> bool {
        match (self.has_local_pod, group.health_check.protocol) {
            (None, _) | (_, Protocol::Tcp) => true,
            (Some(has_pod), Protocol::Http) => has_pod && !group.is_on("proxy_protocol_v2.enabled"),
            _ => false,
        }
    }

    pub(super) fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn ask(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
        let Some(port) = self.port else {
            return echo(&self.name, None, &request);
        };
        exchange(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?, request).await
    }
}

pub(super) async fn exchange(
    stream: impl Stream + 'static,
    request: http::Request<Bytes>,
) -> io::Result<http::Response<Bytes>> {
    let stream = TokioIo::new(stream);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request.map(Full::new)).await.map_err(io::Error::other)?.into_parts();
    Ok(http::Response::from_parts(head, read_body(body).await?))
}

/// A stand-in's answer, sent as one line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Echo {
    pub backend: String,
    pub host: String,
    /// With the query, if any.
    pub path: String,
    pub forwarded_for: String,
    pub forwarded_proto: String,
    pub method: String,
    /// Those that have no field above, by their names in lower case. Of a repeated header, the first.
    pub headers: BTreeMap<String, String>,
    /// Set behind a Network Load Balancer, by a named backend, [`StandIn::tls`] or [`StandIn::tcp`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<Connection>,
}

pub(super) fn echo(
    name: &str,
    connection: Option<Connection>,
    request: &http::Request<Bytes>,
) -> io::Result<http::Response<Bytes>> {
    let header = |name: &str| request.headers().get(name).and_then(|v| v.to_str().ok()).unwrap_or_default().to_owned();
    let names = request.headers().keys().map(|name| name.as_str());
    let others = names.filter(|name| !["host", "x-forwarded-for", "x-forwarded-proto"].contains(name));
    let echo = Echo {
        backend: name.into(),
        host: header(HOST.as_str()),
        path: request.uri().to_string(),
        forwarded_for: header("x-forwarded-for"),
        forwarded_proto: header("x-forwarded-proto"),
        method: request.method().to_string(),
        headers: others.map(|name| (name.to_owned(), header(name))).collect(),
        connection,
    };
    let mut response = http::Response::new(Bytes::from(serde_json::to_string(&echo)? + "\n"));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

/// A server on a loopback port that answers every request with an [`Echo`]. Dropping it stops it.
#[derive(Debug)]
pub struct StandIn {
    pub(super) name: String,
    pub(super) acceptor: Acceptor,
}

impl StandIn {
    pub async fn start(name: &str) -> io::Result<Self> {
        let own = name.to_owned();
        let acceptor = Acceptor::start(move |stream| {
            let name = own.clone();
            serve_http(stream, move |request| std::future::ready(echo(&name, None, &request)))
        })?;
        Ok(Self { name: name.into(), acceptor })
    }

    pub fn address(&self) -> SocketAddr {
        self.acceptor.address
    }

    /// What to give [`Simulator::set_backend`].
    pub fn backend(&self) -> Backend {
        Backend::on_port(&self.name, self.address().port())
    }
}

impl Simulator {
    /// Puts a backend behind a port of an instance (by id) or of an address. Health checks pass only where one stands.
    pub fn set_backend(&self, target: impl ToString, port: u16, backend: Backend) {
        self.world(|world| world.backends.insert((Transport::Tcp, (target.to_string(), port)), backend));
    }

    /// Like [`Simulator::set_backend`], for datagrams. It does not answer health checks, which use TCP.
    pub fn set_udp_backend(&self, target: impl ToString, port: u16, backend: Backend) {
        self.world(|world| world.backends.insert((Transport::Udp, (target.to_string(), port)), backend));
    }

    pub fn remove_backend(&self, target: impl ToString, port: u16) {
        let target = (target.to_string(), port);
        self.world(|world| world.backends.retain(|(_, key), _| *key != target));
    }
}
