//! Reads the attributes of load balancers and listeners.

use super::syntax::{self, Reading};
use crate::model::LoadBalancerType::{self, Application, Network};
use crate::model::Pairs;
use crate::model::attribute::{self, Table, Takes};
use crate::text::{quote, some};

const MAX_ENTRIES: usize = 50;
const OF_GATEWAYS: &str = "send_tcp_reset.on_idle_timeout.enabled";

pub(super) fn of_load_balancer(text: &str) -> Result<Reading, String> {
    read(Application, attribute::OF_LOAD_BALANCERS, syntax::map(text)?)
}

pub(super) fn of_listener(text: &str) -> Result<Reading, String> {
    read(Application, attribute::OF_LISTENERS, syntax::map(text)?)
}

pub(super) fn of_network_load_balancer(text: &str) -> Result<Reading, String> {
    read(Network, attribute::OF_NETWORK_LOAD_BALANCERS, syntax::map(text)?)
}

pub(super) fn one_of_network_load_balancer(key: &str, value: &str) -> Result<Reading, String> {
    read(Network, attribute::OF_NETWORK_LOAD_BALANCERS, [(key.to_owned(), value.to_owned())].into())
}

pub(super) fn of_network_listener(text: &str) -> Result<Reading, String> {
    read(Network, attribute::OF_NETWORK_LISTENERS, syntax::map(text)?)
}

/// Leaving it on states nothing, so that such an Ingress shares with those that are silent, as it does there.
pub(super) fn zalando_http2(text: &str) -> Result<Reading, String> {
    Ok(match text {
        "false" => Reading::of_map([(attribute::HTTP2.to_owned(), text.to_owned())].into()),
        "true" => Reading::default(),
        _ => Reading::default().doubting(Some(format!("{} is not \"false\", so HTTP/2 stays on", quote(text)))),
    })
}

fn read(kind: LoadBalancerType, table: Table, written: Pairs) -> Result<Reading, String> {
    let (mut entries, mut unknown) = (Pairs::new(), Vec::new());
    for (key, value) in written {
        let value = match table.iter().find(|row| row.0 == key) {
            Some((.., Takes::Bucket)) if value.is_empty() => continue,
            Some((_, default, _)) if value == *default => value,
            Some((.., takes)) => {
                canonical(*takes, &value).map_err(|what| format!("{key}: {} must be {what}", quote(&value)))?
            }
            None => {
                unknown.push(check_unknown(kind, table, &key, &value)?);
                value
            }
        };
        entries.insert(key, value);
    }
    if entries.len() > MAX_ENTRIES {
        return Err(format!("it has more than {MAX_ENTRIES} attributes"));
    }
    let doubt = (!unknown.is_empty()).then(|| format!("unknown, and passed on to AWS unchecked: {}", some(unknown)));
    Ok(Reading::of_map(entries).doubting(doubt))
}

/// Gives the key as a warning should show it.
fn check_unknown(kind: LoadBalancerType, table: Table, key: &str, value: &str) -> Result<String, String> {
    if key.len() > 256 || !key.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c)) {
        return Err(format!("{} is not the key of an attribute; write \\, for a comma in a value", quote(key)));
    }
    let (name, foreign) = match kind {
        Application => ("Application", [attribute::OF_NETWORK_LOAD_BALANCERS, attribute::OF_NETWORK_LISTENERS]),
        Network => ("Network", [attribute::OF_LOAD_BALANCERS, attribute::OF_LISTENERS]),
    };
    if key == OF_GATEWAYS || foreign.iter().copied().flatten().any(|row| row.0 == key) {
        return Err(format!("{key} is not for {name} Load Balancers"));
    }
    canonical(Takes::HeaderValue, value).map_err(|what| format!("{key}: {} must be {what}", quote(value)))?;
    let nearest = table.iter().map(|row| (strsim::osa_distance(key, row.0), row.0)).min();
    Ok(match nearest.filter(|(distance, _)| *distance <= 3) {
        Some((_, known)) => format!("{key} (did you mean {known}?)"),
        None => key.to_owned(),
    })
}

/// The value as AWS reads it back, or what it must be.
fn canonical(takes: Takes, value: &str) -> Result<String, String> {
    let plain = value.len() <= 1024 && value.chars().all(|c| c == ' ' || c.is_ascii_graphic());
    let made_of = |others: &str| plain && value.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    let (fits, what) = match takes {
        Takes::OneOf(words) => {
            let word = words.iter().find(|word| word.eq_ignore_ascii_case(value));
            return word.map(|word| (*word).to_owned()).ok_or_else(|| words.join(" or "));
        }
        Takes::Number(low, high) => {
            let number = value.parse().ok().filter(|number| (low..=high).contains(number));
            return number.map(|it: u32| it.to_string()).ok_or_else(|| format!("a whole number from {low} to {high}"));
        }
        Takes::Bucket => (made_of(".-_") && (3..=255).contains(&value.len()), "the bare name of an S3 bucket"),
        Takes::Prefix => (
            plain && !value.starts_with('/') && !value.ends_with('/') && !value.contains("AWSLogs"),
            "a prefix with no slash at either end and no AWSLogs in it",
        ),
        Takes::HeaderName => (made_of("!#$%&'*+-.^_`|~"), "the name of a header"),
        Takes::HeaderValue => (plain, "at most 1024 printable ASCII characters"),
        Takes::FrameOptions => (
            plain && (["DENY", "SAMEORIGIN"].contains(&value) || value.starts_with("ALLOW-FROM ")),
            "DENY, SAMEORIGIN, or ALLOW-FROM and an origin",
        ),
    };
    if fits { Ok(value.to_owned()) } else { Err(what.to_owned()) }
}
