//! One request for each route of an Ingress, and the Service that ought to answer it.

use std::net::IpAddr;

use berth_simulator::{LoadBalancer, Protocol, Request, Simulator, Source, Unreachable};
use berth_testbed::Bed;
use berth_testbed::json::{items, text};
use serde_json::Value;

/// A rule with no host matches any, so this stands for one that no other rule names.
const ANY_HOST: &str = "any-host.example";
const ANY_PATH: &str = "/any-other-path";

pub struct Route {
    host: String,
    path: String,
    pub service: String,
    /// Holds `number` or `name`.
    pub port: Value,
}

/// The routes that lead to a Service, with wildcards filled in.
pub fn routes(ingress: &Value) -> Vec<Route> {
    let route = |host: &str, path: &str, backend: &Value| {
        let service = backend.get("service").filter(|service| service["port"]["name"] != "use-annotation")?;
        Some(Route {
            host: if host.is_empty() { ANY_HOST.into() } else { host.replace('*', "any") },
            path: if path.is_empty() { "/".into() } else { path.replace('*', "").replace('?', "x") },
            service: format!("{}/{}", text(&ingress["metadata"]["namespace"]), text(&service["name"])),
            port: service["port"].clone(),
        })
    };
    let by_rule = items(&ingress["spec"]["rules"]).iter().flat_map(|rule| {
        let paths = items(&rule["http"]["paths"]).iter();
        paths.filter_map(|path| route(text(&rule["host"]), text(&path["path"]), &path["backend"]))
    });
    by_rule.chain(route("", ANY_PATH, &ingress["spec"]["defaultBackend"])).collect()
}

impl Route {
    pub fn is_answered_by(&self, backend: &str) -> bool {
        backend == Bed::PROXY || backend.split(':').next() == Some(&self.service)
    }

    pub fn is_served(&self, aws: &Simulator, request: &Request) -> bool {
        aws.resolve(request).is_ok_and(|resolution| resolution.backend().is_some_and(|it| self.is_answered_by(it)))
    }

    /// A request to the listener that serves this route, HTTPS for choice. Failing that, to any listener.
    pub fn request(&self, aws: &Simulator, load_balancer: &LoadBalancer) -> Option<Request> {
        let requests = load_balancer.listeners.iter().map(|listener| {
            let plain = Request::http(&load_balancer.dns_name, &self.host, &self.path);
            let mut request = Request { protocol: listener.protocol, port: listener.port, ..plain };
            if aws.resolve(&request) == Err(Unreachable::Blocked) {
                request.client = admitted_client(aws, load_balancer);
            }
            let uncovered = matches!(aws.resolve(&request), Err(Unreachable::BadCertificate(_)));
            if uncovered && self.host == ANY_HOST { request.insecure() } else { request }
        });
        requests.max_by_key(|request| (self.is_served(aws, request), request.protocol == Protocol::Https))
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
