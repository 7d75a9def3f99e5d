//! Reads an IngressClassParams as the annotations that it imposes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Values;
use super::syntax::join;
use crate::model::{ClassParameters, Pairs, setting};
use crate::text::{line, quote, some};

const PREFIX: &str = "alb.ingress.kubernetes.io/";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
struct Spec {
    namespace_selector: Selector,
    group: Group,
    load_balancer_name: String,
    scheme: String,
    ip_address_type: String,
    target_type: String,
    subnets: Subnets,
    #[serde(rename = "inboundCIDRs")]
    inbound_cidrs: Vec<String>,
    #[serde(rename = "prefixListsIDs")]
    prefix_lists: Vec<String>,
    #[serde(rename = "PrefixListsIDs")]
    old_prefix_lists: Vec<String>,
    certificate_arn: Vec<String>,
    ssl_policy: String,
    ssl_redirect_port: String,
    tags: Vec<Entry>,
    load_balancer_attributes: Vec<Entry>,
    listeners: Vec<Listener>,
    wafv2_acl_arn: String,
    wafv2_acl_name: String,
    minimum_load_balancer_capacity: Capacity,
    ipam_configuration: Ipam,
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Subnets {
    ids: Vec<String>,
    tags: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Entry {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listener {
    protocol: String,
    port: u16,
    #[serde(default)]
    listener_attributes: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Capacity {
    capacity_units: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ipam {
    #[serde(rename = "ipv4IPAMPoolId")]
    pool: String,
}

/// A label selector. A misspelt field would make it select more, so it is an error.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selector {
    match_labels: Pairs,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Pairs) -> bool {
        let holds = |Requirement { key, operator, values }: &Requirement| match (operator, labels.get(key)) {
            (Operator::In, value) => value.is_some_and(|value| values.contains(value)),
            (Operator::NotIn, value) => value.is_none_or(|value| !values.contains(value)),
            (Operator::Exists, value) => value.is_some(),
            (Operator::DoesNotExist, value) => value.is_none(),
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

/// What it imposes, and on which namespaces it may be used.
pub(crate) fn read(parameters: &ClassParameters) -> Result<(Values, Selector), String> {
    let mut written = parameters.spec.clone();
    drop_nulls(&mut written);
    let spec = serde_path_to_error::deserialize::<_, Option<Spec>>(written);
    let spec = spec.map_err(|error| line(&format!("spec: {error}"), 300))?.unwrap_or_default();
    let mut values = super::read(&spec.annotations()?)?;
    if !spec.unknown.is_empty() {
        values.warnings.push(format!("unknown, and ignored: {}", some(spec.unknown.keys().map(|field| quote(field)))));
    }
    Ok((values, spec.namespace_selector))
}

/// As the API server does, and a manifest has not been through it.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Spec {
    fn annotations(&self) -> Result<Pairs, String> {
        let prefix_lists = if self.prefix_lists.is_empty() { &self.old_prefix_lists } else { &self.prefix_lists };
        let capacity = Some(self.minimum_load_balancer_capacity.capacity_units).filter(|units| *units > 0);
        let plain = [
            ("group.name", self.group.name.clone()),
            ("load-balancer-name", self.load_balancer_name.clone()),
            ("scheme", self.scheme.clone()),
            ("ip-address-type", self.ip_address_type.clone()),
            ("target-type", self.target_type.clone()),
            ("subnets", self.subnets.items()?),
            ("inbound-cidrs", join(&self.inbound_cidrs)),
            ("security-group-prefix-lists", join(prefix_lists)),
            ("certificate-arn", join(&self.certificate_arn)),
            ("ssl-policy", self.ssl_policy.clone()),
            ("ssl-redirect", self.ssl_redirect_port.clone()),
            ("tags", map(&self.tags)?),
            ("load-balancer-attributes", map(&self.load_balancer_attributes)?),
            ("wafv2-acl-arn", self.wafv2_acl_arn.clone()),
            ("wafv2-acl-name", self.wafv2_acl_name.clone()),
            ("minimum-load-balancer-capacity", join(capacity.map(|units| format!("CapacityUnits={units}")))),
            ("ipam-ipv4-pool-id", self.ipam_configuration.pool.clone()),
        ];
        let mut all: Pairs = plain.into_iter().map(|(key, value)| (format!("{PREFIX}{key}"), value)).collect();
        for Listener { protocol, port, listener_attributes } in &self.listeners {
            all.insert(format!("{PREFIX}listener-attributes.{protocol}-{port}"), map(listener_attributes)?);
        }
        all.retain(|_, value| !value.is_empty());
        Ok(all)
    }
}

impl Subnets {
    fn items(&self) -> Result<String, String> {
        if !self.ids.is_empty() && !self.tags.is_empty() {
            return Err("spec.subnets has both ids and tags; keep one".to_owned());
        }
        let mut items = self.ids.clone();
        for (key, values) in &self.tags {
            if key.contains([',', '=']) || values.is_empty() || values.iter().any(|value| value.contains(',')) {
                return Err(format!(
                    "spec.subnets.tags: {} needs a value, and Berth takes no comma in a tag",
                    quote(key)
                ));
            }
            items.extend(values.iter().map(|value| format!("{}{key}={value}", setting::BY_TAG)));
        }
        Ok(join(items))
    }
}

fn map(entries: &[Entry]) -> Result<String, String> {
    if let Some(Entry { key, .. }) = entries.iter().find(|entry| entry.key.contains('=')) {
        return Err(format!("Berth takes no = in the key {}", quote(key)));
    }
    let escape = |text: &str| text.replace('\\', "\\\\").replace(',', "\\,");
    Ok(join(entries.iter().map(|Entry { key, value }| format!("{}={}", escape(key), escape(value)))))
}
