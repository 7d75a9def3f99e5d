//! The conditions of a rule: what AWS takes, and what it gives back.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::*;
use crate::model::{Condition, Rule};
use crate::pattern::{is_regex, is_token, is_visible};

/// A condition's field, and the name of its structure.
type Kind = (&'static str, &'static str);

const HOST: Kind = ("host-header", "HostHeaderConfig");
const PATH: Kind = ("path-pattern", "PathPatternConfig");
const HEADER: Kind = ("http-header", "HttpHeaderConfig");
const METHOD: Kind = ("http-request-method", "HttpRequestMethodConfig");
const QUERY: Kind = ("query-string", "QueryStringConfig");
const SOURCE: Kind = ("source-ip", "SourceIpConfig");
const KINDS: [Kind; 6] = [HOST, PATH, HEADER, METHOD, QUERY, SOURCE];

/// As [`Rule`] holds them.
#[derive(Default)]
pub(super) struct Conditions {
    pub hosts: Vec<String>,
    pub paths: Vec<String>,
    pub others: Vec<Condition>,
}

/// `None` if the call has no conditions.
pub(super) fn read(world: &World, input: &Input) -> Result<Option<Conditions>> {
    let quotas = &world.config.quotas;
    let (mut all, mut seen, mut values) = (Conditions::default(), BTreeSet::new(), 0);
    for condition in input.items("Conditions") {
        let field = condition.required("Field")?;
        let kind = KINDS.into_iter().find(|kind| kind.0 == field);
        let kind = kind.ok_or_else(|| condition.invalid("Field", format!("'{field}' is not a field")))?;
        ensure!(seen.insert(kind) || [HEADER, QUERY].contains(&kind), INVALID, "a rule can have one '{field}' only");
        for (_, config) in KINDS.into_iter().filter(|other| *other != kind) {
            ensure!(condition.nested(config).is_none(), INVALID, "{config} does not go with '{field}'");
        }
        let (count, most) = (all.add(&condition, kind)?, quotas.values_per_condition);
        ensure!((1..=most).contains(&count), INVALID, "a '{field}' condition needs from 1 to {most} values");
        values += count;
    }
    let most = quotas.values_per_rule;
    ensure!(values <= most, INVALID, "a rule can have at most {most} condition values");
    let most = quotas.wildcards_per_rule;
    ensure!(all.wildcards() <= most, INVALID, "a rule can have at most {most} wildcards");
    Ok((values > 0).then_some(all))
}

impl Conditions {
    /// Returns how many values the condition has.
    fn add(&mut self, condition: &Input, kind: Kind) -> Result<usize> {
        if kind == QUERY {
            let pairs = read_query(condition)?;
            let count = pairs.len();
            self.others.push(Condition::Query(pairs));
            return Ok(count);
        }
        let (values, regex) = read_values(condition, kind)?;
        let count = values.len();
        let other = match (kind, regex) {
            (HOST | PATH, false) => {
                *(if kind == HOST { &mut self.hosts } else { &mut self.paths }) = values;
                return Ok(count);
            }
            (HOST, true) => Condition::HostRegex(values),
            (PATH, true) => Condition::PathRegex(values),
            (HEADER, false) => Condition::Header { name: read_header_name(condition)?, values },
            (HEADER, true) => Condition::HeaderRegex { name: read_header_name(condition)?, values },
            (METHOD, _) => Condition::Method(values),
            _ => Condition::SourceIp(values.iter().filter_map(|value| value.parse().ok()).collect()),
        };
        self.others.push(other);
        Ok(count)
    }

    fn wildcards(&self) -> usize {
        let mut patterns = [&self.hosts[..], &self.paths[..]].concat();
        for condition in &self.others {
            match condition {
                Condition::Header { values, .. } => patterns.extend_from_slice(values),
                Condition::Query(pairs) => {
                    let texts = pairs.iter().flat_map(|(key, value)| key.iter().chain([value]));
                    patterns.extend(texts.map(|text| text.replace("\\*", "").replace("\\?", "")));
                }
                _ => {}
            }
        }
        patterns.iter().flat_map(|pattern| pattern.matches(['*', '?'])).count()
    }
}

/// The values, and whether they are regular expressions. Of the four places for them, a call may use one.
fn read_values(condition: &Input, kind: Kind) -> Result<(Vec<String>, bool)> {
    let (field, config) = kind;
    let takes_regex = [HOST, PATH, HEADER].contains(&kind);
    let places = [
        (format!("{config}.Values"), false, true),
        ("Values".to_owned(), false, [HOST, PATH].contains(&kind)),
        (format!("{config}.RegexValues"), true, takes_regex),
        ("RegexValues".to_owned(), true, takes_regex),
    ];
    let mut found = (Vec::new(), false);
    for (name, regex, allowed) in places {
        let values = condition.texts(&name);
        if !values.is_empty() {
            ensure!(allowed, INVALID, "{name} does not go with '{field}'");
            ensure!(found.0.is_empty(), INVALID, "'{field}' has values both in {name} and elsewhere");
            found = (values, regex);
        }
    }
    let is_valid: fn(&str) -> bool = match kind {
        _ if found.1 => is_regex,
        HOST => is_host,
        PATH => is_path,
        METHOD => is_method,
        SOURCE => is_source,
        _ => is_visible,
    };
    for value in &found.0 {
        ensure!((1..=128).contains(&value.len()) && is_valid(value), INVALID, "'{value}' is not a valid {field}");
    }
    Ok(found)
}

fn read_header_name(condition: &Input) -> Result<String> {
    let name = condition.required("HttpHeaderConfig.HttpHeaderName")?;
    let valid = name.len() <= 40 && is_token(&name) && !name.contains('*') && !name.eq_ignore_ascii_case("host");
    ensure!(valid, INVALID, "a condition cannot test the header '{name}'");
    Ok(name)
}

fn read_query(condition: &Input) -> Result<Vec<(Option<String>, String)>> {
    let read_pair = |pair: &Input| {
        let (key, value) = (pair.text("Key"), pair.required("Value")?);
        for text in key.iter().chain([&value]) {
            ensure!((1..=128).contains(&text.len()) && is_visible(text), INVALID, "'{text}' is not valid in a query");
        }
        Ok((key, value))
    };
    condition.items("QueryStringConfig.Values").iter().map(read_pair).collect()
}

fn is_host(value: &str) -> bool {
    let last_label = value.rsplit_once('.').map_or("", |(_, label)| label);
    made_of(value, "-.*?") && !last_label.is_empty() && last_label.chars().all(|c| c.is_ascii_alphabetic())
}

fn is_path(value: &str) -> bool {
    made_of(value, "_-.$/~\"'@:+&*?")
}

fn is_method(value: &str) -> bool {
    value.len() <= 40 && value.chars().all(|c| c.is_ascii_uppercase() || "-_".contains(c))
}

fn is_source(value: &str) -> bool {
    value.parse::<IpNet>().is_ok() && value != "255.255.255.255/32"
}

/// AWS promises no order, so conditions and values are reversed, to trip a caller that expects one.
pub(super) fn shown(rule: &Rule) -> Value {
    fn reversed<T>(values: &[T], show: impl Fn(&T) -> Value) -> Value {
        values.iter().rev().map(show).collect()
    }
    let texts = |values: &[String]| reversed(values, |value| json!(value));
    let in_both_forms = |(field, config): Kind, list: &str, values: &[String]| json!({"Field": field, list: texts(values), config: {list: texts(values)}});
    let nested = |(field, config): Kind, content: Value| json!({"Field": field, config: content});
    let others = rule.conditions.iter().rev().map(|condition| match condition {
        Condition::HostRegex(values) => in_both_forms(HOST, "RegexValues", values),
        Condition::PathRegex(values) => in_both_forms(PATH, "RegexValues", values),
        Condition::Header { name, values } => nested(HEADER, json!({"HttpHeaderName": name, "Values": texts(values)})),
        Condition::HeaderRegex { name, values } => {
            nested(HEADER, json!({"HttpHeaderName": name, "RegexValues": texts(values)}))
        }
        Condition::Method(values) => nested(METHOD, json!({"Values": texts(values)})),
        Condition::Query(pairs) => {
            let pairs = reversed(pairs, |(key, value)| json!({"Key": key, "Value": value}));
            nested(QUERY, json!({"Values": pairs}))
        }
        Condition::SourceIp(ranges) => {
            let ranges = reversed(ranges, |range| json!(range.to_string()));
            nested(SOURCE, json!({"Values": ranges}))
        }
    });
    let wildcards = [(PATH, &rule.paths), (HOST, &rule.hosts)].into_iter().filter(|(_, values)| !values.is_empty());
    others.chain(wildcards.map(|(kind, values)| in_both_forms(kind, "Values", values))).collect()
}
