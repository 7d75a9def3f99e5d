//! Route 53's requests, in which the path names the action and the body is XML.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::error::{ApiError, Result};

/// Returns the action. The id in the path becomes `Id`, and the items of a list are numbered from 1.
pub(in crate::api) fn decode(request: &http::Request<Bytes>, params: &mut BTreeMap<String, String>) -> Result<String> {
    let (method, path) = (request.method().as_str(), request.uri().path());
    let segments: Vec<_> = path.trim_matches('/').split('/').collect();
    let (action, id) = match (method, &segments[..]) {
        ("GET", ["2013-04-01", "hostedzone"]) => ("ListHostedZones", None),
        ("GET", ["2013-04-01", "hostedzone", id]) => ("GetHostedZone", Some(*id)),
        ("GET", ["2013-04-01", "hostedzone", id, "rrset"]) => ("ListResourceRecordSets", Some(*id)),
        ("POST", ["2013-04-01", "hostedzone", id, "rrset"]) => ("ChangeResourceRecordSets", Some(*id)),
        ("GET", ["2013-04-01", "change", id]) => ("GetChange", Some(*id)),
        _ => return Err(ApiError::not_simulated(format!("{method} {path} of Route 53"))),
    };
    params.extend(id.map(|id| ("Id".to_owned(), id.to_owned())));
    params.extend(form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned());
    if method == "POST" {
        let body = String::from_utf8_lossy(request.body());
        let document = roxmltree::Document::parse(&body);
        let document = document.map_err(|error| ApiError::new(super::INVALID, format!("Invalid XML: {error}")))?;
        flatten("", document.root_element(), params);
    }
    Ok(action.into())
}

fn flatten(prefix: &str, parent: roxmltree::Node, params: &mut BTreeMap<String, String>) {
    let is_list = ["Changes", "ResourceRecords"].contains(&parent.tag_name().name());
    for (n, child) in (1..).zip(parent.children().filter(roxmltree::Node::is_element)) {
        let path = if is_list { format!("{prefix}{n}") } else { format!("{prefix}{}", child.tag_name().name()) };
        if child.first_element_child().is_some() {
            flatten(&format!("{path}."), child, params);
        } else {
            params.insert(path, child.text().unwrap_or_default().into());
        }
    }
}
