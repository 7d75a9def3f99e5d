//! A stand-in for EC2's instance metadata service, which insists on version 2.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::json;

use crate::loopback::{HttpServer, respond};
use crate::process::lock;

const TOKEN: &str = "testbed-metadata-token";
const TOKEN_HEADER: &str = "x-aws-ec2-metadata-token";
const TTL_HEADER: &str = "x-aws-ec2-metadata-token-ttl-seconds";

pub struct Imds {
    server: HttpServer,
    state: Arc<Mutex<State>>,
}

struct State {
    instance: String,
    region: String,
    requests: Vec<String>,
}

impl Imds {
    pub async fn start(instance: &str, region: &str) -> Self {
        let state = State { instance: instance.into(), region: region.into(), requests: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let server = HttpServer::start(move |request| std::future::ready(Ok(lock(&shared).answer(&request)))).await;
        Self { server, state }
    }

    /// The value for `AWS_EC2_METADATA_SERVICE_ENDPOINT`.
    pub fn endpoint(&self) -> String {
        self.server.url()
    }

    /// Answers for another instance from now on, as when the controller's pod has moved.
    pub fn set_instance(&self, instance: &str) {
        lock(&self.state).instance = instance.into();
    }

    /// The method and path of every request so far, refused ones included.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.state).requests.clone()
    }
}

impl State {
    fn answer(&mut self, request: &Request<Bytes>) -> Response<Bytes> {
        let path = request.uri().path();
        self.requests.push(format!("{} {path}", request.method()));
        if request.method() == Method::PUT && path == "/latest/api/token" {
            return issue_token(request);
        }
        if request.headers().get(TOKEN_HEADER).is_none_or(|token| token != TOKEN) {
            return respond(401, "");
        }
        let zone = format!("{}a", self.region);
        match path {
            "/latest/meta-data/instance-id" => respond(200, self.instance.clone()),
            "/latest/meta-data/placement/region" => respond(200, self.region.clone()),
            "/latest/meta-data/placement/availability-zone" => respond(200, zone),
            "/latest/dynamic/instance-identity/document" => {
                let document = json!({
                    "accountId": "123456789012",
                    "availabilityZone": zone,
                    "instanceId": self.instance,
                    "region": self.region,
                });
                respond(200, document.to_string())
            }
            _ => respond(404, ""),
        }
    }
}

fn issue_token(request: &Request<Bytes>) -> Response<Bytes> {
    let seconds = request.headers().get(TTL_HEADER).and_then(|ttl| ttl.to_str().ok()?.parse::<u32>().ok());
    let Some(seconds @ 1..=21600) = seconds else {
        return respond(400, "");
    };
    let mut response = respond(200, TOKEN);
    response.headers_mut().insert(TTL_HEADER, seconds.into());
    response
}
