//! The wire protocols: Query with XML replies (ELBv2, Auto Scaling), its EC2 dialect, JSON 1.1 (ACM, ECR, WAF)
//! and REST with XML (Route 53).

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_smithy_types::date_time::{DateTime, Format};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use serde_json::{Value, json};

use super::{Request, Service, route53};
use crate::error::{ApiError, Result};

const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";
/// In place of a name for the items of lists: each is named after its list.
const SINGULAR: &str = "";

/// The version in a Query call. The other services have none.
fn version(service: Service) -> Option<&'static str> {
    match service {
        Service::Elb => Some("2015-12-01"),
        Service::Ec2 => Some("2016-11-15"),
        Service::AutoScaling => Some("2011-01-01"),
        Service::Acm | Service::Ecr | Service::Waf | Service::Route53 => None,
    }
}

fn header<'a>(request: &'a http::Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// The key, region and service in the signature's scope. The signature itself is not checked.
fn scope(request: &http::Request<Bytes>) -> Result<(&str, &str, Service)> {
    let credential = header(request, AUTHORIZATION.as_str()).and_then(|value| value.split_once("Credential="));
    let parts: Vec<_> = credential.map_or("", |(_, rest)| rest).split('/').collect();
    let [key, _date, region, service, ..] = parts[..] else {
        return Err(ApiError::new("MissingAuthenticationToken", "the request is not signed"));
    };
    let service = match service {
        "elasticloadbalancing" => Service::Elb,
        "ec2" => Service::Ec2,
        "acm" => Service::Acm,
        "autoscaling" => Service::AutoScaling,
        "ecr" => Service::Ecr,
        "wafv2" => Service::Waf,
        "route53" => Service::Route53,
        other => return Err(ApiError::not_simulated(format!("the service {other}"))),
    };
    Ok((key, region, service))
}

pub(crate) fn decode(request: &http::Request<Bytes>) -> Result<Request> {
    let (caller, region, service) = scope(request)?;
    let mut params = BTreeMap::new();
    let action = if let Some(version) = version(service) {
        params.extend(form_urlencoded::parse(request.body()).into_owned());
        if params.remove("Version").as_deref() != Some(version) {
            return Err(ApiError::not_simulated(format!("any version of {service:?} but {version}")));
        }
        params.remove("Action")
    } else if service == Service::Route53 {
        Some(route53::rest::decode(request, &mut params)?)
    } else {
        let body = serde_json::from_slice(request.body());
        flatten("", body.map_err(|error| ApiError::new("SerializationException", error.to_string()))?, &mut params);
        header(request, "x-amz-target").and_then(|target| target.rsplit('.').next()).map(str::to_owned)
    };
    let action = action.ok_or_else(|| ApiError::new("MissingAction", "the request names no action"))?;
    Ok(Request { service, action, params, caller: caller.into(), region: region.into() })
}

fn flatten(path: &str, value: Value, params: &mut BTreeMap<String, String>) {
    let join = |name: String| if path.is_empty() { name } else { format!("{path}.{name}") };
    match value {
        Value::Null => {}
        Value::Object(members) => members.into_iter().for_each(|(name, value)| flatten(&join(name), value, params)),
        Value::Array(items) => (1..).zip(items).for_each(|(n, item)| flatten(&join(format!("{n}")), item, params)),
        Value::String(text) => drop(params.insert(path.into(), text)),
        other => drop(params.insert(path.into(), other.to_string())),
    }
}

/// The reply to a request that could not be decoded, in the protocol it seems to speak.
pub(crate) fn refuse(request: &http::Request<Bytes>, error: &ApiError) -> http::Response<Bytes> {
    let likely = if request.headers().contains_key("x-amz-target") { Service::Acm } else { Service::Elb };
    encode(scope(request).map_or(likely, |(_, _, service)| service), "", Err(error.clone()))
}

pub(crate) fn encode(service: Service, action: &str, reply: Result<Value>) -> http::Response<Bytes> {
    let status = reply.as_ref().map_or_else(ApiError::status, |_| http::StatusCode::OK);
    let is_json = matches!(service, Service::Acm | Service::Ecr | Service::Waf);
    let body = match (service, reply) {
        (_, Ok(reply)) if is_json => without_nulls(reply).to_string(),
        (_, Err(error)) if is_json => json!({"__type": error.code, "message": error.message}).to_string(),
        (Service::Route53, Ok(reply)) => xml(&format!("{action}Response"), &reply, SINGULAR),
        (Service::Ec2, Ok(mut reply)) => {
            reply["requestId"] = REQUEST_ID.into();
            xml(&format!("{action}Response"), &reply, "item")
        }
        (Service::Ec2, Err(error)) => {
            let errors = json!([{"Code": error.code, "Message": error.message}]);
            xml("Response", &json!({"Errors": errors, "RequestID": REQUEST_ID}), "Error")
        }
        (_, Ok(reply)) => {
            // The SDK wants the result first, whatever order a JSON object keeps.
            let result = xml(&format!("{action}Result"), &reply, "member");
            let metadata = xml("ResponseMetadata", &json!({"RequestId": REQUEST_ID}), "member");
            format!("<{action}Response>{result}{metadata}</{action}Response>")
        }
        (_, Err(error)) => {
            let side = if status.is_server_error() { "Receiver" } else { "Sender" };
            let error = json!({"Type": side, "Code": error.code, "Message": error.message});
            xml("ErrorResponse", &json!({"Error": error, "RequestId": REQUEST_ID}), "member")
        }
    };
    http::Response::builder()
        .status(status)
        .header(CONTENT_TYPE, if is_json { "application/x-amz-json-1.1" } else { "text/xml" })
        .header("x-amzn-requestid", REQUEST_ID)
        .body(body.into())
        .expect("the headers are constants")
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => {
            members.into_iter().filter(|(_, value)| !value.is_null()).map(|(k, v)| (k, without_nulls(v))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// An element in which arrays become runs of `item` elements and nulls are left out.
fn xml(name: &str, value: &Value, item: &str) -> String {
    let content = match value {
        Value::Null => return String::new(),
        // The entries of a map have no element around them.
        Value::Array(entries) if name == "entry" => {
            return entries.iter().map(|entry| xml(name, entry, item)).collect();
        }
        Value::Object(members) => members.iter().map(|(name, value)| xml(name, value, item)).collect(),
        Value::Array(items) => {
            let own = if item == SINGULAR { name.trim_end_matches('s') } else { item };
            items.iter().map(|value| xml(own, value, item)).collect()
        }
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

/// A date as XML replies have it.
pub(super) fn iso_date(time: SystemTime) -> Value {
    DateTime::from_secs(epoch_seconds(time)).fmt(Format::DateTime).ok().into()
}

/// A date as JSON replies have it.
pub(crate) fn epoch_seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs().cast_signed())
}
