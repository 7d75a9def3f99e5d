//! Attributes of listeners. An ALB's rename request headers and add response headers, unless their value is empty.

use serde_json::Value;

use super::attributes::Values::{Checked, OneOf, RangeOr};
use super::attributes::{FLAG, Table, Values, changed, defaults, shown};
use super::whole::edit_listener;
use super::*;
use crate::model::{Listener, Protocol};
use crate::pattern::{is_token, is_visible};

const NAME: Values = Checked(|name| name.is_empty() || is_token(name));
const TEXT: Values = Checked(is_visible);

/// Only HTTPS listeners have the keys that start with this.
const OF_TLS: &str = "routing.http.request.";

const OF_LISTENERS: Table = &[
    ("routing.http.request.x_amzn_mtls_clientcert.header_name", "", NAME),
    ("routing.http.request.x_amzn_mtls_clientcert_issuer.header_name", "", NAME),
    ("routing.http.request.x_amzn_mtls_clientcert_leaf.header_name", "", NAME),
    ("routing.http.request.x_amzn_mtls_clientcert_serial_number.header_name", "", NAME),
    ("routing.http.request.x_amzn_mtls_clientcert_subject.header_name", "", NAME),
    ("routing.http.request.x_amzn_mtls_clientcert_validity.header_name", "", NAME),
    ("routing.http.request.x_amzn_tls_cipher_suite.header_name", "", NAME),
    ("routing.http.request.x_amzn_tls_version.header_name", "", NAME),
    ("routing.http.response.access_control_allow_credentials.header_value", "", OneOf(&["", "true"])),
    ("routing.http.response.access_control_allow_headers.header_value", "", TEXT),
    ("routing.http.response.access_control_allow_methods.header_value", "", Checked(are_methods)),
    ("routing.http.response.access_control_allow_origin.header_value", "", TEXT),
    ("routing.http.response.access_control_expose_headers.header_value", "", TEXT),
    ("routing.http.response.access_control_max_age.header_value", "", RangeOr(0, 86_400, "")),
    ("routing.http.response.content_security_policy.header_value", "", TEXT),
    ("routing.http.response.server.enabled", "true", FLAG),
    ("routing.http.response.strict_transport_security.header_value", "", TEXT),
    ("routing.http.response.x_content_type_options.header_value", "", OneOf(&["", "nosniff"])),
    ("routing.http.response.x_frame_options.header_value", "", Checked(is_frame_option)),
];

fn are_methods(value: &str) -> bool {
    const METHODS: [&str; 10] = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "*"];
    value.is_empty() || value.split(',').all(|method| METHODS.contains(&method.trim_matches(' ')))
}

fn is_frame_option(value: &str) -> bool {
    ["", "DENY", "SAMEORIGIN"].contains(&value) || (value.starts_with("ALLOW-FROM ") && is_visible(value))
}

fn table(protocol: Protocol) -> Table {
    match protocol {
        Protocol::Http | Protocol::Https => OF_LISTENERS,
        Protocol::Tcp | Protocol::TcpUdp => nlb::OF_LISTENERS,
        Protocol::Tls | Protocol::Udp => &[],
    }
}

/// Gives a listener the keys that its protocol has, and no others.
pub(super) fn fit(listener: &mut Listener) {
    let mut attributes = defaults(table(listener.protocol));
    listener.attributes.retain(|key, _| attributes.contains_key(key));
    attributes.append(&mut listener.attributes);
    attributes.retain(|key, _| listener.protocol == Protocol::Https || !key.starts_with(OF_TLS));
    listener.attributes = attributes;
}

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    Ok(shown(&listeners::named(world, input)?.attributes))
}

pub(super) fn modify(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    let listener = &mut lb.listeners[index];
    listener.attributes = changed(listener.attributes.clone(), table(listener.protocol), input)?;
    let reply = shown(&listener.attributes);
    world.load_balancers.insert(lb.arn.clone(), lb);
    Ok(reply)
}
