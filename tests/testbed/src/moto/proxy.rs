//! Stands between the controller and moto, to log calls and to fail them.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONNECTION, HOST, TRANSFER_ENCODING};
use http::{Request, Response};
use serde_json::json;

use crate::loopback::respond;
use crate::process::lock;

const MESSAGE: &str = "injected by the test bed";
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
    /// Error codes by action.
    pub failing: BTreeMap<String, String>,
    /// With the number of writes that it still waits for.
    pub hook: Option<(usize, Box<dyn FnOnce() + Send>)>,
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
        let failure = lock(&self.state).failing.get(&action).cloned();
        let response = match failure {
            Some(code) => refusal(&request, &code),
            None => self.forward(request).await?,
        };
        lock(&self.state).calls.push(MotoCall { action, is_write, body, status: response.status().as_u16() });
        if is_write && response.status().is_success() {
            self.count_write();
        }
        Ok(response)
    }

    fn count_write(&self) {
        let due = lock(&self.state).hook.take_if(|(left, _)| {
            *left -= 1;
            *left == 0
        });
        if let Some((_, hook)) = due {
            hook();
        }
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

/// An error in the shape that the request's service uses.
fn refusal(request: &Request<Bytes>, code: &str) -> Response<Bytes> {
    let error = format!("<Error><Code>{code}</Code><Message>{MESSAGE}</Message></Error>");
    let body = if header(request, TARGET).is_some() {
        json!({"__type": code, "message": MESSAGE}).to_string()
    } else if header(request, AUTHORIZATION.as_str()).is_some_and(|signature| signature.contains("/ec2/aws4_request")) {
        format!("<Response><Errors>{error}</Errors></Response>")
    } else {
        format!("<ErrorResponse>{error}</ErrorResponse>")
    };
    respond(400, body)
}
