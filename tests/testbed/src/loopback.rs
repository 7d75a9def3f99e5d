//! An HTTP server on a free loopback port, for the stand-ins.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// Dropping it closes the socket and its connections.
pub struct HttpServer {
    address: SocketAddr,
    _task: JoinSet<()>,
}

impl HttpServer {
    /// An error from `answer` closes the connection with no reply.
    pub async fn start<F>(answer: impl Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Response<Bytes>>> + Send + 'static,
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("no loopback port is free");
        let address = listener.local_addr().expect("it is bound");
        let service = service_fn(move |request: Request<Incoming>| {
            let answer = answer.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                io::Result::Ok(answer(Request::from_parts(head, body)).await?.map(Full::new))
            }
        });
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, _task: task }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

pub fn respond(status: u16, body: impl Into<Bytes>) -> Response<Bytes> {
    Response::builder().status(status).body(body.into()).expect("the status is a constant")
}

/// A client that uses no proxy, follows no redirect and trusts only these authorities.
pub fn client(authorities: impl IntoIterator<Item = reqwest::Certificate>) -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).tls_certs_only(authorities)
}
