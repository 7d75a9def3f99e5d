//! Reads one annotation's value, and gives it in its canonical spelling.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::Serialize;

use super::{protection, tls_policies};
use crate::model::{Pairs, Port, Protocol};
use crate::text::{line, quote};

/// No value that Berth reads has a use for more.
const MAX_LENGTH: usize = 16 * 1024;
const MAX_DRAIN_SECONDS: u64 = 30 * 24 * 3600;

#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    OneOf(&'static [&'static str]),
    /// Zalando's controller looks for one word, and takes anything else for the other.
    Exactly {
        word: &'static str,
        otherwise: &'static str,
    },
    Boolean,
    Integer(i32, i32),
    Duration,
    Certificates,
    Ranges,
    Ports,
    GroupName,
    Namespaces,
    /// Zalando's controller ignores a name that it does not know.
    TlsPolicy {
        lenient: bool,
    },
    /// One with a reader of its own, and its description for the reference page.
    Other(fn(&str) -> Result<Reading, String>, &'static str),
}

/// A value, or none where the annotation says nothing, and any doubt about it.
#[derive(Default)]
pub struct Reading {
    pub value: Option<String>,
    /// A map has these instead of a value.
    pub entries: Pairs,
    pub doubt: Option<String>,
}

impl Reading {
    pub(super) fn of(value: impl ToString) -> Self {
        Self { value: Some(value.to_string()).filter(|value| !value.is_empty()), ..Self::default() }
    }

    pub(super) fn of_map(entries: Pairs) -> Self {
        Self { entries, ..Self::default() }
    }

    /// For [`super::Values::json`].
    pub(super) fn of_json(value: &impl Serialize) -> Result<Self, String> {
        serde_json::to_string(value).map(Self::of).map_err(|error| error.to_string())
    }

    pub(super) fn doubting(self, doubt: Option<String>) -> Self {
        Self { doubt, ..self }
    }
}

impl Syntax {
    pub fn describe(self) -> String {
        match self {
            Self::OneOf(words) => words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(" or "),
            Self::Exactly { word, otherwise } => format!("`{word}`; anything else is `{otherwise}`"),
            Self::Boolean => "`true` or `false`".to_owned(),
            Self::Integer(low, high) => format!("a whole number from {low} to {high}"),
            Self::Duration => "a duration such as `90s` or `5m`, up to 30 days".to_owned(),
            Self::Certificates => "a list of ARNs of certificates in ACM or IAM".to_owned(),
            Self::Ranges => "a list of address ranges such as `10.0.0.0/8`".to_owned(),
            Self::Ports => r#"JSON such as `[{"HTTP": 80}, {"HTTPS": 443}]`"#.to_owned(),
            Self::GroupName => "up to 63 of `a-z0-9.-`, with a letter or digit at each end".to_owned(),
            Self::Namespaces => "a list of namespaces".to_owned(),
            Self::TlsPolicy { .. } => "the name of an ELB security policy".to_owned(),
            Self::Other(_, description) => description.to_owned(),
        }
    }

    pub fn read(self, text: &str) -> Result<Reading, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("the value is longer than {MAX_LENGTH} bytes"));
        }
        let wrong = || format!("{} must be {}", quote(text), self.describe());
        match self {
            Self::OneOf(words) => words.contains(&text).then(|| Reading::of(text)).ok_or_else(wrong),
            Self::Exactly { word, .. } if text == word => Ok(Reading::of(word)),
            Self::Exactly { word, otherwise } => Ok(Reading::of(otherwise).doubting(
                (text != otherwise).then(|| format!("{} is not {word:?}, so it counts as {otherwise:?}", quote(text))),
            )),
            Self::Boolean => boolean(text).map(Reading::of).ok_or_else(wrong),
            Self::Integer(low, high) => {
                text.parse().ok().filter(|number| (low..=high).contains(number)).map(Reading::of).ok_or_else(wrong)
            }
            Self::Duration => {
                let seconds = humantime::parse_duration(text).ok().map(|time| time.as_secs_f64().ceil() as u64);
                seconds.filter(|seconds| *seconds <= MAX_DRAIN_SECONDS).map(Reading::of).ok_or_else(wrong)
            }
            Self::Certificates => certificates(text),
            Self::Ranges => ranges(text),
            Self::Ports => ports(text).map_err(|cause| format!("{cause}; it must be {}", self.describe())),
            Self::GroupName => is_name(text, "-.").then(|| Reading::of(text)).ok_or_else(wrong),
            Self::Namespaces => match items(text).find(|item| !is_name(item, "-")) {
                Some(item) => Err(format!("{} is not the name of a namespace", quote(item))),
                None => Ok(Reading::of(join(items(text).collect::<BTreeSet<_>>()))),
            },
            Self::TlsPolicy { lenient } => match tls_policies::check(text) {
                Ok(()) => Ok(Reading::of(text)),
                Err(cause) if lenient => Ok(Reading::default().doubting(Some(format!("{cause}, so it is ignored")))),
                Err(cause) => Err(cause),
            },
            Self::Other(read, _) => read(text),
        }
    }
}

/// The spellings that Go's `ParseBool` takes.
pub(super) fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "TRUE" | "true" | "True" => Some(true),
        "0" | "f" | "F" | "FALSE" | "false" | "False" => Some(false),
        _ => None,
    }
}

pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Reads `k=v,k=v`. A backslash keeps the next character as it is, and of two values for a key the last counts.
pub(super) fn map(text: &str) -> Result<Pairs, String> {
    let mut pieces = vec![String::new()];
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            // A comma at the very end belongs to the value.
            ',' if rest.peek().is_some() => pieces.push(String::new()),
            _ => {
                let kept = if c == '\\' { rest.next().unwrap_or(c) } else { c };
                pieces.last_mut().into_iter().for_each(|piece| piece.push(kept));
            }
        }
    }
    let entry = |piece: &String| match piece.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err(format!("{} is not key=value", quote(piece.trim()))),
    };
    pieces.iter().filter(|piece| !piece.trim().is_empty()).map(entry).collect()
}

pub(super) fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

fn is_name(text: &str, inner: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 63
        && text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || inner.contains(c))
}

fn certificates(text: &str) -> Result<Reading, String> {
    let is_of =
        |item: &str, service, kind: &str| protection::resource(item, service).is_some_and(|it| it.starts_with(kind));
    let is_another_kind = |item: &&str| {
        item.split(':').count() >= 6
            && !is_of(item, "acm", "certificate/")
            && !is_of(item, "iam", "server-certificate/")
    };
    let is_garbled = |item: &&str| item.len() > 1024 || !item.chars().all(|c| c.is_ascii_graphic());
    if let Some(item) = items(text).find(|item| is_garbled(item) || is_another_kind(item)) {
        return Err(format!("{} is not a certificate's ARN", quote(item)));
    }
    let odd = items(text).find(|item| !item.starts_with("arn:"));
    let doubt = odd.map(|item| format!("{} does not look like an ARN, and AWS will reject it", quote(item)));
    Ok(Reading::of(join(items(text))).doubting(doubt))
}

fn ranges(text: &str) -> Result<Reading, String> {
    let range = |item: &str| {
        let wrong = |_| format!("{} is not an address range such as 10.0.0.0/8", quote(item));
        item.parse().map(|range: IpNet| range.trunc()).map_err(wrong)
    };
    items(text).map(range).collect::<Result<BTreeSet<_>, _>>().map(|ranges| Reading::of(join(ranges)))
}

fn ports(text: &str) -> Result<Reading, String> {
    let entries: Vec<BTreeMap<String, serde_json::Value>> =
        serde_json::from_str(text).map_err(|_| format!("{} is not a list of protocols with ports", quote(text)))?;
    let mut ports = BTreeMap::new();
    for (protocol, number) in entries.iter().flatten() {
        let known = protocol.parse().ok().filter(|known: &Protocol| known.is_http());
        let protocol = known.ok_or_else(|| format!("{protocol:?} is not one of: HTTP, HTTPS"))?;
        let port = number.as_u64().and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0);
        let port = port.ok_or_else(|| {
            format!("{} is not a port, which is a bare number from 1 to 65535", line(&number.to_string(), 64))
        })?;
        if ports.insert(port, protocol).is_some_and(|other| other != protocol) {
            return Err(format!("port {port} has two protocols"));
        }
    }
    if ports.is_empty() {
        return Err("it names no port".to_owned());
    }
    Ok(Reading::of(join(ports.into_iter().map(|(port, protocol)| Port { port, protocol }))))
}
