//! Reads `actions.*` into a [`Destination`]. An existing target group stands in it as written, by ARN or by name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::decode;
use super::syntax::Reading;
use crate::model::{Arn, Destination, Forward, Redirect, Response, STICKY_FLOWS, ServiceRef, Share, Split};
use crate::text::{list, quote};

const CONTENT_TYPES: [&str; 5] =
    [Response::TEXT, "text/css", "text/html", "application/javascript", "application/json"];
const LONGEST_BODY: usize = 1024;
const LONGEST_PART: usize = 128;
const LONGEST_STICKINESS: u32 = 604_800;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    r#type: String,
    fixed_response_config: Option<WrittenResponse>,
    redirect_config: Option<WrittenRedirect>,
    forward_config: Option<WrittenForward>,
    target_group_arn: Option<String>,
    target_group_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenResponse {
    status_code: String,
    content_type: Option<String>,
    message_body: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenRedirect {
    status_code: String,
    protocol: Option<String>,
    host: Option<String>,
    port: Option<String>,
    path: Option<String>,
    query: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenForward {
    target_groups: Vec<WrittenShare>,
    base_service_weight: Option<i64>,
    target_group_stickiness_config: Option<WrittenStickiness>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenShare {
    service_name: Option<String>,
    service_port: Option<Value>,
    target_group_arn: Option<String>,
    target_group_name: Option<String>,
    weight: Option<i64>,
    decrypt: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenStickiness {
    enabled: Option<bool>,
    duration_seconds: Option<u32>,
}

pub(super) fn read(text: &str) -> Result<Reading, String> {
    let written: Written = decode(text)?;
    let needs = |field: &str| format!("the type {} needs {field}", written.r#type);
    let destination = match written.r#type.as_str() {
        "fixed-response" => response(written.fixed_response_config.ok_or_else(|| needs("fixedResponseConfig"))?)?,
        "redirect" => redirect(written.redirect_config.ok_or_else(|| needs("redirectConfig"))?)?,
        "forward" => match (written.forward_config, written.target_group_arn, written.target_group_name) {
            (Some(config), None, None) => forward(config)?,
            (Some(_), ..) => return Err("forwardConfig cannot stand beside targetGroupARN or targetGroupName".into()),
            (None, None, None) => return Err(needs("forwardConfig, targetGroupARN or targetGroupName")),
            (None, target_group_arn, target_group_name) => {
                let only = WrittenShare { target_group_arn, target_group_name, ..WrittenShare::default() };
                forward(WrittenForward { target_groups: vec![only], ..WrittenForward::default() })?
            }
        },
        other => return Err(format!("the type {} must be fixed-response, redirect or forward", quote(other))),
    };
    Reading::of_json(&destination)
}

/// How a Service weighs itself against other backends.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Weights {
    pub own: u16,
    pub others: Split,
    /// For the Services that say so, whether they get plain TCP from a TLS listener.
    pub decrypt: BTreeMap<String, bool>,
}

pub(super) fn read_weights(text: &str) -> Result<Reading, String> {
    let written: Written = decode(text)?;
    let config = written.forward_config.filter(|_| written.r#type == "forward");
    let config = config.ok_or("it needs the type forward, and forwardConfig")?;
    let own = config.base_service_weight.and_then(|weight| u16::try_from(weight).ok());
    let own = own.filter(|weight| *weight <= Forward::HIGHEST_WEIGHT);
    let own = own.ok_or_else(|| format!("it needs a baseServiceWeight from 0 to {}", Forward::HIGHEST_WEIGHT))?;
    if !(1..Forward::MOST_TARGET_GROUPS).contains(&config.target_groups.len()) {
        return Err(format!("targetGroups must have 1 to {} entries", Forward::MOST_TARGET_GROUPS - 1));
    }
    let mut weights = Weights { own, ..Weights::default() };
    if own == 0 && config.target_groups.iter().all(|share| share.weight == Some(0)) {
        return Err("every weight is 0, so no connection would be answered".to_owned());
    }
    for (index, share) in config.target_groups.into_iter().enumerate() {
        weights.decrypt.extend(share.service_name.clone().zip(share.decrypt));
        add(&mut weights.others, share, false).map_err(|cause| format!("targetGroups[{index}]: {cause}"))?;
    }
    let is_sticky = config.target_group_stickiness_config.is_some_and(|config| config.enabled == Some(true));
    weights.others.stickiness_seconds = is_sticky.then_some(STICKY_FLOWS);
    Reading::of_json(&weights)
}

fn response(written: WrittenResponse) -> Result<Destination, String> {
    let status = written.status_code.parse().ok().filter(|status| matches!(status, 200..=299 | 400..=599));
    let status = status.ok_or_else(|| format!("statusCode {} must be 2xx, 4xx or 5xx", quote(&written.status_code)))?;
    let content_type = written.content_type.unwrap_or_else(|| Response::TEXT.to_owned());
    if !CONTENT_TYPES.contains(&content_type.as_str()) {
        return Err(format!("contentType {} is not one of: {}", quote(&content_type), list(CONTENT_TYPES)));
    }
    let body = written.message_body.unwrap_or_default();
    if body.chars().count() > LONGEST_BODY {
        return Err(format!("messageBody is longer than {LONGEST_BODY} characters"));
    }
    Ok(Destination::Respond { respond: Response { status, content_type, body } })
}

fn redirect(written: WrittenRedirect) -> Result<Destination, String> {
    let status = match written.status_code.as_str() {
        "HTTP_301" => 301,
        "HTTP_302" => 302,
        other => return Err(format!("statusCode {} must be HTTP_301 or HTTP_302", quote(other))),
    };
    let kept = Redirect::default();
    let redirect = Redirect {
        status,
        protocol: written.protocol.unwrap_or_else(|| kept.protocol.clone()),
        host: written.host.unwrap_or_else(|| kept.host.clone()),
        port: written.port.unwrap_or_else(|| kept.port.clone()),
        path: written.path.unwrap_or_else(|| kept.path.clone()),
        query: written.query.unwrap_or(kept.query),
    };
    let Redirect { protocol, host, port, path, query, .. } = &redirect;
    let is_port = port.parse::<u16>().is_ok_and(|number| number > 0 && number.to_string() == *port);
    let is_host = !host.is_empty() && is_made_of(host, &["host"], |c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let is_path = path.starts_with('/') && is_made_of(path, &["host", "port", "path"], |c| c.is_ascii_graphic());
    let keywords = ["protocol", "host", "port", "path", "query"];
    let is_query = !query.starts_with('?') && is_made_of(query, &keywords, |c| c.is_ascii_graphic());
    let checks = [
        ("protocol", protocol, ["HTTP", "HTTPS", &kept.protocol].contains(&&**protocol), "HTTP, HTTPS or #{protocol}"),
        ("port", port, is_port || *port == kept.port, "from 1 to 65535, or #{port}"),
        ("host", host, is_host, "a host name of up to 128 characters, which may hold #{host}"),
        ("path", path, is_path, "/ and up to 127 more characters, which may hold #{host}, #{port} and #{path}"),
        ("query", query, is_query, "up to 128 characters with no ? in front, which may hold keywords such as #{query}"),
    ];
    if let Some((field, value, _, rule)) = checks.iter().find(|(_, _, is_right, _)| !is_right) {
        return Err(format!("{field} {} must be {rule}", quote(value)));
    }
    Ok(Destination::Redirect { redirect })
}

fn is_made_of(part: &str, keywords: &[&str], is_legal: impl Fn(char) -> bool) -> bool {
    let rest = keywords.iter().fold(part.to_owned(), |rest, word| rest.replace(&format!("#{{{word}}}"), ""));
    part.chars().count() <= LONGEST_PART && !rest.contains("#{") && rest.chars().all(is_legal)
}

fn forward(written: WrittenForward) -> Result<Destination, String> {
    let count = written.target_groups.len();
    if !(1..=Forward::MOST_TARGET_GROUPS).contains(&count) {
        return Err(format!("targetGroups must have 1 to {} entries", Forward::MOST_TARGET_GROUPS));
    }
    let mut split = Split::default();
    for (index, share) in written.target_groups.into_iter().enumerate() {
        add(&mut split, share, count == 1).map_err(|cause| format!("targetGroups[{index}]: {cause}"))?;
    }
    let weights = split.services.iter().map(|it| it.weight).chain(split.target_groups.iter().map(|it| it.weight));
    if weights.max() == Some(0) {
        return Err("every weight is 0, so no request would be answered".to_owned());
    }
    if let Some(sticky) = written.target_group_stickiness_config.filter(|config| config.enabled == Some(true)) {
        let seconds = sticky.duration_seconds.filter(|seconds| (1..=LONGEST_STICKINESS).contains(seconds));
        let wrong = || format!("targetGroupStickinessConfig needs durationSeconds from 1 to {LONGEST_STICKINESS}");
        split.stickiness_seconds = Some(seconds.ok_or_else(wrong)?);
    }
    split.services.sort();
    split.target_groups.sort();
    Ok(Destination::Split { split })
}

fn add(split: &mut Split, written: WrittenShare, is_alone: bool) -> Result<(), String> {
    let weight = match written.weight.map(|weight| u16::try_from(weight).unwrap_or(u16::MAX)) {
        Some(weight) if weight > Forward::HIGHEST_WEIGHT => {
            return Err(format!("weight must be from 0 to {}", Forward::HIGHEST_WEIGHT));
        }
        _ if is_alone => 1,
        weight => weight.ok_or("it needs a weight, since there are several")?,
    };
    match (written.service_name, written.target_group_arn, written.target_group_name) {
        (Some(name), None, None) => split.services.push(Share { to: service(name, written.service_port)?, weight }),
        (None, Some(arn), None) if Arn::from(arn.as_str()).is_target_group() => {
            split.target_groups.push(Share { to: arn.into(), weight });
        }
        (None, Some(arn), None) => return Err(format!("{} is not the ARN of a target group", quote(&arn))),
        (None, None, Some(name)) if crate::model::is_target_group_name(&name) => {
            split.target_groups.push(Share { to: name.into(), weight });
        }
        (None, None, Some(name)) => return Err(format!("{} is not the name of a target group", quote(&name))),
        _ => return Err("it needs exactly one of serviceName, targetGroupARN and targetGroupName".to_owned()),
    }
    Ok(())
}

fn service(service: String, port: Option<Value>) -> Result<ServiceRef, String> {
    let port = match port {
        Some(Value::String(name)) => name,
        Some(Value::Number(number)) => number.to_string(),
        _ => return Err("serviceName needs servicePort, as a number or a name".to_owned()),
    };
    let found = ServiceRef { service, port };
    found.check()?;
    Ok(found)
}
