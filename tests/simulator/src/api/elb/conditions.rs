//! Host and path conditions: what AWS takes, and what it gives back.

use serde_json::{Value, json};

use super::*;
use crate::model::Rule;

const HOST: (&str, &str) = ("host-header", "HostHeaderConfig");
const PATH: (&str, &str) = ("path-pattern", "PathPatternConfig");

/// The hosts and the paths, if the call has conditions.
pub(super) fn read(world: &World, input: &Input) -> Result<Option<(Vec<String>, Vec<String>)>> {
    let quotas = &world.config.quotas;
    let (mut hosts, mut paths) = (Vec::new(), Vec::new());
    for condition in input.items("Conditions") {
        condition.lacks("Field", &["http-header", "http-request-method", "query-string", "source-ip"])?;
        let field = condition.one_of("Field", &[HOST.0, PATH.0])?.ok_or_else(|| condition.missing("Field"))?;
        let (slot, config, is_valid): (_, _, fn(&str) -> bool) =
            if field == HOST.0 { (&mut hosts, HOST.1, is_host) } else { (&mut paths, PATH.1, is_path) };
        ensure!(slot.is_empty(), INVALID, "a rule can have only one '{field}' condition");
        if condition.nested("RegexValues").or(condition.nested(&format!("{config}.RegexValues"))).is_some() {
            return Err(ApiError::not_simulated("RegexValues"));
        }
        let (plain, nested) = (condition.texts("Values"), condition.texts(&format!("{config}.Values")));
        ensure!(plain.is_empty() != nested.is_empty(), INVALID, "exactly one of Values and {config} must be given");
        *slot = [plain, nested].concat();
        let most = quotas.values_per_condition;
        ensure!(slot.len() <= most, INVALID, "a condition can have at most {most} values");
        for value in slot {
            ensure!((1..=128).contains(&value.len()) && is_valid(value), INVALID, "'{value}' is not a valid {field}");
        }
    }
    let values = || hosts.iter().chain(&paths);
    let most = quotas.values_per_rule;
    ensure!(values().count() <= most, INVALID, "a rule can have at most {most} condition values");
    let (wildcards, most) = (values().flat_map(|value| value.matches(['*', '?'])).count(), quotas.wildcards_per_rule);
    ensure!(wildcards <= most, INVALID, "a rule can have at most {most} wildcards");
    Ok((!hosts.is_empty() || !paths.is_empty()).then_some((hosts, paths)))
}

fn is_host(value: &str) -> bool {
    let last_label = value.rsplit_once('.').map_or("", |(_, label)| label);
    made_of(value, "-.*?") && !last_label.is_empty() && last_label.chars().all(|c| c.is_ascii_alphabetic())
}

fn is_path(value: &str) -> bool {
    made_of(value, "_-.$/~\"'@:+&*?")
}

/// In both forms. AWS promises no order, so paths come first and values are reversed, to trip a caller that expects one.
pub(super) fn shown(rule: &Rule) -> Value {
    let conditions = [(PATH, &rule.paths), (HOST, &rule.hosts)].into_iter().filter(|(_, values)| !values.is_empty());
    let show = |((field, config), values): ((&str, &str), &Vec<String>)| {
        let values: Vec<_> = values.iter().rev().collect();
        json!({"Field": field, "Values": values, config: {"Values": values}})
    };
    conditions.map(show).collect()
}
