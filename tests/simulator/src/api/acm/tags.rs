//! Tags of certificates.

use serde_json::{Value, json};

use super::*;
use crate::pattern::is_tag_text;

const MOST_TAGS: usize = 50;

/// The `Tags` of a call, in which a value is optional.
fn read_list(input: &Input) -> Result<Vec<(String, Option<String>)>> {
    let read = |tag: &Input| {
        let (key, value) = (tag.required("Key")?, tag.text("Value"));
        let valid = is_tag_text(&key, 128) && value.as_ref().is_none_or(|value| is_tag_text(value, 256));
        ensure!(valid, INVALID, "the key or the value of tag '{key}' is not allowed");
        ensure!(!key.to_ascii_lowercase().starts_with("aws:"), "InvalidTagException", "the key '{key}' is reserved");
        Ok((key, value))
    };
    input.items("Tags").iter().map(read).collect()
}

pub(super) fn read(input: &Input) -> Result<Tags> {
    let mut tags = Tags::new();
    for (key, value) in read_list(input)? {
        let fresh = tags.insert(key.clone(), value.unwrap_or_default()).is_none();
        ensure!(fresh, "InvalidTagException", "the tag '{key}' is given twice");
    }
    ensure!(tags.len() <= MOST_TAGS, INVALID, "at most {MOST_TAGS} tags can be given");
    Ok(tags)
}

pub(super) fn list(world: &mut World, input: &Input) -> Result<Value> {
    let tags = named(world, input)?.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value}));
    Ok(json!({"Tags": tags.collect::<Value>()}))
}

pub(super) fn add(world: &mut World, input: &Input) -> Result<Value> {
    let (mut certificate, new) = (named(world, input)?.clone(), read(input)?);
    input.finish()?;
    ensure!(!new.is_empty(), INVALID, "Tags must have at least one member");
    certificate.tags.extend(new);
    ensure!(certificate.tags.len() <= MOST_TAGS, "TooManyTagsException", "at most {MOST_TAGS} tags are allowed");
    world.certificates.insert(certificate.arn.clone(), certificate);
    Ok(json!({}))
}

/// A tag given with a value goes only if it has that value.
pub(super) fn remove(world: &mut World, input: &Input) -> Result<Value> {
    let (mut certificate, gone) = (named(world, input)?.clone(), read_list(input)?);
    input.finish()?;
    ensure!(!gone.is_empty(), INVALID, "Tags must have at least one member");
    certificate.tags.retain(|key, value| !gone.iter().any(|(k, v)| k == key && v.as_ref().is_none_or(|v| v == value)));
    world.certificates.insert(certificate.arn.clone(), certificate);
    Ok(json!({}))
}
