//! What a Network Load Balancer can and cannot be asked for, by claims of either kind.

use crate::exposure::{self, Clients};
use crate::model::attribute::{Attribute, Holder};
use crate::model::setting::*;
use crate::model::{AddressType, Config, LoadBalancerType, Network, Protocol, Scheme, Settings};
use crate::text::some;

const KEY: &str = "zalando.org/aws-load-balancer-type";

/// Whether a setting that an Ingress's key gives means the same there.
pub(crate) fn suits_network(name: &str) -> bool {
    match Attribute::of_setting(name) {
        Some(it) => it.holder == Holder::LoadBalancer && it.on(LoadBalancerType::Network).row().is_some(),
        None => name != WEB_ACL && !name.starts_with(MUTUAL_TLS),
    }
}

/// Turns what an Ingress would have on an Application Load Balancer into what it has on a Network Load Balancer, if
/// it asks for one.
pub(super) fn adapt(config: &mut Config, warnings: &mut Vec<String>) -> Result<(), String> {
    if config.load_balancer_type == LoadBalancerType::Application {
        return Ok(());
    }
    if !config.proxied {
        return Err(format!("{KEY} is nlb, which routes by no host or path, so it needs --target-mode nodes"));
    }
    let redirects = config.ssl_redirect.take().is_some() && config.ports.iter().any(|it| it.protocol == Protocol::Http);
    if let Some(name) =
        exposure::protects_less(&config.settings, &Settings::new()).or(redirects.then_some("ssl-redirect"))
    {
        return Err(format!("{KEY} is nlb, and a Network Load Balancer has no {name}; set it to alb"));
    }
    let lost = config.settings.iter().filter(|(name, value)| !suits_network(name) && *value != NO_WEB_ACL);
    let lost: Vec<_> = lost.map(|(name, _)| name).collect();
    warnings.extend((!lost.is_empty()).then(|| format!("no effect on a Network Load Balancer: {}", some(lost))));
    config.settings.retain(|name, _| suits_network(name));
    config.defaulted.retain(|name| suits_network(name));
    for port in &mut config.ports {
        port.protocol = if port.protocol.is_secure() { Protocol::Tls } else { Protocol::Tcp };
    }
    Ok(())
}

/// Whether a Network Load Balancer with these settings, which hold its scheme, can serve this claim safely.
pub(crate) fn check(network: &Network, settings: &Settings, config: &Config) -> Result<(), String> {
    let has = |name: &str| settings.contains_key(name);
    let (is_public, dual_stack) = (scheme(settings) == Scheme::InternetFacing, is_dual_stack(settings));
    let (translates, is_bare) = (is_on(settings, SOURCE_NAT), !has_security_groups(settings));
    let has_udp = config.ports.iter().any(|port| port.protocol.carries_udp());
    let needs = [
        (has(ELASTIC_IPS) && !is_public, ELASTIC_IPS, "the scheme internet-facing"),
        (has(PRIVATE_ADDRESSES) && is_public, PRIVATE_ADDRESSES, "the scheme internal"),
        (has(IPV6_ADDRESSES) && !dual_stack, IPV6_ADDRESSES, "ip-address-type dualstack"),
        (translates && !dual_stack, SOURCE_NAT, "ip-address-type dualstack"),
        (has(SOURCE_NAT_PREFIXES) && !translates, SOURCE_NAT_PREFIXES, "enable-prefix-for-ipv6-source-nat"),
        (has_udp && dual_stack && !translates, "UDP with dualstack", "enable-prefix-for-ipv6-source-nat"),
    ];
    let is_reserved = settings.get(MINIMUM_CAPACITY).is_some_and(|units| units != "0");
    if is_reserved && config.ports.iter().any(|port| port.protocol.is_secure()) {
        return Err(format!("{MINIMUM_CAPACITY} does not go with a TLS listener"));
    }
    if let Some((_, what, needed)) = needs.into_iter().find(|(lacks, ..)| *lacks) {
        return Err(format!("{what} needs {needed}"));
    }
    let foreign = [SECURITY_GROUPS, PREFIX_LISTS].into_iter().find(|name| is_bare && has(name));
    if let Some(name) = foreign.or((is_bare && exempts_private_link(settings)).then_some(PRIVATE_LINK_RULES)) {
        return Err(format!("{name} does not go with {NO_SECURITY_GROUPS}"));
    }
    if address_type(settings) == AddressType::DualStackWithoutPublicIpv4 {
        return Err(format!("a Network Load Balancer cannot have {IP_ADDRESS_TYPE} {}", address_type(settings)));
    }
    if let Some(name) = exposure::protects_less(settings, &Settings::new()) {
        return Err(format!("a Network Load Balancer has no {name}"));
    }
    let is_manual = settings.get(MANAGE_BACKEND_RULES).is_some_and(|value| value == "false");
    let can_filter = !dual_stack && !is_manual && exposure::preserves_clients(config);
    match is_bare && !can_filter && !Clients::of(network, settings).are_anyone(settings) {
        true => Err(format!(
            "with {NO_SECURITY_GROUPS} only the targets' security groups can hold clients to source ranges, which \
             takes preserve_client_ip.enabled=true, ip-address-type ipv4 and {MANAGE_BACKEND_RULES}"
        )),
        false => Ok(()),
    }
}
