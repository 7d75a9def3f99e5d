//! Follows a request as an ALB would, with no I/O.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::matching::Seen;
use super::rewrite::{location, transform};
use super::{Flow, HeaderChanges, Outcome, Request, Resolution, Unreachable};
use crate::health::is_private;
use crate::model::*;
use crate::pattern::covers;
use crate::simulator::Simulator;
use crate::world::World;

const PUBLIC_CLIENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);
const PUBLIC_IPV6_CLIENT: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 0x10);

impl Simulator {
    /// What this request would reach right now. It does no I/O, so observers can use it.
    pub fn resolve(&self, request: &Request) -> Result<Resolution, Unreachable> {
        self.world(|world| world.resolve(request))
    }
}

impl World {
    /// The way as far as the listener. Also returns the client's address.
    pub(super) fn reach(&self, flow: &Flow) -> Result<(&LoadBalancer, &Listener, IpAddr), Unreachable> {
        let Flow { ref dns_name, port, transport, client, .. } = *flow;
        let lb = self.load_balancer_named(dns_name).ok_or(Unreachable::NoSuchName)?;
        match lb.state_at(self.now) {
            LoadBalancerState::Provisioning => return Err(Unreachable::Provisioning),
            LoadBalancerState::Failed => return Err(Unreachable::Failed),
            LoadBalancerState::Active | LoadBalancerState::ActiveImpaired => {}
        }
        let client = client.unwrap_or(match (lb.scheme, lb.address_type) {
            (Scheme::Internal, _) => Ipv4Addr::from(u32::from(self.vpcs[&lb.vpc].cidr.network()) + 10).into(),
            (_, AddressType::DualstackWithoutPublicIpv4) => PUBLIC_IPV6_CLIENT.into(),
            _ => PUBLIC_CLIENT.into(),
        });
        if flow.zone.as_ref().is_some_and(|zone| lb.subnets.iter().all(|id| self.subnets[id].zone != *zone)) {
            return Err(Unreachable::NoAddress);
        }
        if !flow.private_link {
            self.check_route(lb, client)?;
        }
        let exempt = lb.security_groups.is_empty() || (flow.private_link && lb.private_link_enforced == Some(false));
        if !exempt && !self.admits(&lb.security_groups, transport, port, client.into(), &BTreeSet::new()) {
            return Err(Unreachable::Blocked);
        }
        let listener = lb.listener(port).filter(|listener| listener.protocol.carries(transport));
        Ok((lb, listener.ok_or(Unreachable::NoListener)?, client))
    }

    fn check_route(&self, lb: &LoadBalancer, client: IpAddr) -> Result<(), Unreachable> {
        let inside = self.vpcs[&lb.vpc].contains(client) || matches!(client, IpAddr::V4(it) if is_private(it));
        let open = match (client, lb.address_type) {
            (IpAddr::V6(_), AddressType::Ipv4) => return Err(Unreachable::NoAddress),
            _ if inside => return Ok(()),
            (IpAddr::V4(_), AddressType::DualstackWithoutPublicIpv4) => return Err(Unreachable::NoAddress),
            (IpAddr::V4(_), _) => lb.scheme == Scheme::InternetFacing,
            // Every IPv6 address is public, so only this attribute keeps an internal load balancer internal.
            (IpAddr::V6(_), _) => lb.attributes["ipv6.deny_all_igw_traffic"] == "false",
        };
        let routed = lb.subnets.iter().all(|subnet| self.route_tables[&self.subnets[subnet].route_table].public);
        if open && routed { Ok(()) } else { Err(Unreachable::NoRoute) }
    }

    /// Among the certificates that cover the name, ECDSA wins, then a valid one, an exact name and a later expiry.
    /// Without a name or a match, the default serves.
    pub(super) fn choose_certificate(&self, listener: &Listener, name: Option<&str>) -> Option<&Certificate> {
        let best = name.and_then(|name| {
            let all = listener.all_certificates().filter_map(|arn| self.certificates.get(arn));
            all.filter(|certificate| certificate.names.iter().any(|own| covers(own, name))).max_by_key(|certificate| {
                let exact = certificate.names.iter().any(|own| own.eq_ignore_ascii_case(name));
                (certificate.key_type.is_ecdsa(), self.date() <= certificate.not_after, exact, certificate.not_after)
            })
        });
        best.or_else(|| self.certificates.get(listener.default_certificate.as_ref()?))
    }

    /// The certificate that a client gets, unless it verifies it and finds it wanting.
    pub(super) fn present_certificate(
        &self,
        listener: &Listener,
        name: Option<&str>,
        verify: bool,
    ) -> Result<Option<&Certificate>, Unreachable> {
        let certificate = self.choose_certificate(listener, name);
        if let (Some(certificate), Some(host), true) = (certificate, name, verify) {
            let valid = certificate.status_at(self.date()) == CertificateStatus::Issued;
            if !valid || !certificate.names.iter().any(|name| covers(name, host)) {
                return Err(Unreachable::BadCertificate(certificate.arn.clone()));
            }
        }
        Ok(certificate)
    }

    fn resolve(&self, request: &Request) -> Result<Resolution, Unreachable> {
        let flow = Flow::of(request);
        let (lb, listener, client) = self.reach(&flow)?;
        match (listener.protocol, request.protocol) {
            (Protocol::Http, Protocol::Http) | (Protocol::Https, Protocol::Https) => {}
            (Protocol::Tcp | Protocol::TcpUdp, _) | (Protocol::Tls, Protocol::Https) => {
                return Ok(Resolution {
                    host: request.host.clone(),
                    path: request.path.clone(),
                    ..self.resolve_flow(&flow)?
                });
            }
            _ => return Err(Unreachable::WrongProtocol),
        }
        let host = request.host_name();
        let certificate = self.present_certificate(listener, Some(&host), request.verify)?;
        if !listener.mutual_tls.admits(request.client_certificate.as_ref()) {
            return Err(Unreachable::ClientCertificateRefused);
        }

        let seen = Seen::new(request, host, client);
        let acl = self.acting_web_acl(lb);
        let mut resolution = Resolution {
            certificate: certificate.map(|certificate| certificate.arn.clone()),
            web_acl: acl.map(|acl| acl.arn.clone()),
            rule: None,
            authenticated: false,
            host: request.host.clone(),
            path: request.path.clone(),
            outcomes: Vec::new(),
            chances: Vec::new(),
            legs: Vec::new(),
            group_stickiness: None,
            headers: HeaderChanges::new(lb, listener, &seen),
        };
        let outcomes = match acl.filter(|acl| seen.is_blocked_by(acl)) {
            Some(acl) => Err(Outcome::Error { status: 403, reason: format!("blocked by the web ACL {}", acl.name) }),
            None => self.route(lb, listener, &seen, &mut resolution),
        };
        (resolution.outcomes, resolution.chances) = outcomes.unwrap_or_else(|own| vec![(own, 1.0)]).into_iter().unzip();
        Ok(resolution)
    }

    /// The outcomes of a forward with their chances, or else the load balancer's own answer.
    fn route(
        &self,
        lb: &LoadBalancer,
        listener: &Listener,
        seen: &Seen,
        resolution: &mut Resolution,
    ) -> Result<Vec<(Outcome, f64)>, Outcome> {
        let rule = listener.rules.iter().find(|rule| seen.matches(rule));
        resolution.rule = rule.map(|rule| rule.arn.clone());
        if let Some(authentication) = rule.map_or(&listener.default_authentication, |rule| &rule.authentication) {
            resolution.authenticated = self.authenticate(authentication, seen.request)?;
        }
        match rule.map_or(&listener.default_action, |rule| &rule.action) {
            Action::Forward { weights, stickiness_seconds } => {
                if let Some(rule) = rule {
                    (resolution.host, resolution.path) = transform(&rule.transforms, seen)?;
                }
                resolution.group_stickiness = *stickiness_seconds;
                Ok(self.forward(lb, weights, stickiness_seconds.is_some(), seen.request))
            }
            Action::FixedResponse { status, content_type, body } => {
                let (content_type, body) = (content_type.clone(), body.clone().unwrap_or_default());
                Err(Outcome::Fixed { status: *status, content_type, body })
            }
            Action::Redirect(redirect) => {
                Err(Outcome::Redirect { status: redirect.status, location: location(redirect, listener, seen) })
            }
        }
    }
}
