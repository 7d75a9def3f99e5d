//! Backends for Network Load Balancers, which report how a connection or a datagram reached them.

use std::io;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use super::backend::echo;
use super::stream::Stream;
use super::{Backend, ProxyHeader, StandIn};
use crate::loopback::{Acceptor, serve_http};
use crate::model::Transport;
use crate::simulator::Simulator;

/// The first byte that a TLS client sends.
const HANDSHAKE: u8 = 0x16;

/// What a backend saw below HTTP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    /// The client's address if it is preserved, and otherwise a private one of the load balancer.
    pub peer: IpAddr,
    pub proxy_header: Option<ProxyHeader>,
    /// Whether the backend itself ended TLS.
    pub tls: bool,
    pub alpn: Option<String>,
}

impl StandIn {
    /// Stands for a proxy that ends TLS, with a certificate under [`Simulator::ca_pem`] for any name.
    /// It takes a PROXY header if one comes, and reports it in [`Echo::connection`](super::Echo::connection).
    pub async fn tls(simulator: &Simulator, name: &str) -> io::Result<Self> {
        Self::reporting(simulator, name, true)
    }

    /// Like [`StandIn::tls`], in plain text.
    pub async fn tcp(simulator: &Simulator, name: &str) -> io::Result<Self> {
        Self::reporting(simulator, name, false)
    }

    fn reporting(simulator: &Simulator, name: &str, tls: bool) -> io::Result<Self> {
        let (simulator, own) = (simulator.clone(), name.to_owned());
        let acceptor = Acceptor::start(move |stream: TcpStream| {
            let (simulator, name) = (simulator.clone(), own.clone());
            async move {
                let peer = simulator.take_peer(Transport::Tcp, stream.peer_addr()?);
                serve_stream(simulator, name, Some(tls), peer, stream).await
            }
        })?;
        Ok(Self { name: name.into(), acceptor })
    }
}

/// With `tls` unset, it speaks whichever the client does.
pub(super) async fn serve_stream(
    simulator: Simulator,
    name: String,
    tls: Option<bool>,
    peer: IpAddr,
    stream: impl Stream + 'static,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let proxy_header = ProxyHeader::read(&mut stream).await?;
    let greets = stream.fill_buf().await?.first() == Some(&HANDSHAKE);
    let mut connection = Connection { peer, proxy_header, tls: tls.unwrap_or(greets), alpn: None };
    let stream: Box<dyn Stream> = if connection.tls {
        let handshake = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
        let config = simulator.authority().backend_config(handshake.client_hello().server_name())?;
        let stream = handshake.into_stream(config).await?;
        connection.alpn = stream.get_ref().1.alpn_protocol().map(|name| String::from_utf8_lossy(name).into());
        Box::new(stream)
    } else {
        Box::new(stream)
    };
    serve_http(stream, move |request| std::future::ready(echo(&name, Some(connection.clone()), &request))).await
}

/// The reply of a [`UdpEcho`], sent as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Datagram {
    pub backend: String,
    /// Without the PROXY header.
    pub payload: String,
    pub connection: Connection,
}

impl Datagram {
    pub fn parse(reply: &[u8]) -> Option<Self> {
        serde_json::from_slice(reply).ok()
    }
}

pub(super) async fn answer_datagram(name: &str, peer: IpAddr, mut bytes: &[u8]) -> io::Result<Vec<u8>> {
    let proxy_header = ProxyHeader::read(&mut bytes).await?;
    let connection = Connection { peer, proxy_header, tls: false, alpn: None };
    let payload = String::from_utf8_lossy(bytes).into();
    Ok(serde_json::to_vec(&Datagram { backend: name.into(), payload, connection })?)
}

/// A server on a loopback port that answers every datagram with a [`Datagram`]. Dropping it stops it.
#[derive(Debug)]
pub struct UdpEcho {
    name: String,
    acceptor: Acceptor,
}

impl UdpEcho {
    pub async fn start(simulator: &Simulator, name: &str) -> io::Result<Self> {
        let (simulator, own) = (simulator.clone(), name.to_owned());
        let acceptor = Acceptor::for_datagrams(move |bytes, from| {
            let (name, peer) = (own.clone(), simulator.take_peer(Transport::Udp, from));
            async move { answer_datagram(&name, peer, &bytes).await }
        })?;
        Ok(Self { name: name.into(), acceptor })
    }

    /// What to give [`Simulator::set_udp_backend`].
    pub fn backend(&self) -> Backend {
        Backend::on_port(&self.name, self.acceptor.address.port())
    }
}
