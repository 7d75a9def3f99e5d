//! A client's request.

use std::net::IpAddr;

use super::ClientCertificate;
use crate::model::Protocol;

/// A client's request to a load balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Request {
    /// The load balancer's DNS name.
    pub dns_name: String,
    pub port: u16,
    pub protocol: Protocol,
    /// `None` is 203.0.113.10 for an internet-facing load balancer, and an address in the VPC for an internal one.
    /// Without public IPv4 it is 2001:db8:ffff::10.
    pub client: Option<IpAddr>,
    pub method: String,
    /// The `Host` header, and the name that TLS asks for.
    pub host: String,
    /// With the query, if any.
    pub path: String,
    /// Besides `Host`.
    pub headers: Vec<(String, String)>,
    pub client_certificate: Option<ClientCertificate>,
    /// Whether the client insists on a valid certificate for `host`.
    pub verify: bool,
}

impl Request {
    /// A GET to port 80.
    pub fn http(dns_name: &str, host: &str, path: &str) -> Self {
        let (dns_name, host, path) = (dns_name.into(), host.into(), path.into());
        Self {
            dns_name,
            port: 80,
            protocol: Protocol::Http,
            client: None,
            method: "GET".into(),
            host,
            path,
            headers: Vec::new(),
            client_certificate: None,
            verify: true,
        }
    }

    /// A GET to port 443.
    pub fn https(dns_name: &str, host: &str, path: &str) -> Self {
        Self { port: 443, protocol: Protocol::Https, ..Self::http(dns_name, host, path) }
    }

    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn client(self, address: impl Into<IpAddr>) -> Self {
        Self { client: Some(address.into()), ..self }
    }

    pub fn method(self, method: &str) -> Self {
        Self { method: method.into(), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds `name=value`, or several of those with `; ` between them.
    pub fn cookie(self, cookies: &str) -> Self {
        self.header("cookie", cookies)
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn client_certificate(self, certificate: &ClientCertificate) -> Self {
        Self { client_certificate: Some(certificate.clone()), ..self }
    }

    /// Accepts any certificate.
    pub fn insecure(self) -> Self {
        Self { verify: false, ..self }
    }

    /// `host` in lower case, without a port.
    pub(super) fn host_name(&self) -> String {
        self.host.split(':').next().unwrap_or_default().to_ascii_lowercase()
    }

    pub(super) fn header_values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.headers.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub(super) fn cookie_value(&self, name: &str) -> Option<&str> {
        let cookies = self.header_values("cookie").flat_map(|header| header.split(';'));
        cookies.filter_map(|cookie| cookie.trim().split_once('=')).find(|(own, _)| *own == name).map(|(_, value)| value)
    }
}
