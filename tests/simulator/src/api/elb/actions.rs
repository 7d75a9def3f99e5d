//! Forward, fixed-response and redirect actions: what AWS takes, and what it gives back.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::model::{Action, Redirect};

const CONTENT_TYPES: [&str; 5] = ["text/plain", "text/css", "text/html", "application/javascript", "application/json"];

/// The one action in the list `name`, if the call has the list.
pub(super) fn read(world: &World, input: &Input, name: &str) -> Result<Option<Action>> {
    let actions = input.items(name);
    for action in &actions {
        action.lacks("Type", &["authenticate-oidc", "authenticate-cognito", "jwt-validation"])?;
    }
    ensure!(actions.len() <= 1, "InvalidLoadBalancerAction", "only one forward, redirect or fixed-response is allowed");
    let Some(action) = actions.first() else { return Ok(None) };
    action.number("Order", 1..=50_000)?;
    let config = |name| action.nested(name).ok_or_else(|| action.missing(name));
    Ok(Some(match action.required("Type")?.as_str() {
        "forward" => read_forward(world, action)?,
        "fixed-response" => read_fixed_response(&config("FixedResponseConfig")?)?,
        "redirect" => read_redirect(&config("RedirectConfig")?)?,
        other => return Err(action.invalid("Type", format!("'{other}' is not a type of action"))),
    }))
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
        if stickiness.parsed("Enabled")? == Some(true) {
            stickiness_seconds = Some(seconds.ok_or_else(|| stickiness.missing("DurationSeconds"))?);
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
        path: part("Path", "/#{path}", |text| text.starts_with('/'))?,
        query: part("Query", "#{query}", |_| true)?,
    }))
}

/// The list of actions. AWS may or may not give an `Order`, so rules have one and listeners do not.
pub(super) fn shown(action: &Action, order: Option<u32>) -> Value {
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
                        "DurationSeconds": stickiness_seconds,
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
    shown["Order"] = json!(order);
    json!([shown])
}
