//! Which rules and web ACLs a request matches.

use std::net::IpAddr;

use super::Request;
use crate::model::{Block, Condition, Rule, WebAcl};
use crate::pattern::{finds, glob};

/// A request as a load balancer reads it.
pub(super) struct Seen<'a> {
    pub request: &'a Request,
    /// In lower case, with no port.
    pub host: String,
    /// Normalised.
    pub path: String,
    pub query: &'a str,
    pub client: IpAddr,
}

impl<'a> Seen<'a> {
    pub fn new(request: &'a Request, host: String, client: IpAddr) -> Self {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        Self { request, host, path: normalise(path), query, client }
    }

    pub fn is_blocked_by(&self, acl: &WebAcl) -> bool {
        acl.blocks.iter().any(|block| match block {
            Block::Path(prefix) => self.path.starts_with(prefix),
            Block::Header(name) => self.request.header_values(name).next().is_some(),
        })
    }

    pub fn matches(&self, rule: &Rule) -> bool {
        (rule.hosts.is_empty() || rule.hosts.iter().any(|pattern| glob_any_case(pattern, &self.host)))
            && (rule.paths.is_empty() || rule.paths.iter().any(|pattern| glob(pattern, &self.path)))
            && rule.conditions.iter().all(|condition| self.meets(condition))
    }

    fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::HostRegex(values) => values.iter().any(|regex| finds(regex, &self.host, true)),
            Condition::PathRegex(values) => values.iter().any(|regex| finds(regex, &self.path, false)),
            Condition::Header { name, values } => {
                self.request.header_values(name).any(|text| values.iter().any(|pattern| glob_any_case(pattern, text)))
            }
            Condition::HeaderRegex { name, values } => {
                self.request.header_values(name).any(|text| values.iter().any(|regex| finds(regex, text, true)))
            }
            Condition::Method(methods) => methods.contains(&self.request.method),
            Condition::Query(pairs) => form_urlencoded::parse(self.query.as_bytes()).any(|(key, value)| {
                pairs.iter().any(|(own_key, own_value)| {
                    own_key.as_ref().is_none_or(|own| glob_with_escapes(own, &key))
                        && glob_with_escapes(own_value, &value)
                })
            }),
            Condition::SourceIp(ranges) => ranges.iter().any(|range| range.contains(&self.client)),
        }
    }
}

fn glob_any_case(pattern: &str, text: &str) -> bool {
    glob(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase())
}

/// A backslash makes a wildcard literal. Control characters, which no pattern has, stand for the literals.
fn glob_with_escapes(pattern: &str, text: &str) -> bool {
    let pattern = pattern.replace("\\*", "\x01").replace("\\?", "\x02");
    glob_any_case(&pattern, &text.replace('*', "\x01").replace('?', "\x02"))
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
