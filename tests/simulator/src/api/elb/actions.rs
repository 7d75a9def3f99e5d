//! Lists of actions, and forwards, fixed responses and redirects: what AWS takes, and what it gives back.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::model::{Action, Authentication, Kind, Redirect};

const CONTENT_TYPES: [&str; 5] = ["text/plain", "text/css", "text/html", "application/javascript", "application/json"];

/// Each type of action, and the name of its structure.
const TYPES: [(&str, &str); 6] = [
    ("forward", "ForwardConfig"),
    ("fixed-response", "FixedResponseConfig"),
    ("redirect", "RedirectConfig"),
    ("authenticate-oidc", "AuthenticateOidcConfig"),
    ("authenticate-cognito", "AuthenticateCognitoConfig"),
    ("jwt-validation", "JwtValidationConfig"),
];

/// The actions in the list `name`, if the call has the list. `existing` is the authentication that they replace.
pub(super) fn read(
    world: &World,
    input: &Input,
    name: &str,
    existing: Option<&Authentication>,
) -> Result<Option<(Option<Authentication>, Action)>> {
    let actions = input.items(name);
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for action in &actions {
        let order: Option<u32> = action.number("Order", 1..=50_000)?;
        let kind = action.required("Type")?;
        let known = TYPES.into_iter().find(|(known, _)| *known == kind);
        let (_, own) = known.ok_or_else(|| action.invalid("Type", format!("'{kind}' is not a type of action")))?;
        for (_, other) in TYPES.into_iter().filter(|(_, other)| *other != own) {
            ensure!(action.nested(other).is_none(), INVALID, "{other} does not go with '{kind}'");
        }
        ensure!(kind == "forward" || !action.has("TargetGroupArn"), INVALID, "'{kind}' takes no target group");
        let config = || action.nested(own).ok_or_else(|| action.missing(own));
        match kind.as_str() {
            "forward" => last.push((order, read_forward(world, action)?)),
            "fixed-response" => last.push((order, read_fixed_response(&config()?)?)),
            "redirect" => last.push((order, read_redirect(&config()?)?)),
            "authenticate-oidc" => first.push((order, authentication::read_oidc(&config()?, existing)?)),
            "authenticate-cognito" => first.push((order, authentication::read_cognito(&config()?)?)),
            _ => first.push((order, authentication::read_jwt(&config()?)?)),
        }
    }
    ensure!(actions.is_empty() || last.len() == 1, INVALID_ACTION, "one forward, redirect or fixed-response is needed");
    ensure!(first.len() <= 1, INVALID_ACTION, "only one authentication action is allowed");
    let Some((order, action)) = last.pop() else { return Ok(None) };
    let ordered = first.iter().all(|(earlier, _)| earlier.is_some() && order.is_some());
    ensure!(ordered, INVALID, "each of several actions needs an Order");
    let in_order = first.iter().all(|(earlier, _)| *earlier < order);
    ensure!(in_order, INVALID_ACTION, "the forward, redirect or fixed-response must have the highest Order");
    Ok(Some((first.pop().map(|(_, authentication)| authentication), action)))
}

fn read_forward(world: &World, action: &Input) -> Result<Action> {
    let mut weights = BTreeMap::new();
    let groups = action.items("ForwardConfig.TargetGroups");
    for group in &groups {
        let arn = arn(group, "TargetGroupArn", TARGET_GROUP)?;
        let weight = group.number("Weight", 0..=999)?;
        let weight = weight.or((groups.len() == 1).then_some(1)).ok_or_else(|| group.missing("Weight"))?;
        ensure!(weights.insert(arn.clone(), weight).is_none(), INVALID, "'{arn}' is given twice in one action");
    }
    if let Some(arn) = optional_arn(action, "TargetGroupArn", TARGET_GROUP)? {
        ensure!(weights.keys().all(|other| *other == arn), INVALID, "TargetGroupArn and ForwardConfig disagree");
        weights.entry(arn).or_insert(1);
    }
    let most = world.config.quotas.target_groups_per_action;
    ensure!((1..=most).contains(&weights.len()), INVALID, "a forward action needs from 1 to {most} target groups");
    if weights.len() == 1 {
        // What AWS does with a lone weight of 0 is unconfirmed, so it stays and draws no requests.
        weights.values_mut().for_each(|weight| *weight = (*weight).min(1));
    }
    let mut stickiness_seconds = None;
    if let Some(stickiness) = action.nested("ForwardConfig.TargetGroupStickinessConfig") {
        let seconds = stickiness.number("DurationSeconds", 1..=604_800)?;
        let mut groups = weights.keys().filter_map(|arn| world.target_groups.get(arn));
        let timeless = groups.any(|group| group.protocol.kind() == Kind::Network);
        ensure!(!timeless || seconds.is_none(), INVALID, "a Network Load Balancer's stickiness has no duration");
        if stickiness.parsed("Enabled")? == Some(true) {
            stickiness_seconds =
                Some(seconds.or(timeless.then_some(0)).ok_or_else(|| stickiness.missing("DurationSeconds"))?);
        }
    }
    Ok(Action::Forward { weights, stickiness_seconds })
}

fn read_fixed_response(config: &Input) -> Result<Action> {
    let status = config.number("StatusCode", 200..=599)?.ok_or_else(|| config.missing("StatusCode"))?;
    ensure!(status / 100 != 3, INVALID, "a fixed response's status must be 2xx, 4xx or 5xx");
    let body = config.text("MessageBody");
    let short = body.as_ref().is_none_or(|body| body.chars().count() <= 1024);
    ensure!(short, INVALID, "a fixed response's body can have at most 1024 characters");
    Ok(Action::FixedResponse { status, content_type: config.one_of("ContentType", &CONTENT_TYPES)?, body })
}

fn read_redirect(config: &Input) -> Result<Action> {
    let status = config.one_of("StatusCode", &["HTTP_301", "HTTP_302"])?.ok_or_else(|| config.missing("StatusCode"))?;
    let part = |name, default: &str, is_valid: fn(&str) -> bool| match config.text(name) {
        Some(text) if text.len() <= 128 && is_valid(&text) => Ok(text),
        Some(text) => Err(config.invalid(name, format!("'{text}' is not valid"))),
        None => Ok(default.to_owned()),
    };
    Ok(Action::Redirect(Redirect {
        status: if status == "HTTP_301" { 301 } else { 302 },
        protocol: part("Protocol", "#{protocol}", |text| ["HTTP", "HTTPS", "#{protocol}"].contains(&text))?,
        host: part("Host", "#{host}", |text| !text.is_empty() && made_of(&text.replace("#{host}", ""), "-."))?,
        port: part("Port", "#{port}", |text| text == "#{port}" || text.parse::<u16>().is_ok_and(|port| port > 0))?,
        path: part("Path", "/#{path}", |text| text.starts_with('/') && is_template(text, &["host", "path", "port"]))?,
        query: part("Query", "#{query}", |text| {
            !text.starts_with('?') && is_template(text, &["protocol", "host", "port", "path", "query"])
        })?,
    }))
}

/// Whether a part of a URL has visible characters only, and no keywords but these.
fn is_template(text: &str, keywords: &[&str]) -> bool {
    let rest = keywords.iter().fold(text.to_owned(), |rest, keyword| rest.replace(&format!("#{{{keyword}}}"), ""));
    !rest.contains("#{") && rest.chars().all(|c| c.is_ascii_graphic())
}

/// The list of actions. AWS may or may not give a lone action an `Order`, so rules have one and listeners do not.
/// Two actions are listed last first, to trip a caller that does not sort them.
pub(super) fn shown(first: Option<&Authentication>, action: &Action, order: Option<u32>) -> Value {
    let mut shown = match action {
        Action::Forward { weights, stickiness_seconds } => {
            let groups = weights.iter().rev().map(|(arn, weight)| json!({"TargetGroupArn": arn, "Weight": weight}));
            json!({
                "Type": "forward",
                "TargetGroupArn": weights.keys().next().filter(|_| weights.len() == 1),
                "ForwardConfig": {
                    "TargetGroups": groups.collect::<Value>(),
                    "TargetGroupStickinessConfig": {
                        "Enabled": stickiness_seconds.is_some(),
                        "DurationSeconds": stickiness_seconds.filter(|&seconds| seconds > 0),
                    },
                },
            })
        }
        Action::FixedResponse { status, content_type, body } => json!({
            "Type": "fixed-response",
            "FixedResponseConfig": {"StatusCode": status.to_string(), "ContentType": content_type, "MessageBody": body},
        }),
        Action::Redirect(redirect) => json!({
            "Type": "redirect",
            "RedirectConfig": {
                "StatusCode": format!("HTTP_{}", redirect.status),
                "Protocol": redirect.protocol,
                "Host": redirect.host,
                "Port": redirect.port,
                "Path": redirect.path,
                "Query": redirect.query,
            },
        }),
    };
    let Some(mut first) = first.map(authentication::shown) else {
        shown["Order"] = json!(order);
        return json!([shown]);
    };
    (first["Order"], shown["Order"]) = (json!(1), json!(2));
    json!([shown, first])
}
