//! Reads the annotations that ask for a WAF and for mutual TLS.

use serde::Deserialize;

use super::json;
use super::syntax::Reading;
use crate::model::{MutualMode, MutualTls, Pairs, setting};
use crate::text::quote;

pub(super) const WEB_ACL_ARN: &str = "alb.ingress.kubernetes.io/wafv2-acl-arn";
pub(super) const WEB_ACL_NAME: &str = "alb.ingress.kubernetes.io/wafv2-acl-name";

/// A web ACL's name beats its ARN.
pub(super) fn gives_way(key: &str, annotations: &Pairs) -> bool {
    key == WEB_ACL_ARN && annotations.get(WEB_ACL_NAME).is_some_and(|name| !name.is_empty())
}

pub(super) fn web_acl_arn(text: &str) -> Result<Reading, String> {
    match resource(text, "wafv2").map(|resource| resource.split('/').collect::<Vec<_>>()).as_deref() {
        _ if text.is_empty() || text == setting::NO_WEB_ACL => Ok(Reading::of(text)),
        Some(["regional", "webacl", name, id]) if !name.is_empty() && !id.is_empty() => Ok(Reading::of(text)),
        Some(["global", ..]) => Err(format!("{} is for CloudFront; a load balancer needs a regional one", quote(text))),
        _ => Err(format!("{} is not the ARN of a WAFv2 web ACL, or `none`", quote(text))),
    }
}

pub(super) fn web_acl_name(text: &str) -> Result<Reading, String> {
    match text.len() <= 128 && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        true => Ok(Reading::of(text)),
        false => Err(format!("{} is not the name of a web ACL, which is up to 128 of A-Za-z0-9_-", quote(text))),
    }
}

/// That controller takes anything but a WAFv2 ARN for the id of a Classic web ACL.
pub(super) fn zalando_web_acl(text: &str) -> Result<Reading, String> {
    if text.is_empty() || resource(text, "wafv2").is_some() {
        return web_acl_arn(text);
    }
    Err(format!(
        "{} is no WAFv2 ARN; WAF Classic is not supported, and it is not safe to serve without it",
        quote(text)
    ))
}

/// What an ARN of this service names.
pub(super) fn resource<'a>(text: &'a str, service: &str) -> Option<&'a str> {
    let plain = text.len() <= 2048 && text.chars().all(|c| c.is_ascii_graphic());
    match text.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, own, _, _, resource] if plain && own == service => Some(resource),
        _ => None,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    port: u16,
    mode: MutualMode,
    trust_store: Option<String>,
    ignore_client_certificate_expiry: Option<bool>,
    advertise_trust_store_ca_names: Option<String>,
}

pub(super) fn mutual_tls(text: &str) -> Result<Reading, String> {
    if text.is_empty() {
        return Ok(Reading::default());
    }
    let entries: Vec<Entry> = json::decode(text)?;
    let mut ports = Pairs::new();
    for entry in entries {
        let port = entry.port;
        let value = entry.check().map_err(|cause| format!("port {port}: {cause}"))?.to_string();
        if ports.insert(port.to_string(), value.clone()).is_some_and(|other| other != value) {
            return Err(format!("port {port} stands twice"));
        }
    }
    Ok(Reading::of_map(ports))
}

impl Entry {
    fn check(self) -> Result<MutualTls, String> {
        let advertise_ca_names = match self.advertise_trust_store_ca_names.as_deref() {
            None | Some("off") => false,
            Some("on") => true,
            Some(other) => return Err(format!("advertiseTrustStoreCaNames is {}, not on or off", quote(other))),
        };
        let ignore_expiry = self.ignore_client_certificate_expiry.unwrap_or_default();
        let trust_store = self.trust_store.filter(|store| !store.is_empty());
        let is_store = |text: &str| {
            resource(text, "elasticloadbalancing").is_some_and(|resource| resource.starts_with("truststore/"))
                || (text.len() <= 32 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        };
        match (self.mode, &trust_store) {
            _ if self.port == 0 => Err("it is not a port".to_owned()),
            (MutualMode::Verify, None) => Err("the mode verify needs a trustStore".to_owned()),
            (MutualMode::Verify, Some(store)) if !is_store(store) => {
                Err(format!("{} is neither the name nor the ARN of a trust store", quote(store)))
            }
            (mode, _)
                if mode != MutualMode::Verify && (trust_store.is_some() || ignore_expiry || advertise_ca_names) =>
            {
                Err(format!("the mode {mode} takes no other field; only verify does"))
            }
            (mode, _) => Ok(MutualTls { mode, trust_store, ignore_expiry, advertise_ca_names }),
        }
    }
}
