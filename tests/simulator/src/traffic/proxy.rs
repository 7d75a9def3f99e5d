//! Carries a request to its outcome, from a socket or from within the process.

use std::io;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, LOCATION, TRANSFER_ENCODING};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use super::{Echo, Outcome, Request, Resolution, Unreachable};
use crate::loopback::serve_http;
use crate::model::Protocol;
use crate::simulator::Simulator;

/// The answer to [`Simulator::send`].
#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: String,
}

impl Response {
    /// The body, if a stand-in backend wrote it.
    pub fn echo(&self) -> Option<Echo> {
        serde_json::from_str(&self.body).ok()
    }

    /// The name of the stand-in backend that answered.
    pub fn backend(&self) -> Option<String> {
        self.echo().map(|echo| echo.backend)
    }
}

impl Simulator {
    /// Sends a GET through a load balancer, with no socket on the client's side.
    pub async fn send(&self, request: &Request) -> Result<Response, Unreachable> {
        let resolution = self.resolve(request)?;
        let response = match http::Request::get(&request.path).header(HOST, &request.host).body(Bytes::new()) {
            Ok(message) => self.deliver(request, &resolution, message).await,
            Err(error) => plain(400, &error.to_string()),
        };
        let (head, body) = response.into_parts();
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body: String::from_utf8_lossy(&body).into(),
        })
    }

    /// Serves a connection to the socket that stands for a listener.
    pub(crate) async fn carry(self, dns_name: String, port: u16, stream: TcpStream) -> io::Result<()> {
        let protocol = self.world(|world| world.reach(&dns_name, port, None).map(|(_, listener, _)| listener.protocol));
        let protocol = protocol.map_err(io::Error::other)?;
        let template = Request { protocol, port, ..Request::http(&dns_name, "", "").insecure() };
        if protocol == Protocol::Http {
            return self.relay(template, stream).await;
        }
        let handshake = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
        let certificate = self.world(|world| {
            let (_, listener, _) = world.reach(&dns_name, port, None).ok()?;
            world.choose_certificate(listener, handshake.client_hello().server_name()).cloned()
        });
        let certificate = certificate.ok_or_else(|| io::Error::other("the listener changed during the handshake"))?;
        let stream = handshake.into_stream(self.authority().server_config(&certificate)?).await?;
        self.relay(template, stream).await
    }

    async fn relay(self, template: Request, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        serve_http(stream, move |message| {
            let simulator = self.clone();
            let host = message.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().into();
            let path = message.uri().path_and_query().map_or("/", |path| path.as_str()).into();
            let request = Request { host, path, ..template.clone() };
            async move {
                let resolution = simulator.resolve(&request).map_err(io::Error::other)?;
                Ok(simulator.deliver(&request, &resolution, message).await)
            }
        })
        .await
    }

    async fn deliver(
        &self,
        request: &Request,
        resolution: &Resolution,
        mut message: http::Request<Bytes>,
    ) -> http::Response<Bytes> {
        let response = http::Response::builder();
        let built = match self.pick(resolution) {
            Outcome::Error { status, reason } => Ok(plain(*status, reason)),
            Outcome::Redirect { status, location } => {
                response.status(*status).header(LOCATION, location).body(Bytes::new())
            }
            Outcome::Fixed { status, content_type, body } => response
                .status(*status)
                .header(CONTENT_TYPE, content_type.as_deref().unwrap_or("application/octet-stream"))
                .body(body.clone().into()),
            Outcome::Backend { backend, .. } => {
                add_forwarding_headers(message.headers_mut(), request, resolution);
                drop_hop_headers(message.headers_mut());
                let answer = backend.ask(message).await;
                let mut answer = answer.unwrap_or_else(|error| plain(502, &format!("{}: {error}", backend.name())));
                drop_hop_headers(answer.headers_mut());
                Ok(answer)
            }
        };
        built.unwrap_or_else(|error| plain(500, &error.to_string()))
    }

    fn pick<'a>(&self, resolution: &'a Resolution) -> &'a Outcome {
        let mut left = self.state(|state| state.dice.f64()) * resolution.chances.iter().sum::<f64>();
        let index = resolution.chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        &resolution.outcomes[index.unwrap_or(0)]
    }
}

fn add_forwarding_headers(headers: &mut http::HeaderMap, request: &Request, resolution: &Resolution) {
    let chain = match headers.get("x-forwarded-for").and_then(|earlier| earlier.to_str().ok()) {
        Some(earlier) => format!("{earlier}, {}", resolution.client),
        None => resolution.client.to_string(),
    };
    let protocol = request.protocol.as_str().to_ascii_lowercase();
    for (name, value) in
        [("x-forwarded-for", chain), ("x-forwarded-proto", protocol), ("x-forwarded-port", request.port.to_string())]
    {
        headers.insert(name, value.try_into().expect("it is visible ASCII"));
    }
}

fn drop_hop_headers(headers: &mut http::HeaderMap) {
    headers.remove(CONNECTION);
    headers.remove(TRANSFER_ENCODING);
}

/// An error page of the load balancer's own. Unlike AWS's, it gives the reason.
fn plain(status: u16, reason: &str) -> http::Response<Bytes> {
    let response = http::Response::builder().status(status).header(CONTENT_TYPE, "text/plain");
    response.body(format!("{status}: {reason}\n").into()).expect("the status is one of a few constants")
}
