//! One request for a route, as a client that has every right to make it.

use std::net::IpAddr;

use berth_simulator::{
    Authentication, ClaimFormat, JwtClaim, LoadBalancer, Outcome, Protocol, Request, Simulator, Source, Unreachable,
};
use berth_testbed::Bed;
use serde_json::json;

use crate::routes::{ANY_HOST, Route};

impl Route {
    pub fn is_answered_by(&self, backend: &str) -> bool {
        backend == Bed::PROXY || self.services.iter().any(|(service, _)| backend.split(':').next() == Some(service))
    }

    pub fn is_served(&self, aws: &Simulator, request: &Request) -> bool {
        let fits = |outcome: &Outcome| match outcome {
            Outcome::Fixed { status, .. } | Outcome::Redirect { status, .. } => self.status == Some(*status),
            other => other.backend().is_some_and(|backend| self.is_answered_by(backend)),
        };
        aws.resolve(request).is_ok_and(|resolution| resolution.outcomes.iter().all(fits))
    }

    /// What ought to happen, for when it does not.
    pub fn expectation(&self) -> String {
        let services: Vec<&str> = self.services.iter().map(|(service, _)| service.as_str()).collect();
        match self.status {
            Some(status) => format!("The load balancer should have answered {status}."),
            None if services.is_empty() => "It names no Service, and no action that can be read.".to_owned(),
            None => format!("The Service {} should have answered.", services.join(" or ")),
        }
    }

    /// A request to the listener that serves this route, HTTPS for choice. Failing that, to any listener.
    pub fn request(&self, aws: &Simulator, load_balancer: &LoadBalancer) -> Option<Request> {
        let requests = load_balancer.listeners.iter().map(|listener| {
            let plain = Request::http(&load_balancer.dns_name, &self.host, &self.path);
            let mut request = Request { protocol: listener.protocol, port: listener.port, ..plain };
            (request.headers, request.client) = (self.headers.clone(), self.client);
            request.method = self.method.clone().unwrap_or(request.method);
            if request.client.is_none() && aws.resolve(&request) == Err(Unreachable::Blocked) {
                request.client = admitted_client(aws, load_balancer);
            }
            let uncovered = matches!(aws.resolve(&request), Err(Unreachable::BadCertificate(_)));
            request.verify = !(uncovered && self.host == ANY_HOST);
            let matched = aws.resolve(&request).ok().and_then(|resolution| resolution.rule);
            let rule = listener.rules.iter().find(|rule| Some(&rule.arn) == matched.as_ref());
            logged_in(aws, request, rule.map_or(&listener.default_authentication, |rule| &rule.authentication).as_ref())
        });
        requests.max_by_key(|request| (self.is_served(aws, request), request.protocol == Protocol::Https))
    }
}

fn logged_in(aws: &Simulator, request: Request, authentication: Option<&Authentication>) -> Request {
    let claim = |claim: &JwtClaim| match claim.format {
        ClaimFormat::SingleString => (claim.name.clone(), json!(claim.values.first())),
        ClaimFormat::StringArray => (claim.name.clone(), json!(claim.values)),
        ClaimFormat::SpaceSeparated => (claim.name.clone(), json!(claim.values.join(" "))),
    };
    match authentication {
        None => request,
        Some(Authentication::Oidc(it)) => request.cookie(&aws.session_cookie(&it.session.cookie_name, &it.client_id)),
        Some(Authentication::Cognito(it)) => {
            request.cookie(&aws.session_cookie(&it.session.cookie_name, &it.client_id))
        }
        Some(Authentication::Jwt(it)) => {
            request.bearer(&aws.token(&it.jwks_endpoint, &it.issuer, it.claims.iter().map(claim).collect()))
        }
    }
}

/// An address in the first range that the load balancer's security groups admit.
fn admitted_client(aws: &Simulator, load_balancer: &LoadBalancer) -> Option<IpAddr> {
    let groups = load_balancer.security_groups.iter().filter_map(|id| aws.security_group(id));
    groups.flat_map(|group| group.rules).find_map(|rule| match rule.source {
        Source::Cidr(range) => range.hosts().next().filter(IpAddr::is_ipv4),
        Source::Group(_) | Source::PrefixList(_) => None,
    })
}

pub fn url(request: &Request) -> String {
    let Request { host, port, path, .. } = request;
    let scheme = request.protocol.as_str().to_ascii_lowercase();
    match (request.protocol, port) {
        (Protocol::Http, 80) | (Protocol::Https, 443) => format!("{scheme}://{host}{path}"),
        _ => format!("{scheme}://{host}:{port}{path}"),
    }
}
