//! The conditions of a rule.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancingv2::types::{
    HostHeaderConditionConfig, HttpHeaderConditionConfig, HttpRequestMethodConditionConfig, PathPatternConditionConfig,
    QueryStringConditionConfig, QueryStringKeyValuePair, RuleCondition, SourceIpConditionConfig,
};
use berth_core::model::{Criterion, Matcher, QueryPair};

const HOST: &str = "host-header";
const PATH: &str = "path-pattern";
const HEADER: &str = "http-header";
const METHOD: &str = "http-request-method";
const QUERY: &str = "query-string";
const SOURCE: &str = "source-ip";

type Values = Option<Vec<String>>;

fn list<'a>(values: impl IntoIterator<Item = &'a String>) -> Values {
    Some(Vec::from_iter(values.into_iter().cloned())).filter(|values| !values.is_empty())
}

pub(crate) fn write(matcher: &Matcher) -> Option<Vec<RuleCondition>> {
    let hosts = list(&matcher.hosts).map(|values| host(Some(values), None));
    let paths = list(&matcher.paths).map(|values| path(Some(values), None));
    Some(hosts.into_iter().chain(paths).chain(matcher.conditions.iter().map(condition)).collect())
}

fn condition(criterion: &Criterion) -> RuleCondition {
    let of = |field| RuleCondition::builder().field(field);
    match criterion {
        Criterion::HostRegexes(values) => host(None, list(values)),
        Criterion::PathRegexes(values) => path(None, list(values)),
        Criterion::Header { name, values } => header(name, list(values), None),
        Criterion::HeaderRegexes { name, values } => header(name, None, list(values)),
        Criterion::Methods(values) => {
            let config = HttpRequestMethodConditionConfig::builder().set_values(list(values));
            of(METHOD).http_request_method_config(config.build()).build()
        }
        Criterion::Sources(values) => {
            of(SOURCE).source_ip_config(SourceIpConditionConfig::builder().set_values(list(values)).build()).build()
        }
        Criterion::Query(pairs) => {
            let pair = |it: &QueryPair| QueryStringKeyValuePair::builder().set_key(it.key.clone()).value(&it.value);
            let pairs = pairs.iter().map(|it| pair(it).build()).collect();
            of(QUERY).query_string_config(QueryStringConditionConfig::builder().set_values(Some(pairs)).build()).build()
        }
    }
}

fn host(values: Values, regexes: Values) -> RuleCondition {
    let config = HostHeaderConditionConfig::builder().set_values(values).set_regex_values(regexes);
    RuleCondition::builder().field(HOST).host_header_config(config.build()).build()
}

fn path(values: Values, regexes: Values) -> RuleCondition {
    let config = PathPatternConditionConfig::builder().set_values(values).set_regex_values(regexes);
    RuleCondition::builder().field(PATH).path_pattern_config(config.build()).build()
}

fn header(name: &str, values: Values, regexes: Values) -> RuleCondition {
    let config = HttpHeaderConditionConfig::builder().http_header_name(name).set_values(values);
    RuleCondition::builder().field(HEADER).http_header_config(config.set_regex_values(regexes).build()).build()
}

/// Values may stand in the condition itself, in its config, or in both.
pub(crate) fn read(conditions: &[RuleCondition]) -> Option<Matcher> {
    let mut matcher = Matcher::default();
    for condition in conditions {
        let field = condition.field()?;
        let configured = match field {
            HOST => condition.host_header_config().map(|config| (config.values(), config.regex_values())),
            PATH => condition.path_pattern_config().map(|config| (config.values(), config.regex_values())),
            HEADER => condition.http_header_config().map(|config| (config.values(), config.regex_values())),
            METHOD => condition.http_request_method_config().map(|config| (config.values(), &[][..])),
            SOURCE => condition.source_ip_config().map(|config| (config.values(), &[][..])),
            QUERY => {
                matcher.conditions.insert(query(condition.query_string_config()?)?);
                continue;
            }
            _ => return None,
        };
        let (values, regexes) = configured.unwrap_or_default();
        let values: BTreeSet<String> = values.iter().chain(condition.values()).cloned().collect();
        let regexes: BTreeSet<String> = regexes.iter().chain(condition.regex_values()).cloned().collect();
        let name = || condition.http_header_config()?.http_header_name.clone();
        match (field, values.is_empty(), regexes.is_empty()) {
            (HOST, false, true) if matcher.hosts.is_empty() => matcher.hosts.extend(values),
            (PATH, false, true) if matcher.paths.is_empty() => matcher.paths.extend(values),
            (HOST, true, false) => matcher.conditions.extend([Criterion::HostRegexes(regexes)]),
            (PATH, true, false) => matcher.conditions.extend([Criterion::PathRegexes(regexes)]),
            (HEADER, false, true) => matcher.conditions.extend([Criterion::Header { name: name()?, values }]),
            (HEADER, true, false) => {
                matcher.conditions.insert(Criterion::HeaderRegexes { name: name()?, values: regexes });
            }
            (METHOD, false, true) => matcher.conditions.extend([Criterion::Methods(values)]),
            (SOURCE, false, true) => matcher.conditions.extend([Criterion::Sources(values)]),
            _ => return None,
        }
    }
    Some(matcher)
}

fn query(config: &QueryStringConditionConfig) -> Option<Criterion> {
    let pair = |it: &QueryStringKeyValuePair| {
        Some(QueryPair { key: it.key.clone().filter(|key| !key.is_empty()), value: it.value.clone()? })
    };
    config.values().iter().map(pair).collect::<Option<_>>().map(Criterion::Query)
}
