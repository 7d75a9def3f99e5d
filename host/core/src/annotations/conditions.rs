//! Reads `conditions.*` and `transforms.*`.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::json::decode;
use super::syntax::Reading;
use crate::model::{Criterion, QueryPair, Rewrite, Transforms};
use crate::routing::{self, MAX_LENGTH, MAX_VALUES};
use crate::text::quote;

const LONGEST_NAME: usize = 40;
const LONGEST_REWRITE: usize = 1024;

/// Hosts and paths are alternatives to a rule's own. Each of `others` must hold as well.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub hosts: BTreeSet<String>,
    pub host_regexes: BTreeSet<String>,
    pub paths: BTreeSet<String>,
    /// As written, since the order of regular expressions counts.
    pub path_regexes: Vec<String>,
    pub others: BTreeSet<Criterion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    field: String,
    host_header_config: Option<WrittenValues>,
    path_pattern_config: Option<WrittenValues>,
    http_header_config: Option<WrittenValues>,
    http_request_method_config: Option<WrittenValues>,
    source_ip_config: Option<WrittenValues>,
    query_string_config: Option<WrittenQuery>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WrittenValues {
    http_header_name: String,
    values: Vec<String>,
    regex_values: Vec<String>,
}

#[derive(Deserialize)]
struct WrittenQuery {
    values: Vec<QueryPair>,
}

pub(super) fn read(text: &str) -> Result<Reading, String> {
    let mut all = Conditions::default();
    for (index, written) in decode::<Vec<Written>>(text)?.into_iter().enumerate() {
        all.add(written).map_err(|cause| format!("condition {}: {cause}", index + 1))?;
    }
    let others: usize = all.others.iter().map(Criterion::count).sum();
    let hosts = all.hosts.len() + all.host_regexes.len();
    if [others, hosts, all.paths.len() + all.path_regexes.len()].iter().any(|count| *count > MAX_VALUES) {
        return Err(format!("it has too many values; an ALB rule has room for {MAX_VALUES}"));
    }
    Reading::of_json(&all)
}

impl Conditions {
    fn add(&mut self, written: Written) -> Result<(), String> {
        let criterion = match written.field.as_str() {
            "host-header" => {
                let config = checked(written.host_header_config, "hostHeaderConfig", true)?;
                config.values.iter().try_for_each(|host| routing::check_host_pattern(host))?;
                self.hosts.extend(config.values.iter().map(|host| host.to_ascii_lowercase()));
                self.host_regexes.extend(config.regex_values);
                return Ok(());
            }
            "path-pattern" => {
                let config = checked(written.path_pattern_config, "pathPatternConfig", true)?;
                self.paths.extend(config.values);
                self.path_regexes.extend(config.regex_values);
                return Ok(());
            }
            "http-header" => header(checked(written.http_header_config, "httpHeaderConfig", true)?)?,
            "http-request-method" => {
                methods(checked(written.http_request_method_config, "httpRequestMethodConfig", false)?.values)?
            }
            "source-ip" => sources(&checked(written.source_ip_config, "sourceIPConfig", false)?.values)?,
            "query-string" => query(written.query_string_config.map(|config| config.values).unwrap_or_default())?,
            other => {
                return Err(format!(
                    "the field {} must be host-header, path-pattern, http-header, http-request-method, query-string \
                     or source-ip",
                    quote(other)
                ));
            }
        };
        let is_twin = |other: &Criterion| std::mem::discriminant(other) == std::mem::discriminant(&criterion);
        if matches!(criterion, Criterion::Methods(_) | Criterion::Sources(_)) && self.others.iter().any(is_twin) {
            return Err(format!("a rule can have only one {} condition", written.field));
        }
        self.others.insert(criterion);
        Ok(())
    }
}

fn checked(config: Option<WrittenValues>, name: &str, takes_regexes: bool) -> Result<WrittenValues, String> {
    let config = config.unwrap_or_default();
    match (config.values.is_empty(), config.regex_values.is_empty()) {
        (false, true) => config.values.iter().try_for_each(|value| check_value(value))?,
        (true, false) if takes_regexes => {
            config.regex_values.iter().try_for_each(|regex| routing::check_regex(regex, MAX_LENGTH))?;
        }
        _ if takes_regexes => return Err(format!("it needs {name} with either values or regexValues")),
        _ => return Err(format!("it needs {name} with values")),
    }
    Ok(config)
}

fn check_value(value: &str) -> Result<(), String> {
    match (1..=MAX_LENGTH).contains(&value.len()) && value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
        true => Ok(()),
        false => Err(format!("{} must be 1 to {MAX_LENGTH} printable ASCII characters", quote(value))),
    }
}

fn header(WrittenValues { http_header_name: name, values, regex_values }: WrittenValues) -> Result<Criterion, String> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "!#$%&'+-.^_`|~".contains(c);
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_legal) {
        return Err(format!("httpHeaderName {} must be a header's name of up to {LONGEST_NAME} letters", quote(&name)));
    }
    match name.eq_ignore_ascii_case("host") {
        true => Err("the Host header needs the field host-header".to_owned()),
        false if values.is_empty() => Ok(Criterion::HeaderRegexes { name, values: regex_values.into_iter().collect() }),
        false => Ok(Criterion::Header { name, values: values.into_iter().collect() }),
    }
}

fn methods(values: Vec<String>) -> Result<Criterion, String> {
    let is_legal = |c: char| c.is_ascii_uppercase() || "-_".contains(c);
    match values.iter().find(|method| method.len() > LONGEST_NAME || !method.chars().all(is_legal)) {
        Some(method) => Err(format!("the method {} must be up to {LONGEST_NAME} of A-Z, - and _", quote(method))),
        None => Ok(Criterion::Methods(values.into_iter().collect())),
    }
}

fn sources(values: &[String]) -> Result<Criterion, String> {
    let range = |text: &String| match text.parse::<IpNet>() {
        Ok(range) if text != "255.255.255.255/32" => Ok(range.trunc().to_string()),
        _ => Err(format!("{} is not an address range such as 10.0.0.0/8", quote(text))),
    };
    values.iter().map(range).collect::<Result<_, _>>().map(Criterion::Sources)
}

fn query(pairs: Vec<QueryPair>) -> Result<Criterion, String> {
    if pairs.is_empty() {
        return Err("it needs queryStringConfig with values".to_owned());
    }
    let pair = |QueryPair { key, value }| {
        let key = key.filter(|key| !key.is_empty());
        key.iter().chain([&value]).try_for_each(|part| check_value(part))?;
        Ok(QueryPair { key, value })
    };
    pairs.into_iter().map(pair).collect::<Result<_, String>>().map(Criterion::Query)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenTransform {
    r#type: String,
    url_rewrite_config: Option<WrittenRewrites>,
    host_header_rewrite_config: Option<WrittenRewrites>,
}

#[derive(Deserialize)]
struct WrittenRewrites {
    rewrites: Vec<Rewrite>,
}

pub(super) fn read_transforms(text: &str) -> Result<Reading, String> {
    let mut all = Transforms::default();
    for written in decode::<Vec<WrittenTransform>>(text)? {
        let (rewrites, config, name) = match written.r#type.as_str() {
            "url-rewrite" => (&mut all.url, written.url_rewrite_config, "urlRewriteConfig"),
            "host-header-rewrite" => (&mut all.host, written.host_header_rewrite_config, "hostHeaderRewriteConfig"),
            other => return Err(format!("the type {} must be url-rewrite or host-header-rewrite", quote(other))),
        };
        if !rewrites.is_empty() {
            return Err(format!("a rule can have only one {}", written.r#type));
        }
        *rewrites = config.map(|config| config.rewrites).unwrap_or_default();
        if rewrites.len() != 1 {
            return Err(format!("the type {} needs {name} with one entry in rewrites", written.r#type));
        }
        for Rewrite { regex, replace } in rewrites.iter() {
            routing::check_regex(regex, LONGEST_REWRITE)?;
            if replace.len() > LONGEST_REWRITE || replace.contains(char::is_control) {
                return Err(format!("replace {} must be up to {LONGEST_REWRITE} printable characters", quote(replace)));
            }
        }
    }
    Reading::of_json(&all)
}
