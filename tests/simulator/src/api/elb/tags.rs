//! Tags of load balancers, target groups, listeners and rules.

use serde_json::{Value, json};

use super::*;
use crate::model::Tags;
use crate::pattern::is_tag_text;

const MOST_TAGS: usize = 50;

/// The `Tags` of a call.
pub(super) fn read(input: &Input) -> Result<Tags> {
    // The SDK sends an empty list as a bare name, and AWS wants a list to have a member.
    ensure!(input.text("Tags").is_none(), INVALID, "Tags must have at least one member");
    let mut tags = Tags::new();
    for tag in input.items("Tags") {
        let (key, value) = (tag.required("Key")?, tag.text("Value").unwrap_or_default());
        check_key(&key)?;
        ensure!(is_tag_text(&value, 256), INVALID, "the value '{value}' of tag '{key}' is not allowed");
        ensure!(tags.insert(key.clone(), value).is_none(), "DuplicateTagKeys", "the tag '{key}' is given twice");
    }
    ensure!(tags.len() <= MOST_TAGS, "TooManyTags", "a resource can have at most {MOST_TAGS} tags");
    Ok(tags)
}

fn check_key(key: &str) -> Result<()> {
    ensure!(!key.is_empty() && is_tag_text(key, 128), INVALID, "the tag key '{key}' is not allowed");
    ensure!(!key.to_ascii_lowercase().starts_with("aws:"), INVALID, "the tag key '{key}' is reserved");
    Ok(())
}

fn tags_of<'a>(world: &'a mut World, arn: &str) -> Result<&'a mut Tags> {
    let lbs = &mut world.load_balancers;
    let found = match kind_of(arn) {
        Some(LOAD_BALANCER) => lbs.get_mut(arn).map(|lb| &mut lb.tags),
        Some(TARGET_GROUP) => world.target_groups.get_mut(arn).map(|group| &mut group.tags),
        Some(LISTENER | RULE) => lbs.values_mut().flat_map(|lb| &mut lb.listeners).find_map(|listener| {
            if listener.arn == arn {
                Some(&mut listener.tags)
            } else if listener.default_rule_arn == arn {
                Some(&mut listener.default_rule_tags)
            } else {
                listener.rules.iter_mut().find(|rule| rule.arn == arn).map(|rule| &mut rule.tags)
            }
        }),
        _ => return Err(ApiError::new(INVALID, format!("'{arn}' is not a valid ARN"))),
    };
    found.ok_or_else(|| ApiError::not_found(arn))
}

fn resources(input: &Input) -> Result<Vec<String>> {
    let arns = input.texts("ResourceArns");
    ensure!((1..=20).contains(&arns.len()), INVALID, "ResourceArns: from 1 to 20 must be given");
    Ok(arns)
}

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let mut descriptions = Vec::new();
    // AWS does not promise the order of the request.
    for arn in resources(input)?.iter().rev() {
        let tags: Value = tags_of(world, arn)?.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
        descriptions.push(json!({"ResourceArn": arn, "Tags": tags}));
    }
    Ok(json!({"TagDescriptions": descriptions}))
}

pub(super) fn add(world: &mut World, input: &Input) -> Result<Value> {
    let new = read(input)?;
    ensure!(!new.is_empty(), INVALID, "Tags must have at least one member");
    change(world, input, |tags| tags.extend(new.clone()))
}

pub(super) fn remove(world: &mut World, input: &Input) -> Result<Value> {
    let keys = input.texts("TagKeys");
    ensure!(!keys.is_empty(), INVALID, "TagKeys must have at least one member");
    keys.iter().try_for_each(|key| check_key(key))?;
    change(world, input, |tags| tags.retain(|key, _| !keys.contains(key)))
}

fn change(world: &mut World, input: &Input, edit: impl Fn(&mut Tags)) -> Result<Value> {
    let arns = resources(input)?;
    input.finish()?;
    for arn in &arns {
        let mut trial = tags_of(world, arn)?.clone();
        edit(&mut trial);
        ensure!(trial.len() <= MOST_TAGS, "TooManyTags", "a resource can have at most {MOST_TAGS} tags");
    }
    for arn in &arns {
        edit(tags_of(world, arn)?);
    }
    Ok(json!({}))
}
