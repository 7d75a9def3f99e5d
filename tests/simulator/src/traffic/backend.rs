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

use crate::loopback::{Acceptor, read_body, serve_http};
use crate::simulator::Simulator;

/// A server that stands for a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    name: String,
    port: Option<u16>,
}

impl Backend {
    /// Answers with an [`Echo`] and needs no socket, so it works in paused time.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), port: None }
    }

    /// An HTTP/1.1 server of your own, on this port of 127.0.0.1.
    pub fn on_port(name: &str, port: u16) -> Self {
        Self { name: name.into(), port: Some(port) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn ask(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
        let Some(port) = self.port else {
            return echo(&self.name, &request);
        };
        let stream = TokioIo::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request.map(Full::new)).await.map_err(io::Error::other)?.into_parts();
        Ok(http::Response::from_parts(head, read_body(body).await?))
    }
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
}

fn echo(name: &str, request: &http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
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
    };
    let mut response = http::Response::new(Bytes::from(serde_json::to_string(&echo)? + "\n"));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

/// A server on a loopback port that answers every request with an [`Echo`]. Dropping it stops it.
#[derive(Debug)]
pub struct StandIn {
    name: String,
    acceptor: Acceptor,
}

impl StandIn {
    pub async fn start(name: &str) -> io::Result<Self> {
        let own = name.to_owned();
        let acceptor = Acceptor::start(move |stream| {
            let name = own.clone();
            serve_http(stream, move |request| std::future::ready(echo(&name, &request)))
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
        self.world(|world| world.backends.insert((target.to_string(), port), backend));
    }

    pub fn remove_backend(&self, target: impl ToString, port: u16) {
        self.world(|world| world.backends.remove(&(target.to_string(), port)));
    }
}
