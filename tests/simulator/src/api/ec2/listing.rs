//! What every EC2 `Describe` call does: select by id, filter, and page.

use serde_json::{Value, json};

use crate::api::Input;
use crate::error::{ApiError, Result, ensure};
use crate::pattern::glob;
use crate::world::World;

const MOST_FILTER_VALUES: usize = 200;

/// How one kind of resource is listed.
pub(super) struct Listing {
    /// The name of the list in the reply.
    pub set: &'static str,
    /// The parameter that selects by id.
    pub id_parameter: &'static str,
    /// The field of an item that holds its id.
    pub id_field: &'static str,
    /// Each filter's name, and the dotted path of what it tests in an item. Tag filters go without saying.
    pub filters: &'static [(&'static str, &'static str)],
}

impl Listing {
    pub fn reply(&self, world: &World, input: &Input, items: impl Iterator<Item = Value>) -> Result<Value> {
        let sizes = match self.id_parameter {
            "RouteTableId" => 5..=100,
            "PrefixListId" => 1..=100,
            _ => 5..=1000,
        };
        let size = input.number("MaxResults", sizes)?;
        let by_id = input.nested(self.id_parameter).is_some();
        ensure!(!by_id || size.is_none(), "InvalidParameterCombination", "MaxResults cannot be used with ids");
        let items = self.select(world, input, items)?;
        let (page, next) = input.page("NextToken", size.unwrap_or(usize::MAX), items, |item| self.id_of(item))?;
        Ok(json!({self.set: page, "nextToken": next}))
    }

    /// For a call that has no pages.
    pub fn whole(&self, world: &World, input: &Input, items: impl Iterator<Item = Value>) -> Result<Value> {
        Ok(json!({self.set: self.select(world, input, items)?}))
    }

    fn id_of(&self, item: &Value) -> String {
        item[self.id_field].as_str().unwrap_or_default().to_owned()
    }

    fn select(&self, world: &World, input: &Input, items: impl Iterator<Item = Value>) -> Result<Vec<Value>> {
        let id_of = |item: &Value| self.id_of(item);
        let mut items: Vec<_> = items.filter(|item| world.visible(&id_of(item))).collect();

        let ids = input.texts(self.id_parameter);
        if !ids.is_empty() {
            items.retain(|item| ids.contains(&id_of(item)));
            if let Some(missing) = ids.iter().find(|id| !items.iter().any(|item| id_of(item) == **id)) {
                return Err(ApiError::not_found(missing));
            }
        }

        let mut count = 0;
        for filter in input.items("Filter") {
            let (name, patterns) = (filter.required("Name")?, filter.texts("Value"));
            ensure!(!patterns.is_empty(), "InvalidParameterValue", "the filter '{name}' has no value");
            count += patterns.len();
            ensure!(count <= MOST_FILTER_VALUES, "FilterLimitExceeded", "at most {MOST_FILTER_VALUES} filter values");
            let accepts = |value: &Value| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                patterns.iter().any(|pattern| glob(pattern, &text))
            };
            if let Some(key) = name.strip_prefix("tag:") {
                items.retain(|item| any_at(item, "tagSet", &|tag| tag["key"] == key && accepts(&tag["value"])));
            } else {
                let mut known = self.filters.iter().chain(&[("tag-key", "tagSet.key"), ("tag-value", "tagSet.value")]);
                let unknown = || filter.invalid("Name", format!("the filter '{name}' is invalid, or not simulated"));
                let (_, path) = known.find(|(known, _)| *known == name).ok_or_else(unknown)?;
                items.retain(|item| any_at(item, path, &accepts));
            }
        }
        Ok(items)
    }
}

/// Whether any value at the path passes the test. Every item of a list on the way counts.
fn any_at(value: &Value, path: &str, test: &dyn Fn(&Value) -> bool) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => items.iter().any(|item| any_at(item, path, test)),
        _ if path.is_empty() => test(value),
        _ => {
            let (field, rest) = path.split_once('.').unwrap_or((path, ""));
            any_at(&value[field], rest, test)
        }
    }
}
