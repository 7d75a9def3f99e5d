//! One record set: what Route 53 takes, and what it gives back.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::{Value, json};

use super::*;

/// Takes `*` and `\052` alike, in any case, with or without the last dot.
pub(super) fn read_name(text: &str) -> Result<String> {
    let mut parts = text.split('\\');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        name.push(code.ok_or_else(|| ApiError::new(INVALID, format!("'{text}' has a bad escape")))?.into());
        name.push_str(&part[3..]);
    }
    let name = canonical(&name);
    let valid = name.is_ascii() && name.len() <= 253 && name.split('.').all(|label| (1..=63).contains(&label.len()));
    ensure!(valid, INVALID, "'{text}' is too long, or has a label that is empty, too long or not ASCII");
    Ok(name)
}

pub(super) fn escaped(name: &str) -> String {
    let escape = |c: char| match c {
        'a'..='z' | '0'..='9' | '-' | '_' | '.' => c.to_string(),
        _ => format!("\\{:03o}", u32::from(c)),
    };
    name.chars().chain(['.']).map(escape).collect()
}

pub(super) fn read(input: &Input) -> Result<RecordSet> {
    input.lacks("Type", &["NAPTR", "PTR", "SPF", "DS", "TLSA", "SSHFP", "SVCB", "HTTPS"])?;
    let read_alias = |alias: Input| {
        Ok(Alias {
            dns_name: read_name(&alias.required("DNSName")?)?,
            hosted_zone: alias.required("HostedZoneId")?,
            evaluate_target_health: alias.parsed(EVALUATE)?.ok_or_else(|| alias.missing(EVALUATE))?,
        })
    };
    ensure!(input.text("ResourceRecords").is_none(), INVALID, "ResourceRecords must have at least one member");
    Ok(RecordSet {
        name: read_name(&input.required("Name")?)?,
        kind: input.parsed("Type")?.ok_or_else(|| input.missing("Type"))?,
        ttl: input.number("TTL", 0..=i32::MAX.cast_unsigned())?,
        values: input.items("ResourceRecords").iter().map(|item| item.required("Value")).collect::<Result<_>>()?,
        alias: input.nested("AliasTarget").map(read_alias).transpose()?,
        set_identifier: input.text("SetIdentifier"),
        weight: input.number("Weight", 0..=u8::MAX)?,
    })
}

const EVALUATE: &str = "EvaluateTargetHealth";

/// What can be told without the zone.
pub(super) fn check(record: &RecordSet) -> Result<()> {
    let RecordSet { name, kind, values, .. } = record;
    let plain = record.alias.is_none();
    let whole = record.ttl.is_some() == plain && values.is_empty() != plain;
    ensure!(whole, INVALID, "{name} needs either an AliasTarget, or a TTL and ResourceRecords");
    let paired = record.weight.is_some() == record.set_identifier.is_some();
    ensure!(paired, INVALID, "{name} needs both a Weight and a SetIdentifier, or neither");
    ensure!(values.len() <= 400, INVALID_BATCH, "{name} has more than 400 values");
    ensure!(*kind != RecordType::Cname || values.len() <= 1, INVALID_BATCH, "the CNAME {name} has several values");
    let mut seen = BTreeSet::new();
    for value in values {
        ensure!(value.len() <= 4000, INVALID, "a value of {name} has more than 4000 characters");
        ensure!(seen.insert(value), INVALID_BATCH, "Duplicate Resource Record: '{value}'");
        let valid = match kind {
            RecordType::A => value.parse::<Ipv4Addr>().is_ok(),
            RecordType::Aaaa => value.parse::<Ipv6Addr>().is_ok(),
            RecordType::Cname => read_name(value).is_ok(),
            RecordType::Txt => is_quoted(value),
            _ => true,
        };
        ensure!(valid, INVALID_BATCH, "Invalid Resource Record: '{value}' is no value of type {kind}");
    }
    Ok(())
}

/// Whether the text is strings in quotes, each of at most 255 characters, with spaces between them.
fn is_quoted(text: &str) -> bool {
    let (mut characters, mut length) = (text.chars(), None);
    while let Some(c) = characters.next() {
        length = match (length, c) {
            (None, '"') => Some(0),
            (None, ' ') | (Some(_), '"') => None,
            (None | Some(255), _) => return false,
            (Some(length), c) => {
                // An escape is one character: `\"`, or three octal digits.
                if c == '\\' && characters.next().is_some_and(|next| next.is_ascii_digit()) {
                    characters.nth(1);
                }
                Some(length + 1)
            }
        };
    }
    length.is_none() && text.starts_with('"')
}

pub(super) fn shown(record: &RecordSet) -> Value {
    let values = record.values.iter().map(|value| json!({"Value": value}));
    let alias = record.alias.as_ref().map(|alias| {
        json!({
            "HostedZoneId": alias.hosted_zone,
            "DNSName": escaped(&alias.dns_name),
            EVALUATE: alias.evaluate_target_health,
        })
    });
    json!({
        "Name": escaped(&record.name),
        "Type": record.kind.as_str(),
        "SetIdentifier": record.set_identifier,
        "Weight": record.weight,
        "TTL": record.ttl,
        "ResourceRecords": alias.is_none().then(|| values.collect::<Value>()),
        "AliasTarget": alias,
    })
}
