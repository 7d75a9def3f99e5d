//! Whom a load balancer's settings let in, and whether one set of them lets in more than another.

use std::collections::BTreeSet;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::model::attribute::{DENY_GATEWAY, FAIL_OPEN};
use crate::model::{
    AddressType, Config, Network, Scheme, SecurityGroupId, Settings, Snapshot, Source, setting, target_attribute,
};

/// What decides who can connect.
pub(crate) enum Clients {
    /// Someone else's security groups. What they admit is not known.
    Groups(BTreeSet<SecurityGroupId>),
    /// What the security group that Berth manages is to admit.
    Sources(Vec<Source>),
}

impl Clients {
    pub fn of(network: &Network, settings: &Settings) -> Self {
        Self::with_ipv6(network, settings, setting::is_dual_stack(settings))
    }

    fn with_ipv6(network: &Network, settings: &Settings, ipv6: bool) -> Self {
        let ranges = setting::inbound_cidrs(settings).into_iter().flatten().map(Source::Range);
        let lists = setting::items(settings, setting::PREFIX_LISTS).map(|id| Source::PrefixList(id.to_owned()));
        let mut sources: Vec<_> = ranges.chain(lists).collect();
        if sources.is_empty() {
            let mut groups: BTreeSet<_> = setting::items(settings, setting::SECURITY_GROUPS).map(Into::into).collect();
            if groups.is_empty() && setting::has_security_groups(settings) {
                groups.extend(network.security_groups.iter().cloned());
            }
            if !groups.is_empty() {
                return Self::Groups(groups);
            }
            sources.extend(anywhere());
        }
        sources.retain(|source| ipv6 || !source.is_ipv6());
        Self::Sources(sources)
    }

    /// Whether everyone who can reach a load balancer with these settings is let in.
    pub fn are_anyone(&self, settings: &Settings) -> bool {
        let mut all = anywhere().into_iter().filter(|range| setting::is_dual_stack(settings) || !range.is_ipv6());
        matches!(self, Self::Sources(sources) if all.all(|range| sources.contains(&range)))
    }
}

fn anywhere() -> [Source; 2] {
    [IpNet::V4(Ipv4Net::default()), IpNet::V6(Ipv6Net::default())].map(Source::Range)
}

pub(crate) fn states_sources(settings: &Settings) -> bool {
    setting::SOURCES.iter().any(|name| settings.contains_key(*name))
}

/// Security groups add up, so given ones cannot be held to ranges.
pub(crate) fn mixes_sources(settings: &Settings) -> bool {
    settings.contains_key(setting::SECURITY_GROUPS)
        && [setting::INBOUND_CIDRS, setting::PREFIX_LISTS].iter().any(|name| settings.contains_key(*name))
}

/// Whether `new` may let someone connect whom `old` does not ask for.
pub(crate) fn admits_more(network: &Network, old: &Settings, new: &Settings) -> bool {
    match (Clients::with_ipv6(network, old, true), Clients::of(network, new)) {
        (old, _) if old.are_anyone(new) => false,
        (Clients::Sources(old), Clients::Sources(new)) => {
            !new.iter().all(|source| old.iter().any(|outer| outer.includes(source)))
        }
        (Clients::Groups(old), Clients::Groups(new)) => !new.is_subset(&old),
        _ => true,
    }
}

/// The first setting by which `new` may let in someone whom `old` keeps out.
pub(crate) fn widens(snapshot: &Snapshot, old: &Settings, new: &Settings) -> Option<&'static str> {
    let source = setting::SOURCES.into_iter().find(|name| new.get(*name).is_some_and(|it| old.get(*name) != Some(it)));
    let source = source.or(setting::SOURCES.into_iter().find(|name| old.contains_key(*name)));
    let is_hidden = |settings| setting::address_type(settings) == AddressType::DualStackWithoutPublicIpv4;
    let leaves_subnets = old.get(setting::SUBNETS).is_some_and(|own| new.get(setting::SUBNETS) != Some(own));
    let opens_gateway = setting::is_dual_stack(new) && denies_gateway(old) && !denies_gateway(new);
    let loses_groups = setting::has_security_groups(old)
        && !setting::has_security_groups(new)
        && !Clients::of(&snapshot.network, old).are_anyone(old);
    let found = [
        (setting::SCHEME, (setting::scheme(old), setting::scheme(new)) == (Scheme::Internal, Scheme::InternetFacing)),
        (source.unwrap_or(setting::INBOUND_CIDRS), admits_more(&snapshot.network, old, new)),
        (setting::IP_ADDRESS_TYPE, is_hidden(old) && !is_hidden(new)),
        (setting::SUBNETS, leaves_subnets),
        (DENY_GATEWAY, opens_gateway),
        (setting::PRIVATE_LINK_RULES, opens_private_link(&snapshot.network, old, new)),
        (setting::NO_SECURITY_GROUPS, loses_groups),
    ];
    found.into_iter().find(|(_, wider)| *wider).map(|(name, _)| name).or_else(|| protects_less(old, new))
}

/// The first setting by which `new` may pass a request that the WAF or the mutual TLS of `old` would stop.
pub(crate) fn protects_less(old: &Settings, new: &Settings) -> Option<&'static str> {
    let fails_open = |settings| setting::attribute(settings, FAIL_OPEN) == Some("true");
    match setting::web_acl(old) {
        Some(own) if setting::web_acl(new) != Some(own) => return Some(setting::WEB_ACL),
        Some(_) if fails_open(new) && !fails_open(old) => return Some(FAIL_OPEN),
        _ => {}
    }
    let mut ports = setting::mutual_tls_ports(old);
    let weaker = ports.any(|(port, own)| setting::mutual_tls(new, port).unwrap_or_default().admits_more_than(&own));
    weaker.then_some(setting::MUTUAL_TLS)
}

/// Whether `new` lets connections through PrivateLink past what `old` holds them to.
pub(crate) fn opens_private_link(network: &Network, old: &Settings, new: &Settings) -> bool {
    setting::exempts_private_link(new)
        && !setting::exempts_private_link(old)
        && !Clients::of(network, old).are_anyone(old)
}

/// Whether every target of a Service is known to see its clients' own addresses.
pub(crate) fn preserves_clients(config: &Config) -> bool {
    let mut all = config.relays.iter().flat_map(|relay| relay.service_settings.values().chain([&relay.settings]));
    config.existing_target_groups().next().is_none()
        && all.all(|it| {
            target_attribute::preserves_clients(&it.attributes, it.protocol, it.target_type.unwrap_or_default())
        })
}

fn denies_gateway(settings: &Settings) -> bool {
    let stated = setting::attribute(settings, DENY_GATEWAY);
    stated.map_or(setting::scheme(settings) == Scheme::Internal, |value| value == "true")
}

/// The web ACL that a load balancer needs. A member can ask for one that the settings have lost, once AWS has rejected
/// the edit by which it gave that up.
pub(crate) fn web_acl<'a>(settings: &'a Settings, members: impl IntoIterator<Item = &'a Config>) -> Option<&'a str> {
    setting::web_acl(settings).or_else(|| members.into_iter().find_map(|config| setting::web_acl(&config.settings)))
}
