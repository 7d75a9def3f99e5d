//! Listener rules and their priorities.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::conditions::Conditions;
use super::whole::{commit, edit_listener};
use super::*;
use crate::model::*;

pub(super) fn new_arn(world: &mut World, listener: &str) -> String {
    world.new_arn(&listener.replacen(":listener/", ":listener-rule/", 1))
}

fn listener_arn(rule: &str) -> String {
    rule.rsplit_once('/').map_or(rule, |(stem, _)| stem).replacen(":listener-rule/", ":listener/", 1)
}

/// The place of a rule that may be changed.
fn position(listener: &Listener, arn: &str) -> Result<usize> {
    ensure!(listener.default_rule_arn != arn, "OperationNotPermitted", "the default rule cannot be changed or deleted");
    listener.rules.iter().position(|rule| rule.arn == arn).ok_or_else(|| ApiError::not_found(arn))
}

/// A copy of the load balancer that has the rule, and the indexes of the listener and the rule in it.
fn edit_rule(world: &World, arn: &str) -> Result<(LoadBalancer, usize, usize)> {
    let (lb, listener) = edit_listener(world, &listener_arn(arn)).map_err(|_| ApiError::not_found(arn))?;
    let rule = position(&lb.listeners[listener], arn)?;
    Ok((lb, listener, rule))
}

fn read_priority(input: &Input) -> Result<u32> {
    input.number("Priority", 1..=50_000)?.ok_or_else(|| input.missing("Priority"))
}

/// A listener's rules, with `None` for the default one.
fn all_of(listener: &Listener) -> impl Iterator<Item = (&Listener, Option<&Rule>)> {
    listener.rules.iter().map(Some).chain([None]).map(move |rule| (listener, rule))
}

fn arn_of<'a>(&(listener, rule): &(&'a Listener, Option<&'a Rule>)) -> &'a str {
    rule.map_or(&listener.default_rule_arn, |rule| &rule.arn)
}

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let arns = arns(input, "RuleArns", RULE)?;
    let mut found: Vec<_> = if arns.is_empty() {
        all_of(listeners::named(world, input)?).collect()
    } else {
        ensure!(input.text("ListenerArn").is_none(), INVALID, "a listener and rule ARNs cannot be given together");
        let all = || world.listeners().flat_map(|(_, listener)| all_of(listener));
        let find = |arn: &String| all().find(|entry| arn_of(entry) == arn).ok_or_else(|| ApiError::not_found(arn));
        arns.iter().map(find).collect::<Result<_>>()?
    };
    found.retain(|entry| world.visible(arn_of(entry)));
    let key = |entry: &(&Listener, Option<&Rule>)| {
        format!("{:05} {}", entry.1.map_or(99_999, |rule| rule.priority), arn_of(entry))
    };
    paged(input, "Rules", found, key, |(listener, rule)| rule.map_or_else(|| shown_default(listener), shown))
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    let Conditions { hosts, paths, others: conditions } =
        conditions::read(world, input)?.ok_or_else(|| input.missing("Conditions"))?;
    let (authentication, action) =
        actions::read(world, input, "Actions", None)?.ok_or_else(|| input.missing("Actions"))?;
    let transforms = transforms::read(input)?.unwrap_or_default();
    let (priority, tags) = (read_priority(input)?, tags::read(input)?);
    input.finish()?;
    let listener = &mut lb.listeners[index];
    let arn = new_arn(world, &listener.arn);
    let rule = Rule { arn, priority, hosts, paths, conditions, transforms, authentication, action, tags };
    let reply = json!({"Rules": [shown(&rule)]});
    listener.rules.push(rule);
    commit(world, lb)?;
    Ok(reply)
}

pub(super) fn modify(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, listener, rule) = edit_rule(world, &arn(input, "RuleArn", RULE)?)?;
    let rule = &mut lb.listeners[listener].rules[rule];
    if let Some(Conditions { hosts, paths, others }) = conditions::read(world, input)? {
        (rule.hosts, rule.paths, rule.conditions) = (hosts, paths, others);
    }
    if let Some(actions) = actions::read(world, input, "Actions", rule.authentication.as_ref())? {
        (rule.authentication, rule.action) = actions;
    }
    transforms::modify(input, &mut rule.transforms)?;
    input.finish()?;
    let reply = json!({"Rules": [shown(rule)]});
    commit(world, lb)?;
    Ok(reply)
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, listener, rule) = edit_rule(world, &arn(input, "RuleArn", RULE)?)?;
    input.finish()?;
    lb.listeners[listener].rules.remove(rule);
    commit(world, lb)?;
    Ok(json!({}))
}

/// Only the resulting order is checked, so rules can swap numbers in one call.
pub(super) fn set_priorities(world: &mut World, input: &Input) -> Result<Value> {
    let read = |pair: &Input| Ok((arn(pair, "RuleArn", RULE)?, read_priority(pair)?));
    let pairs: Vec<_> = input.items("RulePriorities").iter().map(read).collect::<Result<_>>()?;
    input.finish()?;
    let (first, _) = pairs.first().ok_or_else(|| input.missing("RulePriorities"))?;
    let (mut lb, index, _) = edit_rule(world, first)?;
    let listener = &mut lb.listeners[index];
    let (mut seen, mut changed) = (BTreeSet::new(), Vec::new());
    for (arn, priority) in &pairs {
        ensure!(seen.insert(arn), INVALID, "'{arn}' is given twice");
        if listener_arn(arn) != listener.arn {
            return Err(ApiError::not_simulated("setting priorities on several listeners in one call"));
        }
        let rule = position(listener, arn)?;
        listener.rules[rule].priority = *priority;
        changed.push(shown(&listener.rules[rule]));
    }
    commit(world, lb)?;
    Ok(json!({"Rules": changed}))
}

fn shown(rule: &Rule) -> Value {
    json!({
        "RuleArn": rule.arn,
        "Priority": rule.priority.to_string(),
        "IsDefault": false,
        "Conditions": conditions::shown(rule),
        "Actions": actions::shown(rule.authentication.as_ref(), &rule.action, Some(1)),
        "Transforms": transforms::shown(&rule.transforms),
    })
}

fn shown_default(listener: &Listener) -> Value {
    json!({
        "RuleArn": listener.default_rule_arn,
        "Priority": "default",
        "IsDefault": true,
        "Conditions": [],
        "Actions": actions::shown(listener.default_authentication.as_ref(), &listener.default_action, None),
    })
}
