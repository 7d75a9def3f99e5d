//! Tags of EC2 resources. Unlike ELBv2's, they may hold any character.

use serde_json::{Value, json};

use crate::api::Input;
use crate::error::{ApiError, Result, ensure};
use crate::model::Tags;
use crate::world::World;

const MOST_TAGS: usize = 50;

pub(super) fn shown(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}

fn is_reserved(key: &str) -> bool {
    key.to_ascii_lowercase().starts_with("aws:")
}

/// The list `Tag`, in which a value is optional.
fn read_list(input: &Input) -> Result<Vec<(String, Option<String>)>> {
    let read = |tag: &Input| {
        let (key, value) = (tag.required("Key")?, tag.text("Value"));
        ensure!(!is_reserved(&key), "InvalidParameterValue", "the tag key '{key}' is reserved");
        let short = key.chars().count() <= 128 && value.as_ref().is_none_or(|value| value.chars().count() <= 256);
        ensure!(short, "InvalidParameterValue", "the key or the value of tag '{key}' is too long");
        Ok((key, value))
    };
    input.items("Tag").iter().map(read).collect()
}

fn read(input: &Input) -> Result<Tags> {
    let mut tags = Tags::new();
    for (key, value) in read_list(input)? {
        let fresh = tags.insert(key.clone(), value.unwrap_or_default()).is_none();
        ensure!(fresh, "InvalidParameterValue", "the tag '{key}' is given twice");
    }
    ensure!(!tags.is_empty(), "InvalidParameterValue", "at least one tag must be given");
    check_count(&tags)?;
    Ok(tags)
}

fn check_count(tags: &Tags) -> Result<()> {
    let count = tags.keys().filter(|key| !is_reserved(key)).count();
    ensure!(count <= MOST_TAGS, "TagLimitExceeded", "a resource can have at most {MOST_TAGS} tags");
    Ok(())
}

/// The tags for what a call creates.
pub(super) fn read_specification(input: &Input, resource_type: &str) -> Result<Tags> {
    let Some(specification) = input.nested("TagSpecification.1") else { return Ok(Tags::new()) };
    specification.one_of("ResourceType", &[resource_type])?.ok_or_else(|| specification.missing("ResourceType"))?;
    read(&specification)
}

fn tags_of<'a>(world: &'a mut World, id: &str) -> Result<&'a mut Tags> {
    let found = match id.split_once('-').unwrap_or_default().0 {
        "vpc" => world.vpcs.get_mut(id).map(|vpc| &mut vpc.tags),
        "subnet" => world.subnets.get_mut(id).map(|subnet| &mut subnet.tags),
        "rtb" => world.route_tables.get_mut(id).map(|table| &mut table.tags),
        "i" => world.instances.get_mut(id).map(|instance| &mut instance.tags),
        "eni" => world.interfaces.get_mut(id).map(|interface| &mut interface.tags),
        "eipalloc" => world.elastic_ips.get_mut(id).map(|ip| &mut ip.tags),
        "sg" => world.security_groups.get_mut(id).map(|group| &mut group.tags),
        "sgr" => {
            let mut rules = world.security_groups.values_mut().flat_map(|group| &mut group.rules);
            rules.find(|rule| rule.id == id).map(|rule| &mut rule.tags)
        }
        _ => None,
    };
    found.ok_or_else(|| ApiError::not_found(id))
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let new = read(input)?;
    change(world, input, |tags| tags.extend(new.clone()))
}

/// A tag given with a value goes only if it has that value. With no tags given, all go but AWS's own.
pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let named = read_list(input)?;
    let goes = |key: &String, value: &String| match &named[..] {
        [] => !is_reserved(key),
        named => named.iter().any(|(k, v)| k == key && v.as_ref().is_none_or(|v| v == value)),
    };
    change(world, input, |tags| tags.retain(|key, value| !goes(key, value)))
}

fn change(world: &mut World, input: &Input, edit: impl Fn(&mut Tags)) -> Result<Value> {
    let ids = input.texts("ResourceId");
    input.finish()?;
    ensure!(!ids.is_empty(), "MissingParameter", "at least one resource must be given");
    for id in &ids {
        let mut trial = tags_of(world, id)?.clone();
        edit(&mut trial);
        check_count(&trial)?;
    }
    for id in &ids {
        edit(tags_of(world, id)?);
    }
    Ok(json!({"return": true}))
}
