//! Small HTTP/1.1 and UDP servers on free loopback ports.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::{AbortHandle, JoinSet};

const LARGEST_BODY: usize = 64 << 20;
pub(crate) const LARGEST_DATAGRAM: usize = 65_535;

/// A listening socket. Dropping it closes the socket and its connections.
#[derive(Debug)]
pub(crate) struct Acceptor {
    pub address: SocketAddr,
    task: AbortHandle,
}

impl Acceptor {
    pub fn start<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> io::Result<Self>
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let address = listener.local_addr()?;
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                // A connection that fails is closed, which is all that its client can be told.
                if let Ok((stream, _)) = listener.accept().await
                    && stream.set_nodelay(true).is_ok()
                {
                    connections.spawn(handle(stream));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, task: task.abort_handle() })
    }

    /// A UDP socket. An error from `answer` means no reply.
    pub fn for_datagrams<F>(answer: impl Fn(Vec<u8>, SocketAddr) -> F + Send + 'static) -> io::Result<Self>
    where
        F: Future<Output = io::Result<Vec<u8>>> + Send + 'static,
    {
        let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let socket = Arc::new(UdpSocket::from_std(socket)?);
        let address = socket.local_addr()?;
        let task = tokio::spawn(async move {
            let mut replies = JoinSet::new();
            loop {
                let mut datagram = Vec::with_capacity(LARGEST_DATAGRAM);
                if let Ok((_, from)) = socket.recv_buf_from(&mut datagram).await {
                    let (socket, reply) = (socket.clone(), answer(datagram, from));
                    replies.spawn(async move { socket.send_to(&reply.await?, from).await });
                }
                while replies.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, task: task.abort_handle() })
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Serves one connection, with bodies read whole. An error from `answer` closes it with no reply.
pub(crate) async fn serve_http<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(http::Request<Bytes>) -> F + Clone,
) -> io::Result<()>
where
    F: Future<Output = io::Result<http::Response<Bytes>>>,
{
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let answer = answer.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = http::Request::from_parts(head, read_body(body).await?);
            io::Result::Ok(answer(request).await?.map(Full::new))
        }
    });
    let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    connection.await.map_err(io::Error::other)
}

pub(crate) async fn read_body(body: Incoming) -> io::Result<Bytes> {
    Ok(Limited::new(body, LARGEST_BODY).collect().await.map_err(io::Error::other)?.to_bytes())
}
