//! Carries bytes and datagrams through a Network Load Balancer.
//!
//! Loopback cannot forge a source address, so the simulator notes the one that each of its sockets stands for.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream, UdpSocket};
use tokio_rustls::LazyConfigAcceptor;

use super::backend::exchange;
use super::flow::Leg;
use super::stand_ins::{answer_datagram, serve_stream};
use super::{Backend, Flow, Outcome, Resolution, Unreachable, tls};
use crate::loopback::LARGEST_DATAGRAM;
use crate::model::{MutualTlsMode, Protocol, Transport};
use crate::simulator::Simulator;

const DATAGRAM_PATIENCE: Duration = Duration::from_secs(10);

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

fn dropped(error: io::Error) -> Unreachable {
    Unreachable::Dropped(error.to_string())
}

/// The protocols that an ALPN policy offers, the preferred one first.
fn offered(policy: Option<&str>) -> &'static [&'static str] {
    match policy {
        Some("HTTP1Only") => &["http/1.1", "http/1.0"],
        Some("HTTP2Only") => &["h2"],
        Some("HTTP2Optional") => &["http/1.1", "http/1.0", "h2"],
        Some("HTTP2Preferred") => &["h2", "http/1.1", "http/1.0"],
        _ => &[],
    }
}

impl Simulator {
    /// Sends a datagram through a Network Load Balancer, and returns the reply.
    pub async fn send_datagram(&self, flow: &Flow, payload: &[u8]) -> Result<Vec<u8>, Unreachable> {
        if flow.transport != Transport::Udp {
            return Err(Unreachable::WrongProtocol);
        }
        let (backend, leg) = self.pick_leg(&self.resolve_flow(flow)?)?;
        let header = leg.header.map(|header| header.encode(Transport::Udp)).unwrap_or_default();
        let datagram = [&header, payload].concat();
        let Some(port) = backend.port() else {
            return answer_datagram(backend.name(), leg.peer, &datagram).await.map_err(dropped);
        };
        let exchange = async {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            self.note_peer(Transport::Udp, socket.local_addr()?, leg.peer);
            socket.connect((Ipv4Addr::LOCALHOST, port)).await?;
            socket.send(&datagram).await?;
            let mut reply = Vec::with_capacity(LARGEST_DATAGRAM);
            tokio::time::timeout(DATAGRAM_PATIENCE, socket.recv_buf(&mut reply)).await??;
            Ok(reply)
        };
        exchange.await.map_err(dropped)
    }

    /// Serves a connection to the socket that stands for a listener.
    pub(super) async fn carry_stream(self, mut flow: Flow, stream: TcpStream) -> io::Result<()> {
        let listener = self.world(|world| world.reach(&flow).map(|(_, listener, _)| listener.clone()));
        let listener = listener.map_err(io::Error::other)?;
        let (mut front, alpn): (Box<dyn Stream>, _) = if listener.protocol == Protocol::Tls {
            let handshake = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
            flow.server_name = handshake.client_hello().server_name().map(str::to_owned);
            let name = flow.server_name.as_deref();
            let certificate = self.world(|world| world.choose_certificate(&listener, name).cloned());
            let certificate = certificate.ok_or_else(|| io::Error::other("the certificate is gone"))?;
            let protocols = offered(listener.alpn_policy.as_deref());
            let config = self.authority().server_config(&certificate, MutualTlsMode::Off, protocols)?;
            let stream = handshake.into_stream(config).await?;
            let alpn = stream.get_ref().1.alpn_protocol().map(<[u8]>::to_vec);
            (Box::new(stream), alpn)
        } else {
            (Box::new(stream), None)
        };
        let picked = self.resolve_flow(&flow).and_then(|resolution| self.pick_leg(&resolution));
        let (backend, leg) = picked.map_err(io::Error::other)?;
        let mut back = self.open(&backend, &leg, alpn).await?;
        tokio::io::copy_bidirectional(&mut front, &mut back).await.map(drop)
    }

    /// Sends one request. Where the listener passes TLS on, the client takes any certificate from the backend.
    pub(super) async fn ask_through(
        &self,
        flow: &Flow,
        resolution: &Resolution,
        message: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, Unreachable> {
        let (backend, leg) = self.pick_leg(resolution)?;
        let mut stream = self.open(&backend, &leg, None).await.map_err(dropped)?;
        if flow.server_name.is_some() && resolution.certificate.is_none() {
            stream = tls::connect(stream, flow.server_name.as_deref(), None).await.map_err(dropped)?;
        }
        exchange(stream, message).await.map_err(dropped)
    }

    fn pick_leg(&self, resolution: &Resolution) -> Result<(Backend, Leg), Unreachable> {
        let index = self.pick(resolution);
        match (&resolution.outcomes[index], &resolution.legs[index]) {
            (Outcome::Backend { backend, .. }, Some(leg)) => Ok((backend.clone(), leg.clone())),
            (Outcome::Dropped { reason }, _) => Err(Unreachable::Dropped(reason.clone())),
            _ => Err(Unreachable::WrongProtocol),
        }
    }

    /// Connects to a backend. The PROXY header goes ahead of TLS.
    async fn open(&self, backend: &Backend, leg: &Leg, alpn: Option<Vec<u8>>) -> io::Result<Box<dyn Stream>> {
        let mut stream: Box<dyn Stream> = if let Some(port) = backend.port() {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            self.note_peer(Transport::Tcp, socket.local_addr()?, leg.peer);
            let stream = socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?;
            stream.set_nodelay(true)?;
            Box::new(stream)
        } else {
            let (near, far) = tokio::io::duplex(1 << 16);
            tokio::spawn(serve_stream(self.clone(), backend.name().into(), None, leg.peer, far));
            Box::new(near)
        };
        if let Some(header) = leg.header {
            stream.write_all(&header.encode(Transport::Tcp)).await?;
        }
        if leg.tls { tls::connect(stream, None, alpn).await } else { Ok(stream) }
    }

    fn note_peer(&self, transport: Transport, socket: SocketAddr, peer: IpAddr) {
        self.world(|world| world.peers.insert((transport, socket), peer));
    }

    /// The address that a socket stands for, or else its own.
    pub(super) fn take_peer(&self, transport: Transport, socket: SocketAddr) -> IpAddr {
        self.world(|world| world.peers.remove(&(transport, socket))).unwrap_or(socket.ip())
    }
}
