//! Checks a claim's load-balancer-wide settings against each other and against its ports.

use crate::exposure::{self, Clients};
use crate::model::attribute::{self, Attribute, Holder};
use crate::model::{
    AddressType, Config, MutualMode, Network, PlacementSpec, Port, Protocol, Route, Scheme, Settings, Snapshot, setting,
};
use crate::text::{list, quote};

/// What the author of a claim calls its ranges.
fn ranges_name(of_service: bool) -> &'static str {
    if of_service { "source ranges" } else { setting::INBOUND_CIDRS }
}

/// What holds for a policy's overrides too.
pub(crate) fn check_alone(settings: &Settings, of_service: bool) -> Result<(), String> {
    if exposure::mixes_sources(settings) {
        return Err(format!(
            "security-groups cannot be held to {} or security-group-prefix-lists, which act only on a group that \
             Berth manages; put those sources in the security groups, or name none",
            ranges_name(of_service)
        ));
    }
    let example = if of_service { "TCP-80" } else { "HTTPS-443" };
    for name in settings.keys() {
        let Some(rest) = name.strip_prefix(setting::LISTENER_ATTRIBUTES) else { continue };
        let listener = || quote(rest.split(':').nth(1).unwrap_or_default());
        match Attribute::of_setting(name).filter(|it| it.protocol.is_some_and(|it| it.is_http() != of_service)) {
            None => return Err(format!("listener-attributes: {} is not a listener such as {example}", listener())),
            Some(stated)
                if stated.row().is_some() && matches!(stated.protocol, Some(Protocol::Udp | Protocol::Tls)) =>
            {
                return Err(format!(
                    "listener-attributes: {} needs TCP or TCP_UDP, and {} is not",
                    stated.key,
                    listener()
                ));
            }
            Some(stated) if stated.needs_https() && stated.protocol != Some(Protocol::Https) => {
                return Err(format!("listener-attributes: {} needs HTTPS, and {} is not", stated.key, listener()));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

pub(super) fn check(network: &Network, config: &mut Config, warnings: &mut Vec<String>) -> Result<(), String> {
    drop_moot_ranges(network, &mut config.settings);
    check_alone(&config.settings, !config.relays.is_empty())?;
    confine_to_mutual_tls(config, warnings)?;
    // In a named group, a neighbour may state what is missing, and fit sees to it that one does.
    if config.group.is_none() {
        check_whole(config, warnings)?;
    }
    Ok(())
}

/// Ranges that admit anyone take nothing from the security groups beside them.
fn drop_moot_ranges(network: &Network, settings: &mut Settings) {
    if exposure::mixes_sources(settings) && Clients::of(network, settings).are_anyone(settings) {
        settings.retain(|name, _| name != setting::INBOUND_CIDRS && name != setting::PREFIX_LISTS);
    }
}

/// Whether each setting has the others that it needs.
pub(crate) fn check_complete(settings: &Settings, scheme: Scheme, of_service: bool) -> Result<(), String> {
    let address_type = setting::address_type(settings);
    if (address_type, scheme) == (AddressType::DualStackWithoutPublicIpv4, Scheme::Internal) {
        return Err(format!("ip-address-type: {address_type} needs the scheme internet-facing"));
    }
    let ranges = setting::inbound_cidrs(settings).unwrap_or_default();
    let only_ipv6 = !ranges.is_empty() && ranges.iter().all(|range| range.addr().is_ipv6());
    if only_ipv6 && address_type == AddressType::Ipv4 && !settings.contains_key(setting::PREFIX_LISTS) {
        return Err(format!("{}: it has no IPv4 range, and ip-address-type is ipv4", ranges_name(of_service)));
    }
    for logs in attribute::LOGS {
        let [enabled, bucket] = ["enabled", "bucket"].map(|key| format!("{logs}.s3.{key}"));
        if setting::attribute(settings, &enabled) == Some("true") && setting::attribute(settings, &bucket).is_none() {
            return Err(format!("load-balancer-attributes: {enabled} needs {bucket}"));
        }
    }
    Ok(())
}

fn check_whole(config: &Config, warnings: &mut Vec<String>) -> Result<(), String> {
    let settings = &config.settings;
    let scheme = settings.get(setting::SCHEME).and_then(|it| it.parse().ok()).unwrap_or(config.default_scheme);
    let of_service = !config.relays.is_empty();
    check_complete(settings, scheme, of_service)?;
    let ranges = setting::inbound_cidrs(settings).unwrap_or_default();
    let idle: Vec<_> = ranges.into_iter().filter(|range| range.addr().is_ipv6()).collect();
    if !idle.is_empty() && !setting::is_dual_stack(settings) {
        warnings.push(format!("{}: ip-address-type is ipv4, so {} has no effect", ranges_name(of_service), list(idle)));
    }
    let listeners = settings.keys().filter_map(|name| match Attribute::of_setting(name)? {
        Attribute { holder: Holder::Listener(port), protocol, .. } => Some(Port { port, protocol: protocol? }),
        _ => None,
    });
    let mut absent: Vec<_> = listeners.filter(|port| !config.ports.contains(port)).collect();
    absent.dedup();
    if !absent.is_empty() {
        warnings.push(format!("listener-attributes: it does not listen on {}", list(absent)));
    }
    Ok(())
}

/// A claim that has clients verified is served only on the ports that its annotation speaks of.
fn confine_to_mutual_tls(config: &mut Config, warnings: &mut Vec<String>) -> Result<(), String> {
    let stated: Vec<_> = setting::mutual_tls_ports(&config.settings).collect();
    let is_own = |port: u16| config.ports.contains(&Port { port, protocol: Protocol::Https });
    let verifying: Vec<u16> =
        stated.iter().filter(|(_, mutual)| mutual.mode == MutualMode::Verify).map(|(port, _)| *port).collect();
    if !verifying.is_empty() && config.proxied {
        return Err(
            "mutual-authentication: in nodes mode every load balancer reaches the same proxy, so clients that \
            one of them verifies could go round it"
                .to_owned(),
        );
    }
    if !verifying.is_empty() && !verifying.iter().any(|port| is_own(*port)) {
        return Err(format!("mutual-authentication: it has no HTTPS listener on port {}", list(verifying)));
    }
    for (port, _) in stated.iter().filter(|(port, _)| !is_own(*port)) {
        config.settings.remove(&setting::of_port(*port));
        warnings.push(format!("mutual-authentication: it has no HTTPS listener on port {port}"));
    }
    let is_listed = |port: u16| config.settings.contains_key(&setting::of_port(port));
    let redirects = |route: &Route| route.https_only || route.backend.upgrades();
    let only_redirects = match config.ssl_redirect {
        Some(port) if !verifying.is_empty() && is_own(port) && !is_listed(port) => {
            return Err(format!("mutual-authentication: it does not list port {port}, which ssl-redirect leads to"));
        }
        Some(_) => true,
        None => config.default_backend.is_none() && config.routes.iter().all(redirects),
    };
    let is_safe = |port: &Port| is_listed(port.port) || (port.protocol == Protocol::Http && only_redirects);
    let is_open = |port: &Port| !verifying.is_empty() && !is_safe(port);
    let (open, kept): (Vec<Port>, Vec<Port>) = config.ports.iter().copied().partition(is_open);
    if !open.is_empty() {
        warnings.push(format!(
            "mutual-authentication: its routes are not served on {}, where no client would be verified; set \
             ssl-redirect, or list an HTTPS port with the mode off",
            list(open)
        ));
    }
    config.ports = kept;
    Ok(())
}

/// The scheme of a claim that states none. Once it is placed, what its annotations now imply changes nothing, unless
/// it has overruled an internet-facing default: that cannot make it public later.
pub(super) fn default_scheme(
    snapshot: &Snapshot,
    record: Option<&PlacementSpec>,
    stated: &Settings,
    implied: Scheme,
) -> Scheme {
    let says_internal = |all: &Settings| all.get(setting::SCHEME).is_some_and(|it| it == Scheme::Internal.as_str());
    // What it states now counts too, or the reading would change once it is on record.
    let is_overruled = |old: &Config| {
        old.default_scheme == Scheme::InternetFacing && (says_internal(&old.settings) || says_internal(stated))
    };
    let placed = record.and_then(PlacementSpec::latest).filter(|old| !is_overruled(old));
    let placed = placed.map(|old| old.default_scheme).or_else(|| crate::fit::lost::default_scheme(snapshot, record));
    snapshot.options.default_scheme.or(placed).unwrap_or(implied)
}
