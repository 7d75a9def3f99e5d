//! Follows a request as an ALB would, with no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use super::{Outcome, Request, Resolution, Unreachable};
use crate::health::{Failure, is_private};
use crate::model::*;
use crate::pattern::{covers, glob};
use crate::simulator::Simulator;
use crate::world::World;

const PUBLIC_CLIENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);

impl Simulator {
    /// What this request would reach right now. It does no I/O, so observers can use it.
    pub fn resolve(&self, request: &Request) -> Result<Resolution, Unreachable> {
        self.world(|world| world.resolve(request))
    }
}

impl World {
    /// The way as far as a TCP connection. Also returns the client's address.
    pub(super) fn reach(
        &self,
        dns_name: &str,
        port: u16,
        client: Option<Ipv4Addr>,
    ) -> Result<(&LoadBalancer, &Listener, Ipv4Addr), Unreachable> {
        let lb = self.load_balancers.values().find(|lb| lb.dns_name.eq_ignore_ascii_case(dns_name));
        let lb = lb.ok_or(Unreachable::NoSuchName)?;
        match lb.state_at(self.now) {
            LoadBalancerState::Provisioning => return Err(Unreachable::Provisioning),
            LoadBalancerState::Failed => return Err(Unreachable::Failed),
            LoadBalancerState::Active | LoadBalancerState::ActiveImpaired => {}
        }
        let vpc = self.vpcs[&lb.vpc].cidr;
        let client = client.unwrap_or(match lb.scheme {
            Scheme::InternetFacing => PUBLIC_CLIENT,
            Scheme::Internal => Ipv4Addr::from(u32::from(vpc.network()) + 10),
        });
        let on_the_internet = lb.scheme == Scheme::InternetFacing
            && lb.subnets.iter().all(|subnet| self.route_tables[&self.subnets[subnet].route_table].public);
        if !on_the_internet && !is_private(client) && !vpc.contains(&client) {
            return Err(Unreachable::NoRoute);
        }
        if !self.admits(&lb.security_groups, port, client.into(), &BTreeSet::new()) {
            return Err(Unreachable::Blocked);
        }
        Ok((lb, lb.listener(port).ok_or(Unreachable::NoListener)?, client))
    }

    /// Among the certificates that cover the name, ECDSA wins, then a valid one, an exact name and a later expiry.
    /// Without a name or a match, the default serves.
    pub(super) fn choose_certificate(&self, listener: &Listener, name: Option<&str>) -> Option<&Certificate> {
        let best = name.and_then(|name| {
            let all = listener.all_certificates().filter_map(|arn| self.certificates.get(arn));
            all.filter(|certificate| certificate.names.iter().any(|own| covers(own, name))).max_by_key(|certificate| {
                let ecdsa = matches!(certificate.key_type, KeyType::EcP256 | KeyType::EcP384 | KeyType::EcP521);
                let exact = certificate.names.iter().any(|own| own.eq_ignore_ascii_case(name));
                (ecdsa, self.date() <= certificate.not_after, exact, certificate.not_after)
            })
        });
        best.or_else(|| self.certificates.get(listener.default_certificate.as_ref()?))
    }

    fn resolve(&self, request: &Request) -> Result<Resolution, Unreachable> {
        let (lb, listener, client) = self.reach(&request.dns_name, request.port, request.client)?;
        if listener.protocol != request.protocol {
            return Err(Unreachable::WrongProtocol);
        }
        let host = request.host.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let certificate = self.choose_certificate(listener, Some(&host));
        if let Some(certificate) = certificate.filter(|_| request.verify) {
            let valid = certificate.status_at(self.date()) == CertificateStatus::Issued;
            if !valid || !certificate.names.iter().any(|name| covers(name, &host)) {
                return Err(Unreachable::BadCertificate(certificate.arn.clone()));
            }
        }

        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path = normalise(path);
        let rule = listener.rules.iter().find(|rule| {
            (rule.hosts.is_empty() || rule.hosts.iter().any(|pattern| glob(&pattern.to_ascii_lowercase(), &host)))
                && (rule.paths.is_empty() || rule.paths.iter().any(|pattern| glob(pattern, &path)))
        });
        let (outcomes, chances) = match rule.map_or(&listener.default_action, |rule| &rule.action) {
            Action::Forward { weights, .. } => self.forward(lb, weights).into_iter().unzip(),
            Action::FixedResponse { status, content_type, body } => {
                let (content_type, body) = (content_type.clone(), body.clone().unwrap_or_default());
                (vec![Outcome::Fixed { status: *status, content_type, body }], vec![1.0])
            }
            Action::Redirect(redirect) => {
                let location = location(redirect, listener, &host, &path, query);
                (vec![Outcome::Redirect { status: redirect.status, location }], vec![1.0])
            }
        };
        let certificate = certificate.map(|certificate| certificate.arn.clone());
        Ok(Resolution { certificate, rule: rule.map(|rule| rule.arn.clone()), outcomes, chances, client })
    }

    /// An empty group keeps its share of the requests: an ALB does not fail over between target groups.
    fn forward(&self, lb: &LoadBalancer, weights: &BTreeMap<String, u32>) -> Vec<(Outcome, f64)> {
        let mut outcomes = Vec::new();
        for (arn, &weight) in weights.iter().filter(|(_, weight)| **weight > 0) {
            let group = &self.target_groups[arn];
            let targets = self.rotation(group);
            if targets.is_empty() {
                let reason = format!("{} has no target in rotation", group.name);
                outcomes.push((Outcome::Error { status: 503, reason }, f64::from(weight)));
            }
            let chance = f64::from(weight) / targets.len() as f64;
            outcomes.extend(targets.into_iter().map(|Target { id, port, .. }| {
                let outcome = match self.connect(lb, &id, port).cloned() {
                    Ok(backend) => Outcome::Backend { target_group: arn.clone(), target: id, port, backend },
                    Err(Failure::Timeout) => {
                        Outcome::Error { status: 504, reason: format!("cannot reach {id}:{port}") }
                    }
                    Err(Failure::Refused) => {
                        Outcome::Error { status: 502, reason: format!("nothing is at {id}:{port}") }
                    }
                };
                (outcome, chance)
            }));
        }
        if outcomes.is_empty() {
            outcomes.push((Outcome::Error { status: 503, reason: "every weight is zero".into() }, 1.0));
        }
        outcomes
    }

    /// The healthy targets, or failing those the unhealthy ones.
    fn rotation(&self, group: &TargetGroup) -> Vec<Target> {
        let mut targets = self.targets(group);
        let fail_open = targets.iter().all(|target| target.health != Health::Healthy);
        targets.retain(|target| match target.health {
            Health::Healthy => true,
            Health::Unhealthy => fail_open,
            Health::Initial => fail_open && self.config.initial_targets_serve,
            Health::Unused | Health::Draining => false,
        });
        targets
    }
}

fn location(redirect: &Redirect, listener: &Listener, host: &str, path: &str, query: &str) -> String {
    let fill = |part: &str| {
        part.replace("#{protocol}", &listener.protocol.as_str().to_ascii_lowercase())
            .replace("#{host}", host)
            .replace("#{port}", &listener.port.to_string())
            .replace("#{path}", path.strip_prefix('/').unwrap_or(path))
            .replace("#{query}", query)
    };
    let protocol = fill(&redirect.protocol).to_ascii_lowercase();
    let url = format!("{protocol}://{}:{}{}", fill(&redirect.host), fill(&redirect.port), fill(&redirect.path));
    match fill(&redirect.query) {
        query if query.is_empty() => url,
        query => format!("{url}?{query}"),
    }
}

/// Decodes escaped unreserved characters and removes dot segments, as RFC 3986 has it.
fn normalise(path: &str) -> String {
    let mut pieces = path.split('%');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                decoded.push(byte.into());
                decoded.push_str(&piece[2..]);
            }
            _ => decoded.extend(["%", piece]),
        }
    }
    let mut segments = Vec::new();
    for segment in decoded.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    if decoded.ends_with("/.") || decoded.ends_with("/..") {
        segments.push("");
    }
    format!("/{}", segments.join("/"))
}
