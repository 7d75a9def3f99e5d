//! Reads the values of the annotations about backends.

use super::syntax::{self, Reading};
use crate::model::Pairs;
use crate::model::target_attribute::{self, COOKIE_NAME, TargetAttribute};
use crate::model::{TRAFFIC_PORT, tags};
use crate::text::quote;

pub(super) fn node_labels(text: &str) -> Result<Reading, String> {
    let labels = syntax::map(text)?;
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_label = |key: &str, value: &str| key.splitn(2, '/').all(is_plain) && is_plain(value) && value.len() <= 63;
    if let Some((key, value)) = labels.iter().find(|(key, value)| !is_label(key, value)) {
        return Err(format!("{} is not a label", quote(&format!("{key}={value}"))));
    }
    if tags::node_labels(&labels).len() > tags::MAX_VALUE_LENGTH {
        return Err(format!("the labels take more than {} characters", tags::MAX_VALUE_LENGTH));
    }
    Ok(Reading::of_map(labels))
}

pub(super) fn health_check_port(text: &str) -> Result<Reading, String> {
    let is_name = text.len() <= 63
        && text.contains(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    match text.parse::<u16>() {
        Ok(port) if port > 0 => Ok(Reading::of(port)),
        _ if is_name => Ok(Reading::of(text)),
        _ => Err(format!("{} must be {TRAFFIC_PORT}, a port from 1 to 65535, or a Service port's name", quote(text))),
    }
}

pub(super) fn health_check_path(text: &str) -> Result<Reading, String> {
    match text.starts_with('/') && text.len() <= 1024 && text.chars().all(|c| c.is_ascii_graphic()) {
        true => Ok(Reading::of(text)),
        false => Err(format!("{} must start with / and be at most 1024 ASCII characters, with no space", quote(text))),
    }
}

/// Which numbers are allowed depends on the protocol version, so that is checked later.
pub(super) fn success_codes(text: &str) -> Result<Reading, String> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then(|| if first == last { first.to_string() } else { format!("{first}-{last}") })
    };
    let ranges = syntax::items(text).map(range).collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty());
    let ranges = ranges.ok_or_else(|| format!("{} must be codes such as 200,302 or 200-399", quote(text)))?;
    Ok(Reading::of(syntax::join(ranges)))
}

pub(super) fn attributes(text: &str) -> Result<Reading, String> {
    attributes_by(target_attribute::ALL, "an Application", text)
}

pub(super) fn network_attributes(text: &str) -> Result<Reading, String> {
    attributes_by(target_attribute::NETWORK, "a Network", text)
}

fn attributes_by(table: &[TargetAttribute], kind: &str, text: &str) -> Result<Reading, String> {
    let mut attributes = Pairs::new();
    for (key, value) in &syntax::map(text)? {
        let attribute = table.iter().find(|known| known.key == key).ok_or_else(|| unknown(table, kind, key))?;
        let wrong = |allowed| format!("{key}: {} must be {allowed}", quote(value));
        attributes.insert(key.clone(), canonical(attribute, value).map_err(wrong)?);
    }
    Ok(Reading::of_map(attributes))
}

/// The error says what is allowed.
fn canonical(attribute: &TargetAttribute, value: &str) -> Result<String, String> {
    if attribute.key == COOKIE_NAME {
        let is_token = value.chars().all(|c| c.is_ascii_graphic() && !r#"()<>@,;:\"/[]?={}"#.contains(c));
        return match is_token && value.len() <= 1024 && !value.starts_with("AWSALB") {
            true => Ok(value.to_owned()),
            false => Err("a cookie's name that does not start with AWSALB".to_owned()),
        };
    }
    let word = attribute.words.iter().find(|word| word.eq_ignore_ascii_case(value)).map(ToString::to_string);
    let number = value.parse::<u32>().ok().filter(|n| attribute.numbers.is_some_and(|(a, b)| (a..=b).contains(n)));
    word.or(number.map(|number| number.to_string())).ok_or_else(|| {
        let numbers = attribute.numbers.map(|(low, high)| format!("a whole number from {low} to {high}"));
        attribute.words.iter().map(ToString::to_string).chain(numbers).collect::<Vec<_>>().join(" or ")
    })
}

fn unknown(table: &[TargetAttribute], kind: &str, key: &str) -> String {
    let short: String = key.chars().take(128).collect();
    let distances = table.iter().map(|known| (strsim::osa_distance(&short, known.key), known.key));
    match distances.min().filter(|(distance, _)| *distance <= 3) {
        Some((_, known)) => format!("there is no attribute {}; did you mean {known}?", quote(key)),
        None => format!("the target groups of {kind} Load Balancer have no attribute {}", quote(key)),
    }
}
