//! Reads the values of the annotations that only Services have.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::Ipv6Net;

use super::syntax::{self, Reading, Syntax, items, join};
use super::{backends, elb_attributes, network};
use crate::model::{Scheme, attribute, setting};
use crate::text::quote;

/// Far more zones than any region has.
const MAX_ADDRESSES: usize = 16;

pub(super) fn load_balancer_type(text: &str) -> Result<Reading, String> {
    Ok(match text {
        "external" | "nlb-ip" | "nlb" | "" => Reading::of(text),
        _ => Reading::default().doubting(Some(format!("{} is not external, nlb-ip or nlb", quote(text)))),
    })
}

/// The cloud provider's manual long gave a range for yes.
pub(super) fn internal(text: &str) -> Result<Reading, String> {
    match syntax::boolean(text).or((text == setting::ANYWHERE).then_some(true)) {
        Some(true) => Ok(Reading::of(Scheme::Internal)),
        Some(false) => Ok(Reading::of(Scheme::InternetFacing)),
        None => Err(format!("{} must be `true` or `false`", quote(text))),
    }
}

/// They keep their order, which the Elastic IPs follow.
pub(super) fn subnets(text: &str) -> Result<Reading, String> {
    network::names(text)?;
    each_once(items(text).map(str::to_owned).collect())
}

pub(super) fn elastic_ips(text: &str) -> Result<Reading, String> {
    let id = |item: &str| setting::is_id(item, "eipalloc-").then(|| item.to_owned());
    addresses(text, "an allocation id such as eipalloc-0a1b2c3d", id)
}

pub(super) fn ipv4_addresses(text: &str) -> Result<Reading, String> {
    addresses(text, "an IPv4 address", |item| Some(item.parse::<Ipv4Addr>().ok()?.to_string()))
}

pub(super) fn ipv6_addresses(text: &str) -> Result<Reading, String> {
    addresses(text, "an IPv6 address", |item| Some(item.parse::<Ipv6Addr>().ok()?.to_string()))
}

pub(super) fn prefixes(text: &str) -> Result<Reading, String> {
    addresses(text, "auto_assigned or an IPv6 prefix of length 80", |item| match item.parse::<Ipv6Net>() {
        Ok(prefix) => (prefix.prefix_len() == 80).then(|| prefix.trunc().to_string()),
        Err(_) => (item == setting::ANY_PREFIX).then(|| item.to_owned()),
    })
}

fn addresses(text: &str, what: &str, canonical: impl Fn(&str) -> Option<String>) -> Result<Reading, String> {
    if items(text).count() > MAX_ADDRESSES {
        return Err(format!("it has more than {MAX_ADDRESSES} items"));
    }
    let read = |item| canonical(item).ok_or_else(|| format!("{} is not {what}", quote(item)));
    each_once(items(text).map(read).collect::<Result<_, _>>()?)
}

fn each_once(all: Vec<String>) -> Result<Reading, String> {
    let mut seen = BTreeSet::new();
    match all.iter().find(|item| *item != setting::ANY_PREFIX && !seen.insert(*item)) {
        Some(item) => Err(format!("{} stands twice", quote(item))),
        None => Ok(Reading::of(join(&all))),
    }
}

pub(super) fn cross_zone(text: &str) -> Result<Reading, String> {
    switch(attribute::CROSS_ZONE, text)
}

pub(super) fn logs(text: &str) -> Result<Reading, String> {
    switch("access_logs.s3.enabled", text)
}

pub(super) fn log_bucket(text: &str) -> Result<Reading, String> {
    elb_attributes::one_of_network_load_balancer("access_logs.s3.bucket", text)
}

pub(super) fn log_prefix(text: &str) -> Result<Reading, String> {
    elb_attributes::one_of_network_load_balancer("access_logs.s3.prefix", text)
}

fn switch(key: &str, text: &str) -> Result<Reading, String> {
    let value = Syntax::Boolean.read(text)?.value.unwrap_or_default();
    Ok(Reading::of_map([(key.to_owned(), value)].into()))
}

pub(super) fn capacity(text: &str) -> Result<Reading, String> {
    let entries = syntax::map(text)?;
    let units = entries.get("CapacityUnits").filter(|_| entries.len() == 1).and_then(|it| it.parse::<i32>().ok());
    let units = units.filter(|units| *units >= 0).map(Reading::of);
    units.ok_or_else(|| format!("{} must be CapacityUnits= and a whole number", quote(text)))
}

pub(super) fn ports(text: &str) -> Result<Reading, String> {
    let port = |item: &str| {
        let number = item.parse::<u16>().ok().filter(|port| *port > 0);
        number.ok_or_else(|| format!("{} is not a port from 1 to 65535", quote(item)))
    };
    items(text).map(port).collect::<Result<BTreeSet<_>, _>>().map(|ports| Reading::of(join(ports)))
}

pub(super) fn ports_or_names(text: &str) -> Result<Reading, String> {
    let port = |item: &str| match backends::health_check_port(item) {
        _ if item == "*" => Ok(item.to_owned()),
        Ok(reading) => Ok(reading.value.unwrap_or_default()),
        Err(_) => Err(format!("{} is neither the number nor the name of a port", quote(item))),
    };
    items(text).map(port).collect::<Result<BTreeSet<_>, _>>().map(|ports| Reading::of(join(ports)))
}

pub(super) fn backend_protocol(text: &str) -> Result<Reading, String> {
    Ok(match text {
        "ssl" | "tcp" => Reading::of(text),
        "TCP" | "http" | "udp" | "" => Reading::of("tcp"),
        _ => Reading::of("tcp").doubting(Some(format!("{} is not \"ssl\", so it counts as \"tcp\"", quote(text)))),
    })
}

pub(super) fn proxy_protocol(text: &str) -> Result<Reading, String> {
    match text {
        "*" | "" => Ok(Reading::of(text)),
        _ => Err(format!("{} must be *; for some ports only, use proxy-protocol-per-target-group", quote(text))),
    }
}

pub(super) fn check_protocol(text: &str) -> Result<Reading, String> {
    let known = ["TCP", "HTTP", "HTTPS"].into_iter().find(|known| known.eq_ignore_ascii_case(text));
    known.map(Reading::of).ok_or_else(|| format!("{} must be tcp, http or https", quote(text)))
}
