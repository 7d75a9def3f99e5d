//! Carries a request to its outcome, from a socket or from within the process.

use std::io;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, LOCATION, SET_COOKIE, TRANSFER_ENCODING};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use super::headers::set;
use super::{Echo, Flow, Outcome, Request, Resolution, Unreachable, cookies_set_by};
use crate::loopback::serve_http;
use crate::model::{Kind, Protocol};
use crate::simulator::Simulator;
use crate::transport::Door;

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

    /// The cookies that it sets, ready for [`Request::cookie`].
    pub fn cookies(&self) -> String {
        cookies_set_by(&self.headers)
    }

    /// The name of the stand-in backend that answered.
    pub fn backend(&self) -> Option<String> {
        self.echo().map(|echo| echo.backend)
    }
}

impl Simulator {
    /// Sends a request through a load balancer, with no socket on the client's side.
    pub async fn send(&self, request: &Request) -> Result<Response, Unreachable> {
        let resolution = self.resolve(request)?;
        let head = http::Request::builder().method(request.method.as_str()).uri(&request.path);
        let head = head.header(HOST, &request.host);
        let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let response = match head.body(Bytes::new()) {
            Ok(message) if resolution.legs.is_empty() => self.deliver(&resolution, message).await,
            Ok(message) => self.ask_through(&Flow::of(request), &resolution, message).await?,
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
    pub(crate) async fn carry(self, (dns_name, port, client): Door, stream: TcpStream) -> io::Result<()> {
        let flow = Flow { client, ..Flow::tcp(&dns_name, port) };
        let protocol = self.world(|world| world.reach(&flow).map(|(_, listener, _)| listener.protocol));
        let protocol = protocol.map_err(io::Error::other)?;
        if protocol.kind() == Kind::Network {
            return self.carry_stream(flow, stream).await;
        }
        let template = Request { protocol, port, client, ..Request::http(&dns_name, "", "").insecure() };
        if protocol == Protocol::Http {
            return self.relay(template, stream).await;
        }
        let handshake = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
        let tls = self.world(|world| {
            let (_, listener, _) = world.reach(&flow).ok()?;
            let certificate = world.choose_certificate(listener, handshake.client_hello().server_name())?;
            Some((certificate.clone(), listener.mutual_tls.mode))
        });
        let (certificate, mode) = tls.ok_or_else(|| io::Error::other("the listener changed during the handshake"))?;
        let stream = handshake.into_stream(self.authority().server_config(&certificate, mode, &[])?).await?;
        let presented = stream.get_ref().1.peer_certificates().and_then(|chain| chain.first()).map(|der| der.to_vec());
        let client_certificate = presented.and_then(|der| self.world(|it| it.client_certificates.get(&der).cloned()));
        self.relay(Request { client_certificate, ..template }, stream).await
    }

    async fn relay(self, template: Request, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        serve_http(stream, move |message| {
            let simulator = self.clone();
            let host = message.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().into();
            let path = message.uri().path_and_query().map_or("/", |path| path.as_str()).into();
            let others = message.headers().iter().filter(|(name, _)| **name != HOST);
            let headers =
                others.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
            let method = message.method().to_string();
            let request = Request { method, host, path, headers: headers.collect(), ..template.clone() };
            async move {
                let resolution = simulator.resolve(&request).map_err(io::Error::other)?;
                Ok(simulator.deliver(&resolution, message).await)
            }
        })
        .await
    }

    async fn deliver(&self, resolution: &Resolution, mut message: http::Request<Bytes>) -> http::Response<Bytes> {
        let response = http::Response::builder();
        let outcome = &resolution.outcomes[self.pick(resolution)];
        let built = match outcome {
            Outcome::Error { status, reason } => Ok(plain(*status, reason)),
            Outcome::Dropped { reason } => Ok(plain(502, reason)),
            Outcome::Redirect { status, location } => {
                response.status(*status).header(LOCATION, location).body(Bytes::new())
            }
            Outcome::Fixed { status, content_type, body } => response
                .status(*status)
                .header(CONTENT_TYPE, content_type.as_deref().unwrap_or("application/octet-stream"))
                .body(body.clone().into()),
            Outcome::Backend { backend, .. } => {
                prepare(&mut message, resolution);
                let answer = backend.ask(message).await;
                let mut answer = answer.unwrap_or_else(|error| plain(502, &format!("{}: {error}", backend.name())));
                drop_hop_headers(answer.headers_mut());
                Ok(answer)
            }
        };
        let mut response = built.unwrap_or_else(|error| plain(500, &error.to_string()));
        for cookie in self.world(|world| world.sticky_cookies(outcome, resolution.group_stickiness)) {
            response.headers_mut().append(SET_COOKIE, cookie.try_into().expect("it is visible ASCII"));
        }
        resolution.headers.apply_to_response(response.headers_mut());
        response
    }

    /// The index of one outcome.
    pub(super) fn pick(&self, resolution: &Resolution) -> usize {
        let mut left = self.state(|state| state.dice.f64()) * resolution.chances.iter().sum::<f64>();
        let index = resolution.chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        index.unwrap_or(0)
    }
}

/// Makes of a client's message what the backend gets.
fn prepare(message: &mut http::Request<Bytes>, resolution: &Resolution) {
    if let Ok(uri) = resolution.path.parse() {
        *message.uri_mut() = uri;
    }
    let headers = message.headers_mut();
    set(headers, HOST.as_str(), &resolution.host);
    resolution.headers.apply_to_request(headers);
    drop_hop_headers(headers);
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
