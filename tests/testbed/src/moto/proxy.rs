//! Stands between the controller and moto, to log calls.

use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::header::{CONNECTION, HOST, TRANSFER_ENCODING};
use http::{Request, Response};

use crate::loopback::respond;
use crate::process::lock;

/// Names the action in the JSON protocols. The others have it in the form.
const TARGET: &str = "x-amz-target";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MotoCall {
    pub action: String,
    /// Whether the action is one that changes something, whatever came of it.
    pub is_write: bool,
    /// The request's form or JSON.
    pub body: String,
    pub status: u16,
}

#[derive(Default)]
pub struct State {
    pub calls: Vec<MotoCall>,
}

#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    pub client: reqwest::Client,
    pub state: Arc<Mutex<State>>,
}

impl Proxy {
    pub async fn answer(self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        // In a task of its own, a call is logged even if its caller dies while moto works on it.
        tokio::spawn(async move { self.handle(request).await }).await?.map_err(io::Error::other)
    }

    async fn handle(&self, request: Request<Bytes>) -> reqwest::Result<Response<Bytes>> {
        let action = action(&request);
        let is_write = !["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb));
        let body = String::from_utf8_lossy(request.body()).into_owned();
        let response = self.forward(request).await?;
        lock(&self.state).calls.push(MotoCall { action, is_write, body, status: response.status().as_u16() });
        Ok(response)
    }

    async fn forward(&self, request: Request<Bytes>) -> reqwest::Result<Response<Bytes>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        let url = format!("{}{}", self.url, head.uri.path_and_query().map_or("/", |path| path.as_str()));
        let reply = self.client.request(head.method, url).headers(head.headers).body(body).send().await?;
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        headers.remove(CONNECTION);
        headers.remove(TRANSFER_ENCODING);
        let mut response = respond(status.as_u16(), reply.bytes().await?);
        *response.headers_mut() = headers;
        Ok(response)
    }
}

fn header<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

fn action(request: &Request<Bytes>) -> String {
    let from_target = header(request, TARGET).and_then(|target| target.rsplit('.').next()).map(str::to_owned);
    let from_form = || form_urlencoded::parse(request.body()).find(|(name, _)| name == "Action");
    from_target.or_else(|| Some(from_form()?.1.into_owned())).or_else(|| route53_action(request)).unwrap_or_default()
}

/// Route 53 names it by method and path.
fn route53_action(request: &Request<Bytes>) -> Option<String> {
    let rest = request.uri().path().strip_prefix("/2013-04-01/hostedzone")?.trim_end_matches('/');
    let action = match (request.method().as_str(), rest.ends_with("/rrset")) {
        ("GET", false) if rest.is_empty() => "ListHostedZones",
        ("GET", false) => "GetHostedZone",
        ("GET", true) => "ListResourceRecordSets",
        ("POST", true) => "ChangeResourceRecordSets",
        _ => return None,
    };
    Some(action.to_owned())
}
